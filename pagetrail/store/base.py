"""What a store does. It deals only in bytes, so Redis and memory apply the very same changes."""

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple, Protocol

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


class SiteState(NamedTuple):
    counting: bytes = b""
    """The recorded settings that shape counts, as JSON. Empty until the site is first written to."""
    showing: bytes = b""
    rebuilding: bool = False
    newest_ms: int = 0
    """The latest time that a fine hit ever had."""
    hits: int = 0
    hits_added: int = 0
    """Unlike `hits`, this does not fall when hits expire."""
    model: str = ""
    job: Job = Job()
    job_wanted: bool = False
    """Whether a worker has asked a watcher for the next job."""


class Commit(NamedTuple):
    """One change to some timelines, with all that follows from it."""

    counting: bytes
    version: bytes
    """Of the new records."""
    users: list[str]
    versions_read: list[bytes]
    heads: dict[str, bytes]
    """For the users who changed."""
    chunks: list[tuple[bytes, bytes]]
    """An empty chunk is deleted."""
    tails: dict[str, bytes]
    """Rows to append, by part of the ledger."""
    pages: list[bytes]
    page_hits: list[int]
    """The change in each of those pages' stored hits."""
    page_texts: list[str]
    """Needed only where they rise."""
    marked_pages: list[bytes]
    days: list[int]
    newest_ms: int
    hits: int
    hits_added: int


class Place(NamedTuple):
    """How much of one part of the ledger a reader has."""

    part: str
    fold: bytes = b"unread"
    tail_bytes: int = 0


class PartRead(NamedTuple):
    fold: bytes
    base: bytes | None
    """None if the reader's still stands. Then `tail` is only what follows the reader's."""
    tail: bytes


class Basis(NamedTuple):
    """What a list was made with. It is written only while these are still the site's."""

    model: str
    showing: bytes


class UserList(NamedTuple):
    user: str
    version: bytes
    """Of the record that the list was made from."""
    body: bytes
    sequence: bytes
    stale: bool


class PageList(NamedTuple):
    id: bytes
    mark: bytes
    page: str
    body: bytes
    """Empty if the page is to have no list."""


class Store(Protocol):
    def state(self) -> SiteState: ...

    def record_settings(self, counting: bytes, showing: bytes) -> None:
        """Only the first counting settings that a site is given are taken."""

    def read_records(self, users: Sequence[str]) -> list[bytes]:
        """The records of a leading part of the users, at least one. An unknown user's is empty."""

    def scan_users(self) -> Iterator[list[str]]:
        """Every user, some perhaps twice."""

    def page_hits(self) -> dict[bytes, int]:
        """The stored hits of every page."""

    def commit(self, commit: Commit) -> list[str]:
        """Apply all of it and mark its users dirty, or nothing. Returns the users whose record was not as read."""

    def texts(self, ids: Sequence[bytes]) -> list[str]:
        """Empty for a page that is gone."""

    def read_parts(self, places: Sequence[Place]) -> list[PartRead]:
        """What is new in a leading part of the places, at least one."""

    def part_sizes(self, parts: Sequence[str]) -> list[tuple[int, int]]:
        """The bytes in each base and tail."""

    def fold(self, part: str, read: PartRead, base: bytes) -> bool:
        """Replace what was read with a new base. False if it is not all there any more."""

    def marked_users(self, mark: Mark, limit: int) -> list[str]:
        """All of them or, if they are more than the limit, at least half as many as that."""

    def mark_stale(self, users: Sequence[str]) -> None: ...

    def read_sequences(self, users: Sequence[str]) -> list[bytes]: ...

    def write_user_lists(self, lists: Sequence[UserList], basis: Basis) -> bool:
        """Write each list and clear its marks, if its record is unchanged. False if the basis is out of date."""

    def marked_pages(self, limit: int) -> dict[bytes, bytes]:
        """Likewise for page ids, each with its latest mark."""

    def mark_pages(self, ids: Sequence[bytes]) -> None: ...

    def write_page_lists(self, lists: Sequence[PageList], trending: bytes, basis: Basis) -> bool:
        """Write each list that is still marked, and clear the mark if it is the same. False as above."""

    def lease(self, name: str, token: str, seconds: float) -> bool:
        """Take a lease. False if another holds it."""

    def renew(self, name: str, token: str, seconds: float) -> bool:
        """Extend a lease, or with zero seconds give it up. False if it has lapsed, even if nobody else took it."""

    def publish_model(self, model: str, blob: bytes, lease_token: str) -> bool:
        """Store a model, then switch to it. False if the batch job's lease was lost."""

    def finish_job(self, job: Job) -> None: ...

    def read_model(self, model: str) -> bytes:
        """Empty if it is gone."""
