"""Races every public call on random shapes, and lists the worst: sweep.py [SEED [CELLS_PER_CALL [PATTERN]]]"""

import sys
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import jobs
import numpy as np
import pandas as pd
from timing import HEADER, race, table

COLUMNS = (1, 2, 3, 5, 8, 13, 24, 50, 100, 300, 768, 1536)
CLUSTERS = (2, 3, 7, 20, 60, 250, 1000, 4096)
METRICS = (
    "euclidean",
    "sqeuclidean",
    "manhattan",
    "chebyshev",
    "minkowski",
    "cosine",
    "correlation",
    "hamming",
    "jaccard",
    "haversine",
)
AGREEMENT = (
    "rand_score",
    "adjusted_rand_score",
    "confusion_matrix",
    "pair_confusion_matrix",
    "mutual_info_score",
    "normalized_mutual_info_score",
    "adjusted_mutual_info_score",
    "v_measure_score",
    "fowlkes_mallows_score",
)


class Kind(NamedTuple):
    """A call, the metrics to draw from, and whether the peers can do a shape in a few seconds."""

    calls: Callable[..., jobs.Calls]
    fits: Callable[[int, int, int], bool]
    metrics: tuple[str, ...] = ()


def linear(limit: float, cells: float = 1e10) -> Callable[[int, int, int], bool]:
    return lambda n, d, k: n * k * (d + 16) < limit and n * k < cells


def quadratic(limit: float) -> Callable[[int, int, int], bool]:
    return lambda n, d, k: n * n * (d + 100) < limit


def searched(n: int, d: int, k: int) -> bool:
    return n * min(n, 4**d * 50) * (d + 30) < 3e10


KINDS = {
    "KMeans.fit": Kind(jobs.kmeans, linear(2e9)),
    "KMeans.fit, 10 steps": Kind(jobs.lloyd, linear(1e10)),
    "KMeans.predict": Kind(partial(jobs.fitted_kmeans, "predict"), linear(5e10)),
    "KMeans.transform": Kind(partial(jobs.fitted_kmeans, "transform"), linear(2e10, 1e8)),
    "KMeans.score": Kind(partial(jobs.fitted_kmeans, "score"), linear(5e10)),
    "KMedoids.fit": Kind(jobs.kmedoids, quadratic(1e10), ("euclidean", "euclidean", "manhattan", "cosine")),
    "DBSCAN.fit": Kind(
        lambda X, k, metric: jobs.dbscan(X, metric),
        searched,
        ("euclidean", "euclidean", "manhattan", "chebyshev", "haversine"),
    ),
    "k_distances": Kind(lambda X, k: jobs.k_distances(X), searched),
    "FuzzyCMeans.fit": Kind(jobs.fuzzy, linear(3e8, 5e6)),
    "FuzzyCMeans.predict_proba": Kind(jobs.memberships, linear(2e9, 2e7)),
    "SOM.fit": Kind(jobs.som, linear(2e9, 4e7)),
    "SOM.fit, online": Kind(partial(jobs.som, algorithm="online", epochs=2), lambda n, d, k: n * (k * d + 3e4) < 1e9),
    "pairwise_distances": Kind(jobs.pairwise, linear(1e10, 1e8), ("euclidean", "cosine")),
    "pairwise_distances, other metrics": Kind(jobs.pairwise, linear(5e8), METRICS[1:]),
    "pairwise_distances_argmin_min": Kind(
        partial(jobs.pairwise, function="pairwise_distances_argmin_min"), linear(2e9), METRICS
    ),
    "silhouette_score": Kind(jobs.silhouette, quadratic(3e10), ("euclidean",)),
    "silhouette_score, other metrics": Kind(jobs.silhouette, lambda n, d, k: n * n * (d + 10) < 1e9, METRICS[1:]),
    "calinski_harabasz_score": Kind(partial(jobs.dispersion, "calinski_harabasz_score"), linear(1e10, 1e9)),
    "davies_bouldin_score": Kind(partial(jobs.dispersion, "davies_bouldin_score"), linear(1e10, 1e9)),
    "KMedoids.predict": Kind(partial(jobs.nearest_prototype, "KMedoids"), linear(2e10)),
    "SOM.predict": Kind(partial(jobs.nearest_prototype, "SOM"), linear(2e10)),
    "DBSCAN.predict": Kind(lambda X, k: jobs.dbscan_predict(X), searched),
}


