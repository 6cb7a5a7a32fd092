"""Fuzzy c-means."""

import warnings
from typing import Any, NamedTuple

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from covey import _covey_core as core
from covey import _parameters as check
from covey._arrays import Floats, as_float64, as_weights
from covey._base import PrototypeClusterer, warn_of_too_few_rows
from covey._kmeans import starting_centres


class _Options(NamedTuple):
    clusters: int
    m: float | None
    init: str | Floats
    restarts: int
    max_iter: int
    tol: float
    seed: int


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

    _method = "fuzzy"

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        m: float | str = "auto",
        init: Any = "k-means++",
        n_init: int | str = "auto",
        max_iter: int = 300,
        tol: float = 1e-5,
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
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _metric(self, X: Floats) -> tuple[str, float]:
        return "euclidean", 2.0

    def _check_room(self, X: Floats) -> None:
        np.empty((len(X), min(self.n_clusters, len(X))), X.dtype)  # for membership_

    def _options(self, columns: int) -> _Options:
        n_clusters = check.integer("n_clusters", self.n_clusters)
        init, restarts = starting_centres(self.init, n_clusters, columns), check.restarts(self.n_init, 1)
        given = not isinstance(init, str)
        return _Options(
            n_clusters,
            None if check.is_auto(self.m) else check.real("m", self.m, above=1),
            init,
            1 if given else restarts,
            check.integer("max_iter", self.max_iter),
            check.real("tol", self.tol),
            0 if given else check.seed(self.random_state),
        )

    def _keep(self, X: Floats, result: Any) -> None:
        (*fitted, merged, better_m), self.labels_, occupied = result
        self.cluster_centers_, self.m_, self.objective_, self.partition_coefficient_, self.n_iter_ = fitted
        self._fitted_metric = "euclidean", 2.0
        self.membership_ = self._memberships(X)
        if merged:
            remedy = f"m={better_m:g} keeps them apart" if better_m else "so do lower values; try fewer clusters"
            warnings.warn(f"m={self.m_:g} makes centres coincide; {remedy}.", ConvergenceWarning, stacklevel=3)
        elif occupied < self.n_clusters and len(np.unique(self.cluster_centers_, axis=0)) < self.n_clusters:
            warn_of_too_few_rows(occupied, self.n_clusters)

    def _memberships(self, X: Floats) -> Floats:
        return self._run(core.memberships, X, as_float64(self.cluster_centers_, "cluster_centers_"), self.m_)

    def predict_proba(self, X: Any) -> Floats:
        """Each row's memberships, of shape (n_samples, n_clusters). They add up to 1."""
        return self._memberships(self._new_rows(X))

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Minus the objective of ``X`` around the fitted centres, so that higher is better."""
        matrix = self._new_rows(X)
        centres, weights = as_float64(self.cluster_centers_, "cluster_centers_"), as_weights(sample_weight, len(matrix))
        return -self._run(core.fuzzy_objective, matrix, weights, centres, self.m_)
