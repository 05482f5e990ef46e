"""A model as bytes: NumPy arrays and JSON, never a pickle."""

import io
from dataclasses import replace
from typing import Any

import numpy as np
import orjson
from numpy.typing import NDArray

from pagetrail.core.arrays import Rows
from pagetrail.core.ranking.model import NO_MODEL, Level, Model, Terms
from pagetrail.core.ranking.nearness import Near
from pagetrail.core.ranking.rules import Rules
from pagetrail.store.base import Store
from pagetrail.store.squeezing import squeezed, unsqueezed

_ARRAYS = ("pages", "cluster_scores", "neighbours", "page_baskets", "weights")
_GROUPS: dict[str, Any] = {"clusters": Rows, "sequences": Rows, "rules": Rules} | dict.fromkeys(
    ("steps", "company", "finds", "regression"), Near
)

Arrays = dict[str, NDArray[Any]]


def _narrowed(array: NDArray[Any]) -> NDArray[Any]:
    """Most integers of a model are small, which makes it less than half the size. Its tables are narrow already."""
    if array.dtype != np.int64 or not array.size:
        return array
    return array.astype(np.min_scalar_type(min(int(array.min()), -int(array.max()) - 1, -1)))


def _widened(name: str, array: NDArray[Any]) -> NDArray[Any]:
    return array.astype(np.int64, copy=False) if array.dtype.kind == "i" and not name.endswith(".page") else array


def _as_arrays(model: Model) -> Arrays:
    arrays = {name: getattr(model, name) for name in _ARRAYS}
    arrays |= {f"{name}.{part}": array for name in _GROUPS for part, array in getattr(model, name)._asdict().items()}
    for depth, level in enumerate(model.levels, 1):
        own = _as_arrays(level.model) | {"categorised": level.pages, "category": level.category}
        arrays |= {f"{depth}/{name}": array for name, array in own.items()}
    facts = {"terms": model.terms._asdict(), "members": model.members, "baskets": model.baskets}
    facts["levels"] = [[level.name, level.categories] for level in model.levels]
    return arrays | {
        "facts": np.frombuffer(orjson.dumps(facts), np.uint8),
        "survey": np.frombuffer(model.survey, np.uint8),
    }


def _from_arrays(id_: str, arrays: Arrays, folder: str = "") -> Model:
    facts = orjson.loads(arrays[f"{folder}facts"].tobytes())
    parts: dict[str, Any] = {name: arrays[folder + name] for name in _ARRAYS}
    parts |= {name: kind(*(arrays[f"{folder}{name}.{at}"] for at in kind._fields)) for name, kind in _GROUPS.items()}
    parts["levels"] = tuple(
        Level(name, categories, arrays[f"{own}categorised"], arrays[f"{own}category"], _from_arrays(id_, arrays, own))
        for depth, (name, categories) in enumerate(facts["levels"], 1)
        for own in [f"{depth}/"]
    )
    parts["survey"] = arrays[f"{folder}survey"].tobytes()
    return Model(id_, Terms(**facts["terms"]), members=facts["members"], baskets=facts["baskets"], **parts)


def pack_model(model: Model) -> bytes:
    packed = io.BytesIO()
    np.savez(packed, allow_pickle=False, **{name: _narrowed(array) for name, array in _as_arrays(model).items()})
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
        return _from_arrays(serving, {name: _widened(name, array) for name, array in stored.items()})
