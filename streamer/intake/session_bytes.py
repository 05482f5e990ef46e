"""The bytes of each session, which only a log can tell, since the store does not keep them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from pagetrail.core.arrays import Ints
from pagetrail.core.fields import FINE
from pagetrail.core.hits import Hits
from pagetrail.store.base import Store
from pagetrail.store.notes import read_notes


def with_bytes(
    sessions: Iterable[tuple[Any, ...]], responses: Sequence[tuple[Hits, Ints]], store: Store
) -> Iterator[tuple[Any, ...]]:
    """Sessions come by user, in order of time. A view that bounced belongs to the session that it led to."""
    views: dict[str, dict[tuple[int, str], int]] = defaultdict(dict)
    for hits, sizes in responses:
        notes = read_notes(store, hits.users)
        owners = [link.user if (link := notes[user].link) else user for user in hits.users]
        fine = np.flatnonzero((hits.status == FINE) & (hits.time >= store.state().floor_ms))
        for user, page, ms, size in zip(*(each[fine].tolist() for each in (hits.user, hits.page, hits.time, sizes))):
            theirs, view = views[owners[user]], (ms, hits.pages[page])
            theirs[view] = max(size, theirs.get(view, 0))

    last_user, left = None, list[tuple[tuple[int, str], int]]()
    for session in sessions:
        user, _, end, *_ = session
        if user != last_user:
            last_user, left = user, sorted(views.pop(user).items(), reverse=True)
        total = 0
        while left and left[-1][0][0] <= round(end * 1000):
            total += left.pop()[1]
        yield *session, total
