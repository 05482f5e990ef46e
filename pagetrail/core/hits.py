"""Clean hits, in columns."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from hashlib import blake2b
from typing import Any

import numpy as np
import orjson

from pagetrail.core.arrays import NO_INTS, IdIndex, Ints
from pagetrail.core.events import Merge
from pagetrail.core.timelines import Timelines


@dataclass(frozen=True)
class Hits:
    """`users` and `pages` hold no repeats, and none that no hit names."""

    users: list[str]
    pages: list[str]
    user: Ints
    """Positions in `users`."""
    page: Ints
    """Positions in `pages`."""
    time: Ints
    """Unix milliseconds."""
    status: Ints
    """FINE, NOT_FOUND or FAILED."""
    hosts: frozenset[str] = frozenset()
    """Those that were kept in the pages. By its text alone, example.com/a cannot be told from an id."""
    links: Sequence[Merge] = ()
    """From events that had both an anonymous id and a user id, the earliest first."""

    @classmethod
    def of(cls, users: list[str], timelines: Timelines, texts_of: Callable[[Ints], list[str]]) -> "Hits":
        """The hits of timelines. Those of a page that has no text any more are left out."""
        ids, user = IdIndex(timelines.page), np.repeat(np.arange(len(users)), timelines.lengths)
        pages, page = np.unique(np.array(texts_of(ids.ids), object), return_inverse=True)
        hits = cls(users, pages.tolist(), user, page[ids.codes], timelines.time, timelines.status_class)
        return hits.take(np.flatnonzero((pages != "")[hits.page]))

    @classmethod
    def from_fields(cls, fields: dict[str, Any]) -> "Hits":
        user, page, time, status = (np.array(fields[name], np.int64) for name in ("user", "page", "time", "status"))
        return cls(fields["users"], fields["pages"], user, page, time, status)

    def to_json(self, **more: object) -> bytes:
        fields = {name: value for name, value in vars(self).items() if name not in ("hosts", "links")}
        return orjson.dumps(more | fields, option=orjson.OPT_SERIALIZE_NUMPY)

    def __len__(self) -> int:
        return len(self.time)

    def renamed(self, names: Mapping[str, str]) -> "Hits":
        """With new names for the users, of whom several may get the same."""
        users, user = np.unique(np.array([names[user] for user in self.users], object), return_inverse=True)
        return replace(self, users=users.tolist(), user=user[self.user])

    def of_user(self, user: str) -> "Hits":
        return self.take(np.flatnonzero(self.user == (self.users.index(user) if user in self.users else -1)))

    def take(self, positions: Ints) -> "Hits":
        """Some of the hits, with only the users and pages that those name."""
        users, user = np.unique(self.user[positions], return_inverse=True)
        pages, page = np.unique(self.page[positions], return_inverse=True)
        return Hits(
            [self.users[code] for code in users.tolist()],
            [self.pages[code] for code in pages.tolist()],
            user,
            page,
            self.time[positions],
            self.status[positions],
            self.hosts,
            self.links,
        )


NO_HITS = Hits([], [], NO_INTS, NO_INTS, NO_INTS, NO_INTS)


def page_ids(pages: Sequence[str]) -> Ints:
    """A page's id is a hash of its text, so no id is ever issued, and none can be issued twice."""
    digests = bytearray().join([blake2b(page.encode(), digest_size=8).digest() for page in pages])
    return np.frombuffer(digests, "<i8")
