"""A site in this process's memory, made from files, for commands that are to work with no server at all."""

from collections.abc import Iterator, Sequence
from typing import Any

from batch.exports import EXPORTS
from pagetrail.core.recommendation import Method, Recommendation
from pagetrail.core.spelling import Spelling
from pagetrail.readers.cleaning import Cleaner
from pagetrail.settings import Settings
from pagetrail.store.live import LiveRanker
from pagetrail.store.memory import MemoryStore
from streamer.intake.files import Files
from streamer.intake.reporting import reported
from streamer.intake.session_bytes import with_bytes
from streamer.loading import load

_NEED_NO_MODEL = {"hits", "sessions", "crawlers", "pages", "pairs"}


def _site(files: Files, settings: Settings, learns: bool, with_bytes: bool = False) -> MemoryStore:
    store = MemoryStore()
    with reported(files.summary, store):
        load(files.read(Cleaner(settings), with_bytes), store, settings, files.share_done, learns)
    return store


def export(kind: str, files: Files, settings: Settings) -> tuple[Sequence[str], Iterator[tuple[Any, ...]]]:
    store = _site(files, settings, learns=kind not in _NEED_NO_MODEL, with_bytes=kind == "sessions")
    fields, rows = EXPORTS[kind].fields, iter(EXPORTS[kind].rows(store, settings))
    if any((sizes >= 0).any() for _, sizes in files.response_bytes):
        return (*fields, "bytes"), with_bytes(rows, files.response_bytes, store)
    return fields, rows


def recommend(
    files: Files, settings: Settings, user: str | None, pages: Sequence[str], n: int | None, method: Method, prefix: str
) -> list[Recommendation]:
    """As of the newest hit."""
    store, visited = _site(files, settings, learns=True), list(map(Spelling.of(settings).page, pages))
    live = LiveRanker(store, settings)
    return live.recommend(user, visited, n or settings.list_length, method, prefix, store.state().newest_ms)
