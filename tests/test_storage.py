import json
import os
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from oracles import ESTIMATORS, TREES, blobs, distances, fitted_values
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

import covey

X = blobs(60, 3, 3)[0]
FRAME = pd.DataFrame(X, columns=["größe", "$b$", "c\0"])
# Fitted to this table, and saved by the release that introduced each format.
SAVED = Path(__file__).parent / "saved"
GRID = pd.DataFrame([(x / 4 + 20 * (x % 3), x % 2) for x in range(18)], columns=["across", "up"])


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.covey"


def reloaded(model, path):
    covey.save(model, path)
    return covey.load(str(path))


@pytest.mark.parametrize("name", ESTIMATORS | TREES)
def test_everything_comes_back(name, dtype, path):
    model = (ESTIMATORS | TREES)[name]().fit(FRAME.astype(dtype))
    loaded = reloaded(model, path)
    if name == "KMedoids":
        pd.testing.assert_frame_equal(loaded.medoids_, model.medoids_)
        del loaded._medoid_rows, model._medoid_rows
    np.testing.assert_equal(vars(loaded), vars(model))
    assert {key: type(value) for key, value in vars(loaded).items()} == {k: type(v) for k, v in vars(model).items()}
    assert np.array_equal(loaded.predict(FRAME.astype(dtype)), model.labels_)


@pytest.mark.parametrize(
    ("version", "name"), [*(("1", name) for name in ESTIMATORS), *(("2", name) for name in ESTIMATORS | TREES)]
)
def test_files_of_every_format_still_open(version, name):
    model = covey.load(SAVED / version / f"{name}.covey")
    assert repr(model) == repr((ESTIMATORS | TREES)[name]())
    assert np.array_equal(model.predict(GRID), model.labels_)
    assert fitted_values(model).keys() == fitted_values(clone(model).fit(GRID)).keys()
    assert covey.metrics.adjusted_rand_score(model.labels_, np.arange(18) % 3) == 1


@pytest.mark.parametrize(
    "model",
    [
        covey.KMeans(np.int64(3), init=pd.DataFrame(X[:3])),
        covey.KMeans(3, random_state=np.random.default_rng(1)),
        covey.KMeans(3, random_state=np.random.RandomState(1)),
        covey.KMedoids(3, metric="minkowski", p=np.inf, init=range(3)),
        covey.SOM([2, 2], sigma=(1, 0.5), init=X[:4].tolist(), topology="hexagonal"),
    ],
)
def test_parameters_of_every_kind_refit_alike(model, path):
    loaded = reloaded(model.fit(X), path)
    np.testing.assert_equal(fitted_values(loaded.fit(X)), fitted_values(model.fit(X)))


def test_the_kind_of_output_is_kept(path):
    model = covey.KMeans(2).set_output(transform="pandas").fit(X)
    assert reloaded(model, path).transform(X).equals(model.transform(X))


def test_the_fit_survives_later_parameters(path):
    model = covey.DBSCAN(3, metric="precomputed").fit(distances(X, X)).set_params(eps=1e-3, metric="cosine")
    assert np.array_equal(reloaded(model, path).predict(distances(X, X)), model.labels_)


def test_any_damage_is_refused_or_harmless(path):
    model = covey.KMeans(2, random_state=0).fit(X[:5])
    covey.save(model, path)
    whole = path.read_bytes()
    for size in range(0, len(whole), 7):
        path.write_bytes(whole[:size])
        with pytest.raises(ValueError, match="damaged"):
            covey.load(path)
    for place in range(len(whole)):
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 1 << place % 8]) + whole[place + 1 :])
        try:
            loaded = covey.load(path)
        except ValueError:
            continue
        np.testing.assert_equal(vars(loaded), vars(model))


def test_a_newer_format_and_a_pickle_are_refused(path):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("model.json", json.dumps({"format": 3}))
    with pytest.raises(ValueError, match="version 3, from a newer covey"):
        covey.load(path)
    with zipfile.ZipFile(path, "w") as archive:
        document = {"format": 2, "estimator": "KMeans", "parameters": {"init": {"array": "0.npy"}}}
        archive.writestr("model.json", json.dumps(document))
        with archive.open("0.npy", "w") as member:
            np.save(member, np.array([{}]))
    with pytest.raises(ValueError, match="allow_pickle"):
        covey.load(path)


def test_a_failed_save_keeps_the_old_file(path, monkeypatch):
    old = reloaded(covey.KMeans(2).fit(X), path)
    with pytest.raises(TypeError, match=r"metric .* pickle"):
        covey.save(covey.KMedoids(2, metric=lambda u, v: abs(u - v).sum()).fit(X), path)
    with pytest.raises(NotFittedError):
        covey.save(covey.KMeans(), path)

    def full_disk(descriptor):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match=r"No space.*model\.covey"):
        covey.save(covey.KMeans(3).fit(X), path)
    assert list(path.parent.iterdir()) == [path]
    assert covey.load(path).inertia_ == old.inertia_


