"""Which pages may be shown, so that one person's page never becomes another's recommendation."""

import re
from collections.abc import Sequence
from functools import lru_cache

from pagetrail.core.urls import leads_away, paths_pattern

USUAL_PRIVATE_PAGES = (
    *("/admin", "/administrator", "/wp-admin", "/wp-login"),
    *("/account", "/accounts", "/my-account", "/myaccount", "/profile", "/settings"),
    *("/login", "/log-in", "/logout", "/log-out", "/signin", "/sign-in", "/signout", "/sign-out"),
    *("/signup", "/sign-up", "/register", "/auth", "/oauth", "/user/login", "/users/sign_in"),
    *("/password", "/password-reset", "/reset", "/reset-password", "/forgot-password", "/unsubscribe"),
    *("/cart", "/basket", "/checkout", "/order", "/orders"),
    *("/users/password", "/?route=account", "/?route=checkout"),
    *("/search", "/?s=*"),
)
RANDOM_SEGMENT_FACTOR = 10

# What may stand before a private path: a host and a language.
_LEAD = r"(?:[^/]*(?:/[a-z]{2}(?:[-_][a-z]{2,4})?)?(?=/))?"
_LONG_RUN = re.compile(r"[\w-]{16,}", re.ASCII)
_PLAINLY_RANDOM = re.compile(r"[0-9a-f]{16}|[0-9a-f-]{36}|[a-z0-9]{28}", re.IGNORECASE)
_CHANGE_OF_KIND = re.compile(r"[a-z](?=[A-Z0-9])|[A-Z](?=[0-9])|[0-9](?=[A-Za-z])")


def looks_random(page: str) -> bool:
    """Whether a page has a segment like a token's.

    >>> looks_random("/share/x7Kq9ZpL2mVt8RbN"), looks_random("/blog/how-we-moved-to-python-3-11")
    (True, False)
    """
    return any(
        _PLAINLY_RANDOM.search(run) or 4 * len(_CHANGE_OF_KIND.findall(run)) >= len(run)
        for run in _LONG_RUN.findall(page)
    )


class Privacy:
    def __init__(self, private_pages: Sequence[str], min_visitors: int) -> None:
        self._private = re.compile(_LEAD + paths_pattern(private_pages), re.I | re.S)
        self._min_visitors = min_visitors

    @classmethod
    @lru_cache(maxsize=8)
    def of(cls, private_pages: tuple[str, ...], min_visitors: int) -> "Privacy":
        return cls(private_pages, min_visitors)

    def visitors_needed(self, page: str) -> float:
        """How many different users must have seen a page before it is shown.

        >>> privacy = Privacy(["/cart"], min_visitors=3)
        >>> [privacy.visitors_needed(page) for page in ("/cartography", "/de/cart/7", "/f/0123456789abcdef")]
        [3, inf, 30]
        """
        routed = re.sub(r"^/?(?:index\.php/?)?", "/", page)
        if self._private.match(page) or self._private.match(routed) or leads_away(page):
            return float("inf")
        return self._min_visitors * (RANDOM_SEGMENT_FACTOR if looks_random(page) else 1)
