"""Rows in the plane."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from covey._input.frames import index_of, opened
from covey._input.labels import is_no_cluster, read_labels
from covey._input.metric import Metric, known_metric, read_metric
from covey._input.pairing import check_indexes
from covey._reports.style import COLOURS, NOISE, axes, colour_bar, legend
from covey._reports.verdicts import cluster_name
from covey._text import counted, quoted
from covey._types import Floats, Integers
from covey.plot._plane import Plane, plane

_MARKERS = "os^D"
_MAX_LEGEND = 16
# Of rows that share one cell of a grid this fine, only one can be seen.
_CELLS = 400
# Fewer rows are all drawn, since that takes no time.
_FEW_ROWS = 20_000


def clusters(X: Any, labels: Any, *, columns: Any = None, ax: Axes | None = None) -> Axes:
    """Draw rows by cluster, with noise in grey.

    Parameters
    ----------
    X : array-like of shape (n_samples, n_features)
    labels : array-like of shape (n_samples,), or a fitted model
        A model predicts the labels, and its centres or medoids are marked.
    columns : pair of column names or numbers, optional
        What to show. By default, data with more than two columns is shown along its first two principal components.
        A table with text or gaps is laid out by Gower's distance.
    """
    model = labels if hasattr(labels, "fit") else None
    metric = None
    if model is not None:
        final = model[-1] if hasattr(model, "steps") else model
        metric = _metric_of(final)
        # A model of distances has no use for the coordinates that are drawn.
        if hasattr(model, "predict") and not (metric and metric.native.takes_distances):
            labels = model.predict(X)
        else:
            labels = final.labels_
            model = None
    encoded = read_labels(labels, "labels")
    check_indexes(X=index_of(opened(X)), labels=encoded.index)
    found = plane(X, columns, metric)
    points = found.points
    ax = found.label(axes(ax))
    if len(points) != len(encoded.codes):
        raise ValueError(f"X has {len(points)} rows but labels has {len(encoded.codes)}; their lengths must be equal")
    distinct = np.unique(encoded.codes)
    names = list(encoded.decode(distinct))
    noise = np.array([is_no_cluster(name) for name in names])
    styles = np.where(noise, -1, (np.cumsum(~noise) - 1) % (len(COLOURS) * len(_MARKERS)))
    seen = _visible(points)
    row_styles, size, handles = styles[np.searchsorted(distinct, encoded.codes[seen])], _marker_size(len(seen)), {}
    for style in np.unique(styles):
        colour, marker = (NOISE, "x") if style < 0 else (COLOURS[style % len(COLOURS)], _MARKERS[style // len(COLOURS)])
        look = {"linestyle": "", "color": colour, "marker": marker, "markeredgewidth": 0.6 * (style < 0)}
        ax.plot(*points[seen[row_styles == style]].T, markersize=size, rasterized=len(seen) > 5000, **look)
        handles[style] = Line2D([], [], **look)
    listed = [at for at in np.argsort(noise, kind="stable") if noise[at] or len(names) <= _MAX_LEGEND]
    entries = [(handles[styles[at]], cluster_name(names[at])) for at in listed]
    entries += _mark_centres(ax, model, found)
    if entries:
        legend(ax, [handle for handle, _ in entries], [name for _, name in entries], beside=True)
    ax.set_title(counted(int(np.count_nonzero(~noise)), "cluster"))
    return ax


def memberships(X: Any, model: Any, *, cluster: int | None = None, columns: Any = None, ax: Axes | None = None) -> Axes:
    """Colour rows by their greatest membership under a fitted ``FuzzyCMeans``, or by that of one ``cluster``.

    ``columns`` is as for :func:`clusters`.
    """
    if not hasattr(model, "predict_proba"):
        raise TypeError(f"memberships takes X and a fitted FuzzyCMeans, got {type(model).__name__} as the model")
    shares = model.predict_proba(X)
    if cluster not in (None, *range(shares.shape[1])):
        raise ValueError(f"cluster must be from 0 to {shares.shape[1] - 1}, got {quoted(cluster)}")
    found = plane(X, columns, None)
    points = found.points
    ax = found.label(axes(ax))
    seen = _visible(points)
    values, least = (shares[seen].max(1), 1 / shares.shape[1]) if cluster is None else (shares[seen, cluster], 0)
    area = _marker_size(len(seen)) ** 2
    dots = ax.scatter(
        points[seen, 0],
        points[seen, 1],
        s=area,
        c=values,
        vmin=least,
        vmax=1,
        linewidths=0,
        cmap="viridis",
        rasterized=True,
    )
    colour_bar(ax, dots, "greatest membership" if cluster is None else f"membership of cluster {cluster}")
    _mark_centres(ax, model, found)
    ax.set_title("Fuzzy memberships")
    return ax


def _metric_of(model: Any) -> Metric | None:
    """With its options, where they say how the table is read."""
    metric = known_metric(getattr(model, "metric", None))
    if metric is None or not metric.native.takes_mixed_columns:
        return metric
    return read_metric(model.metric, getattr(model, "metric_params", None))


def _visible(points: Floats) -> Integers:
    """The rows to draw: those that have a place, and that no other row hides."""
    placed = np.flatnonzero(~np.isnan(points).any(1))
    if len(placed) < _FEW_ROWS:
        return placed
    points = points[placed]
    across, down = (((values - values.min()) * (_CELLS / (np.ptp(values) or 1))).astype(np.intp) for values in points.T)
    # In a scattered order, so that the clusters which come last in the table do not hide the others.
    order = np.random.default_rng(0).permutation(len(points))
    owners = np.full((_CELLS + 1) ** 2, -1)
    owners[(across * (_CELLS + 1) + down)[order]] = order
    return np.asarray(placed[owners[owners >= 0]])


def _marker_size(count: int) -> float:
    return float(np.clip(150 / np.sqrt(max(count, 1)), 1.5, 6))


def _mark_centres(ax: Axes, model: Any, found: Plane) -> list[tuple[Any, str]]:
    if not hasattr(model, "cluster_centers_"):
        return []
    marker, name = ("*", "medoids") if hasattr(model, "medoid_indices_") else ("X", "centres")
    size = 11 if len(model.cluster_centers_) <= 50 else 5
    (line,) = ax.plot(
        *found.place(getattr(model, "medoids_", model.cluster_centers_)).T,
        marker,
        color="black",
        markeredgecolor="white",
        markersize=size,
    )
    return [(line, name)]
