"""Models that give each row the nearest of their prototypes: centres, medoids or map nodes."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin

from covey import _covey_core as core
from covey import _parameters as check
from covey._estimators.base import Clusterer, weights_for
from covey._input.tables import Table, read_start, read_table
from covey._types import Floats, Integers


class PrototypeClusterer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Clusterer):
    cluster_centers_: Floats

    def _kept_rows(self, state: Mapping[str, Any]) -> Floats:
        centres: Floats = state["cluster_centers_"]
        return centres

    def _targets(self) -> Any:
        """The prototypes, as the core takes them."""
        return read_table(self._kept_rows(self.__dict__), name="the model").matrix

    @property
    def _n_features_out(self) -> int:
        self._require_fitted()
        return len(self._kept_rows(self.__dict__))

    def _rows_to_search(self, X: Any, report: str) -> Table:
        self._require_fitted()
        # How distances are rounded is planned from all values at once, and so not block by block.
        return self._new_rows(X, by_column=self._fitted_metric.native.has_coordinates and report != "distances")

    def _nearest(self, table: Table, report: str) -> core.Nearest:
        by_column = not table.matrix.flags.c_contiguous
        rows = table.matrix.T if by_column else table.matrix
        return self._run(core.nearest, table.metric.native, rows, self._targets(), report, by_column, names=table.names)

    def _weighted_sum(self, X: Any, sample_weight: Any, report: str) -> tuple[float, float]:
        """Of each row's distance or cost at its nearest prototype; and the sum of the weights."""
        table = self._rows_to_search(X, report)
        weights = weights_for(table, sample_weight)
        core.check_weights(weights, len(table.matrix))
        values = self._nearest(table, report).values
        if weights is None:
            return float(values.sum()), len(values)
        return float((values * weights).sum()), float(weights.sum())

    def predict(self, X: Any) -> Integers:
        """The nearest cluster of each row. Ties go to the lowest label."""
        return self._nearest(self._rows_to_search(X, "nothing"), "nothing").labels

    def transform(self, X: Any) -> Floats:
        """The distance from each row to each centre, of shape (n_samples, n_centres)."""
        table = self._new_rows(X)
        return self._run(core.pairwise, table.metric.native, table.matrix, self._targets(), names=table.names)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def start_of_centres(init: Any, n_clusters: int, table: Table) -> str | Floats:
    if isinstance(init, str) or callable(init):
        return check.choice("init", init, ("k-means++", "random"), " or an array of centres")
    centres = read_start(init, table)
    shape = (n_clusters, table.matrix.shape[1])
    if centres.shape != shape:
        raise ValueError(f"init has shape {centres.shape}, but (n_clusters, n_features) is {shape}")
    return np.asarray(centres)
