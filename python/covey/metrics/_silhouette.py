"""The silhouette, and the scores built on cluster means."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from covey import _covey_core as core
from covey import _parameters as check
from covey import _text
from covey._arrays import Floats, Integers, as_matrix
from covey._labels import as_labels
from covey._runtime import run
from covey._space import bind_metric

# Kaufman and Rousseeuw's (1990) reading of a mean width.
NO_STRUCTURE = 0.25
_VERDICTS = ((0.7, "clear-cut"), (0.5, "reasonable"), (NO_STRUCTURE, "weak"), (-math.inf, "no real structure"))


def verdict(width: float) -> str:
    return next((words for least, words in _VERDICTS if width > least), "not sampled")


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

    def to_frame(self) -> Any:
        """A pandas table with a line for each of ``rows``."""
        import pandas as pd

        columns = {"cluster": self.labels, "neighbor": self.neighbors, "a": self.a, "b": self.b, "width": self.widths}
        return pd.DataFrame(columns, index=pd.Index(self.rows, name="row"))

    def plot(self, ax: Any = None) -> Any:
        """Draw each cluster's sorted widths; see :func:`covey.plot.silhouette`."""
        from covey import plot

        return plot.silhouette(self, ax=ax)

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


def silhouette(
    X: Any,
    labels: Any,
    *,
    metric: check.Metric = "euclidean",
    p: float = 2,
    noise: str = "zero",
    sample_size: int | None = None,
    random_state: check.Seed = None,
    n_jobs: int | None = None,
    verbose: bool = False,
) -> Silhouette:
    """How well each row fits its own cluster, compared with the nearest other one. Exact, in linear memory.

    Parameters
    ----------
    X : array-like of shape (n_samples, n_features), or a square matrix if ``metric`` is "precomputed"
    labels : array-like of shape (n_samples,)
        Integers, strings or categories. The number -1 is noise.
    metric : str or callable, default="euclidean"
    p : float, default=2
        The power of "minkowski".
    noise : {"zero", "drop", "cluster"}, default="zero"
        Noise counts with width 0, is left out of the mean, or is one more cluster as in scikit-learn.
    sample_size : int, optional
        Measure only this many rows, each against all rows, and give an ``interval``.
    random_state : int, RandomState or Generator, optional
    n_jobs : int, optional
    verbose : bool, default=False
        Show a progress bar.

    Examples
    --------
    >>> silhouette([[0], [1], [2], [10], [20]], ["a", "a", "a", "b", "b"])
    Silhouette 0.617 (reasonable), 2 clusters
      cluster  size  width  weakest first
      b           2  0.187  no real structure
      a           3  0.904  clear-cut
    """
    matrix, encoded = as_matrix(X, n_jobs=n_jobs), as_labels(labels, "labels")
    check.choice("noise", noise, ("zero", "drop", "cluster"))
    sample = None if sample_size is None else (check.integer("sample_size", sample_size, 2), check.seed(random_state))
    arguments = matrix, encoded.codes, bind_metric(metric, p, matrix), None if noise == "cluster" else encoded.noise
    found = run(core.silhouette, *arguments, sample, n_jobs=n_jobs, verbose=verbose)
    sampled, widths, a, b, neighbors, clusters, sizes, scores = found
    clustered = sum(sizes.tolist())
    coverage = clustered / len(matrix)
    score, interval = mean_width(widths, sampled is not None, clustered, coverage if noise == "zero" else 1)
    rows = np.arange(len(matrix)) if sampled is None else sampled
    neighbors, own, clusters = map(encoded.decode, (neighbors, encoded.codes[rows], clusters))
    return Silhouette(score, widths, a, b, neighbors, own, rows, clusters, sizes, scores, coverage, interval)


def mean_width(widths: Floats, sampled: bool, clustered: int, scale: float) -> tuple[float, tuple[float, float] | None]:
    """``scale`` times the mean over ``clustered`` rows, and its 95% interval if ``widths`` is a sample of them."""
    if not sampled:
        return scale * float(np.add.reduce(widths)) / clustered, None
    from scipy.special import stdtrit

    size, mean = len(widths), float(widths.mean())
    margin = float(stdtrit(size - 1, 0.975) * widths.std(ddof=1)) * math.sqrt((1 - size / clustered) / size)
    return scale * mean, (scale * max(mean - margin, -1), scale * min(mean + margin, 1))


def silhouette_score(X: Any, labels: Any, **options: Any) -> float:
    """The mean silhouette width. Takes the options of :func:`silhouette`."""
    return silhouette(X, labels, **options).score


def silhouette_samples(X: Any, labels: Any, **options: Any) -> Floats:
    """Each row's silhouette width. Takes the options of :func:`silhouette`."""
    return silhouette(X, labels, **options).widths


def calinski_harabasz_score(X: Any, labels: Any, *, n_jobs: int | None = None) -> float:
    """The variance between clusters over that within them; higher is better. The label -1 is a cluster."""
    return run(core.dispersion, as_matrix(X, n_jobs=n_jobs), as_labels(labels, "labels").codes, False, n_jobs=n_jobs)


def davies_bouldin_score(X: Any, labels: Any, *, n_jobs: int | None = None) -> float:
    """The mean likeness of each cluster to the one most like it; lower is better. The label -1 is a cluster."""
    return run(core.dispersion, as_matrix(X, n_jobs=n_jobs), as_labels(labels, "labels").codes, True, n_jobs=n_jobs)
