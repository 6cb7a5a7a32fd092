"""Dask collections as lists of delayed blocks of rows."""

import operator
from collections.abc import Callable, Iterator, Sequence, Sized
from contextlib import contextmanager
from functools import partial
from itertools import pairwise
from typing import Any

import dask
import dask.array as da
import numpy as np

from covey._frames import refuse_lazy, with_nulls

_FAN_IN = 8


def later(function: Callable[..., Any], *fixed: Any) -> Any:
    """``function`` as a task. Dask does not search the ``fixed`` arguments for collections."""
    return dask.delayed(partial(function, *fixed), pure=False)


def shipped(value: Any) -> Any:
    """``value`` as a task, which travels once to each worker that needs it."""
    return later(operator.getitem, [value], 0)()


def compute(tasks: Any) -> Any:
    # The collections' own graphs were optimised when they were cut into blocks.
    return dask.compute(tasks, optimize_graph=False)[0]


def tree(merge: Callable[[list[Any]], Any], tasks: list[Any]) -> Any:
    """Merges in a fixed order, so the result does not depend on which worker finishes first."""
    while len(tasks) > 1:
        tasks = [later(merge)(tasks[at : at + _FAN_IN]) for at in range(0, len(tasks), _FAN_IN)]
    return tasks[0]


def row_blocks(data: Any, name: str) -> tuple[list[Any], list[Any]]:
    """The blocks of a collection, or of data in memory as one block, and their lengths; NaN where unknown."""
    if not dask.is_dask_collection(data):
        refuse_lazy(data)
        if not isinstance(data, Sized) or isinstance(data, str) or getattr(data, "ndim", 1) == 0:
            raise TypeError(f"{name} must have an entry for each row, got {data!r:.40}; for a column, pass the column")
        return [shipped(data)], [len(data)]
    if not hasattr(data, "to_delayed"):
        raise TypeError(f"{name} must be a Dask array, DataFrame or Series, got {type(data).__name__}")
    if not isinstance(data, da.Array):
        # Rows are paired by position, from pass to pass and between columns, and a shuffle leaves them in any order.
        steps = [type(step).__name__ for step in data.optimize(fuse=False).expr.walk()]
        if any("Shuffle" in step or "HashJoin" in step for step in steps):
            raise ValueError(
                f"{name} comes from a shuffle (such as set_index or merge), which orders its rows anew each time it is "
                "computed; first call .persist() on the whole frame, or write it to Parquet"
            )
        blocks = data.to_delayed()
        return blocks, [np.nan] * len(blocks)
    if data.ndim not in (1, 2):
        raise ValueError(f"{name} must have rows and at most one more axis, got shape {data.shape}")
    lines = data.to_delayed().reshape(data.numblocks[0], -1)
    return [line[0] if len(line) == 1 else later(np.hstack)(list(line)) for line in lines], list(data.chunks[0])


def known(blocks: list[Any], lengths: list[Any]) -> list[int]:
    return list(compute([later(len)(block) for block in blocks]) if np.isnan(lengths).any() else lengths)


def aligned(data: Any, lengths: Sequence[int], name: str, against: str = "X") -> list[Any]:
    """One value per row, cut into blocks of these ``lengths`` however it was cut before."""
    if not dask.is_dask_collection(data):
        data = (
            data if hasattr(data, "iloc") or isinstance(data, list | tuple | str) else np.asanyarray(with_nulls(data))
        )
    blocks, own = row_blocks(data, name)
    edges, wanted = (np.cumsum([0, *sizes]) for sizes in (known(blocks, own), lengths))
    if edges[-1] != wanted[-1]:
        raise ValueError(f"{name} has {edges[-1]} entries, but {against} has {wanted[-1]} rows")
    spans = list(pairwise(wanted))
    if not dask.is_dask_collection(data):
        return [shipped(_cut(start, end, data)) for start, end in spans]
    if np.array_equal(edges, wanted):
        return blocks
    recut = []
    for start, end in spans:
        first = min(int(np.searchsorted(edges, start, "right")) - 1, len(blocks) - 1)
        sources = range(first, max(int(np.searchsorted(edges, end)), first + 1))
        pieces = [later(_cut, max(start - edges[at], 0), end - edges[at])(blocks[at]) for at in sources]
        recut.append(pieces[0] if len(pieces) == 1 else later(joined)(pieces))
    return recut


def _cut(start: int, end: int, values: Any) -> Any:
    return getattr(values, "iloc", values)[start:end]


def joined(pieces: Sequence[Any]) -> Any:
    """Joins labels without turning numbers into strings, or large integers into floats."""
    arrays = [np.asarray(piece) for piece in pieces if len(piece)] or [np.asarray(pieces[0])]
    return np.concatenate(arrays, dtype=None if len({array.dtype.kind for array in arrays}) == 1 else object)


@contextmanager
def in_block(number: int) -> Iterator[None]:
    """Adds the block to a message, whose rows count from the block's start."""
    try:
        yield
    except (TypeError, ValueError) as error:
        raise (TypeError if isinstance(error, TypeError) else ValueError)(f"block {number}: {error}") from None
