"""One server with tokens, behind a proxy and without Kafka. Each test has users and pages of its own."""

import json
import socket
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import pytest

from pagetrail import Recommender
from pagetrail.settings import Settings
from pagetrail.store.redis_store import RedisStore
from tests.serving import ADMIN, API, TOKENS, serving
from tests.sites import exported, read_list, wait_for

ORIGIN = "https://example.com"
_ADDRESSES = (f"198.51.100.{number}" for number in count(1))


@pytest.fixture(scope="module")
def site(redis_url):
    return {"redis_url": redis_url, "site": "served"}


@pytest.fixture(scope="module")
def server(site):
    with serving(**site, **TOKENS, origins=ORIGIN, proxies=1, debounce_seconds=0, public_rate=10) as server:
        browse(server, "abcde", "/docs/a", "/docs/b", "/docs/c", "/blog/x", "/blog/y")
        browse(server, ["ann"], "/docs/a")
        wait_for(lambda: len(server.list(user="ann", explain=True).pages) == len(server.list(user="ann").pages) == 4)
        wait_for(lambda: server.call("GET", "/v1/status", None, ADMIN).body["model"])
        yield server


@pytest.fixture
def stored(site):
    store = RedisStore(Settings(**site))
    yield lambda prefix: [(user, page) for user, page, *_ in exported(store, "hits") if page.startswith(prefix)]
    store.close()


@pytest.fixture
def address():
    return next(_ADDRESSES)


def browse(server, users, *pages, status=200):
    for page in pages:
        hits = [{"user": user, "page": page, "status": status} for user in users]
        assert server.call("POST", "/v1/hits", hits, API)[:2] == (202, {"accepted": len(hits), "skipped": {}})


def test_lists_are_filtered_as_in_python(server, site):
    cases = [
        {"user": "ann", "prefix": "/blog/"},
        {"user": "ann", "pages": ["/docs/b"], "without": ["https://example.com/docs/c"], "prefix": "/docs"},
        {"pages": ["/docs/a", "/docs/b"], "include_visited": True, "prefix": "/docs"},
        {"pages": ["/docs/a"], "method": "next-step", "n": 1},
    ]
    expected = [["/blog/x", "/blog/y"], [], ["/docs/a", "/docs/c"], ["/docs/b"]]
    with Recommender(**site) as recommender:
        for case, pages in zip(cases, expected):
            over_http = server.list(**{"page" if name == "pages" else name: value for name, value in case.items()})
            assert sorted(over_http.pages) == sorted(item.page for item in recommender.recommend(**case)) == pages
    [item] = server.list(page="/docs/a", method="next-step").body["items"]
    assert item == {
        "page": "/docs/b",
        "score": item["score"],
        "reason": "next-step",
        "because": "/docs/a",
        "title": None,
    }


def test_many_users_in_one_call_or_at_once_each_get_their_own_list(server):
    users = ["ann", "a", "stranger"] * 10
    results = server.call("POST", "/v1/recommendations", {"users": users, "prefix": "/docs"}, API).body["results"]
    with ThreadPoolExecutor(10) as pool:
        singly = [sorted(each.pages) for each in pool.map(lambda user: server.list(user=user, prefix="/docs"), users)]
    assert [each["user"] for each in results] == users
    assert [sorted(item["page"] for item in each["items"]) for each in results] == singly
    assert singly == [["/docs/b", "/docs/c"], [], ["/docs/a", "/docs/b", "/docs/c"]] * 10


