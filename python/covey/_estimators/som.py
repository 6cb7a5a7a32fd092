"""Self-organizing maps."""

from collections.abc import Mapping
from typing import Any, ClassVar, NamedTuple

import numpy as np

from covey import _covey_core as core
from covey import _parameters as check
from covey._estimators.base import Clusterer, Setup
from covey._estimators.prototypes import PrototypeClusterer
from covey._estimators.state import Part
from covey._input.frames import names_of, opened
from covey._input.metric import Metric, read_metric_of_centres
from covey._input.numbers import read_floats
from covey._input.pairing import check_column_order
from covey._input.tables import Table
from covey._text import quoted
from covey._types import Floats, Integers

_MAX_NODES = 2**20


class Grid(NamedTuple):
    rows: int
    columns: int
    hexagonal: bool
    toroidal: bool


class SOM(PrototypeClusterer):
    """A grid of nodes that bends to fit the data, so that similar rows land on nearby nodes.

    Parameters
    ----------
    shape : (int, int), default=(10, 10)
        Rows and columns of the grid.
    n_clusters : int, optional
        Group the nodes into this many clusters. By default each node is its own.
    topology : {"rectangular", "hexagonal"}, default="rectangular"
    toroidal : bool, default=False
        Join opposite edges. A hexagonal torus needs an even number of rows, or one.
    algorithm : {"batch", "online"}, default="batch"
    n_epochs : int, default=20
        Whole passes over the rows.
    sigma : (float, float), float or "auto", default="auto"
        The neighbourhood's width in node spacings, falling geometrically from the first to the second. "auto" goes from
        half the longer side, or from 1 for given weights, to 0.7; for "bubble", to 1. A small map ends narrower, so
        that each node can have a cluster of its own.
    learning_rate : float, default=0.5
        For "online": the first rate, at most 1, falling linearly to 0.
    neighborhood : {"gaussian", "bubble"}, default="gaussian"
    init : {"pca", "random"} or array of shape (rows, columns, n_features), default="pca"
    metric : {"euclidean", "cosine", "seuclidean"}, default="euclidean"
        "seuclidean" divides each column by its standard deviation, and its weights are in the data's own units.
    metric_params : dict, optional
        For "seuclidean": the variances ``V``.
    random_state : int, RandomState or Generator, optional
    n_jobs : int, optional
        Threads; by default all that are allowed. The result does not depend on it.
    verbose : bool, default=False
        Show a progress bar.

    Attributes
    ----------
    weights_ : ndarray of shape (rows, columns, n_features)
    labels_ : ndarray of shape (n_samples,)
        Each row's node, or with ``n_clusters`` that node's group.
    node_labels_ : ndarray of shape (rows * columns,)
        The label of each node.
    positions_ : ndarray of shape (rows * columns, 2)
        Where each node lies on the map: down, then across, in node spacings.

    Examples
    --------
    >>> import covey
    >>> model = covey.SOM((1, 4), n_clusters=2, random_state=0).fit([[0], [1], [2], [10], [11], [12]])
    >>> model.weights_.shape, len(set(model.labels_[:3])), len(set(model.labels_))
    ((1, 4, 1), 1, 2)
    """

    weights_: Floats
    node_labels_: Integers
    positions_: Floats
    _fitted_grid: tuple[int, int, bool, bool]

    _parts: ClassVar[dict[str, Part]] = Clusterer._parts | {
        "weights_": Part("f", ("grid rows", "grid columns", "columns")),
        "node_labels_": Part("i", ("nodes",), counts="nodes"),
        "positions_": Part("f", ("nodes", "axes")),
        "labels_": Part("i", ("rows",), counts="clusters", optional=True),
        "_fitted_grid": Part(tuple),
    }

    def __init__(
        self,
        shape: tuple[int, int] = (10, 10),
        *,
        n_clusters: int | None = None,
        topology: str = "rectangular",
        toroidal: bool = False,
        algorithm: str = "batch",
        n_epochs: int = 20,
        sigma: Any = "auto",
        learning_rate: float = 0.5,
        neighborhood: str = "gaussian",
        init: Any = "pca",
        metric: str = "euclidean",
        metric_params: Mapping[str, Any] | None = None,
        random_state: check.Seed = None,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.shape = shape
        self.n_clusters = n_clusters
        self.topology = topology
        self.toroidal = toroidal
        self.algorithm = algorithm
        self.n_epochs = n_epochs
        self.sigma = sigma
        self.learning_rate = learning_rate
        self.neighborhood = neighborhood
        self.init = init
        self.metric = metric
        self.metric_params = metric_params
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _metric(self) -> Metric:
        return read_metric_of_centres(self.metric, self.metric_params)

    def _checked_grid(self) -> Grid:
        if np.shape(self.shape) != (2,):
            raise ValueError(f"shape must be (rows, columns), got {quoted(self.shape)}")
        rows, columns = (check.integer("each side of shape", side) for side in self.shape)
        if rows * columns > _MAX_NODES:
            raise ValueError(f"shape {self.shape} has more than the {_MAX_NODES:,} nodes that a map may have")
        hexagonal = check.choice("topology", self.topology, ("rectangular", "hexagonal")) == "hexagonal"
        if check.flag("toroidal", self.toroidal) and hexagonal and rows % 2 and rows > 1:
            raise ValueError(f"a toroidal hexagonal grid closes only with an even number of rows; shape has {rows}")
        return Grid(rows, columns, hexagonal, bool(self.toroidal))

    def _setup(self, table: Table) -> Setup:
        grid = self._checked_grid()
        nodes = grid.rows * grid.columns
        learning_rate = check.real("learning_rate", self.learning_rate, above=0)
        if learning_rate > 1:
            raise ValueError(f"learning_rate must be at most 1, got {learning_rate}")
        clusters = None if self.n_clusters is None else check.integer("n_clusters", self.n_clusters)
        if clusters is not None and clusters > nodes:
            raise ValueError(f"n_clusters={clusters} is more than the {nodes} nodes of shape {self.shape}")
        method = core.Som(
            grid=core.Grid(*grid),
            online=check.choice("algorithm", self.algorithm, ("batch", "online")) == "online",
            epochs=check.integer("n_epochs", self.n_epochs),
            sigma=self._sigma(),
            learning_rate=learning_rate,
            neighborhood=check.choice("neighborhood", self.neighborhood, ("gaussian", "bubble")),
            start=self._start(grid, table),
            clusters=clusters,
            seed=check.seed(self.random_state),
        )
        return Setup(method, {"_fitted_grid": tuple(grid)})

    def _start(self, grid: Grid, table: Table) -> str | Floats:
        if isinstance(self.init, str):
            return check.choice("init", self.init, ("pca", "random"), " or an array of weights")
        init = opened(self.init)
        check_column_order("X", table.names, "init", names_of(init))
        weights = read_floats(init, "init")
        columns = table.matrix.shape[1]
        shape = (grid.rows, grid.columns, columns)
        if weights.shape not in (shape, (grid.rows * grid.columns, columns)):
            raise ValueError(f"init has shape {weights.shape}, but (rows, columns, n_features) is {shape}")
        return weights

    def _sigma(self) -> list[float] | None:
        if check.is_auto(self.sigma):
            return None
        if isinstance(self.sigma, str) or np.shape(self.sigma) not in ((), (2,)):
            raise ValueError(f"sigma must be 'auto', a number or (start, end), got {quoted(self.sigma)}")
        return [check.real("sigma", width, above=0) for width in np.broadcast_to(self.sigma, 2).tolist()]

    def _model_state(self, table: Table, setup: Setup, fit: core.Fit) -> dict[str, Any]:
        model: core.SomModel = fit.model
        grid = Grid(*setup.state["_fitted_grid"])
        return {
            "weights_": model.nodes.reshape(grid.rows, grid.columns, -1),
            "node_labels_": model.node_labels,
            "positions_": core.Grid(*grid).positions(),
        }

    def _kept_rows(self, state: Mapping[str, Any]) -> Floats:
        weights: Floats = state["weights_"]
        return weights.reshape(-1, weights.shape[2])

    def _check_state(self, state: Mapping[str, Any], sizes: dict[str, int]) -> None:
        grid = Grid(*state["_fitted_grid"])
        sizes |= {"grid rows": grid.rows, "grid columns": grid.columns, "nodes": grid.rows * grid.columns, "axes": 2}
        sizes["clusters"] = int(np.max(state["node_labels_"])) + 1
        super()._check_state(state, sizes)
        if not np.allclose(state["positions_"], core.Grid(*grid).positions()):
            raise ValueError("positions_ are not those of the grid")

    def nodes(self, X: Any) -> Integers:
        """Each row's nearest node, as ``row * columns + column``."""
        return super().predict(X)

    def predict(self, X: Any) -> Integers:
        """Each row's node, or with ``n_clusters`` that node's group."""
        nodes = self.nodes(X)
        return np.asarray(self.node_labels_[nodes])

    def project(self, X: Any) -> Floats:
        """The position of each row's node; on a rectangular grid, its row and column."""
        nodes = self.nodes(X)
        return self.positions_[nodes]

    def hits(self, X: Any) -> Integers:
        """How many rows land on each node, in the shape of the grid."""
        return np.bincount(self.nodes(X), minlength=len(self.positions_)).reshape(self.weights_.shape[:2])

    def quantization_error(self, X: Any) -> float:
        """The mean distance from a row to its node."""
        return -self.score(X)

    def topographic_error(self, X: Any) -> float:
        """The share of rows whose two nearest nodes do not touch. On a rectangular grid, diagonals touch."""
        table = self._new_rows(X)
        grid = core.Grid(*self._fitted_grid)
        return self._run(grid.topographic_error, table.metric.native, table.matrix, self._targets(), names=table.names)

    def u_matrix(self) -> Floats:
        """Each node's mean distance to the nodes beside it, in the shape of the grid. Ridges part clusters."""
        self._require_fitted()
        return self._run(core.Grid(*self._fitted_grid).u_matrix, self._fitted_metric.native, self._targets())

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Minus the quantization error, so that higher is better."""
        distances, weight = self._weighted_sum(X, sample_weight, "distances")
        return -distances / weight
