"""The names of a site's Redis keys. docs/storage.md says what each holds."""

from itertools import count

from redis.crc import REDIS_CLUSTER_HASH_SLOTS, key_slot


def shard_tags(shards: int) -> list[int]:
    """The lowest number in each equal range of the Cluster's slots, so that shards spread evenly over its nodes.

    >>> shard_tags(1), shard_tags(3)
    ([0], [0, 1, 3])
    """
    ranges = ((tag, key_slot(b"%d" % tag) * shards // REDIS_CLUSTER_HASH_SLOTS) for tag in count())
    tags: dict[int, int] = {}
    while len(tags) < shards:
        tag, slots = next(ranges)
        tags.setdefault(slots, tag)
    return list(tags.values())


class Keys:
    """Those of one shard, and the public ones. What belongs to the whole site is in the first shard."""

    def __init__(self, site: str, tag: int = 0) -> None:
        self.user_list = f"{site}:user:"
        self.page_list = f"{site}:page:"
        self.user_and_page_lists = f"{site}:[up]*"
        self.trending = f"{site}:trending"
        self.titles = f"{site}:titles"

        # The braces put all that one commit touches, which is a shard, in one Cluster slot.
        shard = f"{site}:{{{tag}}}:"
        self.meta = shard + "meta"
        self.counters = shard + "counters"
        self.heads = shard + "heads"
        self.chunks = shard + "chunks"
        self.notes = shard + "notes"
        self.unannounced = shard + "unannounced"
        self.parked = shard + "parked:"
        self.sequences = shard + "sequences"
        self.page_hits = shard + "page-hits"
        self.last_views = shard + "last-views"
        self.texts = shard + "texts"
        self.days = shard + "days"
        self.bases = shard + "bases"
        self.folds = shard + "folds"
        self.tail = shard + "tail:"
        self.marks = {"dirty": shard + "dirty", "stale": shard + "stale"}
        self.marked_pages = shard + "dirty-pages"
        self.outbox = shard + "outbox"
        self.offsets = shard + "offsets"
        self.last_records = shard + "last-records"
        self.chain = shard + "chain:"
        self.lease = shard + "lease:"
        self.model = shard + "model:"
        self.hosts = shard + "hosts"
        self.departed = shard + "departed"
        self.catalogue = shard + "catalogue:"
        self.catalogue_versions = shard + "catalogue-versions"
        self.catalogue_offsets = shard + "catalogue-offsets"
        self.catalogue_unannounced = shard + "catalogue-unannounced"
        self.closing = shard + "closing"
        self.gone = shard + "gone"
        self.catalogue_token = shard + "catalogue-token"
        self.feedback = shard + "feedback:"
        self.witness = shard + "witness:"
