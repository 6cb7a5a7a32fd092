"""A checked table in blocks, and the passes that can be made over it."""

from collections.abc import Callable
from numbers import Real
from typing import Any, NamedTuple, NoReturn

import numpy as np
from numpy.typing import NDArray

from covey import _covey_core as core
from covey._input.frames import Frame, take_rows
from covey._input.metric import Metric
from covey._input.mixed import Coding, MixedTable, merged
from covey._input.numbers import read_floats
from covey._input.tables import Table, read_table, with_codings
from covey._runtime import run
from covey._types import Floats, Integers, Weights
from covey.dask._graph import aligned, compute, in_block, later, row_blocks, shipped, tree

# Rows of a block that are compared from pass to pass. Rows that are drawn or ordered anew differ nearly all.
_SIGNATURE_ROWS = 32
# A recomputed block may differ by the rounding of sums that were taken in another order.
_SIGNATURE_SLACK = 1e-6


class Block(NamedTuple):
    """Consecutive rows, as a task sees them."""

    matrix: Floats
    weights: Weights
    first_row: int
    # It has learned from all blocks.
    metric: core.Metric
    source: Any = None


class Rows(NamedTuple):
    """A few rows from any blocks."""

    matrix: Floats
    weights: NDArray[np.float64]
    # The user's own, block by block.
    sources: list[Any]


class _Survey(NamedTuple):
    """What the first pass finds in a block of X."""

    rows: int
    columns: int = 0
    dtype: Any = None
    names: list[Any] | None = None
    signature: Any = None
    learned: Any = None


class _WeightSurvey(NamedTuple):
    weighty_rows: int
    signature: Any = None


class _Expected(NamedTuple):
    """What a later pass must find in a block."""

    number: int
    first_row: int
    rows: int
    dtype: Any
    signature: Any
    weight_signature: Any


class Blocks:
    """Making one reads the data once, to check it and to count its rows. Empty blocks are left out of all passes."""

    def __init__(
        self, X: Any, metric: Metric, sample_weight: Any = None, n_jobs: int | None = None, *, lasting: bool = False
    ) -> None:
        if metric.native.takes_distances:
            raise ValueError("covey.dask takes rows, not metric='precomputed'")
        # Dask already runs a task on every core.
        self.n_jobs = 1 if n_jobs is None else n_jobs
        self._parts = row_blocks(X, "X", lasting=lasting)[0]
        if metric.native.takes_mixed_columns:
            metric = _with_codings_of(self._parts, metric)
        sent = shipped(metric)
        self._surveys = compute([later(_survey, number)(part, sent) for number, part in enumerate(self._parts)])
        self.lengths = [survey.rows for survey in self._surveys]
        self.firsts = np.cumsum([0, *self.lengths]).tolist()
        self.rows = self.firsts[-1]
        self.used = [number for number, rows in enumerate(self.lengths) if rows]
        self.sample = self._table_like_all(metric)
        self._metric = shipped(self.sample.metric)
        self._read_weights(sample_weight, lasting)

    def _table_like_all(self, metric: Metric) -> Table:
        """One row of zeros, with the columns and dtype of the blocks and the metric that they teach."""
        if not self.used:
            raise ValueError("X has no rows")
        surveys = [self._surveys[number] for number in self.used]
        for number, survey in zip(self.used, surveys, strict=True):
            if (survey.columns, survey.names) != (surveys[0].columns, surveys[0].names):
                raise ValueError(f"block {number} of X has other columns than block {self.used[0]}")
        if metric.native.must_learn:
            learned = [survey.learned for survey in surveys]
            metric = metric._replace(
                native=core.Metric(metric.native.name, **metric.native.keywords(), learned=learned)
            )
        dtype = np.result_type(*{survey.dtype for survey in surveys})
        return Table(np.zeros((1, surveys[0].columns), dtype), metric, surveys[0].names)

    def _read_weights(self, sample_weight: Any, lasting: bool) -> None:
        self._weights = [None] * len(self.lengths)
        self._weight_surveys = [_WeightSurvey(rows) for rows in self.lengths]
        if sample_weight is not None:
            if isinstance(sample_weight, Real):
                sample_weight = np.broadcast_to(float(sample_weight), self.rows)
            self._weights = aligned(sample_weight, self.lengths, "sample_weight", lasting=lasting)
            self._weight_surveys = compute([later(_survey_weights, at)(part) for at, part in enumerate(self._weights)])
        self.weighty = [survey.weighty_rows for survey in self._weight_surveys]
        if not any(self.weighty):
            raise ValueError("sample_weight is zero for all rows")

    def task(self, number: int, step: Callable[..., Any], *inputs: Any) -> Any:
        """``step`` of one block and further, perhaps delayed, ``inputs``."""
        expected = _Expected(
            number=number,
            first_row=self.firsts[number],
            rows=self.lengths[number],
            dtype=self.sample.matrix.dtype,
            signature=self._surveys[number].signature,
            weight_signature=self._weight_surveys[number].signature,
        )
        return later(_apply, step, expected)(self._parts[number], self._weights[number], self._metric, *inputs)

    def reduce(self, step: Callable[[Block], Any], merge: Callable[[list[Any]], Any]) -> Any:
        return compute(tree(merge, [self.task(number, step) for number in self.used]))

    def take(self, ranks: Integers, *, weighty: bool) -> Rows:
        """The rows at these sorted places: among those with weight, or else among all."""
        edges = np.cumsum([0, *(self.weighty if weighty else self.lengths)])
        shares = enumerate(np.split(ranks, np.searchsorted(ranks, edges[1:-1])))
        parts = compute([self.task(at, _take, share - edges[at], weighty) for at, share in shares if len(share)])
        matrices, weights, sources = zip(*parts, strict=True)
        return Rows(np.concatenate(matrices), np.concatenate(weights), list(sources))


