"""Laws that hold for all estimators."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse
from oracles import ESTIMATORS, TREES, blobs, fitted_values
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from covey import DBSCAN

X = (blobs(300, 3, 3)[0] + 40).round()
FRAME = pd.DataFrame(X, columns=["a", "b", "c"])
CONTAINERS = {
    "columns first": np.asfortranarray(X),
    "reversed": X[::-1].copy()[::-1],
    "swapped bytes": X.astype(X.dtype.newbyteorder()),
    "unaligned": np.frombuffer(b"\0" + X.tobytes(), offset=1).reshape(X.shape),
    "small integers": X.astype("u1"),
    "objects": X.astype(object),
    "unmasked": np.ma.array(X),
    "lists": X.tolist(),
    "pandas": FRAME,
    "mixed pandas": FRAME.astype({"a": "Int16", "b": "float32", "c": "float64[pyarrow]"}),
    "polars": pl.from_pandas(FRAME).cast({"a": pl.Int8, "b": pl.Decimal(9, 2)}),
    "arrow": pa.table(FRAME),
    "arrow with an index": pa.table(FRAME.set_axis(FRAME.index.to_numpy() ** 2)),
}
FLAWS = {
    "NaN .* row 7, column 'b'": FRAME.assign(b=FRAME.b.mask(FRAME.index == 7).astype("Int64")),
    "NaN .* row 0, column 'd'": pl.from_pandas(FRAME).with_columns(d=pl.lit(None, pl.Boolean)),
    "infinity in row 0, column 0": np.where(X[0, 0] == X, np.inf, X),
    "column 'c' of X has text": FRAME.astype({"c": str}),
    "column 'when' of X has dtype datetime": FRAME.assign(when=pd.Timestamp("2020")),
    "text .* row 1, column 0": [[1], ["2"]],
    "masked entry in row 0, column 0": np.ma.masked_equal(X, X[0, 0]),
    "masked entry in row 0, column 1": list(np.ma.masked_equal(X[:1] * [0, 1, 0], X[0, 1])),
    "column 'k' of X holds categories": pa.table({"k": pa.array([1.0, None, 3.0]).dictionary_encode()}),
    "beyond float64": [[10**400]],
    "complex": X * 1j,
    "sparse": scipy.sparse.csr_array(X),
    "differ in length": [[1, 2], [3]],
    "2-D": X[0],
    "0 sample": X[:0],
    "collect": pl.from_pandas(FRAME).lazy(),
}


@pytest.fixture(params=ESTIMATORS | TREES)
def model(request):
    return (ESTIMATORS | TREES)[request.param]()


@pytest.mark.parametrize("container", CONTAINERS)
def test_any_container_gives_the_same_labels(model, container):
    expected = model.fit_predict(X)
    assert np.array_equal(model.fit_predict(CONTAINERS[container]), expected)
    assert np.array_equal(model.predict(CONTAINERS[container]), expected)


@pytest.mark.parametrize("message", FLAWS)
def test_bad_input_is_named_and_the_old_fit_survives(model, message):
    expected = model.fit_predict(X)
    with pytest.raises((ValueError, TypeError), match=message):
        model.fit(FLAWS[message])
    assert np.array_equal(model.predict(X), expected)


@pytest.mark.parametrize("weights", [-X[:, 0], np.nan, [1, 2], X, 0])
def test_bad_weights_are_named(model, weights):
    with pytest.raises(ValueError, match="sample_weight"):
        model.fit(X, sample_weight=weights)


def test_columns_are_checked_by_name(model):
    model.fit(FRAME)
    with pytest.raises(ValueError, match="order"):
        model.predict(FRAME[["c", "b", "a"]])
    assert not hasattr(model.fit(X), "feature_names_in_")


def test_a_mapped_file_in_one_width_predicts_in_the_other(model, tmp_path, dtype):
    np.save(tmp_path / "X.npy", X.astype(dtype))
    model = pickle.loads(pickle.dumps(model.fit(np.load(tmp_path / "X.npy", mmap_mode="r"))))
    assert np.array_equal(model.predict(X.astype({"float32": "float64", "float64": "float32"}[dtype])), model.labels_)


@pytest.mark.parametrize("columns", [3, 50])
def test_any_thread_count_gives_the_same_bits(model, columns, dtype):
    data = blobs(9000 if columns == 3 else 3000, columns, 9, 1, dtype)[0]
    wanted = {"eps": 0.3 if columns == 3 else 8, "n_clusters": 9}
    model.set_params(**{name: wanted[name] for name in wanted.keys() & model.get_params().keys()})
    first, *others = (fitted_values(model.set_params(n_jobs=threads).fit(data)) for threads in (1, 2, 7))
    for other in others:
        np.testing.assert_equal(other, first)


def test_one_model_serves_many_threads(model):
    data = np.tile(X, (100, 1))
    expected = np.tile(model.fit_predict(X), 100)
    with ThreadPoolExecutor(6) as pool:
        assert all(np.array_equal(labels, expected) for labels in pool.map(model.predict, [data] * 24))


def test_verbose_shows_a_bar(model, capsys):
    model.set_params(verbose=True).fit(X)
    assert "it/s" in capsys.readouterr().err


@pytest.mark.filterwarnings("ignore")
def test_scikit_learns_checks(model):
    excused = {"check_sample_weight_equivalence_on_dense_data": "the start is random"}
    if isinstance(model, DBSCAN):
        model, excused = DBSCAN(), {}
    assert check_estimator(model, expected_failed_checks=excused)


@pytest.mark.parametrize("name", [name for name in ESTIMATORS if name != "DBSCAN"])
def test_pipelines_and_searches(name):
    pipeline = make_pipeline(StandardScaler(), ESTIMATORS[name]()).set_output(transform="pandas")
    assert pipeline.fit_transform(FRAME).columns[0] == f"{name.lower()}0"
    search = GridSearchCV(pipeline, {f"{name.lower()}__n_clusters": [3, 2]}, cv=2).fit(FRAME)
    assert search.best_estimator_[-1].n_clusters == 3


@pytest.mark.parametrize("make", [np.random.RandomState, np.random.default_rng])
def test_generators_seed_repeatably(make):
    first, second = (ESTIMATORS["KMeans"]().set_params(n_clusters=20, random_state=make(4)).fit(X) for _ in range(2))
    assert np.array_equal(first.labels_, second.labels_)
