"""The silhouette of rows in blocks: each block adds its share of a row's distances to every cluster."""

from typing import Any, NamedTuple, Self

import numpy as np

from covey import _covey_core as core
from covey import _parameters as check
from covey._arrays import Floats, Integers
from covey._labels import as_labels, is_noise
from covey._runtime import run
from covey._space import bind_metric
from covey.dask._blocks import Block, Blocks
from covey.dask._graph import aligned, compute, later, shipped, tree
from covey.dask._tables import block_table, table_of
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
    metric: check.Metric = "euclidean",
    p: float = 2,
    noise: str = "zero",
    sample_size: int | None = None,
    random_state: check.Seed = None,
    n_jobs: int = 1,
) -> float:
    """:func:`covey.metrics.silhouette_score` of a Dask array or DataFrame.

    The exact score meets every block with every other. With ``sample_size``, that many rows are each measured against
    all rows, and the result is a :class:`SampledScore`: a float with an ``interval``. ``n_jobs`` is the threads of one
    task.
    """
    check.choice("noise", noise, ("zero", "drop", "cluster"))
    size = None if sample_size is None else check.integer("sample_size", sample_size, 2)
    blocks = Blocks(X, metric if callable(metric) else check.named_metric(metric, p))
    parts = aligned(labels, blocks.lengths, "labels")
    table = table_of([later(block_table, number, "labels")(parts[number], parts[number]) for number in blocks.used])
    kept = [at for at, label in enumerate(table.classes.tolist()) if noise == "cluster" or not is_noise(label)]
    if not 2 <= len(kept) < blocks.rows:
        raise ValueError(f"the score needs at least 2 clusters and fewer than rows, but the labels hold {len(kept)}")
    sizes, places = table.counts[kept], later(_places, table.classes[kept])()
    codes = {number: later(_encode)(parts[number], places) for number in blocks.used}
    counts = compute([later(_count_clustered)(part) for part in codes.values()])
    clustered, edges, most = sum(counts), np.cumsum([0, *counts]), max(_MAX_SUMS // len(sizes), 1)

    setting = shipped((metric, p, len(sizes), n_jobs))

    def queries(at: int, ranks: Any) -> Any:
        return blocks.task(blocks.used[at], _queries, codes[blocks.used[at]], ranks)

    def widths(asked: Any) -> Any:
        sums = [blocks.task(number, _sums, codes[number], asked, setting) for number in blocks.used]
        return later(_widths, sizes)(asked, tree(sum, sums))

    scale = clustered / blocks.rows if noise == "zero" else 1
    if size is None:
        # One batch at a time, since a scheduler would otherwise hold all blocks for the batches that wait.
        batches = (
            queries(at, slice(first, first + most))
            for at, count in enumerate(counts)
            for first in range(0, count, most)
        )
        return float(scale * sum(compute(later(np.sum)(widths(batch))) for batch in batches) / clustered)
    ranks = np.sort(
        np.random.default_rng(check.seed(random_state)).choice(clustered, min(size, clustered), replace=False)
    )
    found = []
    for batch in np.array_split(ranks, -(-len(ranks) // most)):
        shares = enumerate(np.split(batch, np.searchsorted(batch, edges[1:-1])))
        sample = compute(later(_stacked)([queries(at, share - edges[at]) for at, share in shares if len(share)]))
        found.append(compute(widths(shipped(sample))))
    score, interval = mean_width(np.concatenate(found), True, clustered, scale)
    return SampledScore(score).within(interval or (score, score))


def _places(classes: Any) -> dict[Any, int]:
    return {label: place for place, label in enumerate(classes.tolist())}


def _encode(part: Any, places: dict[Any, int]) -> Integers:
    """Each row's place among all clusters; -1 for noise."""
    labels = as_labels(part, "labels")
    distinct, inverse = np.unique(labels.codes, return_inverse=True)
    return np.array([places.get(label, -1) for label in labels.decode(distinct).tolist()])[inverse]


def _count_clustered(codes: Integers) -> int:
    return int(np.count_nonzero(codes >= 0))


def _queries(block: Block, codes: Integers, ranks: Any) -> _Queries:
    rows = np.flatnonzero(codes >= 0)[ranks]
    return _stacked([_Queries(block.matrix[rows], codes[rows], block.first_row + rows)])


def _stacked(parts: list[_Queries]) -> _Queries:
    matrix, codes, numbers = map(np.concatenate, zip(*parts, strict=True))
    order = np.argsort(codes, kind="stable")
    return _Queries(matrix[order], codes[order], numbers[order])


def _sums(block: Block, codes: Integers, queries: _Queries, setting: tuple[check.Metric, float, int, int]) -> Floats:
    (metric, p, clusters, n_jobs), present = setting, np.unique(codes[codes >= 0])
    sums = np.zeros((len(queries.codes), clusters))
    if len(present):
        # A query that lies in this block must stand for itself, to be at distance 0 from itself under any metric.
        matrix, places = np.concatenate([block.matrix, queries.matrix]), queries.numbers - block.first_row
        places = np.where((places >= 0) & (places < len(codes)), places, np.arange(len(codes), len(matrix)))
        local = np.concatenate([np.where(codes < 0, -1, present.searchsorted(codes)), np.full(len(places), -1)])
        asked = places.astype(np.uint32), queries.codes.astype(np.uint32)
        sums[:, present] = run(
            core.cluster_sums, matrix, local.astype(np.uint32), asked, bind_metric(metric, p, matrix), n_jobs=n_jobs
        )
    return sums


def _widths(sizes: Floats, queries: _Queries, sums: Floats) -> Floats:
    own, others, means = (np.arange(len(sums)), queries.codes), sizes[queries.codes] - 1, sums / sizes
    means[own] = np.inf
    a, b = sums[own] / np.maximum(others, 1), means.min(1)
    return np.asarray(np.divide(b - a, np.maximum(a, b), out=np.zeros(len(a)), where=(others > 0) & (a != b)))
