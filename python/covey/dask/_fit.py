"""Fits and predictions."""

import copy
from functools import partial
from typing import Any

import dask.array as da
import numpy as np

from covey import _covey_core as core
from covey import _parameters as check
from covey._arrays import Floats, Integers
from covey._base import Clusterer, require_covey
from covey._dbscan import DBSCAN
from covey._kmedoids import KMedoids
from covey._runtime import run
from covey._som import SOM
from covey.dask import _clara, _dbscan
from covey.dask._blocks import Block, Blocks
from covey.dask._graph import in_block, later, row_blocks, shipped
from covey.dask._seeding import candidates, random_rows

# What a fit in memory keeps for every row.
_PER_ROW = ("labels_", "membership_")


def fit(estimator: Any, X: Any, *, sample_weight: Any = None) -> Any:
    """Fit ``estimator`` to a Dask array or DataFrame, and return it as an ordinary fitted model.

    The model has no ``labels_`` or ``membership_``, which grow with the data; see :func:`predict`. A DBSCAN model is
    its core rows, so its fit does gather those and the labels; :func:`fit_predict` does not.

    Parameters
    ----------
    estimator : KMeans, KMedoids, DBSCAN, FuzzyCMeans or SOM
        Its ``n_jobs`` is the threads of one task, by default 1.
    X : Dask array or DataFrame of shape (n_samples, n_features)
        Every step reads it, so persist it if it fits in the cluster's memory.
    sample_weight : Dask array or Series, or array-like, of shape (n_samples,), optional
    """
    model: Any = require_covey(estimator, "covey.dask.fit")
    if isinstance(model, DBSCAN):
        job = _dbscan.Job(model, X, sample_weight)
        labels, cores, components = job.gather()
        model._with_columns(job.blocks.width, job.blocks.columns)._keep_cores(labels, cores, job.clusters, components)
        return model
    is_medoids = isinstance(model, KMedoids)
    metric = (
        model.metric
        if is_medoids and callable(model.metric)
        else check.named_metric(getattr(model, "metric", "l2"), getattr(model, "p", 2))
    )
    if isinstance(model, SOM) and model.algorithm == "online":
        raise ValueError("algorithm='online' visits one row at a time; on Dask use algorithm='batch'")
    blocks = Blocks(X, metric, sample_weight, model.n_jobs)
    if model.n_clusters is not None and check.integer("n_clusters", model.n_clusters) > blocks.rows:
        raise ValueError(f"n_clusters={model.n_clusters} is more than the number of rows (n_samples={blocks.rows})")
    if is_medoids:
        sample, result = _clara.fit(model, blocks)
        model._with_columns(blocks.width, blocks.columns)._keep(sample.matrix, result)
        model.medoid_indices_ = sample.numbers[model.medoid_indices_]
    else:
        options, metric = model._options(blocks.width), model._metric(np.empty((1, blocks.width)))
        start, weights = (_map_start if isinstance(model, SOM) else _centre_start)(model, blocks, options, metric)

        def ask(question: bytes) -> bytes:
            return bytes(blocks.reduce(partial(_answer, question, blocks.n_jobs), core.merge_answers))

        result = model._run(core.fit_spread, (model._method, options, metric), start, weights, ask)
        model._with_columns(blocks.width, blocks.columns)._keep(start, result)
    return _without_rows(model)


def predict(model: Any, X: Any) -> da.Array:
    """Each row's label under a fitted ``model``, as a Dask array with the chunks of ``X``."""
    require_covey(model, "covey.dask.predict")._require_fitted()
    light = copy.copy(model).set_params(n_jobs=1 if model.n_jobs is None else model.n_jobs, verbose=False)
    remote = shipped(light if isinstance(model, DBSCAN) else _without_rows(light))
    parts = [
        da.from_delayed(later(_predict, number)(remote, part), (length,), np.int32)
        for number, (part, length) in enumerate(zip(*row_blocks(X, "X"), strict=True))
    ]
    return da.concatenate(parts)


def fit_predict(estimator: Any, X: Any, *, sample_weight: Any = None) -> da.Array:
    """:func:`fit`, then :func:`predict`. A DBSCAN is left unfitted, since its model would hold the data."""
    if isinstance(estimator, DBSCAN):
        return _dbscan.Job(estimator, X, sample_weight).labels()
    return predict(fit(estimator, X, sample_weight=sample_weight), X)


def _centre_start(model: Any, blocks: Blocks, options: Any, metric: Any) -> tuple[Floats, None]:
    """Candidates for the core to choose from, or the random start of each run in turn."""
    if not isinstance(options.init, str):
        return np.zeros((1, blocks.width), blocks.dtype), None
    rng = np.random.default_rng(options.seed)
    if options.init == "k-means++":
        return candidates(blocks, options.clusters, metric, rng), None
    return np.concatenate([random_rows(blocks, options.clusters, metric, rng) for _ in range(options.restarts)]), None


def _map_start(model: SOM, blocks: Blocks, options: Any, metric: Any) -> tuple[Floats, Floats | None]:
    if not isinstance(options.init, str):
        return np.zeros((1, blocks.width), blocks.dtype), None
    if options.init == "random":
        count = min(options.grid[0] * options.grid[1], sum(blocks.weighty))
        return random_rows(blocks, count, metric, np.random.default_rng(options.seed)), None
    # The rows that a fit in memory takes.
    sample = blocks.take(np.arange(0, sum(blocks.weighty), -(-sum(blocks.weighty) // core.PLANE_ROWS)))
    return sample.matrix, sample.weights


def _answer(question: bytes, n_jobs: int, block: Block) -> bytes:
    return run(core.answer, question, block.matrix, block.weights, block.first_row, n_jobs=n_jobs)


def _predict(number: int, model: Any, part: Any) -> Integers:
    with in_block(number):
        return np.asarray(model.predict(part) if len(part) else [], np.int32)


def _without_rows(model: Clusterer) -> Clusterer:
    for name in _PER_ROW:
        model.__dict__.pop(name, None)
    return model
