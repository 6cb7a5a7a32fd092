import re

import numpy as np
import pytest
from oracles import blobs, distances, same_groups
from scipy.special import logsumexp, softmax
from sklearn.datasets import load_digits

from covey import FuzzyCMeans

pytestmark = pytest.mark.kernels


def memberships(X, centres, m):
    shares = distances(X, centres) ** (-2 / (m - 1))
    return shares / shares.sum(1, keepdims=True)


@pytest.mark.parametrize("m", [1.1, 1.5, 2, 2.7])
@pytest.mark.parametrize(("rows", "columns"), [(70, 1), (300, 10), (5000, 7), (700, 21)])
def test_steps_and_stopping_follow_the_definition(m, rows, columns, dtype):
    X, truth = blobs(rows, columns, 4, 9, dtype, seed=1)
    weights, start = 1.0 + np.arange(rows) % 3, np.array([X[truth == group][0] + 0.5 for group in range(4)], float)
    model = FuzzyCMeans(4, m=m, init=start, tol=1e-6).fit(X, sample_weight=weights)
    centres, before, steps = start, np.inf, 0
    while True:
        u, steps = memberships(X, centres, m), steps + 1
        pulls = u.T**m * weights
        centres = pulls @ X / pulls.sum(1, keepdims=True)
        if abs(u - before).max() < 1e-6:
            break
        before = u
    assert model.n_iter_ == steps
    tolerance = 1e-6 if dtype == "float32" else 1e-10
    np.testing.assert_allclose(model.cluster_centers_, centres, tolerance)
    u = memberships(X, model.cluster_centers_, m)
    np.testing.assert_allclose(model.membership_, u, atol=tolerance)
    assert np.array_equal(model.labels_, u.argmax(1))
    objective = weights @ (u**m * distances(X, model.cluster_centers_, "sqeuclidean")).sum(1)
    assert (model.objective_, -model.score(X, sample_weight=weights)) == pytest.approx((objective, objective), 1e-10)
    assert model.partition_coefficient_ == pytest.approx(np.average((u**2).sum(1), weights=weights), 1e-10)


@pytest.mark.parametrize("m", [1.02, 9, 100, 250, 1e4, 1e6])
@pytest.mark.parametrize(("clusters", "scale"), [(3, 1), (40, 1e-60), (40, 1e60)])
def test_a_step_where_the_powers_leave_the_range_of_floats(m, clusters, scale):
    X, start = np.split(np.random.default_rng(0).normal(size=(500 + clusters, 3)), [500])

    def log_pulls(centres):
        logs = np.log(distances(X, centres)) * (-2 / (m - 1))
        return m * (logs - logsumexp(logs, 1, keepdims=True))

    model = FuzzyCMeans(clusters, m=m, init=start * scale, max_iter=1).fit(X * scale)
    centres = model.cluster_centers_ / scale
    np.testing.assert_allclose(centres, softmax(log_pulls(start), 0).T @ X, atol=1e-8)
    objective = np.exp(logsumexp(log_pulls(centres), b=distances(X, centres, "sqeuclidean") * scale**2))
    assert model.objective_ == pytest.approx(objective, rel=1e-9, abs=1e-300)


@pytest.mark.parametrize("m", [1e3, 1e17, 1e308])
def test_a_row_holds_its_centre_under_a_huge_m_while_another_moves(m):
    X = np.array([[0.0], [4], [5], [9]])
    model = FuzzyCMeans(2, m=m, init=[[0], [7]], max_iter=1).fit(X)
    # In the limit a row pulls by its distance from the other centre over that from this one.
    assert model.cluster_centers_[:, 0] == pytest.approx(
        [0, np.average([4, 5, 9], weights=[4 / 3, 5 / 2, 9 / 2])], 1e-3
    )
    assert model.membership_[0].tolist() == [1, 0]


@pytest.mark.parametrize("init", ["k-means++", "random"])
@pytest.mark.parametrize(("scale", "offset"), [(1e-60, 0), (1e60, 0), (1, 1e12)])
def test_any_scale_and_start(init, scale, offset):
    X, truth = blobs(300, 2, 3, 20)
    assert same_groups(FuzzyCMeans(3, init=init, random_state=0).fit_predict(X * scale + offset), truth)


def test_seeds_do_not_hold_their_centres():
    X, truth = blobs(150, 4, 3, 9)
    means = [X[truth == group].mean(0) for group in range(3)]
    best = FuzzyCMeans(3, m=40, init=means).fit(X).objective_
    assert FuzzyCMeans(3, m=40, random_state=0).fit(X).objective_ == pytest.approx(best, rel=1e-3, abs=0)


def test_restarts_are_ranked_although_the_objective_underflows():
    X = np.random.default_rng(0).normal(size=(500, 3))
    one, many = (FuzzyCMeans(8, m=400, max_iter=1, n_init=runs, random_state=0).fit(X) for runs in (1, 30))
    assert one.objective_ == 0
    losses = [logsumexp(-399 * logsumexp(np.log(model.transform(X)) * (-2 / 399), 1)) for model in (one, many)]
    assert losses[1] < losses[0]


def test_tiny_weights_change_nothing_or_are_refused():
    X = blobs(150, 4, 3, 9)[0]
    model = FuzzyCMeans(3, m=200, init=X[:3] + 0.3)
    np.testing.assert_allclose(model.fit(X).cluster_centers_, model.fit(X, sample_weight=1e-60).cluster_centers_)
    with pytest.raises(ValueError, match="sample_weight is too small"):
        model.fit(X, sample_weight=1e-300)


def test_merged_centres_are_avoided_or_named():
    X = load_digits().data
    assert 1 < FuzzyCMeans(10, random_state=0).fit(X).m_ < 1.5
    with pytest.warns(UserWarning, match="m=2 makes centres coincide") as caught:
        assert FuzzyCMeans(10, m=2, random_state=0).fit(X).m_ == 2
    advised = float(re.search(r"m=([\d.]+) keeps", str(caught[0].message))[1])
    assert FuzzyCMeans(10, m=advised, random_state=0).fit(X).partition_coefficient_ > 0.3


@pytest.mark.parametrize("m", ["auto", np.nextafter(1, 2), 1.3, 50])
def test_rows_on_centres(m):
    assert FuzzyCMeans(2, m=m, init=[[1], [5]]).fit([[1], [5], [5]]).membership_.tolist() == [[1, 0], [0, 1], [0, 1]]
    with pytest.warns(UserWarning, match="distinct"):
        np.testing.assert_allclose(FuzzyCMeans(2, m=m).fit([[1]] * 4).membership_, 0.5)


def test_a_row_whose_square_is_subnormal_is_not_on_the_centre():
    centres = np.array([[0], [1e-100]])
    model = FuzzyCMeans(2, m=50, init=centres).fit(centres)
    shares = abs(1e-156 - centres.T) ** (-2 / 49)
    np.testing.assert_allclose(model.predict_proba([[1e-156]]), shares / shares.sum(), 1e-10)


@pytest.mark.parametrize("bad", [{"m": 1}, {"m": "two"}, {"n_clusters": 5}, {"init": np.eye(3)}])
def test_bad_parameters_are_named(bad):
    with pytest.raises((ValueError, TypeError), match=rf"\b{next(iter(bad))}\b"):
        FuzzyCMeans(2).set_params(**bad).fit(np.eye(4))
