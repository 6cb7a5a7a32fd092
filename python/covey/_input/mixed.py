"""Turns a table of numbers, text, categories and dates into the floats that Gower's distance compares."""

import datetime
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, NoReturn, TypeAlias

import numpy as np
from numpy.typing import NDArray

from covey._input.columns import ArrayColumn, Column, Factors, comparable, is_missing, is_period, objects
from covey._input.frames import Frame, index_of, names_of, opened
from covey._input.integers import check_rounding, large_integers
from covey._input.numbers import holds_vectors, plain_array, read_floats, real_array, text_finding, text_to_blame
from covey._text import quoted
from covey._types import Floats

# The code of a category that no stored row has.
_UNSEEN = -1.0
_SECOND = np.timedelta64(1, "s")
_TIMES = ("dates", "dates with a time zone", "durations")

AnyColumn: TypeAlias = Column | ArrayColumn


@dataclass(frozen=True)
class Gower:
    """Gower's distance with options; pass it as ``metric``. Columns go by name, or by position in an array.

    Parameters
    ----------
    weights : dict, or array-like of shape (n_features,), optional
        How much each column counts; 1 for those that a dict leaves out.
    categorical : list of columns, optional
        Columns that are only equal or not, whatever they hold: postcodes, say.
    asymmetric : list of columns, optional
        Columns of true and false, or 1 and 0, in which two false values say nothing: rare symptoms, say.

    Examples
    --------
    >>> from covey.metrics import pairwise_distances
    >>> rows = [[20, 1010], [30, 1020], [60, 9010]]
    >>> pairwise_distances(rows, metric=Gower(categorical=[1]))[0].tolist()
    [0.0, 0.625, 1.0]
    """

    weights: Any = None
    categorical: Any = None
    asymmetric: Any = None


class Coding(NamedTuple):
    """How one column becomes floats."""

    # In the words of messages: one of _TIMES, "numbers", "categories", "ordered categories", "flags" or "nothing".
    holds: str
    # The code of each category.
    codes: dict[Any, int] | None = None
    # Times count in seconds from here, so that float64 keeps their nanoseconds.
    origin: int = 0

    @property
    def kind(self) -> str:
        """As the core names it."""
        return {"categories": "nominal", "flags": "asymmetric"}.get(self.holds, "interval")


class Content(NamedTuple):
    """What one column of one table holds: an array of amounts or times, or else factors."""

    holds: str
    values: Any
    order: list[Any] | None = None


class MixedTable:
    """Reads each column once, as a model's ``codings`` say, or else as its type and the user's ``options`` do."""

    def __init__(self, data: Any, name: str, options: Gower, codings: list[Coding] | None) -> None:
        self.name = name
        self.source = _source(opened(data), name)
        self.names = names_of(self.source)
        self.index = index_of(self.source)
        columns: Iterator[AnyColumn]
        columns = self.source.columns() if isinstance(self.source, Frame) else map(ArrayColumn, self.source.T)
        self.width = self.source.shape[1] if self.names is None else len(self.names)
        if codings is None:
            wanted = dict.fromkeys(self._places(options.categorical, "categorical"), "categories")
            wanted |= dict.fromkeys(self._places(options.asymmetric, "asymmetric"), "flags")
        elif len(codings) == self.width:
            wanted = {place: coding.holds for place, coding in enumerate(codings)}
        else:
            raise ValueError(f"{name} has {self.width} features, but the model is expecting {len(codings)} features")
        self._contents = [_content(column, wanted.get(at), self._what(at)) for at, column in enumerate(columns)]

    def codings(self) -> list[Coding]:
        return [_coding(content) for content in self._contents]

    def weights(self, options: Gower) -> NDArray[np.float64] | None:
        given = opened(options.weights)
        if self.names is not None and index_of(given) is not None:
            given = dict(options.weights)
        if given is None:
            return None
        if not isinstance(given, Mapping):
            listed = read_floats(given, "weights")
            if listed.shape != (self.width,):
                raise ValueError(f"weights must be a dict, or list all {self.width} columns; got shape {listed.shape}")
            return listed
        weights = np.ones(self.width)
        for column, weight in zip(given, read_floats(list(given.values()), "weights"), strict=True):
            weights[self._places([column], "weights")] = weight
        return weights

    def matrix(self, codings: list[Coding]) -> Floats:
        """In column order. Missing values are NaN."""
        columns = np.empty((self.width, len(self.source)))
        for place, (content, coding) in enumerate(zip(self._contents, codings, strict=True)):
            if content.holds == "numbers":
                label = place if self.names is None else self.names[place]
                check_rounding([large_integers(content.values[:, None])], [label])
            columns[place] = _floats(content, coding, self._what(place))
        return columns.T

    def _what(self, place: int) -> str:
        return f"column {place if self.names is None else quoted(self.names[place])} of {self.name}"

    def _places(self, columns: Any, option: str) -> list[int]:
        names = list(range(self.width)) if self.names is None else self.names
        if columns is None:
            return []
        listed = [columns] if np.isscalar(columns) else list(columns)
        for column in listed:
            if isinstance(column, bool | np.bool_):
                raise TypeError(f"{option} lists columns, not True and False")
            if column not in names:
                advice = "; the columns of an array go by position" if self.names is None else ""
                raise ValueError(f"{option} names {quoted(column)}, which is not a column of {self.name}{advice}")
        return [place for place, name in enumerate(names) if name in listed]


