"""Computing one piece of work while Redis applies another."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Piece = TypeVar("Piece")


def overlapped(work: Callable[[Piece], None], pieces: Sequence[Piece], in_two: bool = True) -> None:
    """Do independent pieces in two threads. If one fails, the rest are not begun."""
    if in_two and len(pieces) > 1:
        with ThreadPoolExecutor(2) as threads:
            list(threads.map(work, pieces))
    else:
        list(map(work, pieces))
