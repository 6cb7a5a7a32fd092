"""What a fitted model holds, declared so that a file can be written from it and checked against it."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np


class Part(NamedTuple):
    """One fitted attribute."""

    # Of an array: "f" for floats, "i" for integers, "O" for objects. Of anything else: its type.
    kind: str | type
    # Parts that name the same dimension agree in it.
    shape: tuple[str, ...] = ()
    # For an integer: the dimension that it is. For an array of them: the one that its entries are places in.
    counts: str | None = None
    least: float = 0
    optional: bool = False


def check_state(parts: Mapping[str, Part], state: Mapping[str, Any], sizes: dict[str, int]) -> None:
    """Raises ``ValueError`` unless the attributes agree with their declarations, each other and the known ``sizes``."""
    present = {name: part for name, part in parts.items() if name in state or not part.optional}
    for name, part in present.items():
        for dimension, size in _sizes(name, part, state[name]).items():
            if sizes.setdefault(dimension, size) != size:
                raise ValueError(f"{name} has {size} {dimension}, but another part has {sizes[dimension]}")
    for name, part in present.items():
        if part.kind == "i" and state[name].size:
            limit = sizes.get(part.counts or "", math.inf)
            if not part.least <= state[name].min() <= state[name].max() < limit:
                raise ValueError(f"{name} has an entry that is out of range")


def _sizes(name: str, part: Part, value: Any) -> dict[str, int]:
    if isinstance(part.kind, type):
        is_number = part.kind in (int, float)
        if not isinstance(value, part.kind) or (is_number and not part.least <= value < math.inf):  # type: ignore[operator]
            raise ValueError(f"{name} is no valid {part.kind.__name__}")
        return {part.counts: int(value)} if part.counts else {}  # type: ignore[call-overload]
    if not isinstance(value, np.ndarray) or value.dtype.kind != part.kind or value.ndim != len(part.shape):
        raise ValueError(f"{name} is not the kind of array that it should be")
    return dict(zip(part.shape, value.shape, strict=True))
