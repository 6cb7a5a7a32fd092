"""Lays rows out in the plane: by two columns, by principal components, or by Gower's distance."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes

from covey import _covey_core as core
from covey._input.frames import Frame, names_of, opened
from covey._input.metric import Metric, read_metric
from covey._input.tables import read_table
from covey._reports.style import PLAIN, spaced
from covey._runtime import run
from covey._text import quoted, shown
from covey._types import Floats

# Rows that settle two principal components closely enough for a picture.
_ROWS_FOR_PCA = 5000
# Rows that all others are placed by. Each costs one distance for every row.
_LANDMARKS = 200
# Values in one block of work, so that no copy of a large table is made.
_BLOCK = 2**18


class Plane(NamedTuple):
    points: Floats
    # Places other rows that have the table's columns.
    place: Callable[[Any], Floats]
    names: list[str]

    def label(self, ax: Axes) -> Axes:
        ax.set_xlabel(self.names[0], **PLAIN)
        ax.set_ylabel(self.names[1], **PLAIN)
        return ax


def plane(X: Any, columns: Any, metric: Metric | None) -> Plane:
    """``metric`` is that of the model whose clusters are drawn, if there is one."""
    X = opened(X)
    if columns is not None:
        return _of_columns(X, columns)
    if metric is not None and metric.native.takes_mixed_columns:
        return _of_distances(X, metric)
    try:
        matrix = _complete(X)
    except (TypeError, ValueError):  # text or gaps; Gower's distance refuses any other fault in its turn
        return _of_distances(X, read_metric("gower"))
    if matrix.shape[1] > 2:
        return _of_principal_components(matrix)
    return _of_columns(X if len(names_of(X) or ()) == matrix.shape[1] else matrix, None)


def column_number(column: Any, labels: list[Any] | None, width: int) -> int:
    if labels is not None and column in labels:
        return labels.index(column)
    if column not in range(width):
        raise ValueError(f"there is no column {quoted(column)}")
    return int(column)


def _complete(data: Any) -> Floats:
    table = read_table(data)
    run(core.check_values, table.matrix, names=table.names)
    return table.matrix


def _cells(data: Any) -> Any:
    """Opened data as a 2-D array, in which text stays as it is."""
    if isinstance(data, np.ndarray | list | tuple):
        cells = np.asanyarray(data, None if isinstance(data, np.ndarray) else object)
        if cells.ndim == 2 and cells.size:
            return cells
    return read_table(data).matrix


def _of_columns(X: Any, columns: Any) -> Plane:
    labels = names_of(X)
    width = _cells(X).shape[1] if labels is None else len(labels)
    chosen = list(range(width)) if columns is None else [column_number(column, labels, width) for column in columns]
    if columns is not None and len(set(chosen)) != 2:
        raise ValueError(f"columns must name two columns, got {quoted(columns)}")

    def place(data: Any) -> Floats:
        # The columns that are not drawn may hold anything. A row with a gap is not drawn.
        data = opened(data)
        is_named = isinstance(data, Frame) and len(data.names) == width
        table = read_table(data.select(chosen) if is_named else _cells(data)[:, chosen])
        run(core.check_rows, read_metric("nan_euclidean").native, table.matrix, None, names=table.names)
        return np.pad(table.matrix, [(0, 0), (0, 2 - len(chosen))]).astype(np.float64)

    names = [f"column {at}" if labels is None else shown(labels[at], 60) for at in chosen]
    return Plane(place(X), place, [*names, ""])


def _of_principal_components(matrix: Floats) -> Plane:
    sample = matrix[spaced(len(matrix), _ROWS_FOR_PCA)].astype(np.float64)
    origin = sample.mean(0)
    variances, directions = np.linalg.eigh((sample - origin).T @ (sample - origin))
    basis = directions[:, :-3:-1]
    shares = variances[:-3:-1] / (variances.sum() or 1)

    def place(data: Any) -> Floats:
        rows = read_table(data).matrix
        return np.concatenate([(part - origin) @ basis for part in np.array_split(rows, 1 + rows.size // _BLOCK)])

    names = [f"principal component {at + 1} ({abs(share):.0%} of variance)" for at, share in enumerate(shares)]
    return Plane(place(matrix), place, names)


def _of_distances(X: Any, metric: Metric) -> Plane:
    """Principal coordinates (Gower 1966) of some landmarks, and other rows by their distances to those.

    A Gower distance is itself the square of a Euclidean one, where no value is missing.
    """
    table = read_table(X, metric)
    native = table.metric.native
    learned = core.Metric(
        native.name, **native.keywords(), learned=[run(native.summarize, table.matrix, names=table.names)]
    )
    landmarks = table.matrix[spaced(len(table.matrix), _LANDMARKS)]
    squares = run(core.pairwise, learned, landmarks, None)
    means = squares.mean(0)
    variances, directions = np.linalg.eigh(-0.5 * (squares - means - means[:, None] + means.mean()))
    # Landmarks that span less than a plane leave an axis at 0.
    kept = [at for at in np.argsort(-variances)[:2] if variances[at] > 1e-12]
    basis = np.pad(directions[:, kept] / np.sqrt(variances[kept]), [(0, 0), (0, 2 - len(kept))])

    def place_matrix(rows: Floats) -> Floats:
        parts = np.array_split(rows, 1 + len(rows) * len(landmarks) // _BLOCK)
        return np.concatenate([-0.5 * (run(core.pairwise, learned, part, landmarks) - means) @ basis for part in parts])

    def place(data: Any) -> Floats:
        return place_matrix(read_table(data, table.metric).matrix)

    return Plane(place_matrix(table.matrix), place, [f"principal coordinate {at} of Gower's distance" for at in (1, 2)])
