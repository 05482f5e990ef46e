"""Going over every public list, for when they may have parted from the records that they were made from."""

import numpy as np

from pagetrail.core.hits import page_ids
from pagetrail.store.base import by_shard
from pagetrail.store.lists import USER_LIST_SECONDS
from pagetrail.store.records import id_fields, scan_timelines
from pagetrail.store.redis_store import RedisStore


def relist(store: RedisStore) -> None:
    """Mark the lists that are there, so that they are replaced or deleted, and those of recent users that are not."""
    store.catalogue.retitle()
    listed: set[str] = set()
    for users in store.scan_lists(store.keys.user_list):
        listed.update(users)
        for shard, theirs in by_shard(store, users):
            shard.mark_users("stale", theirs)
    for pages in store.scan_lists(store.keys.page_list):
        store.shards[0].mark_pages(id_fields(page_ids(pages)), pages)
    recent_ms = store.state().newest_ms - USER_LIST_SECONDS * 1000
    for each in store.shards:
        store.mark_pages(list(each.page_hits()))
        for users, hits in scan_timelines(store, each):
            recent = (users[row] for row in np.flatnonzero(hits.last_time >= recent_ms).tolist())
            each.mark_users("dirty", [user for user in recent if user not in listed])


def follow_servers(store: RedisStore) -> None:
    """In a Cluster one node can lose lists while another keeps their records, or the reverse.

    That takes a restart or a failover, which changes a primary's run id, or a wipe, which takes a shard's birth token.
    """
    if not store.redis.is_cluster:
        return
    runs = sorted(str(server.call("INFO", "server")["run_id"]) for server in store.redis.primaries())
    births = [shard.read_hash(shard.keys.meta).get("born", b"").decode() for shard in store.shards]
    servers = " ".join([*runs, *births]).encode()
    if all(births) and store.redis.call("HGET", store.keys.meta, "servers") != servers:
        relist(store)
        store.redis.write("HSET", store.keys.meta, "servers", servers)
