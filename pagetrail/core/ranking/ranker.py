"""The one ranker: sources propose pages, a method or the blend scores them, and the best make the list."""

from collections.abc import Sequence
from copy import copy
from typing import Self

import numpy as np

from pagetrail.core.arrays import NO_INTS, NO_LIMIT, IdIndex, Ints, Mask, Rows, grouped, stacked
from pagetrail.core.ranking import blend
from pagetrail.core.ranking.candidates import Candidates, Limits, Source, causes, gather
from pagetrail.core.ranking.model import Model, cluster_of
from pagetrail.core.ranking.nearness import KEPT, Near
from pagetrail.core.ranking.proposals import Proposals
from pagetrail.core.ranking.public import ANY_SCOPE, Public
from pagetrail.core.ranking.rules import propose_by_rules
from pagetrail.core.ranking.selection import Ranked, best, give_places, spread
from pagetrail.core.ranking.signals import Direction, Leaders, Order, Signals
from pagetrail.core.ranking.visits import Context, Histories, Visits
from pagetrail.core.ranking.votes import take_turns
from pagetrail.core.recommendation import Method
from pagetrail.settings import Settings

CANDIDATES = 40
"""That the blend scores for a list of up to half as many."""
# The blend sees only so many of the latest pages, so that a long history costs no more to rank.
_RULE_PAGES, _SESSION_PAGES, _LATEST_FINDS, _EARLIER_FINDS, _OWN_VISITS = 8, 12, 5, 20, 100
_VOTED_PAGES, _NEW_PAGES, _NEW_FOR_HOURS = 10, 20, 24
_FILTERS_KEPT, _VOTED_PAGES_PASSED_OVER = 64, 1000


