"""Exact, fast clustering in linear memory."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from covey import metrics
from covey._covey_core import __version__
from covey._eps import k_distances, suggest_eps
from covey._runtime import show_config

if TYPE_CHECKING:
    from covey._dbscan import DBSCAN
    from covey._fuzzy import FuzzyCMeans
    from covey._kmeans import KMeans
    from covey._kmedoids import KMedoids
    from covey._som import SOM

__all__ = [
    "DBSCAN",
    "SOM",
    "FuzzyCMeans",
    "KMeans",
    "KMedoids",
    "__version__",
    "k_distances",
    "metrics",
    "show_config",
    "suggest_eps",
]

# These import scikit-learn, which takes a second, so they load on first use.
_HOMES = {
    "DBSCAN": "_dbscan",
    "FuzzyCMeans": "_fuzzy",
    "KMeans": "_kmeans",
    "KMedoids": "_kmedoids",
    "SOM": "_som",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'covey' has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"covey.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
