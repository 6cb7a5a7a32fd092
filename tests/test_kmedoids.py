import numpy as np
import pytest
from oracles import METRICS, P, blobs, data_for, distances, same_groups

from covey import KMedoids
from covey.metrics import pairwise_distances

pytestmark = pytest.mark.kernels


def losses_after_swaps(D, medoids, weights):
    """By leaving medoid and entering row."""
    rests = [D[:, np.delete(medoids, slot)].min(1, initial=np.inf) for slot in range(len(medoids))]
    return np.array([weights @ np.minimum(D, rest[:, None]) for rest in rests])


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize(("columns", "k"), [(2, 1), (3, 40), (8, 90), (60, 5)])
def test_no_swap_helps(metric, columns, k, dtype):
    X = data_for(metric, 700, columns + 3 * (metric in ("hamming", "jaccard", "correlation")), dtype)
    weights = np.random.default_rng(0).uniform(0.1, 3, 700)
    k = min(k, 12) if metric == "jaccard" else k
    model = KMedoids(k, metric=metric, p=P, random_state=0).fit(X, sample_weight=weights)
    D = distances(X, X, metric)
    assert model.inertia_ == pytest.approx(weights @ D[:, model.medoid_indices_].min(1), 1e-5)
    assert losses_after_swaps(D, model.medoid_indices_, weights).min() > model.inertia_ * (1 - 1e-5)
    assert np.array_equal(model.predict(X), model.labels_)
    assert model.score(X, sample_weight=weights) == pytest.approx(-model.inertia_, 1e-6)


@pytest.mark.parametrize("k", [3, 80])
def test_no_swap_helps_on_a_matrix_of_several_spans(k, dtype):
    X, weights = blobs(2200, 5, 9, 1)[0], np.random.default_rng(0).uniform(0.1, 3, 2200)
    D = distances(X, X)
    noisy = (D + np.eye(2200) * 5e-4 * D.max()).astype(dtype)
    model = KMedoids(k, metric="precomputed", random_state=0).fit(noisy, sample_weight=weights)
    assert model.inertia_ == pytest.approx(weights @ D[:, model.medoid_indices_].min(1), 1e-6)
    assert losses_after_swaps(D, model.medoid_indices_, weights).min() > model.inertia_ * (1 - 1e-6)


@pytest.mark.parametrize("seed", range(3))
def test_ties_fall_alike_with_a_matrix_and_without(seed):
    X = 1.0 + np.random.default_rng(seed).permutation(np.indices((7,) * 4).reshape(4, -1).T)
    inputs = {"cosine": X, "precomputed": pairwise_distances(X, metric="cosine")}
    fits = [KMedoids(5, metric=metric, init="build", random_state=0).fit(data) for metric, data in inputs.items()]
    assert np.array_equal(fits[0].medoid_indices_, fits[1].medoid_indices_)


@pytest.mark.parametrize("columns", [2, 60])
def test_pam_is_build_and_then_the_best_swaps(columns):
    X, weights = blobs(500, columns, 9, 2)[0], np.random.default_rng(0).uniform(1, 2, 500)
    D, medoids = distances(X, X), []
    for _ in range(7):
        medoids.append((weights @ np.minimum(D, D[:, medoids].min(1, initial=np.inf)[:, None])).argmin())
    assert KMedoids(7, method="pam", max_iter=0).fit(X, sample_weight=weights).medoid_indices_.tolist() == medoids
    while (losses := losses_after_swaps(D, medoids, weights)).min() < weights @ D[:, medoids].min(1) - 1e-9:
        slot, row = np.unravel_index(losses.argmin(), losses.shape)
        medoids[slot] = row
    assert KMedoids(7, method="pam").fit(X, sample_weight=weights).medoid_indices_.tolist() == medoids


def test_alternate_ends_with_central_rows():
    X = blobs(900, 3, 5, 1)[0]
    model = KMedoids(6, method="alternate", init=range(6)).fit(X)
    for slot, medoid in enumerate(model.medoid_indices_):
        members = np.flatnonzero(model.labels_ == slot)
        assert members[distances(X[members], X[members]).sum(0).argmin()] == medoid


