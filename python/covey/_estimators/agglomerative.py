"""Agglomerative clustering."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np

from covey import _covey_core as core
from covey import _parameters as check
from covey._estimators.base import Setup
from covey._estimators.trees import TreeClusterer, cut_linkage
from covey._input.metric import MetricLike
from covey._input.tables import Table
from covey._linkage import RULES
from covey._types import Floats, Integers


class AgglomerativeClustering(TreeClusterer):
    """Merges the two nearest clusters until one is left, and cuts that tree.

    Parameters
    ----------
    n_clusters : int or None, default=2
        None with a ``distance_threshold``.
    metric : str, Gower or callable, default="euclidean"
    p : float, default=2
        The power of "minkowski".
    metric_params : dict, optional
        For the metric: ``w``, ``V``, ``VI``, or the keywords of a function.
    linkage : {"ward", "average", "complete", "single"}, default="ward"
        "ward" needs Euclidean distances. It, "single", and "average" under "cosine", "correlation" or "sqeuclidean"
        take linear memory; the others keep 4 n² bytes.
    distance_threshold : float, optional
        Clusters that lie this far apart or farther do not merge.
    compute_full_tree, compute_distances : as in scikit-learn
        They have no effect: the whole tree and its distances are always kept.
    n_jobs : int, optional
        Threads; by default all that are allowed. The result does not depend on it.
    verbose : bool, default=False
        Show a progress bar.

    Attributes
    ----------
    labels_ : ndarray of shape (n_samples,)
    n_clusters_ : int
    linkage_ : ndarray of shape (n_samples - 1, 4)
        In SciPy's format.
    children_, distances_ : ndarray
        Its first two columns as integers, and its third.

    Examples
    --------
    >>> import covey
    >>> model = covey.AgglomerativeClustering(2).fit([[0], [1], [5], [20]])
    >>> model.labels_.tolist(), model.cut(3).tolist()
    ([0, 0, 0, 1], [0, 0, 1, 2])
    """

    def __init__(
        self,
        n_clusters: int | None = 2,
        *,
        metric: MetricLike = "euclidean",
        p: float = 2,
        metric_params: Mapping[str, Any] | None = None,
        linkage: str = "ward",
        distance_threshold: float | None = None,
        compute_full_tree: bool | str = "auto",
        compute_distances: bool = False,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.n_clusters = n_clusters
        self.metric = metric
        self.p = p
        self.metric_params = metric_params
        self.linkage = linkage
        self.distance_threshold = distance_threshold
        self.compute_full_tree = compute_full_tree
        self.compute_distances = compute_distances
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _setup(self, table: Table) -> Setup:
        clusters, height = _checked_cut(self.n_clusters, self.distance_threshold, "distance_threshold")
        return Setup(
            core.Agglomerative(rule=check.choice("linkage", self.linkage, RULES), clusters=clusters, height=height)
        )

    def _model_state(self, table: Table, setup: Setup, fit: core.Fit) -> dict[str, Any]:
        return self._tree_state(table, fit)

    @property
    def children_(self) -> Integers:
        self._require_fitted()
        return self.linkage_[:, :2].astype(np.intp)

    @property
    def distances_(self) -> Floats:
        self._require_fitted()
        return self.linkage_[:, 2]

    @property
    def n_leaves_(self) -> int:
        self._require_fitted()
        return len(self.labels_)

    def cut(self, n_clusters: int | None = None, *, height: float | None = None) -> Integers:
        """Other labels from the same tree: of so many clusters, or of the merges below a ``height``."""
        self._require_fitted()
        return cut_linkage(self.linkage_, *_checked_cut(n_clusters, height, "height"))

    def _cut_from(self, other: Self) -> Self:
        """Fits by cutting the tree of a model that differs only in ``n_clusters``. The two share its arrays."""
        shared = {name: value for name, value in vars(other).items() if name in self._parts}
        return self._keep(shared | {"labels_": other.cut(self.n_clusters), "n_clusters_": self.n_clusters})

    def predict(self, X: Any) -> Integers:
        """The label of each row's nearest training row."""
        nearest, _ = self._nearest_rows(X, "nothing")
        return self.labels_[nearest]


def _checked_cut(n_clusters: Any, height: Any, height_name: str) -> tuple[int, float | None]:
    if (n_clusters is None) == (height is None):
        raise ValueError(f"exactly one of n_clusters and {height_name} must be given, and the other must be None")
    return (check.integer("n_clusters", n_clusters), None) if height is None else (1, check.real(height_name, height))
