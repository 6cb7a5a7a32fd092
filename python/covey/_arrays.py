"""Turns data as people hold it into aligned, C-ordered float arrays. The native core checks the values."""

from contextlib import suppress
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from covey import _covey_core as core
from covey._frames import each_column, header, refuse_lazy, with_nulls
from covey._runtime import run

Floats: TypeAlias = NDArray[np.floating[Any]]
Integers: TypeAlias = NDArray[np.integer[Any]]

_NATIVE = (np.dtype(np.float32), np.dtype(np.float64))
_SMALL_TABLE = 4096


def as_matrix(
    data: Any, name: str = "X", n_jobs: int | None = None, *, checked: bool = True, by_column: bool = False
) -> Floats:
    """A 2-D float32 or float64 array: ``data`` itself if it is one already.

    Unless ``checked`` is off, a table's values are checked here, while its columns still have names. With
    ``by_column``, data that is stored so comes back as it is, unchecked.
    """
    if type(data) is np.ndarray and data.ndim == 2 and data.size and _is_native(data) and data.flags.c_contiguous:
        return data
    labels = header(data)
    array = _numbers(data, name) if labels is None else _table(data, name, labels)
    if array.ndim != 2:
        advice = "; Reshape your data with .reshape(-1, 1) for one feature, or .reshape(1, -1) for one row"
        raise ValueError(f"{name} must be 2-D, got shape {array.shape}{advice if array.ndim == 1 else ''}")
    if not array.size:
        missing = "feature" if len(array) else "sample"
        raise ValueError(f"{name} has 0 {missing}(s) (shape={array.shape}) while a minimum of 1 is required.")
    if _is_native(array) and array.flags.f_contiguous and not array.flags.c_contiguous:  # how tables arrive
        if by_column:
            return array
        array, usable = run(core.transposed, array.T, n_jobs=n_jobs)  # slow in NumPy
    else:
        single = array.dtype.kind == "f" and array.dtype.itemsize == 4
        array, usable = np.require(array, np.float32 if single else np.float64, ["C", "A", "E"]), False
    if checked and not usable and labels is not None:
        run(core.check_values, array, name, labels, n_jobs=n_jobs)
    return array


def finite(matrix: Floats, name: str = "X", n_jobs: int | None = None) -> Floats:
    """``matrix``, for a use in which the core would not see its values."""
    run(core.check_values, matrix, name, range(matrix.shape[1]), n_jobs=n_jobs)
    return matrix


def as_float64(data: Any, name: str) -> NDArray[np.float64]:
    """Numbers of any shape."""
    return np.require(_numbers(data, name), np.float64, ["C", "A", "E"])


def as_weights(sample_weight: Any, rows: int) -> NDArray[np.float64] | None:
    if sample_weight is None:
        return None
    weights = as_float64(sample_weight, "sample_weight")
    if weights.ndim > 1:
        raise ValueError(f"sample_weight must be 1-D, got shape {weights.shape}")
    return weights if weights.ndim else np.full(rows, weights)


def _is_native(array: NDArray[Any]) -> bool:
    return array.dtype in _NATIVE and array.flags.aligned


def _table(table: Any, name: str, labels: Any) -> NDArray[Any]:
    """float32 if that is NumPy's common type of the columns, else float64."""
    if not len(labels):
        return np.empty((len(table), 0))
    # Columns of mixed types would become objects, which only a small table can afford.
    if hasattr(table, "iloc") and (len(table) * len(labels) <= _SMALL_TABLE or len(set(table.dtypes.values)) == 1):
        array = table.values
        if isinstance(array, np.ndarray) and array.dtype.kind in "biuf":
            return array
    columns = [_numbers(part, name, label) for part, label in zip(each_column(table), labels, strict=True)]
    dtypes = {column.dtype for column in columns}
    single = all(dtype.kind != "b" for dtype in dtypes) and np.result_type(*dtypes) == np.float32
    return np.array(columns, np.float32 if single else np.float64).T


def _numbers(data: Any, name: str, column: Any = ...) -> NDArray[Any]:
    """``data`` as a real array of any dtype and layout. ``column`` is its label, if it is one column of a table."""
    what = name if column is ... else f"column {column!r} of {name}"
    refuse_lazy(data)
    data = np.ma.array(data) if isinstance(data, list) and data and np.ma.isMaskedArray(data[0]) else with_nulls(data)
    if isinstance(data, str):
        raise TypeError(f"{what} must hold numbers, got {data!r:.40}; for a column, pass the column and not its name")
    if hasattr(data, "toarray"):
        raise TypeError(f"{what} is a sparse matrix, but dense data is required; convert it with .toarray()")
    if np.ma.isMaskedArray(data) and np.ma.is_masked(data):
        place = _place(np.argwhere(np.ma.getmaskarray(data))[0])
        raise ValueError(f"{what} has a masked entry in {place}; drop or fill masked entries first")
    try:
        array = np.asarray(data)
    except ValueError as error:
        raise ValueError(f"{what} is not a table of numbers; do its rows differ in length? ({error})") from None
    if array.dtype.kind == "c":
        raise ValueError(f"Complex data not supported: {what} has complex numbers; use their .real and .imag parts")
    if array.dtype.kind in "OUST":
        array = _objects(np.asarray(data, object), what)
    if array.dtype.kind not in "biuf":
        raise TypeError(f"{what} has dtype {array.dtype}; convert it to numbers first")
    if column is not ... and array.ndim != 1:
        raise TypeError(f"{what} holds lists; spread them over columns first")
    return array


def _objects(array: NDArray[Any], what: str) -> NDArray[np.float64]:
    if set(map(type, array.flat)) <= {int, float, bool}:
        with suppress(OverflowError):
            return array.astype(np.float64)
    numbers = np.empty(array.shape)
    for index, value in np.ndenumerate(array):
        if isinstance(value, str | bytes):
            raise ValueError(f"{what} has text ({value!r:.40}) in {_place(index)}; drop it or encode it as numbers")
        if isinstance(value, complex | np.complexfloating | np.datetime64 | np.timedelta64):
            raise TypeError(f"{what} has a {type(value).__name__} in {_place(index)}; convert it to a real number")
        try:
            numbers[index] = np.nan if value is None or type(value).__name__ == "NAType" else float(value)
        except OverflowError:
            raise ValueError(f"{what} has a number beyond float64's range in {_place(index)}; rescale it") from None
        except TypeError as error:
            raise TypeError(f"{what} has something other than a number in {_place(index)}: {error}") from None
    return numbers


def _place(index: Any) -> str:
    return ", ".join(f"{axis} {at}" for axis, at in zip(("row", "column"), index, strict=False)) or "place of a table"
