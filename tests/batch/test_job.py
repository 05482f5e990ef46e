from collections import Counter, defaultdict
from fractions import Fraction

import pytest

from batch.job import run_job
from batch.snapshot import read_sessions
from pagetrail import PagetrailError
from pagetrail.settings import Settings
from pagetrail.store.memory import MemoryStore
from pagetrail.store.models import load_model
from pagetrail.store.records import page_texts
from streamer.intake.loading import load
from tests import slow
from tests.sites import START_MS, columns, exported, site_hits, visits


@pytest.fixture(scope="module")
def site():
    hits, store = site_hits(), MemoryStore()
    load([columns(hits)], store, Settings())
    return slow.sessions(hits), store


def test_sequences_scores_and_neighbours_follow_from_the_clusters(site):
    sessions, store = site
    clusters = exported(store, "clusters")
    cluster_of, score = (
        {page: cluster for cluster, page, _ in clusters},
        {cluster: each for cluster, _, each in clusters},
    )
    sequences = defaultdict(list)
    for hit in (hit for session in sessions for hit in session if hit.page in cluster_of):
        if cluster_of[hit.page] not in sequences[hit.user]:
            sequences[hit.user].append(cluster_of[hit.page])
    assert exported(store, "sequences") == [
        (user, *each) for user in sorted(sequences) for each in enumerate(sequences[user])
    ]
    assert score == pytest.approx(
        {c: sum(c not in each for each in sequences.values()) / len(sequences) for c in score}
    )

    members, found = {user: each for user, each in sequences.items() if len(each) >= 8}, defaultdict(list)
    for user, neighbour, similarity in exported(store, "neighbours"):
        assert similarity == pytest.approx(slow.sequence_similarity(members[user], members[neighbour], score))
        found[user].append(similarity)
    assert len(found) > 20
    for user, ours in members.items():
        every = [slow.sequence_similarity(ours, theirs, score) for other, theirs in members.items() if other != user]
        assert found[user] == pytest.approx(sorted(filter(None, every), reverse=True)[:20])


def test_clusters_follow_from_the_counts(any_store):
    hits = [hit for hit in site_hits() if hit.page.startswith("/chess/")]
    load([columns(hits)], any_store, Settings())
    counts, found = slow.counts(slow.sessions(hits)), defaultdict(list)
    similarity = {
        (a, b): Fraction(n, counts["sessions"][a] + counts["sessions"][b] - n + 1)
        for (a, b), n in counts["pairs"].items()
        if n >= 3
    }
    for cluster, page, _ in exported(any_store, "clusters"):
        found[cluster].append(page)
    assert [sorted(pages) for pages in found.values()] == slow.clusters(similarity, Fraction(1, 10)) != []
    assert exported(any_store, "pairs") == [
        (*pair, n, float(similarity.get(pair, 0))) for pair, n in sorted(counts["pairs"].items())
    ]
    assert exported(any_store, "pages") == [
        (page, counts["sessions"][page], n) for page, n in sorted(counts["visitors"].items())
    ]


@pytest.mark.parametrize("basket", ["session", "user"])
def test_rules_follow_from_the_baskets(basket):
    hits, store = site_hits(3000), MemoryStore()
    load([columns(hits)], store, Settings(basket=basket, max_antecedent=2))
    baskets = defaultdict(set)
    for number, session in enumerate(slow.sessions(hits)):
        baskets[number if basket == "session" else session[0].user].update(slow.basket(session))
    held = Counter(page for pages in baskets.values() for page in pages)
    found = {(tuple(antecedent), page): measures for antecedent, page, *measures in exported(store, "rules")}
    assert found == {
        (antecedent, page): pytest.approx([n / len(baskets), confidence, confidence / (held[page] / len(baskets))])
        for (antecedent, page), (n, confidence) in slow.rules(baskets.values(), 5, 0.01, 2).items()
    }


def test_a_failed_job_leaves_the_old_model_and_frees_the_lease(any_store):
    load([columns(site_hits(3000))], any_store, Settings())
    model = any_store.state().model
    with pytest.raises(PagetrailError, match="min_support"):
        run_job(any_store, Settings(min_support=0.0001, max_rules=10))
    assert any_store.state().model == model
    run_job(any_store, Settings())
    assert any_store.state().model != model


def test_only_the_newest_baskets_are_learned_from():
    hits, store = (
        [hit for day in range(9) for hit in visits(f"u{day}", "/a", f"/b{day}", start_ms=START_MS - day * 10**8)],
        MemoryStore(),
    )
    load([columns(hits)], store, Settings())
    users, sessions = read_sessions(store, Settings(), most_hits=5)
    assert len(users) == 9
    assert [page_texts(store, sessions.by_user.row(user)) for user in range(3)] == [["/a", "/b0"], ["/a", "/b1"], []]
    assert len(sessions.page) == 4


def test_past_the_limit_on_members_the_latest_are_kept_and_recall_is_measured(site, monkeypatch):
    sessions, store = site
    assert store.state().job.neighbour_recall is None
    exact, last_ms = defaultdict(list), {session[0].user: session[-1].ms for session in sessions}
    for user, _, similarity in exported(store, "neighbours"):
        exact[user].append(similarity)

    monkeypatch.setattr("batch.learning.MAX_MEMBERS", 15)
    capped, found = MemoryStore(), defaultdict(list)
    job = load([columns(site_hits())], capped, Settings())
    for user, _, similarity in exported(capped, "neighbours"):
        found[user].append(similarity)
    eligible = [user for user, position, _ in exported(capped, "sequences") if position == 7]
    members = sorted(eligible, key=last_ms.get)[-15:]
    assert load_model(capped).members == sorted(members)
    as_good = sum(each >= exact[user][-1] for user in members for each in found[user])
    assert job.neighbour_recall == pytest.approx(as_good / sum(len(exact[user]) for user in members))
    assert 0 < job.neighbour_recall < 1


def test_a_site_with_only_failed_hits_gets_an_empty_model(any_store):
    job = load([columns([slow.Hit("u", "/gone", START_MS, 404)])], any_store, Settings())
    assert (job.clusters, job.rules) == (0, 0)
    assert [exported(any_store, kind) for kind in ("pages", "pairs", "rules", "sequences", "related")] == [[]] * 5
