"""A backup as a file: JSON Lines in gzip. docs/storage.md describes the lines."""

import os
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO, Any, NamedTuple

import orjson
from pydantic import BaseModel
from xopen import xopen

from pagetrail.core.catalogue import Entry as PageEntry
from pagetrail.core.events import Event, Forget, Merge, decode_event, encode_event
from pagetrail.core.fields import FAILED, clean_user
from pagetrail.core.hits import Hits
from pagetrail.core.times import EARLIEST_MS
from pagetrail.errors import PagetrailError
from pagetrail.setting_types import Name
from pagetrail.store.redis_store import Position

BACKUP_FORMAT = 1
_LONGEST_LINE = 2**28
_LATEST_MS = 2**44


class Header(BaseModel):
    pagetrail_backup: int
    site: Name
    settings: dict[str, Any]
    changed_ms: int
    floor_ms: int
    newest_ms: int
    days: list[int]
    hosts: list[str]
    secret_fingerprints: list[str]
    positions: dict[str, Position]


class Block(NamedTuple):
    """The whole timelines of some users."""

    hits: Hits
    listed: bool
    """Whether they had a list."""


class CataloguePart(BaseModel):
    catalogue: dict[str, PageEntry]


class FeedbackDay(BaseModel):
    day: int
    feedback: dict[str, int]


Entry = Header | Event | CataloguePart | FeedbackDay | Block


def _line(entry: Entry) -> bytes:
    match entry:
        case Header() | CataloguePart() | FeedbackDay():
            return entry.model_dump_json().encode()
        case Forget() | Merge():
            return encode_event(entry)
        case Block():
            return entry.hits.to_json(listed=entry.listed)


def _entry(line: bytes) -> Entry:
    fields = orjson.loads(line)
    if "catalogue" in fields:
        return CataloguePart.model_validate(fields)
    if "feedback" in fields:
        return FeedbackDay.model_validate(fields)
    if "listed" not in fields:
        return decode_event(line, _LATEST_MS)
    hits = Hits.from_fields(fields)
    limits = (0, len(hits.users)), (0, len(hits.pages)), (EARLIEST_MS, _LATEST_MS), (0, FAILED + 1)
    for column, (least, beyond) in zip((hits.user, hits.page, hits.time, hits.status), limits):
        if column.shape != (len(hits),) or not least <= column.min() <= column.max() < beyond:
            raise ValueError("its hits are out of range")
    if not all(clean_user(user) == user for user in hits.users) or not all(page.encode() for page in hits.pages):
        raise ValueError("a user or a page is no text")
    return Block(hits, bool(fields["listed"]))


def write_backup(path: str, entries: Iterable[Entry]) -> None:
    """An earlier file of that name stays until this one is whole. Only its owner can read it."""
    try:
        with _replacing(path) as out, xopen(out, "wb", format="gz", compresslevel=1, threads=0) as file:
            lines = 0
            for lines, entry in enumerate(entries, 1):  # noqa: B007
                file.write(_line(entry) + b"\n")
            file.write(orjson.dumps({"end": lines}) + b"\n")
    except BrokenPipeError:
        raise PagetrailError("The backup is not whole, since whatever read it has stopped.") from None
    except OSError as error:
        raise PagetrailError(f"Cannot write {path}: {error.strerror}.") from None


@contextmanager
def _replacing(path: str) -> Iterator[IO[bytes]]:
    if path == "-" or (Path(path).exists() and not Path(path).is_file()):
        with open(sys.stdout.fileno() if path == "-" else path, "wb", closefd=path != "-") as stream:
            yield stream
        return
    target = Path(path).resolve()
    with tempfile.TemporaryDirectory(prefix=".pagetrail-", dir=target.parent) as folder:
        draft = Path(folder, "backup")
        draft.touch(0o600)
        with draft.open("wb") as out:
            yield out
            out.flush()
            os.fsync(out.fileno())
        draft.replace(target)


def read_backup(path: str | Path, name: str) -> Iterator[Entry]:
    """The header comes first. Only the end of the file shows that it is whole."""
    number = 0
    try:
        with xopen(path, "rb", threads=0) as file:
            lines = enumerate(iter(partial(file.readline, _LONGEST_LINE), b""), 1)
            number, first = next(lines, (1, b""))
            if not first.startswith(b'{"pagetrail_backup":'):
                raise PagetrailError(f"{name} is not a backup. For a file of hits, use `pagetrail import`.")
            if (version := orjson.loads(first)["pagetrail_backup"]) != BACKUP_FORMAT:
                raise PagetrailError(f"{name} is a backup in format {version}, not {BACKUP_FORMAT}. Upgrade Pagetrail.")
            yield Header.model_validate_json(first)
            for number, line in lines:
                if line.startswith(b'{"end":'):
                    if orjson.loads(line)["end"] != number - 1 or file.read(1):
                        raise ValueError("lines are missing or were added")
                    return
                yield _entry(line)
            raise ValueError("its end is missing")
    except Exception as error:  # Each decompressor has exceptions of its own.
        if type(error) is PagetrailError:
            raise
        why = getattr(error, "strerror", None) or str(error).partition("\n")[0]
        raise PagetrailError(f"Cannot read {name}{f' at line {number}' * bool(number)}: {why}.") from None
