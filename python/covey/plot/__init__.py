"""Pictures of clusterings and their scores. Each function takes ``ax=`` and returns matplotlib axes."""

try:
    import matplotlib  # noqa: F401
except ImportError as error:
    raise ImportError("covey.plot needs matplotlib; install it with: pip install matplotlib") from error

from covey.plot._maps import som_components, som_hits, som_u_matrix
from covey.plot._points import clusters, memberships
from covey.plot._scores import comparison, confusion, k_distances, silhouette

__all__ = [
    "clusters",
    "comparison",
    "confusion",
    "k_distances",
    "memberships",
    "silhouette",
    "som_components",
    "som_hits",
    "som_u_matrix",
]
