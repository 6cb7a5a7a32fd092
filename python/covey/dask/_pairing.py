"""Refuses frames and series whose indexes hold the same labels in another order, without gathering them."""

from itertools import combinations
from typing import Any, NamedTuple

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd

from covey._input.frames import coordinates
from covey._input.pairing import refuse_other_order
from covey.dask._graph import compute, later

_MODULUS = 2**64


class _Digest(NamedTuple):
    """Sums of the hashes of an index's labels."""

    rows: int
    # The same in any order.
    plain: int
    # Each hash times its position.
    placed: int
    # The first label, if the labels count up from it by ones.
    counts_from: int | None


def check_indexes(**arguments: Any) -> None:
    """For the arguments that have an entry for each row. The rule is that for tables in memory."""
    indexes = {name: index for name, data in arguments.items() if (index := _index_of(data)) is not None}
    if len(indexes) < 2:
        return
    parts = compute({name: [later(_digest)(block) for block in _blocks(index)] for name, index in indexes.items()})
    digests = {name: _joined(digests) for name, digests in parts.items()}
    for (name, own), (other_name, other) in combinations(digests.items(), 2):
        is_plain = name == "X" and own.counts_from == 0
        if not is_plain and (own.rows, own.plain) == (other.rows, other.plain) and own.placed != other.placed:
            refuse_other_order(name, other_name)


def _index_of(data: Any) -> Any:
    return data.index if isinstance(data, dd.DataFrame | dd.Series | pd.DataFrame | pd.Series) else coordinates(data, 0)


def _blocks(index: Any) -> list[Any]:
    return list(index.to_delayed()) if dask.is_dask_collection(index) else [index]


def _digest(index: pd.Index) -> _Digest:
    hashes = pd.util.hash_pandas_object(index).to_numpy()
    places = np.arange(len(index), dtype=np.uint64)
    counts_up = len(index) > 0 and index.dtype.kind in "iu" and bool((np.diff(index) == 1).all())
    return _Digest(len(index), int(hashes.sum()), int((hashes * places).sum()), int(index[0]) if counts_up else None)


def _joined(digests: list[_Digest]) -> _Digest:
    whole = _Digest(0, 0, 0, 0)
    for part in digests:
        goes_on = whole.counts_from == 0 and (not part.rows or part.counts_from == whole.rows)
        whole = _Digest(
            rows=whole.rows + part.rows,
            plain=(whole.plain + part.plain) % _MODULUS,
            placed=(whole.placed + part.placed + whole.rows * part.plain) % _MODULUS,
            counts_from=0 if goes_on else None,
        )
    return whole
