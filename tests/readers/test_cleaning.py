import json
from pathlib import Path

import pytest

from pagetrail import PagetrailError
from pagetrail.readers.secret import secret_file
from tests import formats
from tests.formats import BROWSERS, View, as_file, combined, some_views
from tests.reading import read_files, read_messages, rows_in

VIEW = View(None, "192.0.2.1", BROWSERS[0], "/a", 1767225600)


def fate(line, **settings):
    hits, dropped = read_messages([line], **settings)
    return dropped[0].kind if dropped else hits.pages[0]


@pytest.mark.parametrize(
    ("kind", "pages"),
    [
        ("asset", ["/logo.PNG", "/app.js?v=2", "/a.css;x", "/f.woff2", "/site.webmanifest", "/_next/image?url=a"]),
        ("feed", ["/feed/", "/blog/rss", "/atom.xml", "/?feed=rss2", "/tags/a?flav=rss20", "/sitemap.xml"]),
        ("health_check", ["/healthz", "/health", "/ping", "/actuator/health", "/server-status"]),
        (None, ["/paper.pdf", "/a.docx", "/notes.txt", "/health/diet", "/feedback", "/tags/rss", "/go?to=a.png"]),
    ],
)
def test_what_is_no_page_in_a_request_log_is_one_in_an_event(kind, pages):
    for view in (VIEW._replace(page=page) for page in pages):
        assert fate(combined(view).replace("%3B", ";")) == (kind or view.page)
        assert fate(formats.native(view)) == view.page.removesuffix("/")


def test_a_path_can_be_declared_a_page_by_the_user_or_by_the_server():
    view = VIEW._replace(page="/wiki/Node.js")
    assert fate(combined(view), always_pages="/wiki") == view.page

    def with_type(view, content_type):
        return json.dumps(json.loads(formats.caddy(view)) | {"resp_headers": {"Content-Type": [content_type]}})

    assert fate(with_type(view, "text/html; charset=utf-8")) == view.page
    assert fate(with_type(VIEW, "image/png")) == "asset"


def test_methods_and_statuses():
    line = combined(VIEW)
    requests = ["POST /a HTTP/1.1", "HEAD /a HTTP/1.1", "-", r"\x16\x03\x01", ""]
    assert {fate(line.replace("GET /a HTTP/1.1", request)) for request in requests} == {"method"}
    hits, dropped = read_messages(
        [combined(VIEW._replace(status=each)) for each in (301, 101, 304, 206, 410, 499, "000")]
    )
    assert [reason.kind for reason in dropped.values()] == ["redirect"] * 2
    assert [hit.status for hit in rows_in(hits)] == [200, 200, 404, 500, 500]


@pytest.mark.parametrize("write", [combined, formats.native, formats.segment])
@pytest.mark.parametrize("agent", ["Mozilla/5.0 (compatible; Googlebot/2.1)", "curl/8.4.0", "kube-probe/1.30"])
def test_crawlers_are_known_by_their_agent(write, agent):
    line = write(VIEW._replace(agent=agent))
    assert (fate(line), fate(line, keep_crawlers=True)) == ("crawler", "/a")


def test_hosts_and_pages_can_be_chosen():
    def fate_of(url, **settings):
        return fate(json.dumps({"user": "u", "page": url, "time": VIEW.seconds}), **settings)

    chosen = {"include_pages": "/docs,/blog/*/post", "exclude_pages": "/docs/old"}
    pages = ["/docs", "/%64ocs/a", "/blog/7/post", "/docs/old/a", "/docsify", "/"]
    assert [fate_of(page, **chosen) for page in pages] == ["/docs", "/docs/a", "/blog/7/post", *["excluded"] * 3]
    urls = ["https://www.Example.com:8443/a", "https://de.example.org/a", "/a", "https://example.com.evil.test/a"]
    assert [fate_of(url, hosts="example.com,*.example.org") for url in urls] == ["/a", "/a", "/a", "other_host"]