@pytest.mark.parametrize(
    ("method", "path", "body", "needs"),
    [
        ("GET", "/v1/recommendations?user=ann", None, API),
        ("POST", "/v1/recommendations", {"users": ["ann"]}, API),
        ("POST", "/v1/hits", [], API),
        ("POST", "/v1/feedback", {"shown": []}, API),
        ("PUT", "/v1/pages", [], ADMIN),
        ("DELETE", "/v1/users/nobody", None, ADMIN),
        ("GET", "/v1/feedback", None, ADMIN),
        *(
            ("GET", path, None, ADMIN)
            for path in ("/", "/v1/insights", "/v1/status", "/v1/users", "/v1/users/ann", "/v1/pages")
        ),
    ],
)
def test_a_route_needs_its_token(server, address, method, path, body, needs):
    def status(token):
        return server.call(method, path, body, token, {"X-Forwarded-For": address}).status

    assert [status(None), status("wrong"), status(ADMIN + "é"), status(ADMIN) // 100] == [401, 401, 401, 2]
    assert status(API) in ((200, 202) if needs == API else (403,))


def test_a_visitor_id_does_not_read_a_history(server):
    assert "/docs/a" in server.list(None, visitor="ann", prefix="/docs").pages


@pytest.mark.parametrize(
    ("path", "body", "status", "words"),
    [
        ("/v1/recommendations?n=0", None, 400, "n: "),
        ("/v1/recommendations?n=101", None, 400, "100"),
        ("/v1/recommendations?pages=/a", None, 400, "Did you mean page?"),
        ("/v1/recommendations?method=magic", None, 400, "next-step"),
        ("/v1/recommendations?user=a&user=b", None, 400, "POST"),
        ("/v1/recommendations?level=chapter", None, 400, "chapter"),
        ("/v1/nothing", None, 404, "openapi.json"),
        ("/v1/hits", None, 405, "POST"),
        ("/v1/hits", b"{", 400, "not valid JSON"),
        ("/v1/hits", b"[" * 5000, 400, "not valid JSON"),
        ("/v1/hits", [{"user": "u", "page": "/bad/1"}, {"user": "u"}], 400, "item 1, page"),
        (
            "/v1/hits",
            [{"user": "u", "page": "/bad/1"}, {"user": "u", "page": "/a", "time": "soon"}],
            400,
            "item 1: time",
        ),
        ("/v1/hits", [{"user": "u", "page": "/bad/1"}] * 10_001, 400, "10000"),
        ("/collect", {"visitor": "v", "page": "/" + "a" * 9000}, 413, "8,192"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_bad_input_is_refused_with_its_cause(server, stored, path, body, status, words):
    reply = server.call("POST" if body else "GET", path, body, API)
    assert (reply.status, words in reply.body["error"]) == (status, True), reply.body
    assert not stored("/bad/")


def test_a_long_body_is_refused_before_it_is_sent(server):
    with socket.create_connection(("127.0.0.1", server.port), timeout=5) as connection:
        connection.sendall(b"POST /collect HTTP/1.1\r\nHost: a\r\nContent-Length: 1000000000\r\n\r\n")
        assert connection.recv(100).startswith(b"HTTP/1.1 413")


def test_one_address_is_limited_in_rate_whatever_it_says_of_itself(server, address):
    statuses = [server.list(None, {"X-Forwarded-For": f"10.0.0.{each}, {address}"}).status for each in range(250)]
    assert statuses[:100] == [200] * 100 and 429 in statuses
    assert server.list(API, {"X-Forwarded-For": address}).status == 200
    assert server.list(None, {"X-Forwarded-For": next(_ADDRESSES)}).status == 200


def test_only_the_sites_origins_are_let_in(server, stored, address):
    ours, theirs = {"Origin": ORIGIN}, {"Origin": "https://example.org"}
    assert server.list(None, ours).headers["Access-Control-Allow-Origin"] == ORIGIN
    assert "Access-Control-Allow-Origin" not in server.list(None, theirs).headers
    assert server.collect(address, theirs, visitor="v", page="/origins/1").status == 403
    assert server.collect(address, ours | {"Sec-GPC": "1"}, visitor="v", page="/origins/2").body["accepted"] == 0
    assert (
        server.collect(address, {"User-Agent": "Googlebot/2.1"}, visitor="v", page="/origins/3").body["accepted"] == 0
    )
    assert server.collect(address, ours, visitor="v", page=f"{ORIGIN}/origins/4?token=s", time=1).status == 202
    assert stored("/origins/") == [("visitor:v", "/origins/4")]


def test_pages_that_lead_off_the_site_are_never_listed(server, address):
    away = ["javascript:alert(1)", "JAVA\tSCRIPT:alert(1)", "/\\example.org", "data:text/html,x", "ftp://example.org/a"]
    for page in [*away, "https://example.org/a", "//example.org/a", "/<img src=x onerror=alert(1)>"]:
        assert server.collect(address, visitor="v", page=page).status == 400, page
    for page in [*away, "/away/fine"]:
        server.call("POST", "/v1/hits", [{"user": f"away-{user}", "page": page} for user in range(5)], API)
    listed = wait_for(lambda: "/away/fine" in (pages := server.list(n=100).pages) and pages)
    assert all(page.startswith("/") and page[1] not in "/\\" for page in listed)


def test_one_client_can_neither_put_a_page_in_lists_nor_take_one_out(server, stored, address):
    for visitor in range(25):
        for page, status in ("/spam/1", 200), ("/docs/b", 404), ("/blog/y", 200):
            assert server.collect(address, visitor=f"spam-{visitor}", page=page, status=status).status == 202
    for visitor in "xyz":
        server.collect(next(_ADDRESSES), visitor=visitor, page="/spam/honest")
    assert wait_for(lambda: server.list(prefix="/spam/").pages) == ["/spam/honest"]
    assert "/docs/b" in server.list(page="/docs/a").pages
    assert 5 <= sum(user.startswith("visitor:spam") for user, _ in stored("/blog/y")) <= 15


def test_a_hidden_or_gone_page_leaves_the_api_and_then_redis(server, site):
    def in_redis():
        return json.loads(read_list(store, "hider"))["pages"]

    store = RedisStore(Settings(**site))
    browse(server, [f"h{user}" for user in range(9)], "/hide/a", "/hide/b", "/hide/c", "/hide/d")
    wait_for(lambda: len(server.list(prefix="/hide/").pages) == 4)
    wait_for(lambda: browse(server, ["hider"], "/hide/a") or {"/hide/b", "/hide/c"} < set(in_redis()))

    entries = [{"page": "/hide/b", "hidden": True}, {"page": "/hide/d", "title": "<b>D</b>", "categories": ["Kept"]}]
    assert server.call("PUT", "/v1/pages", entries, ADMIN).body == {"pages": 2, "changed": 2}
    for query in {"user": "hider"}, {"page": "/hide/a"}, {"page": ["/hide/d", "/hide/a"]}, {"n": 100}:
        assert "/hide/b" not in server.list(**query).pages
    assert [item["title"] for item in server.list(category="kept").body["items"]] == ["<b>D</b>"]
    wait_for(lambda: "/hide/b" not in in_redis())

    browse(server, "xyz", "/hide/c", status=404)
    assert "/hide/c" not in server.list(user="hider").pages
    wait_for(lambda: "/hide/c" not in in_redis())
    browse(server, "x", "/hide/c")
    wait_for(lambda: "/hide/c" in server.list(prefix="/hide/").pages)
    store.close()


def test_forgetting_and_logging_in(server, stored, address):
    server.collect(address, visitor="laptop", page="/login/1")
    server.collect(address, visitor="laptop", user="b/ö b", page="/login/2")
    assert stored("/login/") == [("b/ö b", "/login/1"), ("b/ö b", "/login/2")]
    assert server.collect(address, visitor="v", user="visitor:laptop", page="/login/3").status == 400
    assert server.call("DELETE", "/v1/users/b%2F%C3%B6%20b", None, ADMIN).body == {"hits": 2}
    assert stored("/login/") == []


def test_feedback_is_counted_by_method_and_reason(server, address):
    assert server.call("POST", "/v1/feedback", {"shown": ["rules"] * 4, "method": "rules"}, API).status == 202
    assert server.collect(address, visitor="v", clicked="rules", method="rules").status == 202
    assert server.collect(address, visitor="v", clicked="<b>").status == 400
    rates = server.call("GET", "/v1/feedback", None, ADMIN).body["rates"]
    assert {"method": "rules", "reason": "rules", "shown": 4, "clicks": 1, "rate": 0.25} in rates


def test_the_description_the_script_and_the_probes_are_public(server):
    paths = server.call("GET", "/openapi.json").body["paths"]
    assert {"/v1/recommendations", "/v1/hits", "/collect", "/v1/pages", "/v1/users/{user}"} < paths.keys()
    assert 1000 < len(server.call("GET", "/pagetrail.js").body) < 3000
    assert server.call("GET", "/healthz").status == server.call("GET", "/readyz").status == 200
