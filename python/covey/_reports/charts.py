"""Draws the reports. It knows their fields and not their classes, which import it."""

from typing import Any

import numpy as np

from covey._input.labels import read_keys
from covey._reports.style import COLOURS, PLAIN, axes, colour_bar, legend, spaced
from covey._reports.verdicts import NO_STRUCTURE, cluster_name
from covey._text import shown

# After the style, which says how to install matplotlib.
from matplotlib.axes import Axes  # isort: skip
from matplotlib.collections import PolyCollection  # isort: skip
from matplotlib.ticker import MaxNLocator  # isort: skip

_MAX_TICKS = 30
# Points along a curve; a picture shows no more.
MAX_STEPS = 2000
_SMALLEST_FONT = 4.5


def silhouette(report: Any, ax: Axes | None) -> Axes:
    clustered = ~np.isnan(report.a)
    encoded = read_keys(report.labels[clustered], "labels")
    order = np.argsort(encoded.codes, kind="stable")
    distinct, starts = np.unique(encoded.codes[order], return_index=True)
    gap, shapes, middles = 0.15 * len(order) / len(distinct), [], []
    for place, (start, widths) in enumerate(
        zip(starts, np.split(report.widths[clustered][order], starts[1:]), strict=True)
    ):
        steps = spaced(len(widths) + 1, 8 + MAX_STEPS * len(widths) // len(order))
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


def confusion(report: Any, ax: Axes | None) -> Axes:
    ax, shares = axes(ax), report.matrix / report.matrix.sum(1, keepdims=True)
    colour_bar(ax, ax.imshow(shares, "Blues", vmin=0, vmax=1, aspect="auto"), "share of the class")
    letters = shares.shape[1] * (1 + len(f"{report.matrix.max():,}"))
    size = min(10, 85 * ax.bbox.width / ax.figure.dpi / letters, 45 * ax.bbox.height / ax.figure.dpi / len(shares))
    for (row, column), count in np.ndenumerate(report.matrix) if size >= _SMALLEST_FONT else ():
        colour = "white" if shares[row, column] > 0.6 else "black"
        ax.text(column, row, f"{count:,}", color=colour, ha="center", va="center", fontsize=size)
    down, across = (spaced(count, _MAX_TICKS) for count in shares.shape)
    names = [cluster_name(label) for label in report.clusters[across]]
    ax.set_yticks(down, [shown(label) for label in report.classes[down]], **PLAIN)
    ax.set_xticks(across, names, rotation=90 * (max(map(len, names)) * len(names) > 50), **PLAIN)
    ax.set(xlabel="cluster", ylabel="class", title=f"Accuracy {report.accuracy:.1%}, ARI {report.ari:.3f}")
    return ax


def comparison(report: Any, ax: Axes | None) -> Axes:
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
