"""Fits several candidates to one table, and ranks them by silhouette."""

import copy
import inspect
import math
import time
import warnings
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from covey import _covey_core as core
from covey import _parameters as check
from covey._estimators.agglomerative import AgglomerativeClustering
from covey._input.frames import index_of, opened
from covey._input.labels import is_no_cluster, read_labels
from covey._input.metric import known_metric, read_metric
from covey._input.numbers import is_sparse
from covey._input.pairing import check_indexes
from covey._input.tables import read_rows
from covey._reports.comparison import Comparison, Line
from covey._runtime import run
from covey._text import quoted
from covey.metrics import Gower, adjusted_rand_score, silhouette
from covey.metrics._contingency import tabulate

_SILHOUETTE_OPTIONS = inspect.signature(silhouette).parameters.keys() - {"X", "labels", "parameters"}


def select_k(estimator: Any, X: Any, ks: Iterable[int], labels_true: Any = None, **options: Any) -> Comparison:
    """Fit a copy of ``estimator`` for each number of clusters in ``ks``, and rank them by silhouette.

    ``estimator`` has ``n_clusters`` or ``n_components``, or is a pipeline that ends in such a step. The other
    parameters are those of :func:`compare`. An ``AgglomerativeClustering`` is fitted once, and cut for each.

    Examples
    --------
    >>> import covey
    >>> covey.select_k(covey.KMeans(), [[0], [1], [10], [11], [20], [21]], [2, 3, 4]).best
    3
    """
    final = _final_step(estimator)
    name = next((name for name in ("n_clusters", "n_components") if name in final.get_params()), None)
    if name is None:
        raise TypeError(f"{type(final).__name__} has no n_clusters to choose; use covey.compare for other parameters")
    if not isinstance(ks, Iterable):
        raise TypeError(f"ks must list the numbers of clusters to try, as range(2, 11) does; got {quoted(ks)}")
    candidates = {check.integer("each of ks", k): clone(estimator) for k in ks}
    for k, candidate in candidates.items():
        _final_step(candidate).set_params(**{name: k})
    if isinstance(final, AgglomerativeClustering):
        for candidate in candidates.values():
            _final_step(candidate).set_params(distance_threshold=None)
        return _ranked(candidates, "k", X, labels_true, options, _OneTree().fit_predict)
    return _ranked(candidates, "k", X, labels_true, options, _fit_predict)


def _fit_predict(model: Any, X: Any) -> Any:
    return model.fit_predict(X)


class _OneTree:
    """Fits the first candidate, and gives the others cuts of its tree."""

    def __init__(self) -> None:
        self._first: Any = None

    def fit_predict(self, model: Any, X: Any) -> Any:
        if self._first is None:
            labels = model.fit_predict(X)
            self._first = model
            return labels
        if isinstance(model, Pipeline):
            model.steps[:-1] = copy.deepcopy(self._first.steps[:-1])
        return _final_step(model)._cut_from(_final_step(self._first)).labels_


def compare(estimators: Mapping[Any, Any], X: Any, labels_true: Any = None, **options: Any) -> Comparison:
    """Fit a copy of each estimator to ``X``, and rank them by silhouette.

    Parameters
    ----------
    estimators : dict
        Any clusterers with ``fit_predict``, by name. A pipeline is scored on the rows that its last step sees.
    X : array-like of shape (n_samples, n_features)
    labels_true : array-like of shape (n_samples,), optional
        Adds the adjusted Rand index to the table. It has no say in ``best``.
    **options
        For :func:`covey.metrics.silhouette`. ``metric`` is by default the one that all candidates use, if covey
        has it, and else Euclidean.
    """
    if not isinstance(estimators, Mapping):
        raise TypeError(f"estimators must be a dict of names and clusterers, got {type(estimators).__name__}")
    return _ranked(estimators, "model", X, labels_true, options, _fit_predict)


def _ranked(
    estimators: Mapping[Any, Any],
    varied: str,
    X: Any,
    labels_true: Any,
    options: dict[str, Any],
    fit_predict: Callable[[Any, Any], Any],
) -> Comparison:
    if not estimators:
        raise ValueError("there are no candidates to compare")
    options = _silhouette_options([_final_step(estimator) for estimator in estimators.values()], options)
    # Faults of the call itself must not pass for faults of the candidates.
    metric = read_metric(options["metric"], {name: options[name] for name in options.keys() - _SILHOUETTE_OPTIONS})
    index = index_of(opened(X))
    rows = None
    if not any(isinstance(estimator, Pipeline) for estimator in estimators.values()):
        rows = _checked_rows(X, metric)
    if labels_true is not None:
        truth = read_labels(labels_true, "labels_true")
        check_indexes(X=index, labels_true=truth.index)
        labels_true = truth.codes
        rows = rows or (X.shape[0] if is_sparse(X) else len(X))
        if len(labels_true) != rows:
            raise ValueError(f"X has {rows} rows but labels_true has {len(labels_true)}; their lengths must be equal")

    models = {}
    lines = {}
    for key, estimator in estimators.items():
        model = clone(estimator)
        labels, lines[key] = _fitted(model, X, fit_predict)
        if labels is not None:
            models[key] = model
            lines[key] = _scored(lines[key], _rows_seen_by(model, X), labels, labels_true, options)
    if not models:
        raise ValueError(f"no candidate could be fitted; the first failed with: {next(iter(lines.values())).note}")
    return Comparison(models, lines, varied)


