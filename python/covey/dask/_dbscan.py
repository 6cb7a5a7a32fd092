"""DBSCAN cell by cell, with the labels of a fit in memory.

A cell's halo is 2 eps wide, so the cell sees whole the neighbourhood of every row within eps of it. Farther out it may
miss a core row, but never invents one. Clusters of different cells are one if they share a core row.
"""

import warnings
from typing import Any

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from covey import _covey_core as core
from covey._arrays import Floats, Integers, as_matrix
from covey._dbscan import DBSCAN
from covey._parameters import named_metric
from covey._runtime import run
from covey.dask import _cells
from covey.dask._blocks import Block, Blocks
from covey.dask._graph import compute, later, shipped

# With more columns, nearly every row lies in the halos of nearly all cells.
MAX_COLUMNS = 8
_SAMPLE_PER_BLOCK = 256


class Job:
    """Making one finds the clusters. Labels are then worked out on demand, so that no cell stays in memory."""

    def __init__(self, model: DBSCAN, X: Any, sample_weight: Any) -> None:
        if callable(model.metric) or (metric := named_metric(model.metric, model.p))[0] in ("hamming", "jaccard"):
            raise ValueError(f"DBSCAN on Dask cuts space into cells, which metric={model.metric!r} does not allow")
        options = model._options(0)
        if len(np.shape(X)) == 2 and np.shape(X)[1] > MAX_COLUMNS:
            raise ValueError(
                f"DBSCAN on Dask takes at most {MAX_COLUMNS} columns, got {np.shape(X)[1]}: with more, each worker "
                "would need most rows; reduce the columns, or fit in memory"
            )
        self.blocks = blocks = Blocks(X, metric, sample_weight, model.n_jobs)
        size = min(blocks.rows, _SAMPLE_PER_BLOCK * max(len(blocks.used), 16))
        sample = blocks.take(np.sort(np.random.default_rng(0).choice(blocks.rows, size, replace=False)), weighty=False)
        coordinates, reach = run(core.coordinates, sample.matrix, metric, options[0])
        # The margins cover the rounding of distances, and of coordinates on the unit sphere.
        halo = 2 * reach * (1 + 1e-9) + 1e-14 * (metric[0] in ("cosine", "correlation", "haversine", "great_circle"))
        cuts, count = _cells.plan(coordinates, halo, 1.5 * size / len(blocks.used))
        layout = shipped((metric, cuts, halo))
        copies = [blocks.task(number, _copies, layout) for number in blocks.used]
        empty = _copies(Block(sample.matrix[:1], sample.weights[:1], 0, 0), (metric, cuts, halo))[:0]
        self._cells = _shuffled(
            copies, empty if sample_weight is not None else empty.drop(columns="weight"), "cell", count
        )
        self._local = metric, options, blocks.n_jobs
        self._names, self._labels = compute(later(_number)([later(_links, self._local)(cell) for cell in self._cells]))
        self.clusters = int(self._labels.max(initial=-1)) + 1
        if not self.clusters:
            warnings.warn(
                "Every row is noise. Try covey.suggest_eps on a dense part of the data.", UserWarning, stacklevel=3
            )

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

    def gather(self) -> tuple[Integers, Integers, Floats]:
        """All labels, and the core rows with their numbers."""
        verdicts = self._verdicts()
        found = compute([self.blocks.task(number, _with_cores, verdicts[number]) for number in self.blocks.used])
        labels, cores, components = map(np.concatenate, zip(*found, strict=True))
        return labels, cores, components


def _shuffled(tables: list[Any], empty: pd.DataFrame, column: str, count: int) -> list[Any]:
    """One table for each value from 0 to ``count`` of ``column``."""
    return list(dd.from_delayed(tables, empty).set_index(column, divisions=list(range(count + 1))).to_delayed())


def _copies(block: Block, layout: tuple[Any, Any, float]) -> pd.DataFrame:
    metric, cuts, halo = layout
    rows, cells, own = _cells.route(cuts, run(core.coordinates, block.matrix, metric, 0.0)[0], halo)
    columns = {f"x{at}": values[rows] for at, values in enumerate(block.matrix.T)}
    columns |= {} if block.weights is None else {"weight": block.weights[rows]}
    shared = np.bincount(rows)[rows] > 1
    return pd.DataFrame(
        columns | {"cell": cells.astype(np.int64), "row": block.first_row + rows, "own": own, "shared": shared}
    )


def _fit_cell(local: Any, cell: pd.DataFrame) -> tuple[Floats, Integers, Integers]:
    """The cell's rows, its core rows, and the name of each one's cluster: its lowest core row in this cell."""
    metric, options, n_jobs = local
    weights = np.ascontiguousarray(cell["weight"]) if "weight" in cell else None
    if not len(cell) or (weights is not None and not weights.any()):
        return np.empty((0, 0)), np.empty(0, np.intp), np.empty(0, np.int64)
    matrix = as_matrix(cell.filter(regex=r"^x\d"), n_jobs=n_jobs, checked=False)
    labels, cores, clusters = run(core.fit, "dbscan", options, metric, matrix, weights, n_jobs=n_jobs)
    names = np.full(clusters, np.iinfo(np.int64).max)
    np.minimum.at(names, labels[cores], cell["row"].to_numpy()[cores])
    return matrix, cores, names[labels[cores]]


def _links(local: Any, cell: pd.DataFrame) -> Integers:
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


def _verdicts(local: Any, cell: pd.DataFrame, numbering: tuple[Integers, Integers, Integers]) -> pd.DataFrame:
    (metric, options, n_jobs), (all_names, all_labels, firsts) = local, numbering
    matrix, cores, names = _fit_cell(local, cell)
    own, labels, is_core = cell["own"].to_numpy(), np.full(len(cell), -1, np.int32), np.zeros(len(cell), bool)
    labels[cores], is_core[cores] = all_labels[all_names.searchsorted(names)], True
    # A border row takes the lowest label in reach, which only the numbering of all cells tells.
    if len(cores) and len(others := np.flatnonzero(own & ~is_core)):
        index = run(core.CoreIndex, matrix[cores], labels[cores], metric, n_jobs=n_jobs)
        labels[others] = run(index.predict, matrix[cores], options[0], matrix[others], n_jobs=n_jobs)
    rows = cell["row"].to_numpy()[own]
    return pd.DataFrame(
        {"block": firsts.searchsorted(rows, "right") - 1, "row": rows, "label": labels[own], "core": is_core[own]}
    )


def _in_row_order(table: pd.DataFrame) -> tuple[Integers, Any]:
    order = np.argsort(table["row"].to_numpy())
    return table["label"].to_numpy()[order], table["core"].to_numpy()[order]


def _with_cores(block: Block, verdicts: tuple[Integers, Any]) -> tuple[Integers, Integers, Floats]:
    return verdicts[0], block.first_row + np.flatnonzero(verdicts[1]), block.matrix[verdicts[1]]
