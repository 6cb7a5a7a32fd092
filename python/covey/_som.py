"""Self-organizing maps."""

import warnings
from typing import Any, NamedTuple

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from covey import _covey_core as core
from covey import _parameters as check
from covey._arrays import Floats, Integers, as_float64, as_matrix
from covey._base import PrototypeClusterer, warn_of_too_few_rows

_MAX_NODES = 2**20
# The last width balances a close fit against an ordered map.
_FINAL_SIGMA = 0.7


class _Options(NamedTuple):
    grid: tuple[int, int, bool, bool]
    online: bool
    epochs: int
    sigma: list[float]
    learning_rate: float
    bubble: bool
    init: str | Floats
    clusters: int | None
    seed: int


def _final_sigma(grid: tuple[int, int, bool, bool], bubble: bool) -> float:
    if not bubble:
        return _FINAL_SIGMA
    # Where all nodes lie beside the first, a bubble of 1 would make them equal.
    nodes = np.arange(grid[0] * grid[1], dtype=np.int32)
    return 1.0 if core.grid_squares(grid, 0 * nodes, nodes).max() > 1.5 else 0.5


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
        half the longer side, or from 1 for given weights, to 0.7; for "bubble", to 1, or 0.5 if all nodes touch.
    learning_rate : float, default=0.5
        For "online": the first rate, at most 1, falling linearly to 0.
    neighborhood : {"gaussian", "bubble"}, default="gaussian"
    init : {"pca", "random"} or array of shape (rows, columns, n_features), default="pca"
    metric : {"euclidean", "cosine"}, default="euclidean"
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

    _method = "som"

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
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _metric(self, X: Floats) -> tuple[str, float]:
        return check.named_metric(self.metric, allowed=("euclidean", "cosine"))

    def _checked_grid(self) -> tuple[int, int, bool, bool]:
        if np.shape(self.shape) != (2,):
            raise ValueError(f"shape must be (rows, columns), got {self.shape!r}")
        rows, columns = (check.integer("each side of shape", side) for side in self.shape)
        if rows * columns > _MAX_NODES:
            raise ValueError(f"shape {self.shape} has more than the {_MAX_NODES:,} nodes that a map may have")
        hexagonal = check.choice("topology", self.topology, ("rectangular", "hexagonal")) == "hexagonal"
        if check.flag("toroidal", self.toroidal) and hexagonal and rows % 2 and rows > 1:
            raise ValueError(f"a toroidal hexagonal grid closes only with an even number of rows; shape has {rows}")
        return rows, columns, hexagonal, bool(self.toroidal)

    def _options(self, columns: int) -> _Options:
        grid = self._checked_grid()
        nodes, init = grid[0] * grid[1], self._start((*grid[:2], columns))
        bubble = check.choice("neighborhood", self.neighborhood, ("gaussian", "bubble")) == "bubble"
        if check.real("learning_rate", self.learning_rate, above=0) > 1:
            raise ValueError(f"learning_rate must be at most 1, got {self.learning_rate}")
        if self.n_clusters is not None and check.integer("n_clusters", self.n_clusters) > nodes:
            raise ValueError(f"n_clusters={self.n_clusters} is more than the {nodes} nodes of shape {self.shape}")
        return _Options(
            grid,
            check.choice("algorithm", self.algorithm, ("batch", "online")) == "online",
            check.integer("n_epochs", self.n_epochs),
            self._widths(max(grid[:2]) / 2 if isinstance(init, str) else 1.0, _final_sigma(grid, bubble)),
            float(self.learning_rate),
            bubble,
            init,
            self.n_clusters,
            check.seed(self.random_state),
        )

    def _start(self, shape: tuple[int, ...]) -> str | Floats:
        if isinstance(self.init, str):
            return check.choice("init", self.init, ("pca", "random"), " or an array of weights")
        weights = as_float64(self.init, "init")
        if weights.shape not in (shape, (shape[0] * shape[1], shape[2])):
            raise ValueError(f"init has shape {weights.shape}, but (rows, columns, n_features) is {shape}")
        return weights.reshape(-1, shape[2])

    def _widths(self, first: float, last: float) -> list[float]:
        if check.is_auto(self.sigma):
            return [max(first, last), last]
        if isinstance(self.sigma, str) or np.shape(self.sigma) not in ((), (2,)):
            raise ValueError(f"sigma must be 'auto', a number or (start, end), got {self.sigma!r}")
        return [check.real("sigma", width, above=0) for width in np.broadcast_to(self.sigma, 2).tolist()]

    def _keep(self, X: Floats, result: Any) -> None:
        nodes, self.node_labels_, self.labels_, occupied, collapsed = result
        self._fitted_metric, self._fitted_grid = self._metric(X), self._checked_grid()
        self.weights_ = nodes.reshape(*self._fitted_grid[:2], -1)
        self.positions_ = core.grid_positions(self._fitted_grid).reshape(-1, 2)
        if collapsed:
            message = "All rows ended on one node; lower the end of sigma, raise n_epochs, or start nearer to the data."
            warnings.warn(message, ConvergenceWarning, stacklevel=3)
        elif self.n_clusters is not None and occupied < self.n_clusters:
            warn_of_too_few_rows(occupied, self.n_clusters, "the rows with weight fall on too few distinct nodes")

    @property
    def _prototypes(self) -> Floats:
        return np.asarray(self.weights_.reshape(-1, self.weights_.shape[2]))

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
        return float(self._nearest(X, measured=True)[1].mean())

    def topographic_error(self, X: Any) -> float:
        """The share of rows whose two nearest nodes do not touch. On a rectangular grid, diagonals touch."""
        pairs = self._run(core.two_nearest, self._new_rows(X), as_matrix(self._prototypes), self._fitted_metric)
        return float((core.grid_squares(self._fitted_grid, *pairs.T.copy()) > 2.5).mean())

    def u_matrix(self) -> Floats:
        """Each node's mean distance to the nodes beside it, in the shape of the grid. Ridges part clusters."""
        self._require_fitted()
        shape, weights = self.weights_.shape[:2], self._prototypes.astype(np.float64)
        nodes = np.arange(len(weights), dtype=np.int32)
        sums, counts = np.zeros(len(nodes)), np.zeros(len(nodes))
        directed = np.count_nonzero(weights, axis=1) > 0
        for shift in sorted({(down % shape[0], across % shape[1]) for down in (-1, 0, 1) for across in (-1, 0, 1)}):
            others = np.roll(nodes.reshape(shape), shift, (0, 1)).ravel()
            beside = np.isclose(core.grid_squares(self._fitted_grid, nodes, others), 1)
            squares = ((weights - weights[others]) ** 2).sum(1)
            # Cosine nodes are unit vectors, or zero, which lies at 1 from every other.
            cosine = np.where(directed & directed[others], squares / 2, 1)
            sums += beside * (cosine if self._fitted_metric[0] == "cosine" else np.sqrt(squares))
            counts += beside
        return (sums / np.maximum(counts, 1)).reshape(shape)

    def score(self, X: Any, y: Any = None) -> float:
        """Minus the quantization error, so that higher is better."""
        return -self.quantization_error(X)
