"""The whole pipeline with no Kafka and nothing to set up, ending in a few lists with their reasons."""

from collections.abc import Iterator
from contextlib import ExitStack
from typing import NamedTuple

import numpy as np

from pagetrail.core.recommendation import Recommendation
from pagetrail.core.sessions import Cutting, sessionize
from pagetrail.errors import PagetrailError
from pagetrail.readers.cleaning import Cleaner
from pagetrail.settings import Settings
from pagetrail.store.base import Store
from pagetrail.store.live import LiveRanker
from pagetrail.store.memory import MemoryStore
from pagetrail.store.records import page_texts, scan_timelines, unpack
from pagetrail.store.redis_store import RedisStore
from streamer.intake.files import Files
from streamer.intake.reporting import reported
from streamer.loading import load
from streamer.output import say
from streamer.private_redis import private_redis, redis_program
from streamer.synthetic import Shape, synthetic_hits
from streamer.trigger import describe

_SITE = Shape(hits=150_000, users=12_000, pages=2500, days=8)
_ENTRIES = 5
_RECENT_USERS = 100


class Example(NamedTuple):
    heading: str
    items: list[Recommendation]


def run_demo(files: Files | None, settings: Settings) -> list[Example]:
    with ExitStack() as stack:
        store, where = _store(stack, settings)
        what = ", ".join(files.paths) if files else "a synthetic news site"
        say(f"Reading {what} {where}. The first run compiles for some seconds.")
        if files:
            with reported(files.summary, store):
                job = load(files.read(Cleaner(settings)), store, settings, files.share_done)
        else:
            job = load([synthetic_hits(_SITE)], store, settings)
        say(f"From {f'{files.summary.hits:,}' if files else f'{_SITE.hits:,} synthetic'} hits: {describe(job)}.")
        return list(_examples(store, LiveRanker(store, settings)))


def _store(stack: ExitStack, settings: Settings) -> tuple[Store, str]:
    if redis_program():
        try:
            store = RedisStore(settings.model_copy(update={"redis_url": stack.enter_context(private_redis())}))
            store.check_server()
        except PagetrailError as error:
            say(str(error))
        else:
            return store, "into a private Redis"
    return MemoryStore(), "into memory, for want of a Redis server"


def _examples(store: Store, live: LiveRanker) -> Iterator[Example]:
    def recommend(user: str | None, pages: list[str]) -> list[Recommendation]:
        return live.recommend(user, pages, _ENTRIES, "blend", "", store.state().newest_ms)

    def reasons(user: str) -> set[str]:
        return {item.reason for item in recommend(user, [])}

    last_hits = [each for users, hits in scan_timelines(store) for each in zip(hits.last_time.tolist(), users)]
    recent = [user for _, user in sorted(last_hits, reverse=True)[:_RECENT_USERS]]
    # The users whose lists show the most methods at work.
    for user in sorted(recent, key=lambda user: -len(reasons(user)))[:2]:
        kept = sessionize(unpack(store.read_records([user])), Cutting.of(live.view.settings)).page
        yield Example(f"For {user}, who last read {', '.join(page_texts(store, kept[-2:]))}", recommend(user, []))
    public = live.view.ranker.public
    if public.texts:
        page = public.texts[np.argmax(public.sessions)]
        yield Example(f"For a stranger on {page}", recommend(None, [page]))
    yield Example("For anyone", recommend(None, []))
