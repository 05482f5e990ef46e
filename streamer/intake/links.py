"""Pairs of an anonymous id and a user id, kept until all files are read, since the earliest link must win."""

import sqlite3
from collections.abc import Iterator, Sequence

from pagetrail.core.events import Merge

_LINKS_AT_ONCE = 1000


class Links:
    def __init__(self) -> None:
        # A database without a name is a temporary file, so memory does not grow with the visitors.
        self._seen = sqlite3.connect("")
        self._seen.execute("CREATE TABLE links (visitor TEXT, user TEXT, ms, is_new, PRIMARY KEY (visitor, user))")
        self._seen.execute("CREATE INDEX new_links ON links (ms, visitor, user) WHERE is_new")

    def add(self, links: Sequence[Merge]) -> None:
        self._seen.executemany(
            "INSERT INTO links VALUES (?, ?, ?, TRUE) ON CONFLICT DO UPDATE SET ms = min(ms, excluded.ms)", links
        )

    def take_new(self) -> Iterator[list[Merge]]:
        """The earliest first."""
        rows = self._seen.execute("SELECT visitor, user, ms FROM links WHERE is_new ORDER BY ms, visitor, user")
        while some := rows.fetchmany(_LINKS_AT_ONCE):
            yield [Merge(*row) for row in some]
        self._seen.execute("UPDATE links SET is_new = FALSE WHERE is_new")

    def close(self) -> None:
        self._seen.close()
