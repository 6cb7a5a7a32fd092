"""Find hot spots in simulated GPS fixes around Fiji, one of them across the date line."""

import numpy as np

import covey

rng = np.random.default_rng(0)
places = [(-18.14, 178.44), (-17.80, 177.42), (-16.80, 180.0)]
crowds = [rng.normal(place, 0.002, (20_000, 2)) for place in places]  # about 200 m
fixes = np.concatenate([*crowds, rng.uniform((-19, 177), (-16, 181), (40_000, 2))])
fixes[:, 1] = (fixes[:, 1] + 180) % 360 - 180

model = covey.DBSCAN(eps=150, min_samples=30, metric="great_circle").fit(fixes)
print(f"{model.n_clusters_} hot spots; {np.mean(model.labels_ < 0):.0%} of the fixes are noise")

for label in range(model.n_clusters_):
    members = fixes[model.labels_ == label]
    # A mean of longitudes is wrong across the date line. A medoid is a real fix.
    middle = covey.KMedoids(1, metric="great_circle", method="clara", random_state=0).fit(members)
    latitude, longitude = middle.cluster_centers_[0]
    metres = middle.inertia_ / len(members)
    print(f"{len(members):,} fixes, on average {metres:.0f} m from {latitude:.3f}, {longitude:.3f}")

print("new fixes belong to", model.predict([(-16.8001, -179.9995), (-17.0, 178.0)]))
