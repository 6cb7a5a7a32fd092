"""The whole tree of an agglomerative clustering, without an estimator."""

from typing import Any

from covey import _covey_core as core
from covey import _parameters as check
from covey._input.metric import MetricLike, read_metric
from covey._input.tables import holds_condensed, read_rows
from covey._runtime import run
from covey._types import Floats

RULES = ("ward", "average", "complete", "single")


def linkage(
    X: Any,
    method: str = "ward",
    metric: MetricLike = "euclidean",
    *,
    n_jobs: int | None = None,
    verbose: bool = False,
    **parameters: Any,
) -> Floats:
    """SciPy's linkage matrix, which its ``dendrogram`` and ``fcluster`` take.

    Parameters
    ----------
    X : array-like of shape (n_samples, n_features)
        As in SciPy, a 1-D array holds condensed distances, and then ``metric`` is not used.
    method : {"ward", "average", "complete", "single"}, default="ward"
        See :class:`AgglomerativeClustering`.
    metric : str, Gower or callable, default="euclidean"
    n_jobs : int, optional
    verbose : bool, default=False
    **parameters
        For the metric.

    Examples
    --------
    >>> linkage([[0], [1], [5]], "average").tolist()
    [[0.0, 1.0, 1.0, 2.0], [2.0, 3.0, 4.5, 3.0]]
    """
    rule = check.choice("method", method, RULES)
    asked = read_metric(metric, parameters)
    table = read_rows(X, read_metric("precomputed") if holds_condensed(X) else asked, n_jobs)
    whole = core.Agglomerative(rule=rule, clusters=1, height=None)
    fit = run(
        core.fit, whole, table.metric.native, table.matrix, None, n_jobs=n_jobs, verbose=verbose, names=table.names
    )
    model: core.AgglomerativeModel = fit.model
    return model.linkage
