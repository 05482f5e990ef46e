from datetime import UTC, datetime
from random import Random
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from pagetrail import BadHit
from pagetrail.core.times import clean_time, in_milliseconds
from pagetrail.readers.spans import Spans
from pagetrail.readers.timing import TimeReader

NOW_MS = 1_767_225_600_250
SPELLINGS = [
    *("%Y-%m-%dT%H:%M:%S%z", "%Y-%m-%d %H:%M:%S.%f", "%Y/%m/%d %H:%M:%S", "%Y%m%dT%H%M%S", "%d/%b/%Y:%H:%M:%S %z"),
    *("%a, %d %b %Y %H:%M:%S %z", "%B %d, %Y at %I:%M:%S %p", "%d-%b-%y %H:%M:%S", "%a %b %d %H:%M:%S %Y"),
    *("%a %b %d %Y %H:%M:%S GMT%z (Some Time)", "%d.%m.%Y, %H:%M:%S", "%d/%m/%y %H:%M:%S"),
]


@pytest.mark.parametrize(
    "spelling",
    [1767225600.25, "1767225600,25", NOW_MS, NOW_MS * 10**3, NOW_MS * 10**6, "2026-01-01 00:00:00.25 UTC"],
)
def test_spellings_of_one_time(spelling):
    assert clean_time(spelling, UTC, NOW_MS) == NOW_MS


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_what_strftime_writes_is_read_back_alone_and_in_a_column(spelling):
    random, zone = Random(spelling), ZoneInfo("America/St_Johns")
    moments = [datetime.fromtimestamp(random.randrange(10**9, NOW_MS // 1000), zone) for _ in range(300)]
    # An hour that comes twice is read as the first, unless the time names its offset.
    expected = [1000 * (each if "%z" in spelling else each.replace(fold=0)).timestamp() for each in moments]
    texts = [each.strftime(spelling) for each in moments]
    assert [clean_time(text, zone, NOW_MS, frozenset(["day-first"])) for text in texts] == expected
    for column in texts, Spans.of(list(map(str.encode, texts))):
        assert np.array_equal(in_milliseconds(TimeReader("day-first", learns=False).unix_times(column, zone)), expected)


@pytest.mark.parametrize(
    "absurd",
    [
        *(0, -5, 20260101, 1e21, 10**400, NOW_MS + 3_600_001, "9999-12-31", "0001-01-01", "nan", True, [1], ""),
        *(
            "01/02/2025",
            "2025-02-30",
            "2025-01-01 25:00",
            "2025-01-01 09:30 EST",
            "09:30",
            "2025-01-" + "9" * 30,
            "1.76723E+09",
        ),
    ],
    ids=lambda value: str(value)[:20],
)
def test_absurd_times_are_rejected(absurd):
    with pytest.raises(BadHit, match="time"):
        clean_time(absurd, UTC, NOW_MS)
