"""On awkward input, every call gives the oracle's answer or a ValueError."""

import numpy as np
import oracles
import pytest
from hypothesis import given
from hypothesis import strategies as st
from oracles import FLAT_METRICS, TOLERANCE, P, distances

import covey
from covey import metrics

pytestmark = [pytest.mark.kernels, pytest.mark.filterwarnings("ignore::UserWarning")]
NORMS = st.sampled_from(["euclidean", "sqeuclidean", "manhattan", "chebyshev", "hamming"])


@st.composite
def tables(draw):
    """Few or many distinct values, at any scale and offset, perhaps with an outlier, in any layout."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    shape = draw(st.sampled_from([1, 2, 3, 9, 63, 65, 300])), draw(st.sampled_from([1, 2, 3, 8, 17, 70]))
    X = rng.integers(draw(st.sampled_from([1, 2, 5, 10**6])), size=shape) * draw(st.sampled_from([1, 0.1, 1e-12, 1e6]))
    X = X + draw(st.sampled_from([0.0, 0.0, 1e4, -1e9]))
    X[0, 0] = draw(st.sampled_from([X[0, 0], X[0, 0], 1e14]))
    return X.astype(draw(st.sampled_from(["float32", "float64"])), order=draw(st.sampled_from("CF")))


@given(tables(), st.sampled_from([metric for metric in FLAT_METRICS if metric != "correlation"]))
def test_distances(X, metric):
    tolerance, expected = TOLERANCE[X.dtype.name], distances(X, X[::-2], metric)
    absolute = tolerance * (metric == "cosine")
    np.testing.assert_allclose(metrics.pairwise_distances(X, X[::-2], metric, p=P), expected, tolerance, absolute)
    least = metrics.pairwise_distances_argmin_min(X, X[::-2], metric, p=P)[1]
    np.testing.assert_allclose(least, expected.min(1), tolerance, absolute)


@given(tables(), st.sampled_from([1, 2, 7, 60]), st.sampled_from(["KMeans", "KMedoids", "FuzzyCMeans", "SOM"]))
def test_each_row_gets_its_nearest_centre(X, k, name):
    model = covey.SOM((k, 2), random_state=0) if name == "SOM" else getattr(covey, name)(k, random_state=0)
    if k > len(X) and name != "SOM":
        with pytest.raises(ValueError, match="n_clusters"):
            model.fit(X)
        return
    model.fit(X)
    centres = model.weights_.reshape(2 * k, -1) if name == "SOM" else model.cluster_centers_
    assert np.isfinite(centres).all()
    squares = distances(X, centres, "sqeuclidean")
    assert np.array_equal(model.labels_, squares.argmin(1))
    assert np.array_equal(model.predict(X), model.labels_)
    if name == "KMeans":
        assert model.inertia_ == pytest.approx(squares.min(1).sum(), 1e-9, 0)


@given(tables(), NORMS, st.floats(0, 0.3), st.integers(1, 6))
def test_dbscan(X, metric, quantile, min_samples):
    D = distances(X, X, metric)
    eps = np.quantile(D, quantile, method="lower") or 1e-3
    labels = covey.DBSCAN(eps, min_samples=min_samples, metric=metric).fit_predict(X)
    assert np.array_equal(labels, oracles.dbscan(D, eps, min_samples)[0])
    if min_samples <= len(X):
        np.testing.assert_allclose(covey.k_distances(X, min_samples, metric), np.sort(D)[:, min_samples - 1], 2e-5)


@given(tables(), NORMS, st.sampled_from([2, 5, 40]))
def test_silhouette(X, metric, k):
    X = np.tile(X, (3, 1))
    labels = np.arange(len(X)) % min(k, len(X) - 1)
    report, (a, b, _) = (
        metrics.silhouette(X, labels, metric=metric),
        oracles.silhouette(distances(X, X, metric), labels),
    )
    np.testing.assert_allclose([report.a, report.b], [a, b], 10 * TOLERANCE[X.dtype.name])
    assert (abs(report.widths) <= 1).all()


@given(st.lists(st.tuples(st.integers(-(2**63), 2**63 - 1) | st.integers(-2, 2), st.text(max_size=1)), min_size=1))
def test_pairs_are_counted_exactly(rows):
    expected = np.zeros((2, 2), int)
    for first, a in enumerate(rows):
        for b in rows[:first]:
            expected[int(a[0] == b[0]), int(a[1] == b[1])] += 2
    assert np.array_equal(metrics.pair_confusion_matrix(*zip(*rows, strict=True)), expected)
