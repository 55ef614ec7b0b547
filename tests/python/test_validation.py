"""Scores, folds and metrics, held to scikit-learn's definitions."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import snapfit
from samples import SMALL, blobs, classifier, command, houses, regressor, slope
from sklearn import metrics
from sklearn.calibration import calibration_curve
from sklearn.dummy import DummyClassifier
from sklearn.model_selection import GroupKFold, KFold, TimeSeriesSplit, cross_val_predict, cross_val_score

pytestmark = pytest.mark.filterwarnings("ignore::snapfit.DataWarning")  # Held-out rows pass the ends of ranges.

CPU = ["--device", "cpu", "--threads", "1", "--lr", "0.02"]
TWO = ["--target", "y", "--model", "dense(4) relu dense(2)", *CPU]
LINE = ["--target", "y", "--model", "dense(1)", *CPU]


def rare(rows=300, seed=0):
    """Two classes that overlap, on so few different rows that many probabilities tie."""
    random = np.random.default_rng(seed)
    X = pd.DataFrame(random.integers(0, 4, (rows, 3)), columns=["a", "b", "c"])
    return X, pd.Series(X.a - X.b + random.normal(0, 1.5, rows) > 1.5, name="y").astype(int)


def write(name, X, y):
    pd.DataFrame(X).rename(columns=str).add_prefix("x").assign(y=y).to_csv(name, index=False)


def run_json(*words):
    return json.loads(command(*words, "--json").stdout)


def class_scores(y, probabilities, weights=None):
    return {
        "accuracy": metrics.accuracy_score(y, probabilities.argmax(axis=1), sample_weight=weights),
        "log_loss": metrics.log_loss(y, probabilities, sample_weight=weights),
        "auc": metrics.roc_auc_score(y, probabilities[:, 1], sample_weight=weights),
        "average_precision": metrics.average_precision_score(y, probabilities[:, 1], sample_weight=weights),
    }


def value_scores(y, values):
    return {
        "rmse": metrics.mean_squared_error(y, values) ** 0.5,
        "mae": metrics.mean_absolute_error(y, values),
        "r2": metrics.r2_score(y, values),
        "max_error": metrics.max_error(y, values),
        "relative_error": np.linalg.norm(y - values) / np.linalg.norm(y),
    }


def near(expected):
    return pytest.approx(expected, rel=1e-4, abs=1e-6)


@pytest.mark.parametrize("outputs", [1, 2])
def test_two_classes_with_ties_and_weights(outputs):
    X, y = rare()
    later, truth = rare(seed=1)
    own, weights = np.random.default_rng(2).integers(0, 4, (2, len(y))).astype(float)
    model = classifier(f"dense(4) relu dense({outputs})").fit(X, y, own, validation_data=(later, truth, weights))
    expected = class_scores(truth, model.predict_proba(later), weights)
    assert model.evaluate(later, truth, weights) == near(expected)
    assert model.validation_scores_ == near(expected)
    dummy = DummyClassifier().fit(X, y, own).predict_proba(later)
    assert model.validation_baseline_ == near(class_scores(truth, dummy, weights))
    assert model.validation_rows_ == np.count_nonzero(weights)


def test_average_precision_of_more_classes_and_of_labels_is_their_mean():
    X, y = blobs()
    X = X + np.random.default_rng(1).normal(0, 4, X.shape)
    for targets, indicators in [(y, np.eye(3)[y]), (X[:, :3] * X[:, 3:] > 0,) * 2]:
        model = classifier().fit(X, targets)
        expected = metrics.average_precision_score(indicators, model.predict_proba(X))
        assert model.evaluate(X, targets)["average_precision"] == near(expected)


def test_the_baseline_is_the_training_mean_and_is_kept_in_the_file():
    X, y = slope()
    write("train.csv", X, y)
    write("test.csv", X[:50], y[:50] + 7)
    expected = value_scores(y[:50] + 7, np.full(50, y.mean()))
    trained = run_json("train", "train.csv", *LINE, "--test", "test.csv", "--out", "m")
    assert (trained["test_baseline"], trained["test_rows"]) == (near(expected), 50)
    assert run_json("evaluate", "m", "test.csv")["baseline"] == near(expected)
    assert "predicting the training mean" in command("evaluate", "m", "test.csv").stdout


def test_printed_scores_say_what_they_rest_on():
    write("t.csv", *rare())
    text = command("train", "t.csv", *TWO, "--validation", "0.2", "--test", "t.csv", "--folds", "2").stdout
    assert re.search(r"validation .*auc .*average_precision .*\n +on 60 rows, which also chose the epoch\n", text)
    assert re.search(r"cross-validation .*auc \S+ \+- .*\n .*2 folds on 300 rows", text)
    assert re.search(r"test .*auc .*average_precision .*\n +on 300 rows\n", text)
    assert text.count("predicting the commonest class: accuracy") == 3
    text = command("sweep", "t.csv", *TWO, "--vary", "seed=1..2", "--ensemble", "2").stdout
    assert "on 30 rows, which also chose the epochs, the best member and the ensemble" in text
    assert re.search(r"ensemble of \d +validation .*auc", text)


@pytest.mark.parametrize(
    "estimator", [regressor(validation=0.2, ensemble=2), snapfit.Regressor("quick", epochs=2, **SMALL)]
)
def test_folds_are_the_whole_recipe_trained_on_each_part(estimator):
    X, y = houses(330)
    folds = KFold(3, shuffle=True, random_state=0)
    expected = cross_val_predict(estimator, X, y, cv=folds)
    alone = estimator.fit(X, y).predict(X)
    estimator.set_params(folds=folds).fit(X, y)
    np.testing.assert_array_equal(estimator.predict(X), alone)
    np.testing.assert_allclose(estimator.out_of_fold_[:, 0], expected, rtol=1e-5)
    each = pd.DataFrame(value_scores(y.iloc[rows], expected[rows]) for _, rows in folds.split(X))
    assert estimator.cross_validation_["mean"] == near(each.mean().to_dict())
    assert estimator.cross_validation_["spread"] == near(each.std(ddof=0).to_dict())
    assert estimator.cross_validation_["rows"] == 330


def test_out_of_fold_has_the_columns_of_predict_proba():
    X, y = blobs()
    labels = np.array(["9", "10", "100"])[y]  # NumPy sorts these as texts.
    folds = KFold(2)
    expected = [classifier().fit(X[rows], labels[rows]).predict_proba(X[held]) for rows, held in folds.split(X)]
    np.testing.assert_allclose(classifier(folds=folds).fit(X, labels).out_of_fold_, np.vstack(expected), rtol=1e-5)


def test_a_dict_of_class_weights_says_that_it_weighs_the_folds_scores():
    X, y = rare()
    with pytest.warns(snapfit.DataWarning, match="also weighs the scores"):
        model = classifier("dense(2)", folds=[(np.arange(200), np.arange(200, 300))], class_weight={1: 5}).fit(X, y)
    assert model.cross_validation_["mean"] == near(class_scores(y[200:], model.out_of_fold_[200:], 1 + 4 * y[200:]))


def test_a_fold_learns_nothing_from_its_own_rows():
    X, y = slope(60)
    before = regressor(folds=3).fit(X, y).out_of_fold_
    y[7] += 1000
    changed = regressor(folds=3).fit(X, y).out_of_fold_ != before
    assert (changed[7, 0], changed.sum()) == (False, 40)


def test_folds_keep_groups_whole_and_a_class_of_one_row():
    X, y = blobs(60)
    groups = np.arange(60) // 20
    counted = classifier(folds=3).fit(X, y, groups=groups)
    np.testing.assert_array_equal(
        counted.out_of_fold_, classifier(folds=GroupKFold(3)).fit(X, y, groups=groups).out_of_fold_
    )
    y[0] = 3
    assert classifier("dense(4)", folds=3, validation=0.2).fit(X, y).out_of_fold_.shape == (60, 4)


@pytest.mark.parametrize(
    ("folds", "message"),
    [([([0, 1], [1])], "1 twice"), ([([0], [200])], "200 rows"), ([([0], [])], "no row"), ([], "pair"), (1, "`folds`")],
)
def test_bad_folds_are_refused(folds, message):
    with pytest.raises(snapfit.InputError, match=message):
        regressor(folds=folds).fit(*slope())


def test_out_of_fold_has_a_line_for_each_row_in_the_format_of_predict():
    X, y = slope(90)
    table = pd.DataFrame(X).add_prefix("x").assign(y=y, w=1)
    table.loc[[0, 41, 42, 89], "y"] = None
    table.loc[5, "w"] = 0
    table.to_csv("t.csv", index=False)
    flags = ["--folds", "3", "--out-of-fold", "o.csv", "--out", "m"]
    done = command("train", "t.csv", *LINE, "--weight", "w", "--batch", "4", *flags)
    assert "in no fold: 5 of 90" in done.stderr
    saved = pd.read_csv("o.csv")
    assert list(saved) == ["prediction"]
    assert list(np.flatnonzero(saved.prediction.isna())) == [0, 5, 41, 42, 89]
    assert (saved.prediction - y).abs().max() < 0.1 * y.std()

    X, y = rare()
    write("t.csv", X, y)
    result = run_json("train", "t.csv", *TWO, *flags)["cross_validation"]
    saved = pd.read_csv("o.csv")
    assert ",".join(saved) == command("predict", "m", "t.csv", "--probabilities").stdout.splitlines()[0]
    assert result["mean"]["log_loss"] == near(metrics.log_loss(y, saved[["0", "1"]]))
    assert result["mean"]["accuracy"] == near((saved.prediction == y).mean())


@pytest.mark.parametrize(("flags", "cell"), [([], "'=1+1"), (["--verbatim"], "=1+1")])
def test_out_of_fold_guards_formulas_unless_verbatim(flags, cell):
    X, y = rare()
    write("t.csv", X, y.map({0: "=1+1", 1: "b"}))
    command("train", "t.csv", *TWO, "--folds", "2", "--out-of-fold", "o.csv", *flags)
    saved = pd.read_csv("o.csv")
    assert set(saved.prediction) == set(saved.columns[1:]) == {cell, "b"}


def test_out_of_fold_rows_keep_their_places_over_many_blocks():
    X, y = np.random.default_rng(0).normal(size=(1200, 1)), np.arange(1200) % 1000
    weights = (np.arange(1200) != 1100) * 1.0
    folds = [(np.arange(1000), np.arange(1000, 1200)), (np.arange(200, 1200), np.arange(200))]
    model = classifier("dense(1000)", epochs=1)
    expected = model.fit(X[:1000], y[:1000]).predict_proba(X[1000:])
    expected[100] = np.nan
    model.set_params(folds=folds).fit(X, y, weights)
    np.testing.assert_allclose(model.out_of_fold_[1000:], expected, rtol=1e-5)
    assert list(np.flatnonzero(np.isnan(model.out_of_fold_[:, 0]))) == [*range(200, 1000), 1100]


def test_split_by_validates_on_the_latest_rows():
    X, y = houses()
    X, y = X[X.sold.notna()], y[X.sold.notna()]
    X = X.assign(sold=X.sold.dt.to_period("M").dt.to_timestamp())
    latest = X.sold >= X.sold.sort_values().iloc[-round(0.25 * len(X))]
    split = regressor(split_by="sold", validation=0.25).fit(X, y)
    by_hand = regressor().fit(X[~latest], y[~latest], validation_data=(X[latest], y[latest]))
    assert split.validation_rows_ == latest.sum() > round(0.25 * len(X)), "rows of one month stay together"
    assert split.validation_scores_ == near(by_hand.validation_scores_)
    assert split.validation_baseline_ == near(by_hand.validation_baseline_)

    def mentions_dates(**parameters):
        return any("`split_by` 'sold'" in notice for notice in regressor(**parameters).fit(X, y).notices_)

    assert mentions_dates(validation=0.2)
    assert mentions_dates(folds=2)
    assert not mentions_dates(split_by="sold")
    assert not mentions_dates()


@pytest.mark.parametrize("validation", [None, 0])
def test_split_by_says_that_it_does_not_order_a_splitters_folds(validation):
    X, y = rare()
    with pytest.warns(snapfit.DataWarning, match="`split_by` has no effect on folds"):
        regressor(split_by="a", folds=KFold(2), validation=validation).fit(X, y)


def test_a_sweep_refuses_a_splitter_plainly():
    for estimator, folds in [(regressor(), KFold(2)), (regressor(folds=KFold(2)), None)]:
        with pytest.raises(snapfit.InputError, match="only a number of `folds`"):
            snapfit.sweep(estimator, *slope(), {"lr": [0.1, 0.01]}, folds=folds)


def test_folds_in_time_are_those_of_a_time_series_split():
    X, y = slope(103)
    X = pd.DataFrame(X).add_prefix("x").assign(day=np.arange(103) / 2)
    model = regressor(split_by="day", folds=4, validation=0).fit(X, y)
    expected = cross_val_score(regressor(), X, y, cv=TimeSeriesSplit(4))
    assert [fold["r2"] for fold in model.cross_validation_["folds"]] == near(list(expected))
    assert list(np.flatnonzero(np.isnan(model.out_of_fold_))) == list(range(23))


@pytest.mark.parametrize("metric", ["auc", "average_precision", "accuracy", "mae"])
def test_the_metric_chooses_the_epoch(metric):
    (X, y), (later, truth) = rare(), rare(100, seed=2)
    truth[::4] = 1  # Sure predictions now cost much, so the loss is best early on.
    make = regressor if metric == "mae" else lambda **given: classifier("dense(16) relu dense(2)", **given)
    steps = {"lr": 0.01, "batch": 32, "ema": 0.5}
    expected = [make(epochs=epochs, **steps).fit(X, y).evaluate(later, truth)[metric] for epochs in range(1, 13)]
    model = make(epochs=12, metric=metric, **steps).fit(X, y, validation_data=(later, truth))
    assert model.history_["validation_score"] == near(expected)
    best = min(expected) if metric == "mae" else max(expected)
    assert model.validation_scores_[metric] == near(best)
    assert model.evaluate(later, truth)[metric] == near(best)
    assert expected[np.argmin(model.history_["validation_loss"])] != near(best), "the loss would choose as well"


@pytest.mark.parametrize("split", [["--validation", "0.3"], ["--folds", "2"]])
def test_a_sweep_ranks_by_the_metric_and_keeps_it_in_its_folder(split):
    write("t.csv", *rare())
    sweep = ["sweep", "t.csv", *TWO, "--vary", "lr=0.00001,0.03,0.001", "--metric", "auc", "--ensemble", "3", *split]
    result = run_json(*sweep, "--out", "runs")
    scores = [member["validation"]["auc"] for member in result["members"]]
    assert (result["metric"], result["best"]) == ("auc", np.argmax(scores))
    assert result["ensemble"]["validation"]["auc"] >= max(scores) > min(scores)
    again = run_json(*sweep, "--out", "runs")
    assert (again["skipped"], again["members"]) == (3, result["members"])
    assert "--metric (auc there" in command(*sweep, "--out", "runs", "--metric", "accuracy", check=False).stderr


def test_the_ranking_scores_move_no_other_column_of_a_sweeps_results():
    write("t.csv", *rare())
    best = run_json("sweep", "t.csv", *TWO, "--vary", "seed=1", "--folds", "2", "--out", "runs")["members"][0]
    saved = pd.read_csv("runs/results.csv").iloc[0]
    assert list(saved.index[5:10]) == ["accuracy", "log_loss", "accuracy_spread", "log_loss_spread", "auc"]
    assert (saved.auc, saved.auc_spread) == near((best["validation"]["auc"], best["spread"]["auc"]))


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--metric rmse", "--metric rmse is for regression, but the task is classification"),
        ("--metric auc --validation 0", "--validation cannot be 0"),
        ("--metric auc --validation 0.001", "needs two classes among the validation rows"),
        ("--folds 301", "--folds 301 needs at least 301 rows"),
        ("--split-by when", "'when' is not among the features"),
        ("--split-by xa --categorical xa", "needs dates or numbers"),
        ("--split-by xa --folds 4", "at least 5 different values in 'xa', not 4"),
        ("--split-by xa --group xb", "--split-by and --group"),
        ("--split-by xa --validation t.csv", "--split-by chooses the rows to hold out"),
        ("--out-of-fold o.csv", "needs --folds"),
        ("--verbatim", "needs --out-of-fold"),
        ("--folds 2 --out-of-fold ./t.csv", "would overwrite t.csv"),
        ("--folds 2 --out-of-fold m", "would overwrite m"),
        ("--folds 2 --out-of-fold absent/o.csv", "absent"),
    ],
)
def test_refusals_write_nothing(flags, message):
    write("t.csv", *rare())
    before = Path("t.csv").read_text()
    done = command("train", "t.csv", *TWO, "--out", "m", *flags.split(), check=False)
    assert (done.returncode, done.stdout) == (1, "")
    assert message in done.stderr
    assert {path.name: path.read_text() for path in Path().iterdir()} == {"t.csv": before}


def drawn(page, caption):
    """The points of a chart's first line, in the units in which its second runs from 0,0 to 1,1."""
    chart = page.split(f"<figcaption>{caption}")[1].split("</figure>")[0]
    lines = [np.array([p.split(",") for p in line.split()], float) for line in re.findall(r'points="(.*?)"', chart)]
    return (lines[0] - lines[1][0]) / (lines[1][1] - lines[1][0])


