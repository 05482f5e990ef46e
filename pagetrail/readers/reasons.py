"""Why a line or a message is no hit. Counters have the names of these kinds, so they must stay."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from pagetrail.core.addresses import without_addresses
from pagetrail.core.fields import MAX_MESSAGE_BYTES
from pagetrail.core.urls import redacted

SKIPS = {
    "blank": "blank line",
    "header": "header or comment",
    "continued": "rest of a quoted cell",
    "other_event": "another type of event",
    "method": "not a GET request",
    "asset": "image, script, style, font or download",
    "feed": "feed or sitemap",
    "health_check": "health check",
    "redirect": "redirect",
    "crawler": "crawler, by its user agent",
    "other_host": "another host",
    "excluded": "excluded page",
}
"""These were understood, and are no page view."""
_ADVICE = {
    "other_event": "Name the types that are page views in page_events.",
    "other_host": "Check hosts.",
    "excluded": "Check include_pages and exclude_pages.",
}
_OF_THE_TRACKER = {"privacy_signal": "Global Privacy Control", "one_address": "too many from one address"}

# The first that fits the text of a fault is its kind.
_FAULTS = {
    "too_long": r"longer than .*",
    "empty": r"the message is empty",
    "not_json": r"not (valid JSON|a JSON object).*",
    "binary": r"binary.*",
    "format": r"(fits no|does not fit|\d+ cells) .*",
    "secret": r"user .*address_secret.*",
    "user": r"user .*",
    "page": r"page .*",
    "time_ahead": r"time .* in the future",
    "time": r"time .*",
    "status": r"status .*",
}


class Reason(NamedTuple):
    kind: str
    text: str = ""
    """For a skip, the value that decided it."""

    @property
    def is_fault(self) -> bool:
        return self.kind not in SKIPS


def in_words(kind: str) -> str:
    return SKIPS.get(kind) or _OF_THE_TRACKER.get(kind) or f"unreadable ({kind.replace('_', ' ')})"


def advice_on(dropped: Mapping[str, int]) -> str:
    """For when nothing is a hit.

    >>> advice_on({"other_host": 5, "time": 1})
    'Most are skipped: another host. Check hosts.'
    """
    kind = max(dropped, key=dropped.__getitem__)
    if kind not in SKIPS:
        return "Set mapping or log_format."
    return f"Most are skipped: {SKIPS[kind]}. {_ADVICE.get(kind, '')}".strip()


def kind_of(text: str) -> str:
    """
    >>> kind_of("page is longer than 2048 bytes")
    'page'
    """
    return next((kind for kind, pattern in _FAULTS.items() if re.fullmatch(pattern, text, re.DOTALL)), "other")


def harmless(text: str) -> str:
    """A line or a reason, as it may be shown or stored: without addresses and credentials."""
    return without_addresses(redacted(text))


def fault(cause: object) -> Reason:
    return Reason(kind_of(str(cause)), str(cause))


BLANK, HEADER, CONTINUED = Reason("blank"), Reason("header"), Reason("continued")
TOO_LONG = fault(f"longer than {MAX_MESSAGE_BYTES} bytes")
