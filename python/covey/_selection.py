"""Fits several candidates to one table, and ranks them by silhouette."""

import inspect
import math
import time
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from sklearn.base import clone
from sklearn.pipeline import Pipeline

from covey import _parameters as check
from covey import _text
from covey._arrays import as_matrix, finite
from covey._frames import refuse_lazy
from covey._labels import as_labels
from covey.metrics import adjusted_rand_score, silhouette
from covey.metrics._contingency import tabulate
from covey.metrics._silhouette import NO_STRUCTURE, verdict

# Mean widths closer than this differ by less than another seed or a few more rows would change them.
_TIE = 0.02


class Line(NamedTuple):
    """One candidate's figures; NaN where there is none."""

    clusters: float = math.nan
    silhouette: float = math.nan
    weakest: float = math.nan
    smallest: float = math.nan
    coverage: float = math.nan
    inertia: float = math.nan
    seconds: float = math.nan
    ari: float = math.nan
    note: str = ""


_FORMATS = dict(zip(Line._fields, (",.0f", ".3f", ".3f", ",.0f", ".1%", ".5g", ".3f", ".3f"), strict=False))


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """What :func:`select_k` or :func:`compare` found.

    Attributes
    ----------
    models : dict
        The fitted model of each k or name, where the fit succeeded.
    lines : dict
        Each candidate's line of the table; see :meth:`to_frame`.
    varied : str
        "k" or "model".
    """

    models: dict[Any, Any]
    lines: dict[Any, Line]
    varied: str

    @property
    def scores(self) -> dict[Any, float]:
        """Each candidate's mean silhouette, with noise at width 0; NaN if it could not be scored."""
        return {key: line.silhouette for key, line in self.lines.items()}

    @property
    def best(self) -> Any:
        """The k or name with the highest score, the first of equals; None if none could be scored."""
        return next(iter(self._ranking()), None)

    def _ranking(self) -> list[Any]:
        scored = {key: score for key, score in self.scores.items() if not math.isnan(score)}
        return sorted(scored, key=scored.__getitem__, reverse=True)

    def to_frame(self) -> Any:
        """A pandas table with a line for each candidate.

        It holds the clusters found, the mean silhouette, the weakest cluster's width, the smallest cluster's size, the
        share of rows that are not noise, the inertia, the fit's seconds, the ARI against ``labels_true``, and a note
        with any warning or the reason why there is no score.
        """
        import pandas as pd

        table = pd.DataFrame(self.lines.values(), pd.Index(list(self.lines), name=self.varied, tupleize_cols=False))
        table = table.astype({"clusters": "Int64", "smallest": "Int64"})
        return table.drop(columns="ari") if table["ari"].isna().all() else table

    def plot(self, ax: Any = None) -> Any:
        """Draw the scores against k or by name; see :func:`covey.plot.comparison`."""
        from covey import plot

        return plot.comparison(self, ax=ax)

    def __repr__(self) -> str:
        columns = {
            name: [
                "" if math.isnan(value := getattr(line, name)) else format(value, spec) for line in self.lines.values()
            ]
            for name, spec in _FORMATS.items()
        }
        columns = {self.varied: [_text.shown(key) for key in self.lines]} | columns
        columns = {name: cells for name, cells in columns.items() if any(cells)}
        notes = [f"{self._name(key)}: {_text.shown(line.note, 200)}" for key, line in self.lines.items() if line.note]
        return "\n".join(
            [*self._findings(), *_text.table(list(columns), list(zip(*columns.values(), strict=True))), *notes]
        )

    def _name(self, key: Any) -> str:
        return f"k={key}" if self.varied == "k" else _text.shown(key)

    def _findings(self) -> list[str]:
        ranking, scores = self._ranking(), self.scores
        if not ranking:
            return ["No candidate could be scored."]
        top = scores[ranking[0]]
        findings = [f"Best: {self._name(ranking[0])}, with silhouette {top:.3f} ({verdict(top)})."]
        if top <= NO_STRUCTURE:
            findings.append("No candidate shows real structure, so the best may mean little.")
        if len(ranking) > 1 and top - scores[ranking[1]] < _TIE:
            findings.append(f"{self._name(ranking[1])} is nearly tied, at {scores[ranking[1]]:.3f}.")
        return findings


