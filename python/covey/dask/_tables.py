"""Agreement between labellings in blocks, from contingency tables that merge."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from covey import _covey_core as core
from covey._arrays import as_float64
from covey._runtime import run
from covey.dask._graph import aligned, compute, in_block, joined, known, later, row_blocks, tree
from covey.metrics._agreement import adjusted_rand_of
from covey.metrics._contingency import Table, confusion_of, tabulate


def adjusted_rand_score(labels_true: Any, labels_pred: Any) -> float:
    """:func:`covey.metrics.adjusted_rand_score` of Dask arrays or Series, which may be chunked differently."""
    table = _tabulate(labels_true, labels_pred, None, "labels")
    counts = table.counts if len(table.counts) else None
    return adjusted_rand_of(run(core.pair_counts, (table.rows, table.columns, counts)))


def confusion_matrix(
    y_true: Any, y_pred: Any, *, labels: Any = None, sample_weight: Any = None, normalize: str | None = None
) -> NDArray[Any]:
    """:func:`covey.metrics.confusion_matrix` of Dask arrays or Series, which may be chunked differently."""
    kind = (
        "i"
        if sample_weight is None
        else (sample_weight if hasattr(sample_weight, "dtype") else np.asarray(sample_weight)).dtype.kind
    )
    table = _tabulate(y_true, y_pred, sample_weight, "y")
    if len(table.counts) and not table.counts.any():
        raise ValueError("sample_weight is zero for all rows")
    return confusion_of(table, labels, normalize, kind in "biu")


def _tabulate(true: Any, pred: Any, weights: Any, prefix: str) -> Table:
    sides = [(true, f"{prefix}_true"), (pred, f"{prefix}_pred")]
    leading, name = max(sides, key=lambda side: getattr(side[0], "npartitions", 0))
    lengths = known(*row_blocks(leading, name))
    columns = [aligned(side, lengths, own_name, name) for side, own_name in sides]
    columns.append([None] * len(lengths) if weights is None else aligned(weights, lengths, "sample_weight", name))
    return table_of(
        [later(block_table, number, prefix)(*parts) for number, parts in enumerate(zip(*columns, strict=True))]
    )


def table_of(tables: list[Any]) -> Table:
    return Table(*compute(tree(_merge, tables)))


def block_table(number: int, prefix: str, true: Any, pred: Any, weights: Any = None) -> Table:
    with in_block(number):
        return _weighed(true, pred, prefix, None if weights is None else as_float64(weights, "sample_weight"))


def _weighed(true: Any, pred: Any, prefix: str, weights: Any) -> Table:
    if weights is None or weights.any():
        return tabulate(true, pred, prefix, weights, n_jobs=1)
    table = tabulate(true, pred, prefix, n_jobs=1)  # one block may weigh nothing, and its labels still count
    return table._replace(counts=0 * table.counts)


def _merge(tables: list[Table]) -> Table:
    true, pred = (
        joined([table.classes[table.rows] for table in tables]),
        joined([table.clusters[table.columns] for table in tables]),
    )
    return _weighed(true, pred, "labels", np.concatenate([table.counts for table in tables]))
