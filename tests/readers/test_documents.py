import json
from datetime import UTC
from random import Random

import numpy as np
import pytest

from pagetrail import BadHit
from pagetrail.core import fields
from pagetrail.readers.columns import FIELDS, Cleaner
from pagetrail.readers.documents import parse_documents
from pagetrail.settings import Settings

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


def read(documents):
    return Cleaner.for_storing(Settings()).clean(parse_documents(documents), np.full(len(documents), NOW_MS))


@pytest.mark.parametrize("seed", range(20))
def test_a_batch_is_cleaned_just_as_each_hit_would_be_alone(seed):
    random = Random(seed)
    objects = [{"user": "u", "page": "/a#b", "time": NOW_MS - row} for row in range(40)]
    for each in random.sample(objects, random.choice([1, 30])):
        each[random.choice(FIELDS)] = random.choice(ODD_VALUES)
    expected, rejected = [], []
    for row, each in enumerate(
        json.loads(json.dumps(objects), parse_int=lambda text: int(text) if len(text) < 20 else float(text))
    ):
        try:
            user, page = fields.clean_user(each["user"]), fields.clean_page(each["page"], False)
            expected.append(
                (user, page, fields.clean_time(each["time"], UTC, NOW_MS), fields.clean_status(each.get("status")))
            )
        except BadHit as fault:
            rejected.append((row, str(fault)))
    hits, rejects = read([json.dumps(each).encode() for each in objects])
    assert [
        (hits.users[u], hits.pages[p], *rest) for u, p, *rest in zip(hits.user, hits.page, hits.time, hits.status)
    ] == expected
    assert rejects == rejected


def test_what_is_no_object_is_rejected_at_its_own_row():
    good = b'{"user":"u","page":"/a","time":1767225600}'
    hits, rejects = read([good] * 1500 + [b"{", b"", b"[]", b"\xff", b"[" * 5000, b" " * 70_000 + good, good])
    assert len(hits) == 1501
    assert [row for row, _ in rejects] == list(range(1500, 1506))
    causes = ["not valid JSON", "empty", "not a JSON object", "not valid JSON", "not valid JSON", "longer than"]
    assert all(cause in reason for cause, (_, reason) in zip(causes, rejects))
