from dataclasses import replace

import numpy as np
import pytest

from batch.evaluation.last_sessions import hold_out
from batch.pauses import suggest
from batch.tuning import tune
from benchmarks.sites import log_of, progressions
from pagetrail.settings import Settings


def test_poor_settings_are_mended_and_the_search_never_sees_the_sessions_that_show_the_gain():
    log, poor = log_of(progressions(200)), Settings(min_share=1, max_neighbours=80)
    tuned = tune(log, poor, 0, lambda name: None)
    assert tuned.found["min_share"] < 1
    assert tuned.gain.interval[0] > 0.1

    train, sessions = hold_out(log, 2).train, log.sessions
    is_held_out = (
        np.arange(len(log.user)) - sessions.by_user.starts[log.user] >= train.sessions.by_user.lengths[log.user]
    )
    scrambled = np.where(is_held_out, np.random.default_rng(0).permutation(sessions.page), sessions.page)
    other = tune(replace(log, sessions=sessions._replace(page=scrambled)), poor, 0, lambda name: None)
    assert other.found == tuned.found
    assert other.gain.value < tuned.gain.value


def pauses(*hills, tick_ms=1):
    random = np.random.default_rng(0)
    seconds = np.concatenate([random.lognormal(np.log(usual), spread, count) for usual, spread, count in hills])
    times = np.cumsum(random.permutation(seconds)) * 1000
    return np.diff((times // tick_ms).astype(np.int64) * tick_ms)


@pytest.mark.parametrize("tick_ms", [1, 1000])
def test_limits_are_suggested_in_the_valleys_between_kinds_of_pause(tick_ms):
    long_reads = pauses((1.5, 0.6, 20_000), (200, 1.2, 40_000), (100_000, 1.0, 20_000), tick_ms=tick_ms)
    debounce, gap = suggest(long_reads, Settings())
    assert 5 <= debounce.suggested <= 10
    assert 90 <= gap.suggested <= 180


@pytest.mark.parametrize("tick_ms", [1, 1000])
def test_with_no_valley_or_too_few_pauses_the_settings_stay(tick_ms):
    for each, why in (
        (pauses((20, 1.5, 50_000), tick_ms=tick_ms), "no valley"),
        (pauses((1, 1, 50), (1e5, 1, 50)), "too few"),
    ):
        suggestions = suggest(each, Settings(gap_minutes=7))
        assert [suggestion.suggested for suggestion in suggestions] == [3, 7]
        assert all(why in suggestion.because for suggestion in suggestions)
