"""The metrics that have parameters or learn from the rows, and nan_euclidean, in every call."""

import pickle

import dask.array as da
import numpy as np
import oracles
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from sklearn.base import clone
from sklearn.metrics.pairwise import nan_euclidean_distances

import covey
import covey.dask
from covey import DBSCAN, SOM, FuzzyCMeans, KMeans, KMedoids, metrics

pytestmark = pytest.mark.kernels

UNITS = np.array([1, 30, 0.01, 5])
X = oracles.blobs(200, 4, 3)[0] * UNITS
W = np.array([2, 0.01, 50, 0])
CASES = {
    "canberra": ("canberra", {}),
    "braycurtis": ("braycurtis", {}),
    "seuclidean": ("seuclidean", {}),
    "mahalanobis": ("mahalanobis", {}),
    "nan_euclidean": ("nan_euclidean", {}),
    "V": ("seuclidean", {"V": UNITS}),
    "VI": ("mahalanobis", {"VI": np.eye(4) + 0.5}),
    "euclidean w": ("euclidean", {"w": W}),
    "minkowski w": ("minkowski", {"w": W, "p": 3}),
    "cityblock w": ("cityblock", {"w": W}),
}


@pytest.fixture(params=CASES)
def case(request):
    """The rows, the metric and its parameters."""
    metric, parameters = CASES[request.param]
    gaps = np.random.default_rng(0).random(X.shape) < [0, 0.2, 0.2, 0.2]
    return np.where(gaps, np.nan, X) if metric == "nan_euclidean" else X, metric, parameters


def expected(rows, metric, parameters, training=slice(None)):
    """Between all rows, with what the metric learns from the ``training`` ones."""
    rows = rows.astype(float)
    if metric == "nan_euclidean":
        return np.sqrt(np.nanmean((rows[:, None] - rows) ** 2, 2) * rows.shape[1])
    if metric == "seuclidean":
        parameters = {"V": rows[training].var(0, ddof=1)} | parameters
    if metric == "mahalanobis":
        parameters = {"VI": np.linalg.inv(np.cov(rows[training].T))} | parameters
    return cdist(rows, rows, metric, **parameters)


def assert_close(found, wanted, tolerance=1e-9):
    np.testing.assert_allclose(found, wanted, tolerance, tolerance)


def test_functions(case, dtype):
    rows, metric, parameters = case
    rows = rows.astype(dtype)
    D = expected(rows, metric, parameters)
    tolerance = 10 * oracles.TOLERANCE[dtype]
    assert_close(metrics.pairwise_distances(rows, metric=metric, **parameters), D, tolerance)
    assert_close(metrics.pairwise_distances(rows[:9], rows[9:], metric, **parameters), D[:9, 9:], tolerance)
    for axis in (0, 1):
        nearest, least = metrics.pairwise_distances_argmin_min(rows[:9], rows[9:], metric, axis=axis, **parameters)
        assert np.array_equal(nearest, D[:9, 9:].argmin(axis))
        assert_close(least, D[:9, 9:].min(axis), tolerance)
    assert_close(covey.k_distances(rows, 4, metric, **parameters), np.sort(D)[:, 3], tolerance)
    labels = np.arange(len(rows)) % 3
    a, b, _ = oracles.silhouette(D, labels)
    widths = metrics.silhouette_samples(rows, labels, metric=metric, **parameters)
    assert_close(widths, (b - a) / np.maximum(a, b), tolerance)


def test_models_keep_what_they_learned(case, tmp_path):
    rows, metric, parameters = case
    D = expected(rows, metric, parameters, slice(150))
    eps = np.median(np.sort(D[:150, :150])[:, 4]) * (1 + 1e-6)
    medoids = KMedoids(3, metric=metric, metric_params=parameters, method="pam").fit(rows[:150])
    assert medoids.inertia_ == pytest.approx(
        KMedoids(3, metric="precomputed", method="pam").fit(D[:150, :150]).inertia_
    )
    dense = DBSCAN(eps, metric=metric, metric_params=parameters).fit(rows[:150])
    assert np.array_equal(dense.labels_, oracles.dbscan(D[:150, :150], eps, 5)[0])
    labels = DBSCAN(eps, metric="precomputed").fit(D[:150, :150]).predict(D[150:, :150])

    def reloaded(model):
        covey.save(model, tmp_path / "model")
        return covey.load(tmp_path / "model")

    for copied in (reloaded, lambda model: pickle.loads(pickle.dumps(model))):
        to_medoids = D[150:, medoids.medoid_indices_]
        assert_close(copied(medoids).transform(rows[150:]), to_medoids)
        assert copied(medoids).score(rows[150:]) == pytest.approx(-to_medoids.min(1).sum())
        assert np.array_equal(copied(dense).predict(rows[150:]), labels)


