from collections.abc import Callable, Sequence
from typing import Any, Protocol, Self, TypeAlias, TypedDict, final, type_check_only

import numpy as np
from numpy.typing import NDArray

_Floats: TypeAlias = NDArray[np.floating[Any]]
_Integers: TypeAlias = NDArray[np.integer[Any]]
_Weights: TypeAlias = _Floats | None
# A second table, columns of a precomputed matrix, or the rows themselves.
_Targets: TypeAlias = _Floats | NDArray[np.uint32] | None
_Method: TypeAlias = KMeans | KMedoids | Dbscan | FuzzyCMeans | Som | Hdbscan | Agglomerative
_Failures: TypeAlias = list[tuple[int, Exception]]

__all__ = [
    "PLANE_ROWS",
    "SKIPPED",
    "Agglomerative",
    "AgglomerativeModel",
    "Cells",
    "CondensedTree",
    "Contingency",
    "CoreIndex",
    "Dbscan",
    "DbscanModel",
    "Doubt",
    "Fit",
    "FlawError",
    "FuzzyCMeans",
    "FuzzyModel",
    "Grid",
    "GroupFits",
    "Grouping",
    "Hdbscan",
    "HdbscanModel",
    "Information",
    "KMeans",
    "KMeansModel",
    "KMedoids",
    "KMedoidsModel",
    "Metric",
    "Nearest",
    "Numbering",
    "Runner",
    "Silhouette",
    "Som",
    "SomModel",
    "__version__",
    "answer",
    "cells",
    "check_distances",
    "check_groups",
    "check_rows",
    "check_values",
    "check_weights",
    "cluster_sums",
    "contingency",
    "default_threads",
    "dispersion",
    "fit",
    "fit_blocks",
    "fit_graph",
    "fit_groups",
    "force_shortcut",
    "fuzzy_objective",
    "group_rows",
    "information",
    "instruction_set",
    "k_distances",
    "kmeans_plusplus",
    "memberships",
    "merge_answers",
    "metric_names",
    "nearest",
    "number_rows",
    "pair_counts",
    "pairwise",
    "predict_given",
    "predict_graph",
    "silhouette",
    "silhouette_widths",
    "transposed",
]
__version__: str
PLANE_ROWS: int
SKIPPED: int

@type_check_only
class _Learned(TypedDict):
    rows: int
    lows: _Floats
    highs: _Floats
    means: _Floats
    scatter: _Floats

@type_check_only
class _Blocks(Protocol):
    rows: int
    sample: _Floats
    sample_weights: _Weights
    ask: Callable[[bytes], bytes]

@type_check_only
class _Graph(Protocol):
    starts: _Integers
    neighbors: _Integers
    distances: _Floats
    columns: int

@type_check_only
class _Groups(Protocol):
    matrix: _Floats
    weights: _Weights
    ends: _Integers
    numbers: _Integers | None

@type_check_only
class _Sample(Protocol):
    size: int
    seed: int

@type_check_only
class _Hierarchy(Protocol):
    linkage: _Floats
    cores: _Floats
    weights: _Weights

class FlawError(ValueError):
    table: str
    row: int
    column: int | None
    finding: str
    advice: str

@final
class Agglomerative:
    def __new__(cls, *, rule: str, clusters: int, height: float | None) -> Self: ...
    def cut(self, linkage: _Floats, runner: Runner) -> _Integers: ...

@final
class AgglomerativeModel:
    @property
    def linkage(self) -> _Floats: ...

@final
class CondensedTree:
    @property
    def parents(self) -> _Integers: ...
    @property
    def births(self) -> _Floats: ...
    @property
    def deaths(self) -> _Floats: ...
    @property
    def weights(self) -> _Floats: ...
    @property
    def owners(self) -> _Integers: ...
    @property
    def last_clusters(self) -> _Integers: ...
    @property
    def levels(self) -> _Floats: ...

@final
class Cells:
    @property
    def coordinates(self) -> _Floats: ...
    @property
    def reach(self) -> float: ...

@final
class Contingency:
    @property
    def classes(self) -> _Integers: ...
    @property
    def clusters(self) -> _Integers: ...
    @property
    def rows(self) -> _Integers: ...
    @property
    def columns(self) -> _Integers: ...
    @property
    def counts(self) -> _Floats: ...

@final
class CoreIndex:
    def __new__(cls, metric: Metric, cores: _Floats, labels: _Integers, eps: float, runner: Runner) -> Self: ...
    def predict(self, cores: _Floats, x: _Floats, runner: Runner) -> _Integers: ...

@final
class Dbscan:
    def __new__(cls, *, eps: float, min_samples: int, algorithm: str) -> Self: ...
    @property
    def eps(self) -> float: ...
    @property
    def min_samples(self) -> int: ...

