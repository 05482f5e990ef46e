from random import Random

import pytest

from chaos import Broken
from chaos.outages import REDIS_AWAY, REDIS_BEHIND, REDIS_EMPTY, Outages
from chaos.reader import Reader
from pagetrail import Recommender
from pagetrail.settings import Settings
from pagetrail.store.redis_store import RedisStore
from scripts.redis_servers import single_redis
from streamer.intake.loading import load
from tests.sites import columns, visits

HITS = [hit for user in range(6) for hit in visits(f"u{user}", f"/a{user % 2}", f"/b{user % 2}")]


@pytest.mark.parametrize(
    ("damage", "excuse", "words"),
    [
        (lambda server, reader: server.kill(), REDIS_AWAY, "read failed"),
        (lambda server, reader: server.client.flushall(), REDIS_EMPTY, "The answer to"),
        (lambda server, reader: reader.forgotten.append("u1"), REDIS_BEHIND, "u1 was forgotten"),
    ],
)
def test_a_bad_read_is_excused_only_during_its_outage(damage, excuse, words):
    def read_a_while():
        for _ in range(40):
            reader.read()

    with single_redis() as server, Recommender(server.url) as recommender:
        settings, outages = Settings(redis_url=server.url), Outages()
        store = RedisStore(settings)
        load([columns(HITS)], store, settings)
        reader = Reader(recommender, store, outages, Random(1))
        reader.recent_hits = HITS
        read_a_while()

        with outages.during(excuse):
            damage(server, reader)
            read_a_while()
        for other in {REDIS_AWAY, REDIS_BEHIND, REDIS_EMPTY} - {excuse}:
            outages.begin(other)
        with pytest.raises(Broken, match=words):
            read_a_while()
