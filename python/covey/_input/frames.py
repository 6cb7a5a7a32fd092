"""Opens pandas, polars, Arrow and xarray objects, through narwhals. Arrays and lists do not even import it."""

from collections.abc import Iterator, Sequence
from functools import cache, cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from covey._input.columns import Column
from covey._types import Integers


class Frame:
    """A table with named columns. An index is never one of them."""

    def __init__(self, native: Any, names: list[Any], index: Any) -> None:
        self.native = native
        self.names = names
        self.index = index

    def __len__(self) -> int:
        return len(self.native)

    @cached_property
    def _wrapped(self) -> Any:
        nw = _narwhals()
        if self.index is not None:  # pandas' names can be of any type
            return nw.from_native(self.native.set_axis(range(len(self.names)), axis=1), eager_only=True)
        if len(set(self.names)) < len(self.names):
            return nw.from_native(self.native.rename_columns([str(at) for at in range(len(self.names))]))
        return nw.from_native(self.native, eager_only=True)

    def columns(self) -> Iterator[Column]:
        return map(Column, self._wrapped.iter_columns())

    def column(self, place: int) -> Column:
        return Column(self._wrapped.get_column(self._wrapped.columns[place]))

    def select(self, places: Sequence[int]) -> "Frame":
        names = [self.names[place] for place in places]
        if self.index is not None:
            return Frame(self.native.iloc[:, list(places)], names, self.index)
        return Frame(self._wrapped[:, list(places)].to_native(), names, None)

    def take(self, rows: Integers) -> "Frame":
        """A copy of some rows."""
        if self.index is not None:
            taken = self.native.take(rows)
            return Frame(taken, self.names, taken.index)
        return Frame(self._wrapped[rows].to_native(), self.names, None)

    def numpy_dtypes(self) -> set[np.dtype[Any]] | None:
        """Those of a pandas table of NumPy's real numbers alone, which pandas converts faster as a whole."""
        if self.index is None:
            return None
        dtypes = set(self.native.dtypes.values)
        return dtypes if all(isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in dtypes) else None


_OPEN = (np.ndarray, list, tuple, str, int, float, Frame, Column, type(None))


@cache
def _narwhals() -> Any:
    import narwhals.stable.v2 as nw

    return nw


def opened(data: Any) -> Any:
    """A table as a :class:`Frame`, a series as a :class:`Column`, and anything else as it is."""
    if isinstance(data, _OPEN):
        return data
    nw = _narwhals()
    data = _from_xarray(data)
    if nw.dependencies.is_pandas_dataframe(data):
        return Frame(data, data.columns.tolist(), data.index)
    refuse_lazy(data)
    if nw.dependencies.is_pandas_index(data):
        return Column(nw.from_native(data.to_flat_index().to_series(), series_only=True), indexed=False)
    if _is_arrow_table(data):
        return _arrow_frame(data)
    found = nw.from_native(_in_chunks(data), allow_series=True, pass_through=True)
    if isinstance(found, nw.Series):
        return Column(found)
    if isinstance(found, nw.LazyFrame):
        raise TypeError("got a lazy frame; call .collect() first")
    if isinstance(found, nw.DataFrame):
        return Frame(data, list(found.columns), nw.maybe_get_index(found))
    return data


def refuse_lazy(data: Any) -> None:
    # An xarray has this method even when it is in memory.
    if hasattr(type(data), "__dask_graph__") and (not _is_xarray(data) or data.chunks):
        raise TypeError("got a Dask collection, which would be loaded whole; use covey.dask, or call .compute() first")


def _is_xarray(data: Any) -> bool:
    return type(data).__module__.startswith("xarray.")


def coordinates(data: Any, axis: int) -> Any:
    """The pandas index along an axis of an xarray, if it has one. No values are computed."""
    if not _is_xarray(data) or not getattr(data, "ndim", 0):
        return None
    return data.indexes.get(data.dims[axis])


def _from_xarray(data: Any) -> Any:
    """Through pandas, which keeps the coordinates as names and index."""
    if not _is_xarray(data):
        return data
    refuse_lazy(data)
    return data.to_pandas() if hasattr(data, "to_pandas") and len(data.dims) in (1, 2) else np.asarray(data)


def _is_arrow_table(data: Any) -> bool:
    return type(data).__module__ == "pyarrow.lib" and hasattr(data, "column_names")


def _in_chunks(data: Any) -> Any:
    """narwhals knows Arrow's arrays only in chunks."""
    if type(data).__module__ != "pyarrow.lib" or not (hasattr(data, "buffers") or hasattr(data, "chunks")):
        return data
    import pyarrow as pa

    chunks = data if hasattr(data, "chunks") else pa.chunked_array([data])
    plain = _without_views(chunks.type)
    if plain == chunks.type:
        return chunks
    return pa.chunked_array([chunk.cast(plain) for chunk in chunks.chunks], plain)


def _without_views(arrow_type: Any) -> Any:
    """Arrow cannot take rows of text that is held as views, which is how polars hands it over."""
    import pyarrow as pa

    if pa.types.is_dictionary(arrow_type):
        return pa.dictionary(arrow_type.index_type, _without_views(arrow_type.value_type), arrow_type.ordered)
    return {"string_view": pa.large_string(), "binary_view": pa.large_binary()}.get(str(arrow_type), arrow_type)


def _arrow_frame(data: Any) -> Frame:
    """Of a table or a record batch. Arrow stores a pandas index as columns, but it is no feature."""
    import pyarrow as pa

    index = (data.schema.pandas_metadata or {}).get("index_columns", [])
    table = pa.table(data).select([place for place, name in enumerate(data.column_names) if name not in index])
    for place, field in enumerate(table.schema):
        if (plain := _without_views(field.type)) != field.type:
            table = table.set_column(place, field.with_type(plain), _in_chunks(table.column(place)))
    return Frame(table, table.column_names, None)


def names_of(data: Any) -> list[Any] | None:
    """The column names of opened data."""
    return data.names if isinstance(data, Frame) else None


def index_of(data: Any) -> Any:
    """The pandas index of opened data, if it has one."""
    return data.index if isinstance(data, Frame | Column) else None


def only_column(data: Any) -> Any:
    """Opens data that has one value for each row, which may come as a table of one column."""
    data = opened(data)
    return data.column(0) if isinstance(data, Frame) and len(data.names) == 1 else data


def take_rows(source: Frame | NDArray[Any] | None, rows: Integers) -> Any:
    """A copy of some rows of opened data."""
    if source is None:
        return None
    return source.take(rows) if isinstance(source, Frame) else source[rows]


def is_integer_series(data: Any) -> bool:
    """Whether it is a pandas series of NumPy's integers, whose values and index need no reading."""
    is_series = not isinstance(data, _OPEN) and _narwhals().dependencies.is_pandas_series(data)
    return is_series and isinstance(data.dtype, np.dtype) and data.dtype.kind in "iu"
