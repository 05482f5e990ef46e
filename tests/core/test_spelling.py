from random import Random

import pytest

from pagetrail import BadHit
from pagetrail.core.fields import clean_user
from pagetrail.core.spelling import Spelling
from pagetrail.settings import Settings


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
        ("100%25/", "100%25/"),
        ("/docs/", "/docs"),
        ("/Docs//a/./b/../index.html", "/Docs/a"),
        ("/index.php?item=7", "/index.php?item=7"),
        ("/%7eann/caf%c3%a9%2f%3c?q=a%20b&%61=%26", "/~ann/café%2F%3C?a=%26&q=a+b"),
        ("/caf%E9%0A%E2%80%AE%20", "/caf%E9%0A%E2%80%AE%20"),
    ],
)
def test_a_url_becomes_its_page_and_a_page_stays_itself(url, page):
    assert Spelling().page(url) == Spelling().page(page) == page


@pytest.mark.parametrize("seed", range(4))
def test_spelling_a_page_again_changes_nothing(seed):
    random, spelling = Random(seed), Spelling(keep_endings=seed % 2 == 1, ignore_case=seed > 1)
    pieces = [*"///..%?&=#; +aB4é", "%2e", "%20", "%25", "%41", "%2F", "%c3%89", "%FF", "index.html", "token="]
    for _ in range(5000):
        page = spelling.page("/" + "".join(random.choices(pieces, k=random.randrange(9))))
        assert spelling.page(page) == page
        assert not page.startswith("//")


def test_settings_keep_more_or_less_of_a_spelling():
    def page(url, **settings):
        return Spelling.of(Settings(**settings)).page(url)

    assert page("https://Example.com:443/Docs/", keep_host=True, keep_endings=True) == "example.com/Docs/"
    assert page("/Docs/Default.aspx?Id=A", ignore_case=True) == "/docs/default.aspx?Id=A"
    assert page("/de/en/a/amp/", rewrite_pages=["^/[a-z]{2}/ => /", r"(.*)/amp$ => \1"]) == "/a"
    with pytest.raises(BadHit, match="rewrite_pages"):
        page("/a", rewrite_pages="^/ => /site/")
