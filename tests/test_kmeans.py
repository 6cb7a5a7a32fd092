import numpy as np
import pandas as pd
import pytest
import sklearn.cluster
from oracles import blobs, distances, lloyd, same_groups

from covey import KMeans

pytestmark = pytest.mark.kernels


@pytest.mark.parametrize(("columns", "k"), [(1, 4), (2, 150), (12, 9), (70, 64)])
@pytest.mark.parametrize("weighted", [False, True])
def test_follows_lloyd(columns, k, weighted, dtype):
    X = blobs(6000, columns, 7, 1, dtype)[0]
    weights = 0.5 + np.arange(6000) % 5 if weighted else None
    model = KMeans(k, init=X[:k], max_iter=12, tol=0).fit(X, sample_weight=weights)
    centres, labels = lloyd(X, X[:k], 12, weights)
    assert np.array_equal(model.labels_, labels)
    np.testing.assert_allclose(model.cluster_centers_, centres, atol=1e-6 if dtype == "float32" else 1e-12)
    squares = distances(X, model.cluster_centers_, "sqeuclidean").min(1)
    assert model.inertia_ == pytest.approx(np.sum(squares * (1 if weights is None else weights)), 1e-11)
    assert model.score(X, sample_weight=weights) == pytest.approx(-model.inertia_, 1e-11)


@pytest.mark.parametrize("tol", [0, 1e-4, 1e-2])
def test_stops_where_scikit_learn_does(tol):
    X = blobs(3000, 4, 6, 1.5)[0]
    ours, theirs = (kind(9, init=X[:9], n_init=1, tol=tol).fit(X) for kind in (KMeans, sklearn.cluster.KMeans))
    assert ours.n_iter_ == theirs.n_iter_
    assert np.array_equal(ours.labels_, theirs.labels_)


def test_a_huge_row_leaves_no_trace_in_the_cluster_it_left():
    X = np.r_[np.random.default_rng(0).random((500, 1)), [[1e15], [1.1e15], [2e15]]]
    model = KMeans(2, init=[[0.5], [2.5e15]], tol=0).fit(X)
    assert model.cluster_centers_[0, 0] == pytest.approx(X[:500].mean(), 1e-14)


def test_an_outlier_does_not_end_the_fit_early():
    X = blobs(2000, 2, 5, 1)[0]
    alone, beside = KMeans(5, random_state=0).fit(X), KMeans(6, random_state=0).fit(np.r_[X, [[1e9, 0]]])
    assert beside.inertia_ < 1.03 * alone.inertia_


def test_far_from_the_origin_the_inertia_keeps_its_digits():
    X = blobs(5000, 3, 4)[0] + 1e12
    model = KMeans(4, random_state=0).fit(X)
    assert model.inertia_ == pytest.approx(distances(X, model.cluster_centers_, "sqeuclidean").min(1).sum(), 1e-11)


def test_refinement_finds_groups_that_lloyd_misses():
    rng = np.random.default_rng(0)
    X = np.indices((7, 7)).reshape(2, -1).T.repeat(60, 0) * 6 + rng.standard_normal((49 * 60, 2))
    best = KMeans(49, init=X.reshape(49, 60, 2).mean(1)).fit(X).inertia_
    solved = {
        refine: sum(KMeans(49, refine=refine, random_state=seed).fit(X).inertia_ < 1.005 * best for seed in range(10))
        for refine in (False, True)
    }
    assert solved[True] == 10 > solved[False]


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_seeding_through_the_byte_screen_hits_every_group(metric, dtype):
    X, truth = blobs(3000, 96, 50, 20, dtype)
    assert same_groups(KMeans(50, metric=metric, max_iter=6, refine=False, random_state=0).fit_predict(X), truth)


def test_restarts_never_do_worse():
    X = blobs(600, 2, 30, 5)[0]
    few, many = (KMeans(12, init="random", n_init=n, refine=False, random_state=1).fit(X) for n in (1, 70))
    assert many.inertia_ < few.inertia_


def test_cosine_with_zero_rows(dtype):
    X = blobs(900, 60, 5, 1, dtype)[0] * np.arange(900, dtype=dtype)[:, None]
    model = KMeans(80, metric="cosine", random_state=0).fit(X)
    D = distances(X, model.cluster_centers_, "cosine")
    assert np.array_equal(model.labels_, D.argmin(1))
    assert np.array_equal(model.labels_, model.predict(X))
    assert model.inertia_ == pytest.approx(D.min(1).sum(), 1e-6)
    np.testing.assert_allclose(model.transform(X), D, atol=1e-6)
    with pytest.raises(ValueError, match="direction"):
        model.fit(X * 0)


def test_empty_clusters_take_the_farthest_rows():
    model = KMeans(3, init=[[1], [500], [600]], max_iter=1).fit([[0], [1], [2], [7], [30]])
    assert model.cluster_centers_.ravel().tolist() == [1, 30, 7]


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_too_few_distinct_rows(metric, dtype):
    X = np.array([[0.1, 0.7], [0.3, 0.2]], dtype).repeat(700, 0)
    with pytest.warns(UserWarning, match="too few distinct rows"):
        assert KMeans(5, metric=metric, random_state=0).fit(X).inertia_ < 1e-10


