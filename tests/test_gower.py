import datetime
import pickle
from decimal import Decimal

import matplotlib.pyplot as plt
import numpy as np
import oracles
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from gower_oracle import gower, people
from sklearn.base import clone

import covey
import covey.plot
from covey import DBSCAN, KMedoids, metrics
from covey.metrics import Gower

pytestmark = pytest.mark.kernels


def to_polars(table):
    ordered = {name: column for name, column in table.items() if column.dtype == "category" and column.cat.ordered}
    enums = [pl.col(name).cast(str).cast(pl.Enum(list(column.cat.categories))) for name, column in ordered.items()]
    return pl.from_pandas(table).with_columns(enums)


FORMS = {
    "pandas": lambda table: table,
    "nullable": lambda table: table.convert_dtypes(),
    "objects": lambda table: table.astype({name: object for name in table if table[name].dtype != "category"}),
    "arrow-backed": lambda table: pa.table(table).to_pandas(types_mapper=pd.ArrowDtype),
    "polars": to_polars,
    "arrow": pa.table,
    "batch": pa.RecordBatch.from_pandas,
    "views": lambda table: pa.table(to_polars(table)),
}
OPTIONS = {"weights": {"income": 3, "town": 0.5, "born": 0}, "categorical": ["children"], "asymmetric": ["owner"]}
DAYS = pd.to_datetime(["2020-01-01", "2020-01-02", None, "2020-01-05"])


def assert_close(found, expected):
    np.testing.assert_allclose(found, expected, 1e-11, 1e-13)


def from_first(column, form="pandas", metric="gower"):
    """The terms of one column between row 0 and each row; 0 where it is missing."""
    return 2 * metrics.pairwise_distances(FORMS[form](pd.DataFrame({"c": column, "same": 0})), metric=metric)[0]


@pytest.mark.parametrize("options", [{}, OPTIONS], ids=["plain", "options"])
@pytest.mark.parametrize("gaps", [0, 0.2])
@pytest.mark.parametrize("form", FORMS)
def test_distances(form, gaps, options):
    table = people(70, gaps)
    assert_close(metrics.pairwise_distances(FORMS[form](table), metric=Gower(**options)), gower(table, **options))


@pytest.mark.parametrize(("gaps", "options"), [(0, {}), (0.3, {}), (0, OPTIONS)])
def test_every_call_agrees_with_the_matrix(gaps, options):
    table = people(300, gaps)
    D = gower(table, **options)
    metric = Gower(**options)
    for method in ("pam", "fasterpam", "alternate", "clara"):
        model = KMedoids(4, metric=metric, method=method, random_state=0).fit(table)
        assert model.inertia_ == pytest.approx(D[:, model.medoid_indices_].min(1).sum())
        assert_close(model.transform(table), D[:, model.medoid_indices_])
        assert np.array_equal(model.predict(table), model.labels_)
    a, b, _ = oracles.silhouette(D, model.labels_)
    assert_close(metrics.silhouette_samples(table, model.labels_, metric=metric), (b - a) / np.maximum(a, b))
    radii = np.sort(D)[:, 3]
    assert_close(covey.k_distances(table, 4, metric), radii)
    eps = np.median(radii) * (1 + 1e-6)
    model = DBSCAN(eps, min_samples=4, metric="gower", metric_params=options).fit(table)
    assert np.array_equal(model.labels_, oracles.dbscan(D, eps, 4)[0])
    assert np.array_equal(model.predict(table), model.labels_)
    assert_close(metrics.pairwise_distances(table[:9], table[9:], metric), D[:9, 9:])
    assert np.array_equal(metrics.pairwise_distances_argmin(table[:9], table[9:], metric), D[:9, 9:].argmin(1))


def test_rows_that_are_all_false_share_no_column():
    flags = pd.DataFrame([[0, 0, 0], [0, 0, 0], [1, 0, 0], [1, 1, 0], [1, 1, 0]], columns=list("abc")).astype(bool)
    metric = Gower(asymmetric=list("abc"))
    D = gower(flags, asymmetric="abc")
    np.fill_diagonal(D, 0)
    assert D[0, 1] == 1
    assert_close(metrics.pairwise_distances(flags, metric=metric), D)
    assert_close(covey.k_distances(flags, 2, metric), [1, 1, 0.5, 0, 0])
    assert DBSCAN(0.6, min_samples=2, metric=metric).fit_predict(flags).tolist() == [-1, -1, 0, 0, 0]
    labels = [0, 0, 1, 1, 1]
    expected = metrics.silhouette_samples(D, labels, metric="precomputed")
    assert_close(metrics.silhouette_samples(flags, labels, metric=metric), expected)


