import copy
import pickle
import runpy
import signal
from pathlib import Path

import numpy as np
import pytest
import snapfit
from numpy.testing import assert_allclose, assert_array_equal
from pages import ROOT
from samples import SMALL, blobs, classifier, houses, images, regressor, slope
from sklearn.base import clone

DROPPING = "dense(16) relu dropout(0.2) dense(1)"


def test_a_runs_batches_give_its_model():
    X, y = slope()
    estimator = regressor(DROPPING, epochs=3, schedule="cosine", warmup=0.1)
    trainer = snapfit.Trainer(estimator, X, y)
    assert not hasattr(estimator, "model_")
    for epoch in range(3):
        for place, batch in enumerate(trainer.batches(len(X), epoch)):
            # Lists are read as `fit` reads them, and plain arrays go straight to the library.
            trainer.step(*((X[batch], y[batch]) if place % 2 else (X[batch].tolist(), y[batch].tolist())))
        trainer = pickle.loads(pickle.dumps(trainer))
    assert (trainer.steps, trainer.engine["engine"]) == (12, "cpu")
    assert_array_equal(trainer.predict(X), estimator.fit(X, y).predict(X))
    with pytest.raises(snapfit.InputError, match="ends after 12 steps"):
        trainer.step(X, y)


@pytest.mark.parametrize("kind", ["table", "images"])
def test_partial_fit_on_the_same_rows_is_fit(kind):
    if kind == "table":
        X, price = houses()
        y = np.where(price > price.median(), "10", "9")
        estimator = classifier("dense(8) relu dense(2)", epochs=3, class_weight={"9": 2})
    else:
        X, y = images((8, 8, 3))
        estimator = classifier("conv(2,3) relu flatten dense(3)", epochs=3, batch=16, augment="flip")
    gradual = clone(estimator)
    for _ in range(3):
        gradual = pickle.loads(pickle.dumps(gradual.partial_fit(X, y, classes=np.unique(y))))
    assert_array_equal(gradual.predict_proba(X), estimator.fit(X, y).predict_proba(X))
    assert gradual.history_["loss"] == pytest.approx(estimator.history_["loss"])


@pytest.mark.filterwarnings("ignore::snapfit.DataWarning")
def test_statistics_of_categories_need_all_the_rows():
    X, y = houses(1500)
    X = X.assign(shop=[f"s{row % 290}" for row in range(1500)])
    recipe = regressor(None, ensemble=1, epochs=1, lr=None, validation=0)
    trainer = snapfit.Trainer(recipe, X, y)
    trainer.epoch(X, y)
    assert_array_equal(trainer.predict(X), clone(recipe).set_params(category_statistics=0).fit(X, y).predict(X))
    assert not np.array_equal(trainer.predict(X), recipe.fit(X, y).predict(X))

    # A model that has them keeps them, and its own rows keep their targets from their inputs.
    trainer = snapfit.Trainer(recipe, X, y)
    trainer.epoch(X, y)
    assert_array_equal(trainer.predict(X), recipe.set_params(warm_start=True).fit(X, y).predict(X))
    with pytest.raises(snapfit.InputError, match="use balanced"):
        regressor(None, preset="best").partial_fit(X, y)


def test_partial_fit_takes_one_row_at_a_time():
    X, y = blobs(300)
    names = np.array(["c", "a", "b"])[y]
    estimator = classifier(lr=0.01)
    with pytest.raises(ValueError, match="`classes` must be passed"):
        estimator.partial_fit(X[:1], names[:1])
    with pytest.raises(ValueError, match=r"not in `classes`: \['c'\]"):
        estimator.partial_fit(X[:1], names[:1], classes=["a", "b"])
    for row in range(len(X)):
        estimator.partial_fit(X[[row]], names[[row]], classes=None if row else ["c", "b", "a"])
    assert list(estimator.classes_) == ["a", "b", "c"]
    assert estimator.score(X, names) > 0.95
    with pytest.raises(ValueError, match="but the model has"):
        estimator.partial_fit(X, names, classes=["a", "b"])
    with pytest.raises(ValueError, match="new ones"):
        estimator.partial_fit(X[:1], ["d"])

    X, y = X[:, :2], X[:, 0] - X[:, 1]
    line = regressor("dense(1)")
    for row in range(len(X)):
        line.partial_fit(X[[row]], y[[row]])
    assert line.score(X, y) > 0.95


