"""Segment a table of wines with all five methods, judge them, and draw the results to segments.png."""

import matplotlib.pyplot as plt
from sklearn.datasets import load_wine
from sklearn.preprocessing import StandardScaler

import covey

wine = load_wine(as_frame=True)
X = StandardScaler().set_output(transform="pandas").fit_transform(wine.data)
cultivars = wine.target.map({0: "first", 1: "second", 2: "third"})

choice = covey.select_k(covey.KMeans(random_state=0), X, range(2, 9))
print(choice, end="\n\n")

k = choice.best
comparison = covey.compare(
    {
        "k-means": covey.KMeans(k, random_state=0),
        "k-medoids": covey.KMedoids(k, random_state=0),
        "DBSCAN": covey.DBSCAN(2.3, min_samples=12),
        "fuzzy": covey.FuzzyCMeans(k, random_state=0),
        "map": covey.SOM((8, 10), n_clusters=k, topology="hexagonal", random_state=0),
    },
    X,
    labels_true=cultivars,
)
print(comparison, end="\n\n")

best = comparison.models[comparison.best]
matching = covey.metrics.match_clusters(cultivars, best.labels_)
print(matching)

figure, axes = plt.subplots(2, 3, figsize=(15, 7.5), layout="constrained")
choice.plot(axes[0, 0])
covey.plot.clusters(X, best, ax=axes[0, 1])
covey.plot.silhouette(X, best.labels_, ax=axes[0, 2])
matching.plot(axes[1, 0])
covey.plot.memberships(X, comparison.models["fuzzy"], ax=axes[1, 1])
covey.plot.som_u_matrix(comparison.models["map"], ax=axes[1, 2])
figure.savefig("segments.png", dpi=80)
