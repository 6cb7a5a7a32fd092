"""Lays out groups of rows, however they are given, one group after another in a table."""

from collections import defaultdict
from collections.abc import Hashable, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from covey import _covey_core as core
from covey._arrays import Floats, Integers, as_matrix, as_weights, column_labels
from covey._labels import as_labels
from covey._runtime import run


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
    names = _key_names(X, groups)
    key_columns = [X[name] for name in names] or [groups]
    if names:
        X = X.drop(columns=names) if hasattr(X, "iloc") else X.drop(names)
    matrix = as_matrix(X, n_jobs=n_jobs, checked=False)
    encoded = [as_labels(column, "groups") for column in key_columns]
    codes = encoded[0].codes
    if len(codes) != len(matrix):
        raise ValueError(f"groups has {len(codes)} keys, but X has {len(matrix)} rows")
    for further in encoded[1:]:
        codes = np.unique(codes, return_inverse=True)[1] * len(codes) + np.unique(further.codes, return_inverse=True)[1]
    _, order, ends = run(core.group_rows, codes, n_jobs=n_jobs)
    parts = [_hashable(labels.decode(labels.codes[order[ends - 1]])) for labels in encoded]
    keys = list(zip(*parts, strict=True)) if len(parts) > 1 else parts[0]
    batch = Batch(keys, ends, matrix.take(order, axis=0), column_labels(X), order)
    return Layout(keys, [batch], {}, as_weights(sample_weight, len(matrix)), len(matrix))


def _key_names(X: Any, groups: Any) -> list[Any]:
    """The columns that ``groups`` names; none if it holds the keys themselves."""
    columns = column_labels(X)
    if isinstance(groups, str | int):
        if groups not in (columns or ()):
            raise ValueError(f"groups is {groups!r}, which is not a column of X; give its name, or one key per row")
        return [groups]
    short = isinstance(groups, list | tuple) and columns is not None and len(groups) < min(len(columns), len(X))
    return [_key_names(X, name)[0] for name in groups] if short else []


def _hashable(keys: NDArray[Any]) -> list[Any]:
    if keys.dtype.kind in "mM":  # in nanoseconds they would become integers
        coarse = keys.astype(f"{keys.dtype.kind}8[us]") if np.datetime_data(keys.dtype)[0] == "ns" else keys
        return list(coarse.tolist() if (coarse == keys).all() else keys)
    return list(keys.tolist())


def by_table(X: Any, sample_weight: Any, n_jobs: int | None) -> Layout:
    if getattr(X, "ndim", None) == 3:
        count, size, width = X.shape
        matrix = as_matrix(np.asanyarray(X).reshape(count * size, width).copy(), n_jobs=n_jobs)
        batch = Batch(list(range(count)), size * np.arange(1, count + 1), matrix, None, np.arange(len(matrix)))
        return Layout(batch.keys, [batch], {}, _joined_weights(sample_weight, batch.keys, len(matrix)), len(matrix))
    if not isinstance(X, Mapping | list | tuple):
        raise TypeError("X must be a 3-D array, or a list or dict of tables, unless groups gives each row's key")
    tables = dict(X if isinstance(X, Mapping) else enumerate(X))
    if not tables:
        raise ValueError("X holds no groups")
    alike: defaultdict[Hashable, list[tuple[Any, Floats, int]]] = defaultdict(list)
    errors, rows = {}, 0
    for key, table in tables.items():
        try:
            matrix = as_matrix(table, n_jobs=n_jobs, checked=False)
            alike[matrix.dtype, matrix.shape[1], tuple(column_labels(table) or ())].append((key, matrix, rows))
        except (TypeError, ValueError) as error:
            errors[key] = str(error)
        rows += len(table) if hasattr(table, "__len__") else 0
    batches = []
    for members in alike.values():
        keys, matrices, firsts = map(list, zip(*members, strict=True))
        sizes = np.array([len(matrix) for matrix in matrices])
        ends = sizes.cumsum()
        places = np.arange(ends[-1]) + np.repeat(firsts - (ends - sizes), sizes)
        batches.append(Batch(keys, ends, np.concatenate(matrices), column_labels(tables[keys[0]]), places))
    return Layout(list(tables), batches, errors, _joined_weights(sample_weight, list(tables), rows), rows)


def _joined_weights(weights: Any, keys: list[Any], rows: int) -> NDArray[np.float64] | None:
    """Weights come in row order, or group by group as ``X`` does."""
    if isinstance(weights, Mapping):
        weights = [weights[key] for key in keys]
    if isinstance(weights, list | tuple | np.ndarray) and len(weights) and np.ndim(weights[0]):
        weights = np.concatenate(weights)
    return as_weights(weights, rows)