@final
class DbscanModel:
    @property
    def cores(self) -> _Integers: ...
    @property
    def clusters(self) -> int: ...

@final
class Doubt:
    @property
    def message(self) -> str: ...

@final
class Fit:
    @property
    def model(self) -> Any: ...
    @property
    def labels(self) -> _Integers: ...
    @property
    def metric(self) -> Metric: ...
    @property
    def doubt(self) -> Doubt | None: ...

@final
class FuzzyCMeans:
    def __new__(
        cls,
        *,
        clusters: int,
        m: float | None,
        start: str | _Floats,
        restarts: int,
        max_steps: int,
        tolerance: float,
        seed: int,
    ) -> Self: ...

@final
class FuzzyModel:
    @property
    def centres(self) -> _Floats: ...
    @property
    def m(self) -> float: ...
    @property
    def objective(self) -> float: ...
    @property
    def partition_coefficient(self) -> float: ...
    @property
    def steps(self) -> int: ...

@final
class Grid:
    def __new__(cls, rows: int, columns: int, hexagonal: bool, toroidal: bool) -> Self: ...
    def positions(self) -> _Floats: ...
    def u_matrix(self, metric: Metric, nodes: _Floats, runner: Runner) -> _Floats: ...
    def topographic_error(self, metric: Metric, x: _Floats, nodes: _Floats, runner: Runner) -> float: ...

@final
class GroupFits:
    @property
    def labels(self) -> _Integers: ...
    @property
    def failures(self) -> _Failures: ...
    @property
    def doubtful(self) -> list[int]: ...
    def get(self, group: int) -> Fit: ...

@final
class Grouping:
    @property
    def order(self) -> _Integers: ...
    @property
    def ends(self) -> _Integers: ...

@final
class Hdbscan:
    def __new__(
        cls, *, min_samples: int, min_size: int, max_size: int | None, leaves: bool, epsilon: float, allows_root: bool
    ) -> Self: ...
    def recut(self, metric: Metric, tree: _Hierarchy, runner: Runner) -> Fit: ...
    def condense(self, tree: _Hierarchy, runner: Runner) -> CondensedTree: ...

@final
class HdbscanModel:
    @property
    def linkage(self) -> _Floats: ...
    @property
    def cores(self) -> _Floats: ...
    @property
    def probabilities(self) -> _Floats: ...
    @property
    def outlier_scores(self) -> _Floats: ...
    @property
    def reaches(self) -> _Floats: ...

@final
class Information:
    @property
    def mutual(self) -> float: ...
    @property
    def entropies(self) -> list[float]: ...
    @property
    def by_chance(self) -> float: ...

@final
class KMeans:
    def __new__(
        cls,
        *,
        clusters: int,
        start: str | _Floats,
        restarts: int,
        max_steps: int,
        tolerance: float,
        refine: bool,
        seed: int,
    ) -> Self: ...

@final
class KMeansModel:
    @property
    def centres(self) -> _Floats: ...
    @property
    def inertia(self) -> float: ...
    @property
    def steps(self) -> int: ...

@final
class KMedoids:
    def __new__(
        cls, *, clusters: int, search: str, start: str | list[int], restarts: int, max_steps: int, seed: int
    ) -> Self: ...

@final
class KMedoidsModel:
    @property
    def medoids(self) -> _Integers: ...
    @property
    def inertia(self) -> float: ...
    @property
    def steps(self) -> int: ...

@final
class Metric:
    def __new__(
        cls,
        metric: str | Callable[..., float],
        *,
        p: float | None = None,
        w: _Floats | None = None,
        V: _Floats | None = None,
        VI: _Floats | None = None,
        kinds: list[str] | None = None,
        learned: Sequence[_Learned | None] | None = None,
    ) -> Self: ...
    def keywords(self) -> dict[str, Any]: ...
    def __getnewargs_ex__(self) -> tuple[tuple[Any], dict[str, Any]]: ...
    def summarize(self, x: _Floats, runner: Runner) -> _Learned | None: ...
    @property
    def name(self) -> str | Callable[..., float]: ...
    @property
    def must_learn(self) -> bool: ...
    @property
    def takes_distances(self) -> bool: ...
    @property
    def takes_places(self) -> bool: ...
    @property
    def takes_directions(self) -> bool: ...
    @property
    def takes_power(self) -> bool: ...
    @property
    def takes_mixed_columns(self) -> bool: ...
    @property
    def has_coordinates(self) -> bool: ...
    @property
    def allows_centres(self) -> bool: ...
    @property
    def allows_cells(self) -> bool: ...
    @property
    def allows_gaps(self) -> bool: ...
    @property
    def allows_categories(self) -> bool: ...
    @property
    def allows_rounded_integers(self) -> bool: ...

@final
class Nearest:
    @property
    def labels(self) -> _Integers: ...
    @property
    def values(self) -> _Floats: ...

