"""Compiling on a second core. Run as a program, this puts the ranker's kernels into Numba's cache."""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def ranker_compiled_ahead() -> Iterator[None]:
    """The demo needs those kernels last, and they are half of all. One that is not ready in time is compiled twice."""
    with subprocess.Popen([sys.executable, "-P", "-m", __name__], stderr=subprocess.DEVNULL) as ahead:
        try:
            yield
        finally:
            ahead.kill()


if __name__ == "__main__":
    from pagetrail.core.arrays import NO_INTS, stacked
    from pagetrail.core.ranking.model import NO_MODEL
    from pagetrail.core.ranking.neighbours import find_neighbours
    from pagetrail.core.recommendation import Request
    from pagetrail.settings import Settings
    from pagetrail.store.answers import recommend
    from pagetrail.store.live import LiveRanker
    from pagetrail.store.memory import MemoryStore

    find_neighbours(NO_MODEL.population, stacked([]), NO_INTS, 1, 0.0)
    recommend(store := MemoryStore(), LiveRanker(store, Settings()).view, Request(pages=["/"]), 0)
