import numpy as np
import pytest
from oracles import METRICS, TOLERANCE, P, blobs, data_for, distances

from covey.metrics import pairwise_distances, pairwise_distances_argmin_min

pytestmark = pytest.mark.kernels


def assert_close(found, expected, metric):
    tolerance = TOLERANCE[found.dtype.name]
    np.testing.assert_allclose(found, expected, tolerance, tolerance * (metric in ("cosine", "correlation")))


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize(("columns", "others"), [(2, 3), (5, 130), (17, 64), (300, 41)])
def test_matrix_and_nearest_follow_the_definition(metric, columns, others, dtype):
    X, Y = np.split(data_for(metric, 70 + others, columns, dtype), [70])
    expected = distances(X, Y, metric)
    found = pairwise_distances(X, Y, metric, p=P)
    assert found.dtype == dtype
    assert_close(found, expected, metric)
    nearest, least = pairwise_distances_argmin_min(X, Y, metric, p=P)
    assert_close(least, expected.min(1), metric)
    np.testing.assert_allclose(expected[np.arange(70), nearest], expected.min(1), 1e-12, 1e-14)


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("columns", [3, 70])
def test_a_square_matrix_is_exactly_symmetric(metric, columns, dtype):
    X = data_for(metric, 203, columns, dtype)
    D = pairwise_distances(X, metric=metric, p=P)
    assert np.array_equal(D, D.T)
    assert_close(D, distances(X, X, metric) * (1 - np.eye(203)), metric)


@pytest.mark.parametrize(("columns", "targets"), [(1, 9), (2, 400), (6, 130), (20, 40), (45, 150), (130, 97)])
@pytest.mark.parametrize("kind", ["smooth", "ties", "far", "outliers", "near ties"])
def test_every_tier_finds_the_float64_nearest(columns, targets, kind, dtype):
    rng = np.random.default_rng(columns)
    X = np.cumsum(rng.standard_normal((1500, columns)), 0)  # neighbouring rows are close, so shortlists are short
    if kind == "ties":
        X = rng.integers(3, size=X.shape) * 0.1
    X = X + (kind == "far") * np.where(np.arange(1500) % 3, 3e5, -7e5)[:, None]
    if kind == "outliers":
        X[::50] *= 10.0 ** rng.integers(3, 30, (30, 1))
    Y = X[rng.choice(1500, targets)]
    if kind == "near ties":
        Y[1::2] = Y[:-1:2] * (1 + 3e-7) if targets % 2 else Y[::2] * (1 + 3e-7)
    X, Y = X.astype(dtype), Y.astype(dtype)
    assert np.array_equal(pairwise_distances_argmin_min(X, Y)[0], distances(X, Y, "sqeuclidean").argmin(1))


def test_close_rows_far_from_the_origin_keep_their_digits(dtype):
    X = blobs(90, 600, 3, spread=1e4, dtype=dtype)[0]
    assert_close(pairwise_distances(X), distances(X, X), "euclidean")


def test_long_float32_sums_stay_within_the_bound():
    for columns in (16_000, 100_000):
        X = np.array([[0.0], [0.1]], "float32").repeat(columns, 1)
        for metric in ("sqeuclidean", "manhattan"):
            assert_close(pairwise_distances(X, metric=metric), distances(X, X, metric), metric)


@pytest.mark.parametrize(("scale", "width"), [(1e30, "float32"), (1e-30, "float32"), (1e-200, "float64")])
def test_differences_too_large_or_small_to_square(scale, width):
    X = np.array([[scale], [3 * scale], [1]], width)
    assert pairwise_distances(X)[0, 1] == pytest.approx(2 * scale, 1e-5, 0)
    assert pairwise_distances_argmin_min(X[:1], X[1:])[1][0] == pytest.approx(min(2 * scale, max(scale, 1)), 1e-5, 0)


def test_close_places_keep_their_digits():
    found = pairwise_distances([[0, 10], [0, 10 + 2**-30]], metric="great_circle")[0, 1]
    assert found == pytest.approx(6_371_008.8 * np.radians(2**-30), 1e-12)


def test_rows_without_direction():
    X = [[0, 0], [0, 0], [3, 4], [1e-200, 0]]
    np.testing.assert_allclose(pairwise_distances(X, metric="cosine")[[0, 2]], [[0, 1, 1, 1], [1, 1, 0, 0.4]])
    assert pairwise_distances([[0.1] * 3, [1, 2, 4]], metric="correlation")[0, 1] == 1
    assert pairwise_distances(X, metric="jaccard")[0, 1] == 0
    assert [part.tolist() for part in pairwise_distances_argmin_min([[-1, 0]], X[::-1], "cosine")] == [[2], [1]]


def test_functions_and_matrices():
    X, Y = [[1.0], [4.0]], [[0.0], [3.0], [9.0]]
    D = pairwise_distances(X, Y, lambda u, v: abs(2 * u[0] - v[0]))
    assert D.tolist() == [[2, 1, 7], [8, 5, 1]]
    assert pairwise_distances_argmin_min(X, Y, lambda u, v: abs(2 * u[0] - v[0]), axis=0)[0].tolist() == [0, 0, 1]
    assert pairwise_distances_argmin_min(D, Y, "precomputed")[0].tolist() == [1, 2]


