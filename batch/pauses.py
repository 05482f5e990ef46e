"""Where a site's own pauses between hits divide: bounces from reading, and reading from the time between visits.

On a logarithmic scale each kind of pause is a hill, so a good limit lies in the valley between two of them.
"""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d

from pagetrail.core.arrays import NO_INTS, Ints
from pagetrail.core.sessions import Cutting
from pagetrail.settings import Settings
from pagetrail.store.base import Store
from pagetrail.store.records import scan_timelines

_EDGES = np.linspace(-2, 8, 201)  # log10 of seconds
_SMOOTHING_BINS = 3
_FEWEST_PAUSES = 500
# A valley is at most this share of the lower of its two hills, and that hill at least this share of the highest.
_DEEPEST, _SMALLEST_HILL = 0.75, 0.02
_ROUND_VALUES = {
    "debounce_seconds": (1, (0.5, 1, 2, 3, 5, 8, 10)),
    "gap_minutes": (60, (5, 10, 15, 20, 30, 45, 60, 90, 120, 180, 240, 360)),
}


class Suggestion(NamedTuple):
    setting: str
    current: float
    suggested: float
    because: str


def read_pauses(store: Store, settings: Settings) -> Ints:
    """The milliseconds between each two views of one person, before de-bouncing."""
    pauses = [NO_INTS]
    for _, timelines in scan_timelines(store):
        is_person = Cutting.of(settings).crawler_signs(timelines) == 0
        views = timelines.only(timelines.is_view & np.repeat(is_person, timelines.lengths))
        pauses.append(np.diff(views.time)[np.diff(np.repeat(np.arange(len(is_person)), views.lengths)) == 0])
    return np.concatenate(pauses)


def suggest(pauses_ms: Ints, settings: Settings) -> list[Suggestion]:
    # Times in whole seconds would make hills of their own at 1, 2 and 3, so each pause is spread over its uncertainty.
    tick_ms, random = max(int(np.gcd.reduce(pauses_ms, initial=1000)), 1), np.random.default_rng(0)
    seconds = np.abs(pauses_ms + tick_ms * random.triangular(-1, 0, 1, len(pauses_ms))) / 1000
    density = gaussian_filter1d(np.histogram(seconds, 10**_EDGES)[0].astype(float), _SMOOTHING_BINS)
    hill = np.minimum(np.maximum.accumulate(density), np.maximum.accumulate(density[::-1])[::-1])
    suggestions = []
    for name, (unit, round_values) in _ROUND_VALUES.items():
        current, values = getattr(settings, name), np.array(round_values, float)
        bins = np.searchsorted(_EDGES, np.log10(values * unit)) - 1
        in_valley = (density[bins] < _DEEPEST * hill[bins]) & (hill[bins] >= _SMALLEST_HILL * density.max())
        if len(seconds) < _FEWEST_PAUSES:
            value, because = current, f"{len(seconds):,} pauses are too few to tell"
        elif not in_valley.any():
            value, because = current, f"the pauses have no valley from {values[0]:g} to {values[-1]:g}"
        else:
            # Where the floor of the valley is flat, the least change is best.
            floor = density[bins][in_valley].min()
            lowest = values[in_valley & (density[bins] <= 1.1 * floor + 0.01 * hill[bins])]
            value = float(lowest[np.argmin(np.abs(lowest - current))])
            because = f"pauses are rarest there, and {np.mean(pauses_ms < value * unit * 1000):.0%} are shorter"
        suggestions.append(Suggestion(name, current, value, because))
    return suggestions
