import json
from datetime import UTC
from random import Random

import pytest

from pagetrail import BadHit
from pagetrail.core import fields
from pagetrail.core.spelling import Spelling
from pagetrail.core.times import clean_time
from tests.reading import read_messages

NOW_MS = 1_767_225_600_000
ODD_VALUES = [
    None,
    "",
    " ",
    True,
    1,
    1.0,
    "1",
    -1,
    404,
    404.0,
    1e308,
    10**30,
    "inf",
    [],
    {"a": 1},
    "x" * 3000,
    NOW_MS * 2,
]


@pytest.mark.parametrize("seed", range(20))
def test_a_batch_is_cleaned_just_as_each_hit_would_be_alone(seed):
    random = Random(seed)
    objects = [{"user": "u", "page": "/a#b", "time": NOW_MS - row} for row in range(40)]
    for each in random.sample(objects, random.choice([1, 30])):
        each[random.choice(["user", "page", "time", "status"])] = random.choice(ODD_VALUES)
    expected, rejected = [], []
    for row, each in enumerate(
        json.loads(json.dumps(objects), parse_int=lambda text: int(text) if len(text) < 20 else float(text))
    ):
        try:
            status, page = fields.clean_status(each.get("status")), Spelling().page(each["page"])
            expected.append((fields.clean_user(each["user"]), page, clean_time(each["time"], UTC, NOW_MS), status))
        except BadHit as fault:
            rejected.append((row, str(fault)))
    hits, dropped = read_messages(map(json.dumps, objects), NOW_MS)
    rows = zip(hits.user, hits.page, hits.time, hits.status)
    assert sorted((hits.users[user], hits.pages[page], *rest) for user, page, *rest in rows) == sorted(expected)
    assert [(row, reason.text) for row, reason in dropped.items()] == rejected


def test_what_is_no_object_is_rejected_at_its_own_row():
    good = b'{"user":"u","page":"/a","time":1767225600}'
    hits, dropped = read_messages([good] * 1500 + [b"{", b"", b"[]", b"\xff", b"[" * 5000, b" " * 70_000 + good, good])
    assert len(hits) == 1501
    assert list(dropped) == list(range(1500, 1506))
    causes = ["not valid JSON", "empty", "not a JSON object", "no known format", "not a JSON object", "longer than"]
    assert all(cause in reason.text for cause, reason in zip(causes, dropped.values()))
