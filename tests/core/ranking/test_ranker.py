from collections import Counter
from typing import get_args

import pytest

from pagetrail.core.recommendation import Method, Request
from pagetrail.settings import Settings
from pagetrail.store import answers
from pagetrail.store.live import LiveRanker
from pagetrail.store.memory import MemoryStore
from streamer.intake.loading import load
from tests import slow
from tests.sites import START_MS, columns, exported, site_hits, visits


def live_ranker(hits, **given):
    store, settings = MemoryStore(), Settings(**given)
    load([columns(hits)], store, settings)
    return store, LiveRanker(store, settings)


def ranked(live, user=None, pages=(), n=10, method="blend", prefix=""):
    return answers.recommend(live.store, live.view, Request(user, list(pages), n, method, prefix), START_MS)


@pytest.fixture(scope="module")
def site():
    hits = site_hits()
    return hits, *live_ranker(hits)


def test_rules_give_each_unvisited_consequent_by_its_highest_confidence(site):
    hits, store, live = site
    rules, shown, sessions = exported(store, "rules"), set(live.view.ranker.public.texts), slow.sessions(hits)
    for user, session in list({session[0].user: session for session in sessions}.items())[:60]:
        visited = {hit.page for each in sessions if each[0].user == user for hit in each}
        observed, best = {hit.page for hit in session}, Counter()
        for antecedent, page, _, confidence, _ in rules:
            if observed.issuperset(antecedent) and page in shown and page not in visited:
                best[page] = max(best[page], confidence)
        items = ranked(live, user, method="rules")
        assert [(item.page, item.score) for item in items] == sorted(
            best.items(), key=lambda each: (-each[1], each[0])
        )[:10]
        assert all(item.because in observed for item in items)


def test_reasons_and_causes_are_those_of_the_planted_pattern():
    def on_day(day, user, *pages):
        return visits(user, *pages, start_ms=START_MS + day * 86_400_000)

    hits = [
        hit for n in range(9) for hit in on_day(0, f"a{n}", "/form", "/thanks") + on_day(0, f"b{n}", "/case", "/phone")
    ]
    hits += [hit for n in range(9) for hit in on_day(-3, f"c{n}", "/basics") + on_day(-1, f"c{n}", "/advanced")]
    hits += [hit for n in range(30) for hit in on_day(0, f"d{n}", "/breaking")] + on_day(0, "me", "/basics")
    _, live = live_ranker(hits)
    items = ranked(live, "me", pages=["/phone", "/form"])
    assert {(item.page, item.reason, item.because) for item in items} == {
        ("/thanks", "next-step", "/form"),
        ("/case", "rules", "/phone"),
        ("/advanced", "neighbours", "/basics"),
        ("/breaking", "trending", None),
    }
    assert sum(item.score for item in items) == pytest.approx(1)


def test_a_cluster_that_neighbours_reached_right_after_the_users_stage_is_above_a_much_later_one():
    def course(user, topics):
        days = (
            visits(user, f"/{topic}/a", f"/{topic}/b", start_ms=START_MS + day * 10**8)
            for day, topic in enumerate(topics)
        )
        return [hit for day in days for hit in day]

    _, live = live_ranker(
        [hit for n in range(6) for hit in course(f"u{n}", "abcdefghzyxw")]
        + course("me", "abcdefgh")
        + course("other", "a")
    )
    assert [item.page[1] for item in ranked(live, "me", n=4, method="neighbours")] == list("zyxw")
    blended = [item.page[1] for item in ranked(live, "me")]
    assert blended.index("z") < blended.index("w")


def test_with_exclude_session_only_the_latest_sessions_pages_are_left_out():
    hits = [hit for user in "abc" for hit in visits(user, "/daily", "/today", "/rare")]
    hits += visits("a", "/today", start_ms=START_MS + 10**8)
    assert ranked(live_ranker(hits)[1], "a") == []
    for method in "blend", "popular":
        items = ranked(live_ranker(hits, exclude="session")[1], "a", method=method)
        assert {item.page for item in items} == {"/daily", "/rare"}


