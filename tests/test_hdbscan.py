import copy

import numpy as np
import pandas as pd
import pytest
import sklearn.cluster
from oracles import METRICS, P, blobs, data_for, distances, same_groups
from scipy.cluster import hierarchy
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import squareform

import covey
from covey import HDBSCAN
from covey.metrics import pairwise_distances


def reachability(D, min_samples):
    D = D * (1 - np.eye(len(D)))
    cores = np.sort(D, axis=1)[:, min_samples - 1]
    return cores, np.maximum(D, np.maximum.outer(cores, cores)) * (1 - np.eye(len(D)))


def heights_of(reach):
    return hierarchy.linkage(squareform(reach, checks=False), "single")[:, 2]


def reference_labels(reach, min_size, method):
    """Campello's definition: lower the level, cut all edges that reach it, and look at what stays connected."""
    heights = np.unique(heights_of(reach))[::-1]
    least = heights[heights > 0].min() / 2

    def chosen(rows, birth, levels, is_root=False):
        members, stability, children = rows, 0, []
        for at, height in enumerate(levels):
            parts = connected_components(reach[np.ix_(rows, rows)] < height)[1] if height else np.arange(len(rows))
            large = [rows[parts == part] for part in np.flatnonzero(np.bincount(parts) >= min_size)]
            level = 1 / max(height, least)
            stability += (len(rows) - (len(large[0]) if len(large) == 1 else 0)) * (level - birth)
            if len(large) != 1:
                children = [chosen(part, level, levels[at + 1 :]) for part in large]
                break
            rows = large[0]
        below = sum(value for value, _ in children)
        if is_root or (children and (method == "leaf" or below > stability)):
            return below, [cluster for _, clusters in children for cluster in clusters]
        return stability, [members]

    labels = np.full(len(reach), -1)
    for label, rows in enumerate(sorted(chosen(np.arange(len(reach)), 0, heights, True)[1], key=min)):
        labels[rows] = label
    return labels


@pytest.mark.kernels
@pytest.mark.parametrize("columns", [2, 9, 70])
@pytest.mark.parametrize("metric", METRICS)
def test_the_tree_is_minimal(metric, columns, dtype):
    X = data_for(metric, 700, columns, dtype)
    cores, reach = reachability(distances(X, X, metric), 7)
    model = HDBSCAN(10, min_samples=7, metric=metric, p=P, allow_single_cluster=True).fit(X)
    np.testing.assert_allclose(model.core_distances_, cores, rtol=1e-9, atol=1e-12)
    np.testing.assert_allclose(model.linkage_[:, 2], heights_of(reach), rtol=1e-9, atol=1e-12)
    assert hierarchy.is_valid_linkage(model.linkage_)


@pytest.mark.parametrize("method", ["eom", "leaf"])
@pytest.mark.parametrize("grid", [0, 0.3, 1])
@pytest.mark.parametrize("seed", range(3))
def test_labels_follow_the_definition_among_ties_too(seed, grid, method):
    X = blobs(220, 2, 6, 4, seed=seed)[0]
    X = np.round(X / grid) * grid if grid else X
    expected = reference_labels(reachability(distances(X, X), 4)[1], 6, method)
    model = HDBSCAN(6, min_samples=4, cluster_selection_method=method)
    assert np.array_equal(model.fit_predict(X), expected)
    assert same_groups(model.fit_predict(X[::-1]), expected[::-1])
    assert np.isfinite(model.probabilities_ + model.outlier_scores_).all()


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"cluster_selection_method": "leaf"},
        {"max_cluster_size": 90},
        {"allow_single_cluster": True, "min_cluster_size": 300},
    ],
)
def test_scikit_learn_agrees_where_nothing_ties(options):
    X = blobs(600, 2, 7, 3, seed=4)[0]
    options = {"min_cluster_size": 12, "min_samples": 1, "copy": True} | options
    ours, theirs = HDBSCAN(**options).fit(X), sklearn.cluster.HDBSCAN(**options).fit(X)
    assert same_groups(ours.labels_, theirs.labels_)
    np.testing.assert_allclose(ours.probabilities_, theirs.probabilities_, atol=1e-9)


def test_epsilon_keeps_near_clusters_together():
    X = np.concatenate([np.arange(6) / 10 + start for start in (0, 2, 30, 32, 90)])[:, None]
    model = HDBSCAN(4, min_samples=1).fit(X)
    found = [model.recut(cluster_selection_epsilon=eps).labels_[::6].tolist() for eps in (1, 2, 40, 99)]
    assert found == [[0, 1, 2, 3, 4], [0, 0, 1, 1, 2], [0, 0, 0, 0, 1], [0, 0, 0, 0, 1]]
    assert model.n_clusters_ == 5


def test_outlier_scores_compare_a_row_with_the_densest_part():
    model = HDBSCAN(3, min_samples=1).fit([[0], [1], [2], [6], [50], [52], [54]])
    np.testing.assert_allclose(model.outlier_scores_, [0, 0, 0, 0.75, 0, 0, 0])
    np.testing.assert_allclose(model.probabilities_, [1, 1, 1, 0.25, 1, 1, 1])


