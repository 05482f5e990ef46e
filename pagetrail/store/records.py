"""Between users' records and timelines in columns."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import compress
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from pagetrail.core.arrays import Ints, Mask, starts_of
from pagetrail.core.edits import Edit
from pagetrail.core.sessions import Cutting, Sessions, sessionize
from pagetrail.core.timelines import STATUS_BITS, Timelines
from pagetrail.errors import PagetrailError
from pagetrail.store.base import FORMAT, Shard, Store
from pagetrail.store.layout import CHUNK_HITS, DIVERTED, HEADER, HIT_BYTES, NOTED, POSITIONS, chunk_field

Number = TypeVar("Number", int, Ints)

_HEADER = np.dtype([("format", "u1"), ("flags", "u1"), ("version", "V8"), ("first", "<u4"), ("chunks", "<u2")])
# A stamp is the time in milliseconds, shifted past the bits of status. It has six bytes: the page covers the last two.
_HIT = np.dtype({"names": ["stamp", "page"], "formats": ["<i8", "<i8"], "offsets": [0, 6], "itemsize": HIT_BYTES})
_STAMP_MASK = 2**48 - 1
_NEW_USER = HEADER.pack(FORMAT, 0, b"", 0, 0)
_USERS_A_READ = 1000
_USERS_A_SCAN_STEP = 400  # A scan keeps Redis busy for long, so readers get their turn more often.


class Rewrite(NamedTuple):
    records: list[bytes]
    """Of all the users. One with neither a hit nor a note has an empty record."""
    changed: Mask
    heads: dict[str, bytes]
    """This and the chunks are the least that has to be stored."""
    chunks: list[tuple[bytes, bytes]]


class Users(NamedTuple):
    """All that their lists are made from."""

    names: list[str]
    records: list[bytes]
    sessions: Sessions
    last_ms: Ints
    """The time of each one's last hit, kept or not. Zero if there is none."""

    @classmethod
    def of(cls, names: list[str], records: list[bytes], cutting: Cutting) -> "Users":
        timelines = unpack(records)
        return cls(names, records, sessionize(timelines, cutting), timelines.last_time)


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
    users: Sequence[str], old: Sequence[bytes], edit: Edit, flags: Mapping[int, int], version: bytes
) -> Rewrite:
    """`flags` has new ones for the rows whose note changes."""
    headers, gained, lengths = _headers(old), edit.gained(), edit.after.lengths
    first = headers["first"] + edit.expired
    had_first, had_end = headers["first"] // CHUNK_HITS, headers["first"] // CHUNK_HITS + headers["chunks"]
    has_first, has_end = first // CHUNK_HITS, (first + lengths) // CHUNK_HITS
    headers["version"], headers["first"], headers["chunks"] = np.void(version), first % POSITIONS, has_end - has_first
    headers["flags"][list(flags)] = list(flags.values())
    changed: Mask = (edit.kept != lengths) | (edit.kept != edit.before.lengths)
    changed[list(flags)] = True

    hits = np.empty(len(gained.time), _HIT)
    hits["stamp"], hits["page"] = gained.time << STATUS_BITS | gained.status, gained.page
    packed, ends = hits.tobytes(), (gained.starts * HIT_BYTES).tolist()
    kept_from, kept_to = (_offset(at).tolist() for at in (edit.expired, edit.expired + edit.kept))
    parts = headers.view(f"V{HEADER.size}").tolist(), old, kept_from, kept_to, ends, ends[1:]
    records = [header + had[at:to] + packed[begin:end] for header, had, at, to, begin, end in zip(*parts)]
    for row in np.flatnonzero((lengths == 0) & (headers["flags"] == 0)).tolist():
        records[row] = b""
    for row in np.flatnonzero(~changed).tolist():
        records[row] = old[row]

    heads, sealed = records.copy(), np.flatnonzero(has_end > has_first)
    for row, at in zip(sealed.tolist(), _offset(has_end * CHUNK_HITS - first)[sealed].tolist()):
        heads[row] = records[row][: HEADER.size] + records[row][at:]
    chunks, intact_end = [], (first + edit.kept) // CHUNK_HITS
    for row in np.flatnonzero((edit.expired > 0) | (intact_end < np.maximum(had_end, has_end))).tolist():
        intact = range(has_first[row] + bool(edit.expired[row]), intact_end[row])
        for number in {*range(had_first[row], had_end[row]), *range(has_first[row], has_end[row])}.difference(intact):
            at = number * CHUNK_HITS - int(first[row])
            stays = has_first[row] <= number < has_end[row]
            chunk = records[row][_offset(max(at, 0)) : _offset(at + CHUNK_HITS)] if stays else b""
            chunks.append((chunk_field(users[row], number * CHUNK_HITS), chunk))
    return Rewrite(records, changed, dict(compress(zip(users, heads), changed.tolist())), chunks)


def _offset(hits: Number) -> Number:
    """In a record, after so many of its hits."""
    return HEADER.size + hits * HIT_BYTES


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
