"""What the pictures of hierarchies draw."""

import io

import matplotlib.pyplot as plt
import numpy as np
import pytest
from matplotlib.colors import to_hex
from scipy.cluster import hierarchy

import covey
from covey import plot
from covey._reports.style import COLOURS, NOISE

RANDOM = np.random.default_rng(0)
GROUPS = [RANDOM.normal(centre, spread, (200, 2)) for centre, spread in [(0, 0.1), (2, 0.2), (12, 1)]]
X = np.vstack([*GROUPS, RANDOM.uniform(-50, 50, (40, 2))])


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    plt.close("all")


def ticks(ax):
    ax.figure.savefig(io.BytesIO(), dpi=30)
    return [text.get_text() for text in ax.get_xticklabels()]


def colours(ax):
    return [to_hex(colour).upper() for colour in ax.collections[0].get_edgecolor()]


def widths(ax):
    return [np.ptp(path.vertices[:, 0]) for path in ax.collections[0].get_paths()]


@pytest.mark.parametrize("method", ["ward", "single", "centroid"])
@pytest.mark.parametrize("leaves", [2, 12, 40])
def test_dendrogram_draws_what_scipy_does(method, leaves):
    linkage = hierarchy.linkage(X[::16], method)
    expected = hierarchy.dendrogram(linkage, leaves, "lastp", no_plot=True)
    ax = plot.dendrogram(linkage, leaves=leaves)
    assert ticks(ax) == expected["ivl"]
    bars = [(10 * a[0] + 5, 10 * b[0] + 5, a[1]) for a, b in ax.collections[0].get_segments()[2::3]]
    theirs = [(x[1], x[2], y[1]) for x, y in zip(expected["icoord"], expected["dcoord"], strict=True)]
    np.testing.assert_allclose(sorted(bars), sorted(theirs))


def test_dendrogram_names_rows_and_marks_the_cut():
    model = covey.AgglomerativeClustering(3, linkage="single").fit([[0], [1], [5], [7], [20]])
    names = [r"$\spent$", "$x$", "c", "d", "e"]
    ax = plot.dendrogram(model, labels=names)
    assert sorted(ticks(ax)) == sorted(names)
    assert set(COLOURS[:3]) < set(colours(ax))  # also that of the row that is alone
    assert ax.lines[0].get_ydata()[0] == 3
    assert not plot.dendrogram(model, leaves=2).lines  # the cut lies below what is drawn


def test_dendrogram_of_hdbscan_shows_clusters_and_not_outliers():
    ax = plot.dendrogram(covey.HDBSCAN(40).fit(X))
    assert all(int(tick.strip("()")) >= 200 for tick in ticks(ax))
    assert set(COLOURS[:3]) < set(colours(ax))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("rows", [[[0]], [[0], [1]], [[1]] * 5])
def test_dendrogram_of_few_or_equal_rows(rows):
    ax = plot.dendrogram(covey.AgglomerativeClustering(1).fit(rows))
    assert len(ticks(ax)) == len(rows)
    assert ax.get_ylim()[0] == 0


@pytest.mark.parametrize("bad", [X, [1, 2], [[0, 5, 1, 2]], [[0, 0, 1, 2]], [[0, 1, -1, 2]], [[0, 1, np.nan, 2]]])
def test_dendrogram_refuses_what_is_no_tree(bad):
    with pytest.raises(ValueError, match="linkage"):
        plot.dendrogram(bad)


@pytest.mark.parametrize("rows", [X, X.round()], ids=["distinct", "repeated"])
def test_condensed_branches_are_as_wide_as_their_clusters_weigh(rows):
    model = covey.HDBSCAN(80).fit(rows, sample_weight=np.full(len(rows), 2))
    ax = plot.condensed_tree(model)
    assert sorted(text.get_text() for text in ax.texts) == ["0", "1", "2"]
    assert widths(ax)[0] == 2 * len(rows)
    for label in range(3):
        assert widths(ax)[colours(ax).index(COLOURS[label])] == pytest.approx(2 * (model.labels_ == label).sum())


def test_condensed_tree_of_noise_and_of_a_single_cluster():
    with pytest.warns(UserWarning, match="noise"):
        model = covey.HDBSCAN(110).fit(GROUPS[2])
    assert colours(plot.condensed_tree(model)) == [NOISE]
    single = model.recut(allow_single_cluster=True)
    ax = plot.condensed_tree(single)
    assert colours(ax) == [NOISE, COLOURS[0]]
    assert widths(ax) == [200, (single.labels_ == 0).sum()]


def test_a_large_condensed_tree_still_shows_clusters():
    model = covey.HDBSCAN(cluster_selection_method="leaf").fit(np.random.default_rng(0).normal(size=(20_000, 2)))
    ax = plot.condensed_tree(model)
    assert ax.get_title().endswith(" drawn")
    assert 100 <= sum(colour != NOISE for colour in colours(ax)) < len(colours(ax)) < 1000
