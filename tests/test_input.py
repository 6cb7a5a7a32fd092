"""What each kind of container turns into, and what is refused."""

from decimal import Decimal

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse
import xarray as xr
from oracles import ESTIMATORS, blobs, fitted_values, in_new_process
from scipy.spatial.distance import cdist, minkowski, pdist

import covey
import covey.plot
from covey import DBSCAN, SOM, KMeans, KMedoids, metrics

X, Y = blobs(40, 2, 3)
D = cdist(X, X)
TABLE = pd.DataFrame(X, 100 + np.arange(len(X)), ["a", "b"])
LABELS = pd.Series(Y, TABLE.index)
WEIGHTS = pd.Series(1.0 + np.arange(len(X)), TABLE.index)
LARGE = 2**60
TABLES = {
    "pandas": lambda table: table,
    "nullable": lambda table: table.convert_dtypes(),
    "arrow-backed": lambda table: pa.table(table).to_pandas(types_mapper=pd.ArrowDtype),
    "polars": pl.from_pandas,
    "arrow": pa.table,
    "batch": pa.RecordBatch.from_pandas,
}
NAMED = TABLES | {
    "xarray": xr.DataArray,
    "years": lambda table: table.rename(columns={"a": 2019, "b": 2020}),
    "levels": lambda table: table.set_axis(pd.MultiIndex.from_product([["x"], table.columns]), axis=1),
}
ROWS = NAMED | {
    "objects": lambda table: table.to_numpy(object),
    "lists": lambda table: table.to_numpy().tolist(),
    "pandas vectors": lambda table: pd.Series(list(table.to_numpy())),
    "polars vectors": lambda table: pl.Series(table.to_numpy()),
    "arrow vectors": lambda table: pa.array(list(table.to_numpy())),
    "column of vectors": lambda table: pd.DataFrame({"embedding": list(table.to_numpy())}),
}
# Calls that measure rows against each other under any metric.
MEASURES = {
    "KMedoids": lambda X, metric: KMedoids(2, metric=metric, method="pam").fit(X).inertia_,
    "DBSCAN": lambda X, metric: DBSCAN(1.5, min_samples=1, metric=metric).fit_predict(X),
    "k_distances": lambda X, metric: covey.k_distances(X, 2, metric),
    "silhouette": lambda X, metric: metrics.silhouette_score(X, Y, metric=metric),
    "select_k": lambda X, metric: covey.select_k(KMedoids(metric=metric, method="pam"), X, [2, 3]).best,
    "groups": lambda X, metric: covey.fit_groups(KMedoids(2, metric=metric, method="pam"), [X]).labels,
}
# Calls that pair X with a column.
PAIRINGS = {
    "fit": lambda X, column: KMeans(2, random_state=0).fit(X, sample_weight=column + 1).inertia_,
    "score": lambda X, column: SOM((2, 2)).fit(X).score(X, sample_weight=column + 1),
    "start": lambda X, column: covey.kmeans_plusplus(X, 3, sample_weight=column + 1, random_state=0)[1],
    "silhouette": metrics.silhouette_score,
    "calinski_harabasz": metrics.calinski_harabasz_score,
    "davies_bouldin": metrics.davies_bouldin_score,
    "keys": lambda X, column: covey.fit_groups(KMeans(2, random_state=0), X, column).labels,
    "select_k": lambda X, column: covey.select_k(KMeans(random_state=0), X, [2], column).lines[2].ari,
    "plot": lambda X, column: covey.plot.clusters(X, column).lines[0].get_xydata(),
}


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    plt.close("all")


def test_arrays_import_no_table_library_of_their_own():
    code = """
        import sys, sklearn.base
        before = set(sys.modules)
        X = np.arange(12.0).reshape(6, 2)
        covey.metrics.silhouette_score(X.tolist(), covey.KMeans(2).fit(X).predict(X))
        print([name for name in ("narwhals", "pandas", "polars", "pyarrow") if name in sys.modules.keys() - before])
    """
    assert in_new_process(code) == "[]"


