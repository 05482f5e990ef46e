"""Lists that are ranked on request: for a user, for pages just visited, or for a user who has just visited them."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import chain
from math import isinf

import numpy as np

from pagetrail.core.arrays import Rows, starts_of
from pagetrail.core.hits import page_ids
from pagetrail.core.privacy import Privacy
from pagetrail.core.ranking.blend import REASONS
from pagetrail.core.ranking.levels import check_method, level_named
from pagetrail.core.ranking.ranker import Ranker
from pagetrail.core.ranking.visits import Histories
from pagetrail.core.recommendation import Cluster, Entry, Recommendation, Request
from pagetrail.core.sessions import Cutting, sessionize
from pagetrail.store.base import Store
from pagetrail.store.live import View
from pagetrail.store.records import page_texts, read_in_groups, unpack

_REQUESTS_AT_ONCE = 250


def recommend(store: Store, view: View, request: Request, now_ms: int) -> list[Recommendation]:
    return [Recommendation(*entry) for entry in recommend_all(store, view, [request], now_ms)[0]]


def recommend_all(store: Store, view: View, requests: Sequence[Request], now_ms: int) -> list[list[Entry]]:
    """Those that differ only in their users and pages are ranked together, for little more than one costs."""
    alike: dict[object, list[int]] = defaultdict(list)
    for row, each in enumerate(requests):
        alike[each.n, each.method, each.prefix, each.level, each.category, each.include_visited].append(row)
    lists: dict[int, list[Entry]] = {}
    for rows in alike.values():
        for first in range(0, len(rows), _REQUESTS_AT_ONCE):
            some = rows[first : first + _REQUESTS_AT_ONCE]
            lists.update(zip(some, _recommend_alike(store, view, [requests[row] for row in some], now_ms)))
    return [lists[row] for row in range(len(requests))]


def _recommend_alike(store: Store, view: View, requests: list[Request], now_ms: int) -> list[list[Entry]]:
    ranker, histories, terms = view.ranker, _histories(store, view, requests, now_ms), requests[0]
    if level := level_named(ranker.model, terms.level):
        check_method(terms.method)
        ranker = ranker_of_level = view.of_level(level)
        histories = ranker_of_level.in_categories(histories)
    n, users = min(terms.n or view.settings.list_length, len(ranker.ids) + 1), [each.user or "" for each in requests]
    ranked = ranker.filtered(terms.prefix, terms.category).answer(users, histories, n, terms.method, explain=True)
    sources = ranked.source.tolist()
    causes, private = _causes(store if not level else None, ranker, histories, set(chain.from_iterable(sources)))
    columns = ranker.texts[ranked.page].tolist(), ranked.score.tolist(), ranked.reason.tolist(), sources
    return [
        [
            (page, score, REASONS[reason], None if cause in private and cause not in request.pages else cause)
            for _, page, score, reason, cause in zip(range(length), pages, scores, reasons, map(causes.get, sources))
        ]
        for request, length, pages, scores, reasons, sources in zip(requests, ranked.length.tolist(), *columns)
    ]


def _causes(
    store: Store | None, ranker: Ranker, histories: Histories, sources: set[int]
) -> tuple[dict[int, str | None], set[str]]:
    """A page that others may not be shown is still the visitor's own. But a private one is for whoever gave it."""
    causes: dict[int, str | None] = {
        source: f"cluster {-2 - source}" if source < -1 else ranker.texts[source] or None for source in sources - {-1}
    }
    unshown = {int(ranker.ids[source]): source for source, cause in causes.items() if not cause}
    if not store or not unshown:
        return causes, set()
    texts = {id_: histories.texts[id_] for id_ in unshown.keys() & histories.texts.keys()}
    unread = list(unshown.keys() - texts.keys())
    texts.update(zip(unread, page_texts(store, np.array(unread, np.int64))))
    causes.update((unshown[id_], text or None) for id_, text in texts.items())
    privacy = Privacy.of(ranker.settings.private_pages, 1)
    return causes, {text for text in texts.values() if isinf(privacy.visitors_needed(text))}


def clusters(store: Store, view: View, request: Request, now_ms: int) -> list[Cluster]:
    """Those that the user's neighbours agree on. None where the user has too few clusters or neighbours."""
    ranker = view.ranker.filtered(request.prefix, request.category)
    visits = ranker.visits(_histories(store, view, [request], now_ms))
    pages_of = ranker.pages_of_clusters(ranker.limits(visits))
    pages_of = pages_of.only(ranker.allows(visits, pages_of.values))
    neighbours = ranker.model.neighbours_of([request.user or ""], visits.sequences)
    votes = ranker.model.votes(visits.sequences, neighbours, pages_of, request.n or view.settings.list_length)
    return [
        Cluster(cluster, share, ranker.texts[pages_of.row(cluster)].tolist())
        for cluster, share in zip(votes.clusters.values.tolist(), votes.share.tolist())
    ]


def _histories(store: Store, view: View, requests: list[Request], now_ms: int) -> Histories:
    given = _ids(request.pages for request in requests)
    histories = Histories.of_visits(given)
    if users := [request.user for request in requests if request.user]:
        records = {user: record for group in read_in_groups(store, users) for user, record in zip(*group)}
        cutting, has_pages = Cutting.of(view.settings), ~histories.is_over
        sessions = sessionize(unpack([records.get(request.user or "", b"") for request in requests]), cutting)
        stored, goes_on = view.histories(sessions), now_ms - sessions.last_time <= cutting.gap_ms
        in_session = given.lengths + stored.in_session * (goes_on | ~has_pages)
        histories = Histories(stored.pages.followed_by(given), in_session, stored.is_over & ~has_pages, stored.moment)
    return histories._replace(
        without=_ids(each.without for each in requests) if any(each.without for each in requests) else None,
        include_visited=requests[0].include_visited,
        texts=dict(zip(given.values.tolist(), chain.from_iterable(request.pages for request in requests))),
    )


def _ids(rows: Iterable[Sequence[str]]) -> Rows:
    rows = list(rows)
    return Rows(starts_of(list(map(len, rows))), page_ids(list(chain.from_iterable(rows))))
