"""Starts for centres, from rows in any order: k-means|| (Bahmani and others 2012)."""

from functools import partial
from typing import Any

import numpy as np

from covey import _covey_core as core
from covey._arrays import Floats, as_matrix
from covey._runtime import run
from covey.dask._blocks import Block, Blocks

# Each round is a pass over the data, and finds groups that the ones before missed.
_ROUNDS = 3


def random_rows(
    blocks: Blocks, count: int, metric: Any, rng: np.random.Generator, near: Floats | None = None
) -> Floats:
    """``count`` different rows, drawn by weight; and by their cost too, if there are rows to be ``near``."""
    draw = partial(_draw, count, metric, near, int(rng.integers(2**63)), blocks.n_jobs)
    keys, rows = blocks.reduce(draw, partial(_lowest, count))
    return np.asarray(rows if near is None else rows[np.isfinite(keys)])


def candidates(blocks: Blocks, clusters: int, metric: Any, rng: np.random.Generator) -> Floats:
    """Rows that cover the data, several for each cluster."""
    count = max(2 * clusters, 32)
    rows = random_rows(blocks, count, metric, rng)
    for _ in range(_ROUNDS):
        rows = np.concatenate([rows, random_rows(blocks, count, metric, rng, rows)])
    return rows


def _draw(count: int, metric: Any, near: Floats | None, seed: int, n_jobs: int, block: Block) -> tuple[Floats, Floats]:
    """The lowest exponential keys are a weighted sample, and merge (Efraimidis and Spirakis 2006)."""
    chances = np.ones(len(block.matrix)) if block.weights is None else block.weights
    if metric[0] == "cosine":
        chances = chances * block.matrix.any(1)
    if near is not None:
        distances = run(core.nearest, block.matrix, as_matrix(near), metric, True, False, n_jobs=n_jobs)[1]
        chances = chances * (distances if metric[0] == "cosine" else distances**2)
    with np.errstate(all="ignore"):
        keys = np.random.default_rng([seed, block.number]).standard_exponential(len(chances)) / chances
    kept = np.argpartition(keys, min(count, len(keys)) - 1)[:count]
    return _lowest(count, [(keys[kept], block.matrix[kept])])


def _lowest(count: int, parts: list[tuple[Floats, Floats]]) -> tuple[Floats, Floats]:
    keys, rows = map(np.concatenate, zip(*parts, strict=True))
    kept = np.argsort(keys, kind="stable")[:count]
    return keys[kept], rows[kept]
