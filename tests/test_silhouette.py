import numpy as np
import oracles
import pandas as pd
import pytest
import sklearn.metrics
from oracles import METRICS, TOLERANCE, P, blobs, data_for, distances

from covey import metrics

pytestmark = pytest.mark.kernels


def assert_follows_the_definition(report, D, labels, tolerance):
    a, b, means = (part[report.rows] for part in oracles.silhouette(D, labels))
    np.testing.assert_allclose(report.a, a, tolerance, 1e-14)
    np.testing.assert_allclose(report.b, b, tolerance, 1e-14)
    chosen = means[np.arange(len(b)), np.searchsorted(report.clusters, report.neighbors)]
    np.testing.assert_allclose(chosen, b, tolerance, 1e-14)


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize(("rows", "k"), [(40, 3), (1400, 5), (1400, 400)])
@pytest.mark.parametrize("sample_size", [None, 300])
def test_any_metric_and_number_of_clusters(metric, rows, k, sample_size, dtype):
    X = data_for(metric, rows, 9, dtype)
    labels = distances(X, X[:k]).argmin(1)
    report = metrics.silhouette(X, labels, metric=metric, p=P, sample_size=sample_size, random_state=0)
    assert_follows_the_definition(report, distances(X, X, metric), labels, 10 * TOLERANCE[dtype])


@pytest.mark.parametrize("metric", ["euclidean", "sqeuclidean", "manhattan"])
@pytest.mark.parametrize("columns", [1, 3])
def test_far_groups_and_one_huge_value(metric, columns):
    X, labels = blobs(2000, columns, 8)
    X += (labels % 2 * 1e11)[:, None]
    X[0], labels[0] = -1e15, 8
    report = metrics.silhouette(X, labels, metric=metric)
    assert_follows_the_definition(report, distances(X, X, metric), labels, 1e-11)
    assert report.widths[0] == 0


def test_zero_rows_under_cosine():
    X, labels = blobs(900, 5, 4)
    X[::7], X[labels == 3] = 0, 0
    report = metrics.silhouette(X, labels, metric="cosine")
    assert_follows_the_definition(report, distances(X, X, "cosine"), labels, 1e-11)


def test_matrices_and_functions_agree_with_points():
    X, labels = blobs(400, 3, 4, 2)
    expected = sklearn.metrics.silhouette_samples(X, labels, metric="manhattan")
    for data, metric in [(distances(X, X, "manhattan"), "precomputed"), (X, lambda u, v: abs(u - v).sum())]:
        np.testing.assert_allclose(metrics.silhouette_samples(data, labels, metric=metric), expected, atol=1e-12)
    with pytest.raises(ZeroDivisionError):
        metrics.silhouette(X, labels, metric=lambda u, v: 1 / 0)
    with pytest.raises(ValueError, match="metric returned -1"):
        metrics.silhouette(X, labels, metric=lambda u, v: -1)


@pytest.mark.parametrize("spell", [list, np.float32, lambda labels: pd.Series(labels, dtype="category")])
@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "cosine"])
def test_noise_is_nobodys_neighbour(spell, metric):
    X, labels = blobs(1500, 2, 5)
    labels = np.where(labels == 0, -1, labels * 7 - 10)
    kept = labels != -1
    expected = sklearn.metrics.silhouette_samples(X[kept], labels[kept], metric=metric)
    report = metrics.silhouette(X, spell(labels), metric=metric)
    np.testing.assert_allclose(report.widths[kept], expected, atol=1e-9)
    assert (report.coverage, report.score) == pytest.approx((0.8, 0.8 * expected.mean()))
    assert set(report.neighbors[~kept]) == {-1}
    assert metrics.silhouette_score(X, spell(labels), metric=metric, noise="drop") == pytest.approx(expected.mean())
    assert -1 in metrics.silhouette(X, spell(labels), metric=metric, noise="cluster").clusters


def test_the_interval_covers_the_exact_score():
    X, labels = blobs(800, 3, 4, 1.5)
    labels[::5] = -1
    exact = metrics.silhouette_score(X, labels)
    intervals = [metrics.silhouette(X, labels, sample_size=60, random_state=seed).interval for seed in range(200)]
    assert 180 <= sum(low <= exact <= high for low, high in intervals) < 200


def test_the_report_reads_well():
    report = metrics.silhouette([[0], [1], [9], [30], [99]], ["a\nb", "a\nb", "<b>", "<b>", "solo"])
    assert report.to_frame().neighbor.tolist() == ["<b>", "<b>", "a\nb", "a\nb", "<b>"]
    assert [line.split()[0] for line in repr(report).splitlines()[2:]] == ["<b>", "solo", "a\\nb"]
    assert "clear-cut" in repr(report).splitlines()[-1]


@pytest.mark.parametrize("name", ["calinski_harabasz_score", "davies_bouldin_score"])
def test_dispersion_scores(name, dtype):
    X, labels = blobs(3000, 10, 70, 1, dtype)
    expected = getattr(sklearn.metrics, name)(X.astype(float), labels)
    assert getattr(metrics, name)(X, labels.astype(str)) == pytest.approx(expected, 1e-10)
    assert getattr(metrics, name)(X.astype(float) + 1e7, labels) == pytest.approx(expected, 1e-7)


@pytest.mark.parametrize(
    ("labels", "message"),
    [([1, 1, 1], "at least 2"), ([1, 1, -1], "noise"), ([1, 2], "lengths"), ([1, 2, 3], "fewer clusters than rows")],
)
def test_bad_labels_are_named(labels, message):
    with pytest.raises(ValueError, match=message):
        metrics.silhouette(np.eye(3), labels)
