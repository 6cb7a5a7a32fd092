import datetime
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from oracles import ESTIMATORS, TREES, blobs, distances, fitted_values
from sklearn.base import clone

from covey import DBSCAN, KMeans, KMedoids, fit_groups

X = blobs(600, 3, 3)[0]
KEYS = np.random.default_rng(0).choice(["north", "south", "east"], len(X), p=[0.7, 0.2, 0.1])
FRAME = pd.DataFrame(X, columns=["a", "b", "c"]).assign(shop=KEYS, half=np.arange(len(X)) % 2)


def assert_equals_lone_fits(estimator, result, tables, weights=None):
    assert list(result.models) == list(tables)
    for key, table in tables.items():
        alone = clone(estimator).fit(table, sample_weight=None if weights is None else weights[key])
        np.testing.assert_equal(fitted_values(result.models[key]), fitted_values(alone))


@pytest.mark.parametrize("name", ESTIMATORS | TREES)
def test_each_model_is_the_fit_done_alone(name, dtype):
    estimator, data, weights = (ESTIMATORS | TREES)[name](), X.astype(dtype), 1 + X[:, 0] % 1
    result = fit_groups(estimator, data, KEYS, sample_weight=weights)
    masks = {key: key == KEYS for key in sorted(set(KEYS))}
    tables, parts = ({key: values[mask] for key, mask in masks.items()} for values in (data, weights))
    assert_equals_lone_fits(estimator, result, tables, parts)
    assert all(np.array_equal(result.labels[mask], result.models[key].labels_) for key, mask in masks.items())
    assert not hasattr(estimator, "labels_")


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_one_large_group_among_small_ones(n_jobs):
    tables = dict(enumerate(np.split(blobs(40_000, 8, 5)[0], range(20, 2000, 20))))
    estimator = KMeans(5, random_state=np.random.default_rng(1), n_jobs=n_jobs)
    assert_equals_lone_fits(estimator, fit_groups(estimator, tables), tables)


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas, pa.table])
def test_key_columns_are_not_features(convert):
    estimator = ESTIMATORS["KMeans"]()
    tables = {key: part[["a", "b", "c"]] for key, part in FRAME.groupby(["shop", "half"])}
    assert_equals_lone_fits(estimator, fit_groups(estimator, convert(FRAME), ["shop", "half"]), tables)
    assert list(fit_groups(estimator, convert(FRAME), "shop").models["east"].feature_names_in_) == [*"abc", "half"]


@pytest.mark.parametrize("unit", ["s", "ns"])
def test_days_are_keys(unit):
    days = pd.to_datetime(FRAME.half, unit="D").dt.as_unit(unit)
    models = fit_groups(KMeans(2), X, days).models
    assert list(models) == [datetime.datetime(1970, 1, 1), pd.Timestamp("1970-01-02")]
    assert all(day in models for day in days[:2])


def test_tables_may_differ_in_width_and_dtype():
    estimator, tables = ESTIMATORS["FuzzyCMeans"](), [X[:50], X[:70].astype("f4"), X[:, :2], FRAME[["b", "a"]], X[50:]]
    result = fit_groups(estimator, tables)
    assert_equals_lone_fits(estimator, result, dict(enumerate(tables)))
    assert np.array_equal(result.labels, np.concatenate([model.labels_ for model in result.models.values()]))


def test_a_stack_can_be_reused_before_its_models_are_read():
    estimator, stack, weights = ESTIMATORS["KMedoids"](), X.reshape(6, 100, 3), X[:, 0].reshape(6, 100) % 1
    result = fit_groups(estimator, buffer := stack.copy(), sample_weight=weights)
    buffer[:] = 0
    assert_equals_lone_fits(estimator, pickle.loads(pickle.dumps(result)), dict(enumerate(stack)), weights)