def select_k(estimator: Any, X: Any, ks: Iterable[int], labels_true: Any = None, **options: Any) -> Comparison:
    """Fit a copy of ``estimator`` for each number of clusters in ``ks``, and rank them by silhouette.

    ``estimator`` has ``n_clusters`` or ``n_components``, or is a pipeline that ends in such a step. The other
    parameters are those of :func:`compare`.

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
        raise TypeError(f"ks must list the numbers of clusters to try, as range(2, 11) does; got {ks!r}")
    candidates = {check.integer("each of ks", k): clone(estimator) for k in ks}
    for k, candidate in candidates.items():
        _final_step(candidate).set_params(**{name: k})
    found = compare(candidates, X, labels_true, **options)
    return Comparison(found.models, found.lines, "k")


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
    if not estimators:
        raise ValueError("there are no candidates to compare")
    refuse_lazy(X)
    finals = [_final_step(estimator) for estimator in estimators.values()]
    # Faults of the call itself must not pass for faults of the candidates.
    if unknown := options.keys() - inspect.signature(silhouette).parameters.keys():
        raise TypeError(f"{unknown.pop()!r} is not an option of covey.metrics.silhouette")
    options = {
        "n_jobs": getattr(finals[0], "n_jobs", None),
        **({} if "metric" in options else _metric(finals)),
        **options,
    }
    if options.get("sample_size") is not None:
        options["random_state"] = check.seed(options.get("random_state", 0))  # all are judged on one draw
    if not callable(options["metric"]):
        check.named_metric(options["metric"], options.get("p"))
    if labels_true is not None and len(labels_true := as_labels(labels_true, "labels_true").codes) != len(X):
        raise ValueError(f"X has {len(X)} rows but labels_true has {len(labels_true)}; their lengths must be equal")
    if not any(isinstance(estimator, Pipeline) for estimator in estimators.values()):
        finite(as_matrix(X))

    models, lines = {}, {}
    for key, estimator in estimators.items():
        model, start = clone(estimator), time.perf_counter()
        try:
            with warnings.catch_warnings(record=True, action="always") as caught:
                labels = model.fit_predict(X)
        except ValueError as error:
            lines[key] = Line(note=str(error))
            continue
        note = " ".join(dict.fromkeys(str(warning.message) for warning in caught or ()))
        line = Line(
            seconds=time.perf_counter() - start, inertia=getattr(_final_step(model), "inertia_", math.nan), note=note
        )
        rows = model[:-1].transform(X) if isinstance(model, Pipeline) and len(model) > 1 else X
        if str(getattr(_final_step(model), "affinity", "")).startswith("precomputed"):
            rows = None
        models[key], lines[key] = model, _scored(line, rows, labels, labels_true, options)
    if not models:
        raise ValueError(f"no candidate could be fitted; the first failed with: {next(iter(lines.values())).note}")
    return Comparison(models, lines, "model")


def _final_step(estimator: Any) -> Any:
    final = estimator[-1] if isinstance(estimator, Pipeline) else estimator
    if isinstance(final, type) or not hasattr(final, "fit_predict"):
        raise TypeError(f"a candidate must be a clusterer with fit_predict, got {final!r}")
    return final


def _metric(estimators: list[Any]) -> dict[str, Any]:
    used = [(getattr(each, "metric", None) or "euclidean", getattr(each, "p", None)) for each in estimators]
    used = [
        (metric if callable(metric) or metric in (*check.METRICS, *check.ALIASES) else "l2", p) for metric, p in used
    ]
    named = {(metric, 2.0) if callable(metric) else check.named_metric(metric, p) for metric, p in used}
    if len(named) > 1 and any(metric == "precomputed" for metric, _ in named):
        raise ValueError("either all candidates or none must take a precomputed matrix, since they share X")
    return dict(zip(("metric", "p"), named.pop() if len(named) == 1 else ("euclidean", 2), strict=True))


def _scored(line: Line, X: Any, labels: Any, labels_true: Any, options: dict[str, Any]) -> Line:
    table = tabulate(labels, labels)
    sizes = table.counts[table.classes[table.rows] != -1]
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
