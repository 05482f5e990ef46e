import asyncio
import json
from pathlib import Path

import pytest

from pagetrail import PagetrailError
from pagetrail.settings import load_settings
from streamer.operations.letter_reading import letters_in_file, letters_in_topic
from streamer.service.dead_letters import DeadLetter, DeadLetters
from tests.kafka import Topic
from tests.reading import read_messages
from tests.sites import START_MS

BAD = {
    "too_long": b'{"user": "u", "page": "%s"}' % (b"x" * 70_000),
    "empty": b" ",
    "not_json": "{\x1b[2J\x9b2J".encode(),
    "user": b'{"page": "/a"}',
    "page": b'{"user": "u", "link": "/b"}',
    "time": b'{"user": "u", "page": "/a", "time": "in the future"}',
    "time_ahead": b'{"user": "u", "page": "/a", "time": 99999999999}',
    "status": b'{"user": "u", "page": "/a", "time": 1735689600, "status": 7}',
}


def reasons(messages):
    return [reason.text for reason in read_messages(messages)[1].values()]


@pytest.fixture
def letters(topic):
    """BAD, and a hit that was early when it came. Each is there twice, as after a crash."""
    topic.produce([*BAD.values(), b'{"user": "early", "page": "/c", "time": 1735689600}'], 0, START_MS)
    why = [*reasons(list(BAD.values())), "time 1735689600 is more than an hour in the future"]
    letters = list(map(DeadLetter, topic.records(), why))

    async def send():
        dead_letters = DeadLetters(load_settings({}))
        await dead_letters.send(letters * 2, hits=100)
        await dead_letters.stop()

    asyncio.run(send())
    return letters


def published(topic):
    return [json.loads(record.value) for record in topic.records() if record.key]


def test_each_reason_has_its_kind():
    assert [DeadLetter(None, reason).kind for reason in reasons(list(BAD.values()))] == list(BAD)


def test_the_newest_are_listed_and_all_are_counted_once(pagetrail, topic, letters):
    Topic(topic.brokers, f"{topic.name}-dead-letters").produce([b"no letter"])
    result = pagetrail("dead-letters", "-n", 7)
    newest, causes = (table.splitlines()[1:] for table in result.stdout.split("\n\n"))
    assert [row.split()[3] for row in newest] == list("2345678")
    assert {row.split()[0]: int(row.split()[1]) for row in causes} == dict.fromkeys(BAD, 1) | {"time_ahead": 2}
    assert all(row.isprintable() for row in newest) and "skipped: 1" in result.stderr


def test_a_replay_publishes_what_is_a_hit_by_now(pagetrail, topic, letters):
    report = json.loads(pagetrail("dead-letters", "replay", "--json").stdout)
    assert report == {"published": 1, "rejected": len(BAD), "causes": dict.fromkeys(BAD, 1)}
    assert published(topic) == [{"user": "early", "page": "/c", "time": 1735689600}]


def test_mended_letters_give_the_same_hits_however_often_they_are_replayed(pagetrail, topic, letters):
    lines = pagetrail("dead-letters", "--json").stdout.splitlines()
    assert len(lines) == len(letters) and all(line.isprintable() for line in lines)
    by_kind = {letter["kind"]: letter for letter in map(json.loads, lines)}
    assert by_kind["not_json"]["message"].encode() == BAD["not_json"]
    by_kind["page"]["message"] = by_kind["page"]["message"].replace("link", "page")
    by_kind["user"]["message"] = {"user": "u", "page": "/a"}
    mended = "\n".join(json.dumps(by_kind[kind]) for kind in ("user", "page", "status"))
    Path("mended").write_text(mended)

    said = pagetrail("dead-letters", "replay", "mended").stdout
    assert "Published 2 hits" in said and "Still rejected: 1" in said and "status 7 is not" in said
    pagetrail("dead-letters", "replay", "-", input=mended)
    assert published(topic) == [{"user": "u", "page": page, "time": START_MS / 1000} for page in ("/a", "/b")] * 2


def test_letters_that_cannot_be_had_are_one_clear_error(topic):
    with pytest.raises(PagetrailError, match=f"no topic {topic.name}-dead-letters"):
        list(letters_in_topic(load_settings({})))
    with pytest.raises(PagetrailError, match="Cannot read mended"):
        list(letters_in_file("mended"))
    Path("mended").write_text('\n{"user": "u", "page": "/a"}')
    with pytest.raises(PagetrailError, match=r"mended:2 is not a line.*reason"):
        list(letters_in_file("mended"))
