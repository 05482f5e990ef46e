"""The bytes of a user's sequence of clusters, with the neighbours that were found for it."""

import struct
from typing import NamedTuple

_HEADER = struct.Struct("<8s?H")  # model, whether the neighbours are those of this very sequence, how many there are
MODEL_TAG = 16
"""Models whose ids agree in this many digits number clusters and members alike."""
NUMBER = "<i4"
NUMBER_BYTES = 4


class StoredSequence(NamedTuple):
    """Clusters and members are numbers of one model, packed."""

    clusters: bytes
    neighbours: bytes
    searched: bool


def pack_sequence(model: str, clusters: bytes, neighbours: bytes, searched: bool) -> bytes:
    return (
        _HEADER.pack(bytes.fromhex(model[:MODEL_TAG]), searched, len(neighbours) // NUMBER_BYTES)
        + neighbours
        + clusters
    )


def unpack_sequence(model: str, packed: bytes) -> StoredSequence | None:
    """None if there is none for this model."""
    if not packed.startswith(bytes.fromhex(model[:MODEL_TAG])):
        return None
    _, searched, neighbours = _HEADER.unpack_from(packed)
    end = _HEADER.size + neighbours * NUMBER_BYTES
    return StoredSequence(packed[end:], packed[_HEADER.size : end], searched)
