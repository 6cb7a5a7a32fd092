"""On Dask's local scheduler. tests/test_cluster.py has what needs worker processes."""

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from oracles import ESTIMATORS, METRICS, P, blobs, data_for, distances, fitted_values, same_groups
from sklearn.base import clone

import covey
import covey.dask
from covey import DBSCAN, SOM, FuzzyCMeans, KMeans, KMedoids, metrics

X, Y = blobs(3000, 3, 6, 4)
ROWS = (0, 1100, 5, 0, 995, *[100] * 9, 0)
WEIGHTS = np.where(np.arange(len(X)) // 100 == 21, 0, 2 * (X[:, 0] % 1))  # one block weighs nothing


def lazy(values, rows=ROWS):
    return da.from_array(values, (rows, *values.shape[1:]))


def assert_same_fit(spread, local, tolerance=1e-9):
    expected = {name: value for name, value in fitted_values(local).items() if name not in ("labels_", "membership_")}
    assert fitted_values(spread).keys() == expected.keys()
    for name, value in expected.items():
        np.testing.assert_allclose(getattr(spread, name), value, tolerance, tolerance, err_msg=name)


@pytest.mark.parametrize("weights", [None, WEIGHTS], ids=["plain", "weighted"])
@pytest.mark.parametrize(
    "model",
    [
        KMeans(6, init=X[:6], tol=0),
        KMeans(6, init=X[:6], tol=1e-2),
        KMeans(6, init=X[:6], metric="cosine", tol=0),
        KMeans(6, init=np.r_[X[:3], X[:3] + 1e3]),  # three clusters start empty
        FuzzyCMeans(6, init=X[:6], tol=1e-3),
        FuzzyCMeans(4, m=1.4, init=X[:4], max_iter=5),
        SOM((3, 4), n_clusters=3, n_epochs=5, random_state=0),
        SOM((2, 2), init=X[:4], n_epochs=3, metric="cosine", topology="hexagonal"),
        SOM((3, 4), init=X[:12] + 1e3, n_epochs=4),  # collapses in the first epoch
        FuzzyCMeans(6, m=200, init=X[:6] + 0.5, max_iter=1),
    ],
    ids=lambda model: type(model).__name__,
)
def test_the_same_start_gives_the_model_of_a_fit_in_memory(model, weights, dtype):
    data = X.astype(dtype)
    local = clone(model).fit(data, sample_weight=weights)
    spread = covey.dask.fit(clone(model), lazy(data), sample_weight=None if weights is None else lazy(weights, 700))
    assert_same_fit(spread, local, 1e-9 if dtype == "float64" else 1e-5)
    assert np.array_equal(covey.dask.predict(spread, lazy(data)).compute(), local.labels_)


def test_far_rows_and_rows_without_direction():
    far = np.r_[X + 1e9, [[1e15] * 3]]
    model = KMeans(4, init=far[-4:], tol=0)
    assert_same_fit(covey.dask.fit(clone(model), lazy(far, 500)), model.fit(far), 1e-7)
    blank, model = np.r_[np.zeros((500, 3)), X], KMeans(4, init=X[:4], metric="cosine")
    assert_same_fit(covey.dask.fit(clone(model), lazy(blank, 500)), model.fit(blank))


@pytest.mark.parametrize("kind", [KMeans, KMedoids, FuzzyCMeans])
def test_default_starts_find_groups_in_sorted_blocks(kind):
    data, labels = blobs(6000, 4, 20, 30)
    order = np.argsort(labels)
    assert same_groups(
        covey.dask.fit_predict(kind(20, random_state=0), lazy(data[order], 700)).compute(), labels[order]
    )


@pytest.mark.parametrize(
    "model",
    [
        KMeans(3, init="random", n_init=2),
        FuzzyCMeans(3, init="random", n_init=2),
        SOM((2, 3), init="random", n_epochs=3),
    ],
)
def test_random_starts_repeat(model):
    first, second = (covey.dask.fit(clone(model).set_params(random_state=1), lazy(X, 1000)) for _ in range(2))
    np.testing.assert_equal(fitted_values(first), fitted_values(second))
    assert first.score(X) > 1.3 * clone(model).set_params(random_state=1).fit(X).score(X)


def test_medoids_are_rows_and_the_inertia_is_of_all_rows():
    model = covey.dask.fit(KMedoids(6, metric="l1", init=range(6), random_state=0), lazy(X), sample_weight=WEIGHTS)
    assert np.array_equal(model.cluster_centers_, X[model.medoid_indices_])
    assert model.inertia_ == pytest.approx(distances(X, model.cluster_centers_, "manhattan").min(1) @ WEIGHTS)
    assert model.inertia_ < 1.01 * KMedoids(6, metric="l1").fit(X, sample_weight=WEIGHTS).inertia_


@pytest.mark.parametrize("name", ESTIMATORS)
def test_parquet_with_unknown_lengths(name, tmp_path):
    data, labels = blobs(900, 3, 3)
    frame = pd.DataFrame(data, columns=["a", "b", "c"]).assign(weight=1.0, keep=np.arange(900) >= 200)
    dd.from_pandas(frame, 5).to_parquet(tmp_path / "table")
    table = dd.read_parquet(tmp_path / "table").query("keep")
    model = covey.dask.fit(ESTIMATORS[name]().fit(X[:, :2]), table[["a", "b", "c"]], sample_weight=table.weight)
    covey.save(model, tmp_path / "model")
    assert same_groups(
        covey.dask.predict(covey.load(tmp_path / "model"), table[["a", "b", "c"]]).compute(), labels[200:]
    )
    assert model.feature_names_in_.tolist() == ["a", "b", "c"]


def test_columns_in_several_chunks_and_rows_of_unknown_count():
    model, split = KMeans(3, init=X[:3]), da.from_array(X, (700, 2))
    assert_same_fit(covey.dask.fit(clone(model), split[split[:, 0] > 0]), model.fit(X[X[:, 0] > 0]))


@pytest.mark.parametrize("metric", [metric for metric in METRICS if metric not in ("hamming", "jaccard")])
def test_dbscan_has_the_labels_of_a_fit_in_memory(metric, dtype):
    data = data_for(metric, 3000, 3, dtype)
    data[:3] *= metric != "cosine"
    eps = np.median(covey.k_distances(data, 6, metric, p=P))
    model = DBSCAN(eps, min_samples=6, metric=metric, p=P)
    assert np.array_equal(covey.dask.fit_predict(model, lazy(data, 400)).compute(), clone(model).fit_predict(data))


@pytest.mark.parametrize(("data", "eps"), [(X, 0.5), (X, 100), (X.round(), 1), (0 * X, 1), (X[:, :1] + 1e9, 0.004)])
def test_dbscan_gathers_the_model_of_a_fit_in_memory(data, eps):
    spread = covey.dask.fit(DBSCAN(eps), lazy(data), sample_weight=WEIGHTS)
    np.testing.assert_equal(vars(spread), vars(DBSCAN(eps).fit(data, sample_weight=WEIGHTS)))


def test_dbscan_says_when_all_is_noise():
    with pytest.warns(UserWarning, match="noise"):
        assert (covey.dask.fit_predict(DBSCAN(1e-6), lazy(X)).compute() == -1).all()


@pytest.mark.parametrize("noise", ["zero", "drop", "cluster"])
@pytest.mark.parametrize("metric", ["euclidean", "sqeuclidean", "cosine", "hamming"])
def test_silhouette(metric, noise):
    data, labels = X.round(), np.r_[Y[:-1] - 1, 77]
    data[:9] = 0
    found = covey.dask.silhouette_score(lazy(data, (1000, 0, 1, 1999)), lazy(labels, 700), metric=metric, noise=noise)
    assert found == pytest.approx(metrics.silhouette_score(data, labels, metric=metric, noise=noise), 1e-10)


def test_a_sampled_silhouette_has_an_interval():
    names, exact = dd.from_pandas(pd.Series(Y).map("c{}".format), 4), metrics.silhouette_score(X, Y)
    score = covey.dask.silhouette_score(lazy(X), names, sample_size=400, random_state=0)
    assert score.interval[0] < min(exact, score) < max(exact, score) < score.interval[1] < score.interval[0] + 0.05
    assert covey.dask.silhouette_score(lazy(X), names, sample_size=10**6) == pytest.approx(exact)


def test_agreement_of_differently_cut_labels():
    true, pred = pd.Series(np.sort(Y)).map("c{}".format).astype("category"), np.array([f"c{label}" for label in Y % 4])
    sides = dd.from_pandas(true, 7), lazy(pred)
    assert covey.dask.adjusted_rand_score(*sides) == metrics.adjusted_rand_score(true, pred)
    assert covey.dask.adjusted_rand_score(Y.tolist(), lazy(pred)) == metrics.adjusted_rand_score(Y, pred)
    np.testing.assert_equal(covey.dask.confusion_matrix(*sides), metrics.confusion_matrix(true, pred))
    options = {"sample_weight": WEIGHTS, "normalize": "true", "labels": ["c5", "c0"]}
    np.testing.assert_allclose(
        covey.dask.confusion_matrix(*sides, **options), metrics.confusion_matrix(true, pred, **options)
    )


def test_pairs_of_ten_billion_rows_do_not_overflow():
    cells = np.array([0, 1]), np.array([0, 0]), np.array([5e9, 5e9])
    assert covey._covey_core.pair_counts(*cells, covey._covey_core.Runner())[0][1] == 5 * 10**19


FLAWED = np.where(np.arange(len(X))[:, None] == 1107, [1, np.nan, 1], X)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: covey.dask.fit(KMeans(2), lazy(FLAWED)), "block 4: .*NaN.* row 2, column 1"),
        (lambda: covey.dask.fit(DBSCAN(), dd.from_array(FLAWED, 1000, [*"abc"])), "block 1: .*row 107, column 'b'"),
        (lambda: covey.dask.predict(KMeans(2).fit(X), lazy(FLAWED)).compute(), "block 4: .*NaN"),
        (lambda: covey.dask.fit(KMeans(2), lazy(X), sample_weight=FLAWED[:, 1] ** 2), "block 4: sample_weight"),
        (lambda: covey.dask.fit(KMeans(2), lazy(X), sample_weight=WEIGHTS[1:]), "2999 entries"),
        (lambda: covey.dask.fit(KMeans(2), lazy(X), sample_weight=0 * WEIGHTS), "zero for all"),
        (lambda: covey.dask.fit(KMeans(2, init=X[:2] * 1e-200), lazy(X * 1e-200)), "underflow"),
        (lambda: covey.dask.fit(SOM(metric="cosine"), lazy(0 * X)), "every row is zero"),
        (lambda: covey.dask.fit(KMeans(2), lazy(X)[:0]), "no rows"),
        (lambda: covey.dask.fit(KMeans(4), lazy(X)[:3]), "n_clusters=4"),
        (lambda: covey.dask.fit(KMedoids(metric="precomputed"), lazy(X)), "precomputed"),
        (lambda: covey.dask.fit(SOM(algorithm="online"), lazy(X)), "batch"),
        (lambda: covey.dask.fit(DBSCAN(), da.ones((10, 9))), "at most 8 columns"),
        (lambda: covey.dask.fit(DBSCAN(metric="jaccard"), lazy(X)), "jaccard"),
        (lambda: covey.dask.fit(DBSCAN(metric="haversine"), lazy(X[:, :2])), "block .*latitude"),
        (lambda: covey.dask.silhouette_score(lazy(X), lazy(0 * Y)), "at least 2 clusters"),
        (lambda: covey.dask.adjusted_rand_score(lazy(Y), lazy(FLAWED[:, 1])), "block 4: .*missing label"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize("name", ESTIMATORS)
def test_a_plain_fit_does_not_load_a_collection(name):
    with (
        dask.config.set(scheduler=lambda *_, **__: pytest.fail("computed")),
        pytest.raises(TypeError, match=r"covey\.dask"),
    ):
        ESTIMATORS[name]().fit(lazy(X))


def test_rows_that_change_order_are_refused_until_persisted():
    frame = dd.from_pandas(pd.DataFrame(X).assign(y=Y, key=WEIGHTS), 4).set_index("key")
    with pytest.raises(ValueError, match="persist"):
        covey.dask.silhouette_score(frame[[0, 1, 2]], frame.y)
    frame = frame.persist()
    assert covey.dask.silhouette_score(frame[[0, 1, 2]], frame.y) == pytest.approx(metrics.silhouette_score(X, Y))
    with pytest.raises(ValueError, match="differs each time"):
        covey.dask.fit(KMeans(2), lazy(X, 1000).map_blocks(np.random.default_rng(0).permutation, meta=X[:0]))


def test_files_that_dask_reads_several_at_a_time(tmp_path):
    dd.from_pandas(pd.DataFrame(np.c_[X, X], columns=[*"abcdef"]), 8).to_parquet(tmp_path)
    model = KMeans(3, random_state=0).fit(pd.DataFrame(X[:, :2], columns=["a", "b"]))
    labels = covey.dask.predict(model, dd.read_parquet(tmp_path)[["a", "b"]].dropna())
    assert np.array_equal(labels.compute(), model.labels_)
