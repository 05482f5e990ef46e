"""What each `pages` command wants of the catalogue, given what it has."""

from collections.abc import Collection, Mapping

from pagetrail.core.catalogue import HIDDEN, HIDE, Changes, Entry, is_hide
from pagetrail.readers.catalogue.entries import Patch


def loading(patches: Mapping[str, Patch], prune: bool, table: Mapping[str, Entry]) -> Changes:
    wanted: dict[str, Entry | None] = {}
    for page, patch in patches.items():
        wanted[page] = table.get(page, Entry())._replace(**patch)
        if patch.get("hidden") is False:
            wanted[HIDE + page] = None
    for key, entry in table.items() if prune else ():
        # Without its entry, a page that is hidden or that expires would be shown like any other.
        if key not in patches and not is_hide(key) and not (entry.hidden or entry.expires_ms):
            wanted[key] = None
    return wanted


def hiding(pages: Collection[str], table: Mapping[str, Entry]) -> Changes:
    return {HIDE + page: HIDDEN for page in pages}


def showing(now_ms: int, pages: Collection[str], table: Mapping[str, Entry]) -> Changes:
    wanted: dict[str, Entry | None] = dict.fromkeys(HIDE + page for page in pages)
    for page in table.keys() & pages:
        expires_ms = table[page].expires_ms
        wanted[page] = table[page]._replace(hidden=False, expires_ms=expires_ms if (expires_ms or 0) > now_ms else None)
    return wanted


def removing(pages: Collection[str], table: Mapping[str, Entry]) -> Changes:
    return dict.fromkeys(key for page in pages for key in (page, HIDE + page))
