"""Each public call of covey's, beside the same work in other libraries. A peer that is not installed is left out."""

import sys
from contextlib import suppress
from functools import cache, partial
from importlib import import_module
from typing import Any

import numpy as np
from timing import Call

import covey

_CLUSTER = {"covey": "covey", "sklearn": "sklearn.cluster", "sklearnex": "sklearnex.cluster"}
_METRICS = {"covey": "covey.metrics", "sklearn": "sklearn.metrics"}
_OTHERS = ("dbscan", "faiss", "fastersom", "genieclust", "kmedoids", "minisom", "skfuzzy", "xpysom")
for _name in (*_CLUSTER.values(), *_METRICS.values(), *_OTHERS, "scipy.spatial.distance", "sklearn.neighbors"):
    with suppress(ImportError):
        import_module(_name)
covey.KMeans, covey.KMedoids, covey.DBSCAN, covey.FuzzyCMeans, covey.SOM  # noqa: B018
lib = sys.modules
Calls = dict[str, Call]


def _each(modules: dict[str, str], call: Any) -> Calls:
    return {name: partial(call, lib[module]) for name, module in modules.items() if module in lib}


def _rows(X: Any, count: int) -> np.ndarray:
    return np.asarray(X)[np.random.default_rng(0).choice(len(X), count, replace=False)]


def _single(X: Any) -> bool:
    return np.asarray(X).dtype == np.float32


def partition(X: Any, k: int) -> np.ndarray:
    return covey.KMeans(k, init=_rows(X, k), max_iter=3).fit_predict(X)


def kmeans(X: Any, k: int) -> Calls:
    """The default fit."""
    return _each(_CLUSTER, lambda module: float(module.KMeans(k, n_init=1, random_state=0).fit(X).inertia_))


def lloyd(X: Any, k: int, steps: int = 10) -> Calls:
    """The same steps from the same start."""
    start = _rows(X, k)
    calls = _each(
        _CLUSTER, lambda module: float(module.KMeans(k, init=start, n_init=1, max_iter=steps, tol=0).fit(X).inertia_)
    )

    def faiss() -> float:
        model, rows = (
            lib["faiss"].Kmeans(X.shape[1], k, niter=steps, max_points_per_centroid=len(X), min_points_per_centroid=1),
            np.asarray(X),
        )
        model.train(rows, init_centroids=start)
        return float(model.assign(rows)[0].sum())

    return calls | ({"faiss": faiss} if _single(X) else {})


def fitted_kmeans(method: str, X: Any, k: int) -> Calls:
    centres = _rows(X, k)
    twice = (
        np.tile(centres, (2, 1)) if isinstance(X, np.ndarray) else type(X)(np.tile(centres, (2, 1)), columns=X.columns)
    )
    model = cache(lambda module: module.KMeans(k, init=centres, n_init=1, max_iter=1).fit(twice))
    calls = _each(_CLUSTER, lambda module: getattr(model(module), method)(X))
    faiss = {"faiss": lambda: lib["faiss"].knn(np.asarray(X), centres, 1)}
    return calls | (faiss if _single(X) and method == "predict" else {})


def nearest_prototype(kind: str, X: Any, k: int) -> Calls:
    """``predict``, against the fastest ways to find the nearest of the same rows."""
    side = max(round(k**0.5), 2)
    model = covey.KMedoids(k, init="random", max_iter=0) if kind == "KMedoids" else covey.SOM((side, side), n_epochs=2)
    model.fit(X[: 4 * k])
    rows = model.cluster_centers_ if kind == "KMedoids" else model.weights_.reshape(side**2, -1)
    calls = {
        "covey": lambda: model.predict(X),
        "sklearn": lambda: lib["sklearn.metrics"].pairwise_distances_argmin(X, rows),
    }
    return calls | ({"faiss": lambda: lib["faiss"].knn(np.asarray(X), rows, 1)} if _single(X) else {})


def kmedoids(X: Any, k: int, metric: str = "euclidean", method: str = "fasterpam") -> Calls:
    def peer(**options: Any) -> float:
        matrix = lib["sklearn.metrics"].pairwise_distances(np.asarray(X), metric=metric).T  # it walks columns
        return float(getattr(lib["kmedoids"], {"pam": "fastpam1"}.get(method, method))(matrix, k, **options).loss)

    ours = {"covey": lambda: covey.KMedoids(k, metric=metric, method=method, random_state=0).fit(X).inertia_}
    if method == "pam":
        return ours | {"kmedoids": partial(peer, init="build", max_iter=300)}
    return ours | {
        "kmedoids": partial(peer, random_state=0),
        "kmedoids, 1 thread": partial(peer, random_state=0, n_cpu=1),
    }


def _median_eps(X: Any, metric: str = "euclidean") -> float:
    return float(np.median(covey.k_distances(X, 8, metric))) * 1.0001 or 1e-3


