"""Turns labels of any kind into integers, without merging distinct ones."""

import struct
from contextlib import suppress
from numbers import Complex
from typing import Any, NamedTuple, NoReturn

import numpy as np
from numpy.typing import NDArray

from covey import _covey_core as core
from covey._arrays import Integers
from covey._frames import refuse_lazy, with_nulls
from covey._runtime import run

_NATIVE = (np.dtype(np.int32), np.dtype(np.int64))


class Labels(NamedTuple):
    """Integer labels as they stand, or else each label's place in the sorted ``classes``."""

    codes: Integers
    classes: NDArray[Any] | None = None

    def decode(self, codes: Integers) -> NDArray[Any]:
        return codes if self.classes is None else self.classes[codes]

    @property
    def noise(self) -> int | None:
        """The code of the label -1."""
        if self.classes is None:
            return -1
        return next((code for code, label in enumerate(self.classes.tolist()) if is_noise(label)), None)


def is_noise(label: Any) -> bool:
    return isinstance(label, Complex) and complex(label) == -1


def as_codes(labels: Any, name: str) -> Integers:
    """The integers alone, which saves a tenth of a small score's time."""
    return labels if _is_native(labels) else as_labels(labels, name).codes


def _is_native(labels: Any) -> bool:
    if type(labels) is not np.ndarray or labels.ndim != 1 or labels.dtype not in _NATIVE:
        return False
    return labels.flags.c_contiguous and labels.flags.aligned


def as_labels(labels: Any, name: str) -> Labels:
    if isinstance(labels, list | tuple):
        labels = _sequence(labels)
    if _is_native(labels):
        return Labels(labels)
    refuse_lazy(labels)
    labels = with_nulls(labels)
    if hasattr(labels, "factorize") and not (isinstance(labels.dtype, np.dtype) and labels.dtype.kind in "biu"):
        codes, distinct = labels.factorize()  # pandas, which marks missing labels with -1
        return _ranked(codes, np.asarray(distinct), name)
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
        codes, firsts = run(core.number_rows, np.ascontiguousarray(array).view(np.uint8), array.itemsize)
        return _ranked(codes, array[firsts], name)
    if array.dtype.kind in "OUSTV":
        values = array.tolist()
        try:
            places = {label: place for place, label in enumerate(dict.fromkeys(values))}
        except TypeError as error:
            raise TypeError(f"{name} must hold one number or string per row: {error}") from None
        codes = np.fromiter(map(places.__getitem__, values), np.int64, len(values))
        return _ranked(codes, np.fromiter(places, object), name)
    distinct = np.unique(array)
    if np.isnan(distinct).any():
        _refuse_missing(np.isnan(array), name)
    return Labels(np.searchsorted(distinct, array), distinct)


def sorted_places(labels: list[Any]) -> list[int]:
    """The order of distinct labels; by type first, where types do not compare."""
    try:
        return sorted(range(len(labels)), key=labels.__getitem__)
    except TypeError:
        return sorted(range(len(labels)), key=lambda at: _mixed_key(labels[at]))


def _mixed_key(label: Any) -> tuple[str, Any]:
    return ("", label) if isinstance(label, int | float) else (type(label).__name__, str(label))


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
    return np.fromiter(labels, object, len(labels))


def _ranked(codes: Integers, distinct: NDArray[Any], name: str) -> Labels:
    labels = distinct.tolist()
    missing = [label is None or type(label).__name__ == "NAType" or label != label for label in labels]
    if any(missing) or (len(codes) and codes.min() < 0):
        _refuse_missing(np.array([*missing, True])[codes], name)
    order = np.array(sorted_places(labels), np.intp)
    return Labels(np.argsort(order)[codes], distinct[order])


def _refuse_missing(missing: NDArray[np.bool_], name: str) -> NoReturn:
    raise ValueError(f"{name} has a missing label (NaN or None) at position {missing.argmax()}; drop or fill such rows")
