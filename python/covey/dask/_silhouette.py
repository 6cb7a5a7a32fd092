"""The silhouette of rows in blocks: each block adds its share of a row's distances to every cluster."""

import zlib
from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np

from covey import _covey_core as core
from covey import _parameters as check
from covey._input.labels import is_no_cluster, read_keys
from covey._input.metric import MetricLike, read_metric
from covey._runtime import run
from covey._types import Floats, Integers
from covey.dask._blocks import Block, Blocks, refuse_changed
from covey.dask._graph import aligned, compute, later, shipped, tree
from covey.dask._pairing import check_indexes
from covey.dask._tables import check_classes, count_block, merged_counts
from covey.metrics._silhouette import mean_width

# Sums that one task holds, a row's for each cluster.
_MAX_SUMS = 2**22


class SampledScore(float):
    """A mean width from a sample. ``interval`` is a 95% confidence interval for the exact one."""

    interval: tuple[float, float]

    def within(self, interval: tuple[float, float]) -> Self:
        self.interval = interval
        return self


class _Queries(NamedTuple):
    """Rows whose widths are wanted, sorted by cluster."""

    matrix: Floats
    codes: Integers
    numbers: Integers


def silhouette_score(
    X: Any,
    labels: Any,
    *,
    metric: MetricLike = "euclidean",
    noise: str = "zero",
    sample_size: int | None = None,
    random_state: check.Seed = None,
    n_jobs: int = 1,
    **parameters: Any,
) -> float:
    """:func:`covey.metrics.silhouette_score` of a Dask array or DataFrame.

    The exact score meets every block with every other. With ``sample_size``, that many rows are each measured against
    all rows, and the result is a :class:`SampledScore`: a float with an ``interval``. ``n_jobs`` is the threads of one
    task. Other keywords go to the metric.
    """
    check.choice("noise", noise, ("zero", "drop", "cluster"))
    size = None if sample_size is None else check.integer("sample_size", sample_size, 2)
    check_indexes(X=X, labels=labels)
    clustering = _Clustering(Blocks(X, read_metric(metric, parameters), n_jobs=n_jobs), labels, noise)
    clustered = sum(clustering.counts)
    scale = clustered / clustering.blocks.rows if noise == "zero" else 1
    if size is None:
        # One batch at a time, since a scheduler would otherwise hold all blocks for the batches that wait.
        total = sum(compute(later(np.sum)(clustering.widths(batch))) for batch in clustering.all_queries())
        return float(scale * total / clustered)
    ranks = np.random.default_rng(check.seed(random_state)).choice(clustered, min(size, clustered), replace=False)
    widths = [compute(clustering.widths(batch)) for batch in clustering.queries_at(np.sort(ranks))]
    score, interval = mean_width(np.concatenate(widths), True, clustered, scale)
    return SampledScore(score).within(interval or (score, score))


