"""A checked table in blocks, and the passes that can be made over it."""

from collections.abc import Callable
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from covey import _covey_core as core
from covey._arrays import Floats, Integers, as_float64, as_matrix
from covey._frames import column_labels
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
        self._facts, self.lengths = facts, [fact.rows for fact in facts]
        self.firsts = np.cumsum([0, *self.lengths]).tolist()
        self.rows = self.firsts[-1]
        self.used = [number for number, rows in enumerate(self.lengths) if rows]
        if not self.used:
            raise ValueError("X has no rows")
        self.width, self.columns = facts[self.used[0]].width, facts[self.used[0]].columns
        self.dtype = np.result_type(*{facts[number].dtype for number in self.used})
        for number in self.used:
            if (facts[number].width, facts[number].columns) != (self.width, self.columns):
                raise ValueError(f"block {number} of X has other columns than block {self.used[0]}")
        self._weights, self.weighty = [None] * len(facts), self.lengths
        if sample_weight is not None:
            sample_weight = (
                np.broadcast_to(float(sample_weight), self.rows) if isinstance(sample_weight, Real) else sample_weight
            )
            self._weights = aligned(sample_weight, self.lengths, "sample_weight")
            self.weighty = compute([later(_count_weighty, number)(part) for number, part in enumerate(self._weights)])
            if not any(self.weighty):
                raise ValueError("sample_weight is zero for all rows")

    def task(self, number: int, step: Callable[..., Any], *inputs: Any) -> Any:
        """``step`` of one block and further, perhaps delayed, ``inputs``."""
        place = self.dtype, self._facts[number]._replace(columns=None), number, self.firsts[number]
        return later(_apply, step, place)(self._parts[number], self._weights[number], *inputs)

    def reduce(self, step: Callable[[Block], Any], merge: Callable[[list[Any]], Any]) -> Any:
        return compute(tree(merge, [self.task(number, step) for number in self.used]))

    def take(self, ranks: Integers, *, weighty: bool = True) -> Rows:
        """The rows at these sorted places: among those with weight, or else among all."""
        edges = np.cumsum([0, *(self.weighty if weighty else self.lengths)])
        parts = enumerate(np.split(ranks, np.searchsorted(ranks, edges[1:-1])))
        return stacked(compute([self.task(at, _take, part - edges[at], weighty) for at, part in parts if len(part)]))


class _Facts(NamedTuple):
    rows: int
    width: int = 0
    dtype: Any = None
    columns: list[Any] | None = None
    signature: Any = None


def _survey(metric: Any, number: int, part: Any) -> _Facts:
    if not len(part):
        return _Facts(0)
    with in_block(number):
        matrix = as_matrix(part, n_jobs=1)
        run(core.check_rows, matrix, metric)
    return _Facts(len(matrix), matrix.shape[1], matrix.dtype, column_labels(part), _signature(matrix))


def _signature(matrix: Floats) -> Floats:
    """Enough to notice that a block's rows are others, or in another order."""
    return np.asarray(abs(matrix[:: len(matrix) // 32 + 1]).sum(1, np.float64))


def _count_weighty(number: int, part: Any) -> int:
    with in_block(number):
        weights = as_float64(part, "sample_weight")
        if weights.ndim != 1:
            raise ValueError(f"sample_weight must be 1-D, got shape {weights.shape}")
        if weights.any():  # one block may weigh nothing
            core.check_weights(weights, len(weights))
    return int(np.count_nonzero(weights))


def _apply(step: Callable[..., Any], place: tuple[Any, _Facts, int, int], part: Any, weights: Any, *inputs: Any) -> Any:
    # Arrays arrive from other workers at any alignment.
    (dtype, facts, number, first_row), matrix = place, as_matrix(part, n_jobs=1, checked=False)
    if len(matrix) != facts.rows or not np.allclose(_signature(matrix), facts.signature, 1e-6, 0):
        raise ValueError(f"block {number} of X differs each time it is computed; call .persist() on X first")
    weights = None if weights is None else as_float64(weights, "sample_weight")
    return step(Block(matrix.astype(dtype, copy=False), weights, number, first_row), *inputs)


def _take(block: Block, ranks: Integers, weighty: bool) -> Rows:
    return rows_of(block, np.flatnonzero(block.weights)[ranks] if weighty and block.weights is not None else ranks)