@pytest.mark.parametrize("form", ROWS)
def test_every_container_gives_the_same_numbers(form):
    rows = ROWS[form](TABLE)
    assert np.array_equal(metrics.pairwise_distances(rows, rows), metrics.pairwise_distances(X))
    for make in ESTIMATORS.values():
        assert np.array_equal(make().fit(rows).predict(rows), make().fit(X).labels_)
    for call in MEASURES.values():
        assert np.array_equal(call(rows, "euclidean"), call(X, "euclidean"))
    model = KMedoids(2).fit(rows)
    assert np.array_equal(covey.plot.clusters(rows, model).lines[-1].get_xydata(), model.cluster_centers_)


@pytest.mark.parametrize("name", PAIRINGS)
def test_an_index_in_another_order_is_refused(name):
    call = PAIRINGS[name]
    for form in (pd.Series, xr.DataArray):
        with pytest.raises(ValueError, match=r"index .* another order"):
            call(TABLE, form(LABELS[::-1]))
    expected = call(X, Y)
    assert np.array_equal(call(TABLE, LABELS), expected)
    assert np.array_equal(call(TABLE.reset_index(drop=True), pd.Series(Y, np.arange(len(Y))[::-1])), expected)


@pytest.mark.parametrize("score", [metrics.adjusted_rand_score, metrics.confusion_matrix, metrics.match_clusters])
def test_labellings_in_another_order_are_refused(score):
    with pytest.raises(ValueError, match=r"index .* another order"):
        score(pd.Series(Y), pd.Series(Y)[::-1])


def test_the_weights_of_a_whole_table_do_not_pair_with_its_groups_by_position():
    groups = dict(list(TABLE.groupby(np.arange(len(X)) % 2)))
    with pytest.raises(ValueError, match=r"index .* another order"):
        covey.fit_groups(KMeans(1), groups, sample_weight=WEIGHTS)
    with pytest.raises(ValueError, match=r"index .* another order"):
        covey.fit_groups(KMeans(1), groups | {1: groups[1].assign(a="?")}, sample_weight=WEIGHTS, errors="skip")
    in_order = pd.concat([WEIGHTS[::2], WEIGHTS[1::2]])
    centre = covey.fit_groups(KMeans(1), groups, sample_weight=in_order).models[1].cluster_centers_[0]
    np.testing.assert_allclose(centre, np.average(X[1::2], 0, WEIGHTS[1::2]))


def test_reports_keep_the_index():
    assert metrics.silhouette(TABLE, Y).to_frame().index.equals(TABLE.index)
    assert metrics.silhouette(X, LABELS).to_frame().index.equals(TABLE.index)


@pytest.mark.parametrize("form", NAMED)
def test_columns_in_another_order_are_refused(form):
    table = NAMED[form](TABLE)
    swapped = NAMED[form](TABLE[["b", "a"]])
    calls = [make().fit(table).predict for make in ESTIMATORS.values()] + [
        KMeans(2).fit(table).transform,
        KMedoids(2, metric="gower").fit(table).score,
        lambda other: metrics.pairwise_distances(table, other),
        lambda other: metrics.pairwise_distances_argmin(table, other, "gower"),
        lambda other: KMeans(len(X), init=other).fit(table),
        lambda other: SOM((1, len(X)), init=other).fit(table),
    ]
    for call in calls:
        with pytest.raises(ValueError, match="order"):
            call(swapped)


@pytest.mark.parametrize("names", [["longitude", "latitude"], ["LON", "LAT"], ["pickupLng", "y"], ["x", "gps_lat"]])
def test_longitude_first_is_refused(names):
    table = TABLE.set_axis(names, axis=1)
    for call in MEASURES.values():
        with pytest.raises(ValueError, match="longitude first"):
            call(pl.from_pandas(table), "great_circle")
    cube = xr.DataArray(X.reshape(2, -1, 2), {"axis": names}, ["group", "row", "axis"])
    with pytest.raises(ValueError, match="longitude first"):
        covey.fit_groups(KMedoids(2, metric="great_circle"), cube)


