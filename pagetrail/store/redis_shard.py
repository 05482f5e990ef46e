"""One shard in Redis. base.py says what the methods of a shard promise."""

import secrets
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import copy
from itertools import chain, islice
from typing import Any, NamedTuple

from pagetrail.errors import Full, Unavailable
from pagetrail.store.base import Basis, Commit, Floor, Mark, PageList, PartRead, Place, Refusal, UserList
from pagetrail.store.connection import FIELDS_A_CALL, Connection, in_calls
from pagetrail.store.keys import Keys
from pagetrail.store.leases import HOLD, new_token
from pagetrail.store.lists import USER_LIST_SECONDS
from pagetrail.store.outbox import deliver

_LISTS_A_SCRIPT = 334
_PARKED_SECONDS = 86_400
_REFUSALS = {
    b"lost": "Redis has lost recent writes.",
    b"behind": "The offsets in Redis are behind this worker's.",
    b"held": "Writers are held off while `pagetrail verify`, `rebuild` or `backup` runs.",
    b"unheld": "Other writers could not be held off all the way.",
    b"rebuilding": "A rebuild did not finish. Run `pagetrail rebuild` again.",
    b"resettled": "The site's recorded settings have changed. Only if this is said again is a rebuild needed.",
}


class Span(NamedTuple):
    """The offsets of a partition that a batch covers, from `start` up to but not including `end`."""

    partition: str
    start: int
    end: int
    last_record: str | None = None
    """What tells this partition from a later one of its name. None leaves the stored one, and empty drops it."""
    resets: bool = False
    """Only then can the stored offset fall."""


def _flat(mapping: Mapping[str, bytes]) -> list[str | bytes]:
    return list(chain.from_iterable(mapping.items()))


