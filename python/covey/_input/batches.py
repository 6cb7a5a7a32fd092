"""Lays out groups of rows, however they are given, one group after another in a table."""

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sized
from typing import Any, NamedTuple

import numpy as np

from covey import _covey_core as core
from covey._input.columns import Column
from covey._input.frames import coordinates, index_of, names_of, only_column, opened, take_rows
from covey._input.labels import read_keys
from covey._input.metric import Metric
from covey._input.numbers import read_floats, read_weights
from covey._input.pairing import check_indexes
from covey._input.tables import Table, read_rows, read_table
from covey._runtime import run
from covey._text import quoted
from covey._types import Floats, Integers, Weights

# A longer list is the rows' keys, and not several columns of keys.
_MAX_KEY_PARTS = 8


class Batch(NamedTuple):
    """Groups that share their columns and float width."""

    keys: list[Any]
    ends: Integers
    # Its matrix is a copy, because models are made from it later, when the caller's array may have changed.
    table: Table
    # Where each row of the matrix stands among all rows.
    places: Integers
    # Each group's own table, if the groups came apart.
    members: list[Table] | None = None

    def span(self, group: int) -> slice:
        return slice(self.ends[group - 1] if group else 0, self.ends[group])

    def table_of(self, group: int) -> Table:
        """What a fit of this group alone would have read."""
        span = self.span(group)
        if self.members is not None:
            return self.members[group]._replace(matrix=self.table.matrix[span])
        source = take_rows(self.table.source, np.arange(span.start, span.stop))
        return self.table._replace(matrix=self.table.matrix[span], source=source)

    def detached(self, with_sources: bool) -> "Batch":
        """With copies of the user's own rows, or without them."""

        def detach(table: Table, rows: Integers) -> Table:
            return table._replace(source=take_rows(table.source, rows) if with_sources else None)

        if self.members is None:
            return self._replace(table=detach(self.table, self.places))
        members = [detach(table, np.arange(len(table.matrix))) for table in self.members]
        return self._replace(table=self.table._replace(source=None), members=members)


class Layout(NamedTuple):
    """All keys in order, the batches that hold their rows, and why the other keys have none."""

    keys: list[Any]
    batches: list[Batch]
    errors: dict[Any, str]
    weights: Weights
    rows: int


def by_key(X: Any, groups: Any, sample_weight: Any, metric: Metric, n_jobs: int | None) -> Layout:
    features, key_columns = _split_keys(opened(X), groups)
    sample_weight = opened(sample_weight)
    table = read_table(features, metric, n_jobs)
    key_indexes = {f"groups[{at}]" if at else "groups": index_of(column) for at, column in enumerate(key_columns)}
    check_indexes(X=table.index, **key_indexes, sample_weight=index_of(sample_weight))
    rows = len(table.matrix)
    grouping = run(core.group_rows, _joint_codes(key_columns, rows), n_jobs=n_jobs)
    parts = [_values_at(column, grouping.order[grouping.ends - 1]) for column in key_columns]
    keys = list(zip(*parts, strict=True)) if len(parts) > 1 else parts[0]
    in_order = table._replace(matrix=table.matrix.take(grouping.order, axis=0))
    return Layout(
        keys, [Batch(keys, grouping.ends, in_order, grouping.order)], {}, read_weights(sample_weight, rows), rows
    )


def _split_keys(X: Any, groups: Any) -> tuple[Any, list[Any]]:
    """The features, and the columns of keys."""
    names = names_of(X) or []
    # As for pandas' groupby, a short list holds several names or several columns of keys.
    is_list = isinstance(groups, list | tuple) or type(groups).__name__ == "Index"
    has_parts = is_list and isinstance(X, Sized) and 0 < len(groups) < min(len(X), _MAX_KEY_PARTS + 1)
    parts = list(groups) if has_parts else [groups]
    named = [part for part in parts if np.isscalar(part)]
    for name in named:
        if name not in names:
            raise ValueError(
                f"groups has {quoted(name)}, which is not a column of X; give its name, or one key per row"
            )
        if names.count(name) > 1:
            raise ValueError(f"groups has {quoted(name)}, but X has {names.count(name)} columns of that name")
    key_columns = [X.column(names.index(part)) if np.isscalar(part) else only_column(part) for part in parts]
    features = X.select([place for place, name in enumerate(names) if name not in named]) if named else X
    return features, key_columns


def _joint_codes(key_columns: list[Any], rows: int) -> Integers:
    codes, *others = (read_keys(column, "groups").codes for column in key_columns)
    for own in (codes, *others):
        if len(own) != rows:
            raise ValueError(f"groups has {len(own)} keys, but X has {rows} rows")
    for own in others:
        codes = np.unique(codes, return_inverse=True)[1] * rows + np.unique(own, return_inverse=True)[1]
    return codes


