"""DBSCAN."""

import warnings
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from covey import _covey_core as core
from covey import _parameters as check
from covey._arrays import Floats, Integers, as_matrix, finite
from covey._base import Clusterer, DistanceInputMixin
from covey._eps import knee
from covey._runtime import run
from covey._space import bind_metric, distances_to_rows

# Rows whose k-distances give the all-noise warning its eps, so that the warning costs less than the fit.
_ROWS_FOR_ADVICE = 2048
# The search tree that predict built for a model's core rows. Kept apart from the model, it is never copied or saved.
_INDEXES: "WeakKeyDictionary[DBSCAN, tuple[Floats, core.CoreIndex]]" = WeakKeyDictionary()


class DBSCAN(DistanceInputMixin, Clusterer):
    """Clusters of densely packed rows, with scikit-learn's labels, in linear memory.

    Parameters
    ----------
    eps : float, default=0.5
        Two rows are neighbours if their float64 distance is at most this.
    min_samples : int, default=5
        A row whose neighbours, itself included, weigh this much is a core point.
    metric : str or callable, default="euclidean"
    p : float, default=2
        The power of "minkowski".
    algorithm : {"auto", "kd_tree", "brute"}, default="auto"
        "auto" takes the tree wherever the metric allows. The labels are the same.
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

    _method = "dbscan"

    def __init__(
        self,
        eps: float = 0.5,
        *,
        min_samples: int = 5,
        metric: check.Metric = "euclidean",
        p: float = 2,
        algorithm: str = "auto",
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.eps = eps
        self.min_samples = min_samples
        self.metric = metric
        self.p = p
        self.algorithm = algorithm
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _options(self, columns: int) -> Any:
        return (
            check.real("eps", self.eps, above=0),
            check.integer("min_samples", self.min_samples),
            check.choice("algorithm", self.algorithm, ("auto", "kd_tree", "brute")),
        )

    def _keep_cores(self, labels: Integers, cores: Integers, clusters: int, components: Floats) -> None:
        self.labels_, self.core_sample_indices_, self.n_clusters_ = labels, cores, clusters
        self.components_, self._fitted_eps = components, float(self.eps)
        self._keep_metric()

    def _keep(self, X: Floats, result: Any) -> None:
        labels, cores, clusters = result
        self._keep_cores(labels, cores, clusters, (X[:, :0] if self._is_precomputed else X).take(cores, axis=0))
        if not self.n_clusters_:
            warnings.warn(f"Every row is noise. {self._advice(X)}", UserWarning, stacklevel=3)

    def _advice(self, X: Floats) -> str:
        if len(X) < self.min_samples:
            return f"There are fewer rows than min_samples={self.min_samples}."
        arguments = X, bind_metric(self.metric, self.p, X), int(self.min_samples), -(-len(X) // _ROWS_FOR_ADVICE)
        distances = run(core.k_distances, *arguments, n_jobs=self.n_jobs)
        if distances.min() <= self.eps:
            return f"No neighbourhood weighs min_samples={self.min_samples}; raise eps or the weights."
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

        With ``metric="precomputed"``, ``X`` holds the distances from the new rows to all training rows.
        """
        matrix, cores, metric = self._new_rows(X), self.core_sample_indices_, self._fitted_metric
        if not len(cores):
            finite(matrix, n_jobs=self.n_jobs)
            return np.full(len(matrix), -1, np.int32)
        if self._has_given_distances:
            unsigned, noise = self.labels_[cores].astype(np.uint32), np.uint32(2**32 - 1)
            blocks = distances_to_rows(matrix, metric, self.components_, cores)
            lowest = [np.where(block <= np.float64(self._fitted_eps), unsigned, noise).min(1) for block in blocks]
            return np.concatenate(lowest).view(np.int32)
        components = as_matrix(self.components_)
        if (known := _INDEXES.get(self)) is None or known[0] is not self.components_:
            index = run(core.CoreIndex, components, self.labels_[cores], metric, n_jobs=self.n_jobs)
            known = _INDEXES[self] = self.components_, index
        return self._run(known[1].predict, components, self._fitted_eps, matrix)
