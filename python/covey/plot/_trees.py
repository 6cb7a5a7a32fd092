"""Pictures of hierarchies."""

from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.ticker import LogFormatter

from covey import _covey_core as core
from covey import _parameters as check
from covey._input.numbers import read_floats
from covey._reports.style import COLOURS, NOISE, PLAIN, axes, spaced
from covey._runtime import run
from covey._text import counted, shown
from covey._types import Floats, Integers

_ABOVE_THE_CUT = "#555555"
# More side branches of a condensed tree than this are thinner than a line.
_MAX_BRANCHES = 100
# Corners along one side of a branch.
_MAX_STEPS = 100
# More labels than this would cover each other.
_MAX_LABELS = 20


def dendrogram(model: Any, *, leaves: int = 30, labels: Any = None, ax: Axes | None = None) -> Axes:
    """Draw the top merges of a fitted ``AgglomerativeClustering`` or ``HDBSCAN``, or of a linkage matrix.

    At most so many ``leaves`` are shown; one that stands for several rows shows their number in brackets. ``labels``
    names the rows. A model's clusters are coloured as in :func:`clusters`.

    An ``HDBSCAN``'s top merges only add outliers, so if not all fit, the largest splits into two clusters are drawn
    instead. The rows that join between them are left out.
    """
    if hasattr(model, "fit"):
        _require_tree(model, "linkage_", "an AgglomerativeClustering, an HDBSCAN or a linkage matrix")
    linkage = _read_linkage(getattr(model, "linkage_", model))
    rows = len(linkage) + 1
    names = range(rows) if labels is None else list(labels)
    if len(names) != rows:
        raise ValueError(f"labels has {len(names)} entries, but the tree has {rows} rows")
    count = min(check.integer("leaves", leaves, 2), rows) - 1
    children = linkage[:, :2].astype(np.intp)
    sizes = np.concatenate([np.ones(rows), linkage[:, 3]])
    by_size = hasattr(model, "core_distances_") and count < rows - 1
    merges = (
        _largest_splits(model, sizes[children].min(axis=1), count) if by_size else np.arange(rows - 1 - count, rows - 1)
    )
    count = len(merges)
    tree = _Sketch(children, merges, getattr(model, "labels_", None))

    ax = axes(ax)
    lines, colours = tree.lines(linkage[:, 2])
    ax.add_collection(LineCollection(lines, colors=colours, capstyle="projecting"))
    ticks = [shown(names[node]) if node < rows else f"({sizes[node]:,.0f})" for node in tree.leaves]
    ax.set_xticks(range(len(ticks)), ticks, rotation=90, fontsize="small", **PLAIN)
    if hasattr(model, "cut") and 1 < model.n_clusters_ <= len(ticks):
        heights = np.concatenate([[0], linkage[:, 2]])
        below = rows - model.n_clusters_
        ax.axhline(heights[below : below + 2].mean(), color="black", linestyle="--", linewidth=1)
    part = f"The top {counted(count, 'split' if by_size else 'merge')}" if count < rows - 1 else "The merges"
    ax.set(xlim=(-0.5, count + 0.5), ylim=(0, 1.05 * linkage[merges, 2].max(initial=0) or 1))
    ax.set(xlabel="row, or (number of rows)", ylabel="height", title=f"{part} of {counted(rows, 'row')}")
    return ax


def _largest_splits(model: Any, smaller_sides: Floats, most: int) -> Integers:
    """Sorted. The merge that joins two of them has larger sides than either, so it is among them."""
    mean_weight = 1 if model._training_weights is None else model._training_weights.mean()
    splits = int((smaller_sides * mean_weight >= model._fitted_options["min_size"]).sum())
    return np.sort(np.argsort(smaller_sides, kind="stable")[-min(max(splits, 1), most) :])


def _read_linkage(given: Any) -> Floats:
    linkage = read_floats(given, "the linkage matrix")
    if linkage.ndim != 2 or linkage.shape[1] != 4:
        raise ValueError(f"a linkage matrix has 4 columns, as from covey.linkage; got the shape {linkage.shape}")
    # The core checks the nodes. It would refuse falling heights too, which SciPy's centroid linkage has.
    nodes = np.ascontiguousarray(linkage * [1, 1, 0, 1], np.float64)
    run(core.Agglomerative(rule="single", clusters=1, height=None).cut, nodes)
    if not (linkage[:, 2] >= 0).all():
        raise ValueError("the linkage matrix has negative heights")
    return linkage


