"""Segment a made-up table of customers, with text, dates and gaps, and draw the result to customers.png."""

import numpy as np
import pandas as pd

import covey

rng = np.random.default_rng(0)
PLANS = pd.CategoricalDtype(["free", "plus", "premium"], ordered=True)


def segment(rows: int, age: float, spent: float, channel: str, plan: str, since: str) -> pd.DataFrame:
    def mostly(usual: str, choices: list[str]) -> np.ndarray:
        return np.where(rng.random(rows) < 0.85, usual, rng.choice(choices, rows))

    columns = {
        "age": rng.normal(age, 5, rows).round(),
        "spent": rng.normal(spent, spent / 5, rows).round(2),
        "channel": mostly(channel, ["app", "shop", "web"]),
        "plan": pd.Categorical(mostly(plan, list(PLANS.categories)), dtype=PLANS),
        "joined": pd.Timestamp(since) + pd.to_timedelta(rng.integers(0, 900, rows), "D"),
        "postcode": rng.choice([1010, 4020, 8010], rows),
    }
    return pd.DataFrame(columns)


segments = [
    segment(600, 25, 40, "app", "free", "2022-01-01"),
    segment(500, 42, 300, "web", "premium", "2018-01-01"),
    segment(400, 66, 120, "shop", "plus", "2014-01-01"),
]
customers = pd.concat(segments, ignore_index=True)
for column in ("age", "channel"):
    customers[column] = customers[column].mask(rng.random(len(customers)) < 0.1)

# A postcode is a name, though it is held as a number.
metric = covey.metrics.Gower(categorical=["postcode"], weights={"postcode": 0.25})
choice = covey.select_k(covey.KMedoids(metric=metric, random_state=0), customers, range(2, 7))
model = choice.models[choice.best]
print(choice, end="\n\n")
print("The most typical customer of each segment:", model.medoids_, sep="\n", end="\n\n")

covey.save(model, "customers.covey")
newcomer = customers.head(1).assign(channel="phone", age=np.nan)
loaded = covey.load("customers.covey")
print("A customer of unknown age, from a new channel, joins segment", loaded.predict(newcomer)[0])

covey.plot.clusters(customers, model).figure.savefig("customers.png", bbox_inches="tight")
