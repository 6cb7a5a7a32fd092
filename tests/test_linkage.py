import numpy as np
import pytest
import sklearn.cluster
from oracles import blobs, data_for, distances, same_groups
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist, squareform

import covey
from covey import AgglomerativeClustering, linkage

METHODS = ["ward", "average", "complete", "single"]
CASES = [("ward", "euclidean")] + [
    (method, metric)
    for method in METHODS[1:]
    for metric in ("euclidean", "sqeuclidean", "manhattan", "cosine", "correlation")
]


def assert_same_tree(ours, theirs):
    assert hierarchy.is_valid_linkage(ours)
    np.testing.assert_allclose(hierarchy.cophenet(ours), hierarchy.cophenet(theirs), rtol=1e-8, atol=1e-12)


def assert_greedy(tree, D, method):
    """Among ties many trees are right: those in which each merge is of a nearest pair."""
    D = (D**2 if method == "ward" else D.copy()) + np.diag(np.full(len(D), np.inf))
    places, sizes = list(range(len(D))), np.ones(len(D))
    for first, second, height, size in tree:
        a, b = places[int(first)], places[int(second)]
        assert D[a, b] == pytest.approx(D.min(), abs=1e-9)
        assert D[a, b] == pytest.approx(height**2 if method == "ward" else height, abs=1e-9)
        D[a] = D[:, a] = {
            "single": np.minimum(D[a], D[b]),
            "complete": np.maximum(D[a], D[b]),
            "average": (sizes[a] * D[a] + sizes[b] * D[b]) / size,
            "ward": ((sizes[a] + sizes) * D[a] + (sizes[b] + sizes) * D[b] - sizes * D[a, b]) / (size + sizes),
        }[method]
        D[b] = D[:, b] = D[a, a] = np.inf
        sizes[a] += sizes[b]
        assert sizes[a] == size
        places.append(a)


@pytest.mark.kernels
@pytest.mark.parametrize("columns", [3, 70])
@pytest.mark.parametrize(("method", "metric"), CASES)
def test_scipy_agrees(method, metric, columns, dtype):
    X = data_for(metric, 600, columns, dtype)
    expected = hierarchy.linkage(squareform(distances(X, X, metric), checks=False), method)
    assert_same_tree(linkage(X, method, metric), expected)


@pytest.mark.parametrize(("method", "metric"), CASES)
@pytest.mark.parametrize("kind", ["grid", "equidistant"])
def test_each_merge_among_ties_is_of_a_nearest_pair(kind, method, metric):
    X = np.random.default_rng(0).integers(0, 3, (150, 4)) if kind == "grid" else np.eye(90)
    assert_greedy(linkage(X, method, metric), covey.metrics.pairwise_distances(X, metric=metric), method)


@pytest.mark.parametrize("method", METHODS)
def test_condensed_distances_and_weights(method):
    X = blobs(200, 3, 4, 2)[0]
    assert_same_tree(linkage(pdist(X), method), hierarchy.linkage(X, method))
    weights = np.random.default_rng(0).integers(0, 4, 200)
    repeated = hierarchy.linkage(X.repeat(weights, 0), method)
    for metric, data in (("euclidean", X), ("precomputed", distances(X, X))):
        model = AgglomerativeClustering(6, linkage=method, metric=metric).fit(data, sample_weight=weights)
        np.testing.assert_allclose(model.distances_[-100:], repeated[-100:, 2])
        assert same_groups(model.labels_.repeat(weights), hierarchy.fcluster(repeated, 6, "maxclust"))
        assert np.array_equal(model.predict(data), model.labels_)


@pytest.mark.parametrize("columns", [2, 70])
def test_rows_far_apart_and_far_out_keep_their_digits(columns):
    X = blobs(400, columns, 4, 2)[0] + 1e9
    X[:5] *= 50
    np.testing.assert_allclose(linkage(X)[:, 2], hierarchy.linkage(X, "ward")[:, 2], rtol=1e-5)


def test_cuts_are_those_of_scikit_learn():
    X = blobs(300, 4, 6, 2)[0]
    model = AgglomerativeClustering(5).fit(X)
    theirs = sklearn.cluster.AgglomerativeClustering(5, compute_distances=True).fit(X)
    assert np.array_equal(model.children_, np.sort(theirs.children_, axis=1))
    np.testing.assert_allclose(model.distances_, theirs.distances_)
    assert same_groups(model.labels_, theirs.labels_)
    by_height = AgglomerativeClustering(None, distance_threshold=model.distances_[-7]).fit(X)
    assert by_height.n_clusters_ == 8
    assert np.array_equal(by_height.labels_, model.cut(8))
    assert np.array_equal(by_height.labels_, model.cut(height=model.distances_[-7]))


def test_select_k_cuts_one_tree():
    X = blobs(60, 5, 3, 20)[0]
    calls = []

    def metric(u, v):
        calls.append(1)
        return abs(u - v).sum()

    estimator = AgglomerativeClustering(linkage="average", metric=metric)
    expected = estimator.set_params(n_clusters=5).fit_predict(X)
    for_one_fit = len(calls)
    found = covey.select_k(estimator, X, range(2, 7), metric="manhattan")
    assert len(calls) == 2 * for_one_fit
    assert found.best == 3
    assert np.array_equal(found.models[5].predict(X), expected)


def test_what_cannot_work_is_refused():
    with pytest.raises(ValueError, match="Euclidean"):
        linkage(np.eye(4), "ward", "cosine")
    with pytest.raises(ValueError, match="exactly one"):
        AgglomerativeClustering(2, distance_threshold=1).fit([[0], [1]])
    with pytest.raises(ValueError, match="n_clusters=3"):
        AgglomerativeClustering(3).fit([[0], [1]])
    with pytest.raises(MemoryError, match="'ward'"):
        linkage(np.arange(2e6)[:, None], "average")
    assert linkage([[1.0]]).shape == (0, 4)


@pytest.mark.parametrize("method", METHODS)
def test_a_chain_in_which_one_pair_merges_at_a_time(method):
    X = np.arange(1500.0)[:, None] ** 2.1
    assert_same_tree(linkage(X, method), hierarchy.linkage(X, method))
