"""Any metric, in the form that the core takes for distances among one table's rows."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from covey import _covey_core as core
from covey._arrays import Floats, Integers, finite
from covey._parameters import Metric, named_metric
from covey._runtime import run


def read_only(array: Floats) -> Floats:
    """A view through which a user's function cannot change the input."""
    view = array.view()
    view.flags.writeable = False
    return view


def bind_metric(metric: Metric, p: Any, X: Floats) -> tuple[str, float] | Callable[[list[int], list[int]], Floats]:
    if not callable(metric):
        return named_metric(metric, p)
    rows = list(read_only(X))

    def tile(left: list[int], right: list[int]) -> Floats:
        found = [[0.0 if a == b else metric(rows[a], rows[b]) for b in right] for a in left]
        distances = np.array(found, np.float64).reshape(len(left), len(right))
        for a, b in np.argwhere(~((distances >= 0) & (distances <= 1e120)))[:1]:
            where = f"{distances[a, b]} for rows {left[a]} and {right[b]}"
            raise ValueError(f"the metric returned {where}; distances must be finite and not negative")
        return distances

    return tile


def distances_to_rows(X: Floats, metric: Any, rows: Floats, indices: Integers) -> Iterator[Floats]:
    """The distances from new rows to some training ``rows``, block by block, for a function or a precomputed ``X``."""
    from covey.metrics import pairwise_distances

    if callable(metric):
        finite(X)
    else:
        run(core.check_distances, X, False)
    size = max(1, 2**20 // len(indices))
    for start in range(0, len(X), size):
        block = X[start : start + size]
        yield pairwise_distances(block, rows, metric) if callable(metric) else block[:, indices]
