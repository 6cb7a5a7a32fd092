"""Words for clusters and their widths."""

import math
from typing import Any

from covey._input.labels import NO_CLUSTER, is_no_cluster
from covey._text import shown

# Kaufman and Rousseeuw's (1990) reading of a mean width.
NO_STRUCTURE = 0.25
_VERDICTS = ((0.7, "clear-cut"), (0.5, "reasonable"), (NO_STRUCTURE, "weak"), (-math.inf, "no real structure"))


def verdict(width: float) -> str:
    return next((words for least, words in _VERDICTS if width > least), "not sampled")


def cluster_name(label: Any, width: int = 30) -> str:
    return NO_CLUSTER[label] if is_no_cluster(label) else shown(label, width)
