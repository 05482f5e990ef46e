"""A sample site with the script tag, in headless Chromium."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

import pytest
from playwright.sync_api import expect

from pagetrail.settings import Settings
from pagetrail.store.redis_store import RedisStore
from streamer.intake.loading import load
from streamer.web.script import tracker_script
from tests.serving import serving
from tests.sites import columns, exported, visits, wait_for

MARKUP = "<img src=x onerror=\"document.title='run'\">"
TRAILS = [hit for user in "abcde" for hit in visits(user, "/guide/1", "/guide/2", "/guide/3", "/guide/4")]


@contextmanager
def sample_site(script, files=None):
    """Yields its origin. The query `tag` adds to the script's attributes."""

    class Pages(BaseHTTPRequestHandler):
        def do_GET(self):
            url = urlsplit(self.path)
            tag = parse_qs(url.query).get("tag", [""])[0]
            page = f'<script src="{script}" defer {tag}></script><pagetrail-links n="2"><h2>Next</h2></pagetrail-links>'
            self.send_response(404 if url.path == "/missing" else 200)
            self.send_header("Content-Type", "text/javascript" if url.path.endswith(".js") else "text/html")
            self.end_headers()
            self.wfile.write((files or {}).get(url.path, page.encode()))

        def log_message(self, *message):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Pages) as site:
        threading.Thread(target=site.serve_forever, args=[0.01]).start()
        try:
            yield f"http://localhost:{site.server_port}"
        finally:
            site.shutdown()


@pytest.fixture(scope="module")
def local(redis_url):
    """A server with no option, for which the site has some history."""
    given = {"redis_url": redis_url, "site": "browsed", "debounce_seconds": 0}
    store = RedisStore(Settings(**given))
    load([columns(TRAILS)], store, Settings(**given))
    with serving(**given) as server, sample_site(f"{server.url}/pagetrail.js") as origin:
        yield server, origin, store
    store.close()


def own_hits(tab, store, user=None):
    user = user or "visitor:" + tab.evaluate("JSON.parse(localStorage.pagetrail)[0]")
    return [(page.partition("?")[0], status) for who, page, _, status in exported(store, "hits") if who == user]


def first_link(tab):
    return tab.locator("pagetrail-links a").first


def browse_and_click(tab, server, origin, store):
    server.call("PUT", "/v1/pages", {"page": "/guide/3", "title": MARKUP})
    tab.goto(f"{origin}/guide/1")
    expect(first_link(tab)).to_have_attribute("href", "/guide/2")
    expect(tab.locator("pagetrail-links a")).to_have_count(2)
    first_link(tab).click()
    expect(first_link(tab)).to_have_text(MARKUP)
    assert tab.url == f"{origin}/guide/2" and tab.title() == "" and tab.locator("h2").is_visible()
    wait_for(lambda: own_hits(tab, store) == [("/guide/1", 200), ("/guide/2", 200)])
    expected = {"method": "blend", "reason": "all", "shown": 4, "clicks": 1, "rate": 0.25}
    wait_for(lambda: expected in server.call("GET", "/v1/feedback").body["rates"], 10)


def test_a_visit_a_list_and_a_click_without_kafka(tab, local):
    browse_and_click(tab, *local)


def test_a_visit_a_list_and_a_click_through_kafka(tab, settings, store, topic, start):
    load([columns(TRAILS)], store, settings.model_copy(update={"debounce_seconds": 0}))
    start("worker")
    with serving() as server, sample_site(f"{server.url}/pagetrail.js") as origin:
        browse_and_click(tab, server, origin, store)
    with ThreadPoolExecutor() as other_thread:  # Playwright runs an event loop in this one.
        assert len(other_thread.submit(topic.records).result()) == 2


