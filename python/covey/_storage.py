"""Saves models as a zip of one JSON document and its arrays. The format is in docs/saving.md."""

import json
import os
import shutil
import uuid
import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from covey._covey_core import __version__
from covey._dbscan import DBSCAN
from covey._fuzzy import FuzzyCMeans
from covey._kmeans import KMeans
from covey._kmedoids import KMedoids
from covey._som import SOM

FORMAT_VERSION = 1
_DOCUMENT = "model.json"
# What every fitted model of a kind has. A change here needs a new format version.
_COMMON = ("n_features_in_", "_fitted_metric")
_FITTED: dict[Any, tuple[str, ...]] = {
    KMeans: ("cluster_centers_", "inertia_", "n_iter_"),
    KMedoids: ("cluster_centers_", "medoid_indices_", "inertia_", "n_iter_"),
    DBSCAN: ("labels_", "components_", "core_sample_indices_", "n_clusters_", "_fitted_eps"),
    FuzzyCMeans: ("cluster_centers_", "m_", "objective_", "partition_coefficient_", "n_iter_"),
    SOM: ("weights_", "node_labels_", "positions_", "_fitted_grid"),
}
_OPTIONAL = ("feature_names_in_", "labels_", "membership_", "_sklearn_output_config")
_BIT_GENERATORS = {name: getattr(np.random, name) for name in ("MT19937", "PCG64", "PCG64DXSM", "Philox", "SFC64")}
# What the zip, JSON and NumPy readers raise on bytes that they cannot follow.
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    ArithmeticError,
    AttributeError,
    EOFError,
    LookupError,
    OSError,
    RuntimeError,
    TypeError,
    ValueError,
)


def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a fitted model to ``path``, with its parameters and feature names and without pickle.

    The file appears whole or not at all: if writing fails, an older file at ``path`` stays as it was.
    """
    if type(model) not in _FITTED:
        raise TypeError(f"save takes a KMeans, KMedoids, DBSCAN, FuzzyCMeans or SOM of covey's, got {model!r}")
    model._require_fitted()
    arrays: list[NDArray[Any]] = []
    names = [*_COMMON, *_FITTED[type(model)], *(name for name in _OPTIONAL if hasattr(model, name))]
    document = {
        "format": FORMAT_VERSION,
        "written_by": __version__,
        "estimator": type(model).__name__,
        "parameters": {name: _encode(value, name, arrays) for name, value in model.get_params().items()},
        "fitted": {name: _encode(getattr(model, name), name, arrays) for name in dict.fromkeys(names)},
    }
    target = Path(path).resolve()
    draft = target.with_name(f".covey-{uuid.uuid4().hex}.tmp")
    try:
        with draft.open("xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            with zipfile.ZipFile(file, "w") as archive:
                archive.writestr(zipfile.ZipInfo(_DOCUMENT), json.dumps(document, indent=1))
                for number, array in enumerate(arrays):
                    with archive.open(f"{number}.npy", "w", force_zip64=True) as member:
                        np.save(member, array, allow_pickle=False)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None  # not the draft's name
    finally:
        draft.unlink(missing_ok=True)


def load(path: str | os.PathLike[str]) -> Any:
    """Read a model that :func:`save` wrote. No code in the file is run.

    A damaged file, or one from a newer version of covey, raises ``ValueError``.
    """
    with Path(path).open("rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                if damaged := archive.testzip():
                    raise ValueError(f"the checksum of {damaged!r} does not match")
                document = json.loads(archive.read(_DOCUMENT))
                if document["format"] <= FORMAT_VERSION:
                    return _model(document, archive)
        except _DAMAGE as error:
            raise ValueError(f"{os.fspath(path)!r} is damaged, or is not a covey model ({error!r:.200})") from error
    raise ValueError(
        f"{os.fspath(path)!r} has format version {document['format']}, from a newer covey; "
        f"covey {__version__} reads up to version {FORMAT_VERSION}, so upgrade it"
    )


def _model(document: dict[str, Any], archive: zipfile.ZipFile) -> Any:
    kind = {kind.__name__: kind for kind in _FITTED}[document["estimator"]]
    model = kind(**{name: _decode(value, archive) for name, value in document["parameters"].items()})
    for name in dict.fromkeys([*_COMMON, *_FITTED[kind], *(name for name in _OPTIONAL if name in document["fitted"])]):
        setattr(model, name, _decode(document["fitted"][name], archive))
    return model


def _encode(value: Any, name: str, arrays: list[NDArray[Any]]) -> Any:
    """JSON's own values stand for themselves; any other is an object with one key, its kind."""
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, list | tuple):
        items = [_encode(item, name, arrays) for item in value]
        return items if isinstance(value, list) else {"tuple": items}
    if isinstance(value, dict):
        return {"dict": {key: _encode(item, name, arrays) for key, item in value.items()}}
    if isinstance(value, np.random.Generator):
        return {"generator": _encode(value.bit_generator.state, name, arrays)}
    if isinstance(value, np.random.RandomState):
        return {"random_state": _encode(value.get_state(legacy=False), name, arrays)}
    if not hasattr(value, "__len__"):
        raise TypeError(f"{name} is {value!r}, which a file without code cannot hold; use pickle for this model")
    array = np.asarray(value)
    if array.dtype.hasobject:
        return {"objects": _encode(array.tolist(), name, arrays)}
    arrays.append(array)
    return {"array": f"{len(arrays) - 1}.npy"}


def _decode(value: Any, archive: zipfile.ZipFile) -> Any:
    if isinstance(value, list):
        return [_decode(item, archive) for item in value]
    if not isinstance(value, dict):
        return value
    ((kind, content),) = value.items()
    if kind == "array":
        with archive.open(content) as member:
            return np.lib.format.read_array(member, allow_pickle=False)
    if kind == "dict":
        return {key: _decode(item, archive) for key, item in content.items()}
    content = _decode(content, archive)
    if kind in ("tuple", "objects"):
        return tuple(content) if kind == "tuple" else np.array(content, object)
    bits = _BIT_GENERATORS[content["bit_generator"]]()
    if kind == "generator":
        bits.state = content
        return np.random.Generator(bits)
    legacy = np.random.RandomState(bits)
    legacy.set_state(content)
    return legacy
