import os
import signal
import threading
import time

import numpy as np
import pandas as pd
import pytest
import snapfit
from samples import blobs, classifier, houses, regressor, run_python, slope

ENDLESS = {"epochs": 10_000_000, "time_limit": 60, "batch": 1}


def test_validation_keeps_the_best_epoch():
    X, y = houses()
    estimator = regressor(epochs=50, patience=2).fit(X, y, validation_data=(X, y.mean() * 2 - y))
    losses = estimator.history_["validation_loss"]
    assert len(losses) == len(estimator.history_["loss"]) == estimator.best_epoch_ + 2
    assert np.argmin(losses) + 1 == estimator.best_epoch_
    assert estimator.evaluate(X, y.mean() * 2 - y)["rmse"] == pytest.approx(estimator.validation_scores_["rmse"], 1e-4)


def test_parameters_reach_the_trainer():
    given = {"optimizer": "adamw", "lr": 0.5, "weight_decay": 0.25, "schedule": "cosine", "warmup": 3, "batch": "full"}
    given |= {"epochs": 4, "init": "xavier", "label_smoothing": 0.125, "dropout": 0.75, "ensemble": 2, "patience": 3}
    estimator = classifier("dropout(0.1) dense(3)", betas=(0.5, 0.75), random_state=11, engine="reference", **given)
    settings = estimator.fit(*blobs()).settings_
    assert {name: settings[name] for name in given} == {name: str(value) for name, value in given.items()}
    assert (settings["betas"], settings["seed"], estimator.engine_["engine"]) == ("0.5,0.75", "11", "reference")


def test_weights_decide_between_contradicting_rows():
    X, y = np.ones((100, 1)), np.arange(100) % 2
    weighted = classifier("dense(2)", epochs=100).fit(X, y, sample_weight=1 + 3 * y)
    by_class = classifier("dense(2)", epochs=100, class_weight={1: 4}).fit(X, y)
    assert weighted.predict_proba(X)[0, 1] == by_class.predict_proba(X)[0, 1] == pytest.approx(0.8, abs=0.03)
    balanced = classifier("dense(2)", epochs=100, class_weight="balanced").fit(X, np.arange(100) < 20)
    assert balanced.predict_proba(X)[0, 1] == pytest.approx(0.5, abs=0.05)


def test_warm_start_goes_on_even_from_a_file():
    X, y = blobs()
    plain = {"optimizer": "sgd", "batch": "full", "lr": 0.1}
    whole = classifier(epochs=4, **plain).fit(X, y)
    halves = classifier(epochs=2, warm_start=True, **plain).fit(X, y)
    halves.save("half.safetensors")
    loaded = snapfit.load("half.safetensors").set_params(epochs=2, warm_start=True, device="cpu", threads=1, **plain)
    for estimator in (halves, loaded):
        np.testing.assert_array_equal(estimator.fit(X, y).predict_proba(X), whole.predict_proba(X))
    assert halves.history_ == whole.history_
    with pytest.raises(ValueError, match="new ones"):
        halves.fit(X, y + 1)


def test_seeds():
    X, y = slope()
    first, again, *others = (regressor(random_state=seed).fit(X, y).predict(X)[0] for seed in (1, 1, 2, None, None))
    assert first == again
    assert len({first, *others}) == 4


def test_quantiles_and_spread():
    X, y = slope()
    estimator = regressor("dense(16) relu dense(3)", loss="quantile(0.1,0.5,0.9)", ensemble=2, epochs=30).fit(X, y)
    values, spread = estimator.predict(X, return_std=True)
    assert values.shape == spread.shape == (len(X), 3)
    assert spread.min() > 0
    assert estimator.score(X, y) > 0.9


def test_sweep_gives_a_table_and_the_best_estimator():
    X, y = slope()
    estimator = regressor(optimizer="sgd", validation=0.2)
    table, best = snapfit.sweep(estimator, X, y, {"lr": [1e-6, 0.05, 1e6], "random_state": range(2)})
    table = pd.DataFrame(table)
    assert list(table.status) == ["ok"] * 4 + ["diverged"] * 2
    winner = table.loc[table.rmse.idxmin()]
    assert (winner["rank"], winner.lr, winner.random_state) == (1, best.lr, best.random_state)
    alone = regressor(**best.get_params()).fit(X, y)
    np.testing.assert_allclose(best.predict(X), alone.predict(X), rtol=1e-6)
    assert not hasattr(estimator, "n_features_in_")


