"""A site's state in this process, for one pipeline. base.py says what the methods of a store promise."""

import threading
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice

from pagetrail.store.base import Basis, Commit, Job, Mark, PageList, PartRead, Place, SiteState, UserList
from pagetrail.store.layout import HEADER, VERSION, chunk_field, chunk_positions
from pagetrail.store.leases import JOB, new_token


class MemoryStore:
    def __init__(self) -> None:
        self.user_lists: dict[str, bytes] = {}
        self.page_lists: dict[str, bytes] = {}
        self.trending = b""
        self._state = SiteState()
        self._heads: dict[str, bytes] = {}
        self._chunks: dict[bytes, bytes] = {}
        self._sequences: dict[str, bytes] = {}
        self._page_hits: Counter[bytes] = Counter()
        self._texts: dict[bytes, str] = {}
        self._bases: dict[str, tuple[bytes, bytes]] = defaultdict(lambda: (b"", b""))
        self._tails: dict[str, bytearray] = defaultdict(bytearray)
        self._marks: dict[Mark, set[str]] = {"dirty": set(), "stale": set()}
        self._marked_pages: dict[bytes, bytes] = {}
        self._leases: dict[str, str] = {}
        self._model = b""
        self._committing = threading.Lock()

    def state(self) -> SiteState:
        return self._state

    def record_settings(self, counting: bytes, showing: bytes) -> None:
        self._state = self._state._replace(counting=self._state.counting or counting, showing=showing)

    def read_records(self, users: Sequence[str]) -> list[bytes]:
        def whole(user: str, head: bytes) -> bytes:
            chunks = (self._chunks[chunk_field(user, position)] for position in chunk_positions(head))
            return b"".join([head[: HEADER.size], *chunks, head[HEADER.size :]])

        return [whole(user, self._heads[user]) if user in self._heads else b"" for user in users]

    def scan_users(self) -> Iterator[list[str]]:
        yield list(self._heads)

    def page_hits(self) -> dict[bytes, int]:
        return +self._page_hits

    def _version(self, user: str) -> bytes:
        return self._heads.get(user, b"")[VERSION]

    def commit(self, commit: Commit) -> list[str]:
        with self._committing:
            return self._commit(commit)

    def _commit(self, commit: Commit) -> list[str]:
        if losers := [user for user, read in zip(commit.users, commit.versions_read) if self._version(user) != read]:
            return losers
        self._heads.update(commit.heads)
        self._marks["dirty"].update(commit.heads)
        for field, chunk in commit.chunks:
            if chunk:
                self._chunks[field] = chunk
            else:
                del self._chunks[field]
        for part, rows in commit.tails.items():
            self._tails[part] += rows
        for page, change, text in zip(commit.pages, commit.page_hits, commit.page_texts):
            self._page_hits[page] += change
            self._texts.setdefault(page, text)
        self._marked_pages |= dict.fromkeys(commit.marked_pages, commit.version)
        self._state = self._state._replace(
            newest_ms=max(self._state.newest_ms, commit.newest_ms),
            hits=self._state.hits + commit.hits,
            hits_added=self._state.hits_added + commit.hits_added,
        )
        return []

    def texts(self, ids: Sequence[bytes]) -> list[str]:
        return [self._texts.get(page, "") for page in ids]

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

    def mark_stale(self, users: Sequence[str]) -> None:
        self._marks["stale"].update(users)

    def read_sequences(self, users: Sequence[str]) -> list[bytes]:
        return [self._sequences.get(user, b"") for user in users]

    def write_user_lists(self, lists: Sequence[UserList], basis: Basis) -> bool:
        if basis != (self._state.model, self._state.showing):
            return False
        for user, version, body, sequence, stale in lists:
            if self._version(user) == version:
                self.user_lists[user], self._sequences[user] = body, sequence
                self._marks["dirty"].discard(user)
                (self._marks["stale"].add if stale else self._marks["stale"].discard)(user)
        return True

    def marked_pages(self, limit: int) -> dict[bytes, bytes]:
        return dict(islice(self._marked_pages.items(), limit))

    def mark_pages(self, ids: Sequence[bytes]) -> None:
        self._marked_pages |= dict.fromkeys(ids, new_token().encode())

    def write_page_lists(self, lists: Sequence[PageList], trending: bytes, basis: Basis) -> bool:
        if basis != (self._state.model, self._state.showing):
            return False
        self.trending = trending
        for id_, mark, page, body in lists:
            if id_ not in self._marked_pages:
                continue
            if body and self._page_hits[id_]:
                self.page_lists[page] = body
            else:
                self.page_lists.pop(page, None)
            if self._marked_pages[id_] == mark:
                del self._marked_pages[id_]
                if not self._page_hits[id_]:
                    self._texts.pop(id_, None)
        return True

    def lease(self, name: str, token: str, seconds: float) -> bool:
        return self._leases.setdefault(name, token) == token

    def renew(self, name: str, token: str, seconds: float) -> bool:
        held = self._leases.get(name) == token
        if held and not seconds:
            del self._leases[name]
        return held

    def publish_model(self, model: str, blob: bytes, lease_token: str) -> bool:
        if self._leases.get(JOB) != lease_token:
            return False
        self._model, self._state = blob, self._state._replace(model=model)
        return True

    def finish_job(self, job: Job) -> None:
        self._state = self._state._replace(job=job)

    def read_model(self, model: str) -> bytes:
        return self._model if model == self._state.model else b""
