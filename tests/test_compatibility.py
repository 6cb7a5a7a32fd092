"""scikit-learn programs that run when only the import changes."""

import numpy as np
import pytest
import sklearn.cluster
import sklearn.metrics
from oracles import ESTIMATORS, blobs
from sklearn.neighbors import radius_neighbors_graph
from sklearn.utils.estimator_checks import check_dataframe_column_names_consistency

import covey

X = blobs(150, 2, 4)[0]
WEIGHTS = 1 + np.arange(len(X)) % 3


@pytest.mark.filterwarnings("ignore:Every row is noise")
@pytest.mark.parametrize("name", ESTIMATORS)
def test_column_names(name):
    check_dataframe_column_names_consistency(name, ESTIMATORS[name]())


@pytest.mark.parametrize(
    "options",
    [
        {"init": X[:4], "algorithm": "elkan"},
        {"init": X[:4], "algorithm": "lloyd", "copy_x": False},
        {"init": lambda X, k, random_state: X[random_state.permutation(len(X))[:k]], "random_state": 3, "n_init": 2},
    ],
)
def test_kmeans(options):
    ours, theirs = (module.KMeans(4, tol=0, **options).fit(X.copy()) for module in (covey, sklearn.cluster))
    np.testing.assert_allclose(ours.cluster_centers_, theirs.cluster_centers_)
    assert ours.score(X, sample_weight=WEIGHTS) == pytest.approx(theirs.score(X, sample_weight=WEIGHTS))


def test_a_function_as_init_works_only_in_fit():
    with pytest.raises(ValueError, match=r"only in KMeans\.fit"):
        covey.fit_groups(covey.KMeans(2, init=lambda X, k, random_state: X[:k]), [X])


@pytest.mark.parametrize(
    ("rows", "options"),
    [
        (X, {"algorithm": "ball_tree", "leaf_size": 5, "p": None}),
        (X, {"algorithm": "kd_tree", "metric": "minkowski", "p": 1}),
        (X, {"metric": "seuclidean", "metric_params": {"V": np.array([1.0, 4])}}),
        (X, {"metric": "mahalanobis", "metric_params": {"VI": np.eye(2) + 0.5}, "algorithm": "brute"}),
        (X, {"metric": lambda a, b, scale: scale * abs(a - b).sum(), "metric_params": {"scale": 0.7}}),
        (np.radians(X), {"eps": 0.01, "metric": "haversine", "algorithm": "ball_tree"}),
        (radius_neighbors_graph(X, 1, mode="distance"), {"metric": "precomputed"}),
    ],
)
def test_dbscan(rows, options):
    ours, theirs = (module.DBSCAN(**options).fit(rows, sample_weight=WEIGHTS) for module in (covey, sklearn.cluster))
    assert np.array_equal(ours.labels_, theirs.labels_)
    assert np.array_equal(ours.core_sample_indices_, theirs.core_sample_indices_)


def test_kmeans_plusplus():
    weights = np.arange(len(X)) < 20
    options = {"x_squared_norms": (X**2).sum(1), "n_local_trials": 3, "random_state": np.random.RandomState(0)}
    centres, rows = covey.kmeans_plusplus(X, 4, sample_weight=weights, **options)
    assert np.array_equal(centres, X[rows])
    assert len(set(rows)) == 4
    assert rows.max() < 20


@pytest.mark.parametrize("options", [{}, {"axis": 0}, {"metric": "minkowski", "metric_kwargs": {"p": 3}}])
def test_argmin(options):
    ours, theirs = (
        module.pairwise_distances_argmin(X[9:], X[:9], **options) for module in (covey.metrics, sklearn.metrics)
    )
    assert np.array_equal(ours, theirs)


def test_weights_in_the_score_of_a_map_are_repeated_rows():
    model = covey.SOM((2, 2)).fit(X)
    assert model.score(X, sample_weight=WEIGHTS) == pytest.approx(model.score(X.repeat(WEIGHTS, 0)))
