"""DBSCAN."""

from collections.abc import Mapping
from typing import Any, ClassVar, NamedTuple, Self
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from covey import _covey_core as core
from covey import _parameters as check
from covey._estimators.base import Clusterer, Setup
from covey._estimators.state import Part
from covey._input.distances import read_graph
from covey._input.metric import Metric, MetricLike
from covey._input.numbers import is_sparse, read_weights
from covey._input.tables import Table, read_table
from covey._knee import knee
from covey._runtime import run, warn
from covey._types import Floats, Integers

# Rows whose k-distances give the all-noise warning its eps, so that the warning costs less than the fit.
_ROWS_FOR_ADVICE = 2048


class _Index(NamedTuple):
    """The search tree that predict built, and the core rows that it is for."""

    components: Floats
    native: core.CoreIndex


# Kept apart from the models, so that a tree is never copied or saved.
_INDEXES: "WeakKeyDictionary[DBSCAN, _Index]" = WeakKeyDictionary()


class DBSCAN(Clusterer):
    """Clusters of densely packed rows, with scikit-learn's labels, in linear memory.

    Parameters
    ----------
    eps : float, default=0.5
        Two rows are neighbours if their float64 distance is at most this.
    min_samples : int, default=5
        A row whose neighbours, itself included, weigh this much is a core point.
    metric : str, Gower or callable, default="euclidean"
        With "precomputed", ``X`` may also be a sparse graph, in which an absent pair is far.
    p : float, default=2
        The power of "minkowski".
    metric_params : dict, optional
        For the metric: ``w``, ``V``, ``VI``, or the keywords of a function.
    algorithm : {"auto", "kd_tree", "ball_tree", "brute"}, default="auto"
        "auto" and "ball_tree" take covey's tree wherever the metric allows. The labels are the same.
    leaf_size : int, default=30
        Has no effect: a leaf is as large as the processor's vectors need.
    n_jobs : int, optional
        Threads; by default all that are allowed. The result does not depend on it.
    verbose : bool, default=False
        Show a progress bar.

    Attributes
    ----------
    labels_ : ndarray of shape (n_samples,)
        -1 for noise.
    core_sample_indices_ : ndarray of shape (n_core_samples,)
    components_ : ndarray of shape (n_core_samples, n_features)
        A copy of the core rows. It has no columns for a precomputed matrix.
    n_clusters_ : int

    Examples
    --------
    >>> import covey
    >>> model = covey.DBSCAN(1, min_samples=3).fit([[0], [1], [2], [9]])
    >>> model.labels_.tolist(), model.point_types_.tolist()
    ([0, 0, 0, -1], ['border', 'core', 'border', 'noise'])
    """

    core_sample_indices_: Integers
    components_: Floats
    _fitted_eps: float

    _parts: ClassVar[dict[str, Part]] = Clusterer._parts | {
        "labels_": Part("i", ("rows",), counts="clusters", least=-1),
        "core_sample_indices_": Part("i", ("cores",), counts="rows"),
        "components_": Part("f", ("cores", "kept columns")),
        "n_clusters_": Part(int, counts="clusters"),
        "_fitted_eps": Part(float, least=np.nextafter(0, 1)),
    }

    def __init__(
        self,
        eps: float = 0.5,
        *,
        min_samples: int = 5,
        metric: MetricLike = "euclidean",
        p: float | None = 2,
        metric_params: Mapping[str, Any] | None = None,
        algorithm: str = "auto",
        leaf_size: int = 30,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.eps = eps
        self.min_samples = min_samples
        self.metric = metric
        self.p = p
        self.metric_params = metric_params
        self.algorithm = algorithm
        self.leaf_size = leaf_size
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        if not (is_sparse(X) and (metric := self._metric()).native.takes_distances):
            return super().fit(X, y, sample_weight)
        graph = read_graph(X)
        # It stands for the graph's shape, and takes no memory.
        table = Table(np.broadcast_to(0.0, X.shape), metric, source=X)
        setup = self._setup(table)
        fit = self._run(core.fit_graph, setup.method, metric.native, graph, read_weights(sample_weight, X.shape[0]))
        return self._keep(self._state(table, setup, fit))

    fit.__doc__ = Clusterer.fit.__doc__

    def _setup(self, table: Table) -> Setup:
        return self._checked_setup()

    def _checked_setup(self) -> Setup:
        check.integer("leaf_size", self.leaf_size)
        algorithm = check.choice("algorithm", self.algorithm, ("auto", "kd_tree", "ball_tree", "brute"))
        method = core.Dbscan(
            eps=check.real("eps", self.eps, above=0),
            min_samples=check.integer("min_samples", self.min_samples),
            algorithm="auto" if algorithm == "ball_tree" else algorithm,
        )
        return Setup(method, {"_fitted_eps": method.eps})

    def _model_state(self, table: Table, setup: Setup, fit: core.Fit) -> dict[str, Any]:
        model: core.DbscanModel = fit.model
        rows = table.matrix[:, :0] if fit.metric.takes_distances else table.matrix
        return {
            "core_sample_indices_": model.cores,
            "components_": rows.take(model.cores, axis=0),
            "n_clusters_": model.clusters,
        }

    def _kept_rows(self, state: Mapping[str, Any]) -> Floats:
        components: Floats = state["components_"]
        return components

    def _check_state(self, state: Mapping[str, Any], sizes: dict[str, int]) -> None:
        super()._check_state(state, sizes)
        core_labels = np.unique(state["labels_"][state["core_sample_indices_"]])
        if len(core_labels) != sizes["clusters"] or core_labels.min(initial=0) < 0:
            raise ValueError("the labels of the core rows are not those of the clusters")

    def _warn(self, table: Table, setup: Setup, doubt: core.Doubt) -> None:
        warn(f"{doubt.message} {self._advice(table, setup.method)}")

    def _advice(self, table: Table, method: core.Dbscan) -> str:
        rows = len(table.matrix)
        if rows < method.min_samples:
            return f"There are fewer rows than min_samples={method.min_samples}."
        if is_sparse(table.source):
            return "A graph must hold distances (mode='distance'); if it does, raise eps and its radius."
        step = -(-rows // _ROWS_FOR_ADVICE)
        distances = run(
            core.k_distances, table.metric.native, table.matrix, method.min_samples, step, n_jobs=self.n_jobs
        )
        if distances.min() <= method.eps:
            return f"No neighbourhood weighs min_samples={method.min_samples}; raise eps or the weights."
        if distances.min() == np.inf:
            return f"No row has a distance to min_samples={method.min_samples} rows."
        return f"Try eps={knee(distances):.4g} (see covey.suggest_eps), and check the scales of the columns."

    @property
    def point_types_(self) -> NDArray[np.str_]:
        """For each training row: "core", "border" or "noise"."""
        self._require_fitted()
        kinds = np.where(self.labels_ < 0, "noise", "border")
        kinds[self.core_sample_indices_] = "core"
        return kinds

    def predict(self, X: Any) -> Integers:
        """The lowest label among the core points within ``eps`` of each row, or -1.

        With ``metric="precomputed"``, ``X`` holds the distances from the new rows to all training rows, or a sparse
        graph of them.
        """
        self._require_fitted()
        metric = self._fitted_metric
        cores = self.core_sample_indices_
        if is_sparse(X) and metric.native.takes_distances:
            return self._predict_graph(X)
        table = self._new_rows(X)
        if not len(cores):
            self._check_values(table)
            return np.full(len(table.matrix), -1, np.int32)
        if metric.native.has_coordinates:
            components = read_table(self.components_).matrix
            return self._run(self._index(metric, components).predict, components, table.matrix, names=table.names)
        targets = cores.astype(np.uint32) if metric.native.takes_distances else read_table(self.components_).matrix
        arguments = metric.native, table.matrix, targets, self._core_labels(), self._fitted_eps
        return self._run(core.predict_given, *arguments, names=table.names)

    def _core_labels(self) -> Integers:
        return self.labels_[self.core_sample_indices_].astype(np.int32, copy=False)

    def _check_values(self, table: Table) -> None:
        if table.metric.native.takes_distances:
            self._run(core.check_distances, table.matrix, False, names=table.names)
        else:
            self._run(core.check_rows, table.metric.native, table.matrix, None, names=table.names)

    def _predict_graph(self, X: Any) -> Integers:
        graph = read_graph(X)
        self._check_width(graph.columns)
        labels = np.full(graph.columns, -1, np.int32)
        labels[self.core_sample_indices_] = self._core_labels()
        return self._run(core.predict_graph, graph, labels, self._fitted_eps)

    def _index(self, metric: Metric, components: Floats) -> core.CoreIndex:
        known = _INDEXES.get(self)
        if known is None or known.components is not self.components_:
            arguments = metric.native, components, self._core_labels(), self._fitted_eps
            known = _Index(self.components_, run(core.CoreIndex, *arguments, n_jobs=self.n_jobs))
            _INDEXES[self] = known
        return known.native

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.pairwise
        return tags
