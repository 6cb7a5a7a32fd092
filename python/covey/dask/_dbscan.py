"""DBSCAN cell by cell, with the labels of a fit in memory.

A cell's halo is 2 eps wide, so the cell sees whole the neighbourhood of every row within eps of it. Farther out it may
miss a core row, but never invents one. Clusters of different cells are one if they share a core row.
"""

from typing import Any, NamedTuple

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from covey import _covey_core as core
from covey._estimators.dbscan import DBSCAN
from covey._input.tables import read_table
from covey._runtime import run, warn
from covey._text import quoted
from covey._types import Floats, Integers
from covey.dask import _cells
from covey.dask._blocks import Block, Blocks
from covey.dask._graph import compute, later, shipped

# With more columns, nearly every row lies in the halos of nearly all cells.
MAX_COLUMNS = 8
# Rows that place the cuts: for each block, and for at least so many blocks.
_SAMPLE_PER_BLOCK = 256
_LEAST_SAMPLED_BLOCKS = 16
# A cell with its halo may hold this many times an even share of the rows.
_LOAD = 1.5


class _Local(NamedTuple):
    """What the fit of one cell needs."""

    metric: core.Metric
    eps: float
    min_samples: int
    n_jobs: int


class _Layout(NamedTuple):
    cuts: _cells.Cut | int
    halo: float


class Job:
    """Making one finds the clusters. Labels are then worked out on demand, so that no cell stays in memory."""

    def __init__(self, model: DBSCAN, X: Any, sample_weight: Any, *, lasting: bool) -> None:
        metric = model._metric()
        if not metric.native.allows_cells and not metric.native.takes_distances:
            raise ValueError(
                f"DBSCAN on Dask cuts space into cells, which metric={quoted(model.metric)} does not allow"
            )
        self._setup = model._checked_setup()
        if len(np.shape(X)) == 2:
            _check_columns(np.shape(X)[1])
        self.blocks = blocks = Blocks(X, metric, sample_weight, model.n_jobs, lasting=lasting)
        _check_columns(blocks.sample.matrix.shape[1])
        method = self._setup.method
        self._local = _Local(blocks.sample.metric.native, method.eps, method.min_samples, blocks.n_jobs)
        self._cells = self._cut_into_cells(is_weighted=sample_weight is not None)
        self._names, self._labels = compute(later(_number)([later(_links, self._local)(cell) for cell in self._cells]))
        self.clusters = int(self._labels.max(initial=-1)) + 1
        if not self.clusters:
            warn("Every row is noise. Try covey.suggest_eps on a dense part of the data.")

    def _cut_into_cells(self, *, is_weighted: bool) -> list[Any]:
        blocks = self.blocks
        size = min(blocks.rows, _SAMPLE_PER_BLOCK * max(len(blocks.used), _LEAST_SAMPLED_BLOCKS))
        sample = blocks.take(np.sort(np.random.default_rng(0).choice(blocks.rows, size, replace=False)), weighty=False)
        space = run(core.cells, self._local.metric, sample.matrix, self._local.eps)
        cuts, count = _cells.plan(space.coordinates, 2 * space.reach, _LOAD * size / len(blocks.used))
        layout = _Layout(cuts, 2 * space.reach)
        sent = shipped(layout)
        copies = [blocks.task(number, _copies, sent) for number in blocks.used]
        one_row = Block(sample.matrix[:1], sample.weights[:1] if is_weighted else None, 0, self._local.metric)
        return _shuffled(copies, _copies(one_row, layout)[:0], "cell", count)

    def _verdicts(self) -> list[Any]:
        """For each used block, a table of its rows' labels and whether they are core rows."""
        numbering = shipped((self._names, self._labels, np.array(self.blocks.firsts)))
        found = [later(_verdicts, self._local)(cell, numbering) for cell in self._cells]
        empty = pd.DataFrame({"block": 0, "row": 0, "label": np.int32(0), "core": False}, [0])[:0]
        by_block = _shuffled(found, empty, "block", len(self.blocks.lengths))
        return [later(_in_row_order)(table) for table in by_block]

    def labels(self) -> da.Array:
        parts = zip(self._verdicts(), self.blocks.lengths, strict=True)
        return da.concatenate([da.from_delayed(verdicts[0], (length,), np.int32) for verdicts, length in parts])

    def state(self, model: DBSCAN) -> dict[str, Any]:
        """The fitted attributes, for which all labels and core rows are gathered."""
        verdicts = self._verdicts()
        found = compute([self.blocks.task(number, _with_cores, verdicts[number]) for number in self.blocks.used])
        labels, cores, components = map(np.concatenate, zip(*found, strict=True))
        state = {
            "labels_": labels,
            "core_sample_indices_": cores,
            "components_": components,
            "n_clusters_": self.clusters,
            **self._setup.state,
        }
        return state | model._input_state(self.blocks.sample, self._local.metric, state)