@pytest.mark.parametrize("columns", [3, 64])
def test_predict_names_a_nan_that_only_the_search_sees(columns, dtype):
    X = blobs(900, columns, 4, dtype=dtype)[0]
    model = KMeans(140, max_iter=1, random_state=0).fit(X)
    for flaw, word in [(np.nan, "NaN"), (-np.inf, "infinity")]:
        X[700, 2] = flaw
        with pytest.raises(ValueError, match=f"{word}.* row 700, column 2"):
            model.predict(X)


@pytest.mark.parametrize(
    "bad",
    [
        {"n_clusters": 0},
        {"n_clusters": 2.5},
        {"n_clusters": 99},
        {"init": "best"},
        {"init": [[0, 0]]},
        {"n_init": 0},
        {"max_iter": 0},
        {"tol": -1},
        {"metric": "manhattan"},
        {"refine": "no"},
        {"random_state": -1},
    ],
)
def test_bad_parameters_are_named(bad):
    with pytest.raises((ValueError, TypeError), match=next(iter(bad))):
        KMeans(2).set_params(**bad).fit(np.eye(4))


def test_rows_that_are_sorted_for_speed_follow_lloyd_too(dtype):
    X = blobs(5000, 2, 30, 3, dtype)[0]
    weights = 1 + X[:, 0].astype(float) % 1
    model = KMeans(130, init=X[:130], max_iter=20, tol=0).fit(X, sample_weight=weights)
    centres, labels = lloyd(X, X[:130], 20, weights)
    np.testing.assert_allclose(model.cluster_centers_, centres, 1e-6, 1e-9)
    assert np.array_equal(model.labels_, labels)


@pytest.mark.parametrize("spread", [0, 1], ids=["no structure", "groups"])
def test_large_wide_rows_and_few_clusters_follow_lloyd(spread, dtype):
    """Past 16 MB these go through the byte filter, which rests where it decides little."""
    X = blobs(16_500, 259, 6, spread, dtype)[0]
    model = KMeans(4, init=X[:4], max_iter=8, tol=0).fit(X)
    centres, labels = lloyd(np.asfortranarray(X), X[:4], 8)
    assert np.array_equal(model.labels_, labels)
    np.testing.assert_allclose(model.cluster_centers_, centres, atol=1e-6 if dtype == "float32" else 1e-12)


@pytest.mark.parametrize(("rows", "columns", "k"), [(40_000, 3, 5), (3000, 70, 80)])
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_frames_are_searched_block_by_block(rows, columns, k, metric, dtype):
    X = blobs(rows, columns, 9, 1)[0].astype(dtype)
    frame = pd.DataFrame(np.asfortranarray(X)).add_prefix("x")
    model = KMeans(k, metric=metric, max_iter=2, random_state=0).fit(frame)
    costs = distances(X, model.cluster_centers_, "cosine" if metric == "cosine" else "sqeuclidean")
    assert np.array_equal(model.predict(frame), costs.argmin(1))
    assert model.score(frame) == pytest.approx(-costs.min(1).sum(), 1e-6)
    frame.iloc[-2, 1] = np.nan
    for call in (model.predict, model.score, model.fit):
        with pytest.raises(ValueError, match=f"NaN.* in row {rows - 2}, column 'x1'"):
            call(frame)


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("scale", [1, 1e-130])
def test_predict_on_rows_that_are_sorted_for_many_centres(order, scale):
    X = blobs(15_000, 2, 30, 3)[0]
    model = KMeans(800, init=X[:800], max_iter=1).fit(X)
    X = np.asarray(X * scale, order=order)
    assert np.array_equal(model.predict(X), distances(X, model.cluster_centers_, "sqeuclidean").argmin(1))


@pytest.mark.parametrize("clusters", [2, 3, 6])
def test_a_few_far_rows_get_a_centre(clusters):
    rng = np.random.default_rng(1)
    truth = np.repeat(np.arange(clusters), [*[1500] * (clusters - 1), 8])
    means = np.array([*([9 * place, 0] for place in range(clusters - 1)), [0, 30]])
    X = means[truth] + rng.standard_normal((len(truth), 2))
    best = KMeans(clusters, init=means).fit(X).inertia_
    assert max(KMeans(clusters, random_state=seed).fit(X).inertia_ for seed in range(15)) < 1.01 * best


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize(("rows", "topics"), [(300, 3), (600, 6)])
def test_short_texts_find_their_topics(rows, topics, metric):
    rng = np.random.default_rng(2)
    truth = rng.permutation(rows) % topics
    words = np.column_stack(
        [rng.integers(1500, size=(rows, 10)), 30 * truth[:, None] + rng.integers(30, size=(rows, 4))]
    )
    X = np.zeros((rows, 1500))
    np.put_along_axis(X, words, 1, axis=1)
    X /= np.linalg.norm(X, axis=1, keepdims=True)
    best = KMeans(topics, metric=metric, init=[X[truth == topic].mean(0) for topic in range(topics)]).fit(X).inertia_
    found = [KMeans(topics, metric=metric, random_state=seed).fit(X).inertia_ for seed in range(8)]
    assert sum(inertia < 1.001 * best for inertia in found) >= 7