@pytest.mark.parametrize("kind", [snapfit.Classifier, snapfit.Regressor])
def test_partial_fit_with_the_default_recipe(kind):
    X, y = blobs(400)
    estimator = kind(ensemble=2, **SMALL)
    for rows in [slice(0, 1), *[slice(1, 400)] * 15]:
        estimator.partial_fit(X[rows], y[rows], *([[0, 1, 2]] if kind is snapfit.Classifier else []))
    assert estimator.score(X, y) > 0.8


def test_partial_fit_refuses_another_network():
    X, y = slope()
    estimator = regressor("dense(4) relu dense(1)").partial_fit(X, y)
    with pytest.raises(snapfit.InputError, match="keeps the network"):
        estimator.set_params(model="dense(9) relu dense(1)").partial_fit(X, y)


def test_a_mask_stands_for_the_classes_zero_and_one():
    X, _ = slope()
    X, mask = X[:, :2], X[:, 0] > 0
    weights = {"0.weight": [[9.0, 0.0]], "0.bias": [0.0]}
    assert snapfit.Classifier.from_weights("dense(1)", weights, 2, epochs=1).fit(X, mask).score(X, mask) > 0.9
    fresh = snapfit.Classifier("dense(2)", lr=0.1)
    for _ in range(20):
        fresh.partial_fit(X, mask, classes=[0, 1])
    assert fresh.score(X, mask) > 0.9


def test_partial_fit_goes_on_from_fit_and_fit_starts_anew():
    X, y = slope()
    estimator = regressor(validation=0.2, patience=3).fit(X, y)
    fitted = estimator.predict(X)
    estimator.set_params(lr=1e-6).partial_fit(X, y)
    assert 0 < abs(estimator.predict(X) - fitted).max() < 0.01
    assert not hasattr(estimator, "validation_scores_")
    kept = copy.deepcopy(estimator)
    assert_array_equal(estimator.set_params(lr=0).partial_fit(X, y).predict(X), kept.predict(X))
    hidden = kept.features(X)
    assert_array_equal(kept.set_params(freeze=0, lr=0.1).partial_fit(X, y).features(X), hidden)
    assert_array_equal(estimator.set_params(lr=0.02).fit(X, y).predict(X), fitted)
    assert not hasattr(estimator, "_training")


@pytest.mark.filterwarnings("error:.*warmup")
def test_partial_fit_does_not_undo_a_recipes_fit():
    X, y = houses(1000)
    estimator = snapfit.Regressor(ensemble=1, epochs=30, **SMALL).fit(X, y)
    score = estimator.score(X, y)
    assert copy.deepcopy(estimator).partial_fit(X[:50], y[:50]).score(X, y) > score - 0.01
    assert estimator.set_params(warmup=0).partial_fit(X[:50], y[:50]).score(X, y) < score - 0.03


def test_bad_steps_leave_it_as_it_was():
    X, y = slope()
    trainer = snapfit.Trainer(regressor(), X, y)
    trainer.step(X, y)
    before = pickle.dumps(trainer)
    holed = X.copy()
    holed[3, 1] = np.nan
    for bad, message in [
        ((holed, y), "row 4 has a feature that is NaN"),
        ((holed.tolist(), y), "row 4 has NaN"),
        ((X, holed[:, 1].copy()), "row 4 has a target"),
        ((X, y, -np.ones(200)), "row 1 has a weight"),
        ((X[:, :2], y), "X has 2 features"),
        ((X.reshape(-1, 6), y), "X has 6 features"),
        ((X, y[1:]), "y has 199"),
        ((X, X), "has 1 target"),
        ((X, None), "y is None"),
        ((X[:0], y[:0]), "not 0"),
        ((X.astype(complex), y), "Complex"),
        ((np.full(X.shape, "a"), y), "string"),
    ]:
        for method in (trainer.step, trainer.epoch):
            with pytest.raises(ValueError, match=message):
                method(*bad)
    trainer.queue(holed, y)
    with pytest.raises(snapfit.InputError, match=r"1 of the 1 step .* skipped: in number 1, row 4"):
        trainer.wait()
    assert pickle.dumps(trainer) == before


