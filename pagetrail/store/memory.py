"""A site's state in this process, for one pipeline. It is its own only shard. base.py says what its methods promise."""

import threading
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import compress, islice
from typing import Any, TypeVar

from pagetrail.core.timelines import DAY_MS
from pagetrail.store.base import (
    Basis,
    Commit,
    Floor,
    Job,
    ListBodies,
    Mark,
    PageList,
    PartRead,
    Place,
    Recorded,
    Refusal,
    SiteState,
    UserList,
)
from pagetrail.store.layout import HEADER, VERSION, chunk_field, chunk_positions
from pagetrail.store.leases import JOB, new_token
from pagetrail.store.memory_catalogue import MemoryCatalogue
from pagetrail.store.records import unpack

Key = TypeVar("Key")


def _set_fields(fields: dict[Key, bytes], values: Iterable[tuple[Key, bytes]]) -> None:
    for field, value in values:
        if value:
            fields[field] = value
        else:
            fields.pop(field, None)


class MemoryStore:
    def __init__(self) -> None:
        self.shards = [self]
        self.catalogue = MemoryCatalogue()
        self.user_lists: dict[str, bytes] = {}
        self.page_lists: dict[str, bytes] = {}
        self.trending = b""
        self._state = SiteState()
        self._heads: dict[str, bytes] = {}
        self._chunks: dict[bytes, bytes] = {}
        self._notes: dict[str, bytes] = {}
        self._parked: dict[str, bytes] = {}
        self._sequences: dict[str, bytes] = {}
        self._page_hits: Counter[bytes] = Counter()
        self._last_views: dict[bytes, int] = {}
        self._texts: dict[bytes, str] = {}
        self._days: Counter[int] = Counter()
        self._swept_ms = 0
        self._bases: dict[str, tuple[bytes, bytes]] = defaultdict(lambda: (b"", b""))
        self._tails: dict[str, bytearray] = defaultdict(bytearray)
        self._marks: dict[Mark, set[str]] = {"dirty": set(), "stale": set()}
        self._marked_pages: dict[bytes, bytes] = {}
        self._leases: dict[str, str] = {}
        self._model = b""
        self._departed: dict[str, bytes] = {}
        self._committing = threading.Lock()

    def overfilling(self) -> "MemoryStore":
        return self

    def state(self) -> SiteState:
        return self._state._replace(catalogue=self.catalogue.state)

    def _holds(self, basis: Basis) -> bool:
        model = basis.model if basis.any_model else self._state.model
        return basis[:3] == (model, self._state.recorded.showing, self.catalogue.state.fence_ms)

    def record_settings(self, recorded: Recorded) -> None:
        had = self._state.recorded
        if recorded.changed_ms > had.changed_ms:
            relist = self._state.relist if had.showing in (b"", recorded.showing) else new_token().encode()
            recorded = recorded._replace(counting=had.counting or recorded.counting)
            self._state = self._state._replace(recorded=recorded, relist=relist)

    def end_relist(self, token: bytes) -> None:
        self._state = self._state._replace(relist=b"")

    def read_records(self, users: Sequence[str]) -> list[bytes]:
        def whole(user: str, head: bytes) -> bytes:
            chunks = (self._chunks[chunk_field(user, position)] for position in chunk_positions(head))
            return b"".join([head[: HEADER.size], *chunks, head[HEADER.size :]])

        return [whole(user, self._heads[user]) if user in self._heads else b"" for user in users]

    def scan_users(self, before_ms: int | None = None) -> Iterator[list[str]]:
        users = list(self._heads)
        hits = unpack(self.read_records(users))
        early = hits.only(hits.time < before_ms) if before_ms else hits
        yield list(compress(users, early.lengths))

    def read_notes(self, users: Sequence[str]) -> list[bytes]:
        return [self._notes.get(user, b"") for user in users]

    def scan_notes(self) -> Iterator[dict[str, bytes]]:
        yield dict(self._notes)

    def parked(self, users: Sequence[str]) -> list[bytes]:
        return [self._parked.get(user, b"") for user in users]

    def park(self, user: str, hits: bytes) -> None:
        _set_fields(self._parked, [(user, hits)])

    def page_hits(self) -> dict[bytes, int]:
        return +self._page_hits

    def last_views(self, pages: Sequence[bytes]) -> list[int]:
        return [self._last_views.get(page, 0) for page in pages]

    def _version(self, user: str) -> bytes:
        return self._heads.get(user, b"")[VERSION]

    def commit(self, commit: Commit) -> Refusal | None:
        with self._committing:
            if commit.oldest_ms < self._state.floor_ms:
                return Refusal([], self._state.floor_ms)
            losers = [user for user, read in zip(commit.users, commit.versions_read) if self._version(user) != read]
            if not losers:
                self._apply(commit)
            return Refusal(losers) if losers else None

    def _apply(self, commit: Commit) -> None:
        _set_fields(self._heads, commit.heads.items())
        _set_fields(self._chunks, commit.chunks)
        _set_fields(self._notes, commit.notes.items())
        self._marks[commit.mark].update(commit.heads)
        for part, rows in commit.tails.items():
            self._tails[part] += rows
        for page, change, text in zip(commit.pages, commit.page_hits, commit.page_texts):
            self._page_hits[page] += change
            self._texts.setdefault(page, text)
            if not self._page_hits[page]:
                self._last_views.pop(page, None)
        for page, ms in zip(commit.viewed_pages, commit.viewed_ms):
            self._last_views[page] = max(self._last_views.get(page, 0), int(ms))
        self._marked_pages |= dict.fromkeys(commit.marked_pages, commit.version)
        self._days.update(commit.days)
        totals: dict[str, Any] = {name: getattr(self._state, name) + change for name, change in commit.totals.items()}
        self._state = self._state._replace(newest_ms=max(self._state.newest_ms, commit.newest_ms), **totals)

    def days(self) -> dict[int, int]:
        return {day: hits for day, hits in self._days.items() if day * DAY_MS >= self._swept_ms}

    def raise_floor(self, floor_ms: int) -> Floor:
        self._state = self._state._replace(floor_ms=max(self._state.floor_ms, floor_ms))
        return Floor(self._state.floor_ms, self._swept_ms)

    def end_sweep(self, floor_ms: int) -> None:
        self._swept_ms = max(self._swept_ms, floor_ms)

    def texts(self, ids: Sequence[bytes]) -> list[str]:
        return [self._texts.get(page, "") for page in ids]

    def check_chain(self) -> None:
        """Memory loses no write."""

    def add_hosts(self, hosts: Collection[str]) -> None:
        """A site in memory is never rebuilt."""

    def read_parts(self, places: Sequence[Place]) -> list[PartRead]:
        def read(place: Place) -> PartRead:
            (fold, base), tail = self._bases[place.part], self._tails[place.part]
            if fold == place.fold:
                return PartRead(fold, None, bytes(tail[place.tail_bytes :]))
            return PartRead(fold, base, bytes(tail))

        return [read(place) for place in places]

    def part_sizes(self, parts: Sequence[str]) -> list[tuple[int, int]]:
        return [(len(self._bases[part][1]), len(self._tails[part])) for part in parts]

    def fold(self, part: str, read: PartRead, base: bytes) -> bool:
        if self._bases[part][0] != read.fold:
            return False
        self._bases[part] = new_token().encode(), base
        del self._tails[part][: len(read.tail)]
        return True

    def marked_users(self, mark: Mark, limit: int) -> list[str]:
        return list(islice(self._marks[mark], limit))

    def mark_users(self, mark: Mark, users: Sequence[str]) -> None:
        self._marks[mark].update(users)

    def read_sequences(self, users: Sequence[str]) -> list[bytes]:
        return [self._sequences.get(user, b"") for user in users]

    def scan_sequences(self) -> Iterator[dict[str, bytes]]:
        yield dict(self._sequences)

    def write_user_lists(self, lists: Sequence[UserList], basis: Basis | None) -> bool:
        if basis and not self._holds(basis):
            return False
        lags = basis and basis.model != self._state.model
        for user, version, body, sequence, stale in lists:
            if self._version(user) == version:
                if user in self._marks["dirty"] or user in self.user_lists:
                    _set_fields(self.user_lists, [(user, body)])
                _set_fields(self._sequences, [(user, sequence)])
                self._marks["dirty"].discard(user)
                (self._marks["stale"].add if stale or (lags and body) else self._marks["stale"].discard)(user)
        return True

    def marked_pages(self, limit: int) -> dict[bytes, bytes]:
        return dict(islice(self._marked_pages.items(), limit))

    def mark_pages(self, ids: Sequence[bytes]) -> None:
        self._marked_pages |= dict.fromkeys(ids, new_token().encode())

    def write_page_lists(self, lists: Sequence[PageList], trending: bytes, basis: Basis) -> bool:
        if not self._holds(basis):
            return False
        self.trending = trending
        for id_, mark, page, body in lists:
            if id_ not in self._marked_pages:
                continue
            _set_fields(self.page_lists, [(page, body)])
            if self._marked_pages[id_] == mark:
                del self._marked_pages[id_]
                if not self._page_hits[id_]:
                    self._texts.pop(id_, None)
        return True

    def scan_list_bodies(self) -> Iterator[ListBodies]:
        yield ListBodies(dict(self.user_lists), dict(self.page_lists))

    def lease(self, name: str, token: str, seconds: float) -> bool:
        return self._leases.setdefault(name, token) == token

    def renew(self, name: str, token: str, seconds: float) -> bool:
        held = self._leases.get(name) == token
        if held and not seconds:
            del self._leases[name]
        return held

    def publish_model(self, model: str, blob: bytes, *, lease_token: str = "", replacing: str = "") -> bool:
        if lease_token not in ("", self._leases.get(JOB)) or replacing not in ("", self._state.model):
            return False
        self._model, self._state = blob, self._state._replace(model=model)
        return True

    def finish_job(self, job: Job) -> None:
        self._state = self._state._replace(job=job)

    def read_model(self, model: str) -> bytes:
        return self._model if model == self._state.model else b""

    def add_departed(self, users: Sequence[str]) -> None:
        self._departed |= dict.fromkeys(users, b"")

    def departed(self) -> dict[str, bytes]:
        return dict(self._departed)

    def clear_departed(self, departed: Mapping[str, bytes], model: str, lease_token: str) -> None:
        if model == self._state.model and self._leases.get(JOB, lease_token) == lease_token:
            _set_fields(self._departed, dict.fromkeys(departed, b"").items())