@pytest.mark.parametrize("metric", ["euclidean", "canberra"])
def test_weights_are_repeated_rows(metric):
    X = blobs(300, 3, 5, 4)[0]
    weights = np.random.default_rng(0).choice([0, 1, 2, 9], 300, p=[0.2, 0.5, 0.25, 0.05])
    weighted = HDBSCAN(8, min_samples=5, metric=metric).fit(X, sample_weight=weights)
    repeated = HDBSCAN(8, min_samples=5, metric="precomputed").fit(
        pairwise_distances(X.repeat(weights, 0), None, metric)
    )
    assert same_groups(weighted.labels_.repeat(weights), repeated.labels_)
    for name in ("core_distances_", "probabilities_", "outlier_scores_"):
        np.testing.assert_allclose(getattr(weighted, name).repeat(weights), getattr(repeated, name), atol=1e-9)


def test_every_source_gives_one_answer():
    X = blobs(150, 3, 4, 5)[0]
    D = distances(X, X, "manhattan")
    expected = HDBSCAN(metric="manhattan").fit(X)
    for metric, data in (("precomputed", D), (lambda u, v: abs(u - v).sum(), X)):
        model = HDBSCAN(metric=metric).fit(data)
        assert np.array_equal(model.labels_, expected.labels_)
        assert np.array_equal(model.predict(data), expected.labels_)


@pytest.mark.parametrize("metric", ["cosine", "gower", "nan_euclidean"])
def test_blank_rows_and_gaps(metric):
    X = blobs(400, 6, 4, 3)[0]
    if metric == "cosine":
        X[::15] = 0
    else:
        X[:, 1:][np.random.default_rng(0).random((400, 5)) < 0.2] = np.nan
    cores, reach = reachability(pairwise_distances(X, metric=metric), 5)
    model = HDBSCAN(metric=metric).fit(X)
    np.testing.assert_allclose(model.core_distances_, cores, atol=1e-12)
    np.testing.assert_allclose(model.linkage_[:, 2], heights_of(reach), atol=1e-12)


def test_rows_that_share_no_column_are_named():
    X = np.array([[1, np.nan], [2, np.nan], [np.nan, 1], [np.nan, 2]])
    with pytest.raises(ValueError, match=r"rows 0 and 2.*gower"):
        HDBSCAN(2, metric="nan_euclidean").fit(X)
    with pytest.raises(ValueError, match="too few neighbours in row 0"):
        HDBSCAN(3, metric="nan_euclidean").fit(X)


def test_new_cuts_equal_new_fits():
    X = blobs(900, 2, 8, 4)[0]
    model = HDBSCAN(8).fit(X)
    before = copy.deepcopy(model)
    again, fresh = model.recut(min_cluster_size=60), HDBSCAN(60, min_samples=8).fit(X)
    np.testing.assert_equal(vars(again), vars(fresh))
    np.testing.assert_equal(vars(model), vars(before))
    with pytest.raises(TypeError, match="min_samples"):
        model.recut(min_samples=3)
    eps = np.sort(model.core_distances_)[500]
    plain = covey.DBSCAN(eps, min_samples=8).fit(X)
    assert np.array_equal(model.dbscan_clustering(eps, 1), np.where(plain.point_types_ == "core", plain.labels_, -1))


def test_new_rows_join_only_a_cluster_that_is_near():
    table = pd.DataFrame({"x": [0.0, 1, 2, 20, 21, 22]})
    model = HDBSCAN(3).fit(table)
    assert model.predict(pd.DataFrame({"x": [4.0, 19, 90]})).tolist() == [0, 1, -1]


def test_too_little_weight_and_all_noise_are_explained():
    with pytest.raises(ValueError, match="min_samples=5 is more than"):
        HDBSCAN().fit([[0], [1]])
    with pytest.warns(UserWarning, match="allow_single_cluster"):
        assert HDBSCAN().fit(np.zeros((9, 2))).n_clusters_ == 0
    assert HDBSCAN(allow_single_cluster=True).fit_predict(np.zeros((9, 2))).tolist() == [0] * 9


def test_copies_with_gaps_are_searched_once_but_all_false_rows_stay_apart():
    X = np.random.default_rng(0).integers(0, 2, (300, 3)).astype(float)
    X[::7, 0] = np.nan
    metric = covey.metrics.Gower(asymmetric=[0, 1, 2])
    cores, reach = reachability(pairwise_distances(X, metric=metric), 5)
    model = HDBSCAN(metric=metric).fit(X)
    np.testing.assert_allclose(model.core_distances_, cores)
    np.testing.assert_allclose(model.linkage_[:, 2], heights_of(reach))


def test_directions_that_differ_by_float32s_rounding():
    rng = np.random.default_rng(0)
    X = (rng.random((1500, 1)) * rng.normal(size=(3, 5))[np.arange(1500) % 3]).astype("f4")
    single, double = (HDBSCAN(50, metric="cosine").fit(data) for data in (X, X.astype(float)))
    np.testing.assert_array_equal(single.linkage_[:, 2], double.linkage_[:, 2])


def test_a_heavy_blank_is_no_cluster():
    X = [[0, 0], [1, 0], [1, 0.01], [1, 0.02], [0, 1], [0.01, 1], [0.02, 1]]
    assert HDBSCAN(3, metric="cosine").fit_predict(X, sample_weight=[3] + [1] * 6).tolist() == [-1, 0, 0, 0, 1, 1, 1]
