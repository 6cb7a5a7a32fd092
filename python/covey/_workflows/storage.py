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

from covey._covey_core import __version__
from covey._estimators.agglomerative import AgglomerativeClustering
from covey._estimators.base import Clusterer
from covey._estimators.dbscan import DBSCAN
from covey._estimators.fuzzy import FuzzyCMeans
from covey._estimators.hdbscan import HDBSCAN
from covey._estimators.kmeans import KMeans
from covey._estimators.kmedoids import KMedoids
from covey._estimators.som import SOM
from covey._input.stored import stored_rows
from covey._text import quoted
from covey._workflows.values import Reader, Writer

FORMAT_VERSION = 2
_DOCUMENT = "model.json"
_ESTIMATORS = {
    kind.__name__: kind for kind in (KMeans, KMedoids, DBSCAN, FuzzyCMeans, SOM, HDBSCAN, AgglomerativeClustering)
}
# Where scikit-learn keeps the choice of set_output.
_OUTPUT_CHOICE = "_sklearn_output_config"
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
    if type(model) not in _ESTIMATORS.values():
        raise TypeError(f"save takes one of covey's estimators, got {quoted(model)}")
    model._require_fitted()
    fitted = _fitted(model, vars(model))
    if "_medoid_rows" in fitted:
        fitted["_medoid_rows"] = stored_rows(fitted["_medoid_rows"])
    writer = Writer()
    document = {
        "format": FORMAT_VERSION,
        "written_by": __version__,
        "estimator": type(model).__name__,
        "parameters": {name: writer.encode(value, name) for name, value in model.get_params(deep=False).items()},
        "fitted": {name: writer.encode(value, name) for name, value in fitted.items()},
    }
    target = Path(path).resolve()
    draft = target.with_name(f".covey-{uuid.uuid4().hex}.tmp")
    try:
        with draft.open("xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            with zipfile.ZipFile(file, "w") as archive:
                archive.writestr(zipfile.ZipInfo(_DOCUMENT), json.dumps(document, indent=1))
                for number, array in enumerate(writer.arrays):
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
                    return _model(_migrated(document), Reader(archive))
        except _DAMAGE as error:
            raise ValueError(f"{os.fspath(path)!r} is damaged, or is not a covey model ({error!r:.200})") from error
    raise ValueError(
        f"{os.fspath(path)!r} has format version {document['format']}, from a newer covey; "
        f"covey {__version__} reads up to version {FORMAT_VERSION}, so upgrade it"
    )


def _fitted(model: Clusterer, attributes: dict[str, Any]) -> dict[str, Any]:
    return {name: attributes[name] for name in (*model._parts, _OUTPUT_CHOICE) if name in attributes}


def _model(document: dict[str, Any], reader: Reader) -> Clusterer:
    parameters = {name: reader.decode(value) for name, value in document["parameters"].items()}
    model: Clusterer = _ESTIMATORS[document["estimator"]](**parameters)
    state = {name: reader.decode(value) for name, value in _fitted(model, document["fitted"]).items()}
    model._check_state(state, {})
    return model._keep(state)


def _migrated(document: dict[str, Any]) -> dict[str, Any]:
    """The document in the current format."""
    if document["format"] == 1:
        # Its metric was a name and a power, which was 2 where it had no meaning.
        name, power = document["fitted"]["_fitted_metric"]["tuple"]
        keywords = {} if power == 2 else {"p": power}
        metric = {"name": name, "keywords": {"dict": keywords}, "codings": None}
        document["fitted"]["_fitted_metric"] = {"metric": {"dict": metric}}
    elif document["format"] != FORMAT_VERSION:
        raise ValueError("there is no such format version")
    return document
