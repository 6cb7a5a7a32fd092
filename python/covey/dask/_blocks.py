"""A checked table in blocks, and the passes that can be made over it."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from covey import _covey_core as core
from covey._arrays import Floats, Integers, as_float64, as_matrix, column_labels, finite
from covey._runtime import run
from covey.dask._graph import aligned, compute, in_block, later, row_blocks, tree


class Block(NamedTuple):
    """Consecutive rows, as a task sees them."""

    matrix: Floats
    weights: NDArray[np.float64] | None
    number: int
    first_row: int


class Rows(NamedTuple):
    """A few rows from any blocks."""

    matrix: Floats
    weights: NDArray[np.float64]
    numbers: Integers

    def at(self, places: Any) -> "Rows":
        return Rows(self.matrix[places], self.weights[places], self.numbers[places])


def stacked(parts: list[Rows]) -> Rows:
    return Rows(*map(np.concatenate, zip(*parts, strict=True)))


def rows_of(block: Block, places: Integers) -> Rows:
    weights = np.ones(len(places)) if block.weights is None else block.weights[places]
    return Rows(block.matrix[places], weights, block.first_row + places)


class Blocks:
    """Making one reads the data once, to check it and to count its rows. Empty blocks are left out of all passes."""

    def __init__(self, X: Any, metric: Any, sample_weight: Any = None, n_jobs: int | None = None) -> None:
        if not callable(metric) and metric[0] == "precomputed":
            raise ValueError("covey.dask takes rows, not metric='precomputed'")
        # Dask already runs a task on every core.
        self.n_jobs = 1 if n_jobs is None else n_jobs
        self._parts = row_blocks(X, "X")[0]
        facts = compute([later(_survey, metric, number)(part) for number, part in enumerate(self._parts)])
        self.lengths = [rows for rows, _, _ in facts]
        self.firsts = np.cumsum([0, *self.lengths]).tolist()
        self.rows = self.firsts[-1]
        self.used = [number for number, rows in enumerate(self.lengths) if rows]
        if not self.used:
            raise ValueError("X has no rows")
        _, example, self.columns = facts[self.used[0]]
        self.width, self.dtype = example.shape[1], np.result_type(*(facts[number][1] for number in self.used))
        for number in self.used:
            if (facts[number][1].shape[1], facts[number][2]) != (self.width, self.columns):
                raise ValueError(f"block {number} of X has other columns than block {self.used[0]}")
        self._weights, self.weighty = [None] * len(facts), self.lengths
        if sample_weight is not None:
            self._weights = aligned(sample_weight, self.lengths, "sample_weight")
            self.weighty = compute([later(_count_weighty, number)(part) for number, part in enumerate(self._weights)])
            if not any(self.weighty):
                raise ValueError("sample_weight is zero for all rows")

    def task(self, number: int, step: Callable[..., Any], *inputs: Any) -> Any:
        """``step`` of one block and further, perhaps delayed, ``inputs``."""
        place = self.dtype, number, self.firsts[number]
        return later(_apply, step, place)(self._parts[number], self._weights[number], *inputs)

    def reduce(self, step: Callable[[Block], Any], merge: Callable[[list[Any]], Any]) -> Any:
        return compute(tree(merge, [self.task(number, step) for number in self.used]))

    def take(self, ranks: Integers, *, weighty: bool = True) -> Rows:
        """The rows at these sorted places: among those with weight, or else among all."""
        edges = np.cumsum([0, *(self.weighty if weighty else self.lengths)])
        parts = enumerate(np.split(ranks, np.searchsorted(ranks, edges[1:-1])))
        return stacked(compute([self.task(at, _take, part - edges[at], weighty) for at, part in parts if len(part)]))


def _survey(metric: Any, number: int, part: Any) -> tuple[int, Any, list[Any] | None]:
    if not len(part):
        return 0, None, None
    with in_block(number):
        matrix = as_matrix(part, n_jobs=1)
        if callable(metric) or metric[0] not in ("haversine", "great_circle"):
            finite(matrix, n_jobs=1)
        else:
            run(core.coordinates, matrix, metric, 0.0)
    return len(matrix), matrix[:0].copy(), column_labels(part)


def _count_weighty(number: int, part: Any) -> int:
    with in_block(number):
        weights = as_float64(part, "sample_weight")
        if weights.ndim != 1:
            raise ValueError(f"sample_weight must be 1-D, got shape {weights.shape}")
        if weights.any():  # one block may weigh nothing
            core.check_weights(weights, len(weights))
    return int(np.count_nonzero(weights))


def _apply(step: Callable[..., Any], place: tuple[Any, int, int], part: Any, weights: Any, *inputs: Any) -> Any:
    # Arrays arrive from other workers at any alignment.
    matrix = as_matrix(part, n_jobs=1, checked=False).astype(place[0], copy=False)
    return step(Block(matrix, None if weights is None else as_float64(weights, "sample_weight"), *place[1:]), *inputs)


def _take(block: Block, ranks: Integers, weighty: bool) -> Rows:
    return rows_of(block, np.flatnonzero(block.weights)[ranks] if weighty and block.weights is not None else ranks)
