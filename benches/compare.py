"""Races one typical job of each kind against the installed peers: compare.py [PATTERN]"""

import sys

import jobs
import numpy as np
from sklearn.datasets import load_sample_image
from timing import HEADER, race, table

PIXELS = load_sample_image("china.jpg").reshape(-1, 3).astype(np.float32)
LABELS = np.random.default_rng(0).integers(100, size=(2, 10**7))
JOBS = {
    "KMeans(64), a photo's 273,280 pixels": lambda: jobs.kmeans(PIXELS, 64),
    "KMeans(100), 200,000 x 32 float32": lambda: jobs.kmeans(table(200_000, 32, 60, "float32"), 100),
    "KMeans(500), 30 steps, 300,000 x 2": lambda: jobs.lloyd(table(300_000, 2, 100), 500, 30),
    "KMeans(1024), 10 steps, 100,000 x 384 float32": lambda: jobs.lloyd(table(10**5, 384, 300, "float32"), 1024),
    "KMeans(64).predict, 1,000,000 x 16": lambda: jobs.fitted_kmeans("predict", table(10**6, 16, 40), 64),
    "KMedoids(25), 15,000 x 16 float32": lambda: jobs.kmedoids(table(15_000, 16, 25, "float32"), 25),
    "KMedoids(20, method='pam'), 5,000 x 8": lambda: jobs.kmedoids(table(5000, 8, 20), 20, method="pam"),
    "DBSCAN, 1,000,000 x 3": lambda: jobs.dbscan(table(10**6, 3, 30)),
    "DBSCAN, 20,000 x 100 float32": lambda: jobs.dbscan(table(20_000, 100, 30, "float32")),
    "FuzzyCMeans(8), 20 steps, the photo": lambda: jobs.fuzzy(PIXELS.astype(float), 8, steps=20),
    "SOM((20, 20)), 10 epochs, 20,000 x 16 float32": lambda: jobs.som(table(20_000, 16, 25, "float32"), 400),
    "SOM((20, 20)), online, 2 epochs, the same": lambda: jobs.som(table(20_000, 16, 25, "float32"), 400, "online", 2),
    "silhouette_score, 20,000 x 16, 25 clusters": lambda: jobs.silhouette(table(20_000, 16, 25), 25),
    "silhouette_score, cosine, 20,000 x 128": lambda: jobs.silhouette(table(20_000, 128, 20), 20, "cosine"),
    "adjusted_rand_score, 10,000,000 labels": lambda: jobs.agreement("adjusted_rand_score", *LABELS),
    "confusion_matrix, 10,000,000 labels": lambda: jobs.agreement("confusion_matrix", *LABELS),
    "pairwise_distances, 6,000 x 6,000, 8 columns": lambda: jobs.pairwise(table(6000, 8, 20), 6000),
    "pairwise_distances, cosine, 5,000 x 5,000, 784 columns, float32": lambda: jobs.pairwise(
        table(5000, 784, 20, "float32"), 5000, "cosine"
    ),
}

if __name__ == "__main__":
    print(HEADER)
    for name, calls in JOBS.items():
        if "".join(sys.argv[1:]) in name:
            print(race(name, calls(), budget=0.7, patience=60)[1], flush=True)
