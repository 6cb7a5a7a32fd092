"""k-medoids."""

import warnings
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from covey import _parameters as check
from covey._arrays import Floats, Integers
from covey._base import DistanceInputMixin, PrototypeClusterer, warn_of_too_few_rows, weighted_sum
from covey._space import distances_to_rows


class KMedoids(DistanceInputMixin, PrototypeClusterer):
    """Clusters around the rows that lie nearest to all others, under any distance, without a distance matrix.

    Parameters
    ----------
    n_clusters : int, default=8
    metric : str or callable, default="euclidean"
    p : float, default=2
        The power of "minkowski".
    method : {"fasterpam", "pam", "alternate", "clara"}, default="fasterpam"
        "fasterpam" swaps until no single swap helps. "pam" makes the best swap each time. "alternate" is quicker and
        stops sooner. "clara" searches samples, for millions of rows.
    init : {"auto", "build", "k-medoids++", "random"} or row indices, default="auto"
        "auto" is "build" for "pam", else "k-medoids++".
    n_init : int or "auto", default="auto"
        Runs from different starts, or CLARA's samples. "auto" is 5 for "clara", else 1.
    max_iter : int, default=300
        Passes over all rows; for "pam", swaps.
    random_state : int, RandomState or Generator, optional
    n_jobs : int, optional
        Threads; by default all that are allowed. The result does not depend on it.
    verbose : bool, default=False
        Show a progress bar.

    Attributes
    ----------
    medoid_indices_ : ndarray of shape (n_clusters,)
    cluster_centers_ : ndarray of shape (n_clusters, n_features)
        The medoids' rows of ``X``.
    labels_ : ndarray of shape (n_samples,)
    inertia_ : float
        The weighted sum of distances to the nearest medoid.
    n_iter_ : int

    Examples
    --------
    >>> import covey
    >>> model = covey.KMedoids(2, random_state=0).fit([[0], [1], [2], [10], [11], [12]])
    >>> sorted(model.medoid_indices_.tolist()), model.inertia_
    ([1, 4], 4.0)
    """

    _method = "kmedoids"

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        metric: check.Metric = "euclidean",
        p: float = 2,
        method: str = "fasterpam",
        init: Any = "auto",
        n_init: int | str = "auto",
        max_iter: int = 300,
        random_state: check.Seed = None,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.n_clusters = n_clusters
        self.metric = metric
        self.p = p
        self.method = method
        self.init = init
        self.n_init = n_init
        self.max_iter = max_iter
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _options(self, columns: int) -> Any:
        method = check.choice("method", self.method, ("fasterpam", "pam", "alternate", "clara"))
        init, restarts = self._start(method), check.restarts(self.n_init, 5 if method == "clara" else 1)
        if method != "clara" and init not in ("k-medoids++", "random"):
            restarts = 1
        max_iter = check.integer("max_iter", self.max_iter, 0)
        return (
            check.integer("n_clusters", self.n_clusters),
            method,
            init,
            restarts,
            max_iter,
            check.seed(self.random_state),
        )

    def _start(self, method: str) -> str | list[int]:
        if isinstance(self.init, str):
            init = check.choice("init", self.init, ("auto", "build", "k-medoids++", "random"), " or row indices")
            return init if init != "auto" else "build" if method == "pam" else "k-medoids++"
        rows = np.asarray(self.init)
        if rows.ndim != 1 or rows.dtype.kind not in "iu":
            raise ValueError(f"init must be a list of row indices, got shape {rows.shape} and dtype {rows.dtype}")
        if ((rows < 0) | (rows >= 2**31)).any():
            raise ValueError(f"init has a row index out of range: {rows[(rows < 0) | (rows >= 2**31)][0]}")
        return list(rows.tolist())

    def _keep(self, X: Floats, result: Any) -> None:
        self.medoid_indices_, self.labels_, self.inertia_, self.n_iter_, converged, occupied = result
        self.cluster_centers_ = X[self.medoid_indices_]
        self._keep_metric()
        if occupied < self.n_clusters:
            warn_of_too_few_rows(occupied, self.n_clusters)
        if self.max_iter and not converged:
            message = f"The medoids may still improve after max_iter={self.max_iter} steps; raise max_iter."
            warnings.warn(message, ConvergenceWarning, stacklevel=3)

    def _distances(self, X: Any) -> Floats:
        if not self._has_given_distances:
            return super()._distances(X)
        blocks = distances_to_rows(self._new_rows(X), self._fitted_metric, self.cluster_centers_, self.medoid_indices_)
        return np.concatenate(list(blocks))

    def _nearest(self, X: Any, *, measured: bool, metric: Any = None) -> tuple[Integers, Floats]:
        if not self._has_given_distances:
            return super()._nearest(X, measured=measured, metric=metric)
        distances = self._distances(X)
        return distances.argmin(1).astype(np.int32), distances.min(1).astype(np.float64)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Minus the summed distance from ``X`` to the nearest medoids, so that higher is better."""
        return -weighted_sum(self._nearest(X, measured=True)[1], sample_weight)
