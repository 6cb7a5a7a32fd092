"""On a real cluster of worker processes."""

import os
from pathlib import Path
from unittest import mock

import dask
import dask.array as da
import numpy as np
import pytest
from distributed import Client
from oracles import ESTIMATORS, blobs, fitted_values
from sklearn.base import clone

import covey
import covey.dask

X, Y = blobs(200_000, 3, 6, 3)
LAZY = da.from_array(X, (50_000, 3))


@pytest.fixture(scope="module")
def client():
    # Starting workers sets thread limits in this process too. Theirs is lifted, to see what covey does unasked.
    options = {"host": "127.0.0.1", "dashboard_address": None, "env": {"OMP_NUM_THREADS": "8"}, "silence_logs": 50}
    with mock.patch.dict(os.environ), Client(n_workers=2, threads_per_worker=1, **options) as client:
        yield client


@pytest.mark.parametrize("name", ESTIMATORS)
def test_workers_give_the_local_schedulers_bits_on_one_thread_each(client, name):
    model = covey.DBSCAN(0.1) if name == "DBSCAN" else ESTIMATORS[name]()
    found = covey.dask.fit(clone(model), LAZY.persist())
    with dask.config.set({"scheduler": "synchronous", "dataframe.shuffle.method": "disk"}):
        np.testing.assert_equal(fitted_values(found), fitted_values(covey.dask.fit(model, LAZY)))
    names = client.run(lambda: [path.read_text() for path in Path("/proc/self/task").glob("*/comm")])
    assert not any("covey" in name for threads in names.values() for name in threads)


def test_scores(client):
    labels = da.from_array(Y, 70_000)
    assert covey.dask.adjusted_rand_score(labels, labels % 4) == covey.metrics.adjusted_rand_score(Y, Y % 4)
    found = covey.dask.silhouette_score(LAZY[::40], labels[::40])
    assert found == pytest.approx(covey.metrics.silhouette_score(X[::40], Y[::40]))


def test_a_nan_is_reported_with_its_block_and_row(client):
    with pytest.raises(ValueError, match=r"block 2: .*NaN.* row 7, column 0"):
        covey.dask.fit(covey.KMeans(), da.where(X[100_007, 0] == LAZY, np.nan, LAZY))


def test_a_worker_that_dies_during_a_fit_changes_nothing(client, tmp_path):
    def read(block):
        with (tmp_path / "reads").open("ab") as log:
            log.write(b".")
        if (tmp_path / "reads").stat().st_size >= 30 and not (tmp_path / "died").exists():
            (tmp_path / "died").touch()
            os._exit(1)
        return block

    model = covey.KMeans(9, max_iter=12, tol=0, random_state=0)
    found = covey.dask.fit(clone(model), LAZY.map_blocks(read, meta=X[:0]))
    assert (tmp_path / "died").exists()
    np.testing.assert_equal(fitted_values(found), fitted_values(covey.dask.fit(model, LAZY)))
