import itertools

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn.metrics.cluster

from covey import metrics

SCORES = [name for name in metrics.__all__ if hasattr(sklearn.metrics.cluster, name)]
SCORES = [name for name in SCORES if not name.startswith(("silhouette", "calinski", "davies"))]
SPELLINGS = {
    "int8": lambda labels: labels.astype("i1"),
    "strided": lambda labels: labels.repeat(2)[::2],
    "big-endian": lambda labels: labels.astype(">i8"),
    "extremes": lambda labels: np.array([-(2**63), 0, 1, 2**63 - 1])[labels],
    "uint64": lambda labels: labels.astype("u8") + np.uint64(2**63 - 2),
    "huge ints": lambda labels: [2**63 - 2 + label for label in labels.tolist()],
    "floats": lambda labels: labels / 2,
    "column": lambda labels: labels[:, None],
    "strings": lambda labels: labels.astype(str),
    "mixed": lambda labels: [[1, 2.5, "1", "2.5"][label] for label in labels],
    "dates": lambda labels: labels.astype("M8[D]"),
    "categories": lambda labels: pd.Series(pd.Categorical(labels.astype(str), list("93210"))),
    "nullable": lambda labels: pd.array(labels + 2**53, "Int64"),
    "polars": lambda labels: pl.Series(labels.astype(str)).cast(pl.Categorical),
}


def labellings(rows, k):
    truth, noise = np.random.default_rng(k).integers(k, size=(2, rows))
    return truth, np.where(np.arange(rows) % 3, truth // 2, noise)


@pytest.mark.filterwarnings("ignore:The number of unique classes")
@pytest.mark.parametrize("name", SCORES)
@pytest.mark.parametrize(("rows", "k"), [(1, 1), (30, 1), (30, 2), (500, 7), (500, 200), (300_000, 5)])
def test_scores_equal_scikit_learns(name, rows, k):
    truth, found = labellings(rows, k)
    expected = getattr(sklearn.metrics.cluster, name)(truth, found)
    np.testing.assert_allclose(getattr(metrics, name)(truth, found.astype("i4")), expected, 1e-9, 1e-10)


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_any_spelling_of_labels_gives_the_same_table(spelling):
    truth, found = labellings(200, 4)
    expected = sklearn.metrics.cluster.contingency_matrix(truth, found)
    assert np.array_equal(metrics.contingency_matrix(SPELLINGS[spelling](truth), found), expected)


def test_a_rare_label_that_the_first_glance_misses():
    truth, found = labellings(100_000, 3)
    truth[5000] = -9
    assert metrics.contingency_matrix(truth, found, sparse=True).toarray()[0].sum() == 1


@pytest.mark.parametrize(
    "labels",
    [
        ["a", None, "b"],
        [1.0, np.nan, 2.0],
        ["a", np.nan, "b"],
        pd.array([1, None, 2]),
        pd.Series(["a", None, "b"], dtype="category"),
        pl.Series([1, None, 2]),
        np.ma.masked_equal([1, 0, 2], 0),
        np.array(["2020", "NaT", "2021"], "M8[Y]"),
    ],
)
def test_missing_labels_are_refused_by_position(labels):
    with pytest.raises(ValueError, match=r"labels_pred has a missing label .* position 1"):
        metrics.rand_score([0, 1, 2], labels)


def test_perfect_agreement_of_singletons_and_of_nothing():
    rows = np.arange(200_000)
    assert metrics.adjusted_rand_score(rows, -rows) == metrics.adjusted_mutual_info_score(rows[:9], rows[:9]) == 1
    assert metrics.adjusted_rand_score([], []) == 1
    with pytest.raises(ValueError, match="length: 2 and 3"):
        metrics.rand_score([1, 2], [1, 2, 3])


def test_mutual_information_of_a_ready_table():
    table = metrics.contingency_matrix(*labellings(300, 5))
    assert metrics.mutual_info_score(None, None, contingency=table) == metrics.mutual_info_score(*labellings(300, 5))


@pytest.mark.parametrize("labels", [None, [4, 0, 77, 2]])
@pytest.mark.parametrize("weights", [None, np.arange(400) % 3, np.linspace(0, 1, 400)])
@pytest.mark.parametrize("normalize", [None, "true", "pred", "all"])
def test_confusion_matrix_equals_scikit_learns(labels, weights, normalize):
    options = {"labels": labels, "sample_weight": weights, "normalize": normalize}
    expected = sklearn.metrics.confusion_matrix(*labellings(400, 6), **options)
    np.testing.assert_allclose(metrics.confusion_matrix(*labellings(400, 6), **options), expected, strict=True)


def test_confusion_matrix_points_to_matching_for_mixed_kinds():
    with pytest.raises(ValueError, match="match_clusters"):
        metrics.confusion_matrix(["a", "b"], [0, 1])


@pytest.mark.parametrize("seed", range(5))
def test_no_pairing_agrees_more(seed):
    truth, found = np.random.default_rng(seed).integers([[0], [-1]], [[4], [5]], (2, 60))
    report = metrics.match_clusters(truth, found)
    best = max(np.mean(np.take(pairing, truth) == found) for pairing in itertools.permutations(range(5), 4))
    assert report.accuracy == pytest.approx(best)
    assert report.ari == pytest.approx(sklearn.metrics.adjusted_rand_score(truth, found))


def test_more_classes_than_clusters():
    report = metrics.match_clusters(list("aabbbccc"), [-1, 5, 5, 5, 5, 9, 9, -1])
    assert (report.mapping, report.classes.tolist()) == ({5: "b", 9: "c"}, ["b", "c", "a"])
    assert report.to_frame().loc["a"].to_dict() == {5: 1, 9: 0, -1: 1}
    assert report.per_class().loc["b"].tolist() == [5, 3, 1, 0, 4, 0.75, 1]
    assert report.per_class().loc["a"].tolist() == [None, 0, 0, 2, 6, 0, 0]
    assert "Class a leaks 1 of its 2 rows into cluster 5 (matched to b)." in repr(report)
