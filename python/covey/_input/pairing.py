"""Refuses to pair rows or columns by position when their labels say otherwise."""

import re
from itertools import combinations
from typing import Any, NoReturn

import numpy as np

from covey._runtime import warn
from covey._text import quoted, shown

_MAX_LISTED = 5
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")


def check_indexes(**indexes: Any) -> None:
    """For the pandas index, or None, of each argument that has an entry for each row."""
    given = {name: index for name, index in indexes.items() if index is not None}
    for (name, index), (other_name, other) in combinations(given.items(), 2):
        if index is other or len(index) != len(other) or index.equals(other):
            continue
        if name == "X" and is_plain_index(index):  # as a scaler leaves it
            continue
        if index.nlevels == other.nlevels and index.isin(other).all() and other.isin(index).all():
            refuse_other_order(name, other_name)


def refuse_other_order(name: str, other: str) -> NoReturn:
    raise ValueError(
        f"the index of {other} has the labels of the index of {name} in another order; to pair rows by label, use "
        f"{other}.reindex({name}.index), or by position, {other}.to_numpy()"
    )


def is_plain_index(index: Any) -> bool:
    return index.dtype.kind in "iu" and np.array_equal(index, np.arange(len(index)))


def spelled(names: list[Any] | None) -> list[str] | None:
    """Names are compared as text, since a file makes "2020" of 2020."""
    return None if names is None else [str(name) for name in names]


def all_text(names: list[Any] | None) -> bool:
    """Whether they are feature names in scikit-learn's sense."""
    return names is not None and all(issubclass(kind, str) for kind in set(map(type, names)))


def check_column_order(name: str, names: list[Any] | None, other_name: str, others: list[Any] | None) -> None:
    """Refuses a name that stands at different places in two tables."""
    own, other = spelled(names), spelled(others)
    if own is None or other is None or own == other:
        return
    numbers = [str(place) for place in range(len(own))]
    if numbers in (own, other) and set(own) != set(other):  # pandas' default, which names nothing
        return
    shared = set(own) & set(other)
    for place, pair in enumerate(zip(own, other, strict=False)):
        if pair[0] != pair[1] and not shared.isdisjoint(pair):
            raise ValueError(
                f"the columns of {other_name} are in another order than those of {name}: column {place} is "
                f"{quoted(pair[1])} in one and {quoted(pair[0])} in the other; put them in the same order"
            )


def check_feature_names(model: str, fitted: list[str] | None, names: list[Any] | None) -> None:
    """scikit-learn's rules, in the words that its checks expect."""
    given = names if all_text(names) else None
    if given == fitted:
        return
    if given is None:
        warn(f"X does not have valid feature names, but {model} was fitted with feature names")
    elif fitted is None:
        warn(f"X has feature names, but {model} was fitted without feature names")
    else:
        unseen = _listed("Feature names unseen at fit time:", set(given) - set(fitted))
        missing = _listed("Feature names seen at fit time, yet now missing:", set(fitted) - set(given))
        cause = unseen + missing or "Feature names must be in the same order as they were in fit.\n"
        raise ValueError(f"The feature names should match those that were passed during fit.\n{cause}")


def _listed(title: str, names: set[str]) -> str:
    lines = [f"- {shown(name, 60)}\n" for name in sorted(names)[:_MAX_LISTED]]
    if len(names) > _MAX_LISTED:
        lines.append("- ...\n")
    return f"{title}\n{''.join(lines)}" if names else ""


def check_latitude_first(names: list[Any] | None) -> None:
    if names is None or len(names) != 2:
        return
    first, second = map(_axis_named_by, names)
    if first == "longitude" or second == "latitude":
        raise ValueError(
            f"this metric reads (latitude, longitude), but the columns {quoted(names[0])} and {quoted(names[1])} put "
            "longitude first; swap them"
        )


def _axis_named_by(name: Any) -> str | None:
    words = {word.lower() for word in _WORD.findall(str(name))}
    text = str(name).lower()
    longitude = "longitud" in text or not words.isdisjoint({"lon", "lons", "long", "longs", "lng", "xlong"})
    latitude = "latitud" in text or not words.isdisjoint({"lat", "lats", "xlat"})
    if longitude == latitude:
        return None
    return "longitude" if longitude else "latitude"
