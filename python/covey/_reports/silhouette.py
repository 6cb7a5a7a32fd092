"""The silhouette of each row and cluster."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from covey import _text
from covey._reports.verdicts import verdict
from covey._types import Floats, Integers


@dataclass(frozen=True, eq=False, repr=False)
class Silhouette:
    """What :func:`silhouette` found.

    Attributes
    ----------
    score : float
        The mean width, from -1 to 1.
    widths, a, b, neighbors, labels : ndarray
        For each of ``rows``: its width, its mean distance to its own cluster and to the nearest other one, that
        cluster's label, and its own. Noise has width 0, NaN distances and neighbour -1.
    rows : ndarray
        The rows described: all of them, unless sampled.
    clusters, cluster_sizes, cluster_scores : ndarray
        For each cluster: its label, size and mean width.
    coverage : float
        The share of rows that are not noise.
    interval : (float, float) or None
        If sampled, a 95% confidence interval for the exact score.
    """

    score: float
    widths: Floats
    a: Floats
    b: Floats
    neighbors: NDArray[Any]
    labels: NDArray[Any]
    rows: Integers
    clusters: NDArray[Any]
    cluster_sizes: Integers
    cluster_scores: Floats
    coverage: float
    interval: tuple[float, float] | None
    _index: Any = None

    def to_frame(self) -> Any:
        """A pandas table with a line for each of ``rows``, under the index of ``X`` if it had one."""
        import pandas as pd

        columns = {"cluster": self.labels, "neighbor": self.neighbors, "a": self.a, "b": self.b, "width": self.widths}
        index = pd.Index(self.rows, name="row") if self._index is None else self._index[self.rows]
        return pd.DataFrame(columns, index)

    def plot(self, ax: Any = None) -> Any:
        """Draw each cluster's sorted widths; see :func:`covey.plot.silhouette`."""
        from covey._reports import charts

        return charts.silhouette(self, ax)

    def __repr__(self) -> str:
        title = f"Silhouette {self.score:.3f} ({verdict(self.score)}), {len(self.clusters):,} clusters"
        if self.coverage < 1:
            title += f", {1 - self.coverage:.1%} noise"
        if self.interval is not None:
            title += f"; 95% interval {self.interval[0]:.3f} to {self.interval[1]:.3f} from {len(self.rows):,} rows"
        weakest = np.argsort(self.cluster_scores, kind="stable")[: _text.MAX_ROWS]
        lines = [
            (_text.shown(self.clusters[at]), f"{size:,}", f"{width:.3f}", verdict(width) if size > 1 else "one row")
            for at, size, width in zip(weakest, self.cluster_sizes[weakest], self.cluster_scores[weakest], strict=True)
        ]
        hidden = len(self.clusters) - len(weakest)
        return "\n".join([title, *_text.table(("cluster", "size", "width", "weakest first"), lines, hidden)])