class _Columns(NamedTuple):
    codings: list[Coding]
    weights: Any
    names: list[Any] | None


def _with_codings_of(parts: list[Any], metric: Metric) -> Metric:
    """A pass of its own, since the codes of categories must be known before any row is measured."""
    tasks = [later(_columns, metric, number)(part) for number, part in enumerate(parts)]
    found = compute(tree(_merge_columns, tasks))
    return metric if found is None else with_codings(metric, found.codings, found.weights)


def _columns(metric: Metric, number: int, part: Any) -> _Columns | None:
    if not len(part):
        return None
    with in_block(number):
        table = MixedTable(part, "X", metric.options, None)
        return _Columns(table.codings(), table.weights(metric.options), table.names)


def _merge_columns(parts: list[_Columns | None]) -> _Columns | None:
    found = [part for part in parts if part is not None]
    return found[0]._replace(codings=merged([part.codings for part in found], found[0].names)) if found else None


def _survey(number: int, part: Any, metric: Metric) -> _Survey:
    if not len(part):
        return _Survey(0)
    with in_block(number):
        table = read_table(part, metric, n_jobs=1)
        learned = run(metric.native.summarize, table.matrix, n_jobs=1, names=table.names)
    rows, columns = table.matrix.shape
    return _Survey(rows, columns, table.matrix.dtype, table.names, _signature(table.matrix), learned)


def _survey_weights(number: int, part: Any) -> _WeightSurvey:
    with in_block(number):
        weights = read_floats(part, "sample_weight")
        if weights.ndim != 1:
            raise ValueError(f"sample_weight must be 1-D, got shape {weights.shape}")
        if weights.any():  # one block may weigh nothing
            core.check_weights(weights, len(weights))
    return _WeightSurvey(int(np.count_nonzero(weights)), _weight_signature(weights))


def _signature(matrix: Floats) -> Floats:
    """Enough to notice that a block's rows are others, or in another order."""
    return np.asarray(np.nansum(abs(matrix[:: len(matrix) // _SIGNATURE_ROWS + 1]), 1, np.float64))


def _weight_signature(weights: Floats) -> Floats:
    """Of all weights, since most may be equal: the sum of each of some stretches."""
    starts = np.arange(0, len(weights), len(weights) // _SIGNATURE_ROWS + 1)
    return np.append(np.add.reduceat(weights, starts), _signature(weights[:, None]))


def _is_same(signature: Floats, expected: Floats) -> bool:
    return np.allclose(signature, expected, _SIGNATURE_SLACK, 0)


def refuse_changed(number: int, name: str) -> NoReturn:
    raise ValueError(f"block {number} of {name} differs each time it is computed; call .persist() on {name} first")


def _apply(step: Callable[..., Any], expected: _Expected, part: Any, weights: Any, metric: Metric, *inputs: Any) -> Any:
    table = read_table(part, metric, n_jobs=1)
    if len(table.matrix) != expected.rows or not _is_same(_signature(table.matrix), expected.signature):
        refuse_changed(expected.number, "X")
    if weights is not None:
        weights = read_floats(weights, "sample_weight")
        if len(weights) != expected.rows or not _is_same(_weight_signature(weights), expected.weight_signature):
            refuse_changed(expected.number, "sample_weight")
    matrix = table.matrix.astype(expected.dtype, copy=False)
    return step(Block(matrix, weights, expected.first_row, metric.native, table.source), *inputs)


def _take(block: Block, ranks: Integers, weighty: bool) -> tuple[Floats, Floats, Any]:
    places = np.flatnonzero(block.weights)[ranks] if weighty and block.weights is not None else ranks
    weights = np.ones(len(places)) if block.weights is None else block.weights[places]
    source = take_rows(block.source, places)
    return block.matrix[places], weights, source.native if isinstance(source, Frame) else source
