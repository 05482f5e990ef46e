"""The untuned blend against VSTAN and EASE, each at its best setting for each figure, chosen on the test itself."""

from itertools import product

import numpy as np

from batch.evaluation.all_but_one import AllButOne
from batch.evaluation.measures import rank_of
from batch.evaluation.next_page import LENGTH, NextPage
from batch.regression import ease
from batch.snapshot import baskets_of
from benchmarks.peers import vstan
from benchmarks.sites import log_of, whole_file
from pagetrail.settings import Settings

SITES = "deskdrop", "oulad-aaa", "oulad-eee"
VSTANS = [
    vstan.Vstan(500, 1500, position_decay=decay, days_decay=days, distance_decay=4.0, shared_decay=2 * decay, idf=idf)
    for decay, days, idf in product((2.0, 8.0), (1.0, 10.0), (0.0, 1.0))
]
RIDGES = 10.0, 100.0, 1000.0
MOST_QUERIES = 3000


def print_rivals(data):
    if not data:
        raise SystemExit("This part needs a data folder.")
    _all_but_one(*(log_of(whole_file(data / f"msweb-{part}.csv.gz")) for part in ("train", "test")))
    logs = {site: log_of(whole_file(data / f"{site}.csv.gz")) for site in SITES}
    for exclude in "user", "session":
        print(f"\nnext-page with exclude = {exclude}: hit rate / MRR at {LENGTH}")
        for site, log in logs.items():
            queries, figures = _next_page(log, Settings(exclude=exclude))
            print(
                f"  {site:<10}{queries:>6,} queries",
                *(f"  {name} {hits:.3f} / {mrr:.3f}" for name, (hits, mrr) in figures.items()),
                flush=True,
            )


def _next_page(log, settings):
    protocol = NextPage(log, settings, MOST_QUERIES, seed=0)
    protocol.run(["blend", "trending"], lambda share: None)
    replay, hits, sessions = protocol.replay, protocol.asked_at, log.sessions
    moments, index = replay.moments(sessions.time[hits]), vstan.index_of(log, replay)
    session_begin = sessions.starts[index.session[hits]]
    left_out_from = session_begin if settings.exclude == "session" else sessions.by_user.starts[log.user[hits]]

    def listed(query, scores):
        """Under the blend's rules on what is shown. Ties go to what is trending."""
        scores[protocol.lists["trending"][query]] += 1e-200 * np.arange(LENGTH, 0, -1)
        scores[replay.opens > moments[query]] = scores[sessions.page[left_out_from[query] : hits[query] + 1]] = -np.inf
        best = np.argsort(-scores)[:LENGTH]
        return np.where(np.isfinite(scores[best]), best, -1)

    def by_vstan(each):
        return [listed(query, vstan.scores(index, each, hit, moments[query])) for query, hit in enumerate(hits)]

    def by_ease(ridge):
        for known, queries in protocol.rounds():
            weights = ease(baskets_of(known.sessions, "session")[1], len(log.texts), ridge)
            for query in queries:
                yield listed(
                    query, weights[np.unique(sessions.page[session_begin[query] : hits[query] + 1])].sum(axis=0)
                )

    def measured(lists):
        rank = rank_of(protocol.targets, np.array(list(lists)), np.full(len(hits), LENGTH))
        return np.mean(rank < LENGTH), np.mean(1 / (rank + 1))

    rivals = {"VSTAN": map(by_vstan, VSTANS), "EASE": map(by_ease, RIDGES)}
    figures = {method: measured(lists) for method, lists in protocol.lists.items()}
    return len(hits), figures | {name: np.max(list(map(measured, runs)), axis=0) for name, runs in rivals.items()}


def _all_but_one(train, test):
    protocol = AllButOne(train, test, Settings(), "each", seed=0)
    ours = next(result.plainly() for result in protocol.report(["blend"]).results if result.n == LENGTH)
    cases, pages = protocol.cases, len(train.texts)
    items = train.numbers.find(cases.baskets.values) % (pages + 1)
    observed = np.zeros((cases.baskets.height, pages + 1))
    observed[cases.baskets.owners, items] = 1
    observed, each_case, hidden = observed[cases.basket, :pages], np.arange(len(cases.basket)), items[cases.hidden]
    observed[each_case[hidden < pages], hidden[hidden < pages]] = 0

    def measured(ridge):
        scores = np.where(observed, -np.inf, observed @ ease(baskets_of(train.sessions, "session")[1], pages, ridge))
        rank = rank_of(hidden, np.argsort(-scores, axis=1), np.full(len(hidden), pages))
        return np.average(rank < LENGTH, weights=cases.weight), 100 * np.average(2 ** (-rank / 5), weights=cases.weight)

    print(f"\nall-but-one on msweb, hiding each: recall at {LENGTH} / rank score")
    theirs = "{:.4f} / {:.2f}".format(*np.max(list(map(measured, RIDGES)), axis=0))
    print(f"  blend {ours['recall']:.4f} / {ours['rank_score']:.2f}   EASE {theirs}", flush=True)
