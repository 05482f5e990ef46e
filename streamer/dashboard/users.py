"""One user, as the dashboard shows them."""

from typing import Any

import numpy as np

from pagetrail.core.fields import STATUS_OF_CLASS
from pagetrail.core.ranking.neighbours import similarities
from pagetrail.core.sessions import Cutting, sessionize
from pagetrail.store.live import View
from pagetrail.store.records import page_texts, read_in_groups, unpack
from pagetrail.store.redis_store import RedisStore

_HITS_SHOWN, _USERS_SAMPLED, _EXAMPLES = 1000, 200, 6


def history_of(store: RedisStore, view: View, user: str) -> dict[str, Any]:
    ranker, model = view.ranker, view.ranker.model
    timeline = unpack(store.read_records([user]))
    sessions = sessionize(timeline, Cutting.of(view.settings))
    numbers = (sessions.by_session.owners + 1).tolist()
    session_of = dict(zip(zip(sessions.time.tolist(), sessions.page.tolist()), numbers))
    times, ids, statuses = (each[-_HITS_SHOWN:] for each in (timeline.time, timeline.page, timeline.status_class))
    pages = page_texts(store, ids)
    hits = [
        {"time": ms / 1000, "page": page, "title": title or None, "status": STATUS_OF_CLASS[status]}
        | {"session": session_of.get((ms, id_)), "cluster": cluster if cluster >= 0 else None}
        for ms, id_, status, cluster, page, title in zip(
            *(each.tolist() for each in (times, ids, statuses, ranker.clusters_of(ids))), pages, store.titles(pages)
        )
    ]
    sequence = ranker.visits(view.histories(sessions)).sequences
    leading = page_texts(store, model.pages[model.clusters.values[model.clusters.starts[sequence.values]]])
    neighbours = model.neighbours_of([user], sequence)
    is_there = (neighbours >= 0) & ~model.is_vacant[neighbours]
    similarity = similarities(model.population, sequence, neighbours)[is_there] if is_there.any() else np.empty(0)
    return {
        "user": user,
        "stored": len(timeline.time),
        "hits": hits,
        "sequence": [{"cluster": cluster, "page": page} for cluster, page in zip(sequence.values.tolist(), leading)],
        "neighbours": [
            {"user": model.members[member], "similarity": each}
            for member, each in zip(neighbours[is_there].tolist(), similarity.tolist())
        ],
    }


def some_users(store: RedisStore) -> list[str]:
    """Of a random sample, those with the longest histories."""
    sample = [
        user.decode()
        for shard in store.shards
        for user in store.redis.call("HRANDFIELD", shard.keys.heads, _USERS_SAMPLED)
    ]
    sizes = {user: len(record) for group in read_in_groups(store, sample) for user, record in zip(*group) if record}
    return sorted(sizes, key=sizes.__getitem__, reverse=True)[:_EXAMPLES]
