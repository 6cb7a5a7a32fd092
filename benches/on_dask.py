"""covey.dask on two workers: against dask-ml, against its own steps in memory, and past the workers' memory."""

import tempfile
import time
import warnings
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
from distributed import Client, wait
from timing import duration, table

import covey
import covey.dask
from covey import _covey_core as core
from covey._input.tables import read_table

ROWS, COLUMNS, CLUSTERS, BLOCK, STEPS = 8_000_000, 32, 64, 1_000_000, 10
LOCAL = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None, "silence_logs": 40}


def timed(call: Callable[[], Any], repeats: int = 1) -> tuple[float, Any]:
    runs = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = call()
        runs.append(time.perf_counter() - start)
    return min(runs), result


def block(number: int, rows: int = BLOCK, dtype: str = "float32") -> np.ndarray:
    rng = np.random.default_rng(number)
    return 3 * table(CLUSTERS, COLUMNS, 0, dtype)[rng.integers(CLUSTERS, size=rows)] + rng.standard_normal(
        (rows, COLUMNS), dtype
    )


def persisted(rows: int) -> da.Array:
    chunks = ((BLOCK,) * (rows // BLOCK), (COLUMNS,))
    X = da.map_blocks(lambda block_id: block(block_id[0]), chunks=chunks, dtype="float32", meta=np.empty((0, 0), "f4"))
    return wait(X := X.persist()) and X


def against_dask_ml(name: str, rows: int, **options: Any) -> None:
    import dask_ml.cluster  # here, so that the workers with little memory do not load it

    X = persisted(rows)
    ours, model = timed(lambda: covey.dask.fit(covey.KMeans(CLUSTERS, **options), X), 2)
    with warnings.catch_warnings(action="ignore"):
        theirs, peer = timed(lambda: dask_ml.cluster.KMeans(CLUSTERS, **options).fit(X))
    loss = (covey.metrics.pairwise_distances_argmin_min(X.compute(), peer.cluster_centers_)[1].astype(float) ** 2).sum()
    figures = f"{theirs / ours:.1f}x, at {model.inertia_ / loss:.3f} of its inertia"
    print(f"{name}, {rows:,} rows: covey {duration(ours)}, dask-ml {duration(theirs)}: {figures}", flush=True)


def against_memory() -> None:
    X = persisted(ROWS)
    model = covey.KMeans(CLUSTERS, init=block(0)[:CLUSTERS], max_iter=STEPS, tol=0)
    spread, rows = timed(lambda: covey.dask.fit(model, X), 3)[0], np.require(X.compute(), None, ["C", "A"])
    sizes = []
    metric = core.Metric("euclidean")

    def ask(question: bytes) -> bytes:
        answer = core.answer(question, metric, rows, None, 0, core.Runner(2))
        sizes.append((len(question), len(answer)))
        return answer

    method = model._setup(read_table(rows[:1])).method
    blocks = SimpleNamespace(rows=ROWS, sample=rows[:1], sample_weights=None, ask=ask)
    local = timed(lambda: core.fit_blocks(method, metric, blocks, core.Runner(2)), 3)[0]
    figures = f"on Dask {duration(spread)}, in memory without bounds {duration(local)}: {spread / local:.2f}x"
    print(f"{STEPS} steps, {ROWS:,} rows: {figures}")
    step = duration(2 * local / (STEPS + 1) / (ROWS / BLOCK))
    print(f"a block of {BLOCK:,} rows: {step} a step on one core, bytes in and out {sizes[0]}")


def past_memory(limit: int = 2**30, rows: int = 200_000) -> None:
    count = -(-4 * 2 * limit // (rows * COLUMNS * 8))
    with tempfile.TemporaryDirectory() as folder, Client(**LOCAL, memory_limit=limit):
        for number in range(count):
            frame = pd.DataFrame(block(number, rows, "float64")).add_prefix("x")
            frame.to_parquet(f"{folder}/{number}.parquet", compression=None, use_dictionary=False)
        seconds, model = timed(lambda: covey.dask.fit(covey.KMeans(CLUSTERS, random_state=0), dd.read_parquet(folder)))
    size = f"{count * rows * COLUMNS * 8 / 2**30:.1f} GB of Parquet on 2 workers of {limit >> 20} MB"
    inertia = model.inertia_ / count / rows / COLUMNS
    print(f"{size}: {duration(seconds)}, {model.n_iter_} steps, inertia {inertia:.3f} a value")


if __name__ == "__main__":
    with Client(**LOCAL):
        against_dask_ml("default fit", 2 * BLOCK, random_state=0)
        against_dask_ml(f"{STEPS} steps", ROWS, init=block(0, CLUSTERS), max_iter=STEPS, tol=0)
        against_memory()
    past_memory()
