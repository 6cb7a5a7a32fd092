"""Tables of distances: square, condensed, or sparse as a graph."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from covey._input.numbers import real_array
from covey._types import Floats

# Two rows such as [[0, 1], [1, 0]] are a distance matrix by chance too often.
_FEWEST_SUSPECT_ROWS = 3
# A corner of so many rows is symmetric by design or not at all.
_CORNER = 64
# What float32 arithmetic leaves of a diagonal or of symmetry, as a share of the largest distance.
_ROUNDING = 1e-3


class Graph(NamedTuple):
    """Compressed rows of distances. An absent pair is far."""

    starts: NDArray[np.int64]
    neighbors: NDArray[np.int32]
    distances: NDArray[np.float64]
    columns: int


def read_graph(sparse: Any) -> Graph:
    if sparse.ndim != 2 or not 0 < min(sparse.shape) <= max(sparse.shape) < 2**31:
        raise ValueError(f"a graph must be 2-D, with 1 to {2**31 - 1} rows and columns, got shape {sparse.shape}")
    if math.prod(getattr(sparse, "blocksize", ())) > 1:
        raise ValueError("a BSR matrix pads its blocks with zeros, which a graph takes for distances; build it as CSR")
    rows = sparse.tocsr()
    if not rows.has_canonical_format:
        rows = rows.copy()
        rows.sum_duplicates()
    return Graph(
        np.ascontiguousarray(rows.indptr, np.int64),
        np.ascontiguousarray(rows.indices[: rows.nnz], np.int32),
        np.ascontiguousarray(real_array(rows.data[: rows.nnz], "X"), np.float64),
        rows.shape[1],
    )


def square_form(condensed: NDArray[Any]) -> NDArray[Any]:
    """The matrix of the distances that ``pdist`` lists."""
    from scipy.spatial.distance import squareform

    rows = (1 + math.isqrt(1 + 8 * len(condensed))) // 2
    if rows * (rows - 1) // 2 != len(condensed) or rows < 2:
        raise ValueError(
            f"precomputed distances must be a square matrix, or condensed as by pdist; no number of rows has "
            f"{len(condensed)} pairs"
        )
    floats = condensed if condensed.dtype == np.float32 else condensed.astype(np.float64, copy=False)
    return np.asarray(squareform(floats, "tomatrix", checks=False))


def looks_like_distances(matrix: Floats) -> bool:
    if matrix.shape[0] != matrix.shape[1] or len(matrix) < _FEWEST_SUSPECT_ROWS:
        return False
    corner = matrix[:_CORNER, :_CORNER]
    slack = _ROUNDING * float(corner.max())
    if not (0 < slack < math.inf and corner.min() >= -slack):
        return False
    return bool(np.abs(matrix.diagonal()).max() <= slack and np.abs(corner - corner.T).max() <= slack)
