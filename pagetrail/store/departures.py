"""Taking forgotten users out of the serving model, without waiting for a batch job."""

from itertools import compress

import numpy as np

from pagetrail.core.ranking.model import Model
from pagetrail.store.base import Store, by_shard
from pagetrail.store.leases import new_token
from pagetrail.store.models import load_model, pack_model
from pagetrail.store.sequences import MODEL_TAG, unpack_sequences


def drop_departed(store: Store, lease_token: str = "") -> None:
    """Publish the model without them, and mark the lists that they had a vote in."""
    while departed := store.departed():
        model = load_model(store)
        if departed.keys() & model.member_numbers.keys():
            # Members keep their numbers, so the stored sequences still hold.
            serving, model = model.id, model.without(departed, model.id[:MODEL_TAG] + new_token())
            if not store.publish_model(model.id, pack_model(model), replacing=serving):
                continue
        if model.is_vacant.any():
            for shard, users in by_shard(store, _next_to_vacancies(store, model)):
                shard.mark_users("stale", users)
        store.clear_departed(departed, model.id, lease_token)
        return


def _next_to_vacancies(store: Store, model: Model) -> list[str]:
    affected = {model.members[row] for row in np.flatnonzero(model.is_vacant[model.neighbours].any(axis=1)).tolist()}
    for shard in store.shards:
        for sequences in shard.scan_sequences():
            is_known, _, neighbours = unpack_sequences(model.id, list(sequences.values()))
            vacancies = neighbours.only(model.is_vacant[neighbours.values]).lengths
            for user, has_any in zip(compress(sequences, is_known), vacancies):
                (affected.add if has_any else affected.discard)(user)
    return list(affected)
