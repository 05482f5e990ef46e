"""What a store does. It deals only in bytes, so Redis and memory apply the very same changes."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Literal, NamedTuple, Protocol
from zlib import crc32

from pagetrail.core.catalogue import Changes, Entry

FORMAT = 1

Mark = Literal["dirty", "stale"]
"""A dirty user has a hit that their list has not seen. A stale one's list can be better, but that is not urgent."""


class Job(NamedTuple):
    """The last batch job that finished."""

    started: float = 0.0
    finished: float = 0.0
    hits_added: int = 0
    clusters: int = 0
    rules: int = 0
    users_with_neighbours: int = 0
    hits_removed: int = 0
    rules_baskets: int = 0
    """The support of the weakest rule, which the limit on rules raises."""
    neighbour_recall: float | None = None
    """Against an exact search, on a sample. None if the search was exact."""
    blend: str = "usual"
    """Whether its weights are the usual ones, those of an earlier job, or newly fitted."""
    blend_examples: int = 0


class Recorded(NamedTuple):
    """The settings that all of a site's processes share, each group as JSON. Empty until it is first written to."""

    counting: bytes = b""
    showing: bytes = b""
    keeping: bytes = b""
    changed_ms: int = 0
    """When `showing` or `keeping` was last changed."""


class CatalogueState(NamedTuple):
    version: bytes = b""
    """Changes with any entry, and with the pages that are gone."""
    fence_ms: int = 0
    """A list must have been made knowing of all that was hidden or had expired by then."""
    withdraw: bytes = b""
    """A token while lists may hold a page that was hidden or removed."""
    withdrawn_ms: int = 0
    """Every list with a page that had expired by then was marked."""
    reopen: bytes = b""
    """A token while lists may lack a page that was added or is shown again."""
    reopened_ms: int = 0


class SiteState(NamedTuple):
    recorded: Recorded = Recorded()
    relist: bytes = b""
    """A token while every list is still to be marked, because `showing` changed."""
    rebuilding: bytes = b""
    """The counting settings of a rebuild that has not finished."""
    floor_ms: int = 0
    """Older hits have expired."""
    newest_ms: int = 0
    """The latest time that a fine hit ever had."""
    users: int = 0
    hits: int = 0
    hits_added: int = 0
    """Unlike `hits`, this does not fall when hits expire."""
    model: str = ""
    job: Job = Job()
    job_wanted: bool = False
    """Whether a worker has asked a watcher for the next job."""
    catalogue: CatalogueState = CatalogueState()

    @property
    def hits_removed(self) -> int:
        return self.hits_added - self.hits


class Floor(NamedTuple):
    ms: int = 0
    swept_ms: int = 0
    """No older hit is stored any more."""


class Commit(NamedTuple):
    """One change to some timelines, with all that follows from it."""

    counting: bytes
    hold: str
    """The writer's token, if it is the one who holds the others off."""
    oldest_ms: int
    """Of the hits that it adds."""
    version: bytes
    """Of the new records."""
    users: list[str]
    versions_read: list[bytes]
    heads: dict[str, bytes]
    """For the users who changed. An empty head, chunk or note is deleted."""
    chunks: list[tuple[bytes, bytes]]
    notes: dict[str, bytes]
    unannounced: bool
    """Whether those notes say something that the control topic does not."""
    mark: Mark
    tails: dict[str, bytes]
    """Rows to append, by part of the ledger."""
    pages: list[bytes]
    page_hits: list[int]
    """The change in each of those pages' stored hits."""
    page_texts: list[str]
    """Needed only where they rise."""
    viewed_pages: list[bytes]
    viewed_ms: list[str]
    """Of their last views. Lua takes longer to write a number than Python does."""
    marked_pages: list[bytes]
    days: dict[int, int]
    """The change in each day's stored hits. Zero still records that the day had one."""
    newest_ms: int
    totals: dict[str, int]
    """The change in `users`, `hits` and `hits_added`."""
    counters: dict[str, int]


