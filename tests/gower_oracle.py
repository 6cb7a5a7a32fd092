"""Gower's distance in plain float64, and a mixed table to try it on."""

import numpy as np
import pandas as pd


def people(rows, gaps=0.0, seed=0):
    """A column of each type. With ``gaps``, that share of every column but the first is missing."""
    random = np.random.default_rng(seed)
    hours = pd.to_timedelta(random.integers(0, 9000, rows), unit="h")
    grades = ["low", "mid", "high", "top"]
    table = pd.DataFrame(
        {
            "income": random.normal(50, 20, rows),
            "children": pd.array(random.integers(0, 5, rows), "Int64"),
            "town": random.choice(["Ely", "NaT", "nan", ""], rows),
            "plan": pd.Categorical(random.choice(["a", "b", "c"], rows)),
            "grade": pd.Categorical(random.choice(grades, rows), grades, ordered=True),
            "owner": pd.array(random.random(rows) < 0.3, "boolean"),
            "born": pd.Timestamp("1980") + random.permutation(hours),
            "seen": pd.Timestamp("2020", tz="Europe/Paris") + hours,
            "stay": random.permutation(hours),
        },
        index=100 + random.permutation(rows),
    )
    missing = random.random(table.shape) < gaps
    missing[:, 0] = False
    return table.mask(missing)


def _amounts(column):
    """None for a column that is only equal or not."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return column.cat.codes.where(column.notna()).to_numpy(float) if column.cat.ordered else None
    if column.dtype.kind in "mM":
        return (column - column.min()).dt.total_seconds().to_numpy()
    return column.to_numpy(float, na_value=np.nan) if column.dtype.kind in "iuf" else None


def gower(table, weights=None, categorical=(), asymmetric=(), training=slice(None)):
    """Between all rows of a pandas table, with the ranges of its ``training`` rows."""
    sums, counts = np.zeros((2, len(table), len(table)))
    for name, column in table.items():
        known = column.notna().to_numpy()
        shared = known[:, None] & known
        amounts = None if name in (*categorical, *asymmetric) else _amounts(column)
        if amounts is None:
            codes = pd.factorize(column)[0]
            terms = codes[:, None] != codes
        else:
            span = np.nanmax(amounts[training]) - np.nanmin(amounts[training])
            terms = abs(amounts[:, None] - amounts) / (span or np.inf)
        if name in asymmetric:
            true = column.to_numpy(float, na_value=0) == 1
            shared &= true[:, None] | true
        weight = (weights or {}).get(name, 1)
        sums += weight * np.where(shared, terms, 0)
        counts += weight * shared
    return np.divide(sums, counts, out=np.ones_like(sums), where=counts > 0)