def is_corner(recall):
    return np.r_[True, recall[2:] != recall[:-2], True]


def test_the_report_draws_its_curves_from_held_out_rows():
    X, y = rare()
    write("t.csv", X + np.random.default_rng(3).normal(0, 0.3, X.shape), y)
    command("train", "t.csv", *TWO, "--folds", "3", "--out-of-fold", "o.csv", "--report", "r.html")
    page, yes = Path("r.html").read_text(), pd.read_csv("o.csv")["1"]
    assert "On the 300 out-of-fold rows" in page
    roc = np.column_stack(metrics.roc_curve(y, yes, drop_intermediate=False)[:2])
    np.testing.assert_allclose(drawn(page, "ROC curve"), roc[is_corner(roc[:, 1])], atol=1e-3)
    observed, predicted = calibration_curve(y, yes, n_bins=10, strategy="quantile")
    np.testing.assert_allclose(drawn(page, "Calibration")[::-1], np.c_[predicted, observed], atol=1e-3)
    chart = page.split("<figcaption>Precision-recall")[1]
    pixels = np.array([point.split(",") for point in re.search(r'points="(.*?)"', chart)[1].split()], float)
    precision, recall = (values[-2::-1] for values in metrics.precision_recall_curve(y, yes)[:2])
    assert np.corrcoef(pixels[:, 0], recall[is_corner(recall)])[0, 1] > 0.99999
    assert np.corrcoef(pixels[:, 1], precision[is_corner(recall)])[0, 1] < -0.99999


