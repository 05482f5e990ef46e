"""A model as bytes: NumPy arrays and JSON, never a pickle."""

import io
from dataclasses import replace
from typing import Any

import numpy as np
import orjson
from numpy.typing import NDArray

from pagetrail.core.arrays import Rows
from pagetrail.core.model import NO_MODEL, Model, Terms
from pagetrail.core.rules import Rules
from pagetrail.store.base import Store
from pagetrail.store.squeezing import squeezed, unsqueezed

_ARRAYS = ("pages", "cluster_scores", "neighbours", "page_baskets")
_GROUPS: dict[str, Any] = {"clusters": Rows, "sequences": Rows, "rules": Rules}


def _narrowed(array: NDArray[Any]) -> NDArray[Any]:
    """Most integers of a model are small, which makes it less than half the size."""
    if array.dtype.kind != "i" or not array.size:
        return array
    return array.astype(np.min_scalar_type(min(int(array.min()), -int(array.max()) - 1, -1)))


def _widened(array: NDArray[Any]) -> NDArray[Any]:
    return array.astype(np.int64, copy=False) if array.dtype.kind == "i" else array


def pack_model(model: Model) -> bytes:
    arrays = {name: getattr(model, name) for name in _ARRAYS}
    arrays |= {f"{name}.{part}": array for name in _GROUPS for part, array in getattr(model, name)._asdict().items()}
    facts = {"terms": model.terms._asdict(), "members": model.members, "baskets": model.baskets}
    packed, stored = io.BytesIO(), {name: _narrowed(array) for name, array in arrays.items()}
    np.savez(packed, allow_pickle=False, facts=np.frombuffer(orjson.dumps(facts), np.uint8), **stored)
    return squeezed(packed.getvalue())


def load_model(store: Store) -> Model:
    """The one that serves. An empty model stands in where there is none, and the live signals still make lists."""
    model, blob = None, b""
    # A switch deletes the old model, even under someone who is reading it.
    while not blob and model != (serving := store.state().model):
        model, blob = serving, store.read_model(serving)
    if not blob:
        return replace(NO_MODEL, id=serving)
    with np.load(io.BytesIO(unsqueezed(blob)), allow_pickle=False) as stored:
        arrays = {name: _widened(array) for name, array in stored.items()}
    facts = orjson.loads(arrays["facts"].tobytes())
    parts: dict[str, Any] = {name: arrays[name] for name in _ARRAYS}
    parts |= {name: kind(*(arrays[f"{name}.{part}"] for part in kind._fields)) for name, kind in _GROUPS.items()}
    return Model(serving, Terms(**facts["terms"]), members=facts["members"], baskets=facts["baskets"], **parts)
