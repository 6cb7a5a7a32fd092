"""Pictures of clusterings and their scores. Each function takes ``ax=`` and returns matplotlib axes."""

from covey._reports import style as _style  # noqa: F401 (it says how to install matplotlib)
from covey.plot._maps import som_components, som_hits, som_u_matrix
from covey.plot._points import clusters, memberships
from covey.plot._scores import comparison, confusion, k_distances, silhouette
from covey.plot._trees import condensed_tree, dendrogram

__all__ = [
    "clusters",
    "comparison",
    "condensed_tree",
    "confusion",
    "dendrogram",
    "k_distances",
    "memberships",
    "silhouette",
    "som_components",
    "som_hits",
    "som_u_matrix",
]
