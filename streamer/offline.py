"""A site in this process's memory, made from files, for commands that are to work with no server at all."""

from collections.abc import Iterable, Sequence
from typing import Any

from batch.exports import EXPORTS, rows_of
from batch.job import run_job
from pagetrail.clock import now_ms
from pagetrail.core.categories import depth_of
from pagetrail.core.recommendation import Cluster, Recommendation, Request
from pagetrail.readers.catalogue.sources import read_sources
from pagetrail.readers.cleaning import Cleaner
from pagetrail.settings import Settings
from pagetrail.store import answers
from pagetrail.store.base import Store
from pagetrail.store.catalogue import read_titles
from pagetrail.store.live import LiveRanker
from pagetrail.store.memory import MemoryStore
from pagetrail.store.site import agreed
from streamer.commands.options import Source
from streamer.intake.files import Files
from streamer.intake.loading import load
from streamer.intake.reporting import reported
from streamer.intake.session_bytes import with_bytes
from streamer.operations.catalogue_plans import loading
from streamer.output import progress, say
from streamer.writing.gone import GonePages

_NEED_NO_MODEL = {"hits", "sessions", "crawlers", "pages", "pairs", "pitfalls", "categories", "catalogue"}


def open_site(source: Source, settings: Settings) -> tuple[Store, Settings]:
    """The files, or with none the site in Redis."""
    if source.files:
        return in_memory(Files(source.files, source.rejects), source.catalogues, settings, learns=False), settings
    from pagetrail.store.redis_store import RedisStore

    store = RedisStore(settings)
    return store, agreed(settings, store.state())


def in_memory(
    files: Files, catalogues: Sequence[str], settings: Settings, learns: bool, with_bytes: bool = False
) -> MemoryStore:
    store = MemoryStore()
    if catalogues:
        patches, faults, _ = read_sources(catalogues, settings)
        for fault in faults:
            say(fault)
        store.catalogue.put(loading(patches, False, {}), now_ms())
    with reported(files.summary, store):
        load(files.read(Cleaner(settings), with_bytes), store, settings, files.share_done, learns=False)
        if learns:
            GonePages(store).follow(now_ms())
            with progress("Learning clusters, neighbours and rules"):
                run_job(store, settings)
    return store


def export(
    kind: str, level: str, source: Source, settings: Settings
) -> tuple[Sequence[str], Iterable[tuple[Any, ...]]]:
    files, fields = Files(source.files, source.rejects), EXPORTS[kind].fields
    depth_of(level, settings.levels)
    store = in_memory(files, source.catalogues, settings, kind not in _NEED_NO_MODEL, with_bytes=kind == "sessions")
    rows = iter(rows_of(kind, level, store, settings))
    if any((sizes >= 0).any() for _, sizes in files.response_bytes):
        return (*fields, "bytes"), with_bytes(rows, files.response_bytes, store)
    return fields, rows


class OfflineRecommender:
    """Answers as of the newest hit."""

    def __init__(self, source: Source, settings: Settings) -> None:
        self._store = in_memory(Files(source.files, source.rejects), source.catalogues, settings, learns=True)
        self._view, self._now_ms = LiveRanker(self._store, settings).view, self._store.state().newest_ms
        self._titles = read_titles(self._store)

    def recommend(self, requests: Sequence[Request]) -> list[list[Recommendation]]:
        spelt = [request.spelt(self._view.spell) for request in requests]
        lists = answers.recommend_all(self._store, self._view, spelt, self._now_ms)
        return [[Recommendation(*entry, self._titles.get(entry[0])) for entry in entries] for entries in lists]

    def clusters(self, request: Request) -> list[Cluster]:
        return answers.clusters(self._store, self._view, request.spelt(self._view.spell), self._now_ms)

    def titles(self, pages: Sequence[str]) -> list[str | None]:
        return list(map(self._titles.get, pages))
