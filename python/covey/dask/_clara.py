"""k-medoids on samples, judged on all rows."""

from functools import partial
from typing import Any

import numpy as np

from covey import _covey_core as core
from covey import _parameters as check
from covey._arrays import Floats
from covey._kmedoids import KMedoids
from covey._runtime import run
from covey.dask._blocks import Block, Blocks, Rows, stacked
from covey.metrics import pairwise_distances_argmin_min


def fit(model: KMedoids, blocks: Blocks) -> tuple[Rows, tuple[Any, ...]]:
    """The best sample, and the core's result for it with the inertia of all rows."""
    clusters, _, start, _, max_iter, seed = model._options(blocks.width)
    rng, weighty = np.random.default_rng(seed), sum(blocks.weighty) >= clusters
    pool = sum(blocks.weighty) if weighty else blocks.rows
    size = min(core.clara_sample_size(clusters), pool)
    draws = [rng.choice(pool, size, replace=False) for _ in range(check.restarts(model.n_init, 5))]
    ranks = np.unique(draws)
    drawn = blocks.take(ranks, weighty=weighty)
    if not isinstance(start, str) and max(start) >= blocks.rows:
        raise ValueError(f"init has a row index out of range; X has {blocks.rows} rows")
    given = [] if isinstance(start, str) else [blocks.take(np.unique(start), weighty=False)]
    best: list[tuple[Rows, tuple[Any, ...]]] = []
    for draw in draws:
        sample = stacked([drawn.at(ranks.searchsorted(draw)), *given, *(rows.at(found[0]) for rows, found in best)])
        sample = sample.at(np.unique(sample.numbers, return_index=True)[1])
        init = start if isinstance(start, str) else sample.numbers.searchsorted(start).tolist()
        options = clusters, "fasterpam", init, 1, max_iter, check.seed(rng)
        arguments = "kmedoids", options, model._metric(sample.matrix), sample.matrix, sample.weights
        medoids, labels, _, *ending = run(core.fit, *arguments, n_jobs=model.n_jobs, verbose=model.verbose)
        inertia = blocks.reduce(partial(_loss, model.metric, model.p, sample.matrix[medoids], blocks.n_jobs), sum)
        best = [min([*best, (sample, (medoids, labels, inertia, *ending))], key=lambda run: run[1][2])]
    return best[0]


def _loss(metric: check.Metric, p: float, medoids: Floats, n_jobs: int, block: Block) -> float:
    # Against float64 medoids, the distances come back in float64.
    distances = pairwise_distances_argmin_min(block.matrix, medoids.astype(np.float64), metric, p=p, n_jobs=n_jobs)[1]
    return float(distances.sum() if block.weights is None else (distances * block.weights).sum())
