"""The whole pipeline with no Kafka and nothing to set up, ending in a few lists with their reasons."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

from pagetrail.core.hits import Hits
from pagetrail.core.recommendation import Recommendation, Request
from pagetrail.core.sessions import Cutting, sessionize
from pagetrail.errors import PagetrailError
from pagetrail.readers.cleaning import Cleaner
from pagetrail.settings import Settings
from pagetrail.store import answers
from pagetrail.store.base import Store
from pagetrail.store.live import LiveRanker
from pagetrail.store.memory import MemoryStore
from pagetrail.store.records import page_texts, scan_timelines, unpack
from pagetrail.store.redis_store import RedisStore
from streamer.demo.compiling import ranker_compiled_ahead
from streamer.demo.private_redis import private_redis, redis_program
from streamer.intake.files import Files
from streamer.intake.loading import load
from streamer.intake.reporting import reported
from streamer.output import say
from streamer.synthetic.help_desk import GOAL
from streamer.synthetic.traffic import demo_hits
from streamer.trigger import describe

_SITES_SETTINGS = {"site": "synthetic", "goals": [GOAL], "categories": [r"/*/* => \1"]}
_ENTRIES = 5
_RECENT_USERS = 100


class Example(NamedTuple):
    heading: str
    items: list[Recommendation]


class Demo(NamedTuple):
    examples: list[Example]
    settings: Settings | None
    """Those that lead to its Redis, if it has one."""
    synthetic: Hits | None


@contextmanager
def demo_site(files: Files | None, settings: Settings, ends_now: bool) -> Iterator[Demo]:
    """It lasts for as long as the block runs."""
    with ExitStack() as stack:
        if not files:
            settings = Settings.model_validate(_SITES_SETTINGS | settings.model_dump(exclude_unset=True))
        store, url = _store(stack, settings)
        what, hits = ", ".join(files.paths) if files else "a synthetic news site", None
        where = "a private Redis" if url else "memory, for want of a Redis server"
        say(f"Reading {what} into {where}. The first run compiles for some seconds.")
        with ranker_compiled_ahead():
            if files:
                with reported(files.summary, store):
                    job = load(files.read(Cleaner(settings)), store, settings, files.share_done)
            else:
                hits = demo_hits(ends_now)
                job = load([hits], store, settings)
        say(f"From {store.state().hits_added:,}{'' if files else ' synthetic'} hits: {describe(job)}.")
        examples = list(_examples(store, LiveRanker(store, settings)))
        yield Demo(examples, settings.model_copy(update={"redis_url": url}) if url else None, hits)


def _store(stack: ExitStack, settings: Settings) -> tuple[Store, str | None]:
    if redis_program():
        try:
            url = stack.enter_context(private_redis())
            store = RedisStore(settings.model_copy(update={"redis_url": url}))
            store.check_server()
        except PagetrailError as error:
            say(str(error))
        else:
            return store, url
    return MemoryStore(), None


def _examples(store: Store, live: LiveRanker) -> Iterator[Example]:
    def recommend(user: str | None, pages: list[str]) -> list[Recommendation]:
        return answers.recommend(store, live.view, Request(user, pages, _ENTRIES), store.state().newest_ms)

    def reasons(user: str) -> set[str]:
        return {item.reason for item in recommend(user, [])}

    last_hits = [each for users, hits in scan_timelines(store) for each in zip(hits.last_time.tolist(), users)]
    recent = [user for _, user in sorted(last_hits, reverse=True)[:_RECENT_USERS]]
    # The users whose lists show the most methods at work.
    for user in sorted(recent, key=lambda user: -len(reasons(user)))[:2]:
        kept = sessionize(unpack(store.read_records([user])), Cutting.of(live.view.settings)).page
        yield Example(f"For {user}, who last read {', '.join(page_texts(store, kept[-2:]))}", recommend(user, []))
    for item in answers.recommend(store, live.view, Request(n=1, method="popular"), 0):
        yield Example(f"For a stranger on {item.page}", recommend(None, [item.page]))
    yield Example("For anyone", recommend(None, []))
