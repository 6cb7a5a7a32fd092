"""Checks of single parameters. Each returns the value in the form that the native core takes."""

import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any, TypeAlias

import numpy as np

from covey._text import quoted

Seed: TypeAlias = "int | np.random.RandomState | np.random.Generator | None"


def integer(name: str, value: Any, least: int = 1) -> int:
    if type(value) is not int and (isinstance(value, bool) or not isinstance(value, Integral)):
        raise TypeError(f"{name} must be an integer, got {quoted(value)}")
    if not least <= int(value) < 2**31:
        raise ValueError(f"{name} must be from {least} to {2**31 - 1}, got {value}")
    return int(value)


def real(name: str, value: Any, *, above: float | None = None) -> float:
    """A finite number that is greater than ``above``, or by default at least 0."""
    if type(value) is not float and (isinstance(value, bool) or not isinstance(value, Real)):
        raise TypeError(f"{name} must be a number, got {quoted(value)}")
    number = float(value)
    if not (math.isfinite(number) and (number >= 0 if above is None else number > above)):
        allowed = "at least 0" if above is None else f"greater than {above:g}"
        raise ValueError(f"{name} must be finite and {allowed}, got {value}")
    return number


def flag(name: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"{name} must be True or False, got {quoted(value)}")
    return bool(value)


def choice(name: str, value: Any, allowed: Collection[str], also: str = "") -> str:
    if not isinstance(value, str) or value not in allowed:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, allowed))}{also}, got {quoted(value)}")
    return str(value)


def is_auto(value: Any) -> bool:
    return isinstance(value, str) and value == "auto"


def restarts(n_init: Any, auto: int) -> int:
    if isinstance(n_init, str):
        choice("n_init", n_init, ["auto"], " or a positive integer")
        return auto
    return integer("n_init", n_init)


def seed(random_state: Any) -> int:
    """A 64-bit seed. Like scikit-learn, ``None`` draws one from NumPy's global generator."""
    if type(random_state) is int or isinstance(random_state, Integral):
        if not 0 <= int(random_state) < 2**64:
            raise ValueError(f"random_state must be from 0 to 2**64 - 1, got {random_state}")
        return int(random_state)
    source = np.random if random_state is None else random_state
    if source is not np.random and not isinstance(source, np.random.RandomState | np.random.Generator):
        kinds = "None, an integer, a RandomState or a Generator"
        raise TypeError(f"random_state must be {kinds}, got {quoted(random_state)}")
    return int(source.random() * 2**53)


def legacy_generator(random_state: Any) -> "np.random.RandomState":
    """What scikit-learn hands to a user's function."""
    if isinstance(random_state, np.random.RandomState):
        return random_state
    return np.random.RandomState(seed(random_state) % 2**32)
