"""Distances between all rows, and each row's nearest."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from covey import _covey_core as core
from covey._input.frames import index_of, opened
from covey._input.metric import Metric, MetricLike, read_metric
from covey._input.pairing import check_column_order
from covey._input.tables import read_pair, read_rows, read_table
from covey._runtime import run
from covey._text import quoted
from covey._types import Floats, Integers


def pairwise_distances(
    X: Any, Y: Any = None, metric: MetricLike = "euclidean", *, n_jobs: int | None = None, **parameters: Any
) -> Floats:
    """The distance from each row of ``X`` to each row of ``Y``.

    Parameters
    ----------
    X : array-like of shape (n, n_features)
    Y : array-like of shape (m, n_features), optional
        By default ``X``.
    metric : str, Gower or callable, default="euclidean"
        A metric's name, or a function of two rows. With "precomputed", ``X`` is checked and returned.
    n_jobs : int, optional
        Threads; by default all that are allowed.
    **parameters
        For the metric: ``p``, ``w``, ``V``, ``VI``, or the keywords of a function.

    Returns
    -------
    ndarray of shape (n, m)
        float32 if both inputs are, else float64.

    Examples
    --------
    >>> pairwise_distances([[0, 0], [3, 4]]).tolist()
    [[0.0, 5.0], [5.0, 0.0]]
    """
    asked = read_metric(metric, parameters)
    if asked.native.takes_distances:
        return _checked_distances(X, Y, asked, n_jobs)
    if Y is None or Y is X:
        rows = read_rows(X, asked, n_jobs)
        return run(core.pairwise, rows.metric.native, rows.matrix, None, n_jobs=n_jobs, names=rows.names)
    rows, targets = read_pair(X, Y, asked, n_jobs)
    return run(core.pairwise, rows.metric.native, rows.matrix, targets.matrix, n_jobs=n_jobs, names=rows.names)


def pairwise_distances_argmin_min(
    X: Any,
    Y: Any,
    metric: MetricLike = "euclidean",
    *,
    axis: int = 1,
    metric_kwargs: Mapping[str, Any] | None = None,
    n_jobs: int | None = None,
    **parameters: Any,
) -> tuple[Integers, Floats]:
    """For each row of ``X``, the nearest row of ``Y`` and the distance to it, without the whole matrix.

    Ties go to the lowest index. With ``axis=0`` the search is for each row of ``Y`` among ``X``. The other parameters
    are those of :func:`pairwise_distances`; the metric's may also come as the dict ``metric_kwargs``.

    Examples
    --------
    >>> nearest, distances = pairwise_distances_argmin_min([[0], [9]], [[10], [2]])
    >>> nearest.tolist(), distances.tolist()
    ([1, 0], [2.0, 1.0])
    """
    if axis not in (0, 1):
        raise ValueError(f"axis must be 0 or 1, got {quoted(axis)}")
    asked = read_metric(metric, {**(metric_kwargs or {}), **parameters})
    if asked.native.takes_distances:
        matrix = _checked_distances(X, Y, asked, n_jobs)
        return matrix.argmin(axis), matrix.min(axis)
    rows, targets = read_pair(X, Y, asked, n_jobs)
    native = rows.metric.native
    if axis == 0:
        # While the tables still have the names that the caller gave them.
        run(core.check_rows, native, rows.matrix, targets.matrix, n_jobs=n_jobs, names=rows.names)
        rows, targets = targets, rows
        if callable(function := native.name):
            native = core.Metric(lambda u, v: function(v, u))
    found = run(core.nearest, native, rows.matrix, targets.matrix, "distances", False, n_jobs=n_jobs, names=rows.names)
    dtype = np.result_type(rows.matrix, targets.matrix)
    if found.values.max() > float(np.finfo(dtype).max):
        raise ValueError("the distances overflow float32; pass float64 data")
    return found.labels.astype(np.intp), found.values.astype(dtype, copy=False)


def pairwise_distances_argmin(X: Any, Y: Any, metric: MetricLike = "euclidean", **options: Any) -> Integers:
    """For each row of ``X``, the nearest row of ``Y``. Takes the options of :func:`pairwise_distances_argmin_min`."""
    return pairwise_distances_argmin_min(X, Y, metric, **options)[0]


def _checked_distances(X: Any, Y: Any, metric: Metric, n_jobs: int | None) -> Floats:
    is_square = Y is None or Y is X
    table = read_rows(X, metric, n_jobs) if is_square else read_table(X, metric, n_jobs)
    if not is_square:
        columns = table.matrix.shape[1]
        if columns != len(Y):
            raise ValueError(f"a precomputed X needs a column for each of the {len(Y)} rows of Y, but has {columns}")
        index = index_of(opened(Y))
        check_column_order("the index of Y", None if index is None else index.tolist(), "X", table.names)
    has_negatives = run(core.check_distances, table.matrix, is_square, n_jobs=n_jobs, names=table.names)
    return np.maximum(table.matrix, 0) if has_negatives else table.matrix
