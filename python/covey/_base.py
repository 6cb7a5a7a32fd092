"""What all estimators share: scikit-learn's protocol, input handling and calls into the core."""

import warnings
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.utils.validation import validate_data

from covey import _covey_core as core
from covey._arrays import Floats, Integers, as_matrix, as_weights
from covey._frames import column_labels
from covey._parameters import Metric, named_metric
from covey._runtime import Result, run
from covey._space import bind_metric


class Clusterer(ClusterMixin, BaseEstimator):
    """A fit has three parts: check the parameters, run the core, and keep what it returns."""

    n_jobs: int | None
    verbose: bool
    labels_: Integers
    n_features_in_: int

    _method: str  # its name in the core

    def _metric(self, X: Floats) -> Any:
        """The checked metric, as the core takes it."""
        raise NotImplementedError

    def _options(self, columns: int) -> Any:
        """The other checked parameters."""
        raise NotImplementedError

    def _check_room(self, X: Floats) -> None:
        """Raise ``MemoryError`` before the work if its result cannot fit."""

    def _keep(self, X: Floats, result: Any) -> None:
        """Set the fitted attributes from the core's result."""
        raise NotImplementedError

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Cluster the rows of ``X``.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Numbers without missing values. float32 stays float32; all else becomes float64.
        y : ignored
        sample_weight : array-like of shape (n_samples,), optional
            How much each row counts; not negative.
        """
        matrix = as_matrix(X, n_jobs=self.n_jobs)
        weights = as_weights(sample_weight, len(matrix))
        options, metric = self._options(matrix.shape[1]), self._metric(matrix)
        names = None if X is matrix else feature_names(column_labels(X))
        self._check_room(matrix)
        result = self._run(core.fit, self._method, options, metric, matrix, weights)
        self._with_columns(matrix.shape[1], names)._keep(matrix, result)
        return self

    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None) -> Integers:
        """Fit, and return ``labels_``."""
        return self.fit(X, sample_weight=sample_weight).labels_

    def _with_columns(self, width: int, labels: list[Any] | None) -> Self:
        self.n_features_in_ = width
        self.__dict__.pop("feature_names_in_", None)
        if names := feature_names(labels):
            self.feature_names_in_ = np.array(names, object)
        return self

    def _require_fitted(self) -> None:
        if not hasattr(self, "n_features_in_"):
            raise NotFittedError(f"This {type(self).__name__} instance is not fitted yet; call fit first.")

    def _new_rows(self, X: Any, *, by_column: bool = False) -> Floats:
        """Rows for a fitted model, with their columns checked against the training data's."""
        self._require_fitted()
        matrix = as_matrix(X, n_jobs=self.n_jobs, by_column=by_column)
        names = None if X is matrix else feature_names(column_labels(X))
        fitted_names = self.feature_names_in_.tolist() if hasattr(self, "feature_names_in_") else None
        if names != fitted_names or matrix.shape[1] != self.n_features_in_:
            validate_data(self, X, skip_check_array=True, reset=False)  # slow, and so asked only to say what differs
        return matrix

    def _run(self, function: Callable[..., Result], *arguments: Any) -> Result:
        return run(function, *arguments, n_jobs=self.n_jobs, verbose=self.verbose)


class PrototypeClusterer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Clusterer):
    """A model that gives each row the nearest of its prototypes: centres, medoids or map nodes."""

    cluster_centers_: Floats
    _fitted_metric: Any

    @property
    def _prototypes(self) -> Floats:
        return self.cluster_centers_

    @property
    def _n_features_out(self) -> int:
        return len(self._prototypes)

    def _nearest(self, X: Any, *, measured: bool, metric: Any = None) -> tuple[Integers, Floats]:
        self._require_fitted()
        metric = metric or self._fitted_metric
        # Euclidean distances are planned from all values at once.
        rows = self._new_rows(X, by_column=not (measured and metric[0] in ("euclidean", "minkowski")))
        arguments = as_matrix(self._prototypes), metric, measured
        if not rows.flags.c_contiguous:
            with suppress(ValueError):  # it would speak of one block, and not name the column
                return self._run(core.nearest, rows.T, *arguments, True)
            rows = self._new_rows(X)
        return self._run(core.nearest, rows, *arguments, False)

    def _distances(self, X: Any) -> Floats:
        return self._run(core.pairwise, self._new_rows(X), as_matrix(self._prototypes), self._fitted_metric)

    def predict(self, X: Any) -> Integers:
        """The nearest cluster of each row. Ties go to the lowest label."""
        return self._nearest(X, measured=False)[0]

    def transform(self, X: Any) -> Floats:
        """The distance from each row to each centre, of shape (n_samples, n_centres)."""
        return self._distances(X)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


class DistanceInputMixin:
    """For methods that need only distances, and so take any metric, a function or a precomputed matrix."""

    metric: Metric
    p: float
    _fitted_metric: Any

    def _metric(self, X: Floats) -> Any:
        return bind_metric(self.metric, self.p, X)

    def _keep_metric(self) -> None:
        self._fitted_metric = self.metric if callable(self.metric) else named_metric(self.metric, self.p)

    @property
    def _has_given_distances(self) -> bool:
        """Whether the fitted metric is a function or a matrix, which the core cannot apply to new rows."""
        self._require_fitted()  # type: ignore[attr-defined]
        return callable(self._fitted_metric) or self._fitted_metric[0] == "precomputed"

    @property
    def _is_precomputed(self) -> bool:
        return isinstance(self.metric, str) and self.metric == "precomputed"

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()  # type: ignore[misc]
        tags.input_tags.pairwise = tags.input_tags.positive_only = self._is_precomputed
        return tags


def feature_names(labels: list[Any] | None) -> list[str] | None:
    """Like scikit-learn, only names that are all strings count."""
    strings = {issubclass(kind, str) for kind in set(map(type, labels or ()))}
    if len(strings) > 1:
        raise TypeError("some column names are strings and some are not; use X.columns = X.columns.astype(str)")
    return labels if strings == {True} else None


def weighted_sum(values: Floats, sample_weight: Any) -> float:
    weights = as_weights(sample_weight, len(values))
    core.check_weights(weights, len(values))
    return float(values.sum() if weights is None else (values * weights).sum())


def warn_of_too_few_rows(found: int, wanted: int, cause: str = "X has too few distinct rows with weight") -> None:
    message = f"Only {found} of n_clusters={wanted} clusters differ, because {cause}."
    warnings.warn(message, ConvergenceWarning, stacklevel=4)


def require_covey(estimator: Any, function: str) -> Clusterer:
    if not isinstance(estimator, Clusterer):
        raise TypeError(
            f"{function} takes a KMeans, KMedoids, DBSCAN, FuzzyCMeans or SOM of covey's, got {estimator!r}"
        )
    return estimator