def test_given_distances():
    tables = {"a": X[:30], "b": X[30:60], "c": X[60:100]}
    estimator = KMedoids(3, metric=lambda u, v: abs(u - v).max(), random_state=0)
    assert_equals_lone_fits(estimator, fit_groups(estimator, tables), tables)
    matrices, estimator = {key: distances(x, x) for key, x in tables.items()}, DBSCAN(3, metric="precomputed")
    assert_equals_lone_fits(estimator, fit_groups(estimator, matrices), matrices)


def test_bad_groups_are_named_before_any_fit():
    frame, calls = FRAME.drop(columns="half"), []
    frame.loc[7, "shop"], frame.loc[KEYS.tolist().index("east", 300), "b"] = "tiny", np.nan
    estimator = KMedoids(2, metric=lambda u, v: calls.append(1) or abs(u - v).sum(), method="alternate", max_iter=0)
    with pytest.raises(ValueError, match=r"(?s)2 of 4 groups.*'east'.*NaN.*'tiny'.*n_clusters=2"):
        fit_groups(estimator, frame, "shop")
    assert not calls
    result = fit_groups(estimator, frame, "shop", errors="skip")
    assert f"row {frame.b.isna().argmax()}, column 'b'" in result.errors["east"]
    assert np.array_equal(result.labels == -2, frame.shop.isin(["east", "tiny"]))
    assert list(result.models) == ["north", "south"]
    assert "2 groups fitted, 2 skipped" in repr(result)


def test_a_table_that_cannot_be_read_keeps_its_rows_places():
    result = fit_groups(KMeans(1), {"empty": X[:0], "text": [["x"], ["y"]], "fine": X[:3]}, errors="skip")
    assert list(result.errors) == ["empty", "text"]
    assert result.labels.tolist() == [-2, -2, 0, 0, 0]


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        ((X,), {}, "unless groups"),
        (([],), {}, "no groups"),
        ((X, KEYS[1:]), {}, "599 keys"),
        ((FRAME, "store"), {}, "not a column"),
        ((X, [None, *KEYS[1:]]), {}, "missing label"),
        ((X, KEYS), {"errors": "ignore"}, "errors"),
        ((X, KEYS), {"sample_weight": [1, 2]}, "sample_weight"),
    ],
)
def test_bad_calls(arguments, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        fit_groups(KMeans(2), *arguments, **options)


@pytest.mark.parametrize(
    "keys",
    [
        np.array(["2020-01-01", "2020-01-02"], "M8[D]"),
        np.array([1, 2], "M8[ns]"),
        pl.Series([datetime.datetime(2020, 1, day) for day in (1, 2)]).dt.replace_time_zone("Asia/Tokyo"),
        pd.Series(["x", "y"], [9, 3], "category"),
        pd.MultiIndex.from_tuples([(1, "a"), (1, "b")]),
        range(2),
    ],
)
def test_the_users_own_keys_find_their_models(keys):
    models = fit_groups(KMeans(1), [[5], [7]], keys).models
    assert [models[key].cluster_centers_.item() for key in keys] == [5, 7]


def test_several_columns_of_keys_may_be_given_outright():
    assert ("east", 1) in fit_groups(KMeans(2), X, [FRAME.shop, FRAME.half.to_numpy()]).models


def test_a_null_in_an_arrow_dictionary_is_not_a_key():
    table = pa.table(pd.DataFrame({"a": [1, 2, 3], "key": pd.Categorical(["x", None, "y"])}))
    with pytest.raises(ValueError, match="position 1"):
        fit_groups(KMeans(1), table, "key")


def test_each_groups_weights_must_fit_it():
    with pytest.raises(ValueError, match="60 entries for group 'a'"):
        fit_groups(KMeans(2), {"a": X[:60], "b": X[:60]}, sample_weight={"a": np.ones(50), "b": np.ones(70)})


def test_one_warning_counts_the_doubtful_fits():
    with pytest.warns(UserWarning, match="1 of 2 fits, such as that of group 'flat'"):
        fit_groups(KMeans(2), {"fine": X, "flat": 0 * X})