def _values_at(column: Any, rows: Integers) -> list[Any]:
    if isinstance(column, Column):
        return column.values_at(rows)
    if isinstance(column, list | tuple | range):
        return [column[row] for row in rows.tolist()]
    values = np.ravel(column)[rows]
    return list(values if values.dtype.kind in "mM" else values.tolist())


def by_table(X: Any, sample_weight: Any, metric: Metric, n_jobs: int | None) -> Layout:
    if getattr(X, "ndim", None) == 3 and coordinates(X, -1) is not None:
        X = list(X)  # as tables, which keep the names of their columns
    X = X if isinstance(X, dict) else opened(X)
    if getattr(X, "ndim", None) == 3 and not metric.native.takes_mixed_columns:
        return _of_equal_groups(X, sample_weight, metric, n_jobs)
    if not (isinstance(X, Mapping | list | tuple) or getattr(X, "ndim", None) == 3):
        raise TypeError("X must be a 3-D array, or a list or dict of tables, unless groups gives each row's key")
    given = dict(X if isinstance(X, Mapping) else enumerate(X))
    if not given:
        raise ValueError("X holds no groups")
    tables = {}
    errors = {}
    for key, data in given.items():
        try:
            tables[key] = read_rows(data, metric, n_jobs)
        except (TypeError, ValueError) as error:
            errors[key] = str(error)
    lengths = {key: len(tables[key].matrix) if key in tables else _length(data) for key, data in given.items()}
    firsts = dict(zip(lengths, np.cumsum([0, *lengths.values()]).tolist(), strict=False))
    alike: defaultdict[Hashable, dict[Any, Table]] = defaultdict(dict)
    for key, table in tables.items():
        kinds = tuple(coding.kind for coding in table.metric.codings or ())
        alike[table.matrix.dtype, table.matrix.shape[1], tuple(table.names or ()), kinds][key] = table
    batches = [_joined(members, firsts) for members in alike.values()]
    indexes = {key: tables[key].index if key in tables else _index(data) for key, data in given.items()}
    return Layout(list(given), batches, errors, _joined_weights(sample_weight, lengths, indexes), sum(lengths.values()))


def _of_equal_groups(X: Any, sample_weight: Any, metric: Metric, n_jobs: int | None) -> Layout:
    count, size, width = X.shape
    rows = count * size
    table = read_table(np.asanyarray(X).reshape(rows, width).copy(), metric, n_jobs)
    batch = Batch(list(range(count)), size * np.arange(1, count + 1), table, np.arange(rows))
    return Layout(batch.keys, [batch], {}, _joined_weights(sample_weight, dict.fromkeys(batch.keys, size), {}), rows)


def _length(data: Any) -> int:
    """Of a table that could not be read, whose rows still get labels."""
    shape = getattr(data, "shape", None)
    if shape is None:
        return len(data) if isinstance(data, Sized) else 0
    return shape[0] if shape and isinstance(shape[0], int) else 0


def _index(data: Any) -> Any:
    """Of a table that could not be read, whose rows still have weights."""
    return data.index if hasattr(data, "iloc") and not hasattr(data, "npartitions") else None


def _joined(members: dict[Any, Table], firsts: dict[Any, int]) -> Batch:
    tables = list(members.values())
    sizes = np.array([len(table.matrix) for table in tables])
    ends = sizes.cumsum()
    shifts = [firsts[key] for key in members] - (ends - sizes)
    matrix: Floats = np.concatenate([table.matrix for table in tables])
    return Batch(
        list(members), ends, tables[0]._replace(matrix=matrix), np.arange(ends[-1]) + shifts.repeat(sizes), tables
    )


def _joined_index(indexes: list[Any]) -> Any:
    if not indexes or any(index is None for index in indexes):
        return None
    return indexes[0].append(indexes[1:])


def _joined_weights(weights: Any, lengths: dict[Any, int], indexes: dict[Any, Any]) -> Weights:
    """Weights come in row order, or group by group as ``X`` does."""
    if isinstance(weights, list | tuple | np.ndarray) and len(weights) == len(lengths) and np.ndim(weights[0]):
        weights = dict(zip(lengths, weights, strict=True))
    if not isinstance(weights, Mapping):
        weights = opened(weights)
        if index_of(weights) is not None:
            check_indexes(X=_joined_index(list(indexes.values())), sample_weight=index_of(weights))
        return read_weights(weights, sum(lengths.values()))
    parts = []
    for key, length in lengths.items():
        own = opened(weights.get(key, ()))
        parts.append(read_floats(own, "sample_weight"))
        if parts[-1].shape != (length,):
            raise ValueError(f"sample_weight needs {length} entries for group {quoted(key)}, one for each row")
        check_indexes(X=indexes.get(key), sample_weight=index_of(own))
    return np.concatenate(parts)
