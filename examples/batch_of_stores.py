"""Segment the simulated customers of 2,000 stores in one call, and keep one store's model."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import covey

rng = np.random.default_rng(0)
sizes = np.ceil(rng.lognormal(4, 1.3, 2000)).astype(int)
habits = rng.integers(3, size=sizes.sum())
customers = pd.DataFrame(
    {
        "store": np.repeat([f"store {number:04}" for number in range(len(sizes))], sizes),
        "visits": rng.normal(np.array([2, 8, 5])[habits]),
        "basket": rng.normal(np.array([3, 2, 9])[habits]),
    }
)

result = covey.fit_groups(covey.KMeans(3, random_state=0), customers, "store", errors="skip")
print(result)
customers["segment"] = result.labels

largest = customers["store"].value_counts().idxmax()
with tempfile.TemporaryDirectory() as folder:
    covey.save(result.models[largest], Path(folder) / "model.covey")
    model = covey.load(Path(folder) / "model.covey")
print(f"segments of {largest}:")
print(pd.DataFrame(model.cluster_centers_, columns=model.feature_names_in_).round(1))
