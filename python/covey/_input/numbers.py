"""Turns arrays, lists and columns into real numbers, or blames the cell that is none."""

from collections.abc import Sized
from contextlib import suppress
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from covey._input.columns import ArrayColumn, Column, is_missing, is_period
from covey._input.frames import Frame, only_column, opened
from covey._input.integers import has_integers, has_large_values
from covey._text import quoted
from covey._types import Weights

GOWER_ADVICE = "metric='gower' takes such columns, as in KMedoids(metric='gower')"
# A sparse matrix with more cells takes over a gigabyte when it is made dense.
_MOST_CELLS_TO_FILL = 2**27


def read_floats(data: Any, name: str) -> NDArray[np.float64]:
    """Numbers of any shape, in C order."""
    return np.require(real_array(opened(data), name), np.float64, ["C", "A", "E"])


def read_weights(sample_weight: Any, rows: int) -> Weights:
    if sample_weight is None:
        return None
    weights = read_floats(sample_weight, "sample_weight")
    if weights.ndim > 1:
        raise ValueError(f"sample_weight must be 1-D, got shape {weights.shape}")
    return weights if weights.ndim else np.full(rows, weights)


def holds_whole_weights(sample_weight: Any) -> bool:
    """Whether sums of these weights are counts."""
    return sample_weight is None or real_array(only_column(sample_weight), "sample_weight").dtype.kind in "biu"


def real_array(data: Any, what: str) -> NDArray[Any]:
    """Opened ``data`` in any real dtype and layout; as objects if it has integers that no dtype holds exactly."""
    if isinstance(data, Frame):
        return np.array([real_array(column, what) for column in data.columns()]).T
    array = data.array() if isinstance(data, Column | ArrayColumn) else plain_array(data, what)
    if array.dtype.kind in "biuf":
        if isinstance(data, list | tuple) and array.dtype.kind == "f" and has_large_values(array):
            return _from_objects(np.array(data, object), what)
        return array
    if array.dtype.kind == "c":
        raise ValueError(f"Complex data not supported: {what} has complex numbers; use their .real and .imag parts")
    if array.dtype.kind not in "OUST":
        advice = _gower_advice(what) if array.dtype.kind in "mM" else ""
        raise TypeError(f"{what} has dtype {array.dtype}, but this call needs numbers{advice}")
    # A list of numbers and text has become all text.
    return _from_objects(np.asarray(data if isinstance(data, list | tuple) else array, object), what)


def plain_array(data: Any, what: str) -> NDArray[Any]:
    """``np.asarray``, for the data that it would not misread."""
    if isinstance(data, str):
        raise TypeError(f"{what} must hold numbers, got {quoted(data)}; for a column, pass the column and not its name")
    if is_sparse(data):
        _refuse_sparse(data, what)
    if isinstance(data, list | tuple) and data and any(map(np.ma.isMaskedArray, data)):
        data = np.ma.array(data)
    refuse_masked(data, what)
    try:
        return np.asarray(data)
    except ValueError:
        _refuse_ragged(data, what)


def is_sparse(data: Any) -> bool:
    return hasattr(type(data), "toarray")


def refuse_masked(data: Any, what: str) -> None:
    if np.ma.isMaskedArray(data) and np.ma.is_masked(data):
        place = _place(np.argwhere(np.ma.getmaskarray(data))[0])
        raise ValueError(f"{what} has a masked entry in {place}; drop or fill masked entries first")


def holds_vectors(array: NDArray[Any]) -> bool:
    """Whether a column's array has a list or an array in each row."""
    if array.ndim != 1 or array.dtype != object:
        return array.ndim == 2
    first = next((value for value in array if not is_missing(value)), None)
    return isinstance(first, list | tuple | np.ndarray)


def stacked_vectors(array: NDArray[Any], what: str) -> NDArray[Any]:
    """A column of embeddings as a table."""
    return real_array(array if array.ndim == 2 else array.tolist(), what)