def merged(parts: Sequence[list[Coding]], names: list[Any] | None) -> list[Coding]:
    """The codings that serve several tables with the same columns."""
    if len({len(part) for part in parts}) > 1:
        raise ValueError(f"the tables differ in their number of columns: {sorted({len(part) for part in parts})}")
    labels = range(len(parts[0])) if names is None else map(quoted, names)
    return [_merged(codings, f"column {label}") for label, *codings in zip(labels, *parts, strict=True)]


def _merged(codings: list[Coding], what: str) -> Coding:
    first, *others = [coding for coding in codings if coding.holds != "nothing"] or codings
    for other in others:
        if other.holds != first.holds:
            raise ValueError(f"{what} holds {first.holds} in one table and {other.holds} in another; give it one type")
        if first.holds == "ordered categories" and other.codes != first.codes:
            raise ValueError(f"{what} has other categories, or another order, in one table than in another")
    if first.holds != "categories" or not others:
        return first
    return Coding("categories", _numbered([value for coding in (first, *others) for value in coding.codes or ()]))


def limited_to(codings: list[Coding], rows: Floats) -> list[Coding]:
    """For a model that keeps only these ``rows``: other categories equal none of theirs, so it need not know them."""
    limited = []
    for coding, column in zip(codings, rows.T, strict=True):
        if coding.holds == "categories" and coding.codes is not None:
            used = set(column.tolist())
            coding = coding._replace(codes={value: code for value, code in coding.codes.items() if code in used})
        limited.append(coding)
    return limited


def _source(data: Any, name: str) -> Any:
    if not isinstance(data, Frame):
        # NumPy would turn a list's numbers into text.
        array = data.array() if isinstance(data, Column) else plain_array(data, name)
        data = np.array(data, object) if isinstance(data, list | tuple) and array.dtype.kind not in "biu" else array
        if data.ndim != 2:
            raise ValueError(f"{name} must be a 2-D table, got shape {data.shape}; Reshape your data")
    shape = (len(data), len(data.names)) if isinstance(data, Frame) else data.shape
    if 0 in shape:
        missing = "feature" if shape[0] else "sample"
        raise ValueError(f"{name} has 0 {missing}(s) (shape={shape}) while a minimum of 1 is required.")
    return data


def _content(column: AnyColumn, wanted: str | None, what: str) -> Content:
    """``wanted`` is what the user or the model takes the column for."""
    if wanted == "nothing":
        return Content("nothing", None)
    order = column.order() if wanted is None else None
    if order is not None:
        return Content("ordered categories", _factors(column, what), order)
    if wanted in ("categories", "ordered categories", "flags"):
        return Content(wanted, _factors(column, what))
    if wanted is None and _has_levels(column):
        return Content("categories", _factors(column, what))
    array = column.array()
    _refuse_nested(array, what)
    if wanted is not None and array.dtype.kind in "OUS":
        _refuse_text(array, wanted, what)
    holds = _held_by_objects(array, what) if array.dtype == object else _held_by(array.dtype, column.is_zoned)
    if holds in _TIMES:
        return _times(holds, array)
    if holds == "categories" and wanted is None:
        return Content(holds, _factors(column, what))
    numbers = real_array(array, what) if holds != "nothing" else None
    if numbers is None or (numbers.dtype.kind == "f" and np.isnan(numbers[0]) and np.isnan(numbers).all()):
        return Content("nothing", None)
    return Content("numbers", numbers)


def _has_levels(column: AnyColumn) -> bool:
    """Whether its type alone says that its values are only told apart."""
    return column.is_categorical or column.is_text or column.is_boolean


def _refuse_text(array: NDArray[Any], wanted: str, what: str) -> None:
    if (index := text_to_blame(array)) is not None:
        found = text_finding(array, index, what)
        raise ValueError(f"{found}, but the model was fitted to {wanted}; convert it, or mark it as missing")


def _held_by(dtype: np.dtype[Any], is_zoned: bool) -> str:
    if dtype.kind == "M":
        return "dates with a time zone" if is_zoned else "dates"
    return {"m": "durations", "b": "categories", "U": "categories", "S": "categories"}.get(dtype.kind, "numbers")


def _held_by_objects(array: NDArray[Any], what: str) -> str:
    one_of_each = {type(value): value for value in array.tolist() if type(value) is str or not is_missing(value)}
    found = {_held_by_object(value) for value in one_of_each.values()}
    if found == {"numbers", "categories"} and one_of_each.keys() <= {bool, int, float}:
        return "numbers"
    if len(found) > 1:
        first, second, *_ = one_of_each.values() if len(found) > 2 else _one_of_each_kind(one_of_each.values())
        raise ValueError(
            f"{what} mixes values such as {quoted(first)} and {quoted(second)}; give it one type, or name it in "
            "Gower(categorical=...)"
        )
    return found.pop() if found else "nothing"


