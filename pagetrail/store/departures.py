"""Taking forgotten users out of the serving model, without waiting for a batch job."""

import numpy as np

from pagetrail.store.base import Store
from pagetrail.store.leases import new_token
from pagetrail.store.models import load_model, pack_model
from pagetrail.store.sequences import MODEL_TAG, NUMBER, unpack_sequence


def drop_departed(store: Store, lease_token: str = "") -> None:
    """Publish the model without them, and mark the lists that they had a vote in."""
    while departed := store.departed():
        model = load_model(store)
        if departed.keys() & model.member_numbers.keys():
            # Members keep their numbers, so the stored sequences still hold.
            serving, model = model.id, model.without(departed, model.id[:MODEL_TAG] + new_token())
            if not store.publish_model(model.id, pack_model(model), replacing=serving):
                continue
        for shard in store.shards if model.is_vacant.any() else ():
            for sequences in shard.scan_sequences():
                stored = {user: unpack_sequence(model.id, packed) for user, packed in sequences.items()}
                neighbours = {user: np.frombuffer(each.neighbours, NUMBER) for user, each in stored.items() if each}
                shard.mark_users(
                    "stale", [user for user, theirs in neighbours.items() if model.is_vacant[theirs].any()]
                )
        store.clear_departed(departed, model.id, lease_token)
        return
