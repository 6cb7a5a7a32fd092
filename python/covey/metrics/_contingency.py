"""Tables of how often each pair of labels occurs."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from covey import _covey_core as core
from covey import _parameters as check
from covey._input.columns import comparable
from covey._input.frames import index_of, opened
from covey._input.labels import Labels, read_keys, read_labellings, sorted_places
from covey._input.numbers import holds_whole_weights, read_weights
from covey._input.pairing import check_indexes
from covey._runtime import run
from covey._types import Floats, Integers, Weights


class Table(NamedTuple):
    """The sorted labels of each side, and the row, column and count of each used cell."""

    classes: NDArray[Any]
    clusters: NDArray[Any]
    rows: Integers
    columns: Integers
    counts: Floats

    def dense(self, dtype: Any = np.int64) -> NDArray[Any]:
        matrix = np.zeros((len(self.classes), len(self.clusters)), dtype)
        matrix[self.rows, self.columns] = self.counts
        return matrix


def tabulate(true: Any, pred: Any, prefix: str = "labels", weights: Any = None, n_jobs: int | None = None) -> Table:
    left, right = read_labellings(true, pred, prefix)
    if weights is not None:
        weights = opened(weights)
        check_indexes(**{f"{prefix}_true": left.index, f"{prefix}_pred": right.index}, sample_weight=index_of(weights))
    return count_pairs(left, right, read_weights(weights, len(left.codes)), n_jobs)


def count_pairs(true: Labels, pred: Labels, weights: Weights, n_jobs: int | None) -> Table:
    found = run(core.contingency, true.codes, pred.codes, weights, n_jobs=n_jobs)
    return Table(true.decode(found.classes), pred.decode(found.clusters), found.rows, found.columns, found.counts)


def contingency_matrix(
    labels_true: Any,
    labels_pred: Any,
    *,
    eps: float | None = None,
    sparse: bool = False,
    dtype: Any = np.int64,
    n_jobs: int | None = None,
) -> Any:
    """The rows that each class (down) shares with each cluster (across), both in sorted order.

    ``eps`` is added to every cell. With ``sparse``, the result is a SciPy CSR matrix.
    """
    if sparse and eps is not None:
        raise ValueError("eps cannot be set when sparse=True")
    table = tabulate(labels_true, labels_pred, n_jobs=n_jobs)
    if not sparse:
        return table.dense(dtype) if eps is None else table.dense(dtype) + eps
    from scipy.sparse import csr_matrix

    return csr_matrix((table.counts.astype(dtype), (table.rows, table.columns)), tuple(map(len, table[:2])))


def confusion_matrix(
    y_true: Any,
    y_pred: Any,
    *,
    labels: Any = None,
    sample_weight: Any = None,
    normalize: str | None = None,
    n_jobs: int | None = None,
) -> NDArray[Any]:
    """How often each true label (down) was predicted as each label (across).

    Labels are compared as they stand. To line clusters up with classes first, use :func:`match_clusters`.

    Parameters
    ----------
    y_true, y_pred : array-like of shape (n_samples,)
    labels : array-like, optional
        The labels to show, in order; by default all, sorted.
    sample_weight : array-like of shape (n_samples,), optional
    normalize : {"true", "pred", "all"}, optional
        Divide by the sum of each row, of each column, or of all cells.
    n_jobs : int, optional

    Examples
    --------
    >>> confusion_matrix(["cat", "cat", "dog"], ["cat", "dog", "dog"]).tolist()
    [[1, 1], [0, 1]]
    """
    table = tabulate(y_true, y_pred, "y", sample_weight, n_jobs)
    return confusion_of(table, labels, normalize, holds_whole_weights(sample_weight))


def confusion_of(table: Table, labels: Any, normalize: str | None, whole: bool) -> NDArray[Any]:
    if normalize is not None:
        check.choice("normalize", normalize, ("true", "pred", "all"), " or None")
    true = comparable(table.classes)
    pred = comparable(table.clusters)
    if not true:
        raise ValueError("y_true and y_pred are empty")
    if {isinstance(label, str) for label in true}.isdisjoint(isinstance(label, str) for label in pred):
        raise ValueError("one of y_true and y_pred holds strings and the other numbers; match_clusters can pair them")
    if labels is None:
        union = list(dict.fromkeys(true + pred))
        wanted = [union[at] for at in sorted_places(union)]
    else:
        encoded = read_keys(labels, "labels")
        wanted = comparable(encoded.decode(encoded.codes))
    places = {label: place for place, label in enumerate(wanted)}
    if len(places) < len(wanted):
        raise ValueError("labels holds a label twice")
    if places.keys().isdisjoint(true):
        raise ValueError("at least one of labels must be in y_true")
    rows = np.array([places.get(label, -1) for label in true])[table.rows]
    columns = np.array([places.get(label, -1) for label in pred])[table.columns]
    kept = (rows >= 0) & (columns >= 0)
    matrix = np.zeros((len(wanted), len(wanted)), np.int64 if whole else np.float64)
    matrix[rows[kept], columns[kept]] = table.counts[kept]
    if normalize is None:
        return matrix
    sums = matrix.sum({"true": 1, "pred": 0, "all": None}[normalize], keepdims=True)
    return np.asarray(matrix / np.where(sums > 0, sums, 1))
