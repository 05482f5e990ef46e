"""Users' neighbours: as stored, else as the model has them, and searched anew if those are out of date."""

from typing import NamedTuple

import numpy as np

from pagetrail.core.arrays import Ints, Mask, Rows
from pagetrail.core.ranking.model import Model
from pagetrail.store.base import Shard
from pagetrail.store.sequences import pack_sequence, unpack_sequences


class Neighbourhoods(NamedTuple):
    members: Ints
    """A row of neighbours for each user."""
    outdated: Mask
    """Whether they were found for an earlier sequence, or not yet at all."""
    packed: list[bytes]


def neighbourhoods(shard: Shard, model: Model, users: list[str], sequences: Rows, search: bool) -> Neighbourhoods:
    members, packed = np.full((len(users), model.terms.max_neighbours), -1), np.full(len(users), b"", object)
    outdated: Mask = sequences.lengths >= model.terms.min_clusters
    eligible, names = np.flatnonzero(outdated), np.array(users, object)

    read = np.array(shard.read_sequences(names[eligible].tolist()), object)
    is_stored, clusters, neighbours = unpack_sequences(model.id, read.tolist())
    rows, owners = eligible[is_stored], neighbours.owners
    members[rows[owners], np.arange(len(owners)) - neighbours.starts[owners]] = neighbours.values
    outdated[rows], packed[rows] = ~sequences.take(rows).equals(clusters), read[is_stored]

    rows = eligible[~is_stored]
    member = np.array([model.member_numbers.get(user, -1) for user in names[rows]], np.int64)
    rows, member = rows[member >= 0], member[member >= 0]
    members[rows], outdated[rows] = model.neighbours[member], ~sequences.take(rows).equals(model.sequences.take(member))

    outdated |= model.is_vacant[members].any(axis=1)
    if search and len(rows := np.flatnonzero(outdated)):
        members[rows], outdated[rows] = model.neighbours_of(names[rows].tolist(), sequences.take(rows)), False
        for row in rows.tolist():
            packed[row] = pack_sequence(model.id, sequences.row(row), members[row, members[row] >= 0])
    return Neighbourhoods(members, outdated, packed.tolist())
