from collections import Counter
from random import Random

import numpy as np
import pytest

from pagetrail.core.buckets import age_hours, bucket_of, widened
from pagetrail.core.counts import Counts, counts_of, joined
from pagetrail.core.signals import HALF_LIVES_HOURS, STEPS_KEPT, next_steps, trending
from tests.sites import START_MS

HOUR_MS = 3_600_000


def test_a_few_fresh_views_beat_many_old_ones():
    views = counts_of(np.array([1, 2]), np.array([100, 20]), bucket=bucket_of(START_MS - np.array([500, 0]) * HOUR_MS))
    found = trending(widened(views, START_MS), START_MS)
    assert found.page[np.argmax(found.share)] == 2


@pytest.mark.parametrize("hours_later", [0, 1, 5, 30, 200, 2000])
def test_a_count_can_be_taken_back_after_its_bucket_has_widened(hours_later):
    view = counts_of(np.array([1]), 1, bucket=bucket_of(np.array([START_MS + 4_000_000])))
    folded = widened(view, START_MS + hours_later * HOUR_MS)
    assert len(widened(joined([folded, view.negated()]), START_MS + 2 * hours_later * HOUR_MS).n) == 0


@pytest.mark.parametrize("seed", range(3))
def test_next_steps_are_the_strongest_by_decayed_share(seed):
    random = Random(seed)
    rows = [
        (random.randint(1, 3), random.randint(1, 90), START_MS // 600_000 - random.randrange(2000), 1)
        for _ in range(900)
    ]
    steps = widened(Counts(*np.array(rows).T.copy()), START_MS)
    found = next_steps([steps], START_MS)
    for row, source in enumerate(found.source):
        own, chance = steps.take(steps.page == source), Counter()
        for half_life in HALF_LIVES_HOURS:
            weights = [n * 0.5 ** (age / half_life) for n, age in zip(own.n, age_hours(own.bucket, START_MS))]
            for target, weight in zip(own.other.tolist(), weights):
                chance[target] += weight / (sum(weights) + 2) / len(HALF_LIVES_HOURS)
        entries = slice(*found.targets.starts[row : row + 2])
        assert found.chance[entries] == pytest.approx([each for _, each in chance.most_common(STEPS_KEPT)])
        assert found.chance[entries] == pytest.approx([chance[target] for target in found.targets.values[entries]])
