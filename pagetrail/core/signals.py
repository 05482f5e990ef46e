"""Live signals: what is trending, and where people go next. Counts decay here, as of the site's newest hit."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from pagetrail.core.arrays import NO_INTS, Floats, IdIndex, Ints, Rows, grouped, kernel, stacked
from pagetrail.core.buckets import age_hours
from pagetrail.core.counts import Counts, first_rows

# News lives for hours and a course's pages for weeks, so several half-lives have a say.
HALF_LIVES_HOURS = (2.0, 24.0, 168.0)
STEPS_KEPT = 40
# Counts as if this many more visitors had gone elsewhere, so that one lone step is no certainty.
_UNSEEN = 2.0


class Trending(NamedTuple):
    page: Ints
    share: Floats
    """Of recent views."""


class NextSteps(NamedTuple):
    source: Ints
    targets: Rows
    """For each source, the ids of the pages that most often came next."""
    chance: Floats
    """For each target."""


def _shares(counts: Counts, group: Ints, newest_ms: int) -> Floats:
    """Each row's decayed share of its group, averaged over the half-lives."""
    ages = age_hours(counts.bucket, newest_ms)
    shares = np.zeros(len(ages))
    for half_life in HALF_LIVES_HOURS:
        weights = counts.n * np.exp2(-ages / half_life)
        shares += weights / (np.bincount(group, weights) + _UNSEEN)[group]
    return shares / len(HALF_LIVES_HOURS)


def trending(views: Counts, newest_ms: int) -> Trending:
    pages = IdIndex(views.page)
    shares = _shares(views, np.zeros_like(views.page), newest_ms)
    return Trending(pages.ids, np.bincount(pages.codes, shares).astype(float))


def next_steps(parts: Iterable[Counts], newest_ms: int) -> NextSteps:
    """From parts of the table of steps, each of which holds all the rows of its sources."""
    found = [_next_steps(part, newest_ms) for part in parts]
    return NextSteps(
        np.concatenate([NO_INTS, *(part.source for part in found)]),
        stacked([part.targets for part in found]),
        np.concatenate([np.empty(0), *(part.chance for part in found)]),
    )


def _next_steps(steps: Counts, newest_ms: int) -> NextSteps:
    sources = IdIndex(steps.page)
    timeless = steps._replace(bucket=np.zeros_like(steps.bucket))
    chance = np.bincount(first_rows(timeless), _shares(steps, sources.codes, newest_ms)).astype(float)
    rows = np.flatnonzero(chance > 0)
    by_source = grouped(sources.codes[rows], len(sources.ids)).through(rows)
    _move_strongest_first(by_source, chance, steps.other, STEPS_KEPT)
    begin = by_source.starts[:-1]
    kept = by_source.cut(begin, np.minimum(begin + STEPS_KEPT, by_source.starts[1:]))
    return NextSteps(sources.ids, kept.through(steps.other), chance[kept.values])


@kernel
def _move_strongest_first(rows: Rows, strength: Floats, tie_break: Ints, limit: int) -> None:
    """An insertion sort that orders only the first `limit` of each row, and spoils the rest."""
    values = rows.values
    for row in range(len(rows.starts) - 1):
        begin = rows.starts[row]
        for position in range(begin + 1, rows.starts[row + 1]):
            entry, place = values[position], min(position, begin + limit)
            while place > begin:
                rival = values[place - 1]
                if (strength[rival], tie_break[rival]) > (strength[entry], tie_break[entry]):
                    break
                values[place] = rival
                place -= 1
            values[place] = entry
