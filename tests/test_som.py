import itertools
import warnings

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


def half_blank():
    X = np.random.default_rng(0).normal(size=(4000, 3))
    X[::2] = 0  # all the rows that set the first plane
    return X


@pytest.mark.parametrize(
    ("X", "options"),
    [
        (half_blank(), {}),
        (half_blank(), {"init": np.zeros((100, 3))}),
        (half_blank() + 1000, {"init": np.random.default_rng(0).random((100, 3))}),
        (half_blank() + 5, {"init": np.ones((100, 3)), "metric": "cosine"}),
        (half_blank()[1::2], {"toroidal": True, "neighborhood": "bubble", "sigma": (8, 1)}),
    ],
)
def test_a_collapsed_map_unfolds(X, options, dtype):
    X = X.astype(dtype)
    model = SOM(**options).fit(X)
    usual = SOM(**options | {"init": "pca", "sigma": "auto"}).fit(np.random.default_rng(0).permutation(X))
    assert np.count_nonzero(model.hits(X)) > 80
    assert model.quantization_error(X) < 1.1 * usual.quantization_error(X)


@pytest.mark.parametrize("shape", [(1, 2), (1, 3), (1, 5), (2, 2), (2, 3)])
@pytest.mark.parametrize("topology", ["rectangular", "hexagonal"])
def test_a_bubble_parts_rows_on_a_small_torus(shape, topology):
    X, truth = blobs(200, 3, 2, 20)
    labels = SOM(shape, topology=topology, toroidal=True, neighborhood="bubble").fit_predict(X)
    assert not set(labels[truth == 0]) & set(labels[truth == 1])


def test_warnings_name_their_cause():
    X = blobs(200, 3, 2, 20)[0]
    with pytest.warns(UserWarning, match="one node; lower the end of sigma"):
        SOM((3, 3), neighborhood="bubble", sigma=5, n_clusters=2).fit(X)
    with pytest.warns(UserWarning, match="too few distinct nodes"):
        SOM(n_clusters=100).fit(X)
    with warnings.catch_warnings(action="error"):
        assert SOM(init=X[:100]).fit(np.full((70, 3), 0.1)).quantization_error([[0.1] * 3]) == 0


def test_tiny_weights_count_for_nothing_or_are_refused():
    X, truth = blobs(300, 3, 3, 5)
    errors = [SOM().fit(X, sample_weight=np.where(truth, 1, w)).quantization_error(X[truth > 0]) for w in (0, 1e-315)]
    assert errors[1] == pytest.approx(errors[0], 0.05)
    with pytest.raises(ValueError, match="sample_weight is too small"):
        SOM().fit(X, sample_weight=(1 + truth) * 2.0**-1040)
    online = SOM(algorithm="online", init=X[:100], random_state=0)
    first, second = (online.fit(X, sample_weight=(1 + truth) * scale).weights_ for scale in (1, 2.0**-1040))
    assert np.array_equal(first, second)


def test_cosine_u_matrix_beside_a_node_without_direction():
    model = SOM((1, 3), metric="cosine", sigma=0.01).fit([[1.0], [-1]] * 5)
    assert abs(model.weights_).ravel().tolist() == [1, 0, 1]
    assert model.u_matrix().tolist() == [[1, 1, 1]]


@pytest.mark.parametrize("algorithm", ["batch", "online"])
@pytest.mark.parametrize("shape", [(1, 2), (1, 7), (4, 1), (2, 2), (2, 3), (3, 3)])
def test_a_small_map_has_a_node_for_each_cluster(shape, algorithm):
    X, truth = blobs(300, 3, shape[0] * shape[1], 20)
    assert same_groups(SOM(shape, algorithm=algorithm, random_state=0).fit_predict(X), truth)
