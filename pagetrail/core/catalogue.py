"""What a site says about its pages.

The catalogue is a table, like the compacted topic that holds it. A page has up to two keys in it: its own, for its
entry, and one for `pages hide`. So a source that replaces the entry cannot undo a hide.
"""

from collections.abc import Mapping
from typing import NamedTuple

HIDE = "hide:"
NEVER = 2**53


class Entry(NamedTuple):
    title: str = ""
    categories: tuple[str, ...] = ()
    """From general to specific."""
    hidden: bool = False
    expires_ms: int | None = None

    @property
    def closes_ms(self) -> int:
        """From when the page is not shown."""
        return 0 if self.hidden else self.expires_ms or NEVER

    def plainly(self) -> tuple[str, list[str], bool, float | None]:
        """As files and messages have it, with the expiry in Unix seconds."""
        return self.title, list(self.categories), self.hidden, self.expires_ms and self.expires_ms / 1000


HIDDEN = Entry(hidden=True)

Changes = Mapping[str, Entry | None]
"""By key. None removes what is there."""


def page_of(key: str) -> str:
    return key.removeprefix(HIDE)


def is_hide(key: str) -> bool:
    return key.startswith(HIDE)


def respelt_key(key: str, page: str) -> str:
    return HIDE + page if is_hide(key) else page


def by_page(table: Mapping[str, Entry]) -> dict[str, Entry]:
    """
    >>> [(page, entry.title, entry.hidden) for page, entry in by_page({"/a": Entry("A"), "hide:/a": HIDDEN}).items()]
    [('/a', 'A', True)]
    """
    entries = {key: entry for key, entry in table.items() if not is_hide(key)}
    for page in map(page_of, filter(is_hide, table)):
        entries[page] = entries.get(page, HIDDEN)._replace(hidden=True)
    return entries


def joined(first: Entry, second: Entry) -> Entry:
    """For two spellings of one page. It is shown only for as long as both would be."""
    expiries = filter(None, (first.expires_ms, second.expires_ms))
    return Entry(
        first.title or second.title,
        first.categories or second.categories,
        first.hidden or second.hidden,
        min(expiries, default=None),
    )
