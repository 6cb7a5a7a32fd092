"""A self-organizing map's nodes, as square or hexagonal cells."""

import math
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.ticker import MaxNLocator

from covey._reports.style import PLAIN, axes, colour_bar
from covey._text import shown
from covey.plot._plane import column_number

_MAX_PLANES = 36


def som_u_matrix(model: Any, *, ax: Axes | None = None) -> Axes:
    """Draw a fitted SOM's U-matrix. Light ridges part its clusters."""
    return _cells(axes(ax), model, _fitted(model).u_matrix(), "U-matrix", "mean distance to the nodes beside")


def som_hits(model: Any, X: Any, *, ax: Axes | None = None) -> Axes:
    """Draw how many rows of ``X`` land on each node of a fitted SOM."""
    return _cells(axes(ax), model, _fitted(model).hits(X), "Hits", "rows")


def som_components(model: Any, columns: Any = None, *, ax: Any = None) -> Any:
    """Draw a fitted SOM's weights, one plane for each of ``columns``: names or numbers, by default all, at most 36.

    ``ax`` holds one axes per plane, or is a single one to divide. Returns an array of axes; for one column given
    without a list, its axes.
    """
    width = _fitted(model).n_features_in_
    labels = list(getattr(model, "feature_names_in_", ())) or None
    single = isinstance(columns, str | int | np.integer)
    wanted = range(width) if columns is None else [columns] if single else columns
    chosen = [column_number(column, labels, width) for column in wanted]
    if not 1 <= len(chosen) <= _MAX_PLANES:
        raise ValueError(f"1 to {_MAX_PLANES} planes fit in a picture, not {len(chosen)}; choose some with columns=")
    panels = _panels(ax, len(chosen))
    for panel, column in zip(panels, chosen, strict=False):
        _cells(panel, model, model.weights_[..., column], shown(labels[column]) if labels else f"column {column}", "")
        if len(chosen) > np.size(ax) and ax is not None:
            panel.set(xlabel="", ylabel="", xticks=[], yticks=[])
            panel.title.set_fontsize("small")
    return panels[0] if single else panels


def _panels(ax: Any, count: int) -> Any:
    across = math.ceil(math.sqrt(count))
    down = math.ceil(count / across)
    if ax is None:
        figure = plt.figure(figsize=(3.4 * across, 2.8 * down), layout="constrained")
        return np.array([figure.add_subplot(down, across, at + 1) for at in range(count)])
    if np.size(ax) >= count:
        return np.ravel(ax)[:count]
    if not isinstance(ax, Axes):
        raise ValueError(f"ax holds {np.size(ax)} axes for {count} planes")
    ax.set_axis_off()
    corners = [((at % across + 0.1) / across, (down - 0.85 - at // across) / down) for at in range(count)]
    return np.array([ax.inset_axes((*corner, 0.65 / across, 0.7 / down)) for corner in corners])


def _fitted(model: Any) -> Any:
    if not hasattr(model, "u_matrix"):
        raise TypeError(f"the first argument must be a fitted SOM, got {type(model).__name__}")
    model._require_fitted()
    return model


def _cells(ax: Axes, model: Any, values: Any, title: str, meaning: str) -> Axes:
    rows, _, hexagonal, _ = model._fitted_grid
    sides = 6 if hexagonal else 4
    angles = (np.arange(sides) + 0.5) * 2 * np.pi / sides
    outline = np.column_stack([np.cos(angles), np.sin(angles)]) / (2 * np.cos(np.pi / sides))
    cells = PolyCollection(
        model.positions_[:, None, ::-1] + outline, array=values.ravel(), cmap="viridis", edgecolors="face"
    )
    ax.add_collection(cells)
    ax.set(aspect="equal", xlabel="column", ylabel="row", frame_on=False, xmargin=0, ymargin=0)
    ax.autoscale_view()
    ax.yaxis.set_inverted(True)
    ticks = np.arange(0, rows, math.ceil(rows / 6))
    ax.set_yticks(model.positions_[:, 0].reshape(rows, -1)[ticks, 0], [str(row) for row in ticks])
    ax.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
    ax.set_title(title, **PLAIN)
    colour_bar(ax, cells, meaning)
    return ax
