"""Notes as they are stored: a JSON array of their fields, or nothing for an empty one."""

from collections.abc import Iterable, Iterator

import orjson

from pagetrail.core.notes import NO_NOTE, Link, Note
from pagetrail.store.base import Shard, Store, by_shard
from pagetrail.store.layout import DIVERTED, NOTED


def pack_note(note: Note) -> bytes:
    return b"" if note == NO_NOTE else orjson.dumps(note, default=list)


def unpack_note(packed: bytes) -> Note:
    if not packed:
        return NO_NOTE
    forgotten_ms, link, visitors = orjson.loads(packed)
    return Note(forgotten_ms, link and Link(*link), visitors)


def flags_for(note: Note) -> int:
    return NOTED * (note != NO_NOTE) | DIVERTED * bool(note.forgotten_ms or note.link)


def read_notes(store: Store, users: Iterable[str]) -> dict[str, Note]:
    return {
        user: unpack_note(packed)
        for shard, theirs in by_shard(store, list(users))
        for user, packed in zip(theirs, shard.read_notes(theirs))
    }


def scan_notes(shard: Shard) -> Iterator[dict[str, Note]]:
    return ({user: unpack_note(packed) for user, packed in some.items()} for some in shard.scan_notes())
