"""Help with choosing DBSCAN's radius."""

from typing import Any

from covey import _covey_core as core
from covey import _parameters as check
from covey._input.metric import MetricLike, read_metric
from covey._input.tables import read_rows
from covey._knee import knee
from covey._runtime import run
from covey._types import Floats


def k_distances(
    X: Any, min_samples: int = 5, metric: MetricLike = "euclidean", *, n_jobs: int | None = None, **parameters: Any
) -> Floats:
    """Each row's distance to its ``min_samples``-th nearest row, counting itself, in row order.

    A row is a core point for any ``eps`` from this distance up. Other keywords go to the metric.

    Examples
    --------
    >>> k_distances([[0], [1], [3], [9]], 2).tolist()
    [1.0, 1.0, 2.0, 6.0]
    """
    table = read_rows(X, read_metric(metric, parameters), n_jobs)
    k = check.integer("min_samples", min_samples)
    return run(core.k_distances, table.metric.native, table.matrix, k, 1, n_jobs=n_jobs, names=table.names)


def suggest_eps(
    X: Any, min_samples: int = 5, metric: MetricLike = "euclidean", *, n_jobs: int | None = None, **parameters: Any
) -> float:
    """An ``eps`` for DBSCAN: where the sorted :func:`k_distances` bend upward, from clusters into noise."""
    k = max(check.integer("min_samples", min_samples), 2)  # with 1, every distance is 0
    return knee(k_distances(X, k, metric, n_jobs=n_jobs, **parameters))
