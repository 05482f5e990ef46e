import functools
import operator
from collections import Counter, defaultdict
from statistics import fmean

import pytest

from batch.evaluation.last_sessions import METHODS, evaluate_last_sessions
from benchmarks.sites import progressions
from pagetrail import PagetrailError
from pagetrail.settings import Settings
from pagetrail.store.memory import MemoryStore
from streamer.intake.loading import load
from tests import slow
from tests.sites import columns, exported, site_hits, visits


def test_order_finds_planted_progressions(log_of):
    report = evaluate_last_sessions(log_of(progressions()), Settings(), METHODS, sessions=2)
    f1 = {(result.method, result.n): result.measures["f1"].value for result in report.results}
    assert all(f1["neighbours", n] > f1[other, n] for other in METHODS[1:] for n in (1, 2, 3))
    # Few users get three clusters without order.
    assert [each.measures["precision"].interval[0] > 0 for each in report.differences if each.n < 3] == [True] * 4


@pytest.mark.parametrize("held_out", [1, 2])
def test_the_measures_are_as_defined(log_of, held_out):
    hits, settings = site_hits(), Settings(min_clusters=5, min_visitors=1, max_neighbours=1000)
    by_user, train, later = defaultdict(list), [], {}
    for session in slow.sessions(hits):
        by_user[session[0].user].append(session)
    for user, sessions in by_user.items():
        if sum(map(len, sessions)) > 20 and len(sessions) > held_out:
            sessions, later[user] = sessions[:-held_out], functools.reduce(operator.iadd, sessions[-held_out:], [])
        train += functools.reduce(operator.iadd, sessions, [])
    load([columns(train)], store := MemoryStore(), settings)
    cluster_of = {page: cluster for cluster, page, _ in exported(store, "clusters")}
    score, sequences = {cluster: each for cluster, _, each in exported(store, "clusters")}, defaultdict(list)
    for user, _, cluster in exported(store, "sequences"):
        sequences[user].append(cluster)
    members = {user: sequence for user, sequence in sequences.items() if len(sequence) >= 5}

    def recommended(user, method):
        voters = [
            theirs
            for other, theirs in members.items()
            if user in members and other != user and slow.sequence_similarity(members[user], theirs, score) > 0
        ]
        voters, share = (sequences.values(), 0) if method == "popular" else (voters * (len(voters) >= 3), 0.3)
        votes = Counter(cluster for theirs in voters for cluster in theirs if cluster not in sequences.get(user, ()))
        soon = Counter()
        for theirs in voters if method == "neighbours" else ():
            stage = theirs.index([cluster for cluster in members[user] if cluster in theirs][-1])
            soon.update({each: 1 / max(at - stage, 3 * (stage - at), 1) for at, each in enumerate(theirs)})
        agreed = (each for each in votes if votes[each] / len(voters) >= share)
        return sorted(agreed, key=lambda each: (-votes[each], -round(soon[each], 9), each))

    report = evaluate_last_sessions(log_of(columns(hits)), settings, ["neighbours", "popular"], held_out)
    for result in (result.plainly() for result in report.results):
        n, cases = result["n"], []
        for user, theirs in later.items():
            truth = {cluster_of[hit.page] for hit in theirs if hit.page in cluster_of} - set(sequences.get(user, ()))
            if truth and len(clusters := recommended(user, result["method"])) >= n:
                cases.append((len(truth & set(clusters[:n])) / n, len(truth & set(clusters[:n])) / len(truth)))
        precision, recall = map(fmean, zip(*cases))
        assert result["users"] == len(cases) > 10
        assert [result["precision"], result["recall"]] == pytest.approx([precision, recall])
        assert result["f1"] == pytest.approx(2 * precision * recall / (precision + recall))


def test_with_no_user_answered_there_is_no_figure(log_of):
    report = evaluate_last_sessions(log_of(progressions(40)), Settings(min_clusters=99), METHODS, sessions=2)
    assert report.results[0].plainly().items() >= {"users": 0, "precision": None, "f1_interval": None}.items()
    with pytest.raises(PagetrailError, match="No user has more than 20 hits"):
        evaluate_last_sessions(log_of(columns(visits("u", "/a", "/b"))), Settings(), METHODS, sessions=2)
