import pickle

import joblib
import numpy as np
import snapfit
from distributed import Client, LocalCluster
from samples import SMALL, blobs, classifier, houses, regressor
from sklearn.compose import make_column_transformer
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.utils.estimator_checks import parametrize_with_checks

MINI_BATCHES = "a weight scales a row's loss, while repeating the row changes the batches and the scaling"
EXPECTED_FAILURES = {
    "check_sample_weight_equivalence_on_dense_data": MINI_BATCHES,
    "check_sample_weight_equivalence_on_sparse_data": MINI_BATCHES,
}


# The default recipe, with fewer members and epochs.
@parametrize_with_checks(
    [kind(ensemble=1, epochs=25, **SMALL) for kind in (snapfit.Classifier, snapfit.Regressor)],
    expected_failed_checks=lambda _: EXPECTED_FAILURES,
)
def test_check_estimator(estimator, check):
    check(estimator)


def test_pipeline_with_sparse_features():
    X, y = houses()
    encode = make_column_transformer(
        (OneHotEncoder(), ["city", "garden"]), ("passthrough", ["area"]), sparse_threshold=1
    )
    assert cross_val_score(make_pipeline(encode, regressor(epochs=30)), X, y, cv=2).min() > 0.8


def test_pickle_keeps_everything():
    X, y = houses()
    estimator = classifier("dense(4) dense(2)").fit(X, np.where(y > y.median(), "10", "9"))
    copy = pickle.loads(pickle.dumps(estimator))
    np.testing.assert_array_equal(copy.predict_proba(X), estimator.predict_proba(X))
    assert (list(copy.classes_), copy.history_) == (["10", "9"], estimator.history_)


def test_grid_search_on_a_dask_cluster():
    X, y = blobs()
    search = GridSearchCV(classifier(), {"lr": np.array([1e-7, 0.02]), "batch": np.array([32])}, cv=2, n_jobs=2)
    with joblib.parallel_config(backend="threading"):
        in_threads = search.fit(X, y).cv_results_["mean_test_score"]
    cluster = LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None)
    with cluster, Client(cluster) as client, joblib.parallel_config(backend="dask"):
        search.fit(X, y)
        assert sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values()) > 0
    np.testing.assert_array_equal(search.cv_results_["mean_test_score"], in_threads)
    assert search.best_params_["lr"] == 0.02
    assert search.score(X, y) > 0.95