def test_single_page_navigation_back_forward_a_missing_page_and_logging_in(tab, local):
    _, origin, store = local
    steps = ["history.pushState(0, '', '/app/2')", "history.back()", "history.forward()", "location.href = '/missing'"]
    tab.goto(f"{origin}/app/1")
    for seen, step in enumerate(steps, 1):
        wait_for(lambda seen=seen: len(own_hits(tab, store)) == seen, 10)
        tab.evaluate(f"history.replaceState(1, '', '#part'); {step}" if seen == 1 else step)
    tab.wait_for_url("**/missing")
    expected = [("/app/1", 200), ("/app/2", 200), ("/app/1", 200), ("/app/2", 200), ("/missing", 404)]
    wait_for(lambda: own_hits(tab, store) == expected, 10)
    tab.goto(f"{origin}/app/3?tag=data-user=ann")
    wait_for(lambda: own_hits(tab, store, "ann") == [*expected, ("/app/3", 200)], 10)

    tab.goto(f"{origin}/logged-out?token=s3cret")
    wait_for(lambda: own_hits(tab, store) == [("/logged-out", 200)], 10)
    assert "s3cret" not in tab.evaluate("localStorage.pagetrail")
    tab.evaluate("pagetrail.identify('bob'), history.pushState(0, '', '/welcome')")
    wait_for(lambda: own_hits(tab, store, "bob"), 10)
    stored = tab.evaluate("localStorage.pagetrail")
    tab.reload()
    assert (
        tab.evaluate("localStorage.pagetrail")
        == stored
        != tab.evaluate("pagetrail.identify(null), localStorage.pagetrail")
    )


@pytest.mark.parametrize("signal", [True, False], ids=["privacy control", "no consent"])
def test_nothing_is_sent_or_stored_against_the_visitors_will(tab, local, signal):
    _, origin, store = local
    asked = []
    tab.on("request", lambda request: asked.append(request.url))
    if signal:
        tab.add_init_script("navigator.globalPrivacyControl = true")
    tab.goto(f"{origin}/guide/1" + "?tag=data-consent=false" * (not signal))
    expect(first_link(tab)).to_be_visible()
    assert tab.evaluate("localStorage.length") == 0
    assert not [url for url in asked if "collect" in url or "visitor" in url]
    tab.evaluate("pagetrail.consent(true)")
    assert tab.evaluate("localStorage.length") == (not signal)
    if not signal:
        wait_for(lambda: own_hits(tab, store) == [("/guide/1", 200)], 10)
        assert tab.evaluate("pagetrail.consent(false), localStorage.length") == 0


def test_another_sites_page_cannot_reach_the_private_routes_on_loopback(tab, local):
    server, origin, store = local
    tab.goto(f"{origin}/other?tag=data-consent=false")
    outcomes = tab.evaluate(
        """async url => {
          const outcome = (path, init) => fetch(url + path, init).then(reply => reply.status, () => "blocked");
          return [
            await outcome("/v1/recommendations?user=a"),
            await outcome("/v1/users/a", {method: "DELETE"}),
            await outcome("/v1/pages", {method: "PUT", body: '{"page": "/guide/2", "hidden": true}'}),
            await outcome("/v1/hits", {method: "POST", mode: "no-cors", body: '{"user": "a", "page": "/planted"}'}),
          ];
        }""",
        server.url,
    )
    assert outcomes == [403, "blocked", "blocked", 0]
    assert len(own_hits(tab, store, "a")) == 4 and "/guide/2" in server.list(page="/guide/1").pages
    for headers in {"Host": "example.org"}, {"Sec-Fetch-Site": "cross-site"}, {"X-Forwarded-For": "198.51.100.7"}:
        assert server.list(None, headers, user="a").status == 403
    assert tab.goto(f"{server.url}/v1/recommendations?user=a").status == 200


def test_a_static_file_needs_no_server_and_links_only_within_the_site(tab, pagetrail, tmp_path):
    (tmp_path / "hits.csv").write_text("user,page,time\n" + "".join(f"{u},{p},{ms}\n" for u, p, ms, _ in TRAILS))
    (tmp_path / "pages.csv").write_text("page,title\n/guide/2,Step two\n")
    export = pagetrail("export", "related", "--titles", "--json", "--file", "hits.csv", "--catalogue", "pages.csv")
    away = ["javascript:alert(1)", "//example.org/a", "/\\example.org", "https://example.org", "/\t/example.org"]
    rows = export.stdout + "".join(
        json.dumps({"page": f"/odd/{at}", "pages": [page, "/ok"]}) + "\n" for at, page in enumerate(away)
    )
    with sample_site("/pagetrail.js", {"/pagetrail.js": tracker_script(), "/related": rows.encode()}) as origin:
        tab.goto(f"{origin}/guide/1/index.html?tag=data-related=/related")
        expect(tab.locator("pagetrail-links a")).to_have_text(["Step two", "/guide/3"])
        for at in range(len(away)):
            tab.evaluate("history.pushState(0, '', '/unknown')")
            expect(tab.locator("pagetrail-links[empty]")).to_have_count(1)
            tab.evaluate(f"history.pushState(0, '', '/odd/{at}')")
            expect(tab.locator("pagetrail-links a")).to_have_text(["/ok"])
        assert tab.evaluate("localStorage.length") == 0
