"""Which faults strike, and which of them together."""

from collections.abc import Callable
from typing import NamedTuple

from chaos import faults

# A group's lanes run at once, and a lane's faults one after another. FIRST runs before the others, straight after a
# check: a wipe would heal the damage of any fault before it, and a change of retention needs the workers to itself.
FIRST = "first"
_FAULTS_IN_LANE = {FIRST: 1, "workers": 1, "job": 1, "kafka": 2, "redis": 4}


class Kind(NamedTuple):
    strike: Callable
    lane: str
    weight: float
    """How often it comes after its first time. Slow faults are rare, so that a run has many."""
    only_on: str | None = None

    @property
    def name(self):
        return self.strike.__name__.replace("_", "-")


KINDS = [
    Kind(faults.kill_worker, "workers", 4),
    Kind(faults.pause_worker, "workers", 1.2),
    Kind(faults.scale_workers, "workers", 0.1),
    Kind(faults.kill_job, "job", 1.5),
    Kind(faults.add_partition, "kafka", 0),
    Kind(faults.restart_broker, "kafka", 0.7),
    Kind(faults.cut_kafka, "kafka", 6),
    Kind(faults.cut_redis, "redis", 6),
    Kind(faults.fill_redis, "redis", 4),
    Kind(faults.roll_back, "redis", 5),
    Kind(faults.fail_over, "redis", 6, only_on="sentinel"),
    Kind(faults.move_shard, "redis", 3, only_on="cluster"),
    Kind(faults.move_list, "redis", 2, only_on="cluster"),
    Kind(faults.roll_back_node, "redis", 3, only_on="cluster"),
    Kind(faults.wipe, FIRST, 2),
    Kind(faults.wipe_and_restore, FIRST, 0.3),
    Kind(faults.shorten_retention, FIRST, 0),
]


def shuffled_deck(kinds, count, random):
    """Every kind once, as far as the count allows, and the rest by weight."""
    deck, weights = random.sample(kinds, min(count, len(kinds))), [kind.weight for kind in kinds]
    if any(weights):
        deck += random.choices(kinds, weights, k=count - len(deck))
    random.shuffle(deck)
    return deck


def deal(deck):
    """Take the next group off the deck, by lane."""
    group = {lane: [] for lane in _FAULTS_IN_LANE}
    for kind in list(deck):
        if len(group[kind.lane]) < _FAULTS_IN_LANE[kind.lane]:
            group[kind.lane].append(kind)
            deck.remove(kind)
    return group
