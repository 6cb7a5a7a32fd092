"""k-means."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from covey import _covey_core as core
from covey import _parameters as check
from covey._estimators.base import Clusterer, Setup, weights_for
from covey._estimators.prototypes import PrototypeClusterer, start_of_centres
from covey._estimators.state import Part
from covey._input.metric import Metric, read_metric_of_centres
from covey._input.tables import Table, read_table
from covey._runtime import run
from covey._types import Floats, Integers, Weights

# As in scikit-learn: starts that take no care over the data need several tries.
_CARELESS_RESTARTS = 10


class KMeans(PrototypeClusterer):
    """k-means by Lloyd's algorithm, followed exactly while most distances are skipped.

    Parameters
    ----------
    n_clusters : int, default=8
    init : {"k-means++", "random"}, array of shape (n_clusters, n_features) or callable, default="k-means++"
        With an array, the fit is one run of plain Lloyd, without refinement. A function of
        ``(X, n_clusters, random_state)`` returns such an array for each run.
    n_init : int or "auto", default="auto"
        Runs from different starts; the lowest inertia wins. "auto" is 10 for "random" or a function, else 1.
    max_iter : int, default=300
        Steps in one run, refinement included.
    tol : float, default=1e-4
        A run ends when the centres' squared moves add up to at most ``tol`` times the mean variance of a column.
    metric : {"euclidean", "cosine", "seuclidean"}, default="euclidean"
        "cosine" clusters by direction, and its centres are unit vectors. "seuclidean" divides each column by its
        standard deviation, and its centres are in the data's own units.
    metric_params : dict, optional
        For "seuclidean": the variances ``V``.
    refine : bool, default=True
        After convergence, move single rows, and merge and split clusters, as long as that lowers the inertia.
    algorithm : {"lloyd", "elkan"}, default="lloyd"
        Both name the same steps, and covey skips distances under either.
    copy_x : bool, default=True
        ``X`` is never changed, under either value.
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

    _parts: ClassVar[dict[str, Part]] = Clusterer._parts | {
        "cluster_centers_": Part("f", ("clusters", "columns")),
        "labels_": Part("i", ("rows",), counts="clusters", optional=True),
        "inertia_": Part(float),
        "n_iter_": Part(int),
    }

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: Any = "k-means++",
        n_init: int | str = "auto",
        max_iter: int = 300,
        tol: float = 1e-4,
        metric: str = "euclidean",
        metric_params: Mapping[str, Any] | None = None,
        refine: bool = True,
        algorithm: str = "lloyd",
        copy_x: bool = True,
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
        self.metric_params = metric_params
        self.refine = refine
        self.algorithm = algorithm
        self.copy_x = copy_x
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _metric(self) -> Metric:
        return read_metric_of_centres(self.metric, self.metric_params)

    def _setup(self, table: Table) -> Setup:
        if callable(self.init):
            raise ValueError("a function as init works only in KMeans.fit; here, pass a name or an array of centres")
        return self._setup_from(self.init, table)

    def _setup_from(self, init: Any, table: Table) -> Setup:
        check.choice("algorithm", self.algorithm, ("lloyd", "elkan"))
        check.flag("copy_x", self.copy_x)
        clusters = check.integer("n_clusters", self.n_clusters)
        start = start_of_centres(init, clusters, table)
        is_drawn = isinstance(start, str)
        restarts = check.restarts(self.n_init, _CARELESS_RESTARTS if is_drawn and start == "random" else 1)
        method = core.KMeans(
            clusters=clusters,
            start=start,
            restarts=restarts if is_drawn else 1,
            max_steps=check.integer("max_iter", self.max_iter),
            tolerance=check.real("tol", self.tol),
            refine=check.flag("refine", self.refine),
            seed=check.seed(self.random_state) if is_drawn else 0,
        )
        return Setup(method)

    def _fit(self, table: Table, weights: Weights) -> tuple[Setup, core.Fit]:
        if not callable(self.init):
            return super()._fit(table, weights)
        clusters = check.integer("n_clusters", self.n_clusters)
        self._run(core.check_rows, table.metric.native, table.matrix, None, names=table.names)
        random_state = check.legacy_generator(self.random_state)
        rows = table.matrix.view()
        rows.flags.writeable = False

        def run_once() -> tuple[Setup, core.Fit]:
            setup = self._setup_from(self.init(rows, clusters, random_state=random_state), table)
            return setup, self._run(core.fit, setup.method, table.metric.native, table.matrix, weights)

        runs = (run_once() for _ in range(check.restarts(self.n_init, _CARELESS_RESTARTS)))
        return min(runs, key=lambda result: result[1].model.inertia)

    def _model_state(self, table: Table, setup: Setup, fit: core.Fit) -> dict[str, Any]:
        model: core.KMeansModel = fit.model
        return {"cluster_centers_": model.centres, "inertia_": model.inertia, "n_iter_": model.steps}

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Minus the inertia of ``X`` around the fitted centres, so that higher is better."""
        return -self._weighted_sum(X, sample_weight, "costs")[0]


def kmeans_plusplus(
    X: Any,
    n_clusters: int,
    *,
    sample_weight: Any = None,
    x_squared_norms: Any = None,
    random_state: check.Seed = None,
    n_local_trials: int | None = None,
    n_jobs: int | None = None,
) -> tuple[Floats, Integers]:
    """The rows that k-means++ picks as a start, and their positions.

    Each pick is the best of ``n_local_trials`` draws. ``x_squared_norms`` is not needed, since distances come from
    direct differences.

    Examples
    --------
    >>> centres, rows = kmeans_plusplus([[0], [0], [9]], 2, random_state=0)
    >>> sorted(centres.ravel().tolist())
    [0.0, 9.0]
    """
    table = read_table(X, n_jobs=n_jobs)
    weights = weights_for(table, sample_weight)
    clusters = check.integer("n_clusters", n_clusters)
    trials = None if n_local_trials is None else check.integer("n_local_trials", n_local_trials)
    seed = check.seed(random_state)
    rows = run(core.kmeans_plusplus, table.matrix, weights, clusters, trials, seed, n_jobs=n_jobs, names=table.names)
    return np.asarray(table.matrix[rows]), rows
