"""The few ways in which pandas, polars and Arrow tables differ. None of them is imported.

Attributes are asked of the type, since a table looks for missing ones among its columns, which is slow.
"""

from typing import Any

import numpy as np


def refuse_lazy(data: Any) -> None:
    if hasattr(type(data), "__dask_graph__"):
        raise TypeError("got a Dask collection, which would be loaded whole; use covey.dask, or call .compute() first")
    if hasattr(type(data), "collect_schema") and not hasattr(type(data), "shape"):
        raise TypeError("got a lazy frame; call .collect() first")


def header(data: Any) -> Any:
    """A table's column names, in a sequence of its own kind; None for other data."""
    refuse_lazy(data)
    if hasattr(type(data), "column_names"):
        return [data.column_names[at] for at in _arrow_places(data)]
    return data.columns if hasattr(type(data), "columns") and getattr(data, "ndim", 2) == 2 else None


def column_labels(data: Any) -> list[Any] | None:
    labels = header(data)
    return list(labels.tolist()) if hasattr(labels, "tolist") else labels


def _arrow_places(table: Any) -> list[int]:
    """Arrow stores a pandas index as columns, but it is no feature."""
    index = (table.schema.pandas_metadata or {}).get("index_columns", [])
    return [at for at, name in enumerate(table.column_names) if name not in index]


def each_column(table: Any) -> list[Any]:
    if hasattr(type(table), "column_names"):
        return [table.column(at) for at in _arrow_places(table)]
    return [column for _, column in table.items()] if hasattr(table, "items") else [table[key] for key in table.columns]


def selected(table: Any, labels: list[Any]) -> Any:
    if hasattr(table, "iloc"):
        return table.loc[:, list(dict.fromkeys(labels))]
    return table.select(labels) if hasattr(type(table), "column_names") else table[:, labels]


def with_nulls(column: Any) -> Any:
    """NumPy would fill the nulls of an Arrow dictionary with one of its values."""
    return column.to_pylist() if hasattr(type(column), "to_pylist") and column.null_count else column


def values_at(column: Any, rows: Any) -> list[Any]:
    """As the user would read them from ``column``, so that dates keep their type and zone."""
    if not (hasattr(column, "take") or hasattr(column, "gather")):
        return [column[row] for row in rows.tolist()]
    picked = column.gather(rows) if hasattr(type(column), "gather") else column.take(rows)
    if hasattr(picked, "to_pylist") or hasattr(picked, "to_list"):
        return list(picked.to_pylist() if hasattr(picked, "to_pylist") else picked.to_list())
    values = np.ravel(picked)
    return list(values if values.dtype.kind in "mM" else values.tolist())