@pytest.mark.parametrize(
    ("X", "options", "message"),
    [
        ([[1, 2]], {"Y": [[1]]}, "X has 2 columns, but Y has 1"),
        ([[1, 2]], {"Y": [[1, np.nan]]}, "Y contains NaN .* row 0, column 1"),
        ([[1e200]], {}, "overflow"),
        ([[1e-200]], {}, "underflow"),
        (np.float32([[3e38], [-3e38]]), {}, "overflow float32"),
        ([[1]], {"metric": "nearby"}, "metric must be one of"),
        ([[1]], {"metric": "minkowski", "p": -1}, "p must be"),
        ([[40, 1]], {"metric": "haversine"}, "latitude 40 in row 0"),
        ([[1, 1, 1]], {"metric": "great_circle"}, "2 columns"),
        ([[0, 1], [2, 0]], {"metric": "precomputed"}, r"not symmetric: X\[0, 1\] is 1"),
        ([[0, -1], [-1, 0]], {"metric": "precomputed"}, "negative distance"),
        ([[0, 1], [np.nan, 0]], {"metric": "precomputed"}, "NaN .* row 1, column 0"),
        ([[1, 0], [0, 1]], {"metric": "precomputed"}, "similarities"),
        ([[1]], {"n_jobs": 0}, "n_jobs"),
    ],
)
def test_bad_input_is_named(X, options, message):
    with pytest.raises(ValueError, match=message):
        pairwise_distances(X, **options)


@pytest.mark.parametrize("place", [(3, 329), (329, 3), (300, 290), (70, 200)])
def test_one_flaw_in_a_large_matrix_is_found(place, dtype):
    for flaw in (np.nan, np.inf, -1, 1000):
        D = pairwise_distances(blobs(330, 2, 3, dtype=dtype)[0])
        D[place] = flaw
        with pytest.raises(ValueError, match=rf"{place[0]}, (column )?{place[1]}"):
            pairwise_distances(D, metric="precomputed")


def test_an_impossible_result_is_refused_with_its_size():
    with pytest.raises(MemoryError, match="iB"):
        pairwise_distances(np.zeros((8_000_000, 1)))


@pytest.mark.parametrize("columns", [2, 8, 9, 130])
def test_tables_stored_by_column_follow_the_definition(columns, dtype):
    X = np.random.default_rng(0).random((2500, columns)).astype(dtype, order="F")
    np.testing.assert_allclose(pairwise_distances(X, X[:3]), distances(X, X[:3]), TOLERANCE[dtype])


def test_rows_that_bytes_cannot_tell_apart(dtype):
    """The targets differ by less than the rows lose to rounding, so the byte filter decides nothing and rests."""
    X = np.random.default_rng(0).random((4000, 300)).astype(dtype)
    Y = (0.5 + 1e-3 * (X[:120] - 0.5)).astype(dtype)
    assert np.array_equal(pairwise_distances_argmin_min(X, Y)[0], distances(X, Y, "sqeuclidean").argmin(1))


def test_rows_that_are_sorted_for_many_targets(dtype):
    places, Y = np.split(np.random.default_rng(0).integers(300, size=(4000, 2)).astype(dtype), [3000])
    D, X = distances(places, Y, "sqeuclidean"), np.tile(places, (50, 1))
    nearest, found = pairwise_distances_argmin_min(X, Y, "sqeuclidean")
    assert np.array_equal(nearest, np.tile(D.argmin(1), 50))
    assert np.array_equal(found, np.tile(D.min(1), 50))
    X[140_000, 1] = np.nan
    with pytest.raises(ValueError, match="row 140000, column 1"):
        pairwise_distances_argmin_min(X, Y, "sqeuclidean")


@pytest.mark.parametrize("metric", ["cosine", "correlation"])
@pytest.mark.parametrize("columns", [3, 7, 8])
def test_directions_do_not_depend_on_how_many_targets_there_are(metric, columns, dtype):
    X = data_for(metric, 200, columns, dtype)
    X[3], X[70] = 0, 2.5
    expected = distances(X, X[:5], metric)
    X[71] *= 2.0 ** (-560 if dtype == "float64" else -100)
    assert_close(pairwise_distances(X, X[:5], metric), expected, metric)
    assert np.array_equal(pairwise_distances(X, X[:5], metric), pairwise_distances(X, X[:100], metric)[:, :5])


@pytest.mark.parametrize(
    ("metric", "rows"),
    [
        ("euclidean", [[1, 0], [1, 3e-200], [2, 0]]),
        ("cosine", [[0, 0], [3, 4], [1, 0]]),
        ("haversine", [[0.5, 1], [0.5 + 1e-9, 1], [0, 0]]),
    ],
)
def test_tiles_written_in_place_take_their_corrections(metric, rows):
    X = np.tile(np.array(rows, float), (50, 1))
    expected = np.hypot(*(X[:, None] - X).T) if metric == "euclidean" else distances(X, X, metric)
    np.testing.assert_allclose(pairwise_distances(X, X.copy(), metric), expected, 1e-11, 1e-15 * (metric == "cosine"))
