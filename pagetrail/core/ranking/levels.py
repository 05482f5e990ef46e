"""The ranker at a level of categories. To it, each category is a page."""

import numpy as np

from pagetrail.core.arrays import starts_of
from pagetrail.core.categories import NO_CATEGORIES, PAGE_LEVEL, depth_of
from pagetrail.core.counts import NO_COUNTS, counts_of
from pagetrail.core.ranking.model import Level, Model
from pagetrail.core.ranking.public import Public
from pagetrail.core.ranking.ranker import Ranker
from pagetrail.core.ranking.signals import LiveCounts, LiveSignals
from pagetrail.core.ranking.visits import Histories
from pagetrail.core.recommendation import Method
from pagetrail.errors import BadRequest

LEVEL_METHODS: tuple[Method, ...] = ("blend", "rules", "trending", "popular")


def level_named(model: Model, name: str) -> Level | None:
    """None for pages."""
    if not model.id and name != PAGE_LEVEL:
        raise BadRequest("The site has no model yet. Run `pagetrail batch` first.")
    if not (depth := depth_of(name, [level.name for level in model.levels])):
        return None
    if not (level := model.levels[depth - 1]).categories:
        raise BadRequest(
            f"No page has a {level.name} in this model. {NO_CATEGORIES} In Redis, they count from the next job."
        )
    return level


def check_method(method: str) -> None:
    if method not in LEVEL_METHODS:
        raise BadRequest(f"{method} works on pages only. For categories, choose from {', '.join(LEVEL_METHODS)}.")


class LevelRanker(Ranker):
    """A category may be shown if one of its pages may, so that a private page's name does not get out as one."""

    def __init__(self, level: Level, of_pages: Ranker) -> None:
        self._level, ids, live = level, level.model.pages, of_pages.signals
        assert isinstance(live, LiveSignals)
        shown, views = np.setdiff1d(level.category_of(of_pages.public.ids), -1), live.counts.views
        names, held = [level.categories[each] for each in shown], counts_of(ids, level.model.page_baskets)
        public = Public(ids[shown], names, [tuple(name.split(" > ")) for name in names])
        views = views._replace(page=np.append(ids, 0)[level.category_of(views.page)])
        signals = LiveSignals(LiveCounts(held, held, views, NO_COUNTS, live.counts.newest_ms))
        super().__init__(level.model, public, signals, of_pages.settings)

    def in_categories(self, histories: Histories) -> Histories:
        """Pages that have none are left out."""
        category, end = self._level.category_of(histories.pages.values), histories.pages.starts[1:]
        before, kept = starts_of(category >= 0), histories.pages._replace(values=category).only(category >= 0)
        in_session = before[end] - before[end - histories.in_session]
        return histories._replace(pages=kept.through(self.model.pages), in_session=in_session)
