"""One column of a pandas, polars or Arrow table, or of an array."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from covey._input.integers import has_large_values
from covey._types import Integers


class Factors(NamedTuple):
    """Each row's place in ``distinct``; -1 where its value is missing."""

    codes: Integers
    distinct: NDArray[Any]


def is_missing(value: Any) -> bool:
    if value is None or type(value).__name__ == "NAType":  # pandas' NA has no truth value
        return True
    differs = value != value
    return isinstance(differs, bool | np.bool_) and bool(differs)


def is_period(value: Any) -> bool:
    """Whether it is one of pandas' months, weeks and so on."""
    return hasattr(value, "to_timestamp")


def comparable(values: NDArray[Any]) -> list[Any]:
    """As Python's objects, so that equal times are equal in any unit. NumPy would list nanoseconds as integers."""
    if values.dtype.kind not in "mM" or np.datetime_data(values.dtype)[0] != "ns":
        return list(values.tolist())
    rounded = values.astype(f"{values.dtype.kind}8[us]")
    return [coarse.item() if coarse == exact else exact for coarse, exact in zip(rounded, values, strict=True)]


def objects(values: Any) -> NDArray[Any]:
    """One entry for each value, even if it is a tuple, and with no conversion."""
    return np.fromiter(values, object, len(values))


class ArrayColumn:
    """A 1-D array, with the methods of :class:`Column`."""

    is_categorical = False
    is_text = False
    is_boolean = False
    is_zoned = False
    index = None

    def __init__(self, values: NDArray[Any]) -> None:
        self._values = values

    def array(self) -> NDArray[Any]:
        return self._values

    def order(self) -> list[Any] | None:
        return None

    def factors(self) -> Factors:
        if self._values.dtype.kind in "biufmM":
            distinct = np.unique(self._values)
            codes = np.searchsorted(distinct, self._values)
            return _without(Factors(codes, distinct), np.isnan(distinct))
        # A dict, since NumPy's and pandas' own tables of strings end each at a NUL.
        values = self._values.tolist()
        places = {value: place for place, value in enumerate(dict.fromkeys(values))}
        codes = np.fromiter(map(places.__getitem__, values), np.intp, len(values))
        return _without_missing(Factors(codes, objects(places)))


class Column:
    """A narwhals series."""

    def __init__(self, series: Any, *, indexed: bool = True) -> None:
        import narwhals.stable.v2 as nw

        self._series = series
        self._native = series.to_native()
        self._library = series.implementation
        dtype = series.dtype
        self.is_categorical: bool = isinstance(dtype, nw.Categorical | nw.Enum)
        self.is_zoned: bool = getattr(dtype, "time_zone", None) is not None
        is_pandas = self._library.is_pandas_like()
        self.index: Any = self._native.index if is_pandas and indexed else None
        holds_objects = is_pandas and self._native.dtype == object
        is_python = holds_objects or (is_pandas and getattr(self._native.dtype, "storage", None) == "python")
        self._needs_dict = is_python and not _is_plain_text(self._native.to_numpy())
        # narwhals takes a column of objects for text if its first values are.
        self.is_text: bool = isinstance(dtype, nw.String) and not (holds_objects and self._needs_dict)
        self.is_boolean: bool = isinstance(dtype, nw.Boolean)
        self._is_enum = isinstance(dtype, nw.Enum)

    def array(self) -> NDArray[Any]:
        """Missing values are NaN, NaT, None or NA. Dates with a zone are in UTC."""
        if not self.is_categorical:
            return self._uncoded()
        # The libraries' own conversions can fill a missing category with a value.
        codes, distinct = self.factors()
        if codes.min(initial=0) >= 0:
            return distinct[codes]
        return objects([*distinct, None])[codes]

    def _uncoded(self) -> NDArray[Any]:
        array = np.asarray(self._series.to_numpy())
        # Integers with a gap among them come out as floats.
        if array.dtype.kind == "f" and self._series.dtype.is_integer() and has_large_values(array):
            return objects(self._series.to_list())
        return array

    def order(self) -> list[Any] | None:
        """The categories, if they are ordered."""
        if self._is_enum:
            return list(self._series.dtype.categories)
        if self.is_categorical and not self._library.is_polars():
            arrow_type = getattr(self._native, "type", None) or getattr(self._native.dtype, "pyarrow_dtype", None)
            if arrow_type is not None and arrow_type.ordered:
                return list(self._dictionary().dictionary.to_pylist())
        return None

    def factors(self) -> Factors:
        if self._library.is_polars():
            return _without_missing(self._polars_factors())
        if self._library.is_pyarrow() or (self.is_categorical and self._native.dtype != "category"):
            encoded = self._dictionary()
            codes = encoded.indices.cast("int64").fill_null(-1).to_numpy()
            return _without_missing(Factors(codes, _distinct_of_arrow(encoded.dictionary)))
        if self._needs_dict:
            return ArrayColumn(self._native.to_numpy()).factors()
        codes, distinct = self._native.factorize()
        return _without_missing(Factors(codes, np.asarray(distinct)))

    def values_at(self, rows: Integers) -> list[Any]:
        """As the user would read them, so that dates keep their type and zone."""
        picked = self._series[rows]
        values = list(picked.to_list())
        if len(set(values)) < picked.n_unique():
            # Python's dates have no nanoseconds, and take the two 02:30 of an autumn night for one.
            return list(Column(picked).array())
        return values

    def _polars_factors(self) -> Factors:
        series = self._native.cast(str) if self.is_categorical else self._native
        distinct = series.unique(maintain_order=True).drop_nulls()
        codes = series.replace_strict(distinct, np.arange(len(distinct)), default=-1, return_dtype=int)
        return Factors(codes.to_numpy(), distinct.to_numpy())

    def _dictionary(self) -> Any:
        import pyarrow as pa

        chunks = self._native if self._library.is_pyarrow() else pa.chunked_array([pa.array(self._native)])
        encoded = chunks if self.is_categorical else chunks.dictionary_encode()
        return encoded.unify_dictionaries().combine_chunks()


def _is_plain_text(values: NDArray[Any]) -> bool:
    """Whether pandas can number these objects: it ends a string at a NUL."""
    try:
        return "\0" not in "".join(values.tolist())
    except TypeError:
        return False


def _distinct_of_arrow(dictionary: Any) -> NDArray[Any]:
    # With a null among them, NumPy would turn integers into floats.
    return objects(dictionary.to_pylist()) if dictionary.null_count else dictionary.to_numpy(zero_copy_only=False)


def _without_missing(factors: Factors) -> Factors:
    if factors.distinct.dtype.kind in "biufmM":
        return _without(factors, np.isnan(factors.distinct))
    missing = [type(value) is not str and is_missing(value) for value in factors.distinct.tolist()]
    return _without(factors, np.array(missing, bool))


def _without(factors: Factors, missing: NDArray[np.bool_]) -> Factors:
    if not missing.any():
        return factors
    places = np.where(missing, -1, np.cumsum(~missing) - 1)
    return Factors(np.append(places, -1)[factors.codes], factors.distinct[~missing])
