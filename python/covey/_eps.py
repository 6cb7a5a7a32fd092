"""Help with choosing DBSCAN's radius."""

from typing import Any

import numpy as np

from covey import _covey_core as core
from covey import _parameters as check
from covey._arrays import Floats, as_matrix
from covey._runtime import run
from covey._space import bind_metric


def k_distances(
    X: Any, min_samples: int = 5, metric: check.Metric = "euclidean", *, p: float = 2, n_jobs: int | None = None
) -> Floats:
    """Each row's distance to its ``min_samples``-th nearest row, counting itself, in row order.

    A row is a core point for any ``eps`` from this distance up.

    Examples
    --------
    >>> k_distances([[0], [1], [3], [9]], 2).tolist()
    [1.0, 1.0, 2.0, 6.0]
    """
    matrix, k = as_matrix(X, n_jobs=n_jobs), check.integer("min_samples", min_samples)
    return run(core.k_distances, matrix, bind_metric(metric, p, matrix), k, 1, n_jobs=n_jobs)


def suggest_eps(
    X: Any, min_samples: int = 5, metric: check.Metric = "euclidean", *, p: float = 2, n_jobs: int | None = None
) -> float:
    """An ``eps`` for DBSCAN: where the sorted :func:`k_distances` bend upward, from clusters into noise."""
    k = max(check.integer("min_samples", min_samples), 2)  # with 1, every distance is 0
    return knee(k_distances(X, k, metric, p=p, n_jobs=n_jobs))


def knee(distances: Floats) -> float:
    """The value that lies farthest below the chord of the sorted curve (Satopää and others 2011)."""
    curve = np.sort(distances[distances > 0])
    if not len(curve):
        raise ValueError("every row has min_samples duplicates, so any small eps will do; raise min_samples")
    curve = curve[: len(curve) - len(curve) // 100]  # a few outliers would flatten the rest
    return float(curve[np.argmax(np.linspace(curve[0], curve[-1], len(curve)) - curve)])
