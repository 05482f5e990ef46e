from dataclasses import replace

import numpy as np
import pytest

from batch import fitting
from batch.evaluation.next_page import NextPage
from batch.fitting import fit_blend
from batch.regression import ease
from batch.replay import Replay
from benchmarks.sites import log_of
from pagetrail.core.ranking import blend
from pagetrail.core.ranking.model import NO_MODEL
from pagetrail.core.ranking.ranker import Ranker
from pagetrail.core.ranking.signals import LiveSignals
from pagetrail.settings import Settings
from streamer.synthetic.news import Shape, synthetic_hits
from tests.sites import START_MS, columns, rows_of, site_hits, visits

SETTINGS = Settings()


@pytest.fixture(scope="module")
def log():
    return log_of(synthetic_hits(Shape(hits=20_000, users=1500, pages=800, days=6)))


def test_a_fitted_blend_beats_its_usual_weights_and_every_method_alone(log, monkeypatch):
    def mrr(*methods):
        protocol = NextPage(log, SETTINGS, None, seed=0)
        protocol.run(methods, lambda share: None)
        return [result.plainly()["mrr"] for result in protocol.report().results]

    fitted, *alone = mrr("blend", "rules", "next-step", "trending", "popular")
    monkeypatch.setattr(fitting, "_FEWEST_EXAMPLES", 10**9)
    assert fitted > mrr("blend")[0] > max(alone)


def test_the_usual_weights_serve_until_there_is_enough_data():
    fit = fit_blend(log_of(columns(site_hits(200))), SETTINGS, blend.USUAL_WEIGHTS)
    assert fit.outcome == "usual"
    assert (fit.weights == blend.USUAL_WEIGHTS).all()


def test_a_fit_that_is_worse_on_the_newest_traffic_does_not_replace_the_old_one(log):
    first = fit_blend(log, SETTINGS, blend.USUAL_WEIGHTS)
    assert first.outcome == "fitted"
    # All but the newest hits become noise, from which nothing good can be learned.
    sessions, random = log.sessions, np.random.default_rng(0)
    is_newest = sessions.time > np.quantile(sessions.time, 0.95)
    noisy = replace(
        log, sessions=sessions._replace(page=np.where(is_newest, sessions.page, random.permutation(sessions.page)))
    )
    second = fit_blend(noisy, SETTINGS, first.weights)
    assert second.outcome == "kept"
    assert (second.weights[1:] == first.weights[1:]).all()
    assert fit_blend(log, SETTINGS, -first.weights).outcome == "fitted"


def test_a_replay_has_the_signals_that_were_live_at_each_moment(log):
    replay, moments = Replay(log, SETTINGS), np.array([3000, 9000, 9000, 17_000])
    every = np.tile(np.arange(len(log.texts)), (4, 1))
    pages, (steps, rows) = replay.of_pages(every, moments), replay.steps("either", rows_of(every.tolist()), moments)
    for case, moment in enumerate(moments):
        then = log.only(replay.place < moment)
        live, seen = LiveSignals(then.counts()), np.unique(then.sessions.page)
        assert pages[case, seen, :-1] == pytest.approx(live.of_pages(seen, None)[:, :-1], rel=0.25, abs=1e-3)
        assert (replay.opens <= moment).tolist() == np.isin(log.texts, then.public(SETTINGS)[0].texts).tolist()
        table, _ = live.steps("either", rows_of([]), None)
        for page in seen[:50]:
            ours, theirs = (
                slice(*each.starts[row : row + 2])
                for each, row in ((steps, rows[case * every.shape[1] + page]), (table, page))
            )
            expected = dict(zip(table.page[theirs], table.shares[theirs, -1]))
            assert dict(zip(steps.page[ours], steps.shares[ours, -1])) == pytest.approx(expected, rel=0.02)


def test_candidates_are_the_best_supported_pages_with_the_sums_of_their_signals(log):
    model = fitting.served_model(log, SETTINGS, {"blend"}, NO_MODEL)
    ranker, users = Ranker(model, log.public(SETTINGS)[0], LiveSignals(log.counts()), SETTINGS), np.arange(0, 1500, 50)
    starts = log.sessions.by_user.starts
    theirs = ranker.visits(log.histories(starts[users], starts[users + 1]))
    limits, neighbours = (
        ranker.limits(theirs),
        model.neighbours_of([log.users[user] for user in users], theirs.sequences),
    )
    found, sources = ranker.candidates(theirs, neighbours, limits, 40), ranker._sources(theirs, neighbours, limits, 40)
    weights = blend.stages(theirs.is_over, theirs.session.lengths) @ model.weights
    chances = blend.score(found, weights).chance
    for case in range(len(users)):
        support, signals = np.zeros(len(ranker.ids)), np.zeros((len(ranker.ids), blend.SIGNALS))
        for source, family, first in zip(sources, blend.FAMILIES, blend.LAYOUT.first_signal):
            for part in range(*source.starts[case : case + 2]):
                depth = 30 + limits.left_out.lengths[case] if len(source.because_of_part) else None
                for entry in range(source.begin[part], source.end[part])[:depth]:
                    page, width = source.table.page[entry], len(family.usual)
                    support[page] += family.say * source.weight[part] * source.table.strength[entry]
                    signals[page, first : first + width] += source.weight[part] * source.table.shares[entry, :width]
        support[limits.left_out.row(case)], chosen = 0, found.page[case, : found.length[case]]
        support *= ranker.shows(ranker.ids)
        assert sorted(support[chosen]) == pytest.approx(sorted(support)[-len(chosen) :], rel=1e-4)
        gathered, first_of_page = found.signals[case, :, : len(chosen)].T, blend.PAGE_SIGNALS.start
        assert gathered[:, :first_of_page] == pytest.approx(signals[chosen, :first_of_page], abs=1e-5)
        odds = np.exp(np.hstack([np.log(np.maximum(gathered, 0) + knee) for knee in (0.001, 0.03)]) @ weights[case])
        assert chances[case, : len(chosen)] == pytest.approx(odds / odds.sum(), rel=0.06)


def test_ease_is_a_ridge_regression_of_each_page_on_the_others():
    held = (np.random.default_rng(0).random((300, 6)) < 0.3).astype(float)
    weights = ease(rows_of([np.flatnonzero(row).tolist() for row in held]), 6, ridge=20)
    for page in range(6):
        others = np.delete(held, page, axis=1)
        expected = np.linalg.solve(others.T @ others + 20 * np.eye(5), others.T @ held[:, page])
        assert weights[:, page] == pytest.approx(np.insert(expected, page, 0))


def test_a_site_whose_recent_hits_are_all_revisits_keeps_its_weights():
    pages = [f"/{page}" for page in range(10)]
    hits = [
        hit for day in range(3) for n in range(25) for hit in visits(f"u{n}", *pages, start_ms=START_MS + day * 10**8)
    ]
    assert fit_blend(log_of(columns(hits)), SETTINGS, blend.USUAL_WEIGHTS).outcome == "usual"
