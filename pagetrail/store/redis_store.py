"""A site's state in Redis. base.py says what the methods of a store promise."""

import secrets
import threading
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import Any, NamedTuple

import orjson

from pagetrail.errors import PagetrailError, Unavailable
from pagetrail.settings import Settings
from pagetrail.store.base import FORMAT, Basis, Commit, Job, Mark, PageList, PartRead, Place, SiteState, UserList
from pagetrail.store.connection import Connection
from pagetrail.store.keys import Keys
from pagetrail.store.leases import HOLD, JOB, new_token
from pagetrail.store.lists import USER_LIST_SECONDS

_OLDEST_REDIS = 7
# These keep a command to a few milliseconds, so that readers never wait long.
_FIELDS_A_CALL = 2000
_LISTS_A_SCRIPT = 334
_MODEL_PIECE_BYTES = 2**20
_REFUSALS = {
    b"lost": "Redis has lost recent writes.",
    b"behind": "The offsets in Redis are behind this worker's.",
    b"held": "Writers are held off while `pagetrail verify` or `pagetrail rebuild` runs.",
    b"rebuilding": "A rebuild did not finish. Run `pagetrail rebuild` again.",
    b"resettled": "The site's recorded settings have changed.",
}


class Span(NamedTuple):
    """The offsets of a partition that a batch covers, from `start` up to but not including `end`."""

    partition: str
    start: int
    end: int
    last_record: str = ""
    """What tells this partition from a later one of its name. Empty if the batch had no record."""


class Backlog(NamedTuple):
    """Lists that wait to be written."""

    dirty_users: int
    stale_users: int
    pages: int


class Size(NamedTuple):
    users: int
    pages: int


def _in_calls(values: Sequence[Any], size: int = _FIELDS_A_CALL) -> Iterator[Sequence[Any]]:
    return (values[first : first + size] for first in range(0, len(values), size))


