"""k-medoids."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from covey import _covey_core as core
from covey import _parameters as check
from covey._estimators.base import Clusterer, Setup
from covey._estimators.prototypes import PrototypeClusterer
from covey._estimators.state import Part
from covey._input.frames import Frame, take_rows
from covey._input.metric import MetricLike
from covey._input.stored import StoredTable
from covey._input.tables import Table
from covey._types import Integers

# As Kaufman and Rousseeuw (1990) advise.
CLARA_SAMPLES = 5


class KMedoids(PrototypeClusterer):
    """Clusters around the rows that lie nearest to all others, under any distance, without a distance matrix.

    Parameters
    ----------
    n_clusters : int, default=8
    metric : str, Gower or callable, default="euclidean"
    p : float, default=2
        The power of "minkowski".
    metric_params : dict, optional
        For the metric: ``w``, ``V``, ``VI``, or the keywords of a function.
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
        The medoids' rows of ``X``, as numbers.
    medoids_ : table of n_clusters rows
        The same rows, in the kind of table that ``X`` was.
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

    medoid_indices_: Integers

    _parts: ClassVar[dict[str, Part]] = Clusterer._parts | {
        "cluster_centers_": Part("f", ("clusters", "columns")),
        "medoid_indices_": Part("i", ("clusters",), counts="rows"),
        "labels_": Part("i", ("rows",), counts="clusters", optional=True),
        "inertia_": Part(float),
        "n_iter_": Part(int),
        "_medoid_rows": Part(object, optional=True),
    }
    _keeps_source = True

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        metric: MetricLike = "euclidean",
        p: float = 2,
        metric_params: Mapping[str, Any] | None = None,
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
        self.metric_params = metric_params
        self.method = method
        self.init = init
        self.n_init = n_init
        self.max_iter = max_iter
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _setup(self, table: Table) -> Setup:
        return self._setup_of(self.method)

    def _setup_of(self, search: Any) -> Setup:
        search = check.choice("method", search, ("fasterpam", "pam", "alternate", "clara"))
        start = self._start(self.method)
        restarts = check.restarts(self.n_init, CLARA_SAMPLES if search == "clara" else 1)
        is_drawn = search == "clara" or start in ("k-medoids++", "random")
        method = core.KMedoids(
            clusters=check.integer("n_clusters", self.n_clusters),
            search=search,
            start=start,
            restarts=restarts if is_drawn else 1,
            max_steps=check.integer("max_iter", self.max_iter, 0),
            seed=check.seed(self.random_state),
        )
        return Setup(method)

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

    def _model_state(self, table: Table, setup: Setup, fit: core.Fit) -> dict[str, Any]:
        return self._state_with_medoids(table, fit.model.medoids, fit.model)

    def _state_with_medoids(self, table: Table, rows: Integers, model: core.KMedoidsModel) -> dict[str, Any]:
        """The medoids are these ``rows`` of ``table``."""
        state = {
            "medoid_indices_": model.medoids,
            "cluster_centers_": table.matrix[rows],
            "inertia_": model.inertia,
            "n_iter_": model.steps,
        }
        if (source := take_rows(table.source, rows)) is not None:
            state["_medoid_rows"] = source.native if isinstance(source, Frame) else source
        return state

    def _check_state(self, state: Mapping[str, Any], sizes: dict[str, int]) -> None:
        if "_medoid_rows" in state:
            sizes["clusters"] = len(state["_medoid_rows"])
        super()._check_state(state, sizes)

    @property
    def medoids_(self) -> Any:
        self._require_fitted()
        rows = self.__dict__.get("_medoid_rows", self.cluster_centers_)
        return rows.table() if isinstance(rows, StoredTable) else rows

    def _targets(self) -> Any:
        if self._fitted_metric.native.takes_distances:
            return self.medoid_indices_.astype(np.uint32)
        return super()._targets()

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Minus the summed distance from ``X`` to the nearest medoids, so that higher is better."""
        return -self._weighted_sum(X, sample_weight, "distances")[0]
