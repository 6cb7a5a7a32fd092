"""The silhouette, and the scores built on cluster means."""

import math
from typing import Any, NamedTuple

import numpy as np

from covey import _covey_core as core
from covey import _parameters as check
from covey._input.distances import looks_like_distances
from covey._input.labels import Labels, read_labels
from covey._input.metric import MetricLike, read_metric
from covey._input.pairing import check_indexes
from covey._input.tables import Table, read_rows, read_table
from covey._reports.silhouette import Silhouette
from covey._runtime import run, warn
from covey._types import Floats


class _Sample(NamedTuple):
    size: int
    seed: int


def silhouette(
    X: Any,
    labels: Any,
    *,
    metric: MetricLike = "euclidean",
    noise: str = "zero",
    sample_size: int | None = None,
    random_state: check.Seed = None,
    n_jobs: int | None = None,
    verbose: bool = False,
    **parameters: Any,
) -> Silhouette:
    """How well each row fits its own cluster, compared with the nearest other one. Exact, in linear memory.

    Parameters
    ----------
    X : array-like of shape (n_samples, n_features), or a square matrix if ``metric`` is "precomputed"
    labels : array-like of shape (n_samples,)
        Integers, strings or categories. The numbers -1 (noise) and -2 (skipped) are no cluster.
    metric : str, Gower or callable, default="euclidean"
    noise : {"zero", "drop", "cluster"}, default="zero"
        Noise counts with width 0, is left out of the mean, or is one more cluster as in scikit-learn.
    sample_size : int, optional
        Measure only this many rows, each against all rows, and give an ``interval``.
    random_state : int, RandomState or Generator, optional
    n_jobs : int, optional
    verbose : bool, default=False
        Show a progress bar.
    **parameters
        For the metric: ``p``, ``w``, ``V``, ``VI``, or the keywords of a function.

    Examples
    --------
    >>> silhouette([[0], [1], [2], [10], [20]], ["a", "a", "a", "b", "b"])
    Silhouette 0.617 (reasonable), 2 clusters
      cluster  size  width  weakest first
      b           2  0.187  no real structure
      a           3  0.904  clear-cut
    """
    table = read_rows(X, read_metric(metric, parameters), n_jobs)
    encoded = _labels_for(table, labels)
    check.choice("noise", noise, ("zero", "drop", "cluster"))
    sample = None
    if sample_size is not None:
        sample = _Sample(check.integer("sample_size", sample_size, 2), check.seed(random_state))
    left_out = [] if noise == "cluster" else encoded.codes_of_no_cluster()
    arguments = table.metric.native, table.matrix, encoded.codes, left_out, sample
    found = run(core.silhouette, *arguments, n_jobs=n_jobs, verbose=verbose, names=table.names)

    clustered = sum(found.sizes.tolist())
    coverage = clustered / len(table.matrix)
    score, interval = mean_width(found.widths, sample is not None, clustered, coverage if noise == "zero" else 1)
    rows = np.arange(len(table.matrix)) if found.rows is None else found.rows
    own = encoded.codes[rows]
    neighbors = found.neighbors
    if encoded.classes is not None:  # a row in no cluster has its own label as its neighbour's
        neighbors = encoded.decode(np.where(neighbors < 0, own, neighbors))
    return Silhouette(
        score=score,
        widths=found.widths,
        a=found.a,
        b=found.b,
        neighbors=neighbors,
        labels=encoded.decode(own),
        rows=rows,
        clusters=encoded.decode(found.classes),
        cluster_sizes=found.sizes,
        cluster_scores=found.scores,
        coverage=coverage,
        interval=interval,
        _index=encoded.index if table.index is None else table.index,
    )


def _labels_for(table: Table, labels: Any) -> Labels:
    encoded = read_labels(labels, "labels")
    if encoded.index is not None:
        check_indexes(X=table.index, labels=encoded.index)
    return encoded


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


def calinski_harabasz_score(X: Any, labels: Any, *, noise: str = "drop", n_jobs: int | None = None) -> float:
    """The variance between clusters over that within them; higher is better.

    Rows labelled -1 or -2 are left out; with ``noise="cluster"`` they are clusters, as in scikit-learn.
    """
    return _dispersion("calinski_harabasz", X, labels, noise, n_jobs)


def davies_bouldin_score(X: Any, labels: Any, *, noise: str = "drop", n_jobs: int | None = None) -> float:
    """The mean likeness of each cluster to the one most like it; lower is better.

    ``noise`` is as for :func:`calinski_harabasz_score`.
    """
    return _dispersion("davies_bouldin", X, labels, noise, n_jobs)


def _dispersion(score: str, X: Any, labels: Any, noise: str, n_jobs: int | None) -> float:
    table = read_table(X, n_jobs=n_jobs)
    if looks_like_distances(table.matrix):
        warn("X looks like a matrix of distances, but is read as rows; the silhouette takes metric='precomputed'.")
    encoded = _labels_for(table, labels)
    is_dropped = check.choice("noise", noise, ("drop", "cluster")) == "drop"
    left_out = encoded.codes_of_no_cluster() if is_dropped else []
    return run(core.dispersion, score, table.matrix, encoded.codes, left_out, n_jobs=n_jobs, names=table.names)