@pytest.mark.parametrize("name", MEASURES)
def test_distances_as_they_come(name):
    call = MEASURES[name]
    expected = call(D, "precomputed")
    for distances in (pdist(X), pdist(X).tolist(), pd.Series(pdist(X)), D - 1e-16 * np.eye(len(D))):
        assert np.array_equal(call(distances, "precomputed"), expected)
    np.testing.assert_allclose(call(X, lambda a, b: np.linalg.norm(a - b) - 1e-17), expected)
    with pytest.raises(ValueError, match="similarity"):
        call(X, lambda a, b: np.exp(-abs(a - b).sum()))
    with pytest.warns(UserWarning, match="precomputed"):
        call(D, "euclidean")


@pytest.mark.parametrize("layout", ["csr", "csc", "coo", "lil", "dok"])
def test_a_sparse_graph(layout):
    graph = scipy.sparse.csr_array(np.where(D <= 1.5, D, 0)).asformat(layout)
    model = DBSCAN(1, min_samples=3, metric="precomputed").fit(graph)
    assert np.array_equal(model.labels_, DBSCAN(1, min_samples=3).fit_predict(X))
    with pytest.raises(TypeError, match="DBSCAN") as caught:
        KMedoids(2, metric="precomputed").fit(graph)
    assert "toarray" not in str(caught.value)


def test_keywords_reach_a_function():
    assert KMedoids(2, metric=minkowski, metric_params={"p": 1}, method="pam").fit(X).inertia_ == pytest.approx(
        KMedoids(2, metric="manhattan", method="pam").fit(X).inertia_
    )
    np.testing.assert_allclose(covey.k_distances(X, 3, minkowski, p=1), covey.k_distances(X, 3, "manhattan"))


@pytest.mark.parametrize("form", TABLES)
@pytest.mark.parametrize(
    ("column", "cause"),
    [
        (["1", "2", "?"], r"column 'c' of X has text \('\?'\) in row 2"),
        (["x", "y", "z"], "column 'c' .*gower"),
        (pd.array([1, None, 2], "Int64"), "row 1, column 'c'.*nan_euclidean"),
        (pd.Categorical(["1010", "1020", "9010"]), "column 'c' .*gower"),
        (pd.date_range("2020", periods=3), "column 'c' .*gower"),
    ],
)
def test_an_error_blames_the_cell_and_names_a_metric(column, cause, form):
    with pytest.raises((TypeError, ValueError), match=cause):
        KMeans(2).fit(TABLES[form](pd.DataFrame({"a": [0.5, 1, 2], "c": column})))


def test_categories_and_periods_are_no_amounts():
    with pytest.raises(ValueError, match=r"'c' of X holds categories without an order.*gower"):
        KMeans(1).fit(pd.DataFrame({"c": pd.Categorical([1010, 9010])}))
    with pytest.raises(ValueError, match=r"NaN .* row 1"):
        KMeans(1).fit(pd.DataFrame({"c": pd.Categorical([1, None], ordered=True)}))
    with pytest.raises(TypeError, match=r"'c' of X has a date.*gower"):
        KMeans(1).fit(pd.DataFrame({"c": pd.period_range("2020", periods=2, freq="M")}))


@pytest.mark.parametrize("weights", [["1", "2"], ["1", "x"], pd.date_range("2020", periods=2).date])
def test_no_metric_is_advised_for_weights(weights):
    with pytest.raises((TypeError, ValueError), match="sample_weight has") as caught:
        KMeans(1).fit(X[:2], sample_weight=weights)
    assert "gower" not in str(caught.value)


@pytest.mark.parametrize("form", TABLES)
@pytest.mark.parametrize(("last", "metric"), [(LARGE, "hamming"), (LARGE, "euclidean"), (None, "nan_euclidean")])
def test_integers_that_would_merge_are_refused(last, metric, form):
    table = pd.DataFrame({"id": pd.array([LARGE, LARGE + 1, last], "Int64"), "b": 0.5})
    with pytest.raises(ValueError, match=r"column 'id' has integers beyond 2\*\*53"):
        metrics.pairwise_distances(TABLES[form](table), metric=metric)


