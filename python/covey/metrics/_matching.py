"""Pairs clusters with classes."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from covey import _covey_core as core
from covey._input.columns import comparable
from covey._input.labels import is_no_cluster
from covey._reports.matching import Matching
from covey._runtime import run
from covey.metrics._agreement import adjusted_rand_of
from covey.metrics._contingency import tabulate

_MAX_CELLS = 10**8


def match_clusters(labels_true: Any, labels_pred: Any, *, n_jobs: int | None = None) -> Matching:
    """Pair clusters with classes, one to one, so that the most rows agree.

    Noise (-1) in ``labels_pred`` is matched only with noise in ``labels_true``, and likewise skipped rows (-2). A pair
    that shares no row is never matched.

    Examples
    --------
    >>> match_clusters(["cat", "cat", "cat", "dog", "dog"], [7, 7, 2, 2, 2])
    Matched clusters: accuracy 80.0%, ARI 0.167
      class \\ cluster  7  2
      cat              2  1
      dog              0  2
    Class cat leaks 1 of its 3 rows into cluster 2 (matched to dog).
    """
    from scipy.optimize import linear_sum_assignment

    table = tabulate(labels_true, labels_pred, n_jobs=n_jobs)
    height = len(table.classes)
    width = len(table.clusters)
    if not height:
        raise ValueError("labels_true and labels_pred are empty")
    if height * width > _MAX_CELLS:
        raise ValueError(
            f"{height:,} classes by {width:,} clusters is more than the {_MAX_CELLS:,} cells of a matching"
        )
    matrix = table.dense()
    gains = np.where(_may_pair(table.classes.tolist(), table.clusters.tolist()), matrix, 0)
    rows, columns = linear_sum_assignment(gains, maximize=True)
    shared = gains[rows, columns] > 0
    rows = rows[shared]
    columns = columns[shared]
    row_order = np.concatenate([rows, np.setdiff1d(np.arange(height), rows)])
    unmatched = np.setdiff1d(np.arange(width), columns).tolist()
    unmatched.sort(key=lambda column: is_no_cluster(table.clusters[column]))
    column_order = np.array([*columns, *unmatched], np.intp)
    return Matching(
        matrix[np.ix_(row_order, column_order)],
        table.classes[row_order],
        table.clusters[column_order],
        dict(zip(comparable(table.clusters[columns]), comparable(table.classes[rows]), strict=True)),
        float(matrix[rows, columns].sum() / matrix.sum()),
        adjusted_rand_of(run(core.pair_counts, table.rows, table.columns, table.counts)),
    )


def _may_pair(classes: list[Any], clusters: list[Any]) -> NDArray[np.bool_]:
    """For each class and cluster."""
    allowed = np.ones((len(classes), len(clusters)), bool)
    for column, label in enumerate(clusters):
        if not is_no_cluster(label):
            continue
        allowed[:, column] = False
        if label in classes:
            row = classes.index(label)
            # Of the two classes -1 and 1, neither is noise.
            if classes != [-1, 1]:
                allowed[row] = False
            allowed[row, column] = True
    return allowed
