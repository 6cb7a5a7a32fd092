"""Distances between all rows, and each row's nearest."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from covey import _covey_core as core
from covey._arrays import Floats, Integers, as_matrix, finite
from covey._parameters import Metric, named_metric
from covey._runtime import run
from covey._space import read_only


def pairwise_distances(
    X: Any, Y: Any = None, metric: Metric = "euclidean", *, p: float = 2, n_jobs: int | None = None
) -> Floats:
    """The distance from each row of ``X`` to each row of ``Y``.

    Parameters
    ----------
    X : array-like of shape (n, n_features)
    Y : array-like of shape (m, n_features), optional
        By default ``X``.
    metric : str or callable, default="euclidean"
        A metric's name, or a function of two rows. With "precomputed", ``X`` is checked and returned.
    p : float, default=2
        The power of "minkowski".
    n_jobs : int, optional
        Threads; by default all that are allowed.

    Returns
    -------
    ndarray of shape (n, m)
        float32 if both inputs are, else float64.

    Examples
    --------
    >>> pairwise_distances([[0, 0], [3, 4]]).tolist()
    [[0.0, 5.0], [5.0, 0.0]]
    """
    x = as_matrix(X, n_jobs=n_jobs)
    y = None if Y is None or Y is X else as_matrix(Y, "Y", n_jobs)
    if callable(metric):
        y = x if y is None else y
        distances = np.empty((len(x), len(y)), np.result_type(x, y))
        for row, found in enumerate(_called_rows(metric, x, y)):
            distances[row] = found
        return distances
    named = named_metric(metric, p)
    if named[0] != "precomputed":
        return run(core.pairwise, x, y, named, n_jobs=n_jobs)
    if y is not None and x.shape[1] != len(y):
        raise ValueError(f"a precomputed X needs a column for each of the {len(y)} rows of Y, but has {x.shape[1]}")
    run(core.check_distances, x, Y is None or Y is X, n_jobs=n_jobs)
    return x


def pairwise_distances_argmin_min(
    X: Any, Y: Any, metric: Metric = "euclidean", *, axis: int = 1, p: float = 2, n_jobs: int | None = None
) -> tuple[Integers, Floats]:
    """For each row of ``X``, the nearest row of ``Y`` and the distance to it, without the whole matrix.

    Ties go to the lowest index. With ``axis=0`` the search is for each row of ``Y`` among ``X``. The other parameters
    are those of :func:`pairwise_distances`.

    Examples
    --------
    >>> nearest, distances = pairwise_distances_argmin_min([[0], [9]], [[10], [2]])
    >>> nearest.tolist(), distances.tolist()
    ([1, 0], [2.0, 1.0])
    """
    if axis not in (0, 1):
        raise ValueError(f"axis must be 0 or 1, got {axis!r}")
    if metric == "precomputed":
        matrix = pairwise_distances(X, Y, metric, n_jobs=n_jobs)
        return matrix.argmin(axis), matrix.min(axis)
    x, y = as_matrix(X, n_jobs=n_jobs), as_matrix(Y, "Y", n_jobs)
    if axis == 0:
        _check_pair(x, y)  # while they still have the names that the caller gave them
        x, y = y, x
    if callable(metric):
        oriented = metric if axis else lambda u, v: metric(v, u)
        found = np.array([(row.argmin(), row.min()) for row in _called_rows(oriented, x, y)])
        nearest, distances = found[:, 0], found[:, 1]
    else:
        nearest, distances = run(core.nearest, x, y, named_metric(metric, p), True, False, n_jobs=n_jobs)
    dtype = np.result_type(x, y)
    if distances.max() > float(np.finfo(dtype).max):
        raise ValueError("the distances overflow float32; pass float64 data")
    return nearest.astype(np.intp), distances.astype(dtype, copy=False)


def _check_pair(x: Floats, y: Floats) -> None:
    if x.shape[1] != y.shape[1]:
        raise ValueError(f"X has {x.shape[1]} columns, but Y has {y.shape[1]}")
    finite(x)
    finite(y, "Y")


def _called_rows(metric: Callable[[Any, Any], float], x: Floats, y: Floats) -> Iterator[Floats]:
    _check_pair(x, y)
    others = list(read_only(y))
    for row, u in enumerate(read_only(x)):
        distances = np.fromiter((metric(u, v) for v in others), np.float64, len(others))
        if np.isnan(distances).any():
            raise ValueError(f"the metric returned NaN for rows {row} and {np.isnan(distances).argmax()}")
        yield distances
