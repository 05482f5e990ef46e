"""A model as bytes: NumPy arrays and JSON, never a pickle."""

import io
from dataclasses import replace
from typing import Any

import numpy as np
import orjson

from pagetrail.core.arrays import Rows
from pagetrail.core.model import NO_MODEL, Model, Terms
from pagetrail.core.neighbours import Neighbours
from pagetrail.core.rules import Rules
from pagetrail.store.base import Store

_ARRAYS = ("pages", "cluster_scores", "page_baskets")
_GROUPS: dict[str, Any] = {"clusters": Rows, "sequences": Rows, "neighbours": Neighbours, "rules": Rules}


def pack_model(model: Model) -> bytes:
    arrays = {name: getattr(model, name) for name in _ARRAYS}
    arrays |= {f"{name}.{part}": array for name in _GROUPS for part, array in getattr(model, name)._asdict().items()}
    facts = {"terms": model.terms._asdict(), "members": model.members, "baskets": model.baskets}
    packed = io.BytesIO()
    np.savez(packed, facts=np.frombuffer(orjson.dumps(facts), np.uint8), **arrays)
    return packed.getvalue()


def load_model(store: Store, model: str) -> Model:
    """An empty model stands in where there is none yet, or it is gone. The live signals still make lists then."""
    blob = store.read_model(model)
    if not blob:
        return replace(NO_MODEL, id=model)
    with np.load(io.BytesIO(blob), allow_pickle=False) as arrays:
        facts = orjson.loads(arrays["facts"].tobytes())
        parts = {name: arrays[name] for name in _ARRAYS}
        parts |= {name: kind(*(arrays[f"{name}.{part}"] for part in kind._fields)) for name, kind in _GROUPS.items()}
    return Model(model, Terms(**facts["terms"]), members=facts["members"], baskets=facts["baskets"], **parts)