def test_large_integers_that_stay_apart_are_taken():
    table = pd.DataFrame({"time": pd.array([LARGE, LARGE + 2**40, None], "Int64"), "b": 0})
    assert metrics.pairwise_distances(table, metric="nan_euclidean")[0].tolist() == [0, 2**40, 0]


@pytest.mark.parametrize(
    "keys",
    [
        [1, "1"],
        [LARGE, LARGE + 1, 2.0],
        ["a", "a\0"],
        pl.Series([LARGE, LARGE + 1]),
        pa.array(["a", "b"], pa.string_view()),
        pd.Series(pd.to_datetime([1, 2], unit="ns")),
    ],
)
def test_distinct_keys_stay_distinct(keys):
    assert len(covey.fit_groups(KMeans(1), X[: len(keys)], keys).models) == len(keys)
    assert np.array_equal(metrics.confusion_matrix(keys, keys), np.eye(len(keys)))


def test_equal_dates_are_one_label_in_any_unit():
    days = pd.to_datetime(["2020", "2021", "2021"])
    assert metrics.confusion_matrix(days.as_unit("ns"), days.as_unit("s")).tolist() == [[1, 0], [0, 2]]
    assert metrics.confusion_matrix(days.as_unit("ns"), days, labels=[days[1]]).tolist() == [[2]]
    assert metrics.match_clusters(days.as_unit("ns"), [5, 6, 6]).mapping == {5: days[0], 6: days[1]}


@pytest.mark.parametrize("form", [list, pd.Series, pl.Series, pa.array, lambda values: list(map(Decimal, values))])
def test_measurements_are_no_labels(form):
    with pytest.raises(ValueError, match="continuous"):
        metrics.adjusted_rand_score(form(X[:, 0]), Y)
    with pytest.raises(ValueError, match="continuous"):
        metrics.silhouette(X, form(X[:, 0]))


@pytest.mark.parametrize("form", [list, np.float32, pd.Categorical, pl.Series, pa.array])
def test_noise_and_skipped_rows_are_no_cluster(form):
    labels = np.r_[-1, -1, -2, -2, Y[4:]]
    for score in (metrics.calinski_harabasz_score, metrics.davies_bouldin_score):
        assert score(X, form(labels)) == pytest.approx(score(X[4:], Y[4:]))
    expected = metrics.silhouette_score(X[4:], Y[4:])
    assert metrics.silhouette_score(X, form(labels), noise="drop") == pytest.approx(expected)
    assert metrics.match_clusters(labels, form(labels)).accuracy == 1
    assert len(metrics.silhouette(X, labels.astype(str)).clusters) == 5


def test_an_eps_in_metres_is_refused_under_haversine():
    with pytest.raises(ValueError, match="radians"):
        DBSCAN(100, metric="haversine").fit(X / 100)
    with pytest.raises(ValueError, match="radians"):
        covey.fit_groups(DBSCAN(100, metric="haversine"), X / 100, Y)


@pytest.mark.parametrize("name", ESTIMATORS)
def test_a_failed_fit_leaves_the_model_whole(name):
    model = ESTIMATORS[name]().fit(TABLE)
    before = fitted_values(model)
    wider = TABLE.assign(c=1.0)
    with pytest.raises(ValueError, match="NaN"):
        model.fit(wider.assign(c=np.nan))
    with pytest.raises(ValueError, match="sample_weight"):
        model.fit(wider, sample_weight=-WEIGHTS)
    if name != "SOM":
        with pytest.raises(UserWarning, match=r"noise|distinct|merged"):  # warnings are errors here
            model.fit(np.zeros((2 if name == "DBSCAN" else 9, 3)))
    np.testing.assert_equal(fitted_values(model), before)
    assert np.array_equal(model.predict(TABLE), model.labels_)
