"""Fits and predictions."""

import copy
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import dask.array as da
import numpy as np
import pandas as pd

from covey import _covey_core as core
from covey._estimators.base import Clusterer, Setup, require_covey
from covey._estimators.dbscan import DBSCAN
from covey._estimators.kmedoids import KMedoids
from covey._estimators.som import SOM
from covey._estimators.trees import TreeClusterer
from covey._input.frames import opened
from covey._input.tables import Table
from covey._runtime import run
from covey._types import Floats, Integers, Weights
from covey.dask import _dbscan
from covey.dask._blocks import Block, Blocks
from covey.dask._graph import in_block, later, row_blocks, shipped
from covey.dask._pairing import check_indexes

# What a fit in memory keeps for every row.
_PER_ROW = ("labels_", "membership_")


class _Remote(NamedTuple):
    """The blocks as the core takes them."""

    rows: int
    # The few rows that the fit needs before it asks anything.
    sample: Floats
    sample_weights: Weights
    # Puts a question to all blocks, and merges their answers.
    ask: Callable[[bytes], bytes]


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
    model = require_covey(estimator, "covey.dask.fit")
    if isinstance(model, TreeClusterer):
        raise TypeError(
            f"{type(model).__name__} needs all rows at once; fit it in memory, to a sample if need be, and label all "
            "rows with covey.dask.predict"
        )
    if isinstance(model, SOM) and model.algorithm == "online":
        raise ValueError("algorithm='online' visits one row at a time; on Dask use algorithm='batch'")
    check_indexes(X=X, sample_weight=sample_weight)
    if isinstance(model, DBSCAN):
        return model._keep(_dbscan.Job(model, X, sample_weight, lasting=False).state(model))
    blocks = Blocks(X, model._metric(), sample_weight, model.n_jobs)
    state = _medoid_state(model, blocks) if isinstance(model, KMedoids) else _centre_state(model, blocks)
    return model._keep({name: value for name, value in state.items() if name not in _PER_ROW})


def predict(model: Any, X: Any) -> da.Array:
    """Each row's label under a fitted ``model``, as a Dask array with the chunks of ``X``."""
    require_covey(model, "covey.dask.predict")._require_fitted()
    light = copy.copy(model).set_params(n_jobs=1 if model.n_jobs is None else model.n_jobs, verbose=False)
    remote = shipped(light if isinstance(model, DBSCAN | TreeClusterer) else _without_rows(light))
    parts = [
        da.from_delayed(later(_predict, number)(remote, part), (length,), np.int32)
        for number, (part, length) in enumerate(zip(*row_blocks(X, "X", lasting=True), strict=True))
    ]
    return da.concatenate(parts)


def fit_predict(estimator: Any, X: Any, *, sample_weight: Any = None) -> da.Array:
    """:func:`fit`, then :func:`predict`. A DBSCAN is left unfitted, since its model would hold the data."""
    if isinstance(estimator, DBSCAN):
        check_indexes(X=X, sample_weight=sample_weight)
        return _dbscan.Job(estimator, X, sample_weight, lasting=True).labels()
    return predict(fit(estimator, X, sample_weight=sample_weight), X)


def _centre_state(model: Clusterer, blocks: Blocks) -> dict[str, Any]:
    setup = model._setup(blocks.sample)
    sample = blocks.sample.matrix
    weights = None
    if isinstance(model, SOM) and isinstance(model.init, str) and model.init == "pca":
        # The rows that a fit in memory takes.
        weighty = sum(blocks.weighty)
        sample, weights, _ = blocks.take(np.arange(0, weighty, -(-weighty // core.PLANE_ROWS)), weighty=True)
    return model._state(blocks.sample, setup, _fit(model, setup, blocks, sample, weights))


def _medoid_state(model: KMedoids, blocks: Blocks) -> dict[str, Any]:
    setup = model._setup_of("clara")
    start = model._start(model.method)
    if not isinstance(start, str) and max(start, default=0) >= blocks.rows:
        raise ValueError(f"init has a row index out of range; X has {blocks.rows} rows")
    given = blocks.sample if isinstance(start, str) or not start else _rows_at(blocks, np.array(start))
    found = _fit(model, setup, blocks, given.matrix, None)
    medoids = _rows_at(blocks, found.model.medoids)
    state = model._state_with_medoids(medoids, np.arange(len(medoids.matrix)), found.model)
    return model._completed(state, medoids, setup, found)


def _rows_at(blocks: Blocks, numbers: Integers) -> Table:
    distinct, places = np.unique(numbers, return_inverse=True)
    rows = blocks.take(distinct, weighty=False)
    source = None
    if isinstance(rows.sources[0], pd.DataFrame):
        source = opened(pd.concat(rows.sources).take(places))
    elif isinstance(rows.sources[0], np.ndarray):
        source = np.concatenate(rows.sources)[places]
    elif rows.sources[0] is not None:  # another library's table, which is in memory and so one block
        source = opened(rows.sources[0]).take(places)
    return blocks.sample._replace(matrix=rows.matrix[places], source=source)


def _fit(model: Clusterer, setup: Setup, blocks: Blocks, sample: Floats, weights: Weights) -> core.Fit:
    def ask(question: bytes) -> bytes:
        return bytes(blocks.reduce(partial(_answer, question, blocks.n_jobs), core.merge_answers))

    remote = _Remote(blocks.rows, sample, weights, ask)
    return model._run(core.fit_blocks, setup.method, blocks.sample.metric.native, remote)


def _answer(question: bytes, n_jobs: int, block: Block) -> bytes:
    return run(core.answer, question, block.metric, block.matrix, block.weights, block.first_row, n_jobs=n_jobs)


def _predict(number: int, model: Any, part: Any) -> Integers:
    with in_block(number):
        return np.asarray(model.predict(part) if len(part) else [], np.int32)


def _without_rows(model: Clusterer) -> Clusterer:
    for name in (*_PER_ROW, "_medoid_rows"):
        model.__dict__.pop(name, None)
    return model
