"""Exact, fast clustering in linear memory."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from covey import metrics
from covey._covey_core import __version__
from covey._runtime import show_config

if TYPE_CHECKING:
    from covey._kmeans import KMeans

__all__ = [
    "KMeans",
    "__version__",
    "metrics",
    "show_config",
]

# These import scikit-learn, which takes a second, so they load on first use.
_HOMES = {
    "KMeans": "_kmeans",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'covey' has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"covey.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