def _check_columns(columns: float) -> None:
    if columns > MAX_COLUMNS:
        raise ValueError(
            f"DBSCAN on Dask takes at most {MAX_COLUMNS} columns, got {columns}: with more, each worker would need "
            "most rows; reduce the columns, or fit in memory"
        )


def _shuffled(tables: list[Any], empty: pd.DataFrame, column: str, count: int) -> list[Any]:
    """One table for each value from 0 to ``count`` of ``column``."""
    return list(dd.from_delayed(tables, empty).set_index(column, divisions=list(range(count + 1))).to_delayed())


def _copies(block: Block, layout: _Layout) -> pd.DataFrame:
    coordinates = run(core.cells, block.metric, block.matrix, 0.0).coordinates
    rows, cells, own = _cells.route(layout.cuts, coordinates, layout.halo)
    columns = {f"x{at}": values[rows] for at, values in enumerate(block.matrix.T)}
    columns |= {} if block.weights is None else {"weight": block.weights[rows]}
    shared = np.bincount(rows)[rows] > 1
    return pd.DataFrame(
        columns | {"cell": cells.astype(np.int64), "row": block.first_row + rows, "own": own, "shared": shared}
    )


def _fit_cell(local: _Local, cell: pd.DataFrame) -> tuple[Floats, Integers, Integers]:
    """The cell's rows, its core rows, and the name of each one's cluster: its lowest core row in this cell."""
    weights = np.ascontiguousarray(cell["weight"]) if "weight" in cell else None
    if not len(cell) or (weights is not None and not weights.any()):
        return np.empty((0, 0)), np.empty(0, np.intp), np.empty(0, np.int64)
    matrix = read_table(cell.filter(regex=r"^x\d"), n_jobs=local.n_jobs).matrix
    method = core.Dbscan(eps=local.eps, min_samples=local.min_samples, algorithm="auto")
    fit = run(core.fit, method, local.metric, matrix, weights, n_jobs=local.n_jobs)
    labels = fit.labels
    cores = fit.model.cores
    names = np.full(fit.model.clusters, np.iinfo(np.int64).max)
    np.minimum.at(names, labels[cores], cell["row"].to_numpy()[cores])
    return matrix, cores, names[labels[cores]]


def _links(local: _Local, cell: pd.DataFrame) -> Integers:
    """Pairs of core rows in one cluster: each cluster's name, with itself and with the rows that other cells hold."""
    _, cores, names = _fit_cell(local, cell)
    rows = cell["row"].to_numpy()[cores]
    return np.stack([rows, names])[:, cell["shared"].to_numpy()[cores] | (rows == names)]


def _number(links: list[Integers]) -> tuple[Integers, Integers]:
    """The sorted names of the cells' clusters, and their labels, which follow each whole cluster's lowest row."""
    pairs = np.concatenate(links, axis=1)
    rows, places = np.unique(pairs.ravel(), return_inverse=True)
    graph = coo_array((np.ones(pairs.shape[1], bool), tuple(places.reshape(2, -1))), (len(rows), len(rows)))
    components = connected_components(graph, directed=False)[1]
    labels = np.argsort(np.argsort(np.unique(components, return_index=True)[1])).astype(np.int32)
    names = np.unique(pairs[1])
    return names, labels[components[rows.searchsorted(names)]]


def _verdicts(local: _Local, cell: pd.DataFrame, numbering: tuple[Integers, Integers, Integers]) -> pd.DataFrame:
    all_names, all_labels, firsts = numbering
    matrix, cores, names = _fit_cell(local, cell)
    own = cell["own"].to_numpy()
    labels = np.full(len(cell), -1, np.int32)
    labels[cores] = all_labels[all_names.searchsorted(names)]
    is_core = labels >= 0
    # A border row takes the lowest label in reach, which only the numbering of all cells tells.
    if len(cores) and len(others := np.flatnonzero(own & ~is_core)):
        index = run(core.CoreIndex, local.metric, matrix[cores], labels[cores], local.eps, n_jobs=local.n_jobs)
        labels[others] = run(index.predict, matrix[cores], matrix[others], n_jobs=local.n_jobs)
    rows = cell["row"].to_numpy()[own]
    return pd.DataFrame(
        {"block": firsts.searchsorted(rows, "right") - 1, "row": rows, "label": labels[own], "core": is_core[own]}
    )


def _in_row_order(table: pd.DataFrame) -> tuple[Integers, Any]:
    order = np.argsort(table["row"].to_numpy())
    return table["label"].to_numpy()[order], table["core"].to_numpy()[order]


def _with_cores(block: Block, verdicts: tuple[Integers, Any]) -> tuple[Integers, Integers, Floats]:
    return verdicts[0], block.first_row + np.flatnonzero(verdicts[1]), block.matrix[verdicts[1]]