def dbscan(X: Any, metric: str = "euclidean", eps: float | None = None) -> Calls:
    """By default with an eps that makes about half the rows core points."""
    eps = eps or _median_eps(X, metric)
    calls = _each(_CLUSTER, lambda module: module.DBSCAN(eps, min_samples=8, metric=metric, n_jobs=-1).fit(X))
    if metric == "euclidean" and 2 <= X.shape[1] <= 20:
        calls = {"dbscan": lambda: lib["dbscan"].DBSCAN(np.ascontiguousarray(X, float), eps=eps, min_samples=8)} | calls
    return calls


def dbscan_predict(X: Any) -> Calls:
    """No peer predicts, so against the search for the nearest core point. Both build their index once."""
    model = covey.DBSCAN(_median_eps(X), min_samples=8).fit(X)
    search = lib["sklearn.neighbors"].NearestNeighbors(n_neighbors=1, n_jobs=-1).fit(model.components_)
    model.predict(X[:1])
    return {"covey": lambda: model.predict(X), "sklearn": lambda: search.kneighbors(np.asarray(X))}


def k_distances(X: Any, metric: str = "euclidean") -> Calls:
    search = lib["sklearn.neighbors"].NearestNeighbors(n_neighbors=8, metric=metric, n_jobs=-1)
    return {"covey": lambda: covey.k_distances(X, 8, metric), "sklearn": lambda: search.fit(X).kneighbors(X)}


def fuzzy(X: Any, k: int, m: float = 2.0, steps: int = 10) -> Calls:
    return {
        "covey": lambda: covey.FuzzyCMeans(k, m=m, init=_rows(X, k), max_iter=steps, tol=0).fit(X),
        "scikit-fuzzy": lambda: lib["skfuzzy"].cmeans(np.asarray(X).T, k, m, 0, steps, seed=0),
    }


def memberships(X: Any, k: int) -> Calls:
    model = covey.FuzzyCMeans(k, m=2, init=_rows(X, k), max_iter=1).fit(X)
    return {
        "covey": lambda: model.predict_proba(X),
        "scikit-fuzzy": lambda: lib["skfuzzy"].cmeans_predict(np.asarray(X).T, model.cluster_centers_, 2, 0, 1),
    }


def som(X: Any, k: int, algorithm: str = "batch", epochs: int = 10) -> Calls:
    side, rows = max(round(k**0.5), 2), np.asarray(X)

    def minisom() -> None:
        model = lib["minisom"].MiniSom(side, side, X.shape[1], sigma=side / 2, random_seed=0)
        model.random_weights_init(rows)
        model.train(rows, epochs * len(X), random_order=True)

    peers = {
        "fastersom": lambda: (
            lib["fastersom"].SOM(side, side, epochs, init="sample", random_state=0, device="cpu").fit(rows)
        ),
        "xpysom": lambda: lib["xpysom"].XPySom(side, side, X.shape[1], random_seed=0).train(rows, epochs),
    }
    ours = {"covey": lambda: covey.SOM((side, side), algorithm=algorithm, n_epochs=epochs, init="random").fit(X)}
    return ours | (peers if algorithm == "batch" else {"minisom": minisom})


def pairwise(X: Any, k: int, metric: str = "euclidean", function: str = "pairwise_distances") -> Calls:
    """All rows against ``k`` of them."""
    Y, options = _rows(X, k), {"p": 3} if metric == "minkowski" else {}
    theirs = {"metric_kwargs": options} if function != "pairwise_distances" else options
    calls = {
        "covey": lambda: getattr(covey.metrics, function)(X, Y, metric=metric, **options),
        "sklearn": lambda: getattr(lib["sklearn.metrics"], function)(X, Y, metric=metric, **theirs),
    }
    if metric != "haversine" and function == "pairwise_distances":
        name = {"manhattan": "cityblock"}.get(metric, metric)
        calls["scipy"] = lambda: lib["scipy.spatial.distance"].cdist(X, Y, name, **options)
    return calls


def silhouette(X: Any, k: int, metric: str = "euclidean") -> Calls:
    labels, options = partition(X, k), {"p": 3} if metric == "minkowski" else {}
    calls = _each(_METRICS, lambda module: module.silhouette_score(X, labels, metric=metric, **options))
    genieclust = {
        "genieclust": lambda: lib["genieclust"].cluster_validity.silhouette_index(np.asarray(X, float), labels)
    }
    return calls | (genieclust if metric == "euclidean" else {})


def dispersion(function: str, X: Any, k: int) -> Calls:
    labels = partition(X, k)
    return _each(_METRICS, lambda module: getattr(module, function)(X, labels))


def agreement(function: str, true: Any, pred: Any) -> Calls:
    calls = _each(_METRICS, lambda module: getattr(module, function)(true, pred))
    if function in ("rand_score", "adjusted_rand_score") and np.asarray(true).dtype.kind == "i":
        calls["genieclust"] = lambda: getattr(lib["genieclust"].compare_partitions, function)(true, pred)
    return calls