class Ranker:
    """Joins a model with live signals. Pages are numbered as in the model, then the others."""

    def __init__(self, model: Model, public: Public, signals: Signals, settings: Settings) -> None:
        self.model, self.public, self.signals, self.settings = model, public, signals, settings
        self._index = IdIndex(np.concatenate([model.pages, public.ids, signals.ids]))
        self.ids, size = self._index.ids, len(self._index.ids)
        _, self._shown, self._of_signals = np.split(self._index.codes, np.cumsum([len(model.pages), len(public.ids)]))
        # Each of these has a spare last place, which the unknown page, -1, reads and writes.
        self.texts = np.full(size + 1, "", object)
        self._in_signals, self._text_rank = np.full((2, size + 1), -1)
        self._opens = np.full(size + 1, NO_LIMIT)
        self.texts[self._shown], self._text_rank[self._shown] = public.texts, np.arange(len(self._shown))
        self._in_signals[self._of_signals] = np.arange(len(signals.ids))
        self._opens[self._shown] = np.append(signals.opens, 0)[self._in_signals[self._shown]]
        self._cluster_of = cluster_of(model.clusters, size)
        self._scope_of = np.full(size + 1, ANY_SCOPE)
        self._scope_of[self._shown] = public.scope_numbers
        self._filtered: dict[tuple[str, str], Self] = {}
        self._offer(self._opens, passed_over=0)
        self._renumbered: dict[Direction, tuple[Near, Near]] = {}
        # Weights that were fitted to other targets would mislead until the next job.
        self.weights = model.weights if model.terms.exclude == settings.exclude else blend.USUAL_WEIGHTS

    def _offer(self, opens: Ints, passed_over: int) -> None:
        """All that depends on which pages may be shown."""
        self._opens, self._passed_over = opens, passed_over
        self._leaders: dict[tuple[Order, int], Leaders] = {}
        self._pages_of_clusters: tuple[int, Rows] | None = None

    def filtered(self, prefix: str, category: str = "") -> Self:
        """A ranker that shows only such pages."""
        if not prefix and not category:
            return self
        if not (twin := self._filtered.get((prefix, category))):
            twin, opens = copy(self), self._opens.copy()
            opens[self._shown[~self.public.passing(prefix, category)]] = NO_LIMIT
            twin._offer(opens, passed_over=KEPT)
            twin._filtered = {}
            if len(self._filtered) >= _FILTERS_KEPT:
                self._filtered.clear()
            self._filtered[prefix, category] = twin
        return twin

    def shows(self, ids: Ints) -> Mask:
        return self._opens[self._index.find(ids)] < NO_LIMIT

    def clusters_of(self, ids: Ints) -> Ints:
        clusters: Ints = self._cluster_of[self._index.find(ids)]
        return clusters

    def in_signals(self, ids: Ints) -> Ints:
        places: Ints = self._in_signals[self._index.find(ids)]
        return places

    def visits(self, histories: Histories) -> Visits:
        pages = Rows(histories.pages.starts, self._index.find(histories.pages.values))
        session, found, current = pages.tails(histories.in_session), pages.distinct(), pages.tails(1)
        left_out = current if histories.include_visited else session if self.settings.exclude == "session" else found
        if without := histories.without:
            left_out = left_out.followed_by(Rows(without.starts, self._index.find(without.values)))
        sequences, scope = found.through(self._cluster_of).distinct(), self._scopes(histories, current)
        return Visits(pages, session, found, sequences, current, left_out, scope, histories.is_over, histories.moment)

    def _scopes(self, histories: Histories, current: Rows) -> Ints:
        """That of each user's last page."""
        scopes = np.full(current.height, ANY_SCOPE)
        if self.public.scopes:
            known = self._scope_of[current.values]
            unknown = histories.pages.tails(1).values[known == ANY_SCOPE]
            known[known == ANY_SCOPE] = self.public.scopes_of_others(unknown, histories.texts)
            scopes[current.owners] = known
        return scopes

    def answer(
        self, users: Sequence[str], histories: Histories, n: int, method: Method, explain: bool = False
    ) -> Ranked:
        """Like `rank`, with a search for the users' neighbours."""
        visits = self.visits(histories)
        neighbours = self.model.neighbours_of(users, visits.sequences) if method in ("blend", "neighbours") else None
        return self.rank(visits, neighbours, n, method, explain)

    def related(self, ids: Ints, n: int) -> Ranked:
        """For each page, the list for someone who has seen only that."""
        return self.rank(self.visits(Histories.of_visits(Rows(np.arange(len(ids) + 1), ids))), None, n)

    def rank(
        self, visits: Visits, neighbours: Ints | None, n: int, method: Method = "blend", explain: bool = False
    ) -> Ranked:
        """The best `n` pages for each user. `neighbours` has a row of the model's members for each.

        The blend fills in the source of its entries only to `explain` them.
        """
        limits = self.limits(visits)
        if method == "blend":
            return self._blend(visits, neighbours, limits, n, explain)
        if method == "rules":
            proposals = self._by_rules(visits, NO_LIMIT)
        elif method == "neighbours":
            # Votes know neither of scopes nor of pages that are left out although they were not visited.
            is_narrowed = self.public.scopes or len(visits.left_out.values) > len(visits.found.values)
            wanted = n + _VOTED_PAGES_PASSED_OVER * bool(is_narrowed)
            proposals = self._by_votes(visits, neighbours, limits, wanted, in_blend=False)
        elif method == "next-step":
            proposals = self._steps("after", Context.of(visits.current, 1, 1), visits).proposals()
        else:
            proposals = self._leading(method, limits, n)
        return best(proposals, blend.REASONS.index(method), limits, n)

    def limits(self, visits: Visits) -> Limits:
        return Limits(
            visits.left_out,
            self._opens,
            visits.moment,
            self._text_rank,
            self._scope_of,
            visits.scope,
            self._passed_over,
        )

    def allows(self, visits: Visits, pages: Ints) -> Mask:
        """Whether each page is in the scope of the one user, and not left out for them."""
        [scope] = visits.scope
        in_scope: Mask = (self._scope_of[pages] == scope) | (scope == ANY_SCOPE)
        return in_scope & ~np.isin(pages, visits.left_out.values)

    def pages_of_clusters(self, limits: Limits) -> Rows:
        """Each cluster's pages that may be shown, the most visited first."""
        moment, had = int(limits.moment.min(initial=NO_LIMIT - 1)), self._pages_of_clusters
        if not had or had[0] != moment:
            clusters = self.model.clusters
            had = self._pages_of_clusters = moment, clusters.only(self._opens[clusters.values] <= moment)
        return had[1]

    def candidates(self, visits: Visits, neighbours: Ints | None, limits: Limits, most: int) -> Candidates:
        return self._gather(self._sources(visits, neighbours, limits, most), limits, most)

    def _gather(self, sources: tuple[Source, ...], limits: Limits, most: int) -> Candidates:
        found = gather(sources, blend.LAYOUT, limits, most, blend.SIGNALS)
        of_pages = self.signals.of_pages(self._in_signals[found.page], limits.moment)
        found.signals[:, blend.PAGE_SIGNALS] = of_pages.transpose(0, 2, 1)
        return found

    def _sources(self, visits: Visits, neighbours: Ints | None, limits: Limits, most: int) -> tuple[Source, ...]:
        """One for each of the blend's families."""
        current, finds = Context.of(visits.current, 1, 1), visits.found.reversed()
        session = Context.of(visits.session.reversed().distinct(_SESSION_PAGES), _SESSION_PAGES, 0.8)
        silent, has_voters = Source.silent(visits.pages.height), neighbours is not None and (neighbours >= 0).any()
        return (
            self._steps("after", current, visits),
            _from_model(self.model.steps, current),
            self._steps("either", session, visits),
            _from_model(self.model.company, session),
            _from_model(self.model.regression, session._replace(weight=np.ones(len(session.weight)))),
            Source.of(self._by_rules(visits, _RULE_PAGES)),
            _from_model(self.model.finds, Context.of(finds, _LATEST_FINDS, 0.7)),
            _from_model(self.model.finds, Context.of(finds, _EARLIER_FINDS, 1)),
            Source.of(self._by_votes(visits, neighbours, limits, _VOTED_PAGES, in_blend=True))
            if has_voters
            else silent,
            self._own_visits(visits) if self.settings.exclude == "session" else silent,
            Source.of(self._leading("blend", limits, most // 2)),
        )

    def _blend(self, visits: Visits, neighbours: Ints | None, limits: Limits, n: int, explain: bool) -> Ranked:
        per_cluster, share = self.settings.max_per_cluster, self.settings.new_page_share
        most = max(CANDIDATES, 2 * n) * (3 if per_cluster else 1)
        sources = self._sources(visits, neighbours, limits, most)
        found = self._gather(sources, limits, most)
        chance, reason = blend.score(found, blend.stages(visits.is_over, visits.session.lengths) @ self.weights)
        scored = Proposals(
            np.arange(len(chance) + 1) * most, found.page.ravel(), chance.ravel(), np.full(chance.size, -1)
        )
        ranked = best(scored, reason.ravel(), limits, most if per_cluster else n)
        if per_cluster:
            ranked = spread(
                ranked, self._leading("blend", limits, 3 * n, per_cluster), self._cluster_of, per_cluster, n
            )
        if share:
            # A hash, so that lists differ and yet follow from the hits alone.
            seeds = (np.append(self.ids, 0)[visits.pages.last()] ^ visits.pages.lengths * 2654435761) & 2**30 - 1
            give_places(ranked, self._new_pages(limits), share, seeds, self._cluster_of, per_cluster or n)
        return (
            ranked._replace(source=causes(sources, blend.LAYOUT, limits, ranked.page, ranked.reason))
            if explain
            else ranked
        )

    def _steps(self, direction: Direction, context: Context, visits: Visits) -> Source:
        table, rows = self.signals.steps(direction, context.pages.through(self._in_signals), visits.moment)
        had, renumbered = self._renumbered.get(direction, (None, table))
        if had is not table:
            renumbered = table._replace(page=self._of_signals[table.page].astype(np.int32))
            self._renumbered[direction] = table, renumbered
        return Source.of_rows(renumbered, rows, context)

    def _by_rules(self, visits: Visits, most: int) -> Proposals:
        basket = visits.session if self.model.terms.basket == "session" else visits.pages
        return propose_by_rules(self.model.rules, basket.reversed().distinct(most), len(self.model.pages))

    def _by_votes(self, visits: Visits, neighbours: Ints | None, limits: Limits, n: int, in_blend: bool) -> Proposals:
        if neighbours is None:
            return Proposals(np.zeros_like(visits.pages.starts), NO_INTS, np.empty(0), NO_INTS)
        pages_of = self.pages_of_clusters(limits)
        votes = self.model.votes(visits.sequences, neighbours, pages_of, n)
        turns = take_turns(votes.clusters, pages_of, n)
        share, soon = votes.share[turns.vote], votes.soon[turns.vote]
        strength = soon / (turns.turn + 1) if in_blend else 1 / (turns.turn + 2 - share + 1e-6 * (1 - soon))
        return Proposals(turns.pages.starts, turns.pages.values, strength, -2 - votes.clusters.values[turns.vote])

    def _own_visits(self, visits: Visits) -> Source:
        pages = visits.pages.tails(_OWN_VISITS).reversed()
        pages = pages.only(pages.values >= 0)
        shares = np.column_stack([Context.of(pages, _OWN_VISITS, kept).weight for kept in (0.9, 1)])
        return Source.of(Proposals(pages.starts, pages.values, shares.mean(axis=1), pages.values), shares)

    def _leading(self, order: Order, limits: Limits, n: int, per_cluster: int = 0) -> Proposals:
        """With `per_cluster`, only so many of each cluster's most visited pages take part."""
        if not (leaders := self._leaders.get((order, per_cluster))):
            takes_part = (self._opens < NO_LIMIT) & (self._in_signals >= 0)
            if per_cluster:
                pages_of = self.model.clusters.only(takes_part[self.model.clusters.values])
                takes_part[pages_of.values[~pages_of.firsts(per_cluster)]] = False
            pages = self._shown[takes_part[self._shown]]
            among = Rows(np.array([0, len(pages)]), pages)
            if self.public.scopes:
                by_scope = grouped(self._scope_of[pages] - 1, len(self.public.scope_index.ids) + 1)
                among = stacked([among, by_scope.through(pages)])
            leaders = self._leaders[order, per_cluster] = self.signals.leaders(order, among.through(self._in_signals))
        found = leaders(limits.left_out.through(self._in_signals), n, limits.moment, limits.scope)
        return found._replace(page=self._of_signals[found.page])

    def _new_pages(self, limits: Limits) -> Proposals:
        newest = self._leading("new", limits, _NEW_PAGES)
        pages = Rows(newest.starts, newest.page).only(newest.strength > 1 / (1 + _NEW_FOR_HOURS))
        return newest._replace(starts=pages.starts, page=pages.values)


def _from_model(table: Near, context: Context) -> Source:
    pages = context.pages.values
    return Source.of_rows(table, np.where(pages < len(table.starts) - 1, pages, -1), context)
