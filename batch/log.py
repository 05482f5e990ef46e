"""A site's kept hits in memory, from which any part can be taken and learned from as if it were the whole site."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from batch.clusters import similarity
from batch.learning import learn_clusters, learn_level, learn_model, untrained_levels
from batch.regression import together
from batch.snapshot import Pages, Pairs, Usage, Watch, baskets_of, newest_sessions, read_sessions, usage_of
from pagetrail import clock
from pagetrail.core.arrays import IdIndex, Ints, Mask, Rows, stacked
from pagetrail.core.buckets import widened
from pagetrail.core.categories import NO_CATEGORIES, Categories, depth_of
from pagetrail.core.changes import steps_of, views_of
from pagetrail.core.counts import counts_of
from pagetrail.core.ranking.model import NO_MODEL, Level, Model
from pagetrail.core.ranking.public import Public
from pagetrail.core.ranking.signals import LiveCounts
from pagetrail.core.ranking.visits import Histories
from pagetrail.core.sessions import Sessions
from pagetrail.errors import PagetrailError
from pagetrail.settings import Settings
from pagetrail.store.base import Store
from pagetrail.store.catalogue import read_categories
from pagetrail.store.ledger import read_table
from pagetrail.store.public import PublicPages
from pagetrail.store.records import page_texts
from pagetrail.store.standings import CatalogueFollower, Standings


@dataclass(frozen=True)
class Log:
    users: list[str]
    """In order of text."""
    sessions: Sessions
    """Their pages are positions in `texts`."""
    texts: list[str]
    """In order."""
    numbers: IdIndex
    standings: Standings
    level: Level | None = None
    """If its pages are the categories of one."""

    @cached_property
    def user(self) -> Ints:
        """Of each hit."""
        return self.sessions.by_user.owners

    @cached_property
    def is_new(self) -> Mask:
        """For each hit, whether it is its user's first on that page."""
        return self.sessions.by_user.firsts()

    @cached_property
    def is_opening(self) -> Mask:
        """For each hit, whether it is its session's first."""
        is_opening = np.zeros(len(self.sessions.page), bool)
        is_opening[self.sessions.starts[:-1]] = True
        return is_opening

    @property
    def is_step(self) -> Mask:
        """For each hit, whether it came from another page in its session."""
        return np.where(self.is_opening, False, np.diff(self.sessions.page, prepend=-1) != 0)

    def is_wanted(self, settings: Settings) -> Mask:
        """For each hit, whether it is on a page that the user's list would not have left out as visited."""
        return self.is_new if settings.exclude == "user" else self.sessions.by_session.firsts()

    @cached_property
    def pages(self) -> Pages:
        counted = baskets_of(self.sessions, "session")[1].values
        return Pages(self.numbers, self.texts, np.bincount(counted, minlength=len(self.texts)))

    @cached_property
    def _together(self) -> sparse.coo_array:
        return sparse.coo_array(sparse.triu(together(baskets_of(self.sessions, "session")[1], len(self.texts)), k=1))

    def only(self, kept: Mask) -> "Log":
        """With the same users and pages, of which some may then have no hit."""
        return replace(self, sessions=self.sessions.only(kept))

    def newest(self, hits: int) -> "Log":
        return self if len(self.sessions.page) <= hits else replace(self, sessions=newest_sessions(self.sessions, hits))

    def pairs(self, settings: Settings) -> Pairs:
        (a, b), n = np.array(self._together.coords, np.int64), self._together.data.astype(np.int64)
        sessions = self.pages.sessions
        return Pairs(a, b, n, similarity(n, sessions[a], sessions[b], settings.min_pair_sessions))

    def clusters(self, settings: Settings) -> Rows:
        return learn_clusters(settings, self.pages, [self.pairs(settings)])

    def usage(self, settings: Settings, clusters: Rows) -> Usage:
        return usage_of(self.users, self.sessions, settings.basket, clusters, len(self.texts))

    def model(self, settings: Settings, methods: set[str]) -> Model:
        """The batch job's, without the blend's own parts, and without those that none of these methods uses."""
        with_clusters = not self.level and bool(methods & {"blend", "neighbours"})
        if not with_clusters and not methods & {"blend", "rules"}:
            return NO_MODEL
        clusters = self.clusters(settings) if with_clusters else stacked([])
        usage = self.usage(settings, clusters)
        if self.level:
            return learn_level(settings, self.level, usage.baskets).model
        if not methods & {"blend", "rules"}:
            usage = usage._replace(baskets=stacked([]))
        return learn_model(settings, self.pages, clusters, usage)

    def counts(self) -> LiveCounts:
        """As a store would have them."""
        sessions, ids, newest_ms = self.sessions, self.numbers.ids, int(self.sessions.time.max(initial=0))
        named = sessions._replace(page=ids[sessions.page])
        views = views_of(named, np.arange(len(sessions.page)))
        steps = steps_of(named, np.flatnonzero(~self.is_opening))
        totals = counts_of(ids, self.visitors), counts_of(ids, self.pages.sessions)
        return LiveCounts(*totals, widened(views, newest_ms), widened(steps, newest_ms), newest_ms)

    def public(self, settings: Settings) -> tuple[Public, Ints]:
        """The pages that may be shown, and the visitors that each needed for that. No category is held back."""
        texts, ids = np.array(self.texts, object), self.numbers.ids
        if self.level:
            seen = self.visitors > 0
            return Public(ids[seen], texts[seen].tolist()), np.ones(seen.sum(), np.int64)
        pages = PublicPages(lambda some: texts[self.numbers.find(some)].tolist(), settings)
        return pages.with_needs(counts_of(ids, self.visitors), self.standings)

    @property
    def visitors(self) -> Ints:
        return np.bincount(self.sessions.page[self.is_new], minlength=len(self.texts))

    def histories(self, begin: Ints, end: Ints) -> Histories:
        """Of ranges of hits, each of which starts with its user's first. Their sessions count as going on."""
        starts = self.sessions.starts
        session_begin = np.maximum(starts[np.maximum(np.searchsorted(starts, end) - 1, 0)], begin)
        pages = self.sessions.by_user.cut(begin, end).through(self.numbers.ids)
        return Histories.of_visits(pages)._replace(in_session=end - session_begin)


