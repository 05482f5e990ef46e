import asyncio
import json
import subprocess
import sys
import time
from collections import defaultdict
from datetime import UTC, datetime

import pytest

from pagetrail import AsyncPublisher, BadHit, PagetrailError, Publisher


def test_hits_arrive_keyed_stamped_and_without_credentials(topic):
    with Publisher(topic.brokers) as publisher:
        publisher.hit(7, "https://example.com/a?token=s3cret")
        publisher.hit("ann", "/b", datetime(2026, 1, 1, tzinfo=UTC), status=410)
        with pytest.raises(BadHit, match="page is empty"):
            publisher.hit("ann", "")
    with pytest.raises(PagetrailError, match="closed"):
        publisher.hit("ann", "/late")
    assert {record.key: json.loads(record.value) for record in topic.records()} == {
        b"7": {"user": "7", "page": "https://example.com/a", "time": pytest.approx(time.time(), abs=120)},
        b"ann": {"user": "ann", "page": "/b", "time": 1767225600, "status": 404},
    }


def test_many_hits_all_arrive_and_a_users_share_a_partition(topic):
    with Publisher() as publisher:
        for number in range(6000):
            publisher.hit(number % 40, f"/{number}/" + "x" * 1500)
    records, partitions = topic.records(), defaultdict(set)
    for record in records:
        partitions[record.key].add(record.partition)
    assert len({record.value for record in records}) == 6000
    assert all(len(each) == 1 for each in partitions.values()) and len(set.union(*partitions.values())) == 6


def test_a_program_that_forgets_to_close_loses_nothing(topic):
    subprocess.run([sys.executable, "-c", "from pagetrail import Publisher; Publisher().hit('u', '/a')"], check=True)
    assert len(topic.records()) == 1


def test_from_asyncio(topic):
    async def publish():
        async with AsyncPublisher() as publisher:
            await asyncio.gather(*(publisher.hit(user, "/a") for user in range(50)))
            await publisher.merge("laptop", "ann")
            with pytest.raises(BadHit, match="page is empty"):
                await publisher.hit("ann", "")
        with pytest.raises(PagetrailError, match="closed"):
            await publisher.hit("ann", "/late")

    asyncio.run(publish())
    assert sorted(int(record.key) for record in topic.records()) == list(range(50))
    assert [json.loads(record.value)["into"] for record in topic.records("-control")] == ["ann"]
