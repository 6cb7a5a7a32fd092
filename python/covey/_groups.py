"""One model for each of many groups."""

import re
import warnings
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from covey import _covey_core as core
from covey import _parameters as check
from covey._arrays import Integers
from covey._base import Clusterer, feature_names, require_covey
from covey._batches import Batch, by_key, by_table
from covey._text import counted

_MAX_NAMED = 5


class _Models(Mapping[Any, Any]):
    """Fitted models by key, each made when it is first asked for."""

    def __init__(self, template: Clusterer, places: dict[Any, tuple[Batch, core.GroupFits, int]]) -> None:
        self._template, self._places = template, places
        self._made: dict[Any, Any] = {}

    def __getitem__(self, key: Any) -> Any:
        if key not in self._made:
            batch, fits, group = self._places[key]
            rows = batch.matrix[batch.span(group)]
            model: Clusterer = type(self._template)()
            model.__dict__.update(self._template.__dict__)  # clone takes longer than the fit
            model._with_columns(rows.shape[1], batch.columns)._keep(rows, fits.get(group, rows))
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


@dataclass(frozen=True, eq=False, repr=False)
class GroupModels:
    """What :func:`fit_groups` found.

    Attributes
    ----------
    models : mapping
        Each fitted group's model. A model is made, and gives its warnings, when it is first asked for.
    errors : dict
        Why each skipped group has no model.
    labels : ndarray of shape (n_samples,)
        Each row's label within its group, in row order; -2 in a skipped group.
    """

    models: Mapping[Any, Any]
    errors: dict[Any, str]
    labels: Integers

    def __repr__(self) -> str:
        title = f"{counted(len(self.models), 'group')} fitted, {len(self.errors):,} skipped; {len(self.labels):,} rows"
        return "\n".join([title, *_reasons(self.errors)])


def _reasons(errors: dict[Any, str]) -> list[str]:
    lines = [f"  group {key!r:.60}: {reason}" for key, reason in list(errors.items())[:_MAX_NAMED]]
    return lines + [f"  ... and {len(errors) - len(lines):,} more"] * (len(errors) > len(lines))


def fit_groups(
    estimator: Any, X: Any, groups: Any = None, *, errors: str = "raise", sample_weight: Any = None
) -> GroupModels:
    """Fit a copy of ``estimator`` to each group of rows, in parallel. Each model equals the same fit done alone.

    Parameters
    ----------
    estimator : KMeans, KMedoids, DBSCAN, FuzzyCMeans or SOM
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
    n_jobs = template.n_jobs
    layout = by_table(X, sample_weight, n_jobs) if groups is None else by_key(X, groups, sample_weight, n_jobs)
    if layout.weights is not None and len(layout.weights) != layout.rows:
        raise ValueError(f"sample_weight has {len(layout.weights)} entries, but there are {layout.rows} rows")
    failed = layout.errors

    def call(function: Callable[..., Any], batch: Batch) -> Any:
        # A generator as random_state advances, and every group must see it as a fit alone would.
        options, metric = clone(template)._options(batch.matrix.shape[1]), template._metric(batch.matrix)
        feature_names(batch.columns)
        weights = None if layout.weights is None else layout.weights[batch.places]
        spans = np.concatenate([[0], batch.ends.repeat(2)[:-1]]).astype(np.intp)
        return template._run(function, (template._method, options, metric, batch.matrix, weights, spans))

    def note(batch: Batch, reasons: list[tuple[int, str]]) -> None:
        for group, reason in reasons:
            rows = range(len(batch.matrix)) if groups is None else batch.places[batch.span(group)]
            failed[batch.keys[group]] = _renumbered(reason, rows, batch.columns)

    def refuse_failures() -> None:
        if strict and failed:
            title = f"{len(failed):,} of {len(layout.keys):,} groups cannot be fitted; errors='skip' fits the others"
            raise ValueError("\n".join([title, *_reasons(failed)]))

    for batch in layout.batches if strict else ():
        note(batch, call(core.check_groups, batch))
    refuse_failures()
    labels, places, doubtful = np.full(layout.rows, core.SKIPPED, np.int32), {}, []
    for batch in layout.batches:
        fits, labels[batch.places], reasons, doubts = call(core.fit_groups, batch)
        doubtful += [batch.keys[group] for group in doubts]
        places.update({key: (batch, fits, group) for group, key in enumerate(batch.keys)})
        note(batch, reasons)
    refuse_failures()
    if doubtful:
        message = (
            f"{len(doubtful):,} of {len(layout.keys):,} fits, such as that of group {doubtful[0]!r:.60}, found only "
            "noise, too few distinct rows or merged centres, or did not converge. Each model says which."
        )
        warnings.warn(message, ConvergenceWarning, stacklevel=2)
    return GroupModels(
        _Models(template, {key: places[key] for key in layout.keys if key not in failed}), failed, labels
    )


def _renumbered(message: str, rows: Any, columns: list[Any] | None) -> str:
    """A message about some ``rows`` of a table, with the row number and column name that the whole table has."""
    message = re.sub(r"(?<=in row )\d+", lambda found: str(rows[int(found[0])]), message, count=1)
    if columns is None:
        return message
    return re.sub(r"(?<=\d, column )\d+", lambda found: repr(columns[int(found[0])]), message, count=1)