def test_a_visitor_is_a_hash_by_a_secret_that_is_made_once():
    def visitor(view=VIEW, **settings):
        return read_messages([combined(view)], **settings)[0].users[0]

    assert not secret_file().exists()
    assert visitor() == visitor() == visitor(address_secret=secret_file().read_text().strip())
    assert secret_file().stat().st_mode & 0o077 == 0
    others = visitor(VIEW._replace(ip="192.0.2.2")), visitor(VIEW._replace(agent=BROWSERS[1]))
    assert len({visitor(), visitor(address_secret="another, long secret"), *others}) == 4
    assert visitor(VIEW._replace(ip="::ffff:192.0.2.1")) == visitor()


def test_a_forwarded_address_is_believed_only_behind_a_proxy():
    def visitor(peer, forwarded, **settings):
        return read_messages([f'{combined(VIEW._replace(ip=peer))} "{forwarded}"'], **settings)[0].users[0]

    true = visitor("192.0.2.1", "-")
    assert visitor("10.0.0.1", "203.0.113.9, 192.0.2.1, 172.68.0.1") == visitor("192.0.2.1", "203.0.113.9") == true
    assert visitor("198.51.100.1", "192.0.2.1", visitor_address="forwarded") == true
    assert visitor("10.0.0.1", "192.0.2.1", visitor_address="peer") != true


VIEWS = some_views(1, 300, named=False, agents=[f"{BROWSERS[0]} Extra/{number}" for number in range(40)])


@pytest.mark.parametrize(
    ("line", "cause", "remedy"),
    [
        (lambda at, view: combined(view._replace(ip=f"203.0.113.{at % 2}")), "browsers", {"visitor_address": "peer"}),
        (lambda at, view: formats.common(view._replace(ip="127.0.0.1")), "private", {"visitor_address": "peer"}),
        (lambda at, view: combined(view._replace(ip=f"172.68.0.{at % 200}")), "Cloudfl", {"visitor_address": "peer"}),
        (lambda at, view: combined(view._replace(user="preview")), "one login.*--mapping user=", {"mapping": "user="}),
        (lambda at, view: f"{'ab'[at % 9 == 0]}.example {combined(view)}", "--hosts a.example", {"hosts": "a.example"}),
        (lambda at, view: f"{'ab'[at % 2]}.example {combined(view)}", "--keep-host", {"keep_host": True}),
    ],
    ids=range(6),
)
def test_a_log_in_which_visitors_or_pages_would_merge_stops_and_names_the_option(line, cause, remedy):
    log = as_file(line(at, view) for at, view in enumerate(VIEWS))
    with pytest.raises(PagetrailError, match=cause):
        read_files(log)
    assert read_files(log, **remedy)[0]


def test_hosts_are_compared_across_files_but_aliases_and_scanners_do_not_count():
    def log(hosts):
        return as_file(f"{hosts[at % len(hosts)]} {combined(view)}" for at, view in enumerate(VIEWS))

    assert len(read_files(log(["example.com", "www.example.com:443", "192.0.2.80"] * 40 + ["made.up"]))[0]) == 300
    with pytest.raises(PagetrailError, match=r"a.example, b.example"):
        read_files(log(["a.example"]), log(["b.example"]))


def test_the_summary_shows_no_address_or_credential():
    lines = [
        combined(VIEW),
        combined(VIEW._replace(page="/a.png?token=s3"))[:-9],
        json.dumps({"headers": {"Cookie": ["s3"]}, "to": "\t2001:db8::7"})[:-1],
    ]
    _, summary = read_files(as_file(lines), as_file([lines[0], combined(VIEW._replace(page="/a.png?token=s3"))]))
    shown = json.dumps(summary.to_json()) + "".join(summary.in_words())
    assert "a.png" in shown
    assert not any(secret in shown for secret in ("192.0.2.1", "s3", "db8"))
    assert not Path("rejects").exists()
