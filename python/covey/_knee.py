"""Where a curve of k-distances bends from clusters into noise."""

import numpy as np

from covey._types import Floats

# A few outliers would flatten the rest of the curve, so one row in this many is left off its end.
_TRIMMED_ONE_IN = 100


def knee(distances: Floats) -> float:
    """The value that lies farthest below the chord of the sorted curve (Satopää and others 2011)."""
    finite = distances[distances < np.inf]
    if not len(finite):
        raise ValueError("no row has a distance to min_samples rows; lower min_samples")
    curve = np.sort(finite[finite > 0])
    if not len(curve):
        raise ValueError("every row has min_samples duplicates, so any small eps will do; raise min_samples")
    curve = curve[: len(curve) - len(curve) // _TRIMMED_ONE_IN]
    chord = np.linspace(curve[0], curve[-1], len(curve))
    return float(curve[np.argmax(chord - curve)])
