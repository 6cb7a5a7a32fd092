"""Colours, and text that stays text."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from covey._types import Integers

try:
    import matplotlib.pyplot as plt
    from matplotlib.axes import Axes
except ImportError as error:
    raise ImportError("covey's plots need matplotlib; install it with: pip install matplotlib") from error

# Okabe and Ito's palette, which all common kinds of colour blindness tell apart.
COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#F0E442")
NOISE = "#B0B0B0"
# For users' text, which matplotlib would read as a formula between two dollar signs.
PLAIN: dict[str, Any] = {"parse_math": False, "usetex": False}


def axes(ax: Axes | None) -> Axes:
    return plt.subplots(layout="constrained")[1] if ax is None else ax


def colour_bar(ax: Axes, shades: Any, label: str) -> None:
    ax.figure.colorbar(shades, cax=ax.inset_axes((1.04, 0, 0.05, 1)), label=label)


def legend(ax: Axes, handles: Sequence[Any], names: Sequence[str], *, beside: bool = False) -> None:
    place: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (1.01, 1), "frameon": False} if beside else {}
    # A name that starts with an underscore would be left out, so the names are set afterwards.
    box = ax.legend(handles, ["?"] * len(names), **place)
    for text, name in zip(box.get_texts(), names, strict=True):
        text.set(text=name, **PLAIN)


def spaced(count: int, most: int) -> Integers:
    """At most ``most`` evenly spaced places among ``count``, the first and the last included."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(np.intp)