def test_the_curves_of_a_rare_class_keep_every_step():
    x = np.random.default_rng(0).normal(size=20_000)
    y = np.isin(np.argsort(np.argsort(-x)), [0, 1, 3, 6, 7, 30]).astype(int)
    write("t.csv", x, y)
    snapfit.Classifier.from_weights("dense(1)", {"0.weight": [[1]], "0.bias": [0]}, 1).save("m")
    command("evaluate", "m", "t.csv", "--target", "y", "--report", "r.html")
    assert set((6 * drawn(Path("r.html").read_text(), "ROC curve")[:, 1]).round()) == set(range(7))


@pytest.mark.parametrize(
    ("words", "rows"),
    [
        (["train", *TWO, "--validation", "0.2"], "60 validation"),
        (["train", "--target", "y", "--preset", "quick", "--epochs", "1", "--ensemble", "4", *CPU], "152 validation"),
        (["sweep", *TWO, "--vary", "seed=1..2"], "30 validation"),
        (["sweep", *TWO, "--vary", "seed=1..2", "--folds", "3"], "300 validation"),
        (["train", *TWO], "300 training"),
    ],
)
def test_the_report_uses_the_rows_that_were_held_out(words, rows):
    write("t.csv", *rare())
    result = run_json(words[0], "t.csv", *words[1:], "--report", "r.html")
    page = Path("r.html").read_text()
    assert f"On the {rows} rows" in page
    if scores := result["members"][result["best"]]["validation"] if "best" in result else result.get("validation"):
        shown = re.search(r"<b>([\d.]+)</b>log_loss, validation rows", page)[1]
        assert float(shown) == pytest.approx(scores["log_loss"], rel=1e-3)


@pytest.mark.parametrize("words", [["train"], ["sweep", "--vary", "seed=1..2"]])
def test_the_report_says_that_its_rows_calibrated_the_quantiles(words):
    write("t.csv", *slope())
    command(words[0], "t.csv", *words[1:], *LINE, "--loss", "quantile(0.9)", "--validation", "0.3", "--report", "r")
    notes = re.findall(r'class="basis">(.*?)</p>', Path("r").read_text())
    assert "and calibrated the quantiles" in notes[0]
    assert len(notes) == (1 if words == ["train"] else 2), "only a sweep's ranking has other scores, uncalibrated"
