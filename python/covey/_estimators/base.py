"""What all estimators share: scikit-learn's protocol, and the steps of a fit."""

from collections.abc import Callable, Mapping
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.exceptions import ConvergenceWarning, NotFittedError

from covey import _covey_core as core
from covey._estimators.state import Part, check_state
from covey._input.frames import Frame, index_of, names_of, opened
from covey._input.metric import Metric, MetricLike, known_metric, read_metric
from covey._input.mixed import limited_to
from covey._input.numbers import read_weights
from covey._input.pairing import all_text, check_column_order, check_feature_names, check_indexes, spelled
from covey._input.tables import Table, read_rows, read_table
from covey._runtime import Result, run, warn
from covey._text import quoted
from covey._types import Floats, Integers, Weights


class Setup(NamedTuple):
    """An estimator's checked parameters, as they were when its fit began."""

    # One of the core's methods.
    method: Any
    # The fitted attributes that follow from the parameters alone.
    state: Mapping[str, Any] = {}


class Clusterer(ClusterMixin, BaseEstimator):
    """A fit reads its input, runs the core, builds all fitted attributes, and then sets them at once."""

    metric: MetricLike
    metric_params: Mapping[str, Any] | None
    n_jobs: int | None
    verbose: bool
    labels_: Integers
    n_features_in_: int
    _fitted_metric: Metric

    # A change to any class's parts needs a new format version.
    _parts: ClassVar[dict[str, Part]] = {
        "n_features_in_": Part(int, counts="columns", least=1),
        "_fitted_metric": Part(Metric),
        "feature_names_in_": Part("O", ("columns",), optional=True),
        # Column names that are not all strings, as text.
        "_other_names": Part("O", ("columns",), optional=True),
    }
    # Whether a model keeps some of the user's own rows.
    _keeps_source: ClassVar[bool] = False

    def _metric(self) -> Metric:
        return read_metric(self.metric, self.metric_params, getattr(self, "p", None))

    def _setup(self, table: Table) -> Setup:
        """Checks the other parameters. Only the table's columns matter."""
        raise NotImplementedError

    def _model_state(self, table: Table, setup: Setup, fit: core.Fit) -> dict[str, Any]:
        """The fitted attributes that are particular to the method."""
        raise NotImplementedError

    def _kept_rows(self, state: Mapping[str, Any]) -> Floats:
        """What new rows are measured against."""
        raise NotImplementedError

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Cluster the rows of ``X``. If the fit fails or is interrupted, the model stays as it was.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            float32 stays float32; other numbers become float64. Text and gaps need a metric that takes them.
        y : ignored
        sample_weight : array-like of shape (n_samples,), optional
            How much each row counts; not negative.
        """
        table = read_rows(X, self._metric(), self.n_jobs)
        weights = weights_for(table, sample_weight)
        setup, fit = self._fit(table, weights)
        return self._keep(self._state(table._replace(weights=weights), setup, fit))

    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None) -> Integers:
        """Fit, and return ``labels_``."""
        return self.fit(X, sample_weight=sample_weight).labels_

    def _fit(self, table: Table, weights: Weights) -> tuple[Setup, core.Fit]:
        setup = self._setup(table)
        return setup, self._run(core.fit, setup.method, table.metric.native, table.matrix, weights, names=table.names)

    def _state(self, table: Table, setup: Setup, fit: core.Fit) -> dict[str, Any]:
        """All fitted attributes. Warns of a doubtful fit."""
        return self._completed(self._model_state(table, setup, fit), table, setup, fit)

    def _completed(self, model_state: Mapping[str, Any], table: Table, setup: Setup, fit: core.Fit) -> dict[str, Any]:
        state = {"labels_": fit.labels, **setup.state, **model_state}
        state |= self._input_state(table, fit.metric, state)
        if fit.doubt is not None:
            self._warn(table, setup, fit.doubt)
        return state

    def _input_state(self, table: Table, learned: core.Metric, state: Mapping[str, Any]) -> dict[str, Any]:
        codings = table.metric.codings and limited_to(table.metric.codings, self._kept_rows(state))
        found = {"n_features_in_": table.matrix.shape[1], "_fitted_metric": Metric(learned, codings=codings)}
        if table.names is not None:
            found["feature_names_in_" if all_text(table.names) else "_other_names"] = np.array(
                spelled(table.names), "O"
            )
        return found

    def _warn(self, table: Table, setup: Setup, doubt: core.Doubt) -> None:
        warn(doubt.message, ConvergenceWarning)

    def _keep(self, state: Mapping[str, Any]) -> Self:
        others = {name: value for name, value in self.__dict__.items() if name not in self._parts}
        # One assignment, which no Ctrl-C can split.
        self.__dict__ = {**others, **state}
        return self

    def _check_state(self, state: Mapping[str, Any], sizes: dict[str, int]) -> None:
        """For attributes that were read from a file."""
        check_state(self._parts, state, sizes)
        metric, rows = state["_fitted_metric"], self._kept_rows(state)
        kinds = metric.codings and [coding.kind for coding in metric.codings]
        if metric.native.must_learn or kinds != metric.native.keywords().get("kinds"):
            raise ValueError("the metric lacks what it learned")
        if metric.native.takes_distances:
            if sizes.get("rows", sizes["columns"]) != sizes["columns"]:
                raise ValueError("the matrix of distances was not square")
        elif rows.shape[1] != sizes["columns"]:
            raise ValueError(f"the model's rows have {rows.shape[1]} columns, not {sizes['columns']}")
        elif len(rows):
            run(core.check_rows, metric.native, read_table(rows).matrix, None)

    def _require_fitted(self) -> None:
        if "n_features_in_" not in self.__dict__:
            raise NotFittedError(f"This {type(self).__name__} instance is not fitted yet; call fit first.")

    def _new_rows(self, X: Any, *, by_column: bool = False) -> Table:
        """Rows for a fitted model. Their column names are checked before their values."""
        self._require_fitted()
        X = opened(X)
        if isinstance(X, Frame) or "feature_names_in_" in self.__dict__:
            self._check_names(names_of(X))
        table = read_table(X, self._fitted_metric, self.n_jobs, by_column=by_column)
        self._check_width(table.matrix.shape[1])
        return table

    def _check_names(self, names: list[Any] | None) -> None:
        features = self.__dict__.get("feature_names_in_")
        if features is not None and names == features.tolist():
            return
        fitted = self.__dict__.get("_other_names", features)
        if features is None or not all_text(names):
            check_column_order("the training data", None if fitted is None else fitted.tolist(), "X", names)
        # One column may hold embeddings, which have no names.
        if names is None or len(names) > 1 or self.n_features_in_ == 1 or features is not None:
            check_feature_names(type(self).__name__, None if features is None else features.tolist(), names)

    def _check_width(self, columns: int) -> None:
        if columns != self.n_features_in_:
            raise ValueError(
                f"X has {columns} features, but {type(self).__name__} is expecting {self.n_features_in_} features as "
                "input."
            )

    def _run(self, function: Callable[..., Result], *arguments: Any, names: list[Any] | None = None) -> Result:
        return run(function, *arguments, n_jobs=self.n_jobs, verbose=self.verbose, names=names)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        if (metric := known_metric(self.metric)) is not None:
            tags.input_tags.pairwise = metric.native.takes_distances
            tags.input_tags.positive_only = metric.native.takes_distances
            tags.input_tags.allow_nan = metric.native.allows_gaps
            tags.input_tags.string = metric.native.takes_mixed_columns
        return tags


def weights_for(table: Table, sample_weight: Any) -> Weights:
    if sample_weight is None:
        return None
    sample_weight = opened(sample_weight)
    check_indexes(X=table.index, sample_weight=index_of(sample_weight))
    return read_weights(sample_weight, len(table.matrix))


def require_covey(estimator: Any, function: str) -> Clusterer:
    if not isinstance(estimator, Clusterer):
        raise TypeError(f"{function} takes one of covey's estimators, got {quoted(estimator)}")
    return estimator