def test_groups_learn_apart_and_blocks_together(case):
    rows, metric, parameters = case
    estimator = KMedoids(3, metric=metric, metric_params=parameters, random_state=0)
    keys = np.arange(len(rows)) // 120
    for key, model in covey.fit_groups(estimator, rows, keys).models.items():
        own = rows[keys == key]
        assert_close(model.transform(own), expected(own, metric, parameters)[:, model.medoid_indices_])
    D = expected(rows, metric, parameters)
    blocks = da.from_array(rows, ((1, 119, 80), 4))
    model = covey.dask.fit(estimator, blocks)
    assert_close(model.transform(rows), D[:, model.medoid_indices_])
    score = metrics.silhouette_score(D, keys, metric="precomputed")
    assert covey.dask.silhouette_score(blocks, keys, metric=metric, **parameters) == pytest.approx(score)


def test_candidates_are_scored_by_their_own_metric(case):
    rows, metric, parameters = case
    found = covey.select_k(KMedoids(metric=metric, metric_params=parameters, method="pam"), rows, [2, 3])
    wanted = covey.select_k(KMedoids(metric="precomputed", method="pam"), expected(rows, metric, parameters), [2, 3])
    assert found.scores == pytest.approx(wanted.scores)


@pytest.mark.parametrize(
    ("model", "centres"),
    [(KMeans(3, tol=0), "cluster_centers_"), (FuzzyCMeans(3, m=2), "cluster_centers_"), (SOM((1, 3)), "weights_")],
)
def test_seuclidean_gives_centres_in_the_units_of_the_data(model, centres):
    scales = X.std(0, ddof=1)
    scaled = clone(model).set_params(init=X[:3] / scales).fit(X / scales)
    with_constant = np.c_[X, np.full(len(X), 7.0)]
    model = clone(model).set_params(init=with_constant[:3], metric="seuclidean")
    for fitted in (clone(model).fit(with_constant), covey.dask.fit(model, da.from_array(with_constant, (70, 5)))):
        assert_close(getattr(fitted, centres)[..., :4], getattr(scaled, centres) * scales, 1e-6)
        assert_close(getattr(fitted, centres)[..., 4], 7)
        assert_close(fitted.transform(with_constant), scaled.transform(X / scales), 1e-6)


def test_zeros_in_both_rows_add_nothing():
    rows = np.array([[0.0, 0, 1], [0, 2, -1], [0, 0, 0]])
    assert_close(metrics.pairwise_distances(rows, metric="canberra"), cdist(rows, rows, "canberra"))
    assert_close(metrics.pairwise_distances(rows[:2], rows, "braycurtis"), cdist(rows[:2], rows, "braycurtis"))


def test_rows_with_no_column_in_common():
    rows = np.array([[0, np.nan], [np.nan, 1], [1, 1]])
    assert_close(metrics.pairwise_distances(rows, metric="nan_euclidean"), nan_euclidean_distances(rows))
    assert DBSCAN(9, min_samples=3, metric="nan_euclidean").fit(rows).core_sample_indices_.tolist() == [2]
    with pytest.raises(ValueError, match="gower"):
        KMedoids(1, metric="nan_euclidean").fit(rows)
    with pytest.raises(ValueError, match="gower"):
        metrics.silhouette(rows, [0, 1, 1], metric="nan_euclidean")


@pytest.mark.parametrize(
    ("rows", "metric", "parameters", "cause"),
    [
        (np.c_[X, X[:, 0] - X[:, 1]], "mahalanobis", {}, "singular"),
        (X, "mahalanobis", {"VI": np.eye(3)}, "VI .* 4 columns"),
        (X, "mahalanobis", {"VI": UNITS}, "VI must be a square matrix"),
        (X, "seuclidean", {"V": [1, 2]}, "V .* 4 columns"),
        (X, "euclidean", {"w": [1, 2]}, "w .* 4 columns"),
        (X, "euclidean", {"V": UNITS}, "no parameter 'V'"),
        (pd.DataFrame(X, columns=list("abcd")), "seuclidean", {"V": pd.Series(UNITS, list("badc"))}, "another order"),
    ],
)
def test_parameters_that_do_not_fit(rows, metric, parameters, cause):
    with pytest.raises(ValueError, match=cause):
        metrics.pairwise_distances(rows, metric=metric, **parameters)
    with pytest.raises(ValueError, match=cause):
        DBSCAN(metric=metric, metric_params=parameters).fit(rows)
