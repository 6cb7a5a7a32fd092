"""Models that hold a hierarchy of their training rows, and label a new row by the nearest of those."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from covey import _covey_core as core
from covey._estimators.base import Clusterer
from covey._estimators.state import Part
from covey._input.tables import Table, read_table
from covey._runtime import run
from covey._types import Floats, Integers, Weights


class TreeClusterer(Clusterer):
    linkage_: Floats
    n_clusters_: int
    _rows: Floats

    _parts: ClassVar[dict[str, Part]] = Clusterer._parts | {
        "labels_": Part("i", ("rows",), counts="clusters", least=-1),
        "linkage_": Part("f", ("merges", "fields")),
        "n_clusters_": Part(int, counts="clusters"),
        # A copy of the training rows; without columns for a precomputed matrix.
        "_rows": Part("f", ("rows", "kept columns")),
        "_weights": Part("f", ("rows",), optional=True),
    }

    def _tree_state(self, table: Table, fit: core.Fit) -> dict[str, Any]:
        rows = table.matrix[:, :0] if fit.metric.takes_distances else table.matrix
        state = {"linkage_": fit.model.linkage, "n_clusters_": int(fit.labels.max()) + 1, "_rows": rows.copy()}
        return state if table.weights is None else state | {"_weights": table.weights.copy()}

    def _kept_rows(self, state: Mapping[str, Any]) -> Floats:
        rows: Floats = state["_rows"]
        return rows

    def _check_state(self, state: Mapping[str, Any], sizes: dict[str, int]) -> None:
        sizes |= {"merges": len(state["labels_"]) - 1, "fields": 4}
        super()._check_state(state, sizes)
        core.check_weights(state.get("_weights"), sizes["rows"])
        cut_linkage(state["linkage_"], clusters=1)

    @property
    def _training_weights(self) -> Weights:
        return self.__dict__.get("_weights")

    def _nearest_rows(self, X: Any, report: str) -> tuple[Integers, Floats]:
        """Each row's nearest among the training rows that have weight, and the distances if they are asked for."""
        table = self._new_rows(X)
        weights = self._training_weights
        usable = np.arange(len(self._rows)) if weights is None else np.flatnonzero(weights)
        targets: Any = usable.astype(np.uint32)
        if not table.metric.native.takes_distances:
            targets = read_table(self._rows if len(usable) == len(self._rows) else self._rows[usable]).matrix
        found = self._run(core.nearest, table.metric.native, table.matrix, targets, report, False, names=table.names)
        return usable[found.labels], found.values


def cut_linkage(linkage: Floats, clusters: int = 1, height: float | None = None) -> Integers:
    """The labels below ``height`` if there is one, and else of so many ``clusters``."""
    method = core.Agglomerative(rule="single", clusters=clusters, height=height)
    return run(method.cut, np.require(linkage, np.float64, ["C", "A"]))
