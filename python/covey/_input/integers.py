"""Finds integers that float64 cannot tell apart."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from covey._text import quoted

# float64 holds every integer up to here.
EXACT_UP_TO = 2**53
# Rounding by less than this share of a column's range is less than float32 data has suffered already.
_HARMLESS_SHARE = 1e-6

# The distinct integers of each column that has any beyond EXACT_UP_TO.
LargeIntegers: TypeAlias = dict[int, NDArray[Any]]


def has_large_values(floats: NDArray[Any]) -> bool:
    """Whether any of them could be an integer that was rounded."""
    return bool((np.abs(floats, dtype=np.float64) >= EXACT_UP_TO).any())


def has_integers(cells: NDArray[Any]) -> bool:
    return any(issubclass(kind, int | np.integer) for kind in set(map(type, cells.flat)))


def large_integers(array: NDArray[Any], first_column: int = 0) -> LargeIntegers:
    """For a real 2-D array, or one of objects."""
    if array.dtype == object:
        columns = [[int(cell) for cell in column if isinstance(cell, int | np.integer)] for column in array.T]
        large = {at: cells for at, cells in enumerate(columns) if max(map(abs, cells), default=0) > EXACT_UP_TO}
        return {first_column + at: np.unique(np.array(cells, object)) for at, cells in large.items()}
    if array.dtype.kind not in "iu" or array.itemsize < 8 or not _reaches_beyond(array):
        return {}
    return {first_column + at: np.unique(column) for at, column in enumerate(array.T) if _reaches_beyond(column)}


def _reaches_beyond(integers: NDArray[Any]) -> bool:
    return int(integers.max(initial=0)) > EXACT_UP_TO or int(integers.min(initial=0)) < -EXACT_UP_TO


def check_rounding(tables: Sequence[LargeIntegers], names: list[Any] | None) -> None:
    """Refuses a column whose distances change in float64. The ``tables`` are measured against each other."""
    for column in sorted({column for table in tables for column in table}):
        parts = [table[column] for table in tables if column in table]
        integers = parts[0] if len(parts) == 1 else np.unique(np.concatenate(parts, dtype=object))
        if _is_harmed(integers):
            name = column if names is None else quoted(names[column])
            raise ValueError(
                f"column {name} has integers beyond 2**53, such as {integers[-1]}, whose differences float64 would "
                "change; subtract an offset from amounts, or number codes from 0"
            )


def _is_harmed(integers: NDArray[Any]) -> bool:
    floats = integers.astype(np.float64)
    if len(floats) < 2:
        return False
    if (np.diff(floats) == 0).any():
        return True
    if np.spacing(np.abs(floats).max()) <= _HARMLESS_SHARE * (floats[-1] - floats[0]):
        return False
    return any(int(rounded) != exact for rounded, exact in zip(floats.tolist(), integers.tolist(), strict=True))
