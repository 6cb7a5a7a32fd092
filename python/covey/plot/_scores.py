"""Pictures of the reports."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from covey import metrics
from covey._knee import knee
from covey._reports import charts
from covey._reports.style import COLOURS, axes, legend, spaced
from covey._workflows import eps


def silhouette(X: Any, labels: Any = None, *, ax: Axes | None = None, **options: Any) -> Axes:
    """Draw each cluster's widths, sorted, with the mean as a line.

    Takes a report from :func:`covey.metrics.silhouette`, or that function's arguments.
    """
    report = X if isinstance(X, metrics.Silhouette) else metrics.silhouette(X, labels, **options)
    return charts.silhouette(report, ax)


def confusion(labels_true: Any, labels_pred: Any = None, *, ax: Axes | None = None) -> Axes:
    """Draw the confusion matrix with clusters matched to classes. Shades are shares of each class.

    Takes a report from :func:`covey.metrics.match_clusters`, or that function's arguments.
    """
    report = (
        labels_true if isinstance(labels_true, metrics.Matching) else metrics.match_clusters(labels_true, labels_pred)
    )
    return charts.confusion(report, ax)


def comparison(report: Any, *, ax: Axes | None = None) -> Axes:
    """Draw the scores from :func:`covey.select_k` against k, or those from :func:`covey.compare` by name."""
    return charts.comparison(report, ax)


def k_distances(
    X: Any, min_samples: int = 5, metric: Any = "euclidean", *, ax: Axes | None = None, **options: Any
) -> Axes:
    """Draw the sorted :func:`covey.k_distances`, with the ``eps`` that :func:`covey.suggest_eps` gives."""
    k = 2 if min_samples == 1 else min_samples
    curve = np.sort(eps.k_distances(X, k, metric, **options))
    radius = knee(curve)
    curve = curve[curve < np.inf]
    steps = spaced(len(curve), charts.MAX_STEPS)
    ax = axes(ax)
    ax.plot(steps + 1, curve[steps], color=COLOURS[0])
    legend(ax, [ax.axhline(radius, color=COLOURS[5], linestyle="--")], [f"eps = {radius:.4g}"])
    # A few outliers would flatten the bend.
    ax.set_ylim(0, 1.05 * min(curve[-1], max(4 * radius, curve[len(curve) * 99 // 100])))
    ax.set(xlabel="rows, sorted", ylabel=f"distance within which {k} rows lie", title="k-distances")
    return ax
