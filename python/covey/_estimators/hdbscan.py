"""HDBSCAN."""

import copy
from collections.abc import Mapping
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from covey import _covey_core as core
from covey import _parameters as check
from covey._estimators.base import Setup
from covey._estimators.state import Part
from covey._estimators.trees import TreeClusterer, cut_linkage
from covey._input.metric import MetricLike
from covey._input.tables import Table
from covey._runtime import warn
from covey._text import quoted
from covey._types import Floats, Integers, Weights

# What can change without a new search.
_SELECTION = (
    "min_cluster_size",
    "cluster_selection_epsilon",
    "max_cluster_size",
    "cluster_selection_method",
    "allow_single_cluster",
)
_ALL_NOISE_ADVICE = "Lower min_cluster_size or min_samples, or set allow_single_cluster=True."


class _Hierarchy(NamedTuple):
    """A fitted tree as the core takes it."""

    linkage: Floats
    cores: Floats
    weights: Weights


class HDBSCAN(TreeClusterer):
    """Clusters of any shape and density, without a radius. Exact, in linear memory, whatever the order of the rows.

    Parameters
    ----------
    min_cluster_size : int, default=5
        The least weight of a cluster; at least 2.
    min_samples : int, optional
        A row's core distance is that within which rows, itself included, weigh this much. By default
        ``min_cluster_size``.
    cluster_selection_epsilon : float, default=0.0
        Clusters that part below this distance stay one.
    max_cluster_size : int, optional
        For "eom": the greatest weight of a cluster.
    metric : str, Gower or callable, default="euclidean"
    p : float, default=2
        The power of "minkowski".
    metric_params : dict, optional
        For the metric: ``w``, ``V``, ``VI``, or the keywords of a function.
    cluster_selection_method : {"eom", "leaf"}, default="eom"
        The clusters that last longest, or the smallest ones.
    allow_single_cluster : bool, default=False
    algorithm, leaf_size, copy : as in scikit-learn
        They have no effect: the search is exact, and ``X`` is never changed.
    n_jobs : int, optional
        Threads; by default all that are allowed. The result does not depend on it.
    verbose : bool, default=False
        Show a progress bar.

    Attributes
    ----------
    labels_ : ndarray of shape (n_samples,)
        -1 for noise.
    probabilities_ : ndarray of shape (n_samples,)
        How long each row stays in its cluster, from 0 to 1.
    outlier_scores_ : ndarray of shape (n_samples,)
        GLOSH: from 0 in the densest part of a cluster towards 1.
    n_clusters_ : int
    core_distances_ : ndarray of shape (n_samples,)
    linkage_ : ndarray of shape (n_samples - 1, 4)
        The hierarchy under mutual reachability, in SciPy's format.

    Examples
    --------
    >>> import covey
    >>> covey.HDBSCAN(3).fit_predict([[0], [1], [2], [20], [22], [24], [90]]).tolist()
    [0, 0, 0, 1, 1, 1, -1]
    """

    core_distances_: Floats
    _reaches: Floats
    _fitted_options: dict[str, Any]

    _parts: ClassVar[dict[str, Part]] = TreeClusterer._parts | {
        "probabilities_": Part("f", ("rows",)),
        "outlier_scores_": Part("f", ("rows",)),
        "core_distances_": Part("f", ("rows",)),
        # For each cluster: the distance from its rows within which a new row joins it.
        "_reaches": Part("f", ("clusters",)),
        # The keywords of the core's method.
        "_fitted_options": Part(dict),
    }

    def __init__(
        self,
        min_cluster_size: int = 5,
        *,
        min_samples: int | None = None,
        cluster_selection_epsilon: float = 0.0,
        max_cluster_size: int | None = None,
        metric: MetricLike = "euclidean",
        p: float = 2,
        metric_params: Mapping[str, Any] | None = None,
        cluster_selection_method: str = "eom",
        allow_single_cluster: bool = False,
        algorithm: str = "auto",
        leaf_size: int = 40,
        copy: bool = False,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.min_cluster_size = min_cluster_size
        self.min_samples = min_samples
        self.cluster_selection_epsilon = cluster_selection_epsilon
        self.max_cluster_size = max_cluster_size
        self.metric = metric
        self.p = p
        self.metric_params = metric_params
        self.cluster_selection_method = cluster_selection_method
        self.allow_single_cluster = allow_single_cluster
        self.algorithm = algorithm
        self.leaf_size = leaf_size
        self.copy = copy
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _setup(self, table: Table) -> Setup:
        check.choice("algorithm", self.algorithm, ("auto", "kd_tree", "ball_tree", "brute"))
        check.integer("leaf_size", self.leaf_size)
        check.flag("copy", self.copy)
        return self._selection_setup()

    def _selection_setup(self) -> Setup:
        min_size = check.integer("min_cluster_size", self.min_cluster_size, 2)
        max_size = self.max_cluster_size
        method = check.choice("cluster_selection_method", self.cluster_selection_method, ("eom", "leaf"))
        options: dict[str, Any] = {
            "min_samples": min_size if self.min_samples is None else check.integer("min_samples", self.min_samples),
            "min_size": min_size,
            "max_size": None if max_size is None else check.integer("max_cluster_size", max_size),
            "leaves": method == "leaf",
            "epsilon": check.real("cluster_selection_epsilon", self.cluster_selection_epsilon),
            "allows_root": check.flag("allow_single_cluster", self.allow_single_cluster),
        }
        return Setup(core.Hdbscan(**options), {"_fitted_options": options})

    def _model_state(self, table: Table, setup: Setup, fit: core.Fit) -> dict[str, Any]:
        return self._tree_state(table, fit) | _selection_state(fit)

    def _warn(self, table: Table, setup: Setup, doubt: core.Doubt) -> None:
        warn(f"{doubt.message} {_ALL_NOISE_ADVICE}")

    def _check_state(self, state: Mapping[str, Any], sizes: dict[str, int]) -> None:
        super()._check_state(state, sizes)
        hierarchy = _Hierarchy(state["linkage_"], state["core_distances_"], state.get("_weights"))
        self._run(core.Hdbscan(**state["_fitted_options"]).condense, hierarchy)

    def _hierarchy(self) -> _Hierarchy:
        self._require_fitted()
        linkage, cores = (np.require(part, np.float64, ["C", "A"]) for part in (self.linkage_, self.core_distances_))
        return _Hierarchy(linkage, cores, self._training_weights)

    def _condensed(self) -> core.CondensedTree:
        hierarchy = self._hierarchy()
        return self._run(core.Hdbscan(**self._fitted_options).condense, hierarchy)

    def predict(self, X: Any) -> Integers:
        """The label of each row's nearest training row; -1 if that is as far away as its cluster is from the others."""
        nearest, distances = self._nearest_rows(X, "distances")
        labels = self.labels_[nearest]
        # Noise reads the last reach, and stays noise.
        is_within = (distances < np.append(self._reaches, 0)[labels]) | (distances == 0)
        return np.where(is_within, labels, -1).astype(np.int32)

    def recut(self, **selection_parameters: Any) -> Self:
        """A new fitted model with other selection parameters, from this one's tree and without a new search.

        They are ``min_cluster_size``, ``cluster_selection_epsilon``, ``max_cluster_size``,
        ``cluster_selection_method`` and ``allow_single_cluster``. ``min_samples`` stays what it was in the fit.
        """
        hierarchy = self._hierarchy()
        for name in selection_parameters.keys() - set(_SELECTION):
            raise TypeError(f"recut takes {', '.join(_SELECTION)}; for another {quoted(name)}, fit again")
        model: Self = copy.copy(self).set_params(
            min_samples=self._fitted_options["min_samples"], **selection_parameters
        )
        setup = model._selection_setup()
        fit = model._run(setup.method.recut, self._fitted_metric.native, hierarchy)
        if fit.doubt is not None:
            warn(f"{fit.doubt.message} {_ALL_NOISE_ADVICE}")
        model.__dict__.update({**setup.state, **_selection_state(fit)})
        return model

    def dbscan_clustering(self, cut_distance: float, min_cluster_size: int = 5) -> Integers:
        """DBSCAN's clusters at ``eps=cut_distance``, without border rows and without those that weigh less."""
        hierarchy = self._hierarchy()
        eps = check.real("cut_distance", cut_distance)
        labels = cut_linkage(hierarchy.linkage, height=np.nextafter(eps, np.inf))
        is_kept = np.bincount(labels, hierarchy.weights) >= check.integer("min_cluster_size", min_cluster_size)
        is_kept[labels[hierarchy.cores > eps]] = False
        return np.where(is_kept, np.cumsum(is_kept) - 1, -1).astype(np.int32)[labels]


def _selection_state(fit: core.Fit) -> dict[str, Any]:
    model: core.HdbscanModel = fit.model
    return {
        "labels_": fit.labels,
        "linkage_": model.linkage,
        "n_clusters_": len(model.reaches),
        "core_distances_": model.cores,
        "probabilities_": model.probabilities,
        "outlier_scores_": model.outlier_scores,
        "_reaches": model.reaches,
    }
