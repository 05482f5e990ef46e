"""The whole batch job on a large synthetic site, from reading Redis to the switch, while a reader gets a list."""

from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np

from batch.job import run_job
from benchmarks.drain import in_pieces
from benchmarks.peaks import peak_bytes
from benchmarks.plain_reader import in_words, waits_ms
from benchmarks.sites import log_of
from benchmarks.views import print_views
from pagetrail.core.hits import Hits
from pagetrail.core.timelines import MAX_USER_HITS
from pagetrail.settings import Settings
from pagetrail.store.redis_store import RedisStore
from scripts.servers import free_port, private_kafka
from streamer.demo.private_redis import private_redis
from streamer.intake.loading import load
from streamer.synthetic.news import Shape, synthetic_hits
from streamer.trigger import describe
from streamer.writing.pipeline import Pipeline

LARGE = Shape(hits=10_000_000, users=1_000_000, pages=100_000)


def print_job():
    hits = synthetic_hits(LARGE)
    print(f"\nThe batch job on {len(hits):,} synthetic hits, {len(hits.users):,} users, {len(hits.pages):,} pages")
    with private_redis() as url:
        settings = Settings(redis_url=url)
        _add(hits, settings)
        _measure("As it is", settings)
        with private_kafka(free_port()) as brokers:
            print_views(Settings(redis_url=url, kafka_brokers=brokers))
        _add(_home_page(hits), settings)
        _add(_crawl(hits), settings)
        _measure("With one more page in every session, and every page crawled", settings)
        _measure("The same with a basket for each user", Settings(redis_url=url, basket="user"))


def _add(hits, settings):
    store = RedisStore(settings)
    load(in_pieces(hits, 250_000), store, settings, learns=False)
    pipeline = Pipeline(store, settings)
    pipeline.fold()
    pipeline.tend(limit=2)


def _home_page(hits):
    log = log_of(hits)
    first = log.sessions.starts[:-1]
    return Hits(log.users, ["/"], log.user[first], 0 * first, log.sessions.time[first] - 10_000, 0 * first)


def _crawl(hits):
    """By users with ids, whose behaviour is not judged. It takes several, since a user keeps only so many hits."""
    page = np.arange(len(hits.pages))
    crawlers = [f"crawler-{number}" for number in range(len(page) // MAX_USER_HITS + 1)]
    time = hits.time[0] + page * 10_000
    return Hits(crawlers, hits.pages, page // MAX_USER_HITS, page, time, 0 * page)


def _measure(name, settings):
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        running = process.submit(_job, settings)
        reads = in_words(waits_ms(settings, running.done))
    job, megabytes = running.result()
    print(f"  {name}:\n    {describe(job)} and {megabytes:,.0f} MB. Reads: {reads}", flush=True)


def _job(settings):
    return run_job(RedisStore(settings), settings), peak_bytes() / 1e6
