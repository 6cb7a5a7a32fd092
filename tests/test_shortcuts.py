"""Each fast path, forced on and off, against the oracles."""

import numpy as np
import pytest
from oracles import blobs, dbscan, distances, lloyd
from scipy.cluster import hierarchy

import covey
from covey._covey_core import force_shortcut, instruction_set

pytestmark = pytest.mark.kernels
SETS_WITH_BYTES = ("avx512", "avx2")


def kmeans(X):
    model = covey.KMeans(40, init=X[:40], max_iter=2, tol=0).fit(X)
    assert np.array_equal(model.labels_, lloyd(X, X[:40], 2)[1])
    assert np.array_equal(model.predict(X), model.labels_)


def density(X):
    X = np.concatenate([X, X[:100]])
    D = distances(X, X)
    cores = np.sort(D, axis=1)[:, 4]
    assert np.array_equal(covey.k_distances(X, 5), cores)
    eps = np.sort(cores)[len(X) // 2]
    assert np.array_equal(covey.DBSCAN(eps).fit_predict(X), dbscan(D, eps, 5)[0])


def trees(X):
    alone = covey.HDBSCAN(min_samples=1).fit(X)
    np.testing.assert_allclose(hierarchy.cophenet(alone.linkage_), hierarchy.cophenet(hierarchy.linkage(X)))
    for method in ("single", "ward"):
        np.testing.assert_allclose(covey.linkage(X, method)[:, 2], hierarchy.linkage(X, method)[:, 2])


def medoids(X):
    D = distances(X, X)
    model = covey.KMedoids(6, random_state=0).fit(X)
    to_medoids = D[:, model.medoid_indices_]
    assert model.inertia_ == pytest.approx(to_medoids.min(1).sum())
    for leaving in range(6):
        others = np.delete(to_medoids, leaving, axis=1).min(1)
        assert np.minimum(D, others).sum(1).min() >= model.inertia_ * (1 - 1e-9)


def matrix(X):
    np.testing.assert_allclose(covey.metrics.pairwise_distances(X), distances(X, X), rtol=1e-11)


@pytest.mark.parametrize("taken", [True, False])
@pytest.mark.parametrize(
    ("shortcut", "job", "columns"),
    [
        ("byte_filter", kmeans, 20),
        ("byte_filter", density, 20),
        ("byte_filter", trees, 20),
        ("float32_copy", kmeans, 9),
        ("float32_copy", trees, 9),
        ("shortlist", kmeans, 3),
        ("sorted_copy", kmeans, 3),
        ("sorted_copy", density, 3),
        ("sorted_copy", trees, 3),
        ("merged_repeats", density, 3),
        ("packed_leaves", density, 3),
        ("packed_leaves", trees, 3),
        ("distance_cache", medoids, 3),
        ("medoid_pruning", medoids, 3),
        ("mirror", matrix, 3),
        ("rows_in_lanes", matrix, 3),
    ],
)
def test_a_fast_path_changes_no_answer(shortcut, job, columns, taken):
    force_shortcut(shortcut, taken)
    try:
        job(blobs(700, columns, 9, 2)[0])
    finally:
        has_run = force_shortcut(shortcut, None)
    is_possible = shortcut != "byte_filter" or instruction_set() in SETS_WITH_BYTES
    assert has_run == (taken and is_possible)
