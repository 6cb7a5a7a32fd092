"""Agreement between labellings in blocks, from contingency tables that merge."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from covey import _covey_core as core
from covey._input.labels import read_keys, refuse_continuous
from covey._input.numbers import holds_whole_weights, read_weights
from covey._runtime import run
from covey.dask._graph import aligned, compute, in_block, joined, known, later, row_blocks, tree
from covey.dask._pairing import check_indexes
from covey.metrics._agreement import adjusted_rand_of
from covey.metrics._contingency import Table, confusion_of, count_pairs


class Counted(NamedTuple):
    table: Table
    # By the weights as they were computed, since a collection may declare another dtype.
    is_whole: bool


def adjusted_rand_score(labels_true: Any, labels_pred: Any) -> float:
    """:func:`covey.metrics.adjusted_rand_score` of Dask arrays or Series, which may be chunked differently."""
    table = _count(labels_true, labels_pred, None, "labels").table
    counts = table.counts if len(table.counts) else None
    return adjusted_rand_of(run(core.pair_counts, table.rows, table.columns, counts))


def confusion_matrix(
    y_true: Any, y_pred: Any, *, labels: Any = None, sample_weight: Any = None, normalize: str | None = None
) -> NDArray[Any]:
    """:func:`covey.metrics.confusion_matrix` of Dask arrays or Series, which may be chunked differently."""
    table, is_whole = _count(y_true, y_pred, sample_weight, "y")
    if len(table.counts) and not table.counts.any():
        raise ValueError("sample_weight is zero for all rows")
    return confusion_of(table, labels, normalize, is_whole)


def _count(true: Any, pred: Any, weights: Any, prefix: str) -> Counted:
    sides = {f"{prefix}_true": true, f"{prefix}_pred": pred}
    check_indexes(**sides, sample_weight=weights)
    leader = max(sides, key=lambda name: getattr(sides[name], "npartitions", 0))
    lengths = known(*row_blocks(sides[leader], leader))
    columns = [aligned(side, lengths, name, leader) for name, side in sides.items()]
    columns.append([None] * len(lengths) if weights is None else aligned(weights, lengths, "sample_weight", leader))
    blocks = enumerate(zip(*columns, strict=True))
    counted = merged_counts([later(count_block, number, list(sides))(*parts) for number, parts in blocks])
    for (name, side), classes in zip(sides.items(), (counted.table.classes, counted.table.clusters), strict=True):
        check_classes(side, classes, sum(lengths), name)
    return counted


def check_classes(labels: Any, classes: NDArray[Any], rows: int, name: str) -> None:
    """For all blocks together, since a small one cannot tell."""
    if str(getattr(labels, "dtype", "")) != "category":
        refuse_continuous(classes, rows, name)


def merged_counts(blocks: list[Any]) -> Counted:
    return Counted(*compute(tree(_merge, blocks)))


def count_block(number: int, names: list[str], true: Any, pred: Any, weights: Any = None) -> Counted:
    with in_block(number):
        table = _weighed(true, pred, names, weights)
        return Counted(table, not len(table.counts) or holds_whole_weights(weights))


def _weighed(true: Any, pred: Any, names: list[str], sample_weight: Any) -> Table:
    left = read_keys(true, names[0])
    right = read_keys(pred, names[1])
    weights = read_weights(sample_weight, len(left.codes))
    if weights is None or weights.any():
        return count_pairs(left, right, weights, n_jobs=1)
    table = count_pairs(left, right, None, n_jobs=1)  # one block may weigh nothing, and its labels still count
    return table._replace(counts=0 * table.counts)


def _merge(parts: list[Counted]) -> Counted:
    tables = [part.table for part in parts]
    true = joined([table.classes[table.rows] for table in tables])
    pred = joined([table.clusters[table.columns] for table in tables])
    counts = np.concatenate([table.counts for table in tables])
    return Counted(_weighed(true, pred, ["labels", "labels"], counts), all(part.is_whole for part in parts))
