"""Pictures of hierarchies."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection

from covey import _covey_core as core
from covey import _parameters as check
from covey._input.numbers import read_floats
from covey._reports.style import COLOURS, NOISE, PLAIN, axes, spaced
from covey._text import counted, shown
from covey._types import Floats

_ABOVE_THE_CUT = "#555555"
# More branches of a condensed tree than this are thinner than a line.
_MAX_BRANCHES = 200
# Corners along one side of a branch.
_MAX_STEPS = 100
# More labels than this would cover each other.
_MAX_LABELS = 20


def dendrogram(model: Any, *, leaves: int = 30, labels: Any = None, ax: Axes | None = None) -> Axes:
    """Draw the top merges of a fitted ``AgglomerativeClustering`` or ``HDBSCAN``, or of a linkage matrix.

    At most so many ``leaves`` are shown; one that stands for several rows shows their number in brackets. ``labels``
    names the rows. An ``AgglomerativeClustering``'s clusters are coloured as in :func:`clusters`.
    """
    from scipy.cluster import hierarchy

    if hasattr(model, "fit"):
        _require_tree(model, "linkage_", "an AgglomerativeClustering, an HDBSCAN or a linkage matrix")
    linkage = read_floats(getattr(model, "linkage_", model), "the linkage matrix")
    rows = len(linkage) + 1
    names = range(rows) if labels is None else list(labels)
    if len(names) != rows:
        raise ValueError(f"labels has {len(names)} entries, but the tree has {rows} rows")
    shown_leaves = check.integer("leaves", leaves, 2)
    # The merges from this node on lie above the cut.
    first_above = 2 * rows - model.n_clusters_ if hasattr(model, "cut") else rows

    def colour(node: int) -> str:
        if node >= first_above:
            return _ABOVE_THE_CUT
        while node >= rows:
            node = int(linkage[node - rows, 0])
        return str(COLOURS[model.labels_[node] % len(COLOURS)])

    ax = axes(ax)
    drawn = hierarchy.dendrogram(linkage, shown_leaves, "lastp", link_color_func=colour, ax=ax)
    ticks = [shown(names[node]) if node < rows else f"({linkage[node - rows, 3]:,.0f})" for node in drawn["leaves"]]
    ax.set_xticks(ax.get_xticks(), ticks, rotation=90, fontsize="small", **PLAIN)
    if rows < first_above < 2 * rows - 1:
        between = linkage[first_above - rows - 1 : first_above - rows + 1, 2].mean()
        ax.axhline(between, color="black", linestyle="--", linewidth=1)
    top = f"The top {counted(len(ticks) - 1, 'merge')} of " if len(ticks) < rows else "The merges of "
    ax.set(xlabel="row, or (number of rows)", ylabel="height", title=top + counted(rows, "row"))
    return ax


def condensed_tree(model: Any, *, ax: Axes | None = None) -> Axes:
    """Draw how a fitted ``HDBSCAN``'s clusters shed rows and split as the distance falls.

    A branch is as wide as its rows weigh. The chosen clusters are coloured as in :func:`clusters`.
    """
    _require_tree(model, "core_distances_", "an HDBSCAN")
    tree: core.CondensedTree = model._condensed()
    # A parent outweighs its children, so it is drawn whenever they are.
    branches = np.sort(np.argsort(-tree.weights, kind="stable")[:_MAX_BRANCHES]).tolist()
    middles = _middles(tree, branches)
    label_of = np.full(len(tree.owners) + 1, -1)
    clustered = model.labels_ >= 0
    label_of[tree.owners[tree.last_clusters[clustered]]] = model.labels_[clustered]
    labels = label_of[tree.owners]

    weights = np.ones(len(tree.levels)) if model._training_weights is None else model._training_weights
    order = np.lexsort((tree.levels, tree.last_clusters))
    starts = np.searchsorted(tree.last_clusters[order], np.arange(len(tree.parents) + 1))
    shapes = []
    for branch in branches:
        own = order[starts[branch] : starts[branch + 1]]
        shapes.append(_outline(tree, branch, middles[branch], tree.levels[own], weights[own]))
    colours = [NOISE if labels[branch] < 0 else COLOURS[labels[branch] % len(COLOURS)] for branch in branches]
    forks = [
        [(middles[at], 1 / tree.births[branch]) for at in (branch, tree.parents[branch])] for branch in branches[1:]
    ]

    ax = axes(ax)
    ax.add_collection(PolyCollection(shapes, facecolors=colours, edgecolors=colours, linewidths=0.5))
    ax.add_collection(LineCollection(forks, colors=_ABOVE_THE_CUT, linewidths=0.5))
    for branch in [branch for branch in branches if tree.owners[branch] == branch][:_MAX_LABELS]:
        top = 1 / tree.births[branch] if branch else shapes[0][:, 1].max()
        ax.text(middles[branch], top, str(labels[branch]), ha="center", va="bottom", fontsize="small")
    ax.set_yscale("log")
    ax.autoscale_view()
    ax.set(
        xticks=[], xlabel="rows", ylabel="distance", title=f"Condensed tree: {counted(model.n_clusters_, 'cluster')}"
    )
    return ax


def _require_tree(model: Any, part: str, wanted: str) -> None:
    if part not in getattr(model, "_parts", ()):
        raise TypeError(f"the first argument must be {wanted}, got {type(model).__name__}")
    model._require_fitted()


def _middles(tree: core.CondensedTree, branches: list[int]) -> dict[int, float]:
    """Children share their parent's room by weight."""
    shared = np.bincount(tree.parents[branches[1:]], tree.weights[branches[1:]], len(tree.parents))
    room = {0: float(tree.weights[0])}
    next_free = {0: 0.0}
    middles = {0: room[0] / 2}
    for branch in branches[1:]:
        parent = int(tree.parents[branch])
        room[branch] = room[parent] * tree.weights[branch] / shared[parent]
        next_free[branch] = next_free[parent]
        next_free[parent] += room[branch]
        middles[branch] = next_free[branch] + room[branch] / 2
    return middles


def _outline(tree: core.CondensedTree, branch: int, middle: float, levels: Floats, weights: Floats) -> Floats:
    """Of a branch that rows with these ``weights`` leave at these sorted ``levels``."""
    # The root has no birth, so it starts a little above its first loss.
    birth = tree.births[branch] if branch else 0.8 * levels.min(initial=tree.deaths[0])
    steps = spaced(len(levels), _MAX_STEPS)
    widths = tree.weights[branch] - np.concatenate([[0], np.cumsum(weights)[steps]])
    heights = 1 / np.concatenate([[birth], levels[steps].repeat(2), [tree.deaths[branch]]])
    half = widths.repeat(2) / 2
    return np.column_stack(
        [np.concatenate([middle - half, (middle + half)[::-1]]), np.concatenate([heights, heights[::-1]])]
    )
