"""Fuzzy c-means."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from covey import _covey_core as core
from covey import _parameters as check
from covey._estimators.base import Clusterer, Setup, weights_for
from covey._estimators.prototypes import PrototypeClusterer, start_of_centres
from covey._estimators.state import Part
from covey._input.metric import Metric, read_metric_of_centres
from covey._input.tables import Table
from covey._types import Floats, Weights


class FuzzyCMeans(PrototypeClusterer):
    """Soft clusters: each row belongs to every cluster by a share that falls with distance.

    Parameters
    ----------
    n_clusters : int, default=8
    m : float or "auto", default="auto"
        The fuzzifier, above 1; larger is softer. "auto" is 2, or the first of 1.7, 1.5, 1.3, 1.2, 1.1, 1.05, 1.02 and
        1.01 that keeps the centres apart.
    init : {"k-means++", "random"} or array of shape (n_clusters, n_features), default="k-means++"
        "random" starts from random memberships.
    n_init : int or "auto", default="auto"
        Runs from different starts; the lowest objective wins. "auto" is 1.
    max_iter : int, default=300
    tol : float, default=1e-5
        A run ends when no membership changes by this much.
    metric : {"euclidean", "seuclidean"}, default="euclidean"
        "seuclidean" divides each column by its standard deviation, and its centres are in the data's own units.
    metric_params : dict, optional
        For "seuclidean": the variances ``V``.
    random_state : int, RandomState or Generator, optional
    n_jobs : int, optional
        Threads; by default all that are allowed. The result does not depend on it.
    verbose : bool, default=False
        Show a progress bar.

    Attributes
    ----------
    cluster_centers_ : ndarray of shape (n_clusters, n_features)
    membership_ : ndarray of shape (n_samples, n_clusters)
    labels_ : ndarray of shape (n_samples,)
        The cluster of greatest membership.
    m_ : float
    objective_ : float
        The weighted sum of ``membership ** m`` times the squared distance.
    partition_coefficient_ : float
        From ``1 / n_clusters`` when all memberships are equal, to 1 when they are crisp.
    n_iter_ : int

    Examples
    --------
    >>> import covey
    >>> model = covey.FuzzyCMeans(2, random_state=0).fit([[0], [1], [9], [10]])
    >>> model.predict_proba([[5]]).round(2).tolist()
    [[0.5, 0.5]]
    """

    m_: float

    _parts: ClassVar[dict[str, Part]] = Clusterer._parts | {
        "cluster_centers_": Part("f", ("clusters", "columns")),
        "labels_": Part("i", ("rows",), counts="clusters", optional=True),
        "membership_": Part("f", ("rows", "clusters"), optional=True),
        "m_": Part(float, least=np.nextafter(1, 2)),
        "objective_": Part(float),
        "partition_coefficient_": Part(float),
        "n_iter_": Part(int),
    }

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        m: float | str = "auto",
        init: Any = "k-means++",
        n_init: int | str = "auto",
        max_iter: int = 300,
        tol: float = 1e-5,
        metric: str = "euclidean",
        metric_params: Mapping[str, Any] | None = None,
        random_state: check.Seed = None,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.n_clusters = n_clusters
        self.m = m
        self.init = init
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.metric = metric
        self.metric_params = metric_params
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _metric(self) -> Metric:
        return read_metric_of_centres(self.metric, self.metric_params, directions=False)

    def _setup(self, table: Table) -> Setup:
        clusters = check.integer("n_clusters", self.n_clusters)
        start = start_of_centres(self.init, clusters, table)
        is_drawn = isinstance(start, str)
        restarts = check.restarts(self.n_init, 1)
        method = core.FuzzyCMeans(
            clusters=clusters,
            m=None if check.is_auto(self.m) else check.real("m", self.m, above=1),
            start=start,
            restarts=restarts if is_drawn else 1,
            max_steps=check.integer("max_iter", self.max_iter),
            tolerance=check.real("tol", self.tol),
            seed=check.seed(self.random_state) if is_drawn else 0,
        )
        return Setup(method)

    def _fit(self, table: Table, weights: Weights) -> tuple[Setup, core.Fit]:
        rows = len(table.matrix)
        # Raises MemoryError before the work if membership_ cannot fit.
        np.empty((rows, min(check.integer("n_clusters", self.n_clusters), rows)), table.matrix.dtype)
        return super()._fit(table, weights)

    def _model_state(self, table: Table, setup: Setup, fit: core.Fit) -> dict[str, Any]:
        model: core.FuzzyModel = fit.model
        return {
            "cluster_centers_": model.centres,
            "membership_": self._run(core.memberships, fit.metric, table.matrix, model.centres, model.m),
            "m_": model.m,
            "objective_": model.objective,
            "partition_coefficient_": model.partition_coefficient,
            "n_iter_": model.steps,
        }

    def predict_proba(self, X: Any) -> Floats:
        """Each row's memberships, of shape (n_samples, n_clusters). They add up to 1."""
        table = self._new_rows(X)
        metric = table.metric.native
        return self._run(core.memberships, metric, table.matrix, self._targets(), self.m_, names=table.names)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Minus the objective of ``X`` around the fitted centres, so that higher is better."""
        table = self._new_rows(X)
        arguments = table.metric.native, table.matrix, self._targets(), weights_for(table, sample_weight), self.m_
        return -self._run(core.fuzzy_objective, *arguments, names=table.names)