def read_log(store: Store, settings: Settings, watch: Watch | None = None) -> Log:
    """Its pages include those that only the counts have, as where the oldest hits are past the limit."""
    users, sessions = read_sessions(store, settings, watch=watch)
    pages = IdIndex(np.concatenate([sessions.page, read_table(store, "sessions").page]))
    texts = np.array(page_texts(store, pages.ids), object)
    order = np.argsort(texts)
    sessions = sessions._replace(page=np.argsort(order)[pages.codes[: len(sessions.page)]])
    standings = CatalogueFollower(store).as_of(store.state().catalogue, clock.now_ms())
    return Log(users, sessions, texts[order].tolist(), IdIndex(pages.ids[order]), standings)


def read_log_at(store: Store, settings: Settings, level_name: str) -> Log:
    """For an evaluation, which needs hits. Those on pages that have no category at the level are left out."""
    log = read_log(store, settings)
    if not len(log.sessions.page):
        raise PagetrailError(f"The site {settings.site} has no hits that count. Name a file, or import some.")
    if not (depth := depth_of(level_name, settings.levels)):
        return log
    level = untrained_levels(settings, log.texts, Categories(settings.categories, read_categories(store)))[depth - 1]
    category = level.category_of(log.numbers.ids)
    sessions = log.sessions.only(category[log.sessions.page] >= 0)
    if not len(sessions.page):
        raise PagetrailError(f"No visited page has a {level.name}. {NO_CATEGORIES}")
    sessions = sessions._replace(page=category[sessions.page])
    return replace(log, sessions=sessions, texts=level.categories, numbers=IdIndex(level.model.pages), level=level)
