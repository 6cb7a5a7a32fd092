import io

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib.text import Text
from oracles import blobs, in_new_process

import covey
from covey import metrics, plot

X, Y = blobs(300, 2, 3)
# As formulas, the first would not parse, and a legend would drop the last.
NAMES = [r"$\spent$", "<b>", "_hidden"]
FRAME, CLASSES = pd.DataFrame(X, columns=NAMES[:2]), np.array(NAMES)[Y]


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    plt.close("all")


def texts(ax):
    figure = np.ravel(ax)[0].figure
    figure.savefig(io.BytesIO(), dpi=30)
    return {text.get_text() for text in figure.findobj(Text)}


@pytest.mark.parametrize("given", [False, True])
@pytest.mark.parametrize(
    ("draw", "expected"),
    [
        (lambda ax: plot.clusters(FRAME, CLASSES, ax=ax), NAMES),
        (lambda ax: plot.clusters(FRAME, covey.KMedoids(3).fit(FRAME), ax=ax), ["medoids"]),
        (lambda ax: plot.clusters(X[:, :1], Y - 1, ax=ax), ["noise", "2 clusters"]),
        (lambda ax: plot.memberships(FRAME, covey.FuzzyCMeans(3).fit(FRAME), ax=ax), NAMES[:2]),
        (lambda ax: metrics.silhouette(X, CLASSES).plot(ax), NAMES),
        (lambda ax: plot.silhouette(X, Y - 1, sample_size=50, ax=ax), ["Silhouette (33.3% noise, not shown)"]),
        (lambda ax: metrics.match_clusters(CLASSES, Y - 1).plot(ax), [*NAMES, "noise", "100"]),
        (lambda ax: plot.confusion(Y, CLASSES, ax=ax), NAMES),
        (lambda ax: covey.compare({name: covey.KMeans(3) for name in NAMES}, X).plot(ax), NAMES),
        (lambda ax: covey.select_k(covey.KMeans(), X, [1, 3]).plot(ax), ["Best: k=3", "no score"]),
        (lambda ax: plot.k_distances(X, ax=ax), [f"eps = {covey.suggest_eps(X):.4g}"]),
        (lambda ax: plot.som_components(covey.SOM((3, 4)).fit(FRAME), ax=ax), NAMES[:2]),
        (lambda ax: plot.som_u_matrix(covey.SOM((1, 1)).fit(X), ax=ax), ["U-matrix"]),
    ],
)
def test_names_are_drawn_as_they_stand(draw, expected, given):
    ax = plt.subplots()[1] if given else None
    assert texts(draw(ax)) >= set(expected)
    assert len(plt.get_fignums()) == 1


@pytest.mark.parametrize(("topology", "corners"), [("rectangular", 4), ("hexagonal", 6)])
def test_cells_hold_their_nodes_values_and_touch(topology, corners):
    model = covey.SOM((4, 5), topology=topology).fit(X)
    (cells,) = plot.som_hits(model, X).collections
    assert np.array_equal(cells.get_array(), model.hits(X).ravel())
    first, below = ({*map(tuple, cells.get_paths()[node].vertices.round(9))} for node in (0, 5))
    assert (len(first), len(first & below)) == (corners, 2)


def test_many_rows_are_thinned_without_losing_outliers():
    data, labels = blobs(200_000, 3, 40)
    data[5], labels[5] = 100, -1
    lines = plot.clusters(data, labels, columns=[2, 0]).lines
    assert sum(len(line.get_xdata()) for line in lines) < 50_000
    assert lines[0].get_xydata().tolist() == [[100, 100]]


def test_wide_rows_are_shown_along_their_principal_components():
    data = np.random.default_rng(0).standard_normal((500, 6)) * [1, 1, 30, 1, 9, 1]
    shown = plot.clusters(data, np.zeros(500)).lines[0].get_xydata()
    assert abs(np.corrcoef(shown.T, data[:, [2, 4]].T).diagonal(2)).min() > 0.99


def test_without_matplotlib_the_error_says_what_to_install():
    with pytest.raises(AssertionError, match="pip install matplotlib"):
        in_new_process("import sys; sys.modules['matplotlib'] = None; covey.metrics.match_clusters([0], [0]).plot()")


def test_columns_that_are_not_drawn_may_hold_text():
    ax = plot.clusters(FRAME.assign(note="text"), 0 * Y, columns=NAMES[1::-1])
    assert np.array_equal(ax.lines[0].get_xydata(), X[:, ::-1])
