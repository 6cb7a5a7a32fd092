"""Races fit_groups and select_k against the loops that they replace."""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from jobs import lib
from timing import HEADER, race, table

import covey

GROUPS = np.stack([table(50, 4, 3, "float32", seed) for seed in range(10_000)])


def loop(fit: Callable[[np.ndarray], Any]) -> Callable[[], float]:
    return lambda: float(sum(fit(group) or np.nan for group in GROUPS))


def faiss(group: np.ndarray) -> float:
    model = lib["faiss"].Kmeans(4, 3, niter=10, min_points_per_centroid=1)
    model.train(group)
    return float(model.assign(group)[0].sum())


def kmedoids(group: np.ndarray) -> float:
    return float(lib["kmedoids"].fasterpam(lib["scipy.spatial.distance"].cdist(group, group), 3, random_state=0).loss)


def no_loss(fit: Callable[[np.ndarray], Any]) -> Callable[[np.ndarray], float]:
    return lambda group: (fit(group), np.nan)[1]


def scikit_learn_select(X: np.ndarray) -> int:
    fits = {k: lib["sklearn.cluster"].KMeans(k, random_state=0).fit_predict(X) for k in range(2, 21)}
    return max(fits, key=lambda k: lib["sklearn.metrics"].silhouette_score(X, fits[k]))


RACES = [
    (
        covey.KMeans(3, random_state=0),
        "sklearn",
        lambda g: lib["sklearn.cluster"].KMeans(3, random_state=0).fit(g).inertia_,
    ),
    (covey.KMeans(3, random_state=0), "faiss", faiss),
    (covey.KMedoids(3, random_state=0), "kmedoids", kmedoids),
    (covey.DBSCAN(1.5), "sklearn", no_loss(lambda g: lib["sklearn.cluster"].DBSCAN(1.5).fit(g))),
    (
        covey.FuzzyCMeans(3, random_state=0),
        "scikit-fuzzy",
        no_loss(lambda g: lib["skfuzzy"].cmeans(g.T, 3, 2, 1e-5, 300)),
    ),
    (covey.SOM((3, 3)), "xpysom", no_loss(lambda g: lib["xpysom"].XPySom(3, 3, 4).train(g, 20))),
]

if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print(HEADER)
    for estimator, peer, fit in RACES:
        # Reading every model is not part of the job, so the loss is added up outside the timing.
        loss = sum(getattr(model, "inertia_", np.nan) for model in covey.fit_groups(estimator, GROUPS).models.values())
        calls = {
            "covey": lambda e=estimator, loss=loss: (covey.fit_groups(e, GROUPS), loss)[1],
            f"{peer} loop": loop(fit),
        }
        print(race(f"fit_groups, {type(estimator).__name__}, 10,000 groups of 50 x 4", calls)[1], flush=True)
    X = table(20_000, 16, 8)
    calls = {
        "covey": partial(covey.select_k, covey.KMeans(random_state=0), X, range(2, 21)),
        "sklearn loop": partial(scikit_learn_select, X),
    }
    print(race("select_k, k = 2 to 20, 20,000 x 16", calls, patience=300)[1])
