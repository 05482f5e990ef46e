import json
from collections import Counter

import numpy as np
import pytest

from batch.feedback import feedback_report
from pagetrail import PagetrailError, Recommender
from pagetrail.core.feedback import counted, method_for
from streamer.intake.loading import load
from tests.sites import columns, visits

SPLIT = "popular", "blend"


def test_the_interval_covers_the_true_difference_though_users_differ_widely():
    """One that took each list for a trial of its own would cover it far less often."""
    random, users, runs = np.random.default_rng(1), [f"u{user}" for user in range(2000)], 300
    is_blend = np.array([method_for(SPLIT, user) == "blend" for user in users])
    assert 0.47 < is_blend.mean() < 0.53
    groups = [next(iter(counted(SPLIT, user, None, [], None))).removesuffix(" lists") for user in users]
    names, group = np.unique(groups, return_inverse=True)
    covered, found = 0, Counter()
    for _ in range(runs):
        lists = random.geometric(1 / 20, len(users))
        clicks = random.binomial(lists, random.beta(1, 3, len(users)) * np.where(is_blend, 0.6, 0.4))
        sums = {"lists": np.bincount(group, lists), "clicks": np.bincount(group, clicks)}
        counts = {f"{name} {kind}": int(n) for kind, each in sums.items() for name, n in zip(names, each)}
        [test] = feedback_report([counts])["ab_tests"]
        covered += test["interval"][0] < 0.25 * (0.6 - 0.4) < test["interval"][1]
        found[test["better"]] += 1
    assert 0.92 < covered / runs < 0.98
    assert found == {"blend": runs}


def test_a_split_picks_each_users_method_and_counts_their_clicks_there(store, settings, pagetrail):
    load([columns([hit for user in "abcde" for hit in visits(user, "/a", "/b", "/c")])], store, settings)
    assert "No feedback yet" in pagetrail("feedback").stderr
    sides = Counter()
    with Recommender(ab_test="popular,next-step") as recommender:
        for user in range(200):
            [item] = recommender.recommend(user, pages=["/a"], n=1)
            sides[item.reason] += 1
            recommender.feedback(user, shown=[item])
            if user % (2 if item.reason == "next-step" else 7) == 0:
                sides[f"{item.reason} clicks"] += 1
                recommender.feedback(user, clicked=item)
        with pytest.raises(PagetrailError, match="not a reason"):
            recommender.feedback(clicked="/b")
    report = json.loads(pagetrail("feedback", "--json").stdout)
    [test] = report["ab_tests"]
    expected = [(method, sides[method], sides[f"{method} clicks"]) for method in ("popular", "next-step")]
    assert [(arm["method"], arm["lists"], arm["clicks"]) for arm in test["arms"]] == expected
    assert {(row["method"], row["shown"], row["clicks"]) for row in report["rates"]} == set(expected)
    assert "next-step is better" in pagetrail("feedback").stdout
