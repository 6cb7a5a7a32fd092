"""Cuts space into boxes of about equal load, each with a halo of the rows around it."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from covey._types import Floats, Integers

# A cut whose larger side keeps more than this share of the load copies more than it divides.
_WORTHWHILE = 0.85


class Cut(NamedTuple):
    """Rows below ``value`` on ``axis`` belong to the left. A side is a further cut, or a cell's number."""

    axis: int
    value: float
    left: "Cut | int"
    right: "Cut | int"


def _sides(values: Floats, value: float | Floats, halo: float) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    offsets = values - value
    return offsets <= halo, offsets >= -halo


def plan(sample: Floats, halo: float, load: float) -> tuple[Cut | int, int]:
    """Cuts that leave about ``load`` of the ``sample``'s rows in a cell and its halo, and the number of cells."""
    cells = 0

    def cut(rows: Floats, own: NDArray[np.bool_]) -> Cut | int:
        nonlocal cells
        if len(rows) > load and own.any():
            middles = np.median(rows[own], axis=0)
            loads = np.maximum(*(side.sum(0) for side in _sides(rows, middles, halo)))
            axis = int(loads.argmin())
            if loads[axis] <= _WORTHWHILE * len(rows):
                (left, right), below = _sides(rows[:, axis], middles[axis], halo), rows[:, axis] < middles[axis]
                return Cut(
                    axis, middles[axis], cut(rows[left], (own & below)[left]), cut(rows[right], (own & ~below)[right])
                )
        cells += 1
        return cells - 1

    return cut(sample, np.ones(len(sample), bool)), cells


def route(cuts: Cut | int, coordinates: Floats, halo: float) -> tuple[Integers, Integers, NDArray[np.bool_]]:
    """For each copy of a row: the row, its cell, and whether it lies in the cell itself and not in the halo."""

    def visit(node: Cut | int, rows: Integers, own: NDArray[np.bool_]) -> Iterator[tuple[NDArray[Any], ...]]:
        if isinstance(node, int):
            yield rows, np.full(len(rows), node, np.int32), own
        elif len(rows):
            values = coordinates[rows, node.axis]
            (left, right), below = _sides(values, node.value, halo), values < node.value
            yield from visit(node.left, rows[left], (own & below)[left])
            yield from visit(node.right, rows[right], (own & ~below)[right])

    copies = visit(cuts, np.arange(len(coordinates)), np.ones(len(coordinates), bool))
    rows, cells, own = map(np.concatenate, zip(*copies, strict=True))
    return rows, cells, own
