"""Inputs, and plain float64 versions of what covey computes."""

import os
import subprocess
import sys
import textwrap

import numpy as np
from scipy.spatial.distance import cdist

import covey

FLAT_METRICS = [
    "euclidean",
    "sqeuclidean",
    "manhattan",
    "chebyshev",
    "minkowski",
    "cosine",
    "correlation",
    "hamming",
    "jaccard",
]
METRICS = [*FLAT_METRICS, "haversine", "great_circle"]
P = 2.5
TOLERANCE = {"float32": 2e-5, "float64": 1e-11}
ESTIMATORS = {
    "KMeans": lambda: covey.KMeans(3, random_state=0),
    "KMedoids": lambda: covey.KMedoids(3, random_state=0),
    "DBSCAN": lambda: covey.DBSCAN(2.5, min_samples=3),
    "FuzzyCMeans": lambda: covey.FuzzyCMeans(3, random_state=0),
    "SOM": lambda: covey.SOM((4, 3), n_clusters=3, random_state=0),
}
# These need all rows at once, and came with format 2.
TREES = {"HDBSCAN": lambda: covey.HDBSCAN(4), "AgglomerativeClustering": lambda: covey.AgglomerativeClustering(3)}


def blobs(rows, columns, groups, spread=8.0, dtype="float64", seed=0):
    rng = np.random.default_rng(seed)
    labels = rng.permutation(rows) % groups
    means = spread * rng.standard_normal((groups, columns))
    return (means[labels] + rng.standard_normal((rows, columns))).astype(dtype), labels


def data_for(metric, rows, columns, dtype="float64", groups=6):
    """Grouped rows of the kind that a metric takes."""
    if metric in ("haversine", "great_circle"):
        places = blobs(rows, 2, groups, 3)[0] * [5, 25]
        return (places if metric == "great_circle" else np.radians(places)).astype(dtype)
    X = blobs(rows, columns, groups, 2)[0]
    return (np.clip(X.round(), 0, 2) if metric in ("hamming", "jaccard") else X).astype(dtype)


def distances(X, Y, metric="euclidean", p=P):
    X, Y = np.asarray(X, float), np.asarray(Y, float)
    if metric == "great_circle":
        return 6_371_008.8 * distances(np.radians(X), np.radians(Y), "haversine")
    if metric == "haversine":
        north, east = np.sin((X[:, None] - Y).transpose(2, 0, 1) / 2) ** 2
        return 2 * np.arcsin(np.sqrt(np.minimum(north + np.outer(np.cos(X[:, 0]), np.cos(Y[:, 0])) * east, 1)))
    if metric in ("euclidean", "sqeuclidean"):
        # Spelled out, since on Arm SciPy fuses the multiply and the add, which breaks ties differently.
        squares = np.zeros((len(X), len(Y)))
        for x, y in zip(X.T, Y.T, strict=True):
            squares += (x[:, None] - y) ** 2
        return np.sqrt(squares) if metric == "euclidean" else squares
    if metric == "jaccard":
        return cdist(X != 0, Y != 0, metric)
    if metric == "minkowski":
        return cdist(X, Y, metric, p=p)
    return np.nan_to_num(cdist(X, Y, {"manhattan": "cityblock"}.get(metric, metric)), nan=1)


def lloyd(X, centres, steps, weights=None):
    """Centres are stored in the data's float width."""
    weights = np.ones(len(X)) if weights is None else weights
    for _ in range(steps):
        labels = distances(X, centres, "sqeuclidean").argmin(1)
        means = [np.average(X[labels == c].astype(float), 0, weights[labels == c]) for c in range(len(centres))]
        centres = np.array(means).astype(X.dtype)
    return centres, distances(X, centres, "sqeuclidean").argmin(1)


def dbscan(D, eps, min_samples, weights=None):
    near = (eps >= D) | np.eye(len(D), dtype=bool)
    core = near @ (np.ones(len(D)) if weights is None else weights) >= min_samples
    labels = np.full(len(D), -1)
    for first in np.flatnonzero(core):
        if labels[first] < 0:
            label, fresh = labels.max() + 1, np.arange(len(D)) == first
            while fresh.any():
                labels[fresh] = label
                fresh = near[fresh & core].any(0) & (labels < 0)
    return labels, np.flatnonzero(core)


def silhouette(D, labels):
    """a, b, and the mean distance to each cluster."""
    members = labels[:, None] == np.unique(labels)
    sums, sizes = (D * (1 - np.eye(len(D)))) @ members, members.sum(0)
    means = np.where(members, np.inf, sums / sizes)
    return sums[members] / np.maximum(members @ sizes - 1, 1), means.min(1), means


def fitted_values(model):
    return {name: value for name, value in vars(model).items() if name.endswith("_")}


def same_groups(a, b):
    return len(set(zip(a, b, strict=True))) == len(set(a)) == len(set(b))


def in_new_process(code, **environment):
    source = "import covey, numpy as np\n" + textwrap.dedent(code)
    arguments = [sys.executable, "-c", source]
    done = subprocess.run(arguments, capture_output=True, text=True, timeout=120, env=os.environ | environment)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()
