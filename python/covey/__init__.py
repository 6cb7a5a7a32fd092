"""Exact, fast clustering in linear memory."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from covey import metrics
from covey._covey_core import __version__
from covey._eps import k_distances, suggest_eps
from covey._runtime import show_config

if TYPE_CHECKING:
    from covey import dask as dask
    from covey import plot as plot
    from covey._dbscan import DBSCAN
    from covey._fuzzy import FuzzyCMeans
    from covey._groups import GroupModels, fit_groups
    from covey._kmeans import KMeans
    from covey._kmedoids import KMedoids
    from covey._selection import Comparison, compare, select_k
    from covey._som import SOM
    from covey._storage import load, save

__all__ = [
    "DBSCAN",
    "SOM",
    "Comparison",
    "FuzzyCMeans",
    "GroupModels",
    "KMeans",
    "KMedoids",
    "__version__",
    "compare",
    "fit_groups",
    "k_distances",
    "load",
    "metrics",
    "save",
    "select_k",
    "show_config",
    "suggest_eps",
]

# These import scikit-learn, which takes a second, so they load on first use.
_HOMES = {
    "Comparison": "_selection",
    "DBSCAN": "_dbscan",
    "FuzzyCMeans": "_fuzzy",
    "GroupModels": "_groups",
    "KMeans": "_kmeans",
    "KMedoids": "_kmedoids",
    "SOM": "_som",
    "compare": "_selection",
    "fit_groups": "_groups",
    "load": "_storage",
    "save": "_storage",
    "select_k": "_selection",
}


def __getattr__(name: str) -> Any:
    if name in ("dask", "plot"):
        return import_module(f"covey.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'covey' has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"covey.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return [*__all__, "dask", "plot"]
