"""The batch job: from a site's counts and timelines to a published model."""

import time

import numpy as np

from batch.clusters import cluster_pages
from batch.rules import as_tree, mine_rules
from batch.snapshot import Pages, Usage, read_pages, read_pairs, read_usage
from pagetrail.core.arrays import Rows
from pagetrail.core.model import Model, Terms
from pagetrail.core.neighbours import Population, find_neighbours
from pagetrail.errors import Unavailable
from pagetrail.settings import SHOWING, Settings
from pagetrail.store.base import Job, Store, by_shard
from pagetrail.store.departures import drop_departed
from pagetrail.store.leases import JOB, leased, new_token
from pagetrail.store.models import pack_model
from pagetrail.store.records import id_fields
from pagetrail.store.site import agreed
from pagetrail.store.standings import CatalogueFollower

RECENT_USERS = 100_000
"""After a switch, the lists of this many of the most recently active users are made again."""


def run_job(store: Store, settings: Settings, lease_token: str | None = None) -> Job:
    """Waits for any other job to end first. If it fails, the old model goes on serving."""
    with leased(store, JOB, lease_token) as token:
        started, state = time.time(), store.state()
        settings = agreed(settings.without(SHOWING), state)
        pages = read_pages(store)
        clusters = _clusters(store, settings, pages)
        usage = read_usage(store, settings, pages, clusters)
        model = _learn(settings, pages, clusters, usage)
        if departed := store.departed():
            model = model.without(departed, model.id)
        if not store.publish_model(model.id, pack_model(model), lease_token=token):
            raise Unavailable("The batch job lost its lease, so its model was not published.")
        drop_departed(store, token)

        recent = np.argsort(-usage.last_time)[:RECENT_USERS]
        for shard, users in by_shard(store, [usage.users[user] for user in recent.tolist()]):
            shard.mark_users("stale", users)
        catalogued = CatalogueFollower(store).as_of(state.catalogue, round(started * 1000)).declares(pages.numbers.ids)
        store.mark_pages(id_fields(pages.numbers.ids[catalogued | (pages.sessions >= settings.min_visitors)]))
        # Recorded last, so that a job that dies before its marks are made is due again.
        job = Job(
            started,
            finished=time.time(),
            hits_added=state.hits_added,
            hits_removed=state.hits_removed,
            clusters=clusters.height,
            rules=len(model.rules.consequent),
            rules_baskets=int(model.rules.baskets.min()) if len(model.rules.baskets) else 0,
            users_with_neighbours=int(np.count_nonzero(model.neighbours[:, 0] >= 0)),
        )
        store.finish_job(job)
        return job


def _clusters(store: Store, settings: Settings, pages: Pages) -> Rows:
    """Each cluster's pages, the most visited first."""
    edges = [
        (pairs.a[similar], pairs.b[similar], pairs.similarity[similar])
        for pairs in read_pairs(store, pages, settings.min_pair_sessions)
        for similar in [pairs.similarity > 0]
    ]
    a, b, similarities = map(np.concatenate, zip(*edges))
    clusters = cluster_pages(len(pages.texts), a, b, similarities, settings.cluster_threshold)
    return Rows(clusters.starts, clusters.values[np.lexsort((-pages.sessions[clusters.values], clusters.owners))])


def _learn(settings: Settings, pages: Pages, clusters: Rows, usage: Usage) -> Model:
    # Score(c) is the share of users with a sequence who never visited c.
    visitors = np.bincount(usage.sequences.values, minlength=clusters.height)
    scores = 1 - visitors / max(int(np.count_nonzero(usage.sequences.lengths)), 1)
    members = np.flatnonzero(usage.sequences.lengths >= settings.min_clusters)
    sequences = usage.sequences.take(members)
    population = Population.of(sequences, scores)
    neighbours = find_neighbours(
        population, sequences, np.arange(len(members)), settings.max_neighbours, settings.min_similarity
    )

    mined = mine_rules(usage.baskets, settings)
    used = np.unique(np.concatenate([clusters.values, mined.consequent, mined.antecedent[mined.antecedent >= 0]]))
    number = np.full(len(pages.texts) + 1, -1)
    number[used] = np.arange(len(used))
    return Model(
        id=new_token(),
        terms=Terms(*(getattr(settings, name) for name in Terms._fields)),
        pages=pages.numbers.ids[used],
        clusters=clusters.through(number),
        cluster_scores=scores,
        members=[usage.users[member] for member in members.tolist()],
        sequences=sequences,
        neighbours=neighbours.member,
        rules=as_tree(mined._replace(antecedent=number[mined.antecedent], consequent=number[mined.consequent])),
        baskets=usage.baskets.height,
        page_baskets=np.bincount(usage.baskets.values, minlength=len(pages.texts))[used],
    )