def shape(rng: np.random.Generator, fits: Callable[[int, int, int], bool]) -> tuple[int, int, int]:
    while True:
        n, d, k = min(int(10 ** rng.uniform(2, 6.3)), 10**6), int(rng.choice(COLUMNS)), int(rng.choice(CLUSTERS))
        if 4 * k <= n and n * d <= 1e8 and fits(n, d, k):
            return n, d, k


def table_cell(name: str, rng: np.random.Generator) -> tuple[str, Callable[[], jobs.Calls]]:
    kind = KINDS[name]
    (n, d, k), dtype = shape(rng, kind.fits), str(rng.choice(["float32", "float64"]))
    grouped, framed, seed = rng.random() < 0.6, rng.random() < 0.25, int(rng.integers(2**32))
    metric = [str(rng.choice(kind.metrics))] if kind.metrics else []
    d = 2 if metric == ["haversine"] else max(d, 3) if metric in (["correlation"], ["cosine"]) else d

    def calls() -> jobs.Calls:
        X = table(n, d, grouped * k, dtype, seed)
        if metric in (["hamming"], ["jaccard"]):
            X = (np.median(X) < X).astype(dtype)
        if metric == ["haversine"]:
            X /= abs(X).max()
        return kind.calls(pd.DataFrame(X).add_prefix("x") if framed else X, k, *metric)

    traits = [name.split(", other")[0], *metric, f"{n:,} x {d}", f"k={k}", dtype, "groups" if grouped else "noise"]
    return ", ".join(traits + ["DataFrame"] * framed), calls


def label_cell(name: str, rng: np.random.Generator) -> tuple[str, Callable[[], jobs.Calls]]:
    n, _, k = shape(rng, lambda n, d, k: "adjusted_mutual" not in name or n * k < 1e7)
    form, seed = str(rng.choice(["integers", "integers", "strings", "Series of strings", "list"])), rng.integers(2**32)

    def calls() -> jobs.Calls:
        true, other, draw = np.random.default_rng(seed).integers(k, size=(3, n))
        sides: list[Any] = [true, np.where(draw < 0.7 * k, true, other)]
        if "strings" in form:
            sides = [np.array([f"class {label}" for label in range(k)])[side] for side in sides]
        convert = {"list": np.ndarray.tolist, "Series of strings": pd.Series}.get(form, np.asarray)
        return jobs.agreement(name, *map(convert, sides))

    return f"{name}, {n:,} {form}, k={k}", calls


def cells(seed: int, count: int) -> Iterator[tuple[str, Callable[[], jobs.Calls]]]:
    for place, name in enumerate([*KINDS, *AGREEMENT]):
        rng = np.random.default_rng([seed, place])
        for _ in range(count if name in KINDS else max(count // 3, 1)):
            yield (table_cell if name in KINDS else label_cell)(name, rng)


def main(seed: str = "0", count: str = "9", pattern: str = "") -> None:
    warnings.simplefilter("ignore")
    results = []
    for name, calls in cells(int(seed), int(count)):
        if pattern in name:
            results.append(race(name, calls(), budget=0.08, patience=8))
            print(results[-1][1], flush=True)
    ratios = [ratio for ratio, _ in results]
    below = ", ".join(f"{sum(ratio < limit for ratio in ratios)} below {limit}x" for limit in (2, 1))
    print(f"\n{len(ratios)} cells: median {np.median(ratios):.1f}x, {below}")
    print(HEADER, *(line for _, line in sorted(results)[:10]), sep="\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
