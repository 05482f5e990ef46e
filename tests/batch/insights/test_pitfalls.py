import random
from itertools import groupby

import numpy as np
import pytest

from batch.insights.failures import Trails, failures_in
from batch.insights.pitfalls import find_pitfalls
from batch.insights.walks import Walks
from pagetrail.core.arrays import IdIndex, grouped
from pagetrail.core.hits import page_ids
from pagetrail.core.timelines import Timelines
from pagetrail.settings import Settings
from streamer.synthetic.help_desk import GOAL, with_help_desk
from streamer.synthetic.news import Shape, synthetic_hits
from tests.sites import START_MS, columns, visits
from tests.slow import Hit

GAP_MS = 1_800_000


def walks_of(hits):
    """With the texts of their pages. The hits must be in order of time."""
    ids, by_user = page_ids(hits.pages), grouped(hits.user, len(hits.users))
    timelines = Timelines(by_user.starts, hits.time, ids[hits.page], hits.status).pick(by_user)
    return Walks.of(timelines, GAP_MS), lambda some: [hits.pages[at] for at in IdIndex(ids).find(some)]


def found_in(hits, **settings):
    return find_pitfalls(*walks_of(hits), Settings(**settings))


def slow_failures(hits, goal):
    """The set of ways in which each hit fails."""
    walks = []
    for _, own in groupby(hits, lambda hit: hit.user):
        before = None
        for hit in own:
            if not before or hit.ms - before.ms > GAP_MS:
                walks.append([hit])
            elif (hit.page, hit.status == 200) != (before.page, before.status == 200):
                walks[-1].append(hit)
            before = hit
    for walk in walks:
        pages = [hit.page for hit in walk]
        for at, hit in enumerate(walk):
            ways = {
                "return": 0 < at < len(walk) - 1
                and pages[at - 1] == pages[at + 1]
                and walk[at + 1].ms - hit.ms < 10_000,
                "loop": any(
                    pages[then - 1 : then + 1] == pages[at - 1 : at + 1] for then in range(max(at - 4, 1), at - 1)
                ),
                "exit": at == len(walk) - 1 and not any(each[1::2] == (goal, 200) for each in walk),
            }
            yield {way for way, fails in ways.items() if fails} if hit.status == 200 else {"error"}


@pytest.mark.parametrize("seed", range(10))
def test_hits_fail_as_defined(seed):
    chance, hits = random.Random(seed), []
    for user in range(8):
        ms = START_MS
        for _ in range(chance.randint(1, 80)):
            ms += chance.choice([1, 9999, 10_000, 60_000, 60_000, GAP_MS, GAP_MS + 1])
            hits.append(
                Hit(f"u{user}", chance.choice(["/a", "/b", "/c", "/goal"]), ms, chance.choice([200] * 8 + [404, 500]))
            )
    walks, texts_of = walks_of(columns(hits))
    trails = Trails(walks)
    found = list(failures_in(trails, trails.goals_ahead(texts_of(trails.ids), ["/goal"])[0]))
    assert [{each.kind for each in found if each.fails[at]} for at in range(len(walks.page))] == list(
        slow_failures(hits, "/goal")
    )


@pytest.mark.parametrize("seed", range(4))
def test_planted_pitfalls_are_found_with_what_was_looked_for_and_a_site_without_has_none(seed):
    news = synthetic_hits(Shape(hits=100_000, users=8000, pages=2000, days=6), seed)
    assert found_in(news) == found_in(with_help_desk(news, False, seed), goals=[GOAL]) == []
    found = found_in(with_help_desk(news, True, seed), goals=[GOAL])
    assert {(each.failure, *each.path, each.link_on, each.looked_for) for each in found} == {
        ("error", "/subscribe", "/subscribe/student-offer", "/subscribe", "/help/student-prices"),
        ("return", "/help", "/help/billing", "/help/billing", "/help/cancel"),
        ("loop", "/newsletters", "/newsletters/choose", "/newsletters/choose", "/help/email-settings"),
        ("exit", "/subscribe", "/subscribe/gift", "/subscribe/gift", "/subscribe/card"),
    }
    assert [each.cost for each in found] == sorted((each.cost for each in found), reverse=True)


def test_a_path_of_three_is_named_where_its_end_alone_is_fine():
    hits = [
        hit for user in range(900) for hit in visits(f"u{user}", f"/from/{user % 30}", "/form", "/sent", "/a", "/b")
    ]
    hits = [hit._replace(status=500) if hit.page == "/sent" and int(hit.user[1:]) % 30 == 7 else hit for hit in hits]
    [found] = found_in(columns(hits))
    assert found[:5] == (["/from/7", "/form", "/sent"], "error", 30, 30, 1.0)


def test_neither_a_few_users_troubles_nor_scanners_probes_are_pitfalls():
    days = START_MS + np.arange(50) * 86_400_000
    hits = [hit for user in range(300) for hit in visits(f"u{user}", "/a", "/b")]
    hits += [Hit(user, "/old", int(ms), 404) for user in "abc" for ms in days]
    hits += [Hit(f"scanner-{user}", "/blog/wp-admin", START_MS, 404) for user in range(50)]
    assert found_in(columns(hits)) == []
