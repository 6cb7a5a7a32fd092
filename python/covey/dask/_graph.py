"""Dask collections as lists of delayed blocks of rows."""

import operator
import re
from collections.abc import Callable, Iterator, Sequence, Sized
from contextlib import contextmanager
from functools import partial
from itertools import pairwise
from typing import Any

import dask
import dask.array as da
import numpy as np
import pandas as pd
from dask.utils import key_split

from covey._input.columns import Column, objects
from covey._input.frames import coordinates, only_column, refuse_lazy
from covey._input.numbers import refuse_masked
from covey._text import quoted

# Answers that one task merges: few enough to hold at once, and enough to keep the tree shallow.
_FAN_IN = 8
# The names of the inner tasks of Dask's ways to shuffle a frame. A persisted result has none of them.
_SHUFFLE_TASKS = re.compile(r"zpartd|shuffle-transfer|hash-join-transfer|(group|split)-\w*shuffle")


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


def row_blocks(data: Any, name: str, *, lasting: bool = False) -> tuple[list[Any], list[Any]]:
    """The blocks of a collection, or of data in memory as one block, and their lengths; NaN where unknown.

    ``lasting`` blocks are for a lazy result. They are not optimised, since that would let go of persisted input and
    join a frame's partitions.
    """
    if hasattr(data, "dims") and dask.is_dask_collection(data):  # an xarray
        blocks, lengths = row_blocks(data.data, name, lasting=lasting)
        if data.ndim == 2 and (columns := coordinates(data, 1)) is not None:
            blocks = [later(_with_names, columns, name)(block) for block in blocks]
        return blocks, lengths
    if not dask.is_dask_collection(data):
        refuse_lazy(data)
        if not isinstance(data, Sized) or isinstance(data, str) or getattr(data, "ndim", 1) == 0:
            raise TypeError(
                f"{name} must have an entry for each row, got {quoted(data)}; for a column, pass the column"
            )
        return [shipped(data)], [len(data)]
    if not hasattr(data, "to_delayed"):
        raise TypeError(f"{name} must be a Dask array, DataFrame or Series, got {type(data).__name__}")
    if not isinstance(data, da.Array):
        blocks = data.simplify().to_delayed(optimize_graph=not lasting)
        _refuse_shuffled(blocks[0], name)
        return blocks, [np.nan] * len(blocks)
    if data.ndim not in (1, 2):
        raise ValueError(f"{name} must have rows and at most one more axis, got shape {data.shape}")
    lines = data.to_delayed(optimize_graph=not lasting).reshape(data.numblocks[0], -1)
    _refuse_shuffled(lines[0, 0], name)
    return [line[0] if len(line) == 1 else later(_side_by_side)(list(line)) for line in lines], list(data.chunks[0])


def _refuse_shuffled(block: Any, name: str) -> None:
    """Rows are paired by position, from pass to pass and between columns, and a shuffle leaves them in any order."""
    if any(map(_SHUFFLE_TASKS.search, set(map(key_split, block.__dask_graph__())))):
        raise ValueError(
            f"{name} comes from a shuffle (such as set_index or merge), which orders its rows anew each time it is "
            "computed; first call .persist() on the whole frame, or write it to Parquet"
        )


def _with_names(columns: pd.Index, name: str, block: Any) -> pd.DataFrame:
    refuse_masked(block, name)
    return pd.DataFrame(block, columns=columns, copy=False)


def _side_by_side(chunks: list[Any]) -> Any:
    return np.ma.hstack(chunks) if any(map(np.ma.isMaskedArray, chunks)) else np.hstack(chunks)


def known(blocks: list[Any], lengths: list[Any]) -> list[int]:
    return list(compute([later(len)(block) for block in blocks]) if np.isnan(lengths).any() else lengths)


def aligned(data: Any, lengths: Sequence[int], name: str, against: str = "X", *, lasting: bool = False) -> list[Any]:
    """One value per row, cut into blocks of these ``lengths`` however it was cut before."""
    if not dask.is_dask_collection(data) and isinstance(column := only_column(data), Column) and column.index is None:
        data = column.array()
    blocks, own = row_blocks(data, name, lasting=lasting)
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
        recut.append(pieces[0] if len(pieces) == 1 else later(_joined_pieces, name)(pieces))
    return recut


def _cut(start: int, end: int, values: Any) -> Any:
    return getattr(values, "iloc", values)[start:end]


def _joined_pieces(name: str, pieces: list[Any]) -> Any:
    for piece in pieces:
        refuse_masked(piece, name)
    return joined(pieces)


def joined(pieces: Sequence[Any]) -> Any:
    """Joins labels without turning numbers into strings, or large integers into floats."""
    arrays = [_as_array(piece) for piece in pieces if len(piece)] or [_as_array(pieces[0])]
    return np.concatenate(arrays, dtype=None if len({array.dtype.kind for array in arrays}) == 1 else object)


def _as_array(piece: Any) -> Any:
    column = only_column(piece)
    if not isinstance(column, Column):
        return np.asarray(piece)
    return objects(piece) if column.is_zoned else column.array()


@contextmanager
def in_block(number: int) -> Iterator[None]:
    """Adds the block to a message, whose rows count from the block's start."""
    try:
        yield
    except (TypeError, ValueError) as error:
        raise (TypeError if isinstance(error, TypeError) else ValueError)(f"block {number}: {error}") from None
