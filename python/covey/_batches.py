"""Lays out groups of rows, however they are given, one group after another in a table."""

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sized
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from covey import _covey_core as core
from covey._arrays import Floats, Integers, as_float64, as_matrix, as_weights
from covey._frames import column_labels, refuse_lazy, selected, values_at
from covey._labels import as_labels
from covey._runtime import run

_MAX_KEY_PARTS = 8


class Batch(NamedTuple):
    """Groups that share their columns and float width."""

    keys: list[Any]
    ends: Integers
    # A copy, because models are made from it later, when the caller's array may have changed.
    matrix: Floats
    columns: list[Any] | None
    # Where each row of the matrix stands among all rows.
    places: Integers

    def span(self, group: int) -> slice:
        return slice(self.ends[group - 1] if group else 0, self.ends[group])


class Layout(NamedTuple):
    """All keys in order, the batches that hold their rows, and why the other keys have none."""

    keys: list[Any]
    batches: list[Batch]
    errors: dict[Any, str]
    weights: NDArray[np.float64] | None
    rows: int


def by_key(X: Any, groups: Any, sample_weight: Any, n_jobs: int | None) -> Layout:
    columns = column_labels(X) or []
    # As for pandas' groupby, a short list holds several names or several columns of keys.
    is_list = isinstance(groups, list | tuple) or type(groups).__name__ == "Index"
    parts = list(groups) if is_list and 0 < len(groups) < min(len(X), _MAX_KEY_PARTS + 1) else [groups]
    names = [part for part in parts if np.isscalar(part)]
    for name in names:
        if name not in columns:
            raise ValueError(f"groups has {name!r}, which is not a column of X; give its name, or one key per row")
    key_columns = [X[part] if np.isscalar(part) else part for part in parts]
    features = selected(X, [label for label in columns if label not in names]) if names else X
    matrix = as_matrix(features, n_jobs=n_jobs, checked=False)
    codes, *others = (as_labels(column, "groups").codes for column in key_columns)
    for own in (codes, *others):
        if len(own) != len(matrix):
            raise ValueError(f"groups has {len(own)} keys, but X has {len(matrix)} rows")
    for own in others:
        codes = np.unique(codes, return_inverse=True)[1] * len(codes) + np.unique(own, return_inverse=True)[1]
    order, ends = run(core.group_rows, codes, n_jobs=n_jobs)
    found = [values_at(column, order[ends - 1]) for column in key_columns]
    keys = list(zip(*found, strict=True)) if others else found[0]
    batch = Batch(keys, ends, matrix.take(order, axis=0), column_labels(features), order)
    return Layout(keys, [batch], {}, as_weights(sample_weight, len(matrix)), len(matrix))


def by_table(X: Any, sample_weight: Any, n_jobs: int | None) -> Layout:
    refuse_lazy(X)
    if getattr(X, "ndim", None) == 3:
        count, size, width = X.shape
        matrix = as_matrix(np.asanyarray(X).reshape(count * size, width).copy(), n_jobs=n_jobs)
        batch = Batch(list(range(count)), size * np.arange(1, count + 1), matrix, None, np.arange(len(matrix)))
        return Layout(
            batch.keys, [batch], {}, _joined_weights(sample_weight, dict.fromkeys(batch.keys, size)), len(matrix)
        )
    if not isinstance(X, Mapping | list | tuple):
        raise TypeError("X must be a 3-D array, or a list or dict of tables, unless groups gives each row's key")
    tables = dict(X if isinstance(X, Mapping) else enumerate(X))
    if not tables:
        raise ValueError("X holds no groups")
    alike: defaultdict[Hashable, list[tuple[Any, Floats, int]]] = defaultdict(list)
    errors, lengths, rows = {}, {}, 0
    for key, table in tables.items():
        try:
            matrix = as_matrix(table, n_jobs=n_jobs, checked=False)
            alike[matrix.dtype, matrix.shape[1], tuple(column_labels(table) or ())].append((key, matrix, rows))
        except (TypeError, ValueError) as error:
            errors[key] = str(error)
        shape = getattr(table, "shape", None)
        lengths[key] = shape[0] if shape else len(table) if isinstance(table, Sized) and shape is None else 0
        rows += lengths[key]
    batches = []
    for members in alike.values():
        keys, matrices, firsts = map(list, zip(*members, strict=True))
        sizes = np.array([len(matrix) for matrix in matrices])
        ends = sizes.cumsum()
        places = np.arange(ends[-1]) + np.repeat(firsts - (ends - sizes), sizes)
        batches.append(Batch(keys, ends, np.concatenate(matrices), column_labels(tables[keys[0]]), places))
    return Layout(list(tables), batches, errors, _joined_weights(sample_weight, lengths), rows)


def _joined_weights(weights: Any, lengths: dict[Any, int]) -> NDArray[np.float64] | None:
    """Weights come in row order, or group by group as ``X`` does."""
    if isinstance(weights, list | tuple | np.ndarray) and len(weights) == len(lengths) and np.ndim(weights[0]):
        weights = dict(zip(lengths, weights, strict=True))
    if isinstance(weights, Mapping):
        for key, length in lengths.items():
            if np.shape(weights.get(key, ())) != (length,):
                raise ValueError(f"sample_weight needs {length} entries for group {key!r}, one for each row")
        weights = np.concatenate([as_float64(weights[key], "sample_weight") for key in lengths])
    return as_weights(weights, sum(lengths.values()))