class Refusal(NamedTuple):
    """Why nothing of a commit was applied."""

    losers: list[str]
    """The users whose record was not as read."""
    floor_ms: int = 0
    """If it adds hits below the floor."""


class Place(NamedTuple):
    """How much of one part of the ledger a reader has."""

    part: str
    fold: bytes = b"unread"
    tail_bytes: int = 0
    tail_end: bytes = b""
    """The last of those bytes. After a failover a tail can be as long as before, with other rows."""


class PartRead(NamedTuple):
    fold: bytes
    base: bytes | None
    """None if the reader's still stands. Then `tail` is only what follows the reader's."""
    tail: bytes


class Basis(NamedTuple):
    """What a list was made with. It is written only while these are still the site's."""

    model: str
    showing: bytes
    fence_ms: int = 0
    any_model: bool = False
    """A user's list from an earlier model is then written too, and marked stale. No hit waits for a model to load."""


class UserList(NamedTuple):
    user: str
    version: bytes
    """Of the record that the list was made from."""
    body: bytes
    """Empty if the user has no hits."""
    sequence: bytes
    stale: bool


class PageList(NamedTuple):
    id: bytes
    mark: bytes
    page: str
    body: bytes
    """Empty if the page is to have no list."""


class ListBodies(NamedTuple):
    of_users: dict[str, bytes]
    of_pages: dict[str, bytes]


class Catalogue(Protocol):
    def put(self, changes: Changes, now_ms: int) -> None:
        """Make changes that the catalogue's topic does not know of."""

    def versions(self) -> dict[int, bytes]:
        """A token for each part that ever had an entry. It changes as that of the whole does."""

    def read_part(self, part: int) -> dict[str, Entry]: ...

    def gone(self) -> set[str]: ...

    def set_gone(self, gone: Collection[str], back: Collection[str], now_ms: int) -> None:
        """To the lists this is like hiding and showing. It follows from the hits, so no topic or backup has it."""

    def any_closes(self, after_ms: int, until_ms: int) -> bool: ...

    def raise_fence(self, fence_ms: int) -> None: ...

    def end_withdrawal(self, token: bytes, fence_ms: int) -> None: ...

    def end_reopening(self, token: bytes, now_ms: int) -> None: ...


class Shard(Protocol):
    """Some of a site's users, with their share of every count."""

    def read_records(self, users: Sequence[str]) -> list[bytes]:
        """The records of a leading part of the users, at least one. An unknown user's is empty."""

    def scan_users(self, before_ms: int | None = None) -> Iterator[list[str]]:
        """Every user with a hit, or with one before that time. Some perhaps twice."""

    def read_notes(self, users: Sequence[str]) -> list[bytes]: ...

    def scan_notes(self) -> Iterator[dict[str, bytes]]: ...

    def parked(self, users: Sequence[str]) -> list[bytes]: ...

    def park(self, user: str, hits: bytes) -> None:
        """Keep a copy of hits that move to another shard for a day, in case that one alone loses writes."""

    def page_hits(self) -> dict[bytes, int]:
        """The stored hits of every page."""

    def last_views(self, pages: Sequence[bytes]) -> list[int]:
        """When each page was last there for anyone, or zero. It never falls while the page has a hit."""

    def commit(self, commit: Commit) -> Refusal | None:
        """Apply all of it and mark the users who changed, or nothing."""

    def days(self) -> dict[int, int]:
        """The stored hits of every day since the floor that ever had one."""

    def raise_floor(self, floor_ms: int) -> Floor: ...

    def end_sweep(self, floor_ms: int) -> None: ...

    def read_parts(self, places: Sequence[Place]) -> list[PartRead]:
        """What is new in a leading part of the places, at least one."""

    def part_sizes(self, parts: Sequence[str]) -> list[tuple[int, int]]:
        """The bytes in each base and tail."""

    def fold(self, part: str, read: PartRead, base: bytes) -> bool:
        """Replace what was read with a new base. False if it is not all there any more."""

    def marked_users(self, mark: Mark, limit: int) -> list[str]:
        """All of them or, if they are more than the limit, at least half as many as that."""

    def mark_users(self, mark: Mark, users: Sequence[str]) -> None: ...

    def read_sequences(self, users: Sequence[str]) -> list[bytes]: ...

    def scan_sequences(self) -> Iterator[dict[str, bytes]]: ...

    def write_user_lists(self, lists: Sequence[UserList], basis: Basis | None) -> bool:
        """Write each list and clear its marks, if its record is unchanged. False if the basis is out of date.

        A full store still replaces and deletes the lists that it has, and then raises Full.
        """


