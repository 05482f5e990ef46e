"""Computing one piece of work while Redis applies another."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Piece = TypeVar("Piece")


def overlapped(work: Callable[[Piece], None], pieces: Sequence[Piece]) -> None:
    """Do independent pieces in two threads. If one fails, the rest are not begun."""
    if len(pieces) == 1:
        work(pieces[0])
    else:
        with ThreadPoolExecutor(2) as threads:
            list(threads.map(work, pieces))
