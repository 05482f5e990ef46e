"""The batch job: from a site's counts and timelines to a published model."""

import time
from dataclasses import replace

import numpy as np

from batch.fitting import with_blend
from batch.insights.quality import quality_of
from batch.insights.survey import Survey
from batch.learning import learn_clusters, learn_level, learn_model, members_among, untrained_levels
from batch.neighbours import measured_recall, search_all
from batch.snapshot import Pages, read_pairs
from pagetrail.core.categories import Categories
from pagetrail.errors import Unavailable
from pagetrail.settings import SHOWING, Settings
from pagetrail.store.base import Job, Store, by_shard
from pagetrail.store.catalogue import read_categories
from pagetrail.store.departures import drop_departed
from pagetrail.store.leases import JOB, leased, new_token
from pagetrail.store.ledger import read_table
from pagetrail.store.models import load_model, pack_model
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
        survey = Survey(store, settings)
        log = survey.log
        pages = Pages(log.numbers, log.texts, read_table(store, "sessions").of_pages(log.numbers.ids))
        clusters = learn_clusters(settings, pages, read_pairs(store, pages, settings.min_pair_sessions))
        usage = log.usage(settings, clusters)
        model, fit = with_blend(
            learn_model(settings, pages, clusters, usage), log, settings, load_model(store), quality_of
        )
        found = search_all(model)
        recall = measured_recall(model, found, usage.sequences, members_among(settings, usage))
        levels = [
            learn_level(settings, level, usage.baskets.through(level.category_of(pages.numbers.ids)))
            if level.categories
            else level
            for level in untrained_levels(
                settings, pages.texts, Categories(settings.categories, read_categories(store))
            )
        ]
        model = replace(model, id=new_token(), neighbours=found.member, levels=tuple(levels))
        model = replace(model, survey=survey.document(model, fit.verdict))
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
            neighbour_recall=recall,
            blend=fit.outcome,
            blend_examples=fit.examples,
        )
        store.finish_job(job)
        return job
