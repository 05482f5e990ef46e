"""Pages at a coarser level, such as theme, subtheme or topic (Jorge, Alves and Azevedo)."""

import re
from collections.abc import Mapping, Sequence

from pagetrail.core.urls import paths_pattern
from pagetrail.errors import BadRequest

PAGE_LEVEL = "page"
ARROW = "=>"
NO_CATEGORIES = "Give pages categories with the setting `categories`, or in the catalogue."

Category = tuple[str, ...]
"""From general to specific. A level that is not known is empty."""


def parse_rule(rule: str) -> tuple[re.Pattern[str], list[str]]:
    path, _, category = map(str.strip, rule.rpartition(ARROW))
    if not path or not category:
        raise ValueError(f"{rule}: expected PATH {ARROW} THEME > SUBTHEME")
    pattern, levels = re.compile(paths_pattern([path]), re.I | re.S), [each.strip() for each in category.split(">")]
    try:
        for level in levels:
            pattern.sub(level, "")
    except (re.error, IndexError) as error:
        raise ValueError(f"{rule}: {error}") from None
    return pattern, levels


class Categories:
    r"""The catalogue's category for a page, or else that of the first rule that matches.

    >>> categories = Categories(["/docs/api => reference", r"/*/* => \1 > \2"], {"/docs/faq": ("help",)})
    >>> [categories.of(page) for page in ("/docs/api/v2", "/blog/v1.2/launch", "/docs/faq", "/about")]
    [('reference',), ('blog', 'v1.2'), ('help',), ()]
    """

    def __init__(self, rules: Sequence[str], catalogued: Mapping[str, Category]) -> None:
        self._rules, self.catalogued = list(map(parse_rule, rules)), catalogued

    def of(self, page: str) -> Category:
        if page in self.catalogued:
            return self.catalogued[page]
        for pattern, levels in self._rules:
            if match := pattern.match(page):
                return tuple(match.expand(level) if "\\" in level else level for level in levels)
        return ()


def name_at(category: Category, depth: int) -> str:
    """Empty if it does not go that deep. Two subthemes of the same name stay apart, since each has its theme's too.

    >>> [name_at(("News", "Sport"), depth) for depth in (1, 2, 3)]
    ['News', 'News > Sport', '']
    """
    return " > ".join(filter(None, category[:depth])) if any(category[depth - 1 : depth]) else ""


def is_within(category: Category, name: str) -> bool:
    """A name is that of any level, or of several in a row.

    >>> [is_within(("News", "Sport", "Golf"), name) for name in ("sport", "News > Sport", "News > Golf")]
    [True, True, False]
    """
    levels, wanted = ([part.strip().casefold() for part in parts] for parts in (category, name.split(">")))
    return any(levels[first : first + len(wanted)] == wanted for first in range(len(levels)))


def depth_of(level: str, levels: Sequence[str]) -> int:
    """Of a level that is given by name or by number. Pages have 0."""
    names = [PAGE_LEVEL, *levels]
    for depth, name in enumerate(names):
        if level.strip().casefold() in (name.casefold(), str(depth)):
            return depth
    raise BadRequest(f"{level!r} is not a level. Choose from {', '.join(names)}, or name others in `levels`.")
