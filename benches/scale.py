"""Time and memory at large sizes, growth with the rows, and the gain from a second thread: scale.py [SECTION]"""

import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from timing import duration, measure, table

from covey import DBSCAN, HDBSCAN, SOM, FuzzyCMeans, KMeans, KMedoids, linkage, metrics


def large() -> None:
    plane, small = table(10**6, 2, 100), table(100, 4, 3)
    labels, few = KMeans(100, random_state=0).fit_predict(plane), np.arange(100) % 3
    calls = {
        "silhouette_score, 100 x 4": lambda: partial(metrics.silhouette_score, small, few),
        "silhouette_score, 1,000,000 x 2, 100 clusters": lambda: partial(metrics.silhouette_score, plane, labels),
        "KMeans(256), 20 steps, 1,000,000 x 64 float32 (244 MB)": lambda: partial(
            KMeans(256, max_iter=20, random_state=0).fit, table(10**6, 64, 100, "float32")
        ),
        "KMedoids(100), 100,000 x 2": lambda: partial(KMedoids(100, random_state=0).fit, plane[:100_000]),
        "KMedoids(20, method='clara'), 5,000,000 x 8": lambda: partial(
            KMedoids(20, method="clara", random_state=0).fit, table(5 * 10**6, 8, 20)
        ),
    }
    print("| job | time | added memory |\n|---|---|---|")
    for name, call in calls.items():
        timing = measure(call())
        print(f"| {name} | {duration(timing.seconds)} | {timing.megabytes:.0f} MB |", flush=True)


def dbscan() -> None:
    print("| rows | eps | clusters | noise | time | added memory |\n|---|---|---|---|---|---|")
    cases = [(10**6, eps) for eps in (1e-5, 5e-4, 1e-3, 2e-3, 1e-2, 0.1, 2)] + [
        (10**4, 1e-2),
        (10**5, 3.16e-3),
        (10**7, 3.16e-4),
    ]
    for rows, eps in cases:
        fit = partial(DBSCAN(eps).fit, table(rows, 2, 0))
        timing, model = measure(fit), fit()
        found = f"{model.n_clusters_:,} | {np.mean(model.labels_ < 0):.0%}"
        print(f"| {rows:,} | {eps:g} | {found} | {duration(timing.seconds)} | {timing.megabytes:.0f} MB |", flush=True)


def trees() -> None:
    print("| job | time | added memory | a tenth of the rows | its added memory |\n|---|---|---|---|---|")
    cases = [
        ("HDBSCAN(50, min_samples=10)", HDBSCAN(50, min_samples=10).fit, 5 * 10**6, 2, "float64"),
        ("HDBSCAN(50, min_samples=10)", HDBSCAN(50, min_samples=10).fit, 100_000, 384, "float32"),
        ("Ward", linkage, 10**6, 2, "float64"),
        ("Ward", linkage, 100_000, 32, "float64"),
    ]
    for name, call, rows, columns, dtype in cases:
        X = table(rows, columns, 50, dtype)
        timings = [measure(partial(call, part)) for part in (X, X[: rows // 10])]
        figures = " | ".join(f"{duration(timing.seconds)} | {timing.megabytes:.0f} MB" for timing in timings)
        print(f"| {name}, {rows:,} x {columns} {dtype} | {figures} |", flush=True)


def silhouette(X: np.ndarray, n_jobs: int) -> Callable[[], Any]:
    return partial(metrics.silhouette_score, X, KMeans(20, random_state=0).fit_predict(X), n_jobs=n_jobs)


def agreement(X: np.ndarray, n_jobs: int) -> Callable[[], Any]:
    return partial(metrics.adjusted_rand_score, *np.ascontiguousarray(X.T, np.int64), n_jobs=n_jobs)


def fitting(kind: Any, *arguments: Any, **options: Any) -> Callable[[np.ndarray, int], Callable[[], Any]]:
    return lambda X, n_jobs: partial(kind(*arguments, **options, n_jobs=n_jobs).fit, X)


# Each with its rows, its columns, and the growth in time that ten times the rows should bring.
METHODS = {
    "KMeans(100), 20 steps": (fitting(KMeans, 100, max_iter=20, tol=0, random_state=0), 10**6, 32, "10"),
    "KMeans(500), 20 steps": (fitting(KMeans, 500, max_iter=20, tol=0, random_state=0), 10**6, 2, "10"),
    "KMeans(256), 10 steps": (fitting(KMeans, 256, max_iter=10, tol=0, random_state=0), 200_000, 384, "10"),
    "KMedoids(20)": (fitting(KMedoids, 20, random_state=0), 40_000, 16, "100"),
    "DBSCAN": (lambda X, n_jobs: fitting(DBSCAN, 8 / len(X) ** (1 / 3))(X, n_jobs), 2 * 10**6, 3, "12"),
    "FuzzyCMeans(10), 20 steps": (fitting(FuzzyCMeans, 10, m=1.2, max_iter=20, tol=0, random_state=0), 10**6, 8, "10"),
    "SOM((20, 20))": (fitting(SOM, (20, 20)), 500_000, 16, "10"),
    "silhouette_score": (silhouette, 100_000, 16, "100"),
    "adjusted_rand_score": (agreement, 3 * 10**7, 2, "10"),
}


def threads() -> None:
    print("| job | 1 thread | 2 threads | speed-up | serial share | growth from a tenth of the rows | expected |")
    print("|---|---|---|---|---|---|---|")
    for name, (call, rows, columns, expected) in METHODS.items():
        X = table(rows, columns, 20, "float32")
        one, two, tenth = (
            measure(call(part, jobs), 1).seconds for part, jobs in ((X, 1), (X, 2), (X[: rows // 10], 2))
        )
        # Amdahl's law. It counts waiting for memory as serial too.
        figures = f"{one / two:.2f}x | {max(2 * two / one - 1, 0):.0%} | {two / tenth:.0f}x | {expected}x"
        print(f"| {name}, {rows:,} x {columns} | {duration(one)} | {duration(two)} | {figures} |", flush=True)


if __name__ == "__main__":
    for section in (large, dbscan, trees, threads):
        if "".join(sys.argv[1:]) in section.__name__:
            section()
            print()
