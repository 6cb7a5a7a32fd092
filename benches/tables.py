"""Metrics beyond the Euclidean, and tables with text and gaps."""

from functools import partial

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist
from sklearn.metrics.pairwise import nan_euclidean_distances
from timing import HEADER, duration, measure, race, table

from covey import KMedoids, metrics
from covey._input.metric import read_metric
from covey._input.tables import read_table


def mixed(rows: int, missing: float = 0, towns: int = 40) -> pd.DataFrame:
    """Five columns of numbers, four of text, a flag, an ordered category and a date."""
    rng = np.random.default_rng(0)
    group = rng.integers(6, size=rows)

    def leaning(count: int) -> np.ndarray:
        return np.where(rng.random(rows) < 0.6, group, rng.integers(count, size=rows)) % count

    columns = {f"amount {at}": rng.normal(group * at % 5) for at in range(5)}
    for at, count in enumerate([3, 8, 15, towns]):
        columns[f"text {at}"] = np.char.add("kind ", leaning(count).astype(str))
    columns["member"] = pd.array(leaning(2), "boolean")
    columns["size"] = pd.Categorical(leaning(5), ordered=True)
    columns["since"] = np.datetime64("2020-01-01") + rng.integers(2000, size=rows)
    frame = pd.DataFrame(columns)
    return frame.mask(rng.random(frame.shape) < missing)


def distances() -> None:
    print(HEADER)
    X, Y = np.split(abs(table(8000, 32, 20)), 2)
    for metric in ("canberra", "braycurtis", "seuclidean", "mahalanobis"):
        calls = {"covey": partial(metrics.pairwise_distances, X, Y, metric), "scipy": partial(cdist, X, Y, metric)}
        print(race(f"{metric}, 4,000 x 4,000, 32 columns", calls)[1], flush=True)
    X = table(5000, 32, 20)
    X[table(5000, 32, 0) < 0.1] = np.nan
    calls = {
        "covey": partial(metrics.pairwise_distances, X, metric="nan_euclidean"),
        "sklearn": partial(nan_euclidean_distances, X),
    }
    print(race("nan_euclidean, 5,000 x 32, a tenth missing", calls)[1], flush=True)


def gower() -> None:
    print("| job | time | added memory |\n|---|---|---|")
    large = mixed(10**6, 0.05)
    complete = mixed(10**6)
    medoids = partial(KMedoids, 6, metric="gower", random_state=0)
    calls = {
        "KMedoids(6), 30,000 rows": partial(medoids().fit, mixed(30_000)),
        "the same, with a column of 100,000 categories": partial(medoids().fit, mixed(30_000, towns=100_000)),
        "the same, with gaps": partial(medoids().fit, large[:30_000]),
        "CLARA, 1,000,000 rows with gaps": partial(medoids(method="clara").fit, large),
        "of that, reading the table": partial(read_table, large, read_metric("gower")),
        "silhouette_score, 1,000,000 complete rows, 6 clusters": partial(
            metrics.silhouette_score, complete, np.arange(10**6) % 6, metric="gower"
        ),
    }
    for name, call in calls.items():
        timing = measure(call)
        print(f"| {name} | {duration(timing.seconds)} | {timing.megabytes:.0f} MB |", flush=True)


if __name__ == "__main__":
    distances()
    print()
    gower()
