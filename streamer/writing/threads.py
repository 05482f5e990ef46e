"""How the pipeline's threads share the processor."""

import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

Piece = TypeVar("Piece")

_ITEMS_A_PIECE, _ITEMS_WHILE_BUSY = 1000, 150
_PAUSE_A_SECOND = 4
_BUSY_FOR_SECONDS = 0.1


def overlapped(work: Callable[[Piece], object], pieces: Sequence[Piece]) -> None:
    """Compute one piece while Redis applies another. If one fails, the rest are not begun."""
    if len(pieces) > 1:
        with ThreadPoolExecutor(2) as threads:
            list(threads.map(work, pieces))
    else:
        list(map(work, pieces))


class Precedence:
    """Lets new hits go first. Other work pauses in proportion to the time that they took meanwhile.

    So it has the processor to itself when no hits come, and a fifth of the time when they never stop.
    """

    def __init__(self) -> None:
        self._seconds, self._began, self._ended = 0.0, 0.0, 0.0

    @contextmanager
    def urgent(self) -> Iterator[None]:
        self._began = time.monotonic()
        try:
            yield
        finally:
            self._ended = time.monotonic()
            self._seconds += self._ended - self._began

    @property
    def is_busy(self) -> bool:
        return self._began > self._ended or time.monotonic() - self._ended < _BUSY_FOR_SECONDS

    def pieces(self, items: list[Piece]) -> Iterator[list[Piece]]:
        """Of work that can wait."""
        done = 0
        while piece := items[done : done + (_ITEMS_WHILE_BUSY if self.is_busy else _ITEMS_A_PIECE)]:
            done, before = done + len(piece), self._urgent_seconds()
            yield piece
            time.sleep(_PAUSE_A_SECOND * max(self._urgent_seconds() - before, 0))

    def _urgent_seconds(self) -> float:
        return self._seconds + (time.monotonic() - self._began if self._began > self._ended else 0)
