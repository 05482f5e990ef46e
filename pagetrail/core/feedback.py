"""Counting what was shown and clicked, and splitting users between two methods."""

from collections import Counter
from collections.abc import Sequence
from hashlib import blake2b

from pagetrail.core.recommendation import Method

FEEDBACK_DAYS = 400
GROUPS = 128
"""An arm's users are counted in this many. That keeps no id, and gives the interval that counts by user would."""


def _draw(split: Sequence[Method], user: str) -> int:
    """Another pair of methods splits the users anew."""
    return int.from_bytes(blake2b(" ".join([*sorted(split), user]).encode(), digest_size=4).digest())


def method_for(split: Sequence[Method], user: str | None) -> Method:
    return sorted(split)[_draw(split, user) % 2] if split and user else "blend"


def counted(
    split: Sequence[Method], user: str | None, method: Method | None, shown: Sequence[str] | None, clicked: str | None
) -> Counter[str]:
    """A list is given by its entries' reasons. One whose method was asked for is no part of the split.

    >>> counted((), "u17", None, ["rules", "rules"], "rules")
    Counter({'blend rules shown': 2, 'blend rules clicks': 1})
    """
    used = method or method_for(split, user)
    counts = Counter(f"{used} {reason} shown" for reason in shown or ())
    counts[f"{used} {clicked} clicks"] = int(bool(clicked))
    if split and user and not method:
        group = f"{','.join(split)} {used} {_draw(split, user) // 2 % GROUPS}"
        counts[f"{group} lists"], counts[f"{group} clicks"] = int(shown is not None), int(bool(clicked))
    return +counts
