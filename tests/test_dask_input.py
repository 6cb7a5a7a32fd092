"""What Dask collections turn into, and what is refused. On Dask's local scheduler."""

import itertools

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
import xarray as xr
from gower_oracle import gower, people
from oracles import blobs

import covey.dask
from covey import DBSCAN, KMeans, KMedoids, metrics

X, Y = blobs(90, 2, 3)
TABLE = pd.DataFrame(X, 100 + np.arange(len(X)), ["a", "b"])
LABELS = pd.Series(Y, TABLE.index)
MODEL = KMeans(3, random_state=0).fit(TABLE)
ON_ROWS = {
    "KMeans": lambda X: covey.dask.fit(KMeans(3), X),
    "KMedoids": lambda X: covey.dask.fit(KMedoids(3), X),
    "DBSCAN": lambda X: covey.dask.fit_predict(DBSCAN(2), X),
    "predict": lambda X: covey.dask.predict(KMeans(3).fit(TABLE.to_numpy()), X).compute(),
    "silhouette": lambda X: covey.dask.silhouette_score(X, Y),
}


@pytest.fixture(autouse=True)
def _one_thread():
    with dask.config.set(scheduler="sync"):
        yield


@pytest.mark.parametrize("name", ON_ROWS)
@pytest.mark.parametrize(
    "shuffled",
    [
        lambda frame: frame.shuffle("a").values,
        lambda frame: frame.shuffle("a", shuffle_method="tasks").to_dask_array(lengths=True),
        lambda frame: frame.sort_values("b"),
    ],
)
def test_shuffled_rows_are_refused(shuffled, name):
    with pytest.raises(ValueError, match="persist"):
        ON_ROWS[name](shuffled(dd.from_pandas(TABLE, 3)))


@pytest.mark.parametrize("name", ON_ROWS)
def test_masked_rows_are_refused(name):
    with pytest.raises(ValueError, match="masked"):
        ON_ROWS[name](da.ma.masked_equal(da.from_array(X, (40, 1)), X[50, 1]))


def test_masked_weights_and_labels_are_refused():
    masked = da.ma.masked_equal(da.from_array(Y, 25), 1)
    with pytest.raises(ValueError, match="masked"):
        covey.dask.fit(KMeans(3), da.from_array(X, (40, 2)), sample_weight=masked)
    with pytest.raises(ValueError, match="missing label"):
        covey.dask.adjusted_rand_score(masked, Y)


@pytest.mark.parametrize("rows", [dd.from_pandas(TABLE, 3), xr.DataArray(TABLE).chunk(40)], ids=["frame", "xarray"])
@pytest.mark.parametrize(
    "form",
    [
        pd.Series,
        xr.DataArray,
        lambda column: xr.DataArray(column).chunk(25),
        lambda column: dd.from_pandas(column, 4, sort=False),
    ],
)
def test_an_index_in_another_order_is_refused(form, rows):
    with pytest.raises(ValueError, match="another order"):
        covey.dask.silhouette_score(rows, form(LABELS[::-1]))
    with pytest.raises(ValueError, match="another order"):
        covey.dask.fit(KMeans(3), rows, sample_weight=form(LABELS[::-1]))
    with pytest.raises(ValueError, match="another order"):
        covey.dask.adjusted_rand_score(dd.from_pandas(LABELS, 2), form(LABELS[::-1]))
    assert covey.dask.silhouette_score(rows, form(LABELS)) == pytest.approx(metrics.silhouette_score(X, Y))


@pytest.mark.parametrize("form", [lambda table: dd.from_pandas(table, 3), lambda table: xr.DataArray(table).chunk(40)])
def test_columns_keep_their_names(form):
    assert covey.dask.fit(KMeans(3), form(TABLE)).feature_names_in_.tolist() == ["a", "b"]
    assert np.array_equal(covey.dask.predict(MODEL, form(TABLE)).compute(), MODEL.labels_)
    with pytest.raises(ValueError, match="same order"):
        covey.dask.predict(MODEL, form(TABLE[["b", "a"]])).compute()
    with pytest.raises(ValueError, match="longitude first"):
        covey.dask.fit(KMedoids(2, metric="great_circle"), form(TABLE.set_axis(["lon", "lat"], axis=1)))


def test_lazy_labels_keep_the_partitions():
    rows = dd.from_pandas(TABLE.assign(c=0, d=0), 5)[["a", "b"]]
    assert covey.dask.predict(MODEL, rows).npartitions == 5
    assert covey.dask.fit_predict(DBSCAN(2), rows).npartitions == 5


def test_a_wrongly_declared_dtype_changes_nothing():
    rows = da.from_array(X, (40, 2)).map_blocks(np.copy, dtype=np.int64)
    weights = da.from_array(Y / 4, 25).map_blocks(np.copy, dtype=np.int64)
    expected = KMeans(3, init=X[:3]).fit(X, sample_weight=Y / 4).inertia_
    assert covey.dask.fit(KMeans(3, init=X[:3]), rows, sample_weight=weights).inertia_ == pytest.approx(expected)
    assert covey.dask.confusion_matrix(Y, Y, sample_weight=weights).sum() == Y.sum() / 4


def test_weights_that_change_between_passes_are_refused():
    passes = itertools.count(1)
    weights = da.ones(len(X), chunks=40).map_blocks(lambda block: block * next(passes), dtype=float)
    with pytest.raises(ValueError, match="sample_weight differs each time"):
        covey.dask.fit(KMeans(3), da.from_array(X, (40, 2)), sample_weight=weights)


@pytest.mark.parametrize("noise", ["zero", "drop", "cluster"])
def test_noise_and_skipped_rows(noise):
    labels = np.r_[-1, -1, -2, -2, Y[4:]]
    score = covey.dask.silhouette_score(da.from_array(X, (40, 2)), da.from_array(labels, 25), noise=noise)
    assert score == pytest.approx(metrics.silhouette_score(X, labels, noise=noise))


def test_gower_learns_from_all_blocks():
    table = people(90, 0.1).sort_values("town")  # no block has all towns
    table.iloc[:30, table.columns.get_loc("born")] = pd.NaT
    blocks = dd.from_pandas(table, 3, sort=False)
    D = gower(table)
    model = covey.dask.fit(KMedoids(3, metric="gower", random_state=0), blocks)
    np.testing.assert_allclose(model.transform(table), D[:, model.medoid_indices_], atol=1e-12)
    assert model.medoids_.index.equals(table.index[model.medoid_indices_])
    assert np.array_equal(covey.dask.predict(model, blocks).compute(), model.predict(table))
    expected = metrics.silhouette_score(D, Y, metric="precomputed")
    assert covey.dask.silhouette_score(blocks, Y, metric="gower") == pytest.approx(expected)


def test_medoids_of_a_table_in_memory_are_its_rows():
    table = pl.DataFrame({"size": [1, 2, 8, 9], "town": list("aabb")})
    model = covey.dask.fit(KMedoids(2, metric="gower"), table)
    assert model.medoids_.equals(table[model.medoid_indices_])


@pytest.mark.parametrize("metric", ["gower", "nan_euclidean", "canberra"])
def test_dbscan_refuses_metrics_without_cells(metric):
    with pytest.raises(ValueError, match="cells"):
        covey.dask.fit(DBSCAN(metric=metric), da.from_array(X))


def test_a_failed_fit_leaves_the_model_whole():
    model = KMeans(3, random_state=0).fit(TABLE)
    with pytest.raises(ValueError, match=r"block 0.*NaN"):
        covey.dask.fit(model, da.full((9, 5), np.nan))
    assert np.array_equal(model.predict(TABLE), MODEL.labels_)
