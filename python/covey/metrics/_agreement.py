"""Scores of how far two labellings of the same rows agree. Every label, -1 too, is a class."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from covey import _covey_core as core
from covey import _parameters as check
from covey._input.labels import read_codes
from covey._runtime import run
from covey._types import Integers

# Room above chance that is a smaller share of it than this is rounding.
_NO_ROOM = 1e-10
_AVERAGES: dict[str, Callable[[float, float], float]] = {
    "min": min,
    "geometric": lambda a, b: math.sqrt(a * b),
    "arithmetic": lambda a, b: (a + b) / 2,
    "max": max,
}


def _pair_counts(labels_true: Any, labels_pred: Any, n_jobs: int | None) -> list[list[int]]:
    return run(core.pair_counts, *read_codes(labels_true, labels_pred), None, n_jobs=n_jobs)


def _information(labels_true: Any, labels_pred: Any, n_jobs: int | None, with_chance: bool = False) -> core.Information:
    return run(core.information, *read_codes(labels_true, labels_pred), None, with_chance, n_jobs=n_jobs)


def pair_confusion_matrix(labels_true: Any, labels_pred: Any, *, n_jobs: int | None = None) -> Integers:
    """Ordered pairs of rows, by whether the classes (down) and the clusters (across) keep them apart or together."""
    return np.array(_pair_counts(labels_true, labels_pred, n_jobs), np.int64)


def rand_score(labels_true: Any, labels_pred: Any, *, n_jobs: int | None = None) -> float:
    """The share of pairs of rows that both labellings treat alike."""
    (apart, joined), (split, together) = _pair_counts(labels_true, labels_pred, n_jobs)
    return (apart + together) / (apart + joined + split + together) if joined or split else 1.0


def adjusted_rand_score(labels_true: Any, labels_pred: Any, *, n_jobs: int | None = None) -> float:
    """The Rand index, rescaled so that chance gives 0 and full agreement 1.

    Examples
    --------
    >>> adjusted_rand_score(["a", "a", "b", "b"], [1, 1, 0, 0])
    1.0
    """
    return adjusted_rand_of(_pair_counts(labels_true, labels_pred, n_jobs))


def adjusted_rand_of(pair_counts: list[list[int]]) -> float:
    """In Python's integers, whose products cannot overflow."""
    (apart, joined), (split, together) = pair_counts
    if not (joined or split):
        return 1.0
    scale = (together + split) * (split + apart) + (together + joined) * (joined + apart)
    return 2 * (together * apart - split * joined) / scale


def fowlkes_mallows_score(labels_true: Any, labels_pred: Any, *, n_jobs: int | None = None) -> float:
    """The geometric mean of precision and recall over pairs of rows."""
    (_, joined), (split, together) = _pair_counts(labels_true, labels_pred, n_jobs)
    return math.sqrt(together**2 / ((together + joined) * (together + split))) if together else 0.0


def mutual_info_score(
    labels_true: Any, labels_pred: Any, *, contingency: Any = None, n_jobs: int | None = None
) -> float:
    """The mutual information in nats, of the labels or else of a ready ``contingency`` matrix."""
    if contingency is None:
        return _information(labels_true, labels_pred, n_jobs).mutual
    from scipy.sparse import coo_array

    cells = coo_array(contingency)
    return run(core.information, cells.row, cells.col, cells.data.astype(np.float64), False, n_jobs=n_jobs).mutual


def normalized_mutual_info_score(
    labels_true: Any, labels_pred: Any, *, average_method: str = "arithmetic", n_jobs: int | None = None
) -> float:
    """The mutual information over an average ("min", "geometric", "arithmetic" or "max") of the two entropies."""
    average = _AVERAGES[check.choice("average_method", average_method, _AVERAGES)]
    found = _information(labels_true, labels_pred, n_jobs)
    if not all(found.entropies):
        return float(not any(found.entropies))
    return min(found.mutual / average(*found.entropies), 1.0)


def adjusted_mutual_info_score(
    labels_true: Any, labels_pred: Any, *, average_method: str = "arithmetic", n_jobs: int | None = None
) -> float:
    """:func:`normalized_mutual_info_score`, rescaled so that chance gives 0."""
    average = _AVERAGES[check.choice("average_method", average_method, _AVERAGES)]
    found = _information(labels_true, labels_pred, n_jobs, with_chance=True)
    if not all(found.entropies):
        return float(not any(found.entropies))
    room = average(*found.entropies) - found.by_chance
    return min((found.mutual - found.by_chance) / room, 1.0) if room > _NO_ROOM * found.by_chance else 1.0


def homogeneity_completeness_v_measure(
    labels_true: Any, labels_pred: Any, *, beta: float = 1.0, n_jobs: int | None = None
) -> tuple[float, float, float]:
    """All three scores of Rosenberg and Hirschberg (2007) from one count."""
    beta = check.real("beta", beta)
    found = _information(labels_true, labels_pred, n_jobs)
    homogeneity, completeness = (min(found.mutual / entropy, 1.0) if entropy else 1.0 for entropy in found.entropies)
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
