from collections import Counter
from random import Random

import numpy as np
import pytest

from pagetrail.core.buckets import age_hours, bucket_of, widened
from pagetrail.core.counts import NO_COUNTS, Counts, counts_of, joined
from pagetrail.core.ranking.nearness import KEPT, within
from pagetrail.core.ranking.signals import HALF_LIVES_HOURS, LiveCounts, LiveSignals
from tests.sites import START_MS, lists_of, rows_of

HOUR_MS = 3_600_000


def test_a_few_fresh_views_beat_many_old_ones():
    views = counts_of(np.array([1, 2]), np.array([100, 20]), bucket=bucket_of(START_MS - np.array([500, 0]) * HOUR_MS))
    totals = counts_of(np.array([1, 2]), 20)
    signals = LiveSignals(LiveCounts(totals, totals, widened(views, START_MS), NO_COUNTS, START_MS))
    found = signals.leaders("trending", rows_of([[0, 1]]))(rows_of([[]]), 2, np.zeros(1, int), np.zeros(1, int))
    assert signals.ids[found.page].tolist() == [2, 1]


@pytest.mark.parametrize("hours_later", [0, 1, 5, 30, 200, 2000])
def test_a_count_can_be_taken_back_after_its_bucket_has_widened(hours_later):
    view = counts_of(np.array([1]), 1, bucket=bucket_of(np.array([START_MS + 4_000_000])))
    folded = widened(view, START_MS + hours_later * HOUR_MS)
    assert len(widened(joined([folded, view.negated()]), START_MS + 2 * hours_later * HOUR_MS).n) == 0


def assert_row_is_the_strongest(table, row, weights):
    """`weights` has a Counter of pages for each half-life."""
    shares = {page: [each[page] / (each.total() + 2) for each in weights] for page in weights[0]}
    entries = slice(*table.starts[row : row + 2])
    strongest = sorted((mean for each in shares.values() if (mean := np.mean(each)) >= 2e-4), reverse=True)[:KEPT]
    assert table.strength[entries] == pytest.approx(strongest, rel=1e-5)
    assert table.shares[entries].ravel() == pytest.approx(
        [x for page in table.page[entries] for x in shares[page]], abs=1e-6
    )


@pytest.mark.parametrize("direction", ["after", "either"])
@pytest.mark.parametrize("seed", range(3))
def test_steps_are_the_strongest_by_decayed_share(seed, direction):
    random, pages = Random(seed), counts_of(np.arange(200), 1)
    rows = [
        (random.randrange(3), random.randrange(3, 200), START_MS // 600_000 - random.randrange(2000), 1)
        for _ in range(900)
    ]
    steps = widened(Counts(*np.array(rows).T.copy()), START_MS)
    table, _ = LiveSignals(LiveCounts(pages, pages, NO_COUNTS, steps, START_MS)).steps(direction, rows_of([]), None)
    moves = list(zip(steps.page, steps.other, steps.n, age_hours(steps.bucket, START_MS)))
    moves += [(target, source, *rest) for source, target, *rest in moves if direction == "either"]
    for page in range(8):
        weights = [Counter() for _ in HALF_LIVES_HOURS]
        for _, target, n, age in (move for move in moves if move[0] == page):
            for each, half_life in zip(weights, HALF_LIVES_HOURS):
                each[target] += n * 0.5 ** (age / half_life)
        assert_row_is_the_strongest(table, page, weights)


@pytest.mark.parametrize(("before", "after"), [(0, 1), (3, 3), (0, 4)])
def test_the_pages_around_each_place_share_one_vote_by_closeness(before, after):
    random = Random(before + after)
    runs = rows_of([random.choices(range(-1, 30), k=random.randrange(9)) for _ in range(200)])
    decay = np.array([[random.random(), 1] for _ in runs.values], np.float32)
    table, weights = within(runs, decay, before, after, np.arange(30)), [[Counter(), Counter()] for _ in range(31)]
    for first, run in zip(runs.starts, lists_of(runs)):
        for place, page in enumerate(run):
            around = [other for other in range(len(run)) if other != place and -before <= other - place <= after]
            for other in (other for other in around if run[other] not in (-1, page)):
                for each, weight in zip(weights[page], decay[first + other].tolist()):
                    each[run[other]] += weight / abs(other - place) ** 0.5 / len(around)
    for page in range(30):
        assert_row_is_the_strongest(table, page, weights[page])
