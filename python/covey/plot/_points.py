"""Rows in the plane."""

from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from covey._arrays import Floats, Integers, as_matrix, finite
from covey._frames import column_labels, selected
from covey._labels import as_labels, is_noise
from covey._text import counted, shown
from covey.plot._style import COLOURS, NOISE, PLAIN, axes, colour_bar, legend, spaced

_MARKERS = "os^D"
_MAX_LEGEND = 16
_ROWS_FOR_PCA = 5000
# Of rows that share one cell of a grid this fine, only one can be seen.
_CELLS = 400


def clusters(X: Any, labels: Any, *, columns: Any = None, ax: Axes | None = None) -> Axes:
    """Draw rows by cluster, with noise in grey.

    Parameters
    ----------
    X : array-like of shape (n_samples, n_features)
    labels : array-like of shape (n_samples,), or a fitted model
        A model predicts the labels, and its centres or medoids are marked.
    columns : pair of column names or numbers, optional
        What to show. By default, data with more than two columns is shown along its first two principal components.
    """
    model = labels if hasattr(labels, "fit") else None
    if model is not None:
        final = model[-1] if hasattr(model, "steps") else model
        # A model of distances has no use for the coordinates that are drawn.
        predicts = hasattr(model, "predict") and getattr(final, "metric", None) != "precomputed"
        labels, model = (model.predict(X), model) if predicts else (final.labels_, None)
    ax, encoded = axes(ax), as_labels(labels, "labels")
    points, project = _plane(ax, X, columns)
    if len(points) != len(encoded.codes):
        raise ValueError(f"X has {len(points)} rows but labels has {len(encoded.codes)}; their lengths must be equal")
    distinct = np.unique(encoded.codes)
    names = list(encoded.decode(distinct))
    noise = np.array([is_noise(name) for name in names])
    styles = np.where(noise, -1, (np.cumsum(~noise) - 1) % (len(COLOURS) * len(_MARKERS)))
    seen = _visible(points)
    row_styles, size, handles = styles[np.searchsorted(distinct, encoded.codes[seen])], _marker_size(len(seen)), {}
    for style in np.unique(styles):
        colour, marker = (NOISE, "x") if style < 0 else (COLOURS[style % len(COLOURS)], _MARKERS[style // len(COLOURS)])
        look = {"linestyle": "", "color": colour, "marker": marker, "markeredgewidth": 0.6 * (style < 0)}
        ax.plot(*points[seen[row_styles == style]].T, markersize=size, rasterized=len(seen) > 5000, **look)
        handles[style] = Line2D([], [], **look)
    listed = [at for at in np.argsort(noise, kind="stable") if noise[at] or len(names) <= _MAX_LEGEND]
    entries = [(handles[styles[at]], "noise" if noise[at] else shown(names[at])) for at in listed]
    entries += _mark_centres(ax, model, project)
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
        raise ValueError(f"cluster must be from 0 to {shares.shape[1] - 1}, got {cluster!r}")
    ax = axes(ax)
    points, project = _plane(ax, X, columns)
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
    _mark_centres(ax, model, project)
    ax.set_title("Fuzzy memberships")
    return ax


def _plane(ax: Axes, X: Any, columns: Any) -> tuple[Floats, Callable[[Floats], Floats]]:
    """Label the axes, and return the rows' places with the function that gave them."""
    points: Floats
    labels = column_labels(X)
    width = as_matrix(X).shape[1] if labels is None else len(labels)
    if columns is not None or width <= 2:
        chosen = list(range(width)) if columns is None else [column_number(column, labels, width) for column in columns]
        if columns is not None and len(set(chosen)) != 2:
            raise ValueError(f"columns must name two columns, got {columns!r}")
        names = [f"column {at}" if labels is None else shown(labels[at], 60) for at in chosen] + [""]

        def project(rows: Floats) -> Floats:
            return np.pad(rows[:, chosen], [(0, 0), (0, 2 - len(chosen))]).astype(np.float64)

        # The columns that are not drawn may hold anything.
        drawn = as_matrix(X)[:, chosen] if labels is None else selected(X, [labels[at] for at in chosen])
        points = np.pad(finite(as_matrix(drawn)), [(0, 0), (0, 2 - len(chosen))]).astype(np.float64)
    else:
        matrix = finite(as_matrix(X))
        sample = matrix[spaced(len(matrix), _ROWS_FOR_PCA)].astype(np.float64)
        origin = sample.mean(0)
        variances, directions = np.linalg.eigh((sample - origin).T @ (sample - origin))
        basis, shares = directions[:, :-3:-1], variances[:-3:-1] / (variances.sum() or 1)
        names = [f"principal component {at + 1} ({abs(share):.0%} of variance)" for at, share in enumerate(shares)]

        def project(rows: Floats) -> Floats:
            return np.concatenate([(part - origin) @ basis for part in np.array_split(rows, 1 + rows.size // 2**18)])

        points = project(matrix)
    ax.set_xlabel(names[0], **PLAIN)
    ax.set_ylabel(names[1], **PLAIN)
    return points, project


def column_number(column: Any, labels: list[Any] | None, width: int) -> int:
    if labels is not None and column in labels:
        return labels.index(column)
    if column not in range(width):
        raise ValueError(f"there is no column {column!r}")
    return int(column)


def _visible(points: Floats) -> Integers:
    if len(points) < 20_000:
        return np.arange(len(points))
    across, down = (((values - values.min()) * (_CELLS / (np.ptp(values) or 1))).astype(np.intp) for values in points.T)
    # In a scattered order, so that the clusters which come last in the table do not hide the others.
    order = np.random.default_rng(0).permutation(len(points))
    owners = np.full((_CELLS + 1) ** 2, -1)
    owners[(across * (_CELLS + 1) + down)[order]] = order
    return np.asarray(owners[owners >= 0])


def _marker_size(count: int) -> float:
    return float(np.clip(150 / np.sqrt(count), 1.5, 6))


def _mark_centres(ax: Axes, model: Any, project: Callable[[Floats], Floats]) -> list[tuple[Any, str]]:
    if not hasattr(model, "cluster_centers_"):
        return []
    marker, name = ("*", "medoids") if hasattr(model, "medoid_indices_") else ("X", "centres")
    size = 11 if len(model.cluster_centers_) <= 50 else 5
    (line,) = ax.plot(
        *project(model.cluster_centers_).T, marker, color="black", markeredgecolor="white", markersize=size
    )
    return [(line, name)]
