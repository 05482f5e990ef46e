"""The bytes of a user's sequence of clusters with its neighbours, where the model does not have those already."""

import struct
from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np

from pagetrail.core.arrays import Ints, Mask, Rows, starts_of

_HEADER = struct.Struct("<8sH")  # the start of the model's id, the number of neighbours
_NUMBER = "<i4"
MODEL_TAG = 16
"""Models whose ids agree in this many digits number clusters and members alike."""


class StoredSequences(NamedTuple):
    """The rows are those of the known ones."""

    is_known: Mask
    clusters: Rows
    neighbours: Rows


def pack_sequence(model: str, clusters: Ints, neighbours: Ints) -> bytes:
    numbers = np.concatenate([neighbours, clusters]).astype(_NUMBER)
    return _HEADER.pack(bytes.fromhex(model[:MODEL_TAG]), len(neighbours)) + numbers.tobytes()


def unpack_sequences(model: str, packed: Sequence[bytes]) -> StoredSequences:
    """One is known if it was stored for this model."""
    tag = bytes.fromhex(model[:MODEL_TAG])
    is_known = [bool(each) and each.startswith(tag) for each in packed]
    known = list(compress(packed, is_known))
    bodies = [each[_HEADER.size :] for each in known]
    starts = starts_of(list(map(len, bodies))) // np.dtype(_NUMBER).itemsize
    numbers = Rows(starts, np.frombuffer(b"".join(bodies), _NUMBER).astype(np.int64))
    middles = starts[:-1] + np.array([_HEADER.unpack_from(each)[1] for each in known], np.int64)
    return StoredSequences(
        np.array(is_known, bool), numbers.cut(middles, starts[1:]), numbers.cut(starts[:-1], middles)
    )