def test_its_file_and_its_own_loss():
    X, y = blobs()
    names = np.array(["10", "9", "100"])[y]
    trainer = snapfit.Trainer(classifier(optimizer="sgd", lr=0.1), X, names)
    own = copy.deepcopy(trainer)
    wanted = names[:, None] == trainer.model().classes_
    for _ in range(3):
        shares = np.exp(trainer.forward(X))
        with pytest.raises(snapfit.InputError, match=r"shape \(3, 150\)"):
            trainer.backward(shares.T)
        trainer.backward((shares / shares.sum(axis=1, keepdims=True) - wanted) / len(X))
        own.step(X, names)
        trainer.save("trainer.state")
        trainer = snapfit.Trainer.load("trainer.state", threads=1)
    assert_allclose(trainer.predict(X), own.predict(X), atol=1e-5)
    with pytest.raises(snapfit.InputError, match="call `forward` first"):
        trainer.backward(shares)
    with pytest.raises(snapfit.InputError, match="takes no"):
        snapfit.Trainer.load("trainer.state", lr=1)


def test_without_rows_nothing_is_scaled():
    trainer = snapfit.Trainer(classifier("dense(3)", input_shape=[4], lr=0.1), classes=[7, 8, 9])
    X, y = blobs()
    for _ in range(30):
        trainer.step(X, y + 7)
    assert trainer.model().score(X, y + 7) > 0.95
    with pytest.raises(snapfit.InputError, match="`input_shape`"):
        snapfit.Trainer(regressor())


def test_an_interrupted_epoch_keeps_its_steps():
    X, y = slope(20_000)
    trainer = snapfit.Trainer(regressor("dense(512) relu dense(512) relu dense(1)", batch=1, lr=1e-4), X, y)

    def save_and_stop(*_):
        with pytest.raises(snapfit.InputError, match="during an epoch"):
            trainer.step(X, y)
        trainer.save("trainer.state")
        raise KeyboardInterrupt

    previous = signal.signal(signal.SIGALRM, save_and_stop)
    signal.setitimer(signal.ITIMER_REAL, 0.2)
    with pytest.raises(KeyboardInterrupt):
        trainer.epoch(X, y)
    signal.signal(signal.SIGALRM, previous)
    assert 0 < trainer.steps == snapfit.Trainer.load("trainer.state").steps < len(X)
    trainer.step(X[:1], y[:1])


def test_callbacks_hear_each_epoch_and_stop_the_run():
    X, y = blobs()
    heard = {}
    estimator = classifier(validation=0.2).fit(
        X, y, callbacks=[lambda epoch, scores: epoch == 3, heard.__setitem__, lambda epoch, scores: 17]
    )
    assert (list(heard), estimator.n_iter_) == ([1, 2, 3], 3)
    assert [scores["validation_loss"] for scores in heard.values()] == estimator.history_["validation_loss"]
    assert heard[estimator.best_epoch_]["validation_accuracy"] == estimator.validation_scores_["accuracy"]

    with pytest.raises(ZeroDivisionError):
        estimator.fit(X, y, callbacks=lambda epoch, scores: 1 / (2 - epoch))
    assert estimator.n_iter_ == 2
    with pytest.raises(snapfit.InputError, match="`callbacks` must be functions"):
        estimator.fit(X, y, callbacks=["log"])


def test_freeze_is_saved_with_the_recipe():
    regressor("dense(4) tanh dense(4) dense(1)", freeze=range(3)).fit(*slope()).save("model.safetensors")
    assert snapfit.load("model.safetensors").freeze == (0, 1, 2)
    assert_array_equal(
        regressor(freeze=[]).fit(*slope()).predict(slope()[0]), regressor().fit(*slope()).predict(slope()[0])
    )
    with pytest.raises(snapfit.InputError, match="`freeze` must be places of layers"):
        regressor(freeze=True).fit(*slope())


def test_the_examples_learn():
    assert min(runpy.run_path(str(ROOT / "examples/partial_fit.py"))["scores"][-3:]) > 0.9
    assert runpy.run_path(str(ROOT / "examples/fine_tune.py"))["score"] > 0.95


def test_the_example_prunes_and_logs():
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
    from tensorboard.util.tensor_util import make_ndarray

    trials = runpy.run_path(str(ROOT / "examples/callbacks.py"))["study"].trials
    assert {trial.state.name for trial in trials} == {"COMPLETE", "PRUNED"}
    for trial in trials:
        events = EventAccumulator(str(Path(f"runs/trial-{trial.number}")), {"tensors": 0}).Reload()
        logged = {event.step: float(make_ndarray(event.tensor_proto)) for event in events.Tensors("validation_loss")}
        assert logged == pytest.approx(trial.intermediate_values)
        assert (len(logged) == 20) == (trial.state.name == "COMPLETE")
