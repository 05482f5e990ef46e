"""Crawlers that pass as browsers, found by what they do.

The verdict is a function of the timeline alone. So it does not depend on the order of arrival, and the hit that gives
a crawler away takes back all that its earlier hits had counted.
"""

import numpy as np

from pagetrail.core.addresses import fingerprint_in
from pagetrail.core.arrays import Ints, kernel
from pagetrail.core.hits import Hits
from pagetrail.core.timelines import BY_ADDRESS, DAY_MS, ON_ROBOTS_FILE, Timelines
from pagetrail.core.urls import is_robots_file

SIGNS = ("", "robots.txt", "burst", "volume", "clockwork")
_ROBOTS, _BURST, _VOLUME, _CLOCKWORK = range(1, 5)

_BURST_PAGES, _BURST_MS = 100, 600_000
_PAGES_A_DAY = 400
_EVEN_PAUSES = 50
_EVEN_WITHIN_MS = 1000  # Logs have whole seconds.
_RELOAD_MS = 10_000


def marked_statuses(hits: Hits) -> Ints:
    """The hits' statuses as timelines hold them, with what `signs` needs to know of their users and pages."""
    by_address = np.array(list(map(bool, map(fingerprint_in, hits.users))), bool)
    on_robots_file = np.array(list(map(is_robots_file, hits.pages)), bool)
    marks: Ints = BY_ADDRESS * by_address[hits.user] | ON_ROBOTS_FILE * on_robots_file[hits.page]
    return hits.status | marks


def signs(timelines: Timelines, trust_user_ids: bool) -> Ints:
    """For each user a position in SIGNS, which is 0 for a person."""
    found, moves = np.zeros(len(timelines.starts) - 1, np.int64), np.empty_like(timelines.time)
    _find_signs(timelines, trust_user_ids, moves, found)
    return found


@kernel
def _find_signs(timelines: Timelines, trust_user_ids: bool, moves: Ints, found: Ints) -> None:
    """Only moves to another page count as speed, since a viewer fetches one PDF in many pieces."""
    time, page, status = timelines.time, timelines.page, timelines.status
    for user in range(len(found)):
        first, end = timelines.starts[user], timelines.starts[user + 1]
        if first == end or (trust_user_ids and not status[first] & BY_ADDRESS):
            continue
        moved = even = last_pause = 0
        for hit in range(first, end):
            pause = time[hit] - time[max(hit - 1, first)]
            is_move = hit == first or page[hit] != page[hit - 1]
            if is_move:
                moves[moved] = time[hit]
                moved += 1
            if hit == first or not (is_move or pause >= _RELOAD_MS):
                even = 0
            else:
                even = even + 1 if abs(pause - last_pause) <= _EVEN_WITHIN_MS else 1
            last_pause = pause
            if status[hit] & ON_ROBOTS_FILE:
                found[user] = _ROBOTS
            elif moved >= _BURST_PAGES and moves[moved - 1] - moves[moved - _BURST_PAGES] <= _BURST_MS:
                found[user] = _BURST
            elif moved >= _PAGES_A_DAY and moves[moved - 1] - moves[moved - _PAGES_A_DAY] <= DAY_MS:
                found[user] = _VOLUME
            elif even >= _EVEN_PAUSES:
                found[user] = _CLOCKWORK
            if found[user]:
                break