class RedisShard:
    """Safe to share between threads."""

    def __init__(self, redis: Connection, keys: Keys, waits: bool, share_basis: Callable[[], None]) -> None:
        self.redis, self.keys, self._waits, self._share_basis = redis, keys, waits, share_basis
        self._linking = threading.Lock()
        self.start_chain()

    # The chain and the offsets

    def start_chain(self) -> None:
        """Begin anew as a writer that relies on none of its earlier writes."""
        with self._linking:
            self._chain, self._link = self.keys.chain + new_token(), ""

    def end_chain(self) -> None:
        self.redis.call("DEL", self._chain)
        self.start_chain()

    def _chained(self, script: str, keys: list[str], *large: bytes, **arguments: Any) -> list[bytes]:
        while True:
            link = new_token()
            with self._linking:
                reply: list[bytes] = self.redis.run(
                    script, [self._chain, *keys], *large, last_link=self._link, next_link=link, **arguments
                )
                if reply[0] == b"done":
                    self._link = link
            if reply[0] == b"held" and self._waits:
                time.sleep(0.2)
            elif reply[0] in _REFUSALS:
                raise Unavailable(_REFUSALS[reply[0]])
            else:
                return reply

    def advance_offsets(self, spans: Sequence[Span], counters: Mapping[str, int]) -> None:
        keys = [self.keys.offsets, self.keys.last_records, self.keys.counters]
        self._chained("advance_offsets", keys, spans=spans, counters=dict(counters))

    @contextmanager
    def pinned(self) -> Iterator["RedisShard"]:
        """For writes outside the chain. Over one socket, Redis can lose only the last of them, never some between."""
        with self.redis.pinned(self.keys.meta) as socket:
            self.raise_times()  # This finds out whether it has lost any so far.
            twin = copy(self)
            twin.redis = socket
            yield twin

    def read_hash(self, key: str) -> dict[str, bytes]:
        return {field.decode(): value for field, value in self.redis.call("HGETALL", key).items()}

    def _scan_hash(self, key: str) -> Iterator[dict[str, bytes]]:
        return ({field.decode(): value for field, value in some.items()} for some in self.redis.scan("HSCAN", key))

    # Timelines

    def read_records(self, users: Sequence[str]) -> list[bytes]:
        keys = [self.keys.heads, self.keys.chunks]
        records: list[bytes] = self.redis.run("read_records", keys, users=users[:FIELDS_A_CALL])
        return records

    def scan_users(self, before_ms: int | None = None) -> Iterator[list[str]]:
        keys, cursor = [self.keys.heads, self.keys.chunks], None
        with self.redis.pinned(self.keys.heads) as server:
            while cursor != b"0":
                cursor, users = server.run("scan_users", keys, cursor=cursor or 0, before_ms=before_ms or 2**46)
                yield [user.decode() for user in users]

    def commit(self, commit: Commit) -> Refusal | None:
        keys = self.keys
        touched = [keys.meta, keys.counters, keys.lease + HOLD, keys.heads, keys.chunks, keys.notes, keys.unannounced]
        touched += [keys.marks[commit.mark], keys.page_hits, keys.texts, keys.marked_pages, keys.days, keys.last_views]
        touched += [keys.tail + part for part in commit.tails]
        arguments = commit._asdict() | {"heads": _flat(commit.heads), "notes": _flat(commit.notes), "tails": None}
        arguments["chunks"] = list(chain.from_iterable(commit.chunks))
        outcome, *details = self._chained("commit", touched, *commit.tails.values(), **arguments)
        if outcome == b"expired":
            return Refusal([], int(details[0]))
        return Refusal([user.decode() for user in details]) if details else None

    def page_hits(self) -> dict[bytes, int]:
        found = self.redis.scan("HSCAN", self.keys.page_hits)
        return {page: int(hits) for some in found for page, hits in some.items()}

    def last_views(self, pages: Sequence[bytes]) -> list[int]:
        return [int(ms or 0) for ms in self.redis.fields(self.keys.last_views, pages)]

    def correct_page_hits(self, page: bytes, hits: int) -> None:
        self.redis.write(*(("HSET", self.keys.page_hits, page, hits) if hits else ("HDEL", self.keys.page_hits, page)))

    def begin_rebuild(self, counting: bytes) -> None:
        """Other writers' commits are refused from now until `end_rebuild`, even if this process dies."""
        self.redis.write("HSET", self.keys.meta, "rebuilding", counting)

    def end_rebuild(self, counting: bytes, users: int, hits: int) -> None:
        self.redis.write("HSET", self.keys.meta, "counting", counting, "users", users, "hits", hits)
        self.redis.call("HDEL", self.keys.meta, "rebuilding")

    def texts(self, ids: Sequence[bytes]) -> list[str]:
        return [text.decode() for text in self.redis.fields(self.keys.texts, ids)]

    # Notes

    def read_notes(self, users: Sequence[str]) -> list[bytes]:
        return self.redis.fields(self.keys.notes, users)

    def scan_notes(self) -> Iterator[dict[str, bytes]]:
        return self._scan_hash(self.keys.notes)

    def unannounced(self) -> dict[str, bytes]:
        """Some of the notes that say something that the control topic does not."""
        drawn = self.redis.call("HRANDFIELD", self.keys.unannounced, FIELDS_A_CALL, "WITHVALUES")
        return {user.decode(): note for user, note in zip(drawn[::2], drawn[1::2])}

    def set_announced(self, notes: Mapping[str, bytes]) -> None:
        self.redis.run("swap", [self.keys.unannounced], read=list(notes.items()), value="")

    def set_all_unannounced(self) -> None:
        for notes in filter(None, self.scan_notes()):
            self.redis.write("HSET", self.keys.unannounced, *_flat(notes))

    def add_departed(self, users: Sequence[str]) -> None:
        for some in in_calls(users):
            self._chained("add_departed", [self.keys.departed], users=some)

    def parked(self, users: Sequence[str]) -> list[bytes]:
        keys = [self.keys.parked + user for user in users]
        return [hits or b"" for some in in_calls(keys) for hits in self.redis.call("MGET", *some)]

    def park(self, user: str, hits: bytes) -> None:
        key = self.keys.parked + user
        self.redis.write(*(("SET", key, hits, "EX", _PARKED_SECONDS) if hits else ("DEL", key)))

    # Retention

    def days(self) -> dict[int, int]:
        return {int(day): int(hits) for day, hits in self.read_hash(self.keys.days).items()}

    def raise_times(self, days: Sequence[int] = (), **times: int) -> Floor:
        """Also records that these days had a hit."""
        keys = [self.keys.meta, self.keys.days]
        return Floor(*map(int, self._chained("raise_times", keys, times=times, days=dict.fromkeys(days, 0))[1:]))

    def raise_floor(self, floor_ms: int) -> Floor:
        return self.raise_times(floor_ms=floor_ms)

    def end_sweep(self, floor_ms: int) -> None:
        self.raise_times(swept_ms=floor_ms)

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
        if (marked := self.redis.call("SCARD", key)) > limit:
            # At random, so that workers that drain at once seldom take the same ones.
            drawn = [self.redis.call("SRANDMEMBER", key, len(some)) for some in in_calls(range(limit))]
        else:
            drawn = list(self.redis.scan("SSCAN", key)) if marked else []
        return [user.decode() for user in set(chain.from_iterable(drawn))]

    def mark_users(self, mark: Mark, users: Sequence[str]) -> None:
        for some in in_calls(users):
            self.redis.write("SADD", self.keys.marks[mark], *some)

    def read_sequences(self, users: Sequence[str]) -> list[bytes]:
        return self.redis.fields(self.keys.sequences, users)

    def scan_sequences(self) -> Iterator[dict[str, bytes]]:
        return self._scan_hash(self.keys.sequences)

    def write_user_lists(self, lists: Sequence[UserList], basis: Basis | None) -> bool:
        try:
            return self._write_user_lists(self.redis, lists, basis)
        except Full:
            if self._write_user_lists(self.redis.overfilling(), lists, basis):
                raise
            return False

    def _write_user_lists(self, redis: Connection, lists: Sequence[UserList], basis: Basis | None) -> bool:
        keys, terms = self.keys, {"basis": basis, "seconds": USER_LIST_SECONDS, "full": redis.may_overfill}
        touched = [keys.meta, keys.heads, keys.sequences, keys.marks["dirty"], keys.marks["stale"]]
        for some in in_calls(lists, _LISTS_A_SCRIPT):
            columns = dict(zip(UserList._fields, zip(*some)))
            public, bodies = [keys.user_list + user for user in columns["user"]], columns.pop("body")
            if not self._write_lists(redis, "write_user_lists", touched, public, *bodies, **terms, **columns):
                return False
        return True

    def marked_pages(self, limit: int) -> dict[bytes, bytes]:
        marks = chain.from_iterable(some.items() for some in self.redis.scan("HSCAN", self.keys.marked_pages))
        return dict(islice(marks, limit))

    def mark_pages(self, ids: Sequence[bytes], texts: Sequence[str]) -> None:
        redis, keys, mark = self.redis.overfilling(), [self.keys.marked_pages, self.keys.texts], secrets.token_bytes(8)
        for some, their_texts in zip(in_calls(ids, _LISTS_A_SCRIPT), in_calls(texts, _LISTS_A_SCRIPT)):
            redis.run("mark_pages", keys, ids=some, texts=their_texts, mark=mark)

    def write_page_lists(self, lists: Sequence[PageList], trending: bytes | None, basis: Basis | None) -> bool:
        """Without a trending list it only clears the marks."""
        keys = self.keys
        touched = [keys.meta, keys.marked_pages, keys.page_hits, keys.texts]
        public = [keys.trending, *(keys.page_list + each.page for each in lists)]
        redis = self.redis.overfilling()
        return self._write_lists(
            redis, "write_page_lists", touched, public, lists=lists, trending=trending, basis=basis
        )

    def _write_lists(
        self, redis: Connection, script: str, own: list[str], public: list[str], *large: bytes, **arguments: Any
    ) -> bool:
        far = redis.is_cluster
        keys = [*own, self.keys.outbox, *(() if far else public)]
        if not redis.run(script, keys, *large, far_keys=public if far else None, **arguments):
            self._share_basis()
            return False
        if far:
            deliver(redis, self.keys)
        return True
