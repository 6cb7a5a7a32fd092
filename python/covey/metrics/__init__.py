"""Distances, and the means to judge a clustering."""

from covey.metrics._pairwise import pairwise_distances, pairwise_distances_argmin_min

__all__ = [
    "pairwise_distances",
    "pairwise_distances_argmin_min",
]
