"""Which pages a report may name, and names for sets of pages."""

import re
from collections import Counter
from collections.abc import Sequence
from zlib import crc32

import numpy as np

from pagetrail.core.arrays import Ints, Mask
from pagetrail.core.privacy import RANDOM_SEGMENT_FACTOR, Privacy
from pagetrail.settings import Settings

FEWEST_VISITORS = 3
_WORD = re.compile(r"[^\W\d_]{2,}")
_FILLERS = frozenset(
    re.findall(r"\w+", "an and at by for from how in is of on the to with aspx htm html index php www")
)
_TELLING_END = re.compile(r"/.*/([^\W\d_][^/?]*[-_][^/?]*?)(\.\w{3,4})?")
_MOST_WORDS, _OF_ITS_PAGES, _OF_ALL_SETS = 3, 0.6, 0.3


def may_be_named(texts: Sequence[str], visitors: Ints, settings: Settings) -> Mask:
    """A page that few have seen may be one person's own, with their id in it. A private one needs far more."""
    fewest = max(settings.min_visitors, FEWEST_VISITORS)
    privacy, may = Privacy.of(settings.private_pages, fewest), visitors >= fewest
    few = np.flatnonzero(may & (visitors < RANDOM_SEGMENT_FACTOR * fewest))
    may[few] = visitors[few] >= [privacy.visitors_needed(texts[page]) for page in few.tolist()]
    may &= np.array(texts, object).astype(bool)
    return may


def naming_terms(settings: Settings) -> int:
    """Changes with the settings that decide what may be named."""
    return crc32(repr((settings.min_visitors, settings.private_pages)).encode())


def names_of(sets: Sequence[Sequence[str]], sizes: Sequence[int]) -> list[str]:
    """From the titles or paths of each set's most visited pages: the words that set it apart, or else its first pages.

    >>> names_of([["/docs/chess/rules", "/docs/chess/openings"], ["Prices", "Trial", "Sales"], ["/docs/go"]], [2, 9, 1])
    ['chess', 'Prices · Trial +7', '/docs/go']
    """
    sets_with = Counter(word for labels in sets for word in set(_WORD.findall(" ".join(labels).lower())))
    most = max(_OF_ALL_SETS * len(sets), 1)
    words = ([word for word in _shared_words(labels) if sets_with[word.lower()] <= most] for labels in sets)
    names = [" ".join(own[:_MOST_WORDS]) for own in words]
    for spelt in _briefly, str:
        times = Counter(names)
        names = [
            name if name and times[name] == 1 else _by_pages(list(map(spelt, labels)), size)
            for name, labels, size in zip(names, sets, sizes)
        ]
    return names


def _shared_words(labels: Sequence[str]) -> list[str]:
    pages_with = Counter(word for label in labels for word in set(_WORD.findall(label.lower())) - _FILLERS)
    spelt = {word.lower(): word for word in _WORD.findall(labels[0])}
    return [word for key, word in spelt.items() if pages_with[key] >= max(_OF_ITS_PAGES * len(labels), 2)]


def _by_pages(labels: Sequence[str], size: int) -> str:
    shown = labels[: 2 if len("".join(labels[:2])) <= 40 else 1]
    return " · ".join(shown) + (f" +{size - len(shown)}" if size > len(shown) else "")


def _briefly(label: str) -> str:
    """
    >>> [_briefly(label) for label in ("/blog/2015/ssl-latency.html", "/quiz/12", "/")]
    ['ssl-latency', '/quiz/12', 'Home']
    """
    return found[1] if (found := _TELLING_END.fullmatch(label)) else "Home" if label == "/" else label