def _checked_rows(X: Any, metric: Any) -> int:
    """How many there are."""
    if is_sparse(X) and metric.native.takes_distances:  # a graph, which can be fitted but not scored
        return int(X.shape[0])
    table = read_rows(X, metric)
    if not metric.native.allows_gaps:
        run(core.check_values, table.matrix, names=table.names)
    return len(table.matrix)


def _fitted(model: Any, X: Any, fit_predict: Callable[[Any, Any], Any]) -> tuple[Any, Line]:
    """The labels, or None if the fit failed, and the line's figures so far."""
    start = time.perf_counter()
    try:
        with warnings.catch_warnings(record=True, action="always") as caught:
            labels = fit_predict(model, X)
    except ValueError as error:
        return None, Line(note=str(error))
    seconds = time.perf_counter() - start
    note = " ".join(dict.fromkeys(str(warning.message) for warning in caught or ()))
    return labels, Line(seconds=seconds, inertia=getattr(_final_step(model), "inertia_", math.nan), note=note)


def _rows_seen_by(model: Any, X: Any) -> Any:
    """By its last step; None if they are affinities."""
    if str(getattr(_final_step(model), "affinity", "")).startswith("precomputed"):
        return None
    return model[:-1].transform(X) if isinstance(model, Pipeline) and len(model) > 1 else X


def _final_step(estimator: Any) -> Any:
    final = estimator[-1] if isinstance(estimator, Pipeline) else estimator
    if isinstance(final, type) or not hasattr(final, "fit_predict"):
        raise TypeError(f"a candidate must be a clusterer with fit_predict, got {quoted(final)}")
    return final


def _silhouette_options(estimators: list[Any], given: dict[str, Any]) -> dict[str, Any]:
    shared = {} if "metric" in given else _shared_metric(estimators)
    options = {"n_jobs": getattr(estimators[0], "n_jobs", None), **shared, **given}
    if options.get("sample_size") is not None:
        options["random_state"] = check.seed(options.get("random_state", 0))  # all are judged on one draw
    return options


def _shared_metric(estimators: list[Any]) -> dict[str, Any]:
    """The silhouette's keywords for the metric that all candidates use; if they differ, for one that suits them all."""
    keywords = [_metric_keywords(estimator) for estimator in estimators]
    natives = [read_metric(own["metric"]).native for own in keywords]
    if all(_are_equal(own, keywords[0]) for own in keywords):
        return keywords[0]
    if any(native.takes_distances for native in natives):
        raise ValueError("either all candidates or none must take a precomputed matrix, since they share X")
    # Where a table needs such a metric, no other could score it.
    lenient = [native for native in natives if native.allows_gaps]
    return {"metric": max(lenient, key=lambda native: native.takes_mixed_columns).name if lenient else "euclidean"}


def _metric_keywords(estimator: Any) -> dict[str, Any]:
    metric = getattr(estimator, "metric", None)
    known = known_metric(metric)
    if known is None:
        return {"metric": "euclidean"}
    keywords = {"metric": known.native.name if isinstance(metric, str) else metric}
    if known.native.takes_power:
        keywords["p"] = getattr(estimator, "p", None) or 2
    return keywords | dict(getattr(estimator, "metric_params", None) or {})


def _are_equal(one: Any, other: Any) -> bool:
    """For keywords, which may hold arrays at any depth."""
    if isinstance(one, Gower) and isinstance(other, Gower):
        return _are_equal(vars(one), vars(other))
    if isinstance(one, dict) and isinstance(other, dict):
        return one.keys() == other.keys() and all(_are_equal(one[key], other[key]) for key in one)
    return one is other or np.array_equal(one, other)


def _scored(line: Line, X: Any, labels: Any, labels_true: Any, options: dict[str, Any]) -> Line:
    table = tabulate(labels, labels)
    sizes = table.counts[np.array([not is_no_cluster(label) for label in table.classes[table.rows]])]
    ari = math.nan if labels_true is None else adjusted_rand_score(labels_true, labels)
    line = line._replace(clusters=len(sizes), coverage=sizes.sum() / len(labels), ari=ari)
    line = line._replace(smallest=min(sizes, default=math.nan))
    try:
        if not 2 <= len(sizes) < len(labels):
            raise ValueError({0: "all rows are noise", 1: "there is one cluster"}.get(len(sizes), "each row is alone"))
        if X is None:
            raise ValueError("X holds affinities, and the silhouette needs distances")
        # Sparse rows and negative distances are faults of one candidate's own space.
        report = silhouette(X, labels, **options)
    except (TypeError, ValueError) as error:
        return line._replace(note=f"No score: {error}. {line.note}".strip())
    return line._replace(silhouette=report.score, weakest=min(w for w in report.cluster_scores if not math.isnan(w)))
