"""Workers on topics that sites already have."""

import json
import time
from datetime import UTC, datetime

from pagetrail.core.addresses import AddressKey
from pagetrail.core.events import Merge
from tests import formats
from tests.formats import BROWSERS, View, combined, filebeat, segment, some_views
from tests.sites import START_MS, assert_exact, message, visits
from tests.slow import Hit

SECRET = "a secret of some length"
ONCE = "worker", "--until-idle", "--batch-interval-minutes", 0, "--address-secret", SECRET
VIEW = View(None, "192.0.2.1", BROWSERS[0], "/a", 1767225600)


def test_a_mixed_topic_is_tried_and_then_read_and_its_links_outlive_redis(pagetrail, topic, store, settings):
    views, login = some_views(1, 60, named=False), VIEW._replace(user="u1", seconds=VIEW.seconds + 60)
    messages = [
        *(filebeat(combined(view)) for view in views),
        segment(VIEW, anonymousId="a1"),
        segment(login, anonymousId="a1", type="identify"),
        *[segment(login, type="track")] * 150,
        filebeat(combined(VIEW._replace(page="/a.png"))),
        filebeat(combined(VIEW)[:-5]),
    ]
    topic.produce([*map(str.encode, messages), b"\0\0\0\0\x01\x06u17"])

    tried = json.loads(pagetrail("worker", "--dry-run", "--json").stdout)
    assert (tried["lines"], tried["hits"]) == (len(messages) + 1, 61)
    assert "user a1, page /a" in pagetrail("worker", "--dry-run", "--include-pages", "/a").stdout
    assert not store.redis.call("KEYS", f"*{settings.site}*")

    key = AddressKey(SECRET)
    hits = [Hit(key.visitor(view.ip, view.agent), view.page, view.seconds * 1000) for view in views]
    for _ in "first", "after a wipe":
        store.redis.call(
            "EVAL",
            "for _, key in ipairs(redis.call('KEYS', ARGV[1])) do redis.call('DEL', key) end",
            0,
            f"*{settings.site}*",
        )
        pagetrail(*ONCE)
        assert_exact(store, [*hits, Hit("a1", "/a", VIEW.seconds * 1000)], events=[Merge("a1", "u1", 0)])
    assert len(topic.records("-control")) == 1
    counters = store.counters()
    assert (counters["skipped_other_event"], counters["skipped_asset"]) == (151, 1)
    assert {name for name in counters if "rejected" in name} == {"rejected_binary", "rejected_format"}
    letters = b"".join(record.value for record in topic.records("-dead-letters"))
    assert b"Avro" in letters and VIEW.ip.encode() not in letters

    stranger = Hit(AddressKey("that of another publisher").visitor(VIEW.ip, ""), "/a", START_MS)
    topic.produce([message(stranger)])
    pagetrail(*ONCE)
    assert store.counters()["rejected_secret"] == 1


def test_start_from_is_only_for_a_new_site(pagetrail, topic, store):
    old, new, later = (visits(user, "/a", "/b") for user in ("old", "new", "later"))
    now_ms = time.time_ns() // 1_000_000
    topic.produce(map(message, old), timestamp_ms=now_ms - 7_200_000)
    topic.produce(map(message, new))
    pagetrail(*ONCE, "--start-from", datetime.fromtimestamp(now_ms / 1000 - 3600, UTC).isoformat())
    assert_exact(store, new)
    topic.produce(map(message, later))
    pagetrail(*ONCE, "--start-from", "latest")
    assert_exact(store, new + later)
    assert "after 0 hits" in pagetrail(*ONCE, "--start-from", "latest", "--site", f"{topic.name}-2").stderr


def test_a_new_site_stops_before_it_takes_a_proxys_addresses(pagetrail, topic, store):
    views = some_views(1, 150, named=False)
    topic.produce([formats.common(view._replace(ip="10.0.0.1")).encode() for view in views], partition=0)
    assert "--visitor-address" in pagetrail(*ONCE, status=1).stderr
    assert not store.state().hits


def test_events_of_an_own_shape_can_be_read_again_once_the_settings_are_right(pagetrail, topic, store):
    hits = visits("u1", "/a", "/b")
    topic.produce(
        json.dumps(
            {"type": kind, "actor": {"id": hit.user}, "payload": {"href": hit.page}, "ts": hit.ms + late}
        ).encode()
        for hit in hits
        for kind, late in [("opened", 0), ("scrolled", 5000), ("scrolled", 6000)]
    )
    mapping = "--mapping", "user=actor.id,page=payload.href"

    tried = pagetrail("worker", "--dry-run", *mapping, "--mapping", "status=payload.code", status=1)
    assert "scrolled (4), opened (2)" in tried.stdout
    assert "page_events" in tried.stderr and "payload.code" in tried.stderr and "actor.id" not in tried.stderr
    assert "the offsets are held" in pagetrail(*ONCE, *mapping, status=1).stderr
    pagetrail(*ONCE, *mapping, "--page-events", "opened")
    assert_exact(store, hits)
    assert sum(store.offsets().values()) == 6


def test_a_misspelt_topic_or_site_is_named(pagetrail, topic):
    assert f"had no topic {topic.name}" in pagetrail(*ONCE).stderr
    assert f"no hits of a site named {topic.name}" in pagetrail("recommend", "u1").stderr
