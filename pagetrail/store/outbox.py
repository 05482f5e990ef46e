"""Getting lists to their keys on a Cluster, where a shard's script cannot reach them.

The script that clears the marks puts the lists in the shard's outbox. One courier at a time delivers them in that
order. A node takes a delivery only for half as long as the courier's lease lasts, so a courier that wakes from a pause
cannot put an old list over a newer one, or bring back a deleted one.
"""

from contextlib import suppress

import msgpack

from pagetrail.errors import Full, Unavailable
from pagetrail.store.connection import Connection
from pagetrail.store.keys import Keys
from pagetrail.store.leases import new_token

_LEASE_SECONDS = 6


def deliver(redis: Connection, keys: Keys) -> bool:
    """Empty the outbox. False if another courier is at it. A node that is full takes its lists, and raises Full."""
    token, lease, full = new_token(), keys.lease + "courier", None
    while True:
        outcome, *parcel = redis.run("next_delivery", [keys.outbox, lease], token=token, seconds=_LEASE_SECONDS)
        if not parcel:
            break
        lists, deadline = msgpack.unpackb(parcel[0], raw=True), int(parcel[1]) + _LEASE_SECONDS // 2
        try:
            try:
                _put(redis, lists, deadline)
            except Full as error:
                # Deletions may wait behind these.
                full = error
                _put(redis.overfilling(), lists, deadline)
        except Unavailable:
            with suppress(Unavailable):
                redis.run("lease", [lease], token=token, milliseconds=0)
            raise
    if full:
        raise full
    return bool(outcome == b"done")


def _put(redis: Connection, lists: list[list[bytes]], deadline: int) -> None:
    def put(server: Connection, keys: list[bytes], some: list[list[bytes]]) -> list[int]:
        elsewhere: list[int] | bytes = server.run("put_lists", keys, lists=some, deadline=deadline)
        if isinstance(elsewhere, bytes):
            raise Unavailable("Lists reached a node of the Cluster too late. Its clock may be ahead of the others.")
        return elsewhere

    for node, positions in redis.owners([key for key, *_ in lists]):
        theirs = [lists[position] for position in positions]
        for position in put(node, [], theirs):
            # Named as a key, it follows its slot.
            put(redis, theirs[position][:1], [theirs[position]])
