from collections import Counter

import pytest

from pagetrail.core.ranking import BLEND, REASONS
from pagetrail.settings import Settings
from pagetrail.store.live import LiveRanker
from pagetrail.store.memory import MemoryStore
from streamer.loading import load
from tests import slow
from tests.sites import START_MS, columns, exported, site_hits, visits


def live_ranker(hits, **given):
    store, settings = MemoryStore(), Settings(**given)
    load([columns(hits)], store, settings)
    return store, LiveRanker(store, settings)


def ranked(live, user=None, pages=(), n=10, method="blend", prefix=""):
    return live.recommend(user, list(pages), n, method, prefix, now_ms=START_MS)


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


def test_the_blend_is_the_best_of_the_weighted_sum_of_the_methods(site):
    hits, _, live = site
    reasons = set()
    for user, session in {session[0].user: session for session in slow.sessions(hits)}.items():
        if len(session) > 6:
            continue
        total = Counter()
        for method, weight in zip(REASONS, BLEND):
            for item in ranked(live, user, n=10 if method == "neighbours" else 10_000, method=method):
                total[item.page] += weight * item.score
        items = ranked(live, user)
        assert [item.score for item in items] == pytest.approx([score for _, score in total.most_common(10)])
        assert [item.score for item in items] == pytest.approx([total[item.page] for item in items])
        reasons |= {item.reason for item in items}
    assert reasons >= {"rules", "neighbours", "next-step", "trending"}


def test_private_rare_and_visited_pages_are_never_shown():
    hits = [hit for user in "abcde" for hit in visits(user, "/start", "/cart", "/f/0123456789abcdef", "/next")]
    hits += visits("a", "/start", "/rare", start_ms=START_MS + 60_000) + visits("new", "/start")
    _, live = live_ranker(hits)
    assert [item.page for item in ranked(live, "new")] == ["/next"]
    for method in REASONS:
        assert {item.page for item in ranked(live, pages=["/start"], method=method)} <= {"/next"}
    assert ranked(live, pages=["/f/0123456789abcdef"])[0].because == "/f/0123456789abcdef"


def test_a_list_is_filled_with_popular_pages_when_nothing_is_recent():
    hits = [hit for user in "abc" for hit in visits(user, "/old")] + visits("d", "/x", start_ms=START_MS + 10**10)
    _, live = live_ranker(hits)
    assert [(item.page, item.reason) for item in ranked(live, "d")] == [("/old", "popular")]


def test_a_list_with_a_prefix_is_still_full(site):
    items = ranked(site[2], "u1", prefix="/chess/")
    assert [item.page[:7] for item in items] == ["/chess/"] * 10