class Store(Protocol):
    @property
    def shards(self) -> Sequence[Shard]: ...

    @property
    def catalogue(self) -> Catalogue: ...

    def overfilling(self) -> "Store":
        """Another writer, whose writes go through when the store is full. It is for those that make room."""

    def check_chain(self) -> None:
        """Raises Unavailable if the store has lost any of this writer's writes."""

    def state(self) -> SiteState: ...

    def record_settings(self, recorded: Recorded) -> None:
        """Only the first counting settings that a site is given are taken, and the others only if they are newer."""

    def end_relist(self, token: bytes) -> None: ...

    def read_records(self, users: Sequence[str]) -> list[bytes]:
        """As a shard does, for users of any shard."""

    def texts(self, ids: Sequence[bytes]) -> list[str]:
        """Empty for a page that is gone."""

    def add_hosts(self, hosts: Collection[str]) -> None:
        """Record hosts that stored pages start with, so that a rebuild can take them off."""

    def marked_pages(self, limit: int) -> dict[bytes, bytes]:
        """The ids of pages whose list waits, each with its latest mark."""

    def mark_pages(self, ids: Sequence[bytes]) -> None: ...

    def write_page_lists(self, lists: Sequence[PageList], trending: bytes, basis: Basis) -> bool:
        """Write each list that is still marked, and clear the mark if it is the same. False if the basis is old."""

    def scan_list_bodies(self) -> Iterator[ListBodies]:
        """Every list that was written before this began, or a later one in its place."""

    def lease(self, name: str, token: str, seconds: float) -> bool:
        """Take a lease. False if another holds it."""

    def renew(self, name: str, token: str, seconds: float) -> bool:
        """Extend a lease, or with zero seconds give it up. False if it has lapsed, even if nobody else took it."""

    def publish_model(self, model: str, blob: bytes, *, lease_token: str = "", replacing: str = "") -> bool:
        """Store a model, then switch to it. False if the job's lease was lost, or another than `replacing` serves."""

    def finish_job(self, job: Job) -> None: ...

    def read_model(self, model: str) -> bytes:
        """Empty if it is gone."""

    def add_departed(self, users: Sequence[str]) -> None: ...

    def departed(self) -> dict[str, bytes]:
        """The forgotten users who may still be in a model, each with a token."""

    def clear_departed(self, departed: Mapping[str, bytes], model: str, lease_token: str) -> None:
        """Provided that this model still serves, and that no other job runs, which may have read them."""


def shard_number(user: str, shards: int) -> int:
    return crc32(user.encode()) % shards


def shard_of(store: Store, user: str) -> Shard:
    shards = store.shards
    return shards[shard_number(user, len(shards))]


def by_shard(store: Store, users: list[str]) -> list[tuple[Shard, list[str]]]:
    """The shards that have any of these users, each with its own, in the given order."""
    shards = store.shards
    theirs: list[list[str]] = [users] if len(shards) == 1 else [[] for _ in shards]
    for user in users if len(shards) > 1 else ():
        theirs[shard_number(user, len(shards))].append(user)
    return [(shard, some) for shard, some in zip(shards, theirs) if some]
