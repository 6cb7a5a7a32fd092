"""Pictures of the reports."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.ticker import MaxNLocator

from covey import _eps, metrics
from covey._labels import as_labels, is_noise
from covey._text import shown
from covey.metrics._silhouette import NO_STRUCTURE
from covey.plot._style import COLOURS, PLAIN, axes, colour_bar, legend, spaced

_MAX_TICKS = 30
_MAX_STEPS = 2000
_SMALLEST_FONT = 4.5


def silhouette(X: Any, labels: Any = None, *, ax: Axes | None = None, **options: Any) -> Axes:
    """Draw each cluster's widths, sorted, with the mean as a line.

    Takes a report from :func:`covey.metrics.silhouette`, or that function's arguments.
    """
    report = X if isinstance(X, metrics.Silhouette) else metrics.silhouette(X, labels, **options)
    clustered = ~np.isnan(report.a)
    encoded = as_labels(report.labels[clustered], "labels")
    order = np.argsort(encoded.codes, kind="stable")
    distinct, starts = np.unique(encoded.codes[order], return_index=True)
    gap, shapes, middles = 0.15 * len(order) / len(distinct), [], []
    for place, (start, widths) in enumerate(
        zip(starts, np.split(report.widths[clustered][order], starts[1:]), strict=True)
    ):
        steps = spaced(len(widths) + 1, 8 + _MAX_STEPS * len(widths) // len(order))
        across = np.concatenate([[0], np.sort(widths)[::-1][steps[:-1]].repeat(2), [0]])
        shapes.append(np.column_stack([across, start + place * gap + steps.repeat(2)]))
        middles.append(start + place * gap + len(widths) / 2)
    ax, ticks = axes(ax), spaced(len(distinct), _MAX_TICKS)
    ax.add_collection(PolyCollection(shapes, facecolors=COLOURS, linewidths=0))
    legend(ax, [ax.axvline(report.score, color="black", linestyle="--", linewidth=1)], [f"mean {report.score:.3f}"])
    ax.set_yticks(np.array(middles)[ticks], [shown(label) for label in encoded.decode(distinct[ticks])], **PLAIN)
    ax.set(xlim=(min(report.widths.min(), 0) - 0.05, 1), ylim=(len(order) + len(distinct) * gap, -gap))
    noise = f" ({1 - report.coverage:.1%} noise, not shown)" if report.coverage < 1 else ""
    ax.set(xlabel="silhouette width", ylabel="cluster", title=f"Silhouette{noise}")
    return ax


def confusion(labels_true: Any, labels_pred: Any = None, *, ax: Axes | None = None) -> Axes:
    """Draw the confusion matrix with clusters matched to classes. Shades are shares of each class.

    Takes a report from :func:`covey.metrics.match_clusters`, or that function's arguments.
    """
    report = (
        labels_true if isinstance(labels_true, metrics.Matching) else metrics.match_clusters(labels_true, labels_pred)
    )
    ax, shares = axes(ax), report.matrix / report.matrix.sum(1, keepdims=True)
    colour_bar(ax, ax.imshow(shares, "Blues", vmin=0, vmax=1, aspect="auto"), "share of the class")
    letters = shares.shape[1] * (1 + len(f"{report.matrix.max():,}"))
    size = min(10, 85 * ax.bbox.width / ax.figure.dpi / letters, 45 * ax.bbox.height / ax.figure.dpi / len(shares))
    for (row, column), count in np.ndenumerate(report.matrix) if size >= _SMALLEST_FONT else ():
        colour = "white" if shares[row, column] > 0.6 else "black"
        ax.text(column, row, f"{count:,}", color=colour, ha="center", va="center", fontsize=size)
    down, across = (spaced(count, _MAX_TICKS) for count in shares.shape)
    names = ["noise" if is_noise(label) else shown(label) for label in report.clusters[across]]
    ax.set_yticks(down, [shown(label) for label in report.classes[down]], **PLAIN)
    ax.set_xticks(across, names, rotation=90 * (max(map(len, names)) * len(names) > 50), **PLAIN)
    ax.set(xlabel="cluster", ylabel="class", title=f"Accuracy {report.accuracy:.1%}, ARI {report.ari:.3f}")
    return ax


def comparison(report: Any, *, ax: Axes | None = None) -> Axes:
    """Draw the scores from :func:`covey.select_k` against k, or those from :func:`covey.compare` by name."""
    ax, by_k = axes(ax), report.varied == "k"
    keys = sorted(report.lines) if by_k else list(report.lines)
    places = keys if by_k else list(range(len(keys)))
    handles, names = [], []
    series = {"silhouette": "mean silhouette", "weakest": "weakest cluster", "ari": "ARI"}
    for (field, name), colour, marker in zip(series.items(), COLOURS, "os^", strict=False):
        values = [getattr(report.lines[key], field) for key in keys]
        if field != "ari" or not np.isnan(values).all():
            handles += ax.plot(places, values, marker=marker, color=colour, linestyle="-" if by_k else "")
            names.append(name)
    handles.append(ax.axhline(NO_STRUCTURE, color="grey", linestyle=":"))
    legend(ax, handles, [*names, "no real structure below"])
    for place, key in zip(places, keys, strict=True):
        if np.isnan(report.lines[key].silhouette):
            ax.text(place, 0.4, "no score", transform=ax.get_xaxis_transform(), rotation=90, ha="center", color="grey")
    if report.best is not None:
        ax.axvline(places[keys.index(report.best)], color="black", linestyle="--", linewidth=1, zorder=0)
        ax.set_title(f"Best: {'k=' * by_k}{shown(report.best)}", **PLAIN)
    if by_k:
        ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    else:
        ax.set_xticks(places, [shown(key) for key in keys], rotation=30, ha="right", **PLAIN)
    ax.set(
        xlabel="number of clusters, k" if by_k else "model", ylabel="score", xlim=(places[0] - 0.5, places[-1] + 0.5)
    )
    return ax


def k_distances(
    X: Any, min_samples: int = 5, metric: Any = "euclidean", *, ax: Axes | None = None, **options: Any
) -> Axes:
    """Draw the sorted :func:`covey.k_distances`, with the ``eps`` that :func:`covey.suggest_eps` gives."""
    k = 2 if min_samples == 1 else min_samples
    curve = np.sort(_eps.k_distances(X, k, metric, **options))
    ax, eps, steps = axes(ax), _eps.knee(curve), spaced(len(curve), _MAX_STEPS)
    ax.plot(steps + 1, curve[steps], color=COLOURS[0])
    legend(ax, [ax.axhline(eps, color=COLOURS[5], linestyle="--")], [f"eps = {eps:.4g}"])
    # A few outliers would flatten the bend.
    ax.set_ylim(0, 1.05 * min(curve[-1], max(4 * eps, curve[len(curve) * 99 // 100])))
    ax.set(xlabel="rows, sorted", ylabel=f"distance within which {k} rows lie", title="k-distances")
    return ax