@pytest.mark.skipif(os.name != "posix", reason="needs links and modes")
def test_saving_keeps_links_and_permissions(path):
    path.touch(0o600)
    (link := path.with_name("latest")).symlink_to(path)
    covey.save(covey.KMeans(2).fit(X), link)
    assert link.is_symlink()
    assert path.stat().st_mode & 0o777 == 0o600
    assert covey.load(path).n_clusters == 2


def edited(source, path, change):
    """Loads a copy of a file after ``change`` of its document. A fitted attribute may be given as an array."""
    with zipfile.ZipFile(source) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    document = json.loads(members.pop("model.json"))
    change(document)
    with zipfile.ZipFile(path, "w") as archive:
        for name, value in document["fitted"].items():
            if isinstance(value, np.ndarray):
                with archive.open(f"{name}.npy", "w") as member:
                    np.save(member, value)
                document["fitted"][name] = {"array": f"{name}.npy"}
        for name, content in (members | {"model.json": json.dumps(document)}).items():
            archive.writestr(name, content)
    return covey.load(path)


@pytest.mark.parametrize("power", [1.0, 2.0, 3.0, np.inf])
def test_format_1_keeps_the_power_of_minkowski(power, path):
    def change(document):
        document["fitted"]["_fitted_metric"] = {"tuple": ["minkowski", power]}

    model = edited(SAVED / "1" / "KMedoids.covey", path, change)
    expected = np.linalg.norm(GRID.to_numpy()[:, None] - model.cluster_centers_, power, axis=2)
    np.testing.assert_allclose(model.transform(GRID), expected)
    np.testing.assert_allclose(reloaded(model, path).transform(GRID), expected)


@pytest.mark.parametrize(
    ("name", "part", "change"),
    [
        ("KMeans", "cluster_centers_", lambda centres: centres[:1]),
        ("KMeans", "cluster_centers_", lambda centres: centres[:, :2]),
        ("KMeans", "cluster_centers_", lambda centres: centres * np.nan),
        ("KMeans", "cluster_centers_", np.ravel),
        ("KMeans", "labels_", lambda labels: labels - 1),
        ("KMeans", "labels_", lambda labels: labels / 2),
        ("KMeans", "n_features_in_", lambda count: count + 1),
        ("KMeans", "feature_names_in_", lambda names: {"objects": list(names[1:])}),
        ("KMeans", "inertia_", lambda _: "small"),
        ("KMeans", "_fitted_metric", lambda _: None),
        ("KMedoids", "medoid_indices_", lambda rows: rows[1:]),
        ("KMedoids", "medoid_indices_", lambda rows: rows + len(X)),
        ("KMedoids", "_medoid_rows", lambda _: X[:2]),
        ("DBSCAN", "components_", lambda rows: rows[1:]),
        ("DBSCAN", "components_", lambda rows: rows[:, 1:]),
        ("DBSCAN", "core_sample_indices_", lambda rows: rows + len(X)),
        ("DBSCAN", "labels_", lambda labels: np.full_like(labels, -1)),
        ("DBSCAN", "n_clusters_", lambda count: count + 1),
        ("DBSCAN", "_fitted_eps", lambda eps: -eps),
        ("FuzzyCMeans", "membership_", lambda shares: shares[1:]),
        ("FuzzyCMeans", "membership_", lambda shares: shares[:, 1:]),
        ("FuzzyCMeans", "m_", lambda _: 1.0),
        ("SOM", "weights_", lambda weights: weights.swapaxes(0, 1)),
        ("SOM", "node_labels_", lambda labels: labels[1:]),
        ("SOM", "_fitted_grid", lambda _: {"tuple": [4, 3, True, False]}),
    ],
)
def test_parts_that_disagree_are_refused(name, part, change, path):
    model = ESTIMATORS[name]().fit(FRAME)
    covey.save(model, path)
    with pytest.raises(ValueError, match="damaged"):
        edited(path, path, lambda document: document["fitted"].update({part: change(getattr(model, part))}))


@pytest.mark.parametrize(
    ("metric", "change"),
    [
        ("seuclidean", lambda parts: parts.update(keywords={"dict": {}})),
        ("euclidean", lambda parts: parts.update(name="haversine")),
        ("gower", lambda parts: parts.update(codings=None)),
        ("gower", lambda parts: parts["codings"].pop()),
        ("gower", lambda parts: parts["codings"][0]["dict"].update(holds="categories")),
    ],
)
def test_a_metric_that_disagrees_is_refused(metric, change, path):
    covey.save(covey.KMedoids(2, metric=metric).fit(FRAME), path)
    with pytest.raises(ValueError, match="damaged"):
        edited(path, path, lambda document: change(document["fitted"]["_fitted_metric"]["metric"]["dict"]))


@pytest.mark.parametrize("metric", ["gower", "mahalanobis"])
def test_what_a_metric_learned_still_opens(metric):
    table = GRID.assign(kind=list("abc") * 6) if metric == "gower" else GRID
    model = covey.load(SAVED / "2" / f"{metric}.covey")
    np.testing.assert_allclose(model.transform(table), clone(model).fit(table).transform(table), atol=1e-12)
    pd.testing.assert_frame_equal(model.medoids_, table.iloc[model.medoid_indices_], check_dtype=False)
