"""A site's private tables as rows of plain values."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from batch.insights.presenting import GROUP_FIELDS, PITFALL_FIELDS, group_rows, pitfall_rows
from batch.snapshot import read_pages, read_pairs, scan_sessions
from pagetrail.core.arrays import IdIndex, Ints, Rows
from pagetrail.core.categories import PAGE_LEVEL, Categories
from pagetrail.core.crawlers import SIGNS
from pagetrail.core.fields import STATUS_OF_CLASS
from pagetrail.core.ranking.levels import level_named
from pagetrail.core.ranking.model import Model, cluster_of
from pagetrail.core.ranking.neighbours import similarities
from pagetrail.core.sessions import Cutting
from pagetrail.errors import PagetrailError
from pagetrail.settings import Settings
from pagetrail.store.base import Store
from pagetrail.store.catalogue import read_catalogue, read_categories, read_titles
from pagetrail.store.ledger import read_table
from pagetrail.store.live import LiveRanker
from pagetrail.store.models import load_model
from pagetrail.store.records import page_texts, scan_timelines

Row = tuple[Any, ...]
_ROWS_AT_ONCE = 10_000


class Export(NamedTuple):
    fields: tuple[str, ...]
    rows: Callable[[Store, Settings], Iterable[Row]]


def _rows(*columns: Any) -> Iterator[Row]:
    for first in range(0, len(columns[0]), _ROWS_AT_ONCE):
        yield from zip(*(column[first : first + _ROWS_AT_ONCE].tolist() for column in columns))


def _texts(store: Store, ids: Ints) -> Any:
    pages = IdIndex(ids)
    return np.array(page_texts(store, pages.ids), object)[pages.codes]


def _each(users: list[str], starts: Ints) -> Any:
    return np.repeat(np.array(users, object), np.diff(starts))


def _model(store: Store) -> Model:
    if not store.state().model:
        raise PagetrailError("The site has no model yet. Run `pagetrail batch` first.")
    return load_model(store)


def _hits(store: Store, settings: Settings) -> Iterator[Row]:
    for users, hits in scan_timelines(store):
        status = np.array(STATUS_OF_CLASS)[hits.status_class]
        yield from _rows(_each(users, hits.starts), _texts(store, hits.page), hits.time / 1000, status)


def _sessions(store: Store, settings: Settings) -> Iterator[Row]:
    for users, sessions in scan_sessions(store, settings):
        hits = Rows(sessions.starts, IdIndex(sessions.page).codes)
        start, end = sessions.time[hits.starts[:-1]], sessions.time[hits.starts[1:] - 1]
        owners = _each(users, sessions.user_starts)
        yield from _rows(owners, start / 1000, end / 1000, hits.lengths, hits.distinct().lengths, (end - start) / 1000)


def _crawlers(store: Store, settings: Settings) -> Iterator[Row]:
    for users, timelines in scan_timelines(store):
        signs = Cutting.of(settings).crawler_signs(timelines)
        yield from ((users[row], int(timelines.lengths[row]), SIGNS[signs[row]]) for row in np.flatnonzero(signs))


def _pages(store: Store, settings: Settings) -> Iterator[Row]:
    visitors = read_table(store, "visitors")
    texts = _texts(store, visitors.page)
    order = np.argsort(texts)
    return _rows(texts[order], read_table(store, "sessions").of_pages(visitors.page)[order], visitors.n[order])


def _pairs(store: Store, settings: Settings) -> Iterator[Row]:
    pages = read_pages(store)
    a, b, sessions, similarity = map(np.concatenate, zip(*read_pairs(store, pages, settings.min_pair_sessions)))
    texts, order = np.array(pages.texts, object), np.lexsort((b, a))
    return _rows(texts[a[order]], texts[b[order]], sessions[order], similarity[order])


def _clusters(store: Store, settings: Settings) -> Iterator[Row]:
    model = _model(store)
    clusters, texts = model.clusters.owners, _texts(store, model.pages[model.clusters.values])
    return (row for row in _rows(clusters, texts, model.cluster_scores[clusters]) if row[1])


def _sequences(store: Store, settings: Settings) -> Iterator[Row]:
    model = _model(store)
    numbers, page_cluster = IdIndex(model.pages), cluster_of(model.clusters, len(model.pages))
    for users, sessions in scan_sessions(store, settings):
        sequences = Rows(sessions.by_user.starts, page_cluster[numbers.find(sessions.page)]).distinct()
        position = np.arange(len(sequences.values)) - sequences.starts[sequences.owners]
        yield from _rows(_each(users, sequences.starts), position, sequences.values)


def _neighbours(store: Store, settings: Settings) -> Iterator[Row]:
    model = _model(store)
    members, present = np.array(model.members, object), (model.neighbours >= 0) & ~model.is_vacant[model.neighbours]
    similarity = similarities(model.population, model.sequences, model.neighbours)[present]
    return _rows(members[np.nonzero(present)[0]], members[model.neighbours[present]], similarity)


def _rules_at(store: Store, level_name: str) -> Iterator[Row]:
    model = _model(store)
    if level := level_named(model, level_name):
        return _rules(level.model, np.array(level.categories, object))
    return _rules(model, _texts(store, model.pages))


def _rules(model: Model, texts: Any) -> Iterator[Row]:
    rules = model.rules
    antecedents: list[list[str]] = [[]]
    for parent, page in _rows(rules.parent[1:], texts[rules.added_page[1:]]):
        antecedents.append([*antecedents[parent], page])
    figures = rules.baskets / model.baskets, rules.confidence, model.lift
    for at, page, *rest in _rows(rules.node, texts[rules.consequent], *figures):
        if page and all(antecedents[at]):
            yield antecedents[at], page, *rest


def _related(store: Store, settings: Settings) -> Iterator[Row]:
    ranker = LiveRanker(store, settings).view.ranker
    for first in range(0, len(ranker.public.ids), _ROWS_AT_ONCE):
        some = slice(first, first + _ROWS_AT_ONCE)
        ranked = ranker.related(ranker.public.ids[some], settings.list_length)
        for page, related, length in zip(ranker.public.texts[some], ranker.texts[ranked.page].tolist(), ranked.length):
            yield page, related[:length]


def _related_with_titles(store: Store, settings: Settings) -> Iterator[Row]:
    titles = read_titles(store)
    return ((page, related, list(map(titles.get, related))) for page, related in _related(store, settings))


def _categories(store: Store, settings: Settings) -> Iterator[Row]:
    categories = Categories(settings.categories, read_categories(store))
    return ((page, list(categories.of(page))) for page in read_pages(store).texts)


def _catalogue(store: Store, settings: Settings) -> Iterator[Row]:
    return ((page, *entry.plainly()) for page, entry in sorted(read_catalogue(store).items()))


EXPORTS = {
    "hits": Export(("user", "page", "time", "status"), _hits),
    "sessions": Export(("user", "start", "end", "hits", "pages", "seconds"), _sessions),
    "crawlers": Export(("user", "hits", "sign"), _crawlers),
    "pages": Export(("page", "sessions", "visitors"), _pages),
    "pairs": Export(("page_a", "page_b", "sessions", "similarity"), _pairs),
    "clusters": Export(("cluster", "page", "score"), _clusters),
    "sequences": Export(("user", "position", "cluster"), _sequences),
    "neighbours": Export(("user", "neighbour", "similarity"), _neighbours),
    "rules": Export(
        ("antecedent", "consequent", "support", "confidence", "lift"), lambda store, _: _rules_at(store, PAGE_LEVEL)
    ),
    "related": Export(("page", "pages"), _related),
    "related with titles": Export(("page", "pages", "titles"), _related_with_titles),
    "pitfalls": Export(PITFALL_FIELDS, pitfall_rows),
    "groups": Export(GROUP_FIELDS, group_rows),
    "categories": Export(("page", "categories"), _categories),
    "catalogue": Export(("page", "title", "categories", "hidden", "expires"), _catalogue),
}


def rows_of(kind: str, level: str, store: Store, settings: Settings) -> Iterable[Row]:
    return _rules_at(store, level) if kind == "rules" else EXPORTS[kind].rows(store, settings)
