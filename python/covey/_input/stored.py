"""A user's table as plain values and arrays for a file, and back with its library, types and index."""

import datetime
import io
from decimal import Decimal
from typing import Any

import numpy as np
from numpy.typing import NDArray

from covey._input.columns import is_missing
from covey._input.frames import Frame, opened

_CELLS = (int, float, str, bytes, Decimal, np.number, np.bool_, datetime.date, datetime.time, datetime.timedelta)


class StoredTable:
    """It needs the table's library only when it is put together, so a model predicts without that."""

    def __init__(self, parts: dict[str, Any]) -> None:
        self.parts = parts

    def __len__(self) -> int:
        return int(self.parts["rows"])

    def table(self) -> Any:
        parts = self.parts
        if parts["library"] == "pandas":
            import pandas as pd

            table = pd.DataFrame(dict(enumerate(map(_pandas_series, parts["columns"]))))
            return table.set_axis(_index(parts["names"]), axis=1).set_axis(_index(parts["index"]))
        if parts["library"] == "polars":
            import polars as pl

            return pl.read_ipc_stream(parts["stream"].tobytes())
        return _arrow_table(parts["stream"])


def _taken_apart(frame: Frame) -> StoredTable:
    table = frame.native
    parts: dict[str, Any]
    if frame.index is not None:
        columns = [_pandas_column(column) for _, column in table.items()]
        parts = {
            "library": "pandas",
            "names": _labels(table.columns),
            "index": _labels(table.index),
            "columns": columns,
        }
    elif hasattr(table, "write_ipc_stream"):
        parts = {"library": "polars", "stream": np.frombuffer(table.write_ipc_stream(None).getvalue(), np.uint8)}
    else:
        parts = {"library": "pyarrow", "stream": _arrow_stream(table)}
    return StoredTable({"rows": len(frame), **parts})


def _arrow_stream(table: Any) -> NDArray[np.uint8]:
    import pyarrow as pa

    stream = io.BytesIO()
    with pa.ipc.new_stream(stream, table.schema) as writer:
        writer.write_table(table)
    return np.frombuffer(stream.getvalue(), np.uint8)


def _arrow_table(stream: NDArray[np.uint8]) -> Any:
    import pyarrow as pa

    table = pa.ipc.open_stream(stream.tobytes()).read_all()
    table.validate(full=True)
    return table


def _labels(index: Any) -> list[dict[str, Any]]:
    levels = [index.get_level_values(level) for level in range(index.nlevels)]
    return [{"name": level.name, **_pandas_column(level.to_series())} for level in levels]


def _index(levels: list[dict[str, Any]]) -> Any:
    import pandas as pd

    columns = [_pandas_series(level).rename(level["name"]) for level in levels]
    arrays = [pd.Index(column, column.dtype, tupleize_cols=False) for column in columns]
    return arrays[0] if len(arrays) == 1 else pd.MultiIndex.from_arrays(arrays)


def _pandas_column(column: Any) -> dict[str, Any]:
    import pandas as pd

    dtype = column.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        categories = _pandas_column(dtype.categories.to_series())
        return {"codes": column.cat.codes.to_numpy(), "categories": categories, "ordered": bool(dtype.ordered)}
    if isinstance(dtype, pd.IntervalDtype):
        sides = [_pandas_column(side.to_series()) for side in (column.array.left, column.array.right)]
        return {"sides": sides, "closed": dtype.closed}
    if isinstance(dtype, pd.ArrowDtype):
        import pyarrow as pa

        return {"arrow": _arrow_stream(pa.table({"values": pa.array(column)}))}
    if isinstance(dtype, pd.SparseDtype):
        return _pandas_column(column.sparse.to_dense())
    if isinstance(dtype, pd.DatetimeTZDtype):
        has_name = not type(dtype.tz).__module__.startswith("dateutil")
        return {"values": column.dt.tz_convert(None).to_numpy(), "zone": str(dtype.tz) if has_name else "UTC"}
    if isinstance(dtype, np.dtype) and dtype.kind != "O":
        return {"values": column.to_numpy(), "dtype": str(dtype)}
    return {"values": [_cell(value) for value in column.tolist()], "dtype": str(dtype)}


def _cell(value: Any) -> Any:
    """An object of a kind that a file cannot hold becomes its text."""
    if isinstance(value, tuple):
        return tuple(map(_cell, value))
    if is_missing(value):
        return value if isinstance(value, float) else None
    return value if isinstance(value, _CELLS) else str(value)


def _pandas_series(parts: dict[str, Any]) -> Any:
    import pandas as pd

    if "codes" in parts:
        categories = _pandas_series(parts["categories"])
        categories = pd.Index(categories, categories.dtype)
        return pd.Series(pd.Categorical.from_codes(parts["codes"], categories, parts["ordered"]))
    if "sides" in parts:
        return pd.Series(pd.arrays.IntervalArray.from_arrays(*map(_pandas_series, parts["sides"]), parts["closed"]))
    if "arrow" in parts:
        return pd.Series(pd.arrays.ArrowExtensionArray(_arrow_table(parts["arrow"]).column(0)))
    if "zone" in parts:
        return pd.Series(parts["values"]).dt.tz_localize("UTC").dt.tz_convert(parts["zone"])
    return pd.Series(parts["values"], dtype=parts["dtype"])


def stored_rows(rows: Any) -> Any:
    """Rows of the user's in the form that a file can hold."""
    if isinstance(rows, np.ndarray) and rows.dtype == object:
        return np.frompyfunc(_cell, 1, 1)(rows)
    frame = opened(rows) if not isinstance(rows, StoredTable) else rows
    return _taken_apart(frame) if isinstance(frame, Frame) else rows
