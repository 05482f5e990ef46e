"""Clean hits, in columns."""

from collections.abc import Sequence
from dataclasses import dataclass
from hashlib import blake2b

import numpy as np

from pagetrail.core.arrays import Ints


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

    def __len__(self) -> int:
        return len(self.time)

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
        )


def page_ids(pages: Sequence[str]) -> Ints:
    """A page's id is a hash of its text, so no id is ever issued, and none can be issued twice."""
    digests = bytearray().join([blake2b(page.encode(), digest_size=8).digest() for page in pages])
    return np.frombuffer(digests, "<i8")
