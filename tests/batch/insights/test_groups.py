import random
from itertools import pairwise

import pytest

from batch.insights.groups import find_groups
from batch.insights.places import flows_among, places_of
from benchmarks.sites import log_of
from pagetrail.settings import Settings
from streamer.synthetic.news import _CHAPTERS, Shape, synthetic_hits
from tests.sites import START_MS, awkward_hits, columns, visits


def places_in(hits):
    log = log_of(hits)
    return log, places_of(log, log.model(Settings(), {"neighbours"}), log.visitors >= 3)


def groups_in(hits):
    """With a page for each place."""
    log, places = places_in(hits)
    return find_groups(log, places), [log.texts[page] for page in places.pages.values[places.pages.starts[:-1]]]


@pytest.mark.parametrize("seed", range(3))
def test_the_learners_of_each_guide_are_a_group_and_mere_readers_of_news_are_none(seed):
    shape = {"hits": 150_000, "users": 12_000, "pages": 2500, "days": 8}
    assert groups_in(synthetic_hits(Shape(**shape, learners=0), seed))[0] == []
    groups, pages = groups_in(synthetic_hits(Shape(**shape), seed))
    readers, *learners = groups
    assert readers.share == pytest.approx(0.75, abs=0.1)
    guides = [pages[group.marks[0].place].split("/")[1] for group in learners]
    assert len(set(guides)) == len(guides) == 10
    for guide, group in zip(guides, learners):
        paths = (pages[place].split("/") for place in group.order)
        chapters = [_CHAPTERS.index(path[2]) for path in paths if path[1] == guide]
        assert len(chapters) >= 3 and chapters == sorted(chapters)


@pytest.mark.parametrize("sessions", [1, 4])
@pytest.mark.parametrize("is_planted", [True, False])
def test_groups_of_known_sizes(sessions, is_planted):
    chance, hits = random.Random(sessions), []
    for user, own in enumerate("a" * 300 + "b" * 200 + "c" * 100):
        for day in range(sessions):
            parts = [own if is_planted and chance.random() < 0.8 else chance.choice("abc") for _ in range(8)]
            pages = [f"/{part}/{chance.randrange(40)}" for part in parts]
            hits += visits(f"u{user}", *pages, start_ms=START_MS + day * 86_400_000)
    groups, pages = groups_in(columns(hits))
    found = [({pages[mark.place][1] for mark in group.marks}, group.users) for group in groups]
    assert found == [
        ({part}, pytest.approx(users, abs=15)) for part, users in zip("abc", (300, 200, 100)) if is_planted
    ]


@pytest.mark.parametrize("pages", [4, 12, 50])
@pytest.mark.parametrize("sessions", [1, 3])
def test_users_who_all_draw_from_the_same_few_pages_are_no_groups(pages, sessions):
    chance, site = random.Random(pages), [f"/{page}" for page in range(pages)]
    drawn = (
        (user, day, chance.choices(site, range(1, pages + 1), k=chance.randint(1, 6)))
        for user in range(1500)
        for day in range(sessions)
    )
    hits = [hit for user, day, some in drawn for hit in visits(f"u{user}", *some, start_ms=START_MS + day * 86_400_000)]
    assert groups_in(columns(hits))[0] == []


@pytest.mark.parametrize("seed", range(5))
def test_flows_count_the_sessions_that_go_from_one_place_to_another(seed):
    log, places = places_in(columns(awkward_hits(random.Random(seed), users=20, pages=60, count=500)))
    first = len(places.sessions) // 2 + 1
    expected = [[0] * first for _ in range(first)]
    for session in range(log.sessions.by_session.height):
        way = [place for place in places.of_page[log.sessions.by_session.row(session)] if 0 <= place < first]
        for source, target in set(pairwise(way)):
            expected[source][target] += source != target
    assert flows_among(log, places, first).tolist() == expected