def test_clara_comes_close_and_reports_all_rows():
    X, truth = blobs(9000, 4, 6, 20)
    model = KMedoids(6, method="clara", random_state=0).fit(X)
    assert same_groups(model.labels_, truth)
    assert model.inertia_ == pytest.approx(distances(X, model.cluster_centers_).min(1).sum())
    assert model.inertia_ < 1.02 * KMedoids(6, random_state=0).fit(X).inertia_


@pytest.mark.parametrize("method", ["fasterpam", "pam", "alternate", "clara"])
def test_matrices_and_functions_agree_with_points(method):
    X = blobs(150, 2, 3, 20)[0]
    D, expected = distances(X, X), KMedoids(3, method=method, random_state=0).fit(X)
    for data, metric in [(D, "precomputed"), (X, lambda u, v: np.hypot(*(u - v)))]:
        model = KMedoids(3, method=method, metric=metric, random_state=0).fit(data)
        assert sorted(model.medoid_indices_) == sorted(expected.medoid_indices_)
        np.testing.assert_allclose(model.transform(data[:9]), D[:9, model.medoid_indices_])
        assert np.array_equal(model.predict(data), model.labels_)


@pytest.mark.parametrize("method", ["fasterpam", "pam", "alternate", "clara"])
def test_edges(method):
    X = [[0], [1], [2], [10], [11], [12], [1e15]]
    assert KMedoids(3, method=method, random_state=0).fit(X).inertia_ == 4
    assert KMedoids(7, method=method, random_state=0).fit(X).inertia_ == 0
    assert KMedoids(1, method=method).fit(X[:3], sample_weight=[1, 0, 2]).medoid_indices_.tolist() == [2]
    with pytest.warns(UserWarning, match="distinct"):
        assert len(set(KMedoids(4, method=method).fit(np.ones((200, 2))).medoid_indices_)) == 4


def test_an_unfinished_search_says_so():
    with pytest.warns(UserWarning, match="raise max_iter"):
        KMedoids(9, method="pam", init="random", max_iter=1, random_state=0).fit(blobs(200, 2, 9)[0])


@pytest.mark.parametrize(
    ("init", "message"), [([0, 0], "repeated"), ([0, 4], "range"), ([0, -1], "range"), ([0], "n_clusters=2")]
)
def test_bad_starts_are_named(init, message):
    with pytest.raises(ValueError, match=message):
        KMedoids(2, init=init).fit(np.eye(4))


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "hamming", "jaccard"])
def test_no_swap_helps_on_rows_enough_to_prune(metric, dtype):
    X, weights = data_for(metric, 4100, 7, dtype), np.random.default_rng(0).uniform(0.1, 3, 4100)
    model = KMedoids(6, metric=metric, random_state=0).fit(X, sample_weight=weights)
    D = distances(X, X, metric)
    assert model.inertia_ == pytest.approx(weights @ D[:, model.medoid_indices_].min(1), 1e-5)
    assert losses_after_swaps(D, model.medoid_indices_, weights).min() > model.inertia_ * (1 - 1e-5)


def test_one_tiny_value_scores_alike_in_either_layout():
    X = np.random.default_rng(0).normal(size=(40_000, 20))
    model = KMedoids(5, random_state=0).fit(X[:300])
    X[0, 0] = 1e-300
    assert model.score(np.asfortranarray(X)) == model.score(X)
    assert model.score(X) == pytest.approx(-distances(X, model.cluster_centers_).min(1).sum(), 1e-12)


def test_clara_draws_rows_by_their_weight():
    X = np.random.default_rng(0).random((20_000, 2))
    weights = np.where(np.arange(20_000) < 5, 1e7, 1)
    model = KMedoids(5, method="clara", random_state=0).fit(X, sample_weight=weights)
    assert sorted(model.medoid_indices_) == [0, 1, 2, 3, 4]
