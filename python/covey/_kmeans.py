"""k-means."""

import warnings
from typing import Any, NamedTuple

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from covey import _parameters as check
from covey._arrays import Floats, as_matrix
from covey._base import PrototypeClusterer, warn_of_too_few_rows, weighted_sum


def starting_centres(init: Any, n_clusters: int, columns: int) -> str | Floats:
    if isinstance(init, str) or callable(init):
        return check.choice("init", init, ("k-means++", "random"), " or an array of centres")
    centres = as_matrix(init, "init").astype(np.float64, copy=False)
    if centres.shape != (n_clusters, columns):
        raise ValueError(f"init has shape {centres.shape}, but (n_clusters, n_features) is {(n_clusters, columns)}")
    return centres


class _Options(NamedTuple):
    clusters: int
    init: str | Floats
    restarts: int
    max_iter: int
    tol: float
    refine: bool
    seed: int


class KMeans(PrototypeClusterer):
    """k-means by Lloyd's algorithm, followed exactly while most distances are skipped.

    Parameters
    ----------
    n_clusters : int, default=8
    init : {"k-means++", "random"} or array of shape (n_clusters, n_features), default="k-means++"
        With an array, the fit is one run of plain Lloyd, without refinement.
    n_init : int or "auto", default="auto"
        Runs from different starts; the lowest inertia wins. "auto" is 10 for "random", else 1.
    max_iter : int, default=300
        Steps in one run, refinement included.
    tol : float, default=1e-4
        A run ends when the centres' squared moves add up to at most ``tol`` times the mean variance of a column.
    metric : {"euclidean", "cosine"}, default="euclidean"
        "cosine" clusters by direction, and its centres are unit vectors.
    refine : bool, default=True
        After convergence, merge and split clusters as long as that lowers the inertia.
    random_state : int, RandomState or Generator, optional
    n_jobs : int, optional
        Threads; by default all that are allowed. The result does not depend on it.
    verbose : bool, default=False
        Show a progress bar.

    Attributes
    ----------
    cluster_centers_ : ndarray of shape (n_clusters, n_features)
    labels_ : ndarray of shape (n_samples,)
    inertia_ : float
        The weighted sum of squared distances to the nearest centre; of cosine distances under "cosine".
    n_iter_ : int

    Examples
    --------
    >>> import covey
    >>> model = covey.KMeans(2, random_state=0).fit([[0], [2], [10], [12]])
    >>> sorted(model.cluster_centers_.ravel().tolist()), model.inertia_
    ([1.0, 11.0], 4.0)
    """

    _method = "kmeans"

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: Any = "k-means++",
        n_init: int | str = "auto",
        max_iter: int = 300,
        tol: float = 1e-4,
        metric: str = "euclidean",
        refine: bool = True,
        random_state: check.Seed = None,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.n_clusters = n_clusters
        self.init = init
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.metric = metric
        self.refine = refine
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _metric(self, X: Floats) -> tuple[str, float]:
        return check.named_metric(self.metric, allowed=("euclidean", "cosine"))

    def _options(self, columns: int) -> _Options:
        n_clusters = check.integer("n_clusters", self.n_clusters)
        init = starting_centres(self.init, n_clusters, columns)
        given = not isinstance(init, str)
        restarts = check.restarts(self.n_init, 10 if not given and init == "random" else 1)
        return _Options(
            n_clusters,
            init,
            1 if given else restarts,
            check.integer("max_iter", self.max_iter),
            check.real("tol", self.tol),
            check.flag("refine", self.refine),
            0 if given else check.seed(self.random_state),
        )

    def _keep(self, X: Floats, result: Any) -> None:
        self.cluster_centers_, self.labels_, self.inertia_, self.n_iter_, occupied = result
        self._fitted_metric = self._metric(X)
        if occupied < self.n_clusters and self.n_iter_ < self.max_iter:
            warn_of_too_few_rows(occupied, self.n_clusters)
        elif occupied < self.n_clusters:
            message = f"Only {occupied} clusters hold rows; raise max_iter, unless X has too few distinct rows."
            warnings.warn(message, ConvergenceWarning, stacklevel=3)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Minus the inertia of ``X`` around the fitted centres, so that higher is better."""
        self._require_fitted()
        cost = "cosine" if self._fitted_metric[0] == "cosine" else "sqeuclidean", 2.0
        return -weighted_sum(self._nearest(X, measured=True, metric=cost)[1], sample_weight)