def _refuse_sparse(data: Any, what: str) -> NoReturn:
    message = f"{what} is a sparse matrix, but dense data is required"
    if data.shape[0] == data.shape[-1]:
        message += "; if it is a graph of distances, DBSCAN(metric='precomputed').fit takes it as it is"
    elif np.prod(data.shape, dtype=float) <= _MOST_CELLS_TO_FILL:
        message += "; if its absent entries are zeros, convert it with .toarray()"
    else:
        message += "; it is too large to fill in, so reduce its columns first, as TruncatedSVD does"
    raise TypeError(message)


def _refuse_ragged(rows: Any, what: str) -> NoReturn:
    lengths = [len(row) if isinstance(row, Sized) else None for row in rows]
    usual = max(set(lengths), key=lengths.count)
    for row, length in enumerate(lengths):
        if length != usual:
            found = quoted(rows[row]) if length is None else f"length {length}"
            raise ValueError(f"the rows of {what} differ in length: row {row} has {found}") from None
    raise ValueError(f"{what} is not a table of numbers; some of its cells hold lists") from None


def _from_objects(array: NDArray[Any], what: str) -> NDArray[Any]:
    floats = _floats_of_objects(array, what)
    if not (has_large_values(floats) and has_integers(array)):
        return floats
    return np.where(np.isnan(floats), floats, array)


def _floats_of_objects(array: NDArray[Any], what: str) -> NDArray[np.float64]:
    if set(map(type, array.flat)) <= {int, float, bool}:
        with suppress(OverflowError):
            return array.astype(np.float64)
    numbers = np.empty(array.shape)
    for index, value in np.ndenumerate(array):
        if isinstance(value, str | bytes):
            _refuse_text(array, what, index)
        if isinstance(value, complex | np.complexfloating):
            raise TypeError(f"{what} has a complex number in {_place(index)}; convert it to a real number")
        if isinstance(value, np.datetime64 | np.timedelta64) or hasattr(value, "isoformat") or is_period(value):
            raise TypeError(f"{what} has a date or time in {_place(index)}{_gower_advice(what)}")
        try:
            numbers[index] = np.nan if is_missing(value) else float(value)
        except OverflowError:
            raise ValueError(f"{what} has a number beyond float64's range in {_place(index)}; rescale it") from None
        except TypeError as error:
            raise TypeError(f"{what} has something other than a number in {_place(index)}: {error}") from None
    return numbers


def text_to_blame(array: NDArray[Any]) -> tuple[int, ...] | None:
    """One stray word makes a file's whole column text, so the cell to blame is the first that spells no number."""
    first = None
    for index, value in np.ndenumerate(array):
        if isinstance(value, str | bytes):
            if not _spells_a_number(value):
                return index
            first = first or index
    return first


def text_finding(array: NDArray[Any], index: tuple[int, ...], what: str) -> str:
    return f"{what} has text ({quoted(array[index])}) in {_place(index)}"


def _refuse_text(array: NDArray[Any], what: str, first: tuple[int, ...]) -> NoReturn:
    index = text_to_blame(array) or first
    found = text_finding(array, index, what)
    if not _is_data(what):
        raise ValueError(f"{found}, but must hold numbers")
    if _spells_a_number(array[index]):
        raise ValueError(f"{found}; convert it to numbers if it holds amounts. If it holds codes, {GOWER_ADVICE}")
    column = array[:, index[1]] if array.ndim == 2 else array.ravel()
    if any(_spells_a_number(cell) for cell in column if not is_missing(cell)):
        raise ValueError(f"{found}; correct it, or mark it as missing and use metric='gower'")
    raise ValueError(f"{found}; {GOWER_ADVICE}")


def _is_data(what: str) -> bool:
    """Whether these are the rows to be measured, for which another metric may help; for weights it cannot."""
    return what.rpartition(" ")[2] in ("X", "Y")


def _gower_advice(what: str) -> str:
    return f"; {GOWER_ADVICE}" if _is_data(what) else ""


def _spells_a_number(value: Any) -> bool:
    try:
        float(value)
    except (TypeError, ValueError, OverflowError):
        return False
    return True


def _place(index: Any) -> str:
    return ", ".join(f"{axis} {at}" for axis, at in zip(("row", "column"), index, strict=False)) or "place of a table"
