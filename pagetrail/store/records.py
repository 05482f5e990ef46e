"""Between users' records and timelines in columns."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pagetrail.core.arrays import Ints, Mask, starts_of
from pagetrail.core.timelines import STATUS_BITS, Timelines
from pagetrail.errors import PagetrailError
from pagetrail.store.base import FORMAT, Shard, Store
from pagetrail.store.layout import CHUNK_HITS, DIVERTED, HEADER, HIT_BYTES, NOTED, POSITIONS, chunk_field, split

_HEADER = np.dtype([("format", "u1"), ("flags", "u1"), ("version", "V8"), ("first", "<u4"), ("chunks", "<u2")])
# A stamp is the time in milliseconds, shifted past the bits of status. It has six bytes: the page covers the last two.
_HIT = np.dtype({"names": ["stamp", "page"], "formats": ["<i8", "<i8"], "offsets": [0, 6], "itemsize": HIT_BYTES})
_STAMP_MASK = 2**48 - 1
_NEW_USER = HEADER.pack(FORMAT, 0, b"", 0, 0)
_USERS_A_READ = 1000
_USERS_A_SCAN_STEP = 400  # A scan keeps Redis busy for long, so readers get their turn more often.


class Rewrite(NamedTuple):
    """For the users who changed. One with neither a hit nor a note has an empty record."""

    users: list[str]
    records: list[bytes]
    heads: list[bytes]
    chunks: list[tuple[bytes, bytes]]


def _headers(records: Sequence[bytes]) -> NDArray[np.void]:
    return np.frombuffer(bytearray().join([record[: HEADER.size] or _NEW_USER for record in records]), _HEADER)


def unpack(records: Sequence[bytes]) -> Timelines:
    headers = _headers(records)
    if (headers["format"] != FORMAT).any() or (headers["flags"] > NOTED | DIVERTED).any():
        raise PagetrailError("A user's record was written by a later version of Pagetrail. Upgrade this one.")
    bodies = [record[HEADER.size :] for record in records]
    hits = np.frombuffer(b"".join(bodies), _HIT)
    stamps = hits["stamp"] & _STAMP_MASK
    times, statuses = stamps >> STATUS_BITS, stamps & 2**STATUS_BITS - 1
    return Timelines(starts_of(list(map(len, bodies))) // HIT_BYTES, times, hits["page"].copy(), statuses)


def rewritten(
    users: Sequence[str],
    old: Sequence[bytes],
    after: Timelines,
    expired: Ints,
    flags: Mapping[int, int],
    version: bytes,
) -> Rewrite:
    """The new records, and the least that has to be stored.

    `expired` is how many hits each lost at its front. `flags` has new ones for the rows whose note changes.
    """
    hits = np.empty(len(after.time), _HIT)
    hits["stamp"] = after.time << STATUS_BITS | after.status
    hits["page"] = after.page
    headers = _headers(old)
    first = headers["first"] + expired
    chunks = (first + after.lengths) // CHUNK_HITS - first // CHUNK_HITS
    chunked: Mask = (chunks > 0) | (headers["chunks"] > 0)
    headers["version"], headers["first"], headers["chunks"] = np.void(version), first % POSITIONS, chunks
    headers["flags"][list(flags)] = list(flags.values())

    packed, ends = hits.tobytes(), (after.starts * HIT_BYTES).tolist()
    new = [
        header + packed[begin:end]
        for header, begin, end in zip(headers.view(f"V{HEADER.size}").tolist(), ends, ends[1:])
    ]
    for row in np.flatnonzero((after.lengths == 0) & (headers["flags"] == 0)).tolist():
        new[row] = b""
    heads, changed_chunks = new.copy(), list[tuple[bytes, bytes]]()
    for row in np.flatnonzero(chunked).tolist():
        (_, had), (heads[row], has) = split(old[row]), split(new[row])
        changed_chunks += [(chunk_field(users[row], at), chunk) for at, chunk in has.items() if had.get(at) != chunk]
        changed_chunks += [(chunk_field(users[row], at), b"") for at in had.keys() - has.keys()]
    changed = [len(was) != len(now) or was[HEADER.size :] != now[HEADER.size :] for was, now in zip(old, new)]
    for row in flags:
        changed[row] = True
    return Rewrite(
        list(compress(users, changed)), list(compress(new, changed)), list(compress(heads, changed)), changed_chunks
    )


def read_in_groups(
    store: Store | Shard, users: Sequence[str], most: int = _USERS_A_READ
) -> Iterator[tuple[list[str], list[bytes]]]:
    """Users with their records, a bounded amount at a time."""
    done = 0
    while done < len(users):
        records = store.read_records(users[done : done + most])
        yield list(users[done : done + len(records)]), records
        done += len(records)


def scan_timelines(store: Store, shard: Shard | None = None) -> Iterator[tuple[list[str], Timelines]]:
    """Every user of a site or of one of its shards once, in order of text."""
    everyone = {user for each in ([shard] if shard else store.shards) for users in each.scan_users() for user in users}
    for users, records in read_in_groups(shard or store, sorted(everyone), _USERS_A_SCAN_STEP):
        yield users, unpack(records)


def id_fields(ids: Ints) -> list[bytes]:
    fields: list[bytes] = ids.astype("<i8").view("V8").tolist()
    return fields


def field_ids(fields: Sequence[bytes]) -> Ints:
    return np.frombuffer(bytearray().join(fields), "<i8")


def page_texts(store: Store, ids: Ints) -> list[str]:
    return store.texts(id_fields(ids))