def test_sweep_over_models_with_trials_folds_and_an_ensemble():
    X, y = blobs()
    vary = {"model": ["dense(3)", "dense(8) relu dense(3)"], "lr": "log(0.02,0.2)"}
    result = snapfit.sweep(
        classifier(), X, np.array(list("abc"))[y], vary, trials=6, folds=2, ensemble=3, out="results"
    )
    assert len(result.table["log_loss_std"]) == len(pd.read_csv("results/results.csv")) == 6
    assert result.best.model in vary["model"]
    assert list(result.best.predict(X[:3])) == list("abc")


@pytest.mark.parametrize(
    ("parameters", "error", "message"),
    [
        ({"lr": -1}, ValueError, "`lr` must be"),
        ({"epochs": 2.5}, ValueError, "`epochs` must be a whole number from 1 to 10000000, not '2.5'"),
        ({"random_state": -1}, ValueError, "`random_state` must be"),
        ({"optimizer": "--lr"}, ValueError, "`optimizer` must be .*adamw, muon, not '--lr'"),
        ({"model": "dense(4) rleu"}, ValueError, "rleu"),
        ({"ignore": ["x"]}, ValueError, "'x'"),
        ({"optimizer": "sgd", "lr": 1e6}, FloatingPointError, "diverged"),
        ({"checkpoint": "absent/run"}, OSError, "absent"),
        ({"device": "cuda", "gpu": 99}, RuntimeError, "."),
    ],
)
def test_errors_are_ordinary_exceptions(parameters, error, message):
    with pytest.raises(error, match=message) as caught:
        regressor(**parameters).fit(*slope())
    assert isinstance(caught.value, snapfit.Error)


def test_bad_files(tmp_path):
    with pytest.raises(FileNotFoundError):
        snapfit.load("absent.safetensors")
    (tmp_path / "text").write_text("not a model")
    with pytest.raises(ValueError, match="text"):
        snapfit.load(tmp_path / "text")


def interrupt_once_training(estimator):
    """Sends Ctrl-C from another thread, which can only run while training has released the GIL."""

    def interrupt():
        while not hasattr(estimator, "n_features_in_"):
            time.sleep(0.01)
        time.sleep(0.5)
        os.kill(os.getpid(), signal.SIGINT)

    signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Thread(target=interrupt).start()


def test_ctrl_c_stops_training_and_keeps_the_model():
    X, y = slope()
    estimator = regressor(**ENDLESS, lr=0.003)
    interrupt_once_training(estimator)
    with pytest.raises(KeyboardInterrupt):
        estimator.fit(X, y)
    assert estimator.seconds_["train"] < ENDLESS["time_limit"] / 2
    assert estimator.score(X, y) > 0.5


def test_progress(capsys, monkeypatch):
    def shown(**parameters):
        regressor(**ENDLESS | {"time_limit": 0.3} | parameters).fit(*slope())
        return capsys.readouterr().err

    monkeypatch.setattr("snapfit._progress._QUIET_SECONDS", 0)
    assert shown() == ""
    assert "epochs in" in shown(verbose=True)
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    assert "\r" in shown()
    assert shown(verbose=False) == ""


def test_import_is_light_and_a_forked_child_predicts():
    run_python("""
import os, sys
import sklearn.base
before = set(sys.modules)
import snapfit
assert {name.split(".")[0] for name in set(sys.modules) - before} <= {"snapfit", "sklearn", *sys.stdlib_module_names}
assert "libcuda" not in open("/proc/self/maps").read()

X = [[row % 7, row % 5] for row in range(3000)]
estimator = snapfit.Regressor("dense(64) relu dense(1)", device="cpu", threads=2, epochs=1, batch=512)
expected = estimator.fit(X, range(3000)).predict(X)
if os.fork() == 0:
    os._exit(int((estimator.predict(X) != expected).any()))
assert os.wait()[1] == 0
""")


def test_nvidia_wheels_are_found(tmp_path):
    library = tmp_path / "nvidia/cu13/lib/libnvrtc.so.13"
    library.parent.mkdir(parents=True)
    library.touch()
    found = run_python(f"""
import sys
sys.path.insert(0, {str(tmp_path)!r})
import snapfit
print(snapfit._native.find_library({library.name!r}))""")
    assert found.stdout.strip() == str(library)
