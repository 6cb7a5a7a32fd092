import pickle

import numpy as np
import pytest
import sklearn.cluster
from oracles import METRICS, TOLERANCE, P, blobs, data_for, dbscan, distances

from covey import DBSCAN, k_distances, suggest_eps
from covey.metrics import adjusted_rand_score

pytestmark = pytest.mark.kernels


def assert_follows_the_definition(model, X, D, weights=None):
    labels, cores = dbscan(D, model.eps, model.min_samples, weights)
    model.fit(X, sample_weight=weights)
    assert np.array_equal(model.labels_, labels)
    assert np.array_equal(model.core_sample_indices_, cores)
    assert model.n_clusters_ == labels.max() + 1


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("columns", [3, 60])
@pytest.mark.parametrize("algorithm", ["auto", "brute"])
def test_labels_and_predictions(metric, columns, algorithm, dtype):
    X, new = np.split(data_for(metric, 1100, columns, dtype), [900])
    D = distances(X, X, metric)
    eps = 1.001 * np.quantile(np.sort(D)[:, 5], 0.4) + 1e-6
    model = DBSCAN(eps, min_samples=6, metric=metric, p=P, algorithm=algorithm)
    assert_follows_the_definition(model, X, D, np.arange(900) % 3)
    assert_follows_the_definition(model, X, D)
    near = distances(new, model.components_, metric) <= eps
    lowest = np.where(near, model.labels_[model.core_sample_indices_], 10**6).min(1)
    assert np.array_equal(model.predict(new), np.where(near.any(1), lowest, -1))


@pytest.mark.parametrize("metric", ["euclidean", "sqeuclidean", "manhattan", "chebyshev"])
@pytest.mark.parametrize("columns", [2, 50])
def test_many_distances_at_or_next_to_eps(metric, columns, dtype):
    rng = np.random.default_rng(0)
    X = np.zeros((1000, columns))
    X[:, -2:] = rng.integers(40, size=(1000, 2)) * 0.1
    X = X.astype(dtype)
    D = distances(X, X, metric)
    for eps in np.unique(D[D > 0])[[0, 1, 2, 9]]:
        assert_follows_the_definition(DBSCAN(eps, min_samples=2, metric=metric), X, D)


@pytest.mark.parametrize("eps", [0.08, 0.06, 0.3, 5])
def test_from_mostly_noise_to_one_cluster(eps):
    X = blobs(12_000, 2, 9, 3)[0]
    assert np.array_equal(DBSCAN(eps).fit_predict(X), sklearn.cluster.DBSCAN(eps).fit_predict(X))


@pytest.mark.parametrize("eps", [0.05, 0.6, 1])
def test_zero_rows_under_cosine(eps):
    X = np.abs(blobs(400, 3, 4)[0])
    X[::3] = 0
    assert_follows_the_definition(DBSCAN(eps, metric="cosine"), X, distances(X, X, "cosine"))


def test_the_pole_and_the_date_line():
    places = [[89.9999, 0], [89.9999, 180], [-5, 179.9999], [-5, -179.9999], [-5, 0]]
    assert DBSCAN(30, min_samples=2, metric="great_circle").fit_predict(places).tolist() == [0, 0, 1, 1, -1]
    assert DBSCAN(1e9, min_samples=5, metric="great_circle").fit_predict(places).tolist() == [0] * 5


def test_matrices_and_functions():
    X = blobs(200, 2, 4, 3)[0]
    D = distances(X, X)
    for data, metric in [(D, "precomputed"), (X, lambda u, v: np.hypot(*(u - v)))]:
        model = DBSCAN(0.5, metric=metric)
        assert_follows_the_definition(model, data, D)
        assert np.array_equal(model.predict(data[:50]), model.labels_[:50])


def test_the_prediction_index_is_rebuilt_after_a_refit_or_a_pickle():
    model = DBSCAN(1, min_samples=2).fit([[0], [1]])
    assert model.predict([[2], [9]]).tolist() == [0, -1]
    assert pickle.loads(pickle.dumps(model)).predict([[2], [9]]).tolist() == [0, -1]
    assert model.fit([[8], [9]]).predict([[2], [9]]).tolist() == [-1, 0]


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("k", [1, 5, 150])
def test_k_distances(metric, k, dtype):
    X = data_for(metric, 700, 4, dtype)
    found = k_distances(X, k, metric, p=P)
    np.testing.assert_allclose(found, np.sort(distances(X, X, metric))[:, k - 1], TOLERANCE[dtype], 1e-7)
    if k > 1 and found[3] > 0 and dtype == "float64":
        assert 3 in DBSCAN(found[3], min_samples=k, metric=metric, p=P).fit(X).core_sample_indices_


def test_the_suggested_eps_separates_groups_from_noise():
    X, truth = blobs(3000, 2, 5, 25, seed=2)
    X[:200], truth[:200] = np.random.default_rng(0).uniform(X.min(0), X.max(0), (200, 2)), -1
    eps = suggest_eps(X[:2000], 10)
    assert adjusted_rand_score(truth[:2000], DBSCAN(eps, min_samples=10).fit_predict(X[:2000])) > 0.9
    with pytest.warns(UserWarning, match=f"Every row is noise. Try eps={eps:.4g}"):
        assert DBSCAN(1e-6, min_samples=10).fit(X[:2000]).predict(X[:1]).tolist() == [-1]


@pytest.mark.parametrize(
    "bad", [{"eps": 0}, {"eps": np.inf}, {"min_samples": 0}, {"algorithm": "kd_tree", "metric": "jaccard"}]
)
def test_bad_parameters_are_named(bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        DBSCAN(**bad).fit(np.eye(4))


@pytest.mark.parametrize(("metric", "shape"), [("euclidean", (1_050_000, 2)), ("cosine", (530_000, 3))])
def test_rows_enough_for_a_sorted_copy(metric, shape):
    rng = np.random.default_rng(0)
    X, weights = rng.standard_normal(shape), rng.integers(1, 3, shape[0])
    coordinates = X / np.linalg.norm(X, axis=1)[:, None] if metric == "cosine" else X
    expected = sklearn.cluster.DBSCAN(0.004, min_samples=7).fit(coordinates, sample_weight=weights)
    model = DBSCAN(0.004**2 / 2 if metric == "cosine" else 0.004, min_samples=7, metric=metric)
    assert np.array_equal(model.fit_predict(X, sample_weight=weights), expected.labels_)
    assert np.array_equal(model.core_sample_indices_, expected.core_sample_indices_)


def test_a_dot_product_is_no_distance():
    with pytest.raises(ValueError, match="similarity"):
        k_distances(np.random.default_rng(0).random((12, 2)), 2, lambda u, v: u @ v)