class _Sketch:
    """Some sorted ``merges`` of a hierarchy. Each of their sides leads down to another of them, or is a leaf."""

    def __init__(self, children: Integers, merges: Integers, labels: Integers | None) -> None:
        self._rows = rows = len(children) + 1
        root = 2 * rows - 2
        self._sides: dict[int, list[int]] = dict(zip((rows + merges).tolist(), children[merges].tolist(), strict=True))
        # For each node, the nearest side at or above it, or else the root.
        side_of = np.full(root + 1, root)
        side_of[children] = np.arange(rows, root + 1)[:, None]
        side_of[children[merges]] = children[merges]
        while not np.array_equal(higher := side_of[side_of], side_of):
            side_of = higher
        self._below = {int(side_of[merge]): merge for merge in self._sides}

        self.leaves: list[int] = []
        waiting = [root]
        while waiting:
            side = waiting.pop()
            if side in self._below:
                waiting += reversed(self._sides[self._below[side]])
            else:
                self.leaves.append(side)

        # The lowest and highest cluster among the rows of each side; noise does not count.
        self._lowest, self._highest = np.full(root + 1, rows), np.full(root + 1, -1)
        self._unlabelled = _ABOVE_THE_CUT if labels is None else NOISE
        if labels is not None:
            clustered = np.flatnonzero(labels >= 0)
            np.minimum.at(self._lowest, side_of[clustered], labels[clustered].astype(np.intp))
            np.maximum.at(self._highest, side_of[clustered], labels[clustered].astype(np.intp))
        for merge, sides in self._sides.items():
            for node in (merge, side_of[merge]):
                self._lowest[node] = self._lowest[[node, *sides]].min()
                self._highest[node] = self._highest[[node, *sides]].max()

    def lines(self, heights: Floats) -> tuple[list[Any], list[str]]:
        """Two stems and a bar for each merge, and their colours."""
        points = {leaf: (float(place), 0.0) for place, leaf in enumerate(self.leaves)}
        lines, colours = [], []
        for merge, sides in self._sides.items():
            height = float(heights[merge - self._rows])
            feet = [points[self._below.get(side, side)] for side in sides]
            tops = [(across, height) for across, _ in feet]
            points[merge] = ((tops[0][0] + tops[1][0]) / 2, height)
            lines += [[feet[0], tops[0]], [feet[1], tops[1]], tops]
            colours += [self._colour(node) for node in (*sides, merge)]
        return lines, colours

    def _colour(self, node: int) -> str:
        label = int(self._highest[node])
        if label < 0:
            return self._unlabelled
        return _colour(label) if label == self._lowest[node] else _ABOVE_THE_CUT


def _colour(label: int) -> str:
    return NOISE if label < 0 else COLOURS[label % len(COLOURS)]


class _Branches(NamedTuple):
    """What is drawn of a condensed tree. A branch comes after its parent, and the root is its own."""

    parents: Integers
    births: Floats
    deaths: Floats
    weights: Floats
    # The cluster of the whole tree at which each starts.
    firsts: Integers
    # For each row: the last branch that it is in, and the level at which it leaves.
    lasts: Integers
    levels: Floats


class _PlainLogFormatter(LogFormatter):
    """Labels the same ticks, as 0.3 and not as 3e-01."""

    def __call__(self, x: float, pos: int | None = None) -> str:
        return f"{x:g}" if super().__call__(x, pos) else ""


