import itertools

import numpy as np
import pytest
from oracles import blobs, distances, same_groups

from covey import SOM

pytestmark = pytest.mark.kernels
GRIDS = [
    {"shape": shape, "topology": topology, "toroidal": toroidal}
    for shape in [(1, 5), (4, 1), (6, 13)]
    for topology in ["rectangular", "hexagonal"]
    for toroidal in [False, True]
]


def grid_distances(shape, topology, toroidal):
    row, column = np.indices(shape).reshape(2, -1)
    height, shift = (np.sqrt(0.75), 0.5) if topology == "hexagonal" else (1, 0)
    places = np.c_[row * height, column + shift * (row % 2)]
    copies = itertools.product([-1, 0, 1] if toroidal else [0], repeat=2)
    return np.min([distances(places, places + np.multiply(copy, shape) * [height, 1]) for copy in copies], 0)


def pulls(gaps, neighborhood, sigma):
    return np.exp(-(gaps**2) / (2 * sigma**2)) if neighborhood == "gaussian" else 1.0 * (gaps <= sigma + 1e-9)


def unit(rows, metric):
    return rows / np.linalg.norm(rows, axis=-1, keepdims=True) if metric == "cosine" else rows


@pytest.mark.parametrize("grid", GRIDS)
@pytest.mark.parametrize("neighborhood", ["gaussian", "bubble"])
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("columns", [60, 150])
def test_batch_epochs_and_readings(grid, neighborhood, metric, columns):
    X, weights, gaps = blobs(800, columns, 30, 1)[0], 1.0 + np.arange(800) % 2, grid_distances(**grid)
    nodes = X[: len(gaps)]
    model = SOM(**grid, neighborhood=neighborhood, metric=metric, init=nodes, n_epochs=2, sigma=(1.2, 0.9))
    for sigma in (1.2, 0.9):
        pull = pulls(gaps, neighborhood, sigma)[:, distances(X, nodes, metric).argmin(1)] * weights
        if len(np.unique(pull, axis=0)) < len(pull):
            assert np.isfinite(model.fit(X).weights_).all()  # equal nodes tie up to rounding
            return
        total = pull.sum(1, keepdims=True)
        nodes = unit(np.where(total > 0, pull @ unit(X, metric) / np.maximum(total, 1e-300), nodes), metric)
    model.fit(X, sample_weight=weights)
    np.testing.assert_allclose(model.weights_.reshape(nodes.shape), nodes, atol=1e-10)

    D = distances(X, nodes, metric)
    first, second = np.argsort(D)[:, :2].T
    assert np.array_equal(model.labels_, first)
    assert np.array_equal(model.hits(X).ravel(), np.bincount(first, minlength=len(nodes)))
    assert model.quantization_error(X) == pytest.approx(D.min(1).mean())
    assert model.topographic_error(X) == pytest.approx(np.mean(gaps[first, second] > 1.5))
    beside = np.isclose(gaps, 1)
    expected = (distances(nodes, nodes, metric) * beside).sum(1) / beside.sum(1)
    np.testing.assert_allclose(model.u_matrix().ravel(), expected, atol=1e-12)


@pytest.mark.parametrize("grid", GRIDS)
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_online_steps(grid, metric, dtype):
    gaps = grid_distances(**grid)
    start, row = blobs(len(gaps), 5, 3)[0], np.arange(1.0, 6)
    model = SOM(**grid, algorithm="online", metric=metric, init=start, n_epochs=1, sigma=1.3, learning_rate=0.2)
    nodes = unit(start, metric)
    for _ in range(4):
        pull = 0.2 * pulls(gaps, "gaussian", 1.3)[distances([row], nodes, metric).argmin(), :, None]
        nodes = unit(nodes + pull * (unit(row, metric) - nodes), metric)
    fitted = model.fit(np.tile(row, (4, 1)).astype(dtype)).weights_.reshape(nodes.shape)
    np.testing.assert_allclose(fitted, nodes, atol=1e-5 if dtype == "float32" else 1e-12)


@pytest.mark.parametrize("algorithm", ["batch", "online"])
@pytest.mark.parametrize("init", ["pca", "random"])
def test_defaults_unfold_a_sheet(algorithm, init):
    X = np.random.default_rng(0).random((2000, 2)) @ [[1, 1, 0], [0, 0, 2]]
    model = SOM((8, 6), algorithm=algorithm, init=init, random_state=0).fit(X)
    assert model.quantization_error(X) < 0.11
    assert model.topographic_error(X) < 0.05
    assert np.array_equal(model.project(X), np.c_[divmod(model.nodes(X), 6)])


@pytest.mark.parametrize("algorithm", ["batch", "online"])
def test_rows_without_weight_are_ignored_and_nodes_group(algorithm):
    X, truth = blobs(600, 4, 4, 20)
    model = SOM((6, 6), n_clusters=3, algorithm=algorithm, random_state=0).fit(X, sample_weight=truth > 0)
    assert same_groups(model.labels_[truth > 0], truth[truth > 0])
    assert model.quantization_error(X[truth == 0]) > 10


@pytest.mark.parametrize(
    "bad",
    [
        {"shape": (0, 3)},
        {"shape": 5},
        {"shape": (10**5, 10**5)},
        {"sigma": (1, 0)},
        {"learning_rate": 2},
        {"init": np.eye(4)},
        {"n_clusters": 10},
        {"toroidal": True, "topology": "hexagonal"},
    ],
)
def test_bad_parameters_are_named(bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        SOM((3, 3)).set_params(**bad).fit(np.eye(4))


def test_rows_that_are_sorted_for_speed_follow_the_batch_rule():
    X = blobs(5000, 2, 30, 3)[0]
    nodes, grid = X[:144], np.indices((12, 12)).reshape(2, -1).T
    model = SOM((12, 12), init=nodes, n_epochs=10, sigma=1).fit(X)
    for _ in range(10):
        pull = np.exp(-distances(grid, grid, "sqeuclidean") / 2)[:, distances(X, nodes).argmin(1)]
        nodes = pull @ X / pull.sum(1, keepdims=True)
    np.testing.assert_allclose(model.weights_.reshape(-1, 2), nodes, atol=1e-9)
    assert np.array_equal(model.labels_, distances(X, nodes).argmin(1))