@final
class Numbering:
    @property
    def codes(self) -> _Integers: ...
    @property
    def firsts(self) -> _Integers: ...

@final
class Runner:
    def __new__(cls, n_jobs: int | None = None, show: Callable[[str, int, int], None] | None = None) -> Self: ...

@final
class Silhouette:
    @property
    def rows(self) -> _Integers | None: ...
    @property
    def widths(self) -> _Floats: ...
    @property
    def a(self) -> _Floats: ...
    @property
    def b(self) -> _Floats: ...
    @property
    def neighbors(self) -> _Integers: ...
    @property
    def classes(self) -> _Integers: ...
    @property
    def sizes(self) -> _Integers: ...
    @property
    def scores(self) -> _Floats: ...

@final
class Som:
    def __new__(
        cls,
        *,
        grid: Grid,
        online: bool,
        epochs: int,
        sigma: list[float] | None,
        learning_rate: float,
        neighborhood: str,
        start: str | _Floats,
        clusters: int | None,
        seed: int,
    ) -> Self: ...

@final
class SomModel:
    @property
    def nodes(self) -> _Floats: ...
    @property
    def node_labels(self) -> _Integers: ...

def answer(question: bytes, metric: Metric, x: _Floats, weights: _Weights, first: int, runner: Runner) -> bytes: ...
def cells(metric: Metric, x: _Floats, radius: float, runner: Runner) -> Cells: ...
def check_distances(x: _Floats, square: bool, runner: Runner) -> bool: ...
def check_groups(method: _Method, metric: Metric, groups: _Groups, runner: Runner) -> _Failures: ...
def check_rows(metric: Metric, x: _Floats, y: _Targets, runner: Runner) -> None: ...
def check_values(x: _Floats, runner: Runner) -> None: ...
def check_weights(sample_weight: _Weights, rows: int) -> None: ...
def cluster_sums(
    metric: Metric, x: _Floats, codes: _Integers, queries: _Integers, regions: _Integers, runner: Runner
) -> _Floats: ...
def contingency(truth: _Integers, found: _Integers, weights: _Weights, runner: Runner) -> Contingency: ...
def default_threads() -> int: ...
def dispersion(score: str, x: _Floats, labels: _Integers, noise: list[int], runner: Runner) -> float: ...
def fit(method: _Method, metric: Metric, x: _Floats, weights: _Weights, runner: Runner) -> Fit: ...
def fit_blocks(method: _Method, metric: Metric, data: _Blocks, runner: Runner) -> Fit: ...
def fit_graph(method: Dbscan, metric: Metric, x: _Graph, weights: _Weights, runner: Runner) -> Fit: ...
def fit_groups(method: _Method, metric: Metric, groups: _Groups, runner: Runner) -> GroupFits: ...
def force_shortcut(name: str, taken: bool | None) -> bool: ...
def fuzzy_objective(
    metric: Metric, x: _Floats, centres: _Floats, weights: _Weights, m: float, runner: Runner
) -> float: ...
def group_rows(keys: _Integers, runner: Runner) -> Grouping: ...
def information(
    truth: _Integers, found: _Integers, weights: _Weights, with_chance: bool, runner: Runner
) -> Information: ...
def instruction_set() -> str: ...
def k_distances(metric: Metric, x: _Floats, k: int, step: int, runner: Runner) -> _Floats: ...
def kmeans_plusplus(
    x: _Floats, weights: _Weights, clusters: int, trials: int | None, seed: int, runner: Runner
) -> _Integers: ...
def memberships(metric: Metric, x: _Floats, centres: _Floats, m: float, runner: Runner) -> _Floats: ...
def merge_answers(answers: list[bytes]) -> bytes: ...
def metric_names() -> list[str]: ...
def nearest(metric: Metric, x: _Floats, y: _Targets, report: str, by_column: bool, runner: Runner) -> Nearest: ...
def number_rows(bytes: NDArray[np.uint8], width: int, runner: Runner) -> Numbering: ...
def pair_counts(truth: _Integers, found: _Integers, weights: _Weights, runner: Runner) -> list[list[int]]: ...
def pairwise(metric: Metric, x: _Floats, y: _Targets, runner: Runner) -> _Floats: ...
def predict_given(
    metric: Metric, x: _Floats, cores: _Targets, labels: _Integers, eps: float, runner: Runner
) -> _Integers: ...
def predict_graph(x: _Graph, labels: _Integers, eps: float, runner: Runner) -> _Integers: ...
def silhouette(
    metric: Metric, x: _Floats, labels: _Integers, noise: list[int], sample: _Sample | None, runner: Runner
) -> Silhouette: ...
def silhouette_widths(sums: _Floats, own: _Integers, sizes: _Floats) -> _Floats: ...
def transposed(x: _Floats, runner: Runner) -> _Floats: ...