def condensed_tree(model: Any, *, ax: Axes | None = None) -> Axes:
    """Draw how a fitted ``HDBSCAN``'s clusters shed rows and split as the distance falls.

    A branch is as wide as its rows weigh. The chosen clusters are coloured as in :func:`clusters`. Of a large tree,
    the lightest branches are drawn as rows that their parent sheds.
    """
    _require_tree(model, "core_distances_", "an HDBSCAN")
    whole: core.CondensedTree = model._condensed()
    owners = whole.owners
    label_of = np.full(len(owners) + 1, -1)
    clustered = model.labels_ >= 0
    label_of[owners[whole.last_clusters[clustered]]] = model.labels_[clustered]
    is_chosen = owners == np.arange(len(owners))
    tree = _pruned(whole, is_chosen)
    labels = label_of[owners[tree.firsts]]
    middles = _middles(tree)

    weights = np.ones(len(tree.levels)) if model._training_weights is None else model._training_weights
    order = np.lexsort((tree.levels, tree.lasts))
    own_rows = np.split(order, np.searchsorted(tree.lasts[order], np.arange(1, len(middles))))
    shapes = [_outline(tree, at, middles[at], tree.levels[own], weights[own]) for at, own in enumerate(own_rows)]
    colours = [_colour(label) for label in labels]
    if is_chosen[0]:
        # A single cluster holds only the rows that last. The others are noise, and lie to its sides.
        half = weights[clustered].sum() / 2
        shapes.append(shapes[0].clip([middles[0] - half, 0], [middles[0] + half, np.inf]))
        colours = [NOISE, *colours[1:], colours[0]]
    forks = [
        [(middles[at], 1 / tree.births[branch]) for at in (branch, tree.parents[branch])]
        for branch in range(1, len(middles))
    ]

    ax = axes(ax)
    ax.add_collection(PolyCollection(shapes, facecolors=colours, edgecolors=colours, linewidths=0.5))
    ax.add_collection(LineCollection(forks, colors=_ABOVE_THE_CUT, linewidths=0.5, zorder=0.9))
    chosen = np.flatnonzero(is_chosen[tree.firsts])
    for branch in chosen if model.n_clusters_ <= _MAX_LABELS else ():
        top = shapes[branch][:, 1].max()
        ax.text(middles[branch], top, str(labels[branch]), ha="center", va="bottom", fontsize="small")
    ax.set_yscale("log")
    ax.yaxis.set_major_formatter(_PlainLogFormatter())
    ax.yaxis.set_minor_formatter(_PlainLogFormatter(minor_thresholds=(2, 0.4)))
    ax.autoscale_view()
    drawn = f", {len(chosen):,} drawn" if len(chosen) < model.n_clusters_ else ""
    title = f"Condensed tree: {counted(model.n_clusters_, 'cluster')}{drawn}"
    ax.set(xticks=[], xlabel="rows", ylabel="distance", title=title)
    return ax


def _require_tree(model: Any, part: str, wanted: str) -> None:
    if part not in getattr(model, "_parts", ()):
        raise TypeError(f"the first argument must be {wanted}, got {type(model).__name__}")
    model._require_fitted()


def _pruned(tree: core.CondensedTree, is_chosen: Any) -> _Branches:
    """Keeps the trunks, and the heaviest side branches and chosen clusters. An only child extends its parent."""
    parents, births, weights = tree.parents.astype(np.intp), tree.births, tree.weights
    by_weight = np.argsort(-weights[1:], kind="stable") + 1
    # A side branch is any but the heaviest of its siblings.
    sides = np.delete(by_weight, np.unique(parents[by_weight], return_index=True)[1])
    is_kept = weights > (weights[sides[_MAX_BRANCHES]] if len(sides) > _MAX_BRANCHES else -1)
    is_kept[0] = True
    for cluster in [*sides[:_MAX_BRANCHES], *by_weight[is_chosen[by_weight]][:_MAX_BRANCHES]]:
        at = cluster
        while not is_kept[at]:
            is_kept[at], at = True, parents[at]
    kept_children = np.bincount(parents[1:], is_kept[1:], len(parents))
    is_first = is_kept & (is_chosen | (kept_children[parents] > 1))
    is_first[0] = True

    firsts = np.flatnonzero(is_first)
    branch_of = np.cumsum(is_first) - 1
    # The level at which the rows of a cluster that is not kept leave the branch above.
    limits = np.where(is_kept, np.inf, births)
    for cluster in np.flatnonzero(~is_first).tolist():
        branch_of[cluster] = branch_of[parents[cluster]]
        limits[cluster] = min(limits[cluster], limits[parents[cluster]])
    deaths = np.zeros(len(firsts))
    np.maximum.at(deaths, branch_of[is_kept], tree.deaths[is_kept])
    lasts = tree.last_clusters
    levels = np.minimum(tree.levels, limits[lasts])
    return _Branches(
        branch_of[parents[firsts]], births[firsts], deaths, weights[firsts], firsts, branch_of[lasts], levels
    )


def _middles(tree: _Branches) -> Floats:
    """Children share their parent's room by weight."""
    shared = np.bincount(tree.parents[1:], tree.weights[1:], len(tree.parents))
    room = tree.weights.copy()
    next_free = np.zeros(len(room))
    middles = room / 2
    for branch, parent in enumerate(tree.parents[1:], 1):
        room[branch] = room[parent] * tree.weights[branch] / shared[parent]
        next_free[branch] = next_free[parent]
        next_free[parent] += room[branch]
        middles[branch] = next_free[branch] + room[branch] / 2
    return middles


def _outline(tree: _Branches, branch: int, middle: float, levels: Floats, weights: Floats) -> Floats:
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