def test_an_all_false_medoid_is_in_its_own_cluster():
    flags = [[0, 0, 0], [0, 0, 0], [1, 0, 0], [1, 1, 0], [1, 1, 0]]
    assert KMedoids(2, metric=Gower(asymmetric=[0, 1, 2]), method="pam").fit(flags).inertia_ == 1.5


@pytest.mark.parametrize("form", ["pandas", "arrow-backed", "polars", "arrow"])
@pytest.mark.parametrize(
    ("column", "expected"),
    [
        (DAYS.date, [0, 0.25, 0, 1]),
        (DAYS.tz_localize("Asia/Tokyo"), [0, 0.25, 0, 1]),
        (DAYS[0].as_unit("ns") + pd.to_timedelta([0, 1, None, 4], unit="ns"), [0, 0.25, 0, 1]),
        ([datetime.time(1), datetime.time(2), None, datetime.time(5)], [0, 0.25, 0, 1]),
        ([Decimal("0.1"), Decimal("0.2"), None, Decimal("0.5")], [0, 0.25, 0, 1]),
        (["NaT", "None", None, "NaT"], [0, 1, 0, 0]),
        ([None] * 4, [0, 0, 0, 0]),
    ],
)
def test_each_type_of_column(column, expected, form):
    assert_close(from_first(column, form), expected)
    assert_close(from_first(column, form, Gower(categorical=["c"])), np.ceil(expected))


@pytest.mark.parametrize("form", ["pandas", "arrow-backed", "arrow"])
@pytest.mark.parametrize("values", [DAYS, DAYS.as_unit("ns"), DAYS.tz_localize("Asia/Tokyo"), DAYS - DAYS[0]])
def test_ordered_times_go_by_position(values, form):
    assert_close(from_first(pd.Categorical(values, ordered=True), form), [0, 0.5, 0, 1])


def test_a_date_is_one_category_in_every_type():
    days = DAYS.dropna()
    model = KMedoids(3, metric="gower", init=range(3)).fit(pd.DataFrame({"day": pd.Categorical(days)}))
    for same in (days, days.as_unit("ns"), days.date, pd.Categorical(days.as_unit("ns"))):
        assert_close(model.transform(pd.DataFrame({"day": same})), 1 - np.eye(3))


def test_arrays_and_lists_name_columns_by_position():
    table = people(30, 0.1)[["income", "town", "children", "owner"]]
    expected = gower(table, {"town": 2}, ["children"], ["owner"])
    for rows in (table.to_numpy(object), table.to_numpy(object).tolist()):
        for weights in ({1: 2}, [1, 2, 1, 1]):
            assert_close(metrics.pairwise_distances(rows, metric=Gower(weights, [2], [3])), expected)


