"""A confusion matrix with clusters lined up against classes."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from covey import _text
from covey._input.labels import is_no_cluster
from covey._reports.verdicts import cluster_name
from covey._types import Integers

_MAX_SHOWN_COLUMNS = 12
_MAX_SHOWN_LEAKS = 6


@dataclass(frozen=True, eq=False, repr=False)
class Matching:
    """What :func:`match_clusters` found.

    Attributes
    ----------
    matrix : ndarray of shape (n_classes, n_clusters)
        Rows shared by each class and cluster, with matched pairs on the diagonal.
    classes : ndarray
        The label of each row of ``matrix``: matched classes, then the others.
    clusters : ndarray
        The label of each column: matched clusters, then the others, then unmatched noise.
    mapping : dict
        Each matched cluster's class.
    accuracy : float
        The share of rows that lie in their class's cluster.
    ari : float
        The adjusted Rand index, with noise as one more cluster.
    """

    matrix: Integers
    classes: NDArray[Any]
    clusters: NDArray[Any]
    mapping: dict[Any, Any]
    accuracy: float
    ari: float

    def to_frame(self) -> Any:
        """``matrix`` as a labelled pandas table."""
        import pandas as pd

        return pd.DataFrame(self.matrix, pd.Index(self.classes, name="class"), pd.Index(self.clusters, name="cluster"))

    def per_class(self) -> Any:
        """A pandas table of each class's cluster, true and false positives and negatives, precision and recall."""
        import pandas as pd

        matched, sizes = len(self.mapping), self.matrix.sum(1)
        padding = (0, len(self.classes) - matched)
        hits, claimed = np.pad(self.matrix.diagonal()[:matched], padding), np.pad(self.matrix.sum(0)[:matched], padding)
        columns = {
            "cluster": np.fromiter([*self.mapping] + [None] * padding[1], object),
            "true_positives": hits,
            "false_positives": claimed - hits,
            "false_negatives": sizes - hits,
            "true_negatives": sizes.sum() - sizes - claimed + hits,
            "precision": hits / np.maximum(claimed, 1),
            "recall": hits / sizes,
        }
        return pd.DataFrame(columns, pd.Index(self.classes, name="class"))

    def plot(self, ax: Any = None) -> Any:
        """Draw ``matrix``; see :func:`covey.plot.confusion`."""
        from covey._reports import charts

        return charts.confusion(self, ax)

    def __repr__(self) -> str:
        corner = self.matrix[: _text.MAX_ROWS, :_MAX_SHOWN_COLUMNS]
        header = [cluster_name(label, 12) for label in self.clusters[: corner.shape[1]]]
        rows = [
            [_text.shown(label), *map("{:,}".format, row)] for label, row in zip(self.classes, corner, strict=False)
        ]
        hidden = sum(self.matrix.shape) - sum(corner.shape)
        title = f"Matched clusters: accuracy {self.accuracy:.1%}, ARI {self.ari:.3f}"
        return "\n".join([title, *_text.table(["class \\ cluster", *header], rows, hidden), *self._leaks()])

    def _leaks(self) -> list[str]:
        rows, columns = np.nonzero(self.matrix)
        leaking = (rows != columns) | (rows >= len(self.mapping))
        rows, columns = rows[leaking], columns[leaking]
        lines = []
        for at in np.argsort(-self.matrix[rows, columns], kind="stable")[:_MAX_SHOWN_LEAKS]:
            row, column = rows[at], columns[at]
            owner = f"matched to {_text.shown(self.classes[column])}" if column < len(self.mapping) else "unmatched"
            place = self.clusters[column]
            place = cluster_name(place) if is_no_cluster(place) else f"cluster {_text.shown(place)} ({owner})"
            count, size = self.matrix[row, column], self.matrix[row].sum()
            lines.append(f"Class {_text.shown(self.classes[row])} leaks {count:,} of its {size:,} rows into {place}.")
        if len(rows) > len(lines):
            lines.append(f"There are {len(rows) - len(lines):,} smaller leaks.")
        return lines or ["No class leaks into another cluster."]
