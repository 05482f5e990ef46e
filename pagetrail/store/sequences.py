"""The bytes of a user's sequence of clusters with its neighbours, where the model does not have those already."""

import struct
from typing import NamedTuple

import numpy as np

from pagetrail.core.arrays import Ints

_HEADER = struct.Struct("<8sH")  # the start of the model's id, the number of neighbours
_NUMBER = "<i4"
MODEL_TAG = 16
"""Models whose ids agree in this many digits number clusters and members alike."""


class StoredSequence(NamedTuple):
    clusters: Ints
    neighbours: Ints


def pack_sequence(model: str, clusters: Ints, neighbours: Ints) -> bytes:
    numbers = np.concatenate([neighbours, clusters]).astype(_NUMBER)
    return _HEADER.pack(bytes.fromhex(model[:MODEL_TAG]), len(neighbours)) + numbers.tobytes()


def unpack_sequence(model: str, packed: bytes) -> StoredSequence | None:
    """None if there is none for this model."""
    if not packed or not packed.startswith(bytes.fromhex(model[:MODEL_TAG])):
        return None
    numbers, (_, neighbours) = np.frombuffer(packed, _NUMBER, offset=_HEADER.size), _HEADER.unpack_from(packed)
    return StoredSequence(numbers[neighbours:], numbers[:neighbours])
