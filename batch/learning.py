"""From a site's counts and usage to the parts of a model. The job, the evaluations and the tuning share these."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from batch.clusters import cluster_pages
from batch.regression import regress
from batch.rules import as_tree, mine_rules
from batch.snapshot import Pages, Pairs, Usage
from pagetrail.core.arrays import IdIndex, Ints, Rows
from pagetrail.core.categories import Categories, name_at
from pagetrail.core.hits import page_ids
from pagetrail.core.ranking.blend import RULES_FIRST
from pagetrail.core.ranking.model import NO_MODEL, Level, Model, Terms
from pagetrail.core.ranking.nearness import within
from pagetrail.core.sessions import Sessions
from pagetrail.settings import Settings

MAX_MEMBERS = 250_000
"""The most recently active users with enough clusters. Each search goes through them all."""
_SESSIONS_FOR_TABLES, _COMPANY, _FINDS = 3, 8, 4
_RECENT_MS = 7 * 86_400_000


def learn_clusters(settings: Settings, pages: Pages, pairs: Iterable[Pairs]) -> Rows:
    """Each cluster's pages, the most visited first."""
    edges = [(each.a[kept], each.b[kept], each.similarity[kept]) for each in pairs for kept in [each.similarity > 0]]
    a, b, similarities = map(np.concatenate, zip(*edges))
    clusters = cluster_pages(len(pages.texts), a, b, similarities, settings.cluster_threshold)
    return Rows(clusters.starts, clusters.values[np.lexsort((-pages.sessions[clusters.values], clusters.owners))])


def members_among(settings: Settings, usage: Usage) -> Ints:
    eligible = np.flatnonzero(usage.sequences.lengths >= settings.min_clusters)
    return np.sort(eligible[np.argsort(-usage.last_time[eligible], kind="stable")[:MAX_MEMBERS]])


def learn_model(settings: Settings, pages: Pages, clusters: Rows, usage: Usage) -> Model:
    """One that can rank. It has no id yet, no levels, no neighbours for its members, and no tables for the blend."""
    # Score(c) is the share of users with a sequence who never visited c.
    visitors = np.bincount(usage.sequences.values, minlength=clusters.height)
    scores = 1 - visitors / max(int(np.count_nonzero(usage.sequences.lengths)), 1)
    members, mined = members_among(settings, usage), mine_rules(usage.baskets, settings)
    is_used = np.append(pages.sessions >= _SESSIONS_FOR_TABLES, False)
    is_used[clusters.values] = is_used[mined.consequent] = is_used[mined.antecedent] = True
    used, number = np.flatnonzero(is_used[:-1]), np.append(np.cumsum(is_used[:-1]) - 1, -1)
    return replace(
        NO_MODEL,
        terms=Terms.of(settings),
        pages=pages.numbers.ids[used],
        clusters=clusters.through(number),
        cluster_scores=scores,
        members=[usage.users[member] for member in members.tolist()],
        sequences=usage.sequences.take(members),
        rules=as_tree(mined._replace(antecedent=number[mined.antecedent], consequent=number[mined.consequent])),
        regression=regress(usage.baskets, number, len(used)),
        baskets=usage.baskets.height,
        page_baskets=np.bincount(usage.baskets.values, minlength=len(pages.texts))[used],
    )


def with_tables(model: Model, sessions: Sessions, numbers: IdIndex) -> Model:
    """The pages of `sessions` are those that `numbers` gives. Shares are of all time, and at a half-life of a week."""
    number, is_new = IdIndex(model.pages).find(numbers.ids), sessions.by_user.firsts()
    decay = np.ones((len(sessions.time), 2), np.float32)
    decay[:, 0] = np.exp2((sessions.time - sessions.time.max(initial=0)) / _RECENT_MS)
    visits, finds = sessions.by_session.through(number), sessions.by_user.only(is_new).through(number)
    return replace(
        model,
        steps=within(visits, decay[:, 1:].copy(), 0, 1, model.pages),
        company=within(visits, decay, _COMPANY, _COMPANY, model.pages),
        finds=within(finds, decay[is_new], 0, _FINDS, model.pages),
    )


def untrained_levels(settings: Settings, texts: list[str], categories: Categories) -> list[Level]:
    """The category at each level of these pages, and of those in the catalogue, which may have their first hit soon."""
    found = {page: category for page in (*texts, *categories.catalogued) if (category := categories.of(page))}
    ids, distinct, levels = page_ids(list(found)), set(found.values()), []
    for depth, level in enumerate(settings.levels, 1):
        name_of = {category: name_at(category, depth) for category in distinct}
        names = sorted(set(name_of.values()) - {""})
        numbers = {name: number for number, name in enumerate(names)}
        number = np.array([numbers.get(name_of[category], -1) for category in found.values()], np.int64)
        model = replace(NO_MODEL, terms=Terms.of(settings), pages=page_ids(names), weights=RULES_FIRST)
        levels.append(Level(level, names, ids[number >= 0], number[number >= 0], model))
    return levels


def learn_level(settings: Settings, level: Level, baskets: Rows) -> Level:
    """From baskets of its categories, in which -1 stands for a page that has none. Empty ones do not count."""
    baskets = baskets.distinct()
    baskets = Rows(np.unique(baskets.starts), baskets.values)
    rules, held = as_tree(mine_rules(baskets, settings)), np.bincount(baskets.values, minlength=len(level.categories))
    return replace(level, model=replace(level.model, rules=rules, baskets=baskets.height, page_baskets=held))
