"""Parameters and fitted attributes as JSON and arrays. JSON's own values stand for themselves; any other is an object
with one key, its kind."""

import datetime
import zipfile
from collections.abc import Callable, Mapping
from decimal import Decimal
from typing import Any

import numpy as np
from numpy.typing import NDArray

from covey import _covey_core as core
from covey._input.metric import Metric
from covey._input.mixed import Coding, Gower
from covey._input.stored import StoredTable
from covey._text import quoted

_BIT_GENERATORS = {name: getattr(np.random, name) for name in ("MT19937", "PCG64", "PCG64DXSM", "Philox", "SFC64")}


class Writer:
    def __init__(self) -> None:
        # The member "0.npy" holds the first, and so on.
        self.arrays: list[NDArray[Any]] = []

    def encode(self, value: Any, name: str) -> Any:
        """``name`` is that of the parameter or attribute, for a message."""
        if isinstance(value, np.generic):
            value = value.item()
        if value is None or isinstance(value, bool | int | float | str):
            return value
        if isinstance(value, list):
            return [self.encode(item, name) for item in value]
        if isinstance(value, Mapping) and all(isinstance(key, str) for key in value):
            return {"dict": {key: self.encode(item, name) for key, item in value.items()}}
        if isinstance(value, np.ndarray) and not value.dtype.hasobject:
            self.arrays.append(value)
            return {"array": f"{len(self.arrays) - 1}.npy"}
        kind, content = _taken_apart(value, name)
        return self.encode(content, name) if kind is None else {kind: self.encode(content, name)}


def _taken_apart(value: Any, name: str) -> tuple[str | None, Any]:
    """A value's kind, and simpler values that make it again. Without a kind, those stand for it."""
    if isinstance(value, Metric):
        codings = None if value.codings is None else [coding._asdict() for coding in value.codings]
        return "metric", {"name": value.native.name, "keywords": value.native.keywords(), "codings": codings}
    if isinstance(value, Gower):
        by_name = {"weights": dict(value.weights)} if hasattr(value.weights, "iloc") else {}
        return "gower", vars(value) | by_name
    if isinstance(value, StoredTable):
        return "table", value.parts
    if isinstance(value, tuple):
        return "tuple", list(value)
    if isinstance(value, set | frozenset):
        return None, list(value)
    if isinstance(value, Mapping):
        return "pairs", [list(pair) for pair in value.items()]
    if isinstance(value, np.ndarray):
        return "objects", value.tolist()
    if isinstance(value, np.random.Generator):
        return "generator", value.bit_generator.state
    if isinstance(value, np.random.RandomState):
        return "random_state", value.get_state(legacy=False)
    if (cell := _cell_taken_apart(value)) is not None:
        return cell
    if not hasattr(value, "__len__"):
        raise TypeError(f"{name} is {quoted(value)}, which a file without code cannot hold; use pickle for this model")
    return None, np.asarray(value)


def _cell_taken_apart(value: Any) -> tuple[str | None, Any] | None:
    """For what a table's column of objects can hold."""
    for kind in (datetime.datetime, datetime.date, datetime.time):
        if isinstance(value, kind):
            return kind.__name__, value.isoformat()
    if isinstance(value, datetime.timedelta):
        return "timedelta", [value.days, value.seconds, value.microseconds]
    if isinstance(value, Decimal):
        return "decimal", str(value)
    return ("bytes", value.hex()) if isinstance(value, bytes) else None


class Reader:
    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._archive = archive

    def decode(self, value: Any) -> Any:
        if isinstance(value, list):
            return [self.decode(item) for item in value]
        if not isinstance(value, dict):
            return value
        ((kind, content),) = value.items()
        if kind == "dict":
            return {key: self.decode(item) for key, item in content.items()}
        if kind == "array":
            with self._archive.open(content) as member:
                return np.lib.format.read_array(member, allow_pickle=False)
        return _MAKERS[kind](self.decode(content))


def _metric(parts: dict[str, Any]) -> Metric:
    codings = parts["codings"] and [Coding(**coding) for coding in parts["codings"]]
    return Metric(core.Metric(parts["name"], **parts["keywords"]), codings=codings)


def _generator(state: dict[str, Any]) -> np.random.Generator:
    bits = _BIT_GENERATORS[state["bit_generator"]]()
    bits.state = state
    return np.random.Generator(bits)


def _random_state(state: dict[str, Any]) -> np.random.RandomState:
    legacy = np.random.RandomState(_BIT_GENERATORS[state["bit_generator"]]())
    legacy.set_state(state)
    return legacy


_MAKERS: dict[str, Callable[[Any], Any]] = {
    "metric": _metric,
    "gower": lambda options: Gower(**options),
    "tuple": tuple,
    "pairs": dict,
    "objects": lambda items: np.array(items, object),
    "generator": _generator,
    "random_state": _random_state,
    "table": StoredTable,
    "datetime": datetime.datetime.fromisoformat,
    "date": datetime.date.fromisoformat,
    "time": datetime.time.fromisoformat,
    "timedelta": lambda parts: datetime.timedelta(*parts),
    "decimal": Decimal,
    "bytes": bytes.fromhex,
}
