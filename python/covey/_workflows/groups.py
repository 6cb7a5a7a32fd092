"""One model for each of many groups."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from covey import _covey_core as core
from covey import _parameters as check
from covey._estimators.base import Clusterer, Setup, require_covey
from covey._input.batches import Batch, Layout, by_key, by_table
from covey._reports.groups import GroupModels, reasons
from covey._runtime import Result, described, warn
from covey._text import quoted
from covey._types import Floats, Integers, Weights


class _Groups(NamedTuple):
    """A batch as the core takes it."""

    matrix: Floats
    weights: Weights
    ends: Integers
    # Each row's number in messages, unless rows count from the start of their group.
    numbers: Integers | None


class _Job(NamedTuple):
    batch: Batch
    setup: Setup
    groups: _Groups


class _Place(NamedTuple):
    """Where one group's fit is."""

    job: _Job
    fits: core.GroupFits
    group: int


class _Models(Mapping[Any, Any]):
    """Fitted models by key, each made when it is first asked for."""

    def __init__(self, template: Clusterer, places: dict[Any, _Place]) -> None:
        self._template = template
        self._places = places
        self._made: dict[Any, Any] = {}

    def __getitem__(self, key: Any) -> Any:
        if key not in self._made:
            job, fits, group = self._places[key]
            model: Clusterer = type(self._template)()
            model.__dict__.update(self._template.__dict__)  # clone takes longer than the fit
            weights = None if job.groups.weights is None else job.groups.weights[job.batch.span(group)]
            model._keep(model._state(job.batch.table_of(group)._replace(weights=weights), job.setup, fits.get(group)))
            self._made.setdefault(key, model)
        return self._made[key]

    def __contains__(self, key: object) -> bool:
        return key in self._places

    def __iter__(self) -> Iterator[Any]:
        return iter(self._places)

    def __len__(self) -> int:
        return len(self._places)

    def __reduce__(self) -> Any:
        return dict, (list(self.items()),)

    def __repr__(self) -> str:
        return f"<{len(self):,} {type(self._template).__name__} models by key>"


def fit_groups(
    estimator: Any, X: Any, groups: Any = None, *, errors: str = "raise", sample_weight: Any = None
) -> GroupModels:
    """Fit a copy of ``estimator`` to each group of rows, in parallel. Each model equals the same fit done alone.

    Parameters
    ----------
    estimator : any of covey's estimators
        Its ``n_jobs`` and ``verbose`` apply to the whole call.
    X : table, 3-D array, or list or dict of tables
    groups : array-like of shape (n_samples,), column name or list of column names
        For one table: each row's key. Named columns are keys, not features; several give tuples.
    errors : {"raise", "skip"}, default="raise"
        Name the groups that cannot be fitted before any work starts, or leave them out and report them.
    sample_weight : array-like, optional
        One weight per row, in row order or grouped as ``X`` is.

    Examples
    --------
    >>> import covey
    >>> covey.fit_groups(covey.KMeans(2), [[0], [1], [9], [5]], ["a", "a", "a", "b"], errors="skip")
    1 group fitted, 1 skipped; 4 rows
      group 'b': n_clusters=2 is more than the number of rows (n_samples=1)
    """
    template = clone(require_covey(estimator, "fit_groups"))
    strict = check.choice("errors", errors, ("raise", "skip")) == "raise"
    metric = template._metric()
    if groups is None:
        layout = by_table(X, sample_weight, metric, template.n_jobs)
    else:
        layout = by_key(X, groups, sample_weight, metric, template.n_jobs)
    if layout.weights is not None and len(layout.weights) != layout.rows:
        raise ValueError(f"sample_weight has {len(layout.weights)} entries, but there are {layout.rows} rows")
    jobs = [_job(template, layout, batch, is_one_table=groups is not None) for batch in layout.batches]
    failed = dict(layout.errors)

    if strict:
        for job in jobs:
            failed |= _explained(job, _call(template, core.check_groups, job))
        _refuse_any(failed, layout)

    labels = np.full(layout.rows, core.SKIPPED, np.int32)
    places: dict[Any, _Place] = {}
    doubtful = []
    for job in jobs:
        fits = _call(template, core.fit_groups, job)
        labels[job.batch.places] = fits.labels
        places |= {key: _Place(job, fits, group) for group, key in enumerate(job.batch.keys)}
        doubtful += [job.batch.keys[group] for group in fits.doubtful]
        failed |= _explained(job, fits.failures)
    if strict:
        _refuse_any(failed, layout)
    if doubtful:
        message = (
            f"{len(doubtful):,} of {len(layout.keys):,} fits, such as that of group {quoted(doubtful[0])}, found only "
            "noise, too few distinct rows or merged centres, or did not converge. Each model says which."
        )
        warn(message, ConvergenceWarning)
    models = _Models(template, {key: places[key] for key in layout.keys if key not in failed})
    return GroupModels(models, failed, labels)


def _job(template: Clusterer, layout: Layout, batch: Batch, *, is_one_table: bool) -> _Job:
    # A generator as random_state advances, and every group must see it as a fit alone would.
    setup = clone(template)._setup(batch.table)
    weights = None if layout.weights is None else layout.weights[batch.places]
    groups = _Groups(batch.table.matrix, weights, batch.ends.astype(np.intp), batch.places if is_one_table else None)
    return _Job(batch.detached(template._keeps_source), setup, groups)


def _call(template: Clusterer, function: Callable[..., Result], job: _Job) -> Result:
    return template._run(function, job.setup.method, job.batch.table.metric.native, job.groups)


def _explained(job: _Job, failures: list[tuple[int, Exception]]) -> dict[Any, str]:
    return {job.batch.keys[group]: described(error, job.batch.table.names) for group, error in failures}


def _refuse_any(failed: dict[Any, str], layout: Layout) -> None:
    if failed:
        title = f"{len(failed):,} of {len(layout.keys):,} groups cannot be fitted; errors='skip' fits the others"
        raise ValueError("\n".join([title, *reasons(failed)]))
