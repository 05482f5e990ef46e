import json
from collections import defaultdict
from itertools import pairwise
from random import Random
from statistics import fmean

import pytest

from batch.evaluation.next_page import METHODS, NextPage
from batch.job import run_job
from pagetrail.core.recommendation import Request
from pagetrail.settings import Settings
from pagetrail.store import answers
from streamer.writing.pipeline import Pipeline
from tests import slow
from tests.sites import columns, read_list, site_hits

SETTINGS = Settings(min_clusters=4)


def replayed(log, methods=METHODS, most=None):
    protocol = NextPage(log, SETTINGS, most, seed=0)
    protocol.run(methods, lambda share: None)
    return protocol


@pytest.fixture(scope="module")
def site(log_of):
    sessions = slow.sessions(site_hits(4000))
    kept = sorted((hit for session in sessions for hit in session), key=lambda hit: (hit.ms, hit.user))
    return sessions, kept, replayed(log_of(columns(kept)))


def test_queries_and_measures_are_as_defined(site):
    sessions, kept, protocol = site
    following, seen, queries = {a: b for session in sessions for a, b in pairwise(session)}, set(), []
    for position, hit in enumerate(kept):
        seen.add((hit.user, hit.page))
        if position >= int(0.9 * len(kept)) and hit in following and (hit.user, following[hit].page) not in seen:
            queries.append((hit.user, hit.ms / 1000, following[hit].page))
    for result in (result.plainly() for result in protocol.report().results):
        theirs = [each for each in protocol.predictions() if each.method == result["method"]]
        assert [(each.user, each.time, each.target) for each in theirs] == queries
        assert result["queries"] == len(queries) > 100
        assert result["hit_rate"] == pytest.approx(fmean(each.target in each.pages for each in theirs))
        reciprocals = [1 / (each.pages.index(each.target) + 1) for each in theirs if each.target in each.pages]
        assert result["mrr"] == pytest.approx(sum(reciprocals) / len(theirs))
        assert result["coverage"] == len({p for each in theirs for p in each.pages}) / len({hit.page for hit in kept})


def test_lists_read_from_redis_during_a_live_replay_score_as_the_evaluation_says(site, store, settings):
    """They are not all the same lists, since a store keeps times in buckets."""
    _, kept, protocol = site
    first, settings = int(0.9 * len(kept)), settings.model_copy(update={"min_clusters": SETTINGS.min_clusters})
    learned = [first + step * (len(kept) - first) // 10 for step in range(10)]
    predicted = {(each.method, each.user, each.time): each for each in protocol.predictions()}
    pipeline, added, lists = Pipeline(store, settings), 0, defaultdict(list)
    for position, hit in enumerate(kept):
        is_asked = ("blend", hit.user, hit.ms / 1000) in predicted
        if position in learned or is_asked:
            pipeline.add(columns(kept[added:position]), write_lists=False) if added < position else None
            added = position
        if position in learned:
            run_job(store, settings)
        if is_asked:
            pipeline.live.refresh()
            pipeline.add(columns([hit]), write_lists=True)
            for method in METHODS:
                ranked = answers.recommend(store, pipeline.live.view, Request(hit.user, method=method), 0)
                served = (
                    json.loads(read_list(store, hit.user))["pages"]
                    if method == "blend"
                    else [item.page for item in ranked]
                )
                lists[method].append((predicted[method, hit.user, hit.ms / 1000], served))
    for result in (result.plainly() for result in protocol.report().results):
        cases = lists[result["method"]]
        assert fmean(each.target in served for each, served in cases) == pytest.approx(result["hit_rate"], abs=0.025)
        reciprocals = [1 / (served.index(each.target) + 1) for each, served in cases if each.target in served]
        assert sum(reciprocals) / len(cases) == pytest.approx(result["mrr"], abs=0.02)
        alike = sum(len(set(each.pages) & set(served)) for each, served in cases)
        assert alike > 0.93 * sum(len(served) for _, served in cases) > 0


def test_changing_later_hits_changes_no_earlier_prediction(site, log_of):
    _, kept, protocol = site
    cut, random, pages = int(0.96 * len(kept)), Random(0), sorted({hit.page for hit in kept})[:5]
    changed = kept[:cut] + [hit._replace(page=random.choice([*pages, "/new"])) for hit in kept[cut:]]
    before, after = (
        {(each.method, each.user, each.time): each.pages for each in run.predictions()}
        for run in (protocol, replayed(log_of(columns(changed))))
    )
    earlier = [key for key in before.keys() & after.keys() if key[2] < kept[cut].ms / 1000]
    assert len(earlier) > 300
    assert all(before[key] == after[key] for key in earlier)
    assert any(before[key] != after[key] for key in before.keys() & after.keys())


def test_a_sample_of_the_queries_gets_the_same_lists(site, log_of):
    _, kept, protocol = site
    sampled = list(replayed(log_of(columns(kept)), ["next-step"], most=15).predictions())
    assert len(sampled) == 15
    assert all(each in list(protocol.predictions()) for each in sampled)


def test_with_exclude_session_a_target_need_only_be_new_to_the_session(site, log_of):
    sessions, kept, _ = site
    protocol = NextPage(log_of(columns(kept)), Settings(exclude="session"), None, seed=0)
    protocol.run(["blend"], lambda share: None)
    is_tested = set(kept[int(0.9 * len(kept)) :])
    expected = [
        (session[at].user, session[at].ms / 1000, session[at + 1].page)
        for session in sessions
        for at in range(len(session) - 1)
        if session[at] in is_tested and session[at + 1].page not in [hit.page for hit in session[: at + 1]]
    ]
    assert sorted((each.user, each.time, each.target) for each in protocol.predictions()) == sorted(expected)
