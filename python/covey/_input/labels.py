"""Turns labels of any kind into integers, without merging distinct ones."""

import struct
from contextlib import suppress
from decimal import Decimal
from numbers import Complex
from typing import Any, NamedTuple, NoReturn

import numpy as np
from numpy.typing import NDArray

from covey import _covey_core as core
from covey._input.columns import ArrayColumn, Column, Factors, objects
from covey._input.frames import Frame, is_integer_series, only_column
from covey._input.pairing import check_indexes
from covey._runtime import run
from covey._types import Integers

NOISE = -1
# The labels of rows that are in no cluster, and what reports call them.
NO_CLUSTER = {NOISE: "noise", core.SKIPPED: "skipped"}
# Ratings by halves or doses have a few fractional levels; more than this many are measurements.
_MOST_FRACTIONAL_LEVELS = 20
# Among few rows, it is measurements that hardly ever repeat.
_MOST_DISTINCT_SHARE = 0.75
_NATIVE = (np.dtype(np.int32), np.dtype(np.int64))


class Labels(NamedTuple):
    """Integer labels as they stand, or else each label's place in the sorted ``classes``."""

    codes: Integers
    classes: NDArray[Any] | None = None
    index: Any = None

    def decode(self, codes: Integers) -> NDArray[Any]:
        return codes if self.classes is None else self.classes[codes]

    def codes_of_no_cluster(self) -> list[int]:
        if self.classes is None:
            return list(NO_CLUSTER)
        return [code for code, label in enumerate(self.classes) if is_no_cluster(label)]


def is_no_cluster(label: Any) -> bool:
    return isinstance(label, Complex) and not isinstance(label, np.timedelta64) and label in NO_CLUSTER


def read_labels(labels: Any, name: str) -> Labels:
    """The classes or clusters of rows."""
    if _is_native(labels):
        return Labels(labels)
    if is_integer_series(labels):
        return _of_array(labels.to_numpy(), name)._replace(index=labels.index)
    column = only_column(labels)
    found = read_keys(column, name)
    if found.classes is not None and not (isinstance(column, Column) and column.is_categorical):
        refuse_continuous(found.classes, len(found.codes), name)
    return found


def read_labellings(true: Any, pred: Any, prefix: str = "labels") -> tuple[Labels, Labels]:
    """Two labellings of the same rows."""
    names = f"{prefix}_true", f"{prefix}_pred"
    left = read_labels(true, names[0])
    right = read_labels(pred, names[1])
    if left.index is not None:
        check_indexes(**{names[0]: left.index, names[1]: right.index})
    return left, right


def read_codes(true: Any, pred: Any) -> tuple[Integers, Integers]:
    """The integers of :func:`read_labellings` alone, which saves a fifth of a small score's time."""
    if _is_native(true) and _is_native(pred):
        return true, pred
    left, right = read_labellings(true, pred)
    return left.codes, right.codes


def read_keys(keys: Any, name: str) -> Labels:
    """Like :func:`read_labels`, for values that are only told apart."""
    keys = only_column(keys)
    if isinstance(keys, Frame):
        raise ValueError(f"{name} must be 1-D, with one label per row, got shape {(len(keys), len(keys.names))}")
    if not isinstance(keys, Column):
        return _of_array(_sequence(keys) if isinstance(keys, list | tuple) else keys, name)
    if keys.is_categorical or keys.is_text or (keys.is_zoned and keys.index is not None):
        return _ranked(keys.factors(), name)._replace(index=keys.index)
    return _of_array(keys.array(), name)._replace(index=keys.index)


def refuse_continuous(classes: NDArray[Any], rows: int, name: str) -> None:
    if classes.dtype.kind not in "fO" or len(classes) <= min(_MOST_DISTINCT_SHARE * rows, _MOST_FRACTIONAL_LEVELS):
        return
    fraction = next(filter(_is_fractional, classes), None)
    if fraction is not None:
        raise ValueError(
            f"{name} holds continuous values, such as {fraction:g}: {len(classes):,} distinct ones in {rows:,} rows. "
            "Labels name groups; if these do, convert them to strings"
        )


def _is_fractional(label: Any) -> bool:
    return isinstance(label, float | np.floating | Decimal) and float(label) % 1 > 0


def sorted_places(labels: list[Any]) -> list[int]:
    """The order of distinct labels; by type first, where types do not compare."""
    try:
        return sorted(range(len(labels)), key=labels.__getitem__)
    except TypeError:
        return sorted(range(len(labels)), key=lambda at: _mixed_key(labels[at]))


def _mixed_key(label: Any) -> tuple[str, Any]:
    return ("", label) if isinstance(label, int | float) else (type(label).__name__, str(label))


def _is_native(labels: Any) -> bool:
    if type(labels) is not np.ndarray or labels.ndim != 1 or labels.dtype not in _NATIVE:
        return False
    return labels.flags.c_contiguous and labels.flags.aligned


def _sequence(labels: Any) -> NDArray[Any]:
    """NumPy would turn [1, "1"] into equal strings, and large integers beside a float into equal floats."""
    if labels and type(labels[0]) is int:
        with suppress(struct.error, TypeError):
            return np.frombuffer(struct.pack(f"{len(labels)}q", *labels), np.int64)
    kinds = set(map(type, labels))
    if kinds == {list}:
        return np.array(labels, object)
    if len(kinds) == 1 and issubclass(kinds.pop(), int | float | np.number):
        array = np.array(labels)
        if array.dtype.kind != "f" or not isinstance(labels[0], int):
            return array
    return objects(labels)


def _of_array(labels: Any, name: str) -> Labels:
    if np.ma.isMaskedArray(labels) and np.ma.is_masked(labels):
        _refuse_missing(np.ma.getmaskarray(labels), name)
    array = np.asarray(labels)
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.ndim != 1:
        raise ValueError(f"{name} must be 1-D, with one label per row, got shape {array.shape}")
    if array.dtype.kind in "iu" and np.can_cast(array.dtype, np.int64):
        return Labels(np.require(array, np.int32 if np.can_cast(array.dtype, np.int32) else np.int64, ["C", "A"]))
    if array.dtype.kind == "b":
        return Labels(array.astype(np.int32), np.array([False, True]))
    if array.dtype.kind in "SU" and array.itemsize:
        numbering = run(core.number_rows, np.ascontiguousarray(array).view(np.uint8), array.itemsize)
        return _ranked(Factors(numbering.codes, array[numbering.firsts]), name)
    try:
        factors = ArrayColumn(array).factors()
    except TypeError as error:
        raise TypeError(f"{name} must hold one number or string per row: {error}") from None
    if factors.distinct.dtype == object:
        return _ranked(factors, name)
    _check_complete(factors, name)
    return Labels(*factors)


def _ranked(factors: Factors, name: str) -> Labels:
    _check_complete(factors, name)
    labels = factors.distinct.tolist()
    if len(set(labels)) < len(labels):  # an Arrow dictionary may list a value twice
        return _of_array(factors.distinct[factors.codes], name)
    order = np.array(sorted_places(labels), np.intp)
    return Labels(np.argsort(order)[factors.codes], factors.distinct[order])


def _check_complete(factors: Factors, name: str) -> None:
    if factors.codes.min(initial=0) < 0:
        _refuse_missing(factors.codes < 0, name)


def _refuse_missing(missing: NDArray[np.bool_], name: str) -> NoReturn:
    raise ValueError(f"{name} has a missing label (NaN or None) at position {missing.argmax()}; drop or fill such rows")