@pytest.mark.parametrize("form", FORMS)
def test_new_rows_keep_the_training_ranges_through_a_file(form, tmp_path):
    table = people(60, 0.1)
    table.iloc[40:45, table.columns.get_loc("town")] = "unseen"
    table.iloc[45:50, 0] += 500
    model = KMedoids(3, metric=Gower(**OPTIONS), random_state=0).fit(FORMS[form](table[:40]))
    expected = gower(table, **OPTIONS, training=slice(40))[40:, model.medoid_indices_]
    covey.save(model, tmp_path / "model")
    for copy in (model, covey.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        assert_close(copy.transform(FORMS[form](table[40:])), expected)
        assert_close(copy.transform(table[40:]), expected)
        assert_close(copy.transform(copy.medoids_).diagonal(), 0)
        assert type(copy.medoids_) is type(model.medoids_)
        if form == "objects":  # a file keeps their values, but not the kind of object that stands for a gap or a time
            assert copy.medoids_.index.equals(table.index[model.medoid_indices_])
        elif isinstance(copy.medoids_, pd.DataFrame):
            rows = FORMS[form](table[:40]).iloc[model.medoid_indices_]
            pd.testing.assert_frame_equal(copy.medoids_, rows)
        else:
            assert copy.medoids_.equals(model.medoids_)
        assert clone(copy).fit(FORMS[form](table[:40])).inertia_ == model.inertia_


@pytest.mark.parametrize("form", ["pandas", "polars", "arrow", "views"])
def test_each_group_learns_from_its_own_rows(form):
    table = people(120, 0.1).assign(key=list("xyz") * 40)
    estimator = KMedoids(2, metric=Gower(**OPTIONS), method="pam")
    parts = {key: part.drop(columns="key") for key, part in table.groupby("key")}
    apart = covey.fit_groups(estimator, {key: FORMS[form](part) for key, part in parts.items()})
    for found in (apart, covey.fit_groups(estimator, FORMS[form](table), "key")):
        for key, part in parts.items():
            model = found.models[key]
            assert_close(model.transform(part), gower(part, **OPTIONS)[:, model.medoid_indices_])
            assert_close(model.transform(model.medoids_).diagonal(), 0)


def test_candidates_are_scored_with_their_options():
    table = people(80, 0.1)
    found = covey.select_k(KMedoids(metric="gower", metric_params=OPTIONS, method="pam"), table, [2, 3])
    expected = covey.select_k(KMedoids(metric="precomputed", method="pam"), gower(table, **OPTIONS), [2, 3])
    assert found.scores == pytest.approx(expected.scores)


def test_plots_read_the_table_as_the_model_does():
    rows = [[0, 1, "a"], [1, 3, 7], [8, 5, "a"], [9, 2, 7]]
    model = KMedoids(2, metric="gower", metric_params={"categorical": [2]}).fit(rows)
    assert covey.plot.clusters(rows, model).get_title() == "2 clusters"
    medoids = covey.plot.clusters(rows, model, columns=[0, 1]).lines[-1].get_xydata()
    assert medoids.tolist() == [rows[row][:2] for row in model.medoid_indices_]
    plt.close("all")


@pytest.mark.parametrize("form", ["pandas", "arrow-backed", "polars", "arrow"])
@pytest.mark.parametrize(
    ("column", "metric", "cause"),
    [
        ([1, np.inf], "gower", "infinity in row 1, column 'c'"),
        ([[1], [2]], "gower", "column 'c' of X is nested"),
        ([{"a": 1}, {"a": 2}], "gower", "column 'c' of X is nested"),
        ([{"a": 1}, {"a": 2}], Gower(categorical=["c"]), "column 'c' of X is nested"),
        ([1, 2], Gower(weights={"d": 1}), "weights names 'd'"),
        ([1, 2], Gower(weights=[1]), "weights must .* all 2 columns"),
        ([1, 2], Gower(asymmetric=["c"]), "column 'c' of X is asymmetric.* not 2"),
        (pd.array([2**60, 2**60 + 1, None], "Int64"), "gower", r"column 'c' has integers beyond 2\*\*53"),
    ],
)
def test_errors_name_the_column(column, metric, cause, form):
    with pytest.raises((TypeError, ValueError), match=cause):
        from_first(column, form, metric)


def test_errors_in_new_rows_name_the_cell():
    table = people(5)
    model = KMedoids(2, metric="gower").fit(table)
    with pytest.raises(ValueError, match=r"'income' of X has text \('\?'\) in row 3, but the model was fitted to num"):
        model.predict(table.assign(income=["1", "2", "3", "?", "5"]))
    with pytest.raises(ValueError, match=r"'born' of X has text .* fitted to dates"):
        model.predict(table.assign(born="1990-01-01"))
    with pytest.raises(ValueError, match="'grade' of X has 'new', which has no place in the order"):
        model.predict(table.assign(grade="new"))
    with pytest.raises(ValueError, match="no value in row 0"):
        model.predict(table.mask(np.ones(table.shape, bool)))


def test_the_silhouette_of_many_complete_rows_comes_from_sorted_columns():
    rng = np.random.default_rng(0)
    rows = np.column_stack([rng.random((3000, 2)), rng.integers(4, size=3000), rng.integers(900, size=3000)])
    labels = np.where(rng.random(3000) < 0.1, -1, rows[:, 2] + (rows[:, 0] > 0.5))
    metric = Gower(weights=[1, 2, 0.5, 3], categorical=[2, 3])
    expected = metrics.silhouette_samples(metrics.pairwise_distances(rows, metric=metric), labels, metric="precomputed")
    np.testing.assert_allclose(metrics.silhouette_samples(rows, labels, metric=metric), expected, atol=1e-12)