def _one_of_each_kind(values: Any) -> list[Any]:
    return list({_held_by_object(value): value for value in values}.values())


def _held_by_object(value: Any) -> str:
    if isinstance(value, datetime.date | np.datetime64) or is_period(value):
        return "dates" if getattr(value, "tzinfo", None) is None else "dates with a time zone"
    if isinstance(value, datetime.timedelta | datetime.time | np.timedelta64):
        return "durations"
    is_number = hasattr(value, "__float__") and not isinstance(value, bool | np.bool_ | str | bytes)
    return "numbers" if is_number else "categories"


def _refuse_nested(array: NDArray[Any], what: str) -> None:
    if holds_vectors(array) or array.dtype.kind == "V":
        _refuse_as_nested(what)


def _refuse_as_nested(what: str) -> NoReturn:
    raise TypeError(f"{what} is nested: it holds lists or records; spread them over columns, or drop it") from None


def _factors(column: AnyColumn, what: str) -> Factors:
    if not _has_levels(column):
        array = column.array()
        _refuse_nested(array, what)
        if array.dtype.kind in "mMO":  # alike in every library
            column = ArrayColumn(array)
    try:
        codes, distinct = column.factors()
    except TypeError:
        _refuse_as_nested(what)
    return Factors(codes, objects([_category(value) for value in comparable(distinct)]))


def _category(value: Any) -> Any:
    """As a value that a file can hold."""
    if type(value) is str:
        return value
    if isinstance(value, datetime.date | datetime.timedelta | np.datetime64 | np.timedelta64):
        return _spelled_time(value)
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, str | int | float):
        return value
    return float(value) if hasattr(value, "as_integer_ratio") and float(value) == value else str(value)


def _spelled_time(value: Any) -> str:
    """The same text for one date or duration in every library, unit and zone."""
    # pandas' times have nanoseconds, which NumPy would drop from them.
    value = value.asm8 if hasattr(value, "asm8") else _as_numpy_takes_it(value)
    if isinstance(value, datetime.date | np.datetime64):
        return str(np.datetime_as_string(np.datetime64(value), "auto"))
    duration = np.timedelta64(value)
    seconds = duration.astype("m8[s]")
    return f"{seconds} and {(duration - seconds).astype('m8[ns]')}"


def _times(holds: str, array: NDArray[Any]) -> Content:
    if array.dtype == object:
        dtype = "m8[us]" if holds == "durations" else "M8[us]"
        array = np.array([None if is_missing(value) else _as_numpy_takes_it(value) for value in array], dtype)
    return Content("nothing", None) if np.isnat(array).all() else Content(holds, array)


def _as_numpy_takes_it(value: Any) -> Any:
    if isinstance(value, datetime.time):
        return datetime.datetime.combine(datetime.date.min, value, None) - datetime.datetime.min
    if is_period(value):
        return value.to_timestamp()
    if getattr(value, "tzinfo", None) is not None:
        return value.astimezone(datetime.UTC).replace(tzinfo=None)
    return value


def _numbered(values: Sequence[Any]) -> dict[Any, int]:
    return {value: code for code, value in enumerate(dict.fromkeys(values)) if value is not None}


def _whole_seconds(times: NDArray[Any]) -> NDArray[Any]:
    return times.astype(f"{times.dtype.kind}8[s]")


def _coding(content: Content) -> Coding:
    if content.holds == "categories":
        codes = _numbered(content.values.distinct.tolist())
        return Coding("categories", codes) if codes else Coding("nothing")
    if content.order is not None:
        return Coding(content.holds, _numbered([_category(value) for value in content.order]))
    if content.holds in _TIMES:
        return Coding(content.holds, origin=int(_whole_seconds(np.nanmin(content.values)).astype(np.int64)))
    return Coding(content.holds)


def _floats(content: Content, coding: Coding, what: str) -> Any:
    if "nothing" in (content.holds, coding.holds):
        return np.nan
    if isinstance(content.values, Factors):
        codes, distinct = content.values
        floats = [_code(value, coding, what) for value in distinct.tolist()]
        return np.array([*floats, np.nan])[codes]
    if content.holds != coding.holds:
        raise ValueError(f"{what} holds {content.holds}, but the model was fitted to {coding.holds}")
    if content.holds == "numbers":
        return content.values
    seconds = _whole_seconds(content.values)
    fractions = (content.values - seconds) / _SECOND
    return (seconds.view(np.int64) - coding.origin) + fractions


def _code(value: Any, coding: Coding, what: str) -> float:
    if coding.codes is None:
        if value not in (0, 1):
            raise ValueError(f"{what} is asymmetric, so it must hold true and false or 1 and 0, not {quoted(value)}")
        return float(value)
    if coding.holds == "ordered categories" and value not in coding.codes:
        raise ValueError(f"{what} has {quoted(value)}, which has no place in the order that the model was fitted to")
    return coding.codes.get(value, _UNSEEN)
