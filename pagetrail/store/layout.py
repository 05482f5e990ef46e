"""The bytes of a user's record. The Lua scripts know the header too.

A record is a header and then the user's hits. In the store, each full run of 64 hits is a chunk of its own, and the
header with the rest is the head. So a new hit rewrites only the head, however long the timeline is. Runs are counted
from the first hit that the user ever had, so the chunks stay where they are when old hits expire.
"""

import struct

HEADER = struct.Struct("<BB8sIH")  # format, flags, version, position of the first hit, number of chunks
VERSION = slice(2, 10)
FLAGS = 1
NOTED = 1
"""The user has a note, for which the record stays even without hits."""
DIVERTED = 2
"""The note has a say in what becomes of new hits."""
HIT_BYTES = 14
CHUNK_HITS = 64
POSITIONS = 2**32


def chunk_positions(head: bytes) -> range:
    *_, first, chunks = HEADER.unpack_from(head)
    start = first - first % CHUNK_HITS
    return range(start, start + chunks * CHUNK_HITS, CHUNK_HITS)


def chunk_field(user: str, position: int) -> bytes:
    return struct.pack("<I", position % POSITIONS) + user.encode()
