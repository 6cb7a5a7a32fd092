import numpy as np
import pandas as pd
import pytest
import sklearn.cluster
from oracles import ESTIMATORS, blobs, distances
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.mixture import GaussianMixture
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from covey import DBSCAN, KMeans, KMedoids, compare, metrics, select_k

X, Y = blobs(400, 5, 4)


@pytest.mark.parametrize(
    "estimator",
    [
        *(make() for name, make in ESTIMATORS.items() if name != "DBSCAN"),
        sklearn.cluster.AgglomerativeClustering(),
        GaussianMixture(random_state=0),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_the_true_k_wins(estimator):
    result = select_k(estimator, X, np.arange(1, 7), Y)
    assert result.best == 4
    assert result.lines[4].ari == 1
    assert result.scores[3] == metrics.silhouette_score(X, result.models[3].fit_predict(X))
    assert "k=1: No score: there is one cluster" in repr(result)


def test_every_column_of_the_table():
    models = {"dense": DBSCAN(1.2), "means": KMeans(3, random_state=0), "none": DBSCAN(1e-6), "many": KMeans(401)}
    result = compare(models, X, labels_true=Y.astype(str))
    table, labels = result.to_frame(), result.models["dense"].labels_
    report = metrics.silhouette(X, labels)
    expected = [
        len(report.clusters),
        report.score,
        min(report.cluster_scores),
        min(report.cluster_sizes),
        report.coverage,
    ]
    assert table.loc["dense"].tolist()[:5] == expected
    assert table.ari["dense"] == metrics.adjusted_rand_score(Y, labels)
    assert table.inertia["means"] == result.models["means"].inertia_
    assert table.seconds["means"] > 0
    assert "all rows are noise" in table.note["none"]
    assert "Try eps" in table.note["none"]
    assert "n_clusters=401" in table.note["many"]
    assert list(result.models) == ["dense", "means", "none"]
    assert not hasattr(models["means"], "labels_")


def test_the_repr_warns_of_ties_and_of_no_structure():
    shown = repr(select_k(KMeans(random_state=0), np.random.default_rng(0).random((500, 20)), [4, 5]))
    assert "nearly tied" in shown
    assert "No candidate shows real structure" in shown
    clear = repr(select_k(KMeans(random_state=0), X, [2, 4]))
    assert "tied" not in clear
    assert "No candidate" not in clear
    assert compare({"one": KMeans(1)}, X).best is None


def test_candidates_are_scored_in_their_own_space():
    result = select_k(KMedoids(metric="precomputed", random_state=0), distances(X, X, "manhattan"), [3])
    assert result.scores == pytest.approx(select_k(KMedoids(metric="l1", random_state=0), X, [3]).scores)
    stretched = pd.DataFrame(np.c_[X, 1e4 * np.random.default_rng(0).random(len(X))])
    assert select_k(make_pipeline(StandardScaler(), KMeans(random_state=0)), stretched, range(2, 7)).best == 4


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: select_k(DBSCAN(), X, [2]), "no n_clusters"),
        (lambda: select_k(KMeans(), X, 5), "ks must list"),
        (lambda: select_k(KMeans(), X, []), "no candidates"),
        (lambda: select_k(KMeans(tol=-1), X, [2, 3]), "tol must"),
        (lambda: select_k(KMeans(), X * np.nan, [2]), "^X contains NaN"),
        (lambda: compare([KMeans()], X), "dict"),
        (lambda: compare({"a": KMeans}, X), "clusterer"),
        (lambda: compare({"a": KMeans()}, X, Y[1:]), "lengths"),
        (lambda: compare({"a": KMeans(), "b": DBSCAN(metric="precomputed")}, X), "precomputed"),
    ],
)
def test_bad_calls(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call()


def test_candidates_whose_space_covey_cannot_measure():
    texts = ["red fox", "red hen", "blue sea", "blue sky"]
    sparse = select_k(make_pipeline(TfidfVectorizer(), sklearn.cluster.KMeans()), texts, [2])
    assert "sparse" in sparse.lines[2].note
    graph = sklearn.cluster.SpectralClustering(2, affinity="precomputed")
    assert "affinities" in compare({"graph": graph}, 1 / (1 + distances(X, X))).lines["graph"].note
    assert compare({"a": sklearn.cluster.DBSCAN(metric="canberra"), "b": KMeans(4)}, X).best == "b"


def test_all_candidates_are_judged_on_one_sample():
    scores = compare(dict.fromkeys("ab", KMeans(3, random_state=0)), X, sample_size=20).scores
    assert scores["a"] == scores["b"]
