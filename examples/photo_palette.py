"""Reduce a photo to 64 colours with k-means."""

import time

import numpy as np
from sklearn.datasets import load_sample_image

import covey

pixels = load_sample_image("china.jpg").reshape(-1, 3).astype(np.float32)
model = covey.KMeans(64, random_state=0)

start = time.perf_counter()
model.fit(pixels)
seconds = time.perf_counter() - start

covey.show_config()
print(f"{len(pixels):,} pixels, {model.n_iter_} steps, {seconds * 1000:.0f} ms")
print(f"a pixel is {np.sqrt(model.inertia_ / len(pixels)):.1f} of 255 levels from its colour (root mean square)")
for colour in np.argsort(-np.bincount(model.labels_))[:3]:
    red, green, blue = model.cluster_centers_[colour].round().astype(int)
    print(f"#{red:02x}{green:02x}{blue:02x} covers {np.mean(model.labels_ == colour):.1%}")