class RedisStore:
    """Safe to share between threads."""

    def __init__(self, settings: Settings) -> None:
        self.redis = Connection(settings.redis_url)
        self.keys = Keys(settings.site)
        self._linking = threading.Lock()
        self.start_chain()

    def close(self) -> None:
        self.redis.close()

    def check_server(self) -> None:
        """Refuse a server on which counts could not stay exact."""
        info, where = self.redis.call("INFO"), f"Redis at {self.redis.address}"
        if int(str(info["redis_version"]).partition(".")[0]) < _OLDEST_REDIS:
            raise PagetrailError(
                f"{where} is version {info['redis_version']}. Pagetrail needs {_OLDEST_REDIS} or later."
            )
        if info["maxmemory_policy"] != "noeviction":
            raise PagetrailError(
                f"{where} may evict keys ({info['maxmemory_policy']}). Set its maxmemory-policy to noeviction."
            )

    def state(self) -> SiteState:
        meta = self.redis.call("HGETALL", self.keys.meta)
        if int(meta.get(b"format", FORMAT)) != FORMAT:
            raise PagetrailError(
                f"The site is stored in format {int(meta[b'format'])}, not {FORMAT}. Upgrade Pagetrail."
            )
        job = Job(**orjson.loads(meta.get(b"job", b"{}")))
        return SiteState(
            counting=meta.get(b"counting", b""),
            showing=meta.get(b"showing", b""),
            rebuilding=b"rebuilding" in meta,
            newest_ms=int(meta.get(b"newest_ms", 0)),
            hits=int(meta.get(b"hits", 0)),
            hits_added=int(meta.get(b"hits_added", 0)),
            model=meta.get(b"model", b"").decode(),
            job=job,
            job_wanted=float(meta.get(b"job_wanted_after", -1)) == job.started,
        )

    def record_settings(self, counting: bytes, showing: bytes) -> None:
        self.redis.call("HSET", self.keys.meta, "format", FORMAT, "shards", 1, "showing", showing)
        self.redis.call("HSETNX", self.keys.meta, "counting", counting)

    def begin_rebuild(self) -> None:
        """Commits are refused from now until `end_rebuild`, even if this process dies."""
        self.redis.call("HSET", self.keys.meta, "rebuilding", 1)

    def end_rebuild(self, counting: bytes, hits: int) -> None:
        self.redis.call("HSET", self.keys.meta, "counting", counting, "hits", hits)
        self.redis.call("HDEL", self.keys.meta, "rebuilding")

    def backlog(self) -> Backlog:
        dirty, stale = (self.redis.call("SCARD", key) for key in self.keys.marks.values())
        return Backlog(dirty, stale, self.redis.call("HLEN", self.keys.marked_pages))

    def size(self) -> Size:
        return Size(self.redis.call("HLEN", self.keys.heads), self.redis.call("HLEN", self.keys.page_hits))

    # Timelines

    def read_records(self, users: Sequence[str]) -> list[bytes]:
        records: list[bytes] = self.redis.run(
            "read_records", [self.keys.heads, self.keys.chunks], users=users[:_FIELDS_A_CALL]
        )
        return records

    def scan_users(self) -> Iterator[list[str]]:
        return ([user.decode() for user in heads] for heads in self._scan("HSCAN", self.keys.heads))

    def commit(self, commit: Commit) -> list[str]:
        keys = self.keys
        touched = [keys.meta, self._chain, keys.lease + HOLD, keys.heads, keys.chunks, keys.marks["dirty"]]
        touched += [keys.page_hits, keys.texts, keys.marked_pages, keys.days]
        touched += [keys.tail + part for part in commit.tails]
        arguments = commit._asdict() | {"heads": list(chain.from_iterable(commit.heads.items())), "tails": None}
        losers = self._chained("commit", touched, *commit.tails.values(), **arguments)
        return [user.decode() for user in losers]

    def texts(self, ids: Sequence[bytes]) -> list[str]:
        return [text.decode() for text in self._fields(self.keys.texts, ids)]

    def page_hits(self) -> dict[bytes, int]:
        return {page: int(hits) for some in self._scan("HSCAN", self.keys.page_hits) for page, hits in some.items()}

    def correct_page_hits(self, page: bytes, hits: int) -> None:
        self.redis.call(*(("HSET", self.keys.page_hits, page, hits) if hits else ("HDEL", self.keys.page_hits, page)))

    # The chain and the offsets

    def start_chain(self) -> None:
        """Begin anew as a writer that relies on none of its earlier writes."""
        self._chain, self._link = self.keys.chain + new_token(), ""

    def end_chain(self) -> None:
        self.redis.call("DEL", self._chain)
        self.start_chain()

    def _chained(self, script: str, keys: list[str], *large: bytes, **arguments: Any) -> list[bytes]:
        link = new_token()
        with self._linking:
            outcome, *details = self.redis.run(script, keys, *large, last_link=self._link, next_link=link, **arguments)
            if outcome == b"done":
                self._link = link
        if outcome in _REFUSALS:
            raise Unavailable(_REFUSALS[outcome])
        return list(details)

    def offsets(self) -> dict[str, int]:
        return {name.decode(): int(offset) for name, offset in self.redis.call("HGETALL", self.keys.offsets).items()}

    def last_records(self) -> dict[str, str]:
        return {
            name.decode(): last.decode() for name, last in self.redis.call("HGETALL", self.keys.last_records).items()
        }

    def advance_offsets(self, spans: Sequence[Span]) -> None:
        self._chained("advance_offsets", [self._chain, self.keys.offsets, self.keys.last_records], spans=spans)

    # The ledger

    def read_parts(self, places: Sequence[Place]) -> list[PartRead]:
        keys = [self.keys.bases, self.keys.folds, *(self.keys.tail + place.part for place in places)]
        return [PartRead(*read) for read in self.redis.run("read_parts", keys, places=places)]

    def part_sizes(self, parts: Sequence[str]) -> list[tuple[int, int]]:
        keys = [self.keys.bases, *(self.keys.tail + part for part in parts)]
        return [(base, tail) for base, tail in self.redis.run("part_sizes", keys, parts=parts)]

    def fold(self, part: str, read: PartRead, base: bytes) -> bool:
        keys = [self.keys.bases, self.keys.folds, self.keys.tail + part]
        return bool(self.redis.run("fold", keys, read.tail, base, part=part, fold_read=read.fold, fold=new_token()))

    # Lists

    def marked_users(self, mark: Mark, limit: int) -> list[str]:
        key = self.keys.marks[mark]
        if self.redis.call("SCARD", key) <= limit:
            drawn = self._scan("SSCAN", key)
        else:
            # At random, so that workers that drain at once seldom take the same ones.
            drawn = (self.redis.call("SRANDMEMBER", key, len(some)) for some in _in_calls(range(limit)))
        return [user.decode() for user in set(chain.from_iterable(drawn))]

    def mark_stale(self, users: Sequence[str]) -> None:
        for some in _in_calls(users):
            self.redis.call("SADD", self.keys.marks["stale"], *some)

    def read_sequences(self, users: Sequence[str]) -> list[bytes]:
        return self._fields(self.keys.sequences, users)

    def write_user_lists(self, lists: Sequence[UserList], basis: Basis) -> bool:
        keys = self.keys
        touched = [keys.meta, keys.heads, keys.sequences, keys.marks["dirty"], keys.marks["stale"]]
        for some in _in_calls(lists, _LISTS_A_SCRIPT):
            columns = dict(zip(UserList._fields, zip(*some)))
            public = [keys.user_list + user for user in columns["user"]]
            if not self.redis.run(
                "write_user_lists", touched + public, basis=basis, seconds=USER_LIST_SECONDS, **columns
            ):
                return False
        return True

    def marked_pages(self, limit: int) -> dict[bytes, bytes]:
        marks = chain.from_iterable(some.items() for some in self._scan("HSCAN", self.keys.marked_pages))
        return dict(islice(marks, limit))

    def mark_pages(self, ids: Sequence[bytes]) -> None:
        mark = secrets.token_bytes(8)
        for some in _in_calls(ids):
            self.redis.call("HSET", self.keys.marked_pages, *(value for id_ in some for value in (id_, mark)))

    def write_page_lists(self, lists: Sequence[PageList], trending: bytes, basis: Basis) -> bool:
        keys = self.keys
        touched = [keys.meta, keys.marked_pages, keys.page_hits, keys.texts, keys.trending]
        touched += [keys.page_list + each.page for each in lists]
        return bool(self.redis.run("write_page_lists", touched, lists=lists, trending=trending, basis=basis))

    def read_list(self, user: str | None) -> bytes | None:
        """The user's list, or else the trending one."""
        body: bytes | None = self.redis.call("GET", self.keys.user_list + user) if user else None
        return body or self.redis.call("GET", self.keys.trending)

    def titles(self, pages: Sequence[str]) -> list[str]:
        return [title.decode(errors="replace") for title in self._fields(self.keys.titles, pages)]

    # Leases and the model

    def lease(self, name: str, token: str, seconds: float) -> bool:
        return self._lease(name, token, seconds, take=True)

    def renew(self, name: str, token: str, seconds: float) -> bool:
        return self._lease(name, token, seconds, take=False)

    def _lease(self, name: str, token: str, seconds: float, take: bool) -> bool:
        milliseconds = round(seconds * 1000)
        return bool(
            self.redis.run("lease", [self.keys.lease + name], token=token, milliseconds=milliseconds, take=take)
        )

    def publish_model(self, model: str, blob: bytes, lease_token: str) -> bool:
        key, pieces = self.keys.model + model, range(0, len(blob), _MODEL_PIECE_BYTES)
        for first in pieces:
            self.redis.run("add_model_piece", [key], blob[first : first + _MODEL_PIECE_BYTES])
        old = self.state().model
        keys = [self.keys.meta, self.keys.lease + JOB, key, self.keys.model + old]
        return bool(
            self.redis.run(
                "switch_model", keys, model=model, old_model=old, pieces=len(pieces), lease_token=lease_token
            )
        )

    def is_leased(self, name: str) -> bool:
        return bool(self.redis.call("EXISTS", self.keys.lease + name))

    def ask_for_job(self, after: Job) -> None:
        self.redis.call("HSET", self.keys.meta, "job_wanted_after", repr(after.started))

    def finish_job(self, job: Job) -> None:
        self.redis.call("HSET", self.keys.meta, "job", orjson.dumps(job._asdict()))

    def read_model(self, model: str) -> bytes:
        key = self.keys.model + model
        pieces = [self.redis.call("LINDEX", key, piece) for piece in range(self.redis.call("LLEN", key))]
        return b"" if None in pieces else b"".join(pieces)

    def _scan(self, command: str, key: str) -> Iterator[Any]:
        cursor = None
        while cursor != 0:
            cursor, some = self.redis.call(command, key, cursor or 0, "COUNT", _FIELDS_A_CALL // 2)
            yield some

    def _fields(self, key: str, fields: Sequence[str] | Sequence[bytes]) -> list[bytes]:
        return [value or b"" for some in _in_calls(fields) for value in self.redis.call("HMGET", key, *some)]
