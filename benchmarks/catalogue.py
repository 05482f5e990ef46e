"""Loading a large catalogue, and taking pages out of the lists of a million users."""

import asyncio
import subprocess
import sys
import tempfile
import time
from collections import Counter

from benchmarks.drain import in_pieces
from pagetrail.client.kafka import ensure_topic
from pagetrail.store.lists import pages_in
from pagetrail.store.redis_store import RedisStore
from streamer.intake.loading import load
from streamer.service.catalogue_topic import catalogue_topic
from streamer.synthetic.news import Shape, synthetic_hits

SITE = Shape(hits=3_000_000, users=1_000_000, pages=100_000)


def print_catalogue(settings):
    store, hits = RedisStore(settings), synthetic_hits(SITE)
    servers = "--redis-url", settings.redis_url, "--kafka-brokers", settings.kafka_brokers

    def timed(what, *command):
        store.redis.call("CONFIG", "SET", "slowlog-log-slower-than", 1000, "slowlog-max-len", 100_000)
        store.redis.call("SLOWLOG", "RESET")
        began = time.monotonic()
        subprocess.run([sys.executable, "-m", "streamer", "pages", *command, *servers], check=True, capture_output=True)
        seconds, slow = time.monotonic() - began, store.redis.call("SLOWLOG", "GET", -1)
        longest_ms = max((entry[2] for entry in slow), default=0) / 1000
        print(f"  {what:<52}{seconds:>6.1f} s, longest Redis command {longest_ms:.0f} ms", flush=True)

    def holders():
        bodies = (body for of_users, _ in store.scan_list_bodies() for body in of_users.values())
        return Counter(page for body in bodies for page in pages_in(body))

    print("The catalogue, with no worker running")
    store.redis.call("FLUSHALL")
    with tempfile.NamedTemporaryFile("w", suffix=".xml") as file:
        entry = "<url><loc>/articles/{0}</loc><news><title>The title of article {0}</title></news></url>".format
        print("<urlset>", *map(entry, range(100_000)), "</urlset>", file=file, flush=True)
        timed("Loading a sitemap of 100,000 titles without Kafka", "load", file.name)
        store.redis.call("FLUSHALL")
        asyncio.run(ensure_topic(settings, catalogue_topic(settings.site), 1))
        timed("The same through Kafka", "load", file.name)
        timed("The same again, with nothing new", "load", file.name)
    load(in_pieces(hits, 250_000), store, settings)
    ranking = holders().most_common()
    for page, lists in ranking[-1], ranking[0]:
        timed(f"Hiding a page that is in {lists:,} of {len(hits.users):,} lists", "hide", page)
        assert page not in holders()
