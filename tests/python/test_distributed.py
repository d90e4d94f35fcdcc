"""Work shared among machines gives the results of one process."""

import joblib
import numpy as np
import pytest
from sklearn.datasets import load_wine
from sklearn.model_selection import GridSearchCV

import fewsense as fs

distributed = pytest.importorskip("distributed")

X, y = load_wine(return_X_y=True, as_frame=True)
MODEL = fs.SensorClassifier(2, decoder="linear", exclude=["ash"], random_state=5)


@pytest.fixture(scope="module")
def cluster():
    loopback = {"host": "127.0.0.1", "dashboard_address": None, "worker_dashboard_address": None}
    no_pages = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with (
        distributed.LocalCluster(
            n_workers=2, threads_per_worker=1, scheduler_kwargs=no_pages, **loopback
        ) as workers,
        distributed.Client(workers) as client,
    ):
        yield client


def on_both_workers(client, work):
    def tasks_done():
        return client.run(lambda dask_worker: dask_worker.state.executed_count)

    before = tasks_done()
    with joblib.parallel_config(backend="dask"):
        result = work()
    assert [count > before[worker] for worker, count in tasks_done().items()] == [True, True]
    return result


def test_a_curve(cluster):
    def trace():
        return fs.curve(MODEL, X, y, np.arange(len(y)) // 2, target=0.93, n_splits=2).plain()

    assert on_both_workers(cluster, trace) == trace()


def test_a_parameter_search(cluster):
    def search():
        grid = GridSearchCV(MODEL, {"n_sensors": [1, 2, 4], "method": ["auto", "sspoc"]}, cv=3)
        grid.fit(X, y)
        return grid.cv_results_["mean_test_score"].tolist(), grid.best_estimator_.sensors_.tolist()

    assert on_both_workers(cluster, search) == search()
