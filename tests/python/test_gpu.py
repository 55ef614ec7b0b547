import os
import pickle

import numpy as np
import pytest
import snapfit
from samples import blobs, classifier

WHY_NO_GPU = snapfit.devices()["why_no_gpu"]
pytestmark = pytest.mark.skipif(bool(WHY_NO_GPU) and os.environ.get("SNAPFIT_REQUIRE_GPU") != "1", reason=WHY_NO_GPU)


def test_the_gpu_gives_the_model_that_the_cpu_gives():
    X, y = blobs()
    on_gpu = classifier(device="cuda", precision="fp32", optimizer="sgd").fit(X, y)
    assert on_gpu.engine_["device"] == "cuda"
    expected = classifier(optimizer="sgd").fit(X, y).predict_proba(X)
    np.testing.assert_allclose(pickle.loads(pickle.dumps(on_gpu)).predict_proba(X), expected, atol=1e-3)


def test_sweep():
    X, y = blobs()
    _, best = snapfit.sweep(classifier(device="cuda"), X, y, {"lr": [1e-7, 0.02]})
    assert (best.lr, best.engine_["device"]) == (0.02, "cuda")
    assert best.score(X, y) > 0.95


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_forked_child_predicts_but_is_refused_the_gpu():
    X, y = blobs()
    estimator = classifier(device="cuda").fit(X, y)
    if os.fork() == 0:
        status = 1
        try:
            assert estimator.score(X, y) > 0.95
            estimator.fit(X, y)
        except snapfit.DeviceError as error:
            status = 0 if "forked" in str(error) else 2
        finally:
            os._exit(status)
    assert os.wait()[1] == 0