def test_a_list_takes_only_so_many_pages_of_one_cluster_and_is_still_full(site):
    hits, store, unlimited = site
    cluster_of, limited = (
        {page: cluster for cluster, page, _ in exported(store, "clusters")},
        live_ranker(hits, max_per_cluster=1, new_page_share=0.2)[1],
    )

    def most_of_a_cluster(live, user):
        items = ranked(live, user)
        assert len(items) == 10
        return max(Counter(cluster_of.get(item.page, item.page) for item in items).values())

    assert max(most_of_a_cluster(unlimited, f"u{n}") for n in range(60)) > 2
    assert max(most_of_a_cluster(limited, f"u{n}") for n in range(60)) == 1


def test_new_pages_get_their_share_of_the_last_places(site):
    hits, late_ms = site[0], site[0][-1].ms + 40 * 3_600_000
    fresh = [hit for user in "abc" for hit in visits(user, *(f"/fresh-{n}" for n in range(18)), start_ms=late_ms)]
    live = live_ranker(hits + fresh, new_page_share=0.15)[1]
    lists = [ranked(live, pages=[page]) for page in live.view.ranker.public.texts if page.startswith("/chess")]
    given = [item.page for items in lists for item in items if item.reason == "new"]
    assert len(given) / len(lists) == pytest.approx(1.5, abs=0.3)
    assert all(page.startswith("/fresh-") for page in given) and len(set(given)) > 5
    for items in lists:
        assert len({item.page for item in items}) == 10 and "new" not in [item.reason for item in items[:8]]
        assert [item.score for item in items] == sorted((item.score for item in items), reverse=True)


def test_private_rare_and_visited_pages_are_never_shown():
    hits = [hit for user in "abcde" for hit in visits(user, "/start", "/cart", "/f/0123456789abcdef", "/next")]
    hits += visits("a", "/start", "/rare", start_ms=START_MS + 60_000) + visits("new", "/start")
    _, live = live_ranker(hits)
    assert [item.page for item in ranked(live, "new")] == ["/next"]
    for method in get_args(Method):
        assert {item.page for item in ranked(live, pages=["/start"], method=method)} <= {"/next"}
    assert ranked(live, pages=["/f/0123456789abcdef"])[0].because == "/f/0123456789abcdef"


def test_a_list_is_filled_with_popular_pages_when_nothing_is_recent():
    hits = [hit for user in "abc" for hit in visits(user, "/old")] + visits("d", "/x", start_ms=START_MS + 10**10)
    _, live = live_ranker(hits)
    assert [(item.page, item.reason) for item in ranked(live, "d")] == [("/old", "popular")]


def test_a_list_with_a_prefix_is_still_full(site):
    items = ranked(site[2], "u1", prefix="/chess/")
    assert [item.page[:7] for item in items] == ["/chess/"] * 10


def test_a_private_page_of_the_users_history_is_not_named_as_a_cause():
    _, live = live_ranker(
        [hit for user in "abc" for hit in visits(user, "/reset/x", "/next")] + visits("me", "/reset/x")
    )
    assert [(item.page, item.because) for item in ranked(live, "me", method="next-step")] == [("/next", None)]
    assert ranked(live, pages=["/reset/x"], method="next-step")[0].because == "/reset/x"


def test_one_large_cluster_does_not_leave_a_limited_list_short():
    hits = [hit for user in range(9) for hit in visits(f"u{user}", *(f"/big{n}" for n in range(90)))]
    hits += [hit for n in range(20) for user in "abc" for hit in visits(f"{user}{n}", f"/lone{n}")]
    items = ranked(live_ranker(hits, max_per_cluster=2)[1], pages=["/big3"])
    assert Counter(item.page[:4] for item in items) == {"/big": 2, "/lon": 8}
