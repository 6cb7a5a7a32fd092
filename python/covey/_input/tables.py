"""Reads tables as the aligned float arrays that their metric measures."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from covey import _covey_core as core
from covey._input.columns import Column
from covey._input.distances import looks_like_distances, square_form
from covey._input.frames import Frame, index_of, names_of, opened
from covey._input.integers import EXACT_UP_TO, LargeIntegers, check_rounding, large_integers
from covey._input.metric import Metric, read_metric
from covey._input.mixed import Coding, MixedTable, merged
from covey._input.numbers import GOWER_ADVICE, holds_vectors, is_sparse, real_array, stacked_vectors
from covey._input.pairing import check_column_order, check_latitude_first
from covey._runtime import run, warn
from covey._text import quoted
from covey._types import Floats, Weights

EUCLIDEAN = read_metric("euclidean")
_NATIVE = (np.dtype(np.float32), np.dtype(np.float64))


class Table(NamedTuple):
    matrix: Floats
    # As far as reading the table has prepared it.
    metric: Metric
    names: list[Any] | None = None
    index: Any = None
    # The user's own rows, where they are more than the matrix.
    source: Any = None
    # Of the rows, once a fit has read them.
    weights: Weights = None


class _Numbers(NamedTuple):
    """A table in any real dtype and layout."""

    array: NDArray[Any]
    large_integers: LargeIntegers
    names: list[Any] | None = None


def read_table(
    data: Any, metric: Metric = EUCLIDEAN, n_jobs: int | None = None, *, name: str = "X", by_column: bool = False
) -> Table:
    """The matrix is ``data`` itself if the core can read that. With ``by_column``, it may be in column order."""
    if _needs_no_reading(data, metric):
        return Table(data, metric)
    return _read({name: opened(data)}, metric, n_jobs, by_column)[0]


def read_rows(X: Any, metric: Metric = EUCLIDEAN, n_jobs: int | None = None) -> Table:
    """A table whose rows are to be measured against each other, or else their distances."""
    if not metric.native.takes_distances:
        table = read_table(X, metric, n_jobs)
        if looks_like_distances(table.matrix):
            warn("X looks like a matrix of distances, but is read as rows; if it is one, use metric='precomputed'.")
        return table
    X = opened(X)
    if isinstance(X, Frame) and X.index is not None:
        check_column_order("its index", X.index.tolist(), "a precomputed X", X.names)
    if not isinstance(X, Frame) and not is_sparse(X):
        X = real_array(X, "X")
        X = square_form(X) if X.ndim == 1 else X
    return read_table(X, metric, n_jobs)


def read_pair(X: Any, Y: Any, metric: Metric, n_jobs: int | None) -> tuple[Table, Table]:
    """Two tables that are to be measured against each other. The metric learns from both."""
    if _needs_no_reading(X, metric) and _needs_no_reading(Y, metric):
        return Table(X, metric), Table(Y, metric)
    sides = {"X": opened(X), "Y": opened(Y)}
    check_column_order("X", names_of(sides["X"]), "Y", names_of(sides["Y"]))
    rows, targets = _read(sides, metric, n_jobs, by_column=False)
    return rows, targets


def holds_condensed(X: Any) -> bool:
    """Whether ``X`` is a flat array or list of numbers, as ``pdist`` gives."""
    if isinstance(X, np.ndarray):
        return X.ndim == 1 and X.dtype.kind in "iuf"
    return isinstance(X, list | tuple) and len(X) > 0 and np.isscalar(X[0])


def read_start(init: Any, table: Table) -> Floats:
    """Rows to start from, which have the columns of ``table``."""
    start = read_table(init, name="init")
    check_column_order("X", table.names, "init", start.names)
    return start.matrix.astype(np.float64, copy=False)


def with_codings(metric: Metric, codings: list[Coding], weights: Any) -> Metric:
    kinds = [coding.kind for coding in codings]
    return metric._replace(native=core.Metric(metric.native.name, kinds=kinds, w=weights), codings=codings)


def _needs_no_reading(data: Any, metric: Metric) -> bool:
    return type(data) is np.ndarray and _is_ready(data) and not metric.native.takes_mixed_columns


def _is_ready(array: NDArray[Any]) -> bool:
    flags = array.flags
    return array.ndim == 2 and array.size > 0 and array.dtype in _NATIVE and flags.c_contiguous and flags.aligned


def _read(sides: dict[str, Any], metric: Metric, n_jobs: int | None, by_column: bool) -> list[Table]:
    for data in sides.values():
        metric.check_names(names_of(data))
        if metric.native.takes_places:
            check_latitude_first(names_of(data))
    if metric.native.takes_mixed_columns:
        mixed = [MixedTable(data, name, metric.options, metric.codings) for name, data in sides.items()]
        return _mixed_tables(mixed, metric, n_jobs)
    found = [_numbers(data, name, metric) for name, data in sides.items()]
    large = [numbers.large_integers for numbers in found]
    if any(large) and not metric.native.allows_rounded_integers:
        check_rounding(large, found[0].names)
    tables = []
    for numbers, data in zip(found, sides.values(), strict=True):
        matrix = _matrix(numbers.array, n_jobs, by_column)
        tables.append(Table(matrix, metric, numbers.names, index_of(data), data if isinstance(data, Frame) else None))
    return tables


def _mixed_tables(sides: Sequence[MixedTable], metric: Metric, n_jobs: int | None) -> list[Table]:
    codings = metric.codings
    if codings is None:
        codings = merged([side.codings() for side in sides], sides[0].names)
        metric = with_codings(metric, codings, sides[0].weights(metric.options))
    return [Table(_matrix(side.matrix(codings), n_jobs), metric, side.names, side.index, side.source) for side in sides]


def _numbers(data: Any, name: str, metric: Metric) -> _Numbers:
    if metric.native.takes_distances and is_sparse(data):
        raise TypeError(
            f"{name} is a sparse matrix, whose absent distances are unknown, and only DBSCAN's own fit and predict "
            "take such a graph; pass the rows themselves, with their metric"
        )
    numbers = _of_frame(data, name, metric) if isinstance(data, Frame) else _of_array(data, name)
    if not numbers.array.size:
        missing = "feature" if len(numbers.array) else "sample"
        raise ValueError(f"{name} has 0 {missing}(s) (shape={numbers.array.shape}) while a minimum of 1 is required.")
    return numbers


def _of_array(data: Any, name: str) -> _Numbers:
    if isinstance(data, Column):
        data = data.array()
    is_column = isinstance(data, np.ndarray) and data.ndim == 1
    array = stacked_vectors(data, name) if is_column and holds_vectors(data) else real_array(data, name)
    if array.ndim != 2:
        advice = "; Reshape your data with .reshape(-1, 1) for one feature, or .reshape(1, -1) for one row"
        raise ValueError(f"{name} must be 2-D, got shape {array.shape}{advice if array.ndim == 1 else ''}")
    return _Numbers(array, large_integers(array))


def _of_frame(frame: Frame, name: str, metric: Metric) -> _Numbers:
    if not frame.names:
        return _Numbers(np.empty((len(frame), 0)), {})
    if (dtypes := frame.numpy_dtypes()) is not None:
        if len(dtypes) == 1:
            array = frame.native.to_numpy()
            return _Numbers(array, large_integers(array), frame.names)
        array = frame.native.to_numpy(_common_float(dtypes))
        largest = max(np.fmax.reduce(array, None, initial=0), -np.fmin.reduce(array, None, initial=0))
        if largest < EXACT_UP_TO:
            return _Numbers(array, {}, frame.names)
    columns = []
    large: LargeIntegers = {}
    for place, column in enumerate(frame.columns()):
        what = f"column {quoted(frame.names[place])} of {name}"
        array = column.array()
        if holds_vectors(array):
            if len(frame.names) > 1:
                raise TypeError(f"{what} holds lists; pass it alone if they are the rows, or spread them over columns")
            return _of_array(array, what)
        columns.append(real_array(array, what))
        if column.is_categorical and not metric.native.allows_categories and column.order() is None:
            raise ValueError(f"{what} holds categories without an order, which are no amounts; {GOWER_ADVICE}")
        large |= large_integers(columns[-1][:, None], place)
    return _Numbers(np.array(columns, _common_float({column.dtype for column in columns})).T, large, frame.names)


def _common_float(dtypes: set[np.dtype[Any]]) -> type:
    """float32 if that is NumPy's common type of the columns."""
    is_single = all(dtype.kind != "b" for dtype in dtypes) and np.result_type(*dtypes) == np.float32
    return np.float32 if is_single else np.float64


def _matrix(array: NDArray[Any], n_jobs: int | None, by_column: bool = False) -> Floats:
    if not array.flags.c_contiguous and _is_ready(array.T):  # how tables arrive; NumPy transposes slowly
        return np.asarray(array) if by_column else run(core.transposed, np.asarray(array).T, n_jobs=n_jobs)
    is_single = array.dtype.kind == "f" and array.dtype.itemsize == 4
    return np.require(array, np.float32 if is_single else np.float64, ["C", "A", "E"])
