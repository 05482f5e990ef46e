from datetime import UTC
from zoneinfo import ZoneInfo

import pytest

from pagetrail import BadHit
from pagetrail.core.fields import clean_page, clean_time, clean_user

NOW_MS = 1_767_225_600_250


@pytest.mark.parametrize(
    "spelling",
    [1767225600.25, "1767225600.25", NOW_MS, NOW_MS * 1000, "2026-01-01T00:00:00.25Z", "2026-01-01 01:00:00.250+01:00"],
)
def test_spellings_of_one_time(spelling):
    assert clean_time(spelling, UTC, NOW_MS) == NOW_MS


def test_a_time_without_a_zone_is_in_the_given_one():
    assert clean_time("2026-01-01 09:00:00.25", ZoneInfo("Asia/Tokyo"), NOW_MS) == NOW_MS


@pytest.mark.parametrize(
    "absurd",
    [0, -5, 20260101, 1e18, NOW_MS + 3_600_001, "9999-12-31", "0001-01-01", "nan", "01/02/2026", True, [1], ""],
)
def test_absurd_times_are_rejected(absurd):
    with pytest.raises(BadHit, match="time"):
        clean_time(absurd, UTC, NOW_MS)


def test_a_user_is_kept_exactly_up_to_the_limit():
    assert [clean_user(user) for user in (" Ann ", "007", 7, "é" * 128)] == [" Ann ", "007", "7", "é" * 128]
    with pytest.raises(BadHit, match="256 bytes"):
        clean_user("é" * 129)


@pytest.mark.parametrize(
    ("url", "page"),
    [
        ("https://Example.com:8443/docs?b=2&a=1#top", "/docs?a=1&b=2"),
        ("http://example.com?utm_source=x", "/"),
        ("https://example.com//other.example/a", "/other.example/a"),
        ("index.php?item=7&PHPSESSID=abc", "index.php?item=7"),
        ("/new?reset_token=a&Api-Key=b&pass%77ord=c&code=d&gclid=e&user_email=f", "/new"),
        ("/find?author=ann&zip_code=1&keyword=x", "/find?author=ann&keyword=x&zip_code=1"),
        ("/shop;jsessionid=1A2B?x=1", "/shop?x=1"),
        ("/go?next=%2Freset%3Ftoken%3Ds3&user[email]=a@b.c&a=1;token=s3&to=/b?c=1", "/go?to=/b?c=1"),
        ("//admin/users", "/admin/users"),
        ("//example.com/users", "/users"),
        ("Who Are You?", "Who Are You?"),
        (42, "42"),
    ],
)
def test_a_url_becomes_its_page_and_a_page_stays_itself(url, page):
    assert clean_page(url, keep_host=False) == page
    assert clean_page(page, keep_host=False) == page
