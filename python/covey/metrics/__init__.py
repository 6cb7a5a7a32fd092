"""Distances, and the means to judge a clustering."""

from covey._input.mixed import Gower
from covey._reports.matching import Matching
from covey._reports.silhouette import Silhouette
from covey.metrics._agreement import (
    adjusted_mutual_info_score,
    adjusted_rand_score,
    completeness_score,
    fowlkes_mallows_score,
    homogeneity_completeness_v_measure,
    homogeneity_score,
    mutual_info_score,
    normalized_mutual_info_score,
    pair_confusion_matrix,
    rand_score,
    v_measure_score,
)
from covey.metrics._contingency import confusion_matrix, contingency_matrix
from covey.metrics._matching import match_clusters
from covey.metrics._pairwise import pairwise_distances, pairwise_distances_argmin, pairwise_distances_argmin_min
from covey.metrics._silhouette import (
    calinski_harabasz_score,
    davies_bouldin_score,
    silhouette,
    silhouette_samples,
    silhouette_score,
)

__all__ = [
    "Gower",
    "Matching",
    "Silhouette",
    "adjusted_mutual_info_score",
    "adjusted_rand_score",
    "calinski_harabasz_score",
    "completeness_score",
    "confusion_matrix",
    "contingency_matrix",
    "davies_bouldin_score",
    "fowlkes_mallows_score",
    "homogeneity_completeness_v_measure",
    "homogeneity_score",
    "match_clusters",
    "mutual_info_score",
    "normalized_mutual_info_score",
    "pair_confusion_matrix",
    "pairwise_distances",
    "pairwise_distances_argmin",
    "pairwise_distances_argmin_min",
    "rand_score",
    "silhouette",
    "silhouette_samples",
    "silhouette_score",
    "v_measure_score",
]
