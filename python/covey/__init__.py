"""Exact, fast clustering in linear memory."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from covey import metrics
from covey._covey_core import __version__
from covey._linkage import linkage
from covey._reports.comparison import Comparison
from covey._reports.groups import GroupModels
from covey._runtime import show_config
from covey._workflows.eps import k_distances, suggest_eps

if TYPE_CHECKING:
    from covey import dask as dask
    from covey import plot as plot
    from covey._estimators.agglomerative import AgglomerativeClustering
    from covey._estimators.dbscan import DBSCAN
    from covey._estimators.fuzzy import FuzzyCMeans
    from covey._estimators.hdbscan import HDBSCAN
    from covey._estimators.kmeans import KMeans, kmeans_plusplus
    from covey._estimators.kmedoids import KMedoids
    from covey._estimators.som import SOM
    from covey._workflows.groups import fit_groups
    from covey._workflows.selection import compare, select_k
    from covey._workflows.storage import load, save

__all__ = [
    "DBSCAN",
    "HDBSCAN",
    "SOM",
    "AgglomerativeClustering",
    "Comparison",
    "FuzzyCMeans",
    "GroupModels",
    "KMeans",
    "KMedoids",
    "__version__",
    "compare",
    "fit_groups",
    "k_distances",
    "kmeans_plusplus",
    "linkage",
    "load",
    "metrics",
    "save",
    "select_k",
    "show_config",
    "suggest_eps",
]

# These import scikit-learn, which takes a second, so they load on first use.
_HOMES = {
    "AgglomerativeClustering": "_estimators.agglomerative",
    "DBSCAN": "_estimators.dbscan",
    "FuzzyCMeans": "_estimators.fuzzy",
    "HDBSCAN": "_estimators.hdbscan",
    "KMeans": "_estimators.kmeans",
    "KMedoids": "_estimators.kmedoids",
    "SOM": "_estimators.som",
    "compare": "_workflows.selection",
    "fit_groups": "_workflows.groups",
    "kmeans_plusplus": "_estimators.kmeans",
    "load": "_workflows.storage",
    "save": "_workflows.storage",
    "select_k": "_workflows.selection",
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
