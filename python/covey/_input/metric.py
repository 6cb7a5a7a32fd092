"""Reads ``metric=`` and its parameters. What a metric allows is asked of the core."""

import math
from collections.abc import Callable, Mapping
from functools import cache, partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from covey import _covey_core as core
from covey import _parameters as check
from covey._input.frames import index_of, names_of, opened
from covey._input.mixed import Coding, Gower
from covey._input.numbers import read_floats
from covey._input.pairing import check_column_order
from covey._text import quoted

MetricLike: TypeAlias = str | Gower | Callable[..., float]

# The dimensions of each parameter that has entries for the columns.
_ARRAYS = {"w": 1, "V": 1, "VI": 2}
_GOWER_OPTIONS = ("weights", "categorical", "asymmetric")


class Metric(NamedTuple):
    """The core's metric, with what only this layer knows: names and categories."""

    native: core.Metric
    # For mixed columns: the user's options, and once a table has been read, how its columns become floats.
    options: Gower = Gower()
    codings: list[Coding] | None = None
    # The column names that parameters came with.
    labelled: tuple[tuple[str, list[Any]], ...] = ()

    def check_names(self, names: list[Any] | None) -> None:
        for parameter, labels in self.labelled:
            check_column_order("X", names, parameter, labels)


@cache
def _named(name: str) -> Metric | None:
    try:
        return Metric(core.Metric(name))
    except ValueError:
        return None


def known_metric(metric: Any) -> Metric | None:
    """A metric without its parameters, or None if covey has no such metric."""
    if isinstance(metric, Gower):
        return Metric(core.Metric("gower"), metric)
    if callable(metric):
        return Metric(core.Metric(metric))
    return _named(metric) if isinstance(metric, str) else None


def read_metric(metric: Any, parameters: Any = None, p: Any = None) -> Metric:
    """``p`` is an estimator's own, which counts only where the metric has a power and ``parameters`` has none."""
    plain = known_metric(metric)
    if plain is None:
        names = ", ".join(map(repr, core.metric_names()))
        raise ValueError(f"metric must be one of {names} or a callable, got {quoted(metric)}")
    if parameters is not None and not isinstance(parameters, Mapping):
        raise TypeError(f"metric_params must be a dict, got {quoted(parameters)}")
    if callable(metric):
        return Metric(core.Metric(partial(metric, **parameters))) if parameters else plain
    if not parameters and (p is None or not plain.native.takes_power):
        return plain
    given = {name: value for name, value in (parameters or {}).items() if value is not None}
    power = given.pop("p", p)
    if plain.native.takes_mixed_columns:
        _refuse_unknown(plain, given, _GOWER_OPTIONS)
        return plain._replace(options=Gower(**vars(plain.options) | given))
    _refuse_unknown(plain, given, _ARRAYS)
    values = {name: opened(value) for name, value in given.items()}
    keywords: dict[str, Any] = {name: _array(name, value) for name, value in values.items()}
    if power is not None and plain.native.takes_power:
        keywords["p"] = math.inf if power == math.inf else check.real("p", power, above=0)
    labelled = tuple((name, labels) for name, value in values.items() for labels in _labels(value))
    return Metric(core.Metric(metric, **keywords), labelled=labelled)


def read_metric_of_centres(metric: Any, parameters: Any, *, directions: bool = True) -> Metric:
    """For a method that averages rows. Without ``directions``, it cannot keep its centres on a sphere."""

    def is_allowed(candidate: Any) -> bool:
        found = known_metric(candidate)
        return found is not None and found.native.allows_centres and (directions or not found.native.takes_directions)

    if not is_allowed(metric):
        names = ", ".join(map(repr, filter(is_allowed, core.metric_names())))
        raise ValueError(f"metric must be one of {names}, got {quoted(metric)}; KMedoids takes any metric")
    found = read_metric(metric, parameters)
    if not found.native.allows_centres:
        raise ValueError("this method takes no weights of columns (w); metric='seuclidean' with V = 1 / w does as much")
    return found


def _refuse_unknown(metric: Metric, given: Mapping[str, Any], allowed: Any) -> None:
    for name in given:
        if name not in allowed:
            raise TypeError(f"{quoted(name)} is not an option of this call, or of metric={metric.native.name!r}")


def _array(name: str, value: Any) -> Any:
    array = read_floats(value, name)
    if array.ndim != _ARRAYS[name] or len(set(array.shape)) != 1:
        wanted = "a square matrix, with a row" if _ARRAYS[name] == 2 else "1-D, with an entry"
        raise ValueError(f"{name} must be {wanted} for each column of X, got shape {np.shape(array)}")
    return array


def _labels(value: Any) -> list[list[Any]]:
    index = index_of(value)
    return [labels for labels in (names_of(value), None if index is None else index.tolist()) if labels is not None]
