"""Scores of how far two labellings of the same rows agree. Every label, -1 too, is a class."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from covey import _covey_core as core
from covey import _parameters as check
from covey._arrays import Integers
from covey._labels import as_codes
from covey._runtime import Result, run

_AVERAGES: dict[str, Callable[[float, float], float]] = {
    "min": min,
    "geometric": lambda a, b: math.sqrt(a * b),
    "arithmetic": lambda a, b: (a + b) / 2,
    "max": max,
}


def _summed(function: Callable[..., Result], labels_true: Any, labels_pred: Any, n_jobs: int | None) -> Result:
    labellings = as_codes(labels_true, "labels_true"), as_codes(labels_pred, "labels_pred"), None
    return run(function, labellings, n_jobs=n_jobs)


def pair_confusion_matrix(labels_true: Any, labels_pred: Any, *, n_jobs: int | None = None) -> Integers:
    """Ordered pairs of rows, by whether the classes (down) and the clusters (across) keep them apart or together."""
    return np.array(_summed(core.pair_counts, labels_true, labels_pred, n_jobs), np.int64)


def rand_score(labels_true: Any, labels_pred: Any, *, n_jobs: int | None = None) -> float:
    """The share of pairs of rows that both labellings treat alike."""
    (apart, joined), (split, together) = _summed(core.pair_counts, labels_true, labels_pred, n_jobs)
    return (apart + together) / (apart + joined + split + together) if joined or split else 1.0


def adjusted_rand_score(labels_true: Any, labels_pred: Any, *, n_jobs: int | None = None) -> float:
    """The Rand index, rescaled so that chance gives 0 and full agreement 1.

    Examples
    --------
    >>> adjusted_rand_score(["a", "a", "b", "b"], [1, 1, 0, 0])
    1.0
    """
    return adjusted_rand_of(_summed(core.pair_counts, labels_true, labels_pred, n_jobs))


def adjusted_rand_of(pair_counts: list[list[int]]) -> float:
    """In Python's integers, whose products cannot overflow."""
    (apart, joined), (split, together) = pair_counts
    if not (joined or split):
        return 1.0
    scale = (together + split) * (split + apart) + (together + joined) * (joined + apart)
    return 2 * (together * apart - split * joined) / scale


def fowlkes_mallows_score(labels_true: Any, labels_pred: Any, *, n_jobs: int | None = None) -> float:
    """The geometric mean of precision and recall over pairs of rows."""
    (_, joined), (split, together) = _summed(core.pair_counts, labels_true, labels_pred, n_jobs)
    return math.sqrt(together**2 / ((together + joined) * (together + split))) if together else 0.0


def mutual_info_score(
    labels_true: Any, labels_pred: Any, *, contingency: Any = None, n_jobs: int | None = None
) -> float:
    """The mutual information in nats, of the labels or else of a ready ``contingency`` matrix."""
    if contingency is None:
        return _summed(core.information, labels_true, labels_pred, n_jobs)[0]
    from scipy.sparse import coo_array

    cells = coo_array(contingency)
    return run(core.information, (cells.row, cells.col, cells.data.astype(np.float64)), n_jobs=n_jobs)[0]


def normalized_mutual_info_score(
    labels_true: Any, labels_pred: Any, *, average_method: str = "arithmetic", n_jobs: int | None = None
) -> float:
    """The mutual information over an average ("min", "geometric", "arithmetic" or "max") of the two entropies."""
    average = _AVERAGES[check.choice("average_method", average_method, _AVERAGES)]
    shared, entropies = _summed(core.information, labels_true, labels_pred, n_jobs)
    if not all(entropies):
        return float(not any(entropies))
    return min(shared / average(*entropies), 1.0)


def adjusted_mutual_info_score(
    labels_true: Any, labels_pred: Any, *, average_method: str = "arithmetic", n_jobs: int | None = None
) -> float:
    """:func:`normalized_mutual_info_score`, rescaled so that chance gives 0."""
    average = _AVERAGES[check.choice("average_method", average_method, _AVERAGES)]
    (shared, entropies), chance = _summed(core.adjusted_information, labels_true, labels_pred, n_jobs)
    if not all(entropies):
        return float(not any(entropies))
    room = average(*entropies) - chance
    return min((shared - chance) / room, 1.0) if room > 1e-10 * chance else 1.0


def homogeneity_completeness_v_measure(
    labels_true: Any, labels_pred: Any, *, beta: float = 1.0, n_jobs: int | None = None
) -> tuple[float, float, float]:
    """All three scores of Rosenberg and Hirschberg (2007) from one count."""
    beta = check.real("beta", beta)
    shared, entropies = _summed(core.information, labels_true, labels_pred, n_jobs)
    homogeneity, completeness = (min(shared / entropy, 1.0) if entropy else 1.0 for entropy in entropies)
    scale = beta * homogeneity + completeness
    return homogeneity, completeness, (1 + beta) * homogeneity * completeness / scale if scale else 0.0


def homogeneity_score(labels_true: Any, labels_pred: Any, *, n_jobs: int | None = None) -> float:
    """1 if each cluster holds one class only."""
    return homogeneity_completeness_v_measure(labels_true, labels_pred, n_jobs=n_jobs)[0]


def completeness_score(labels_true: Any, labels_pred: Any, *, n_jobs: int | None = None) -> float:
    """1 if each class lies in one cluster only."""
    return homogeneity_completeness_v_measure(labels_true, labels_pred, n_jobs=n_jobs)[1]


def v_measure_score(labels_true: Any, labels_pred: Any, *, beta: float = 1.0, n_jobs: int | None = None) -> float:
    """The harmonic mean of homogeneity and completeness; ``beta`` above 1 favours completeness."""
    return homogeneity_completeness_v_measure(labels_true, labels_pred, beta=beta, n_jobs=n_jobs)[2]