class _Clustering:
    """Blocks with their rows' clusters. A rank is a row's place among those that are in a cluster."""

    def __init__(self, blocks: Blocks, labels: Any, noise: str) -> None:
        self.blocks = blocks
        parts = aligned(labels, blocks.lengths, "labels")
        table = merged_counts(
            [later(count_block, at, ["labels"] * 2)(parts[at], parts[at]) for at in blocks.used]
        ).table
        check_classes(labels, table.classes, blocks.rows, "labels")
        kept = [at for at, label in enumerate(table.classes) if noise == "cluster" or not is_no_cluster(label)]
        if not 2 <= len(kept) < blocks.rows:
            raise ValueError(
                f"the score needs at least 2 clusters and fewer than rows, but the labels hold {len(kept)}"
            )
        self._sizes = table.counts[kept]
        self._batch_rows = max(_MAX_SUMS // len(kept), 1)

        places = later(_places, table.classes[kept])()
        codes = [later(_encode)(parts[number], places) for number in blocks.used]
        self.counts, checksums = zip(*compute([later(_tally)(part) for part in codes]), strict=True)
        if sum(self.counts) != self._sizes.sum():
            refuse_changed(blocks.used[0], "labels")
        checks = zip(blocks.used, checksums, codes, strict=True)
        self._codes = {number: later(_unchanged, number, checksum)(part) for number, checksum, part in checks}

    def _queries(self, number: int, ranks: Any) -> Any:
        return self.blocks.task(number, _queries, self._codes[number], ranks)

    def all_queries(self) -> Iterator[Any]:
        for number, count in zip(self.blocks.used, self.counts, strict=True):
            for first in range(0, count, self._batch_rows):
                yield self._queries(number, slice(first, first + self._batch_rows))

    def queries_at(self, ranks: Integers) -> Iterator[Any]:
        edges = np.cumsum([0, *self.counts])
        for batch in np.array_split(ranks, -(-len(ranks) // self._batch_rows)):
            shares = enumerate(np.split(batch, np.searchsorted(batch, edges[1:-1])))
            parts = [self._queries(self.blocks.used[at], share - edges[at]) for at, share in shares if len(share)]
            yield shipped(compute(later(_stacked)(parts)))

    def widths(self, queries: Any) -> Any:
        step = partial(_sums, len(self._sizes), self.blocks.n_jobs)
        sums = [self.blocks.task(number, step, codes, queries) for number, codes in self._codes.items()]
        return later(_widths, self._sizes)(queries, tree(sum, sums))


def _places(classes: Any) -> dict[Any, int]:
    return {label: place for place, label in enumerate(classes.tolist())}


def _encode(part: Any, places: dict[Any, int]) -> Integers:
    """Each row's place among all clusters; -1 for noise."""
    labels = read_keys(part, "labels")
    distinct, inverse = np.unique(labels.codes, return_inverse=True)
    return np.array([places.get(label, -1) for label in labels.decode(distinct).tolist()])[inverse]


def _tally(codes: Integers) -> tuple[int, int]:
    """The rows in clusters, and a checksum of all."""
    return int(np.count_nonzero(codes >= 0)), zlib.crc32(codes.data)


def _unchanged(number: int, checksum: int, codes: Integers) -> Integers:
    if zlib.crc32(codes.data) != checksum:
        refuse_changed(number, "labels")
    return codes


def _queries(block: Block, codes: Integers, ranks: Any) -> _Queries:
    rows = np.flatnonzero(codes >= 0)[ranks]
    return _stacked([_Queries(block.matrix[rows], codes[rows], block.first_row + rows)])


def _stacked(parts: list[_Queries]) -> _Queries:
    matrix, codes, numbers = map(np.concatenate, zip(*parts, strict=True))
    order = np.argsort(codes, kind="stable")
    return _Queries(matrix[order], codes[order], numbers[order])


def _sums(clusters: int, n_jobs: int, block: Block, codes: Integers, queries: _Queries) -> Floats:
    """Each query's summed distance to this block's rows of each cluster."""
    sums = np.zeros((len(queries.codes), clusters))
    present = np.unique(codes[codes >= 0])
    if not len(present):
        return sums
    matrix = np.concatenate([block.matrix, queries.matrix])
    # A query that lies in this block must stand for itself, to be at distance 0 from itself under any metric.
    places = queries.numbers - block.first_row
    places = np.where((places >= 0) & (places < len(codes)), places, np.arange(len(codes), len(matrix)))
    local_codes = np.concatenate([np.where(codes < 0, -1, present.searchsorted(codes)), np.full(len(places), -1)])
    arrays = [values.astype(np.uint32) for values in (local_codes, places, queries.codes)]
    sums[:, present] = run(core.cluster_sums, block.metric, matrix, *arrays, n_jobs=n_jobs)
    return sums


def _widths(sizes: Floats, queries: _Queries, sums: Floats) -> Floats:
    return core.silhouette_widths(sums.copy(), queries.codes.astype(np.uint32), sizes.copy())
