"""The names of a site's Redis keys. docs/storage.md says what each holds."""


class Keys:
    def __init__(self, site: str) -> None:
        self.user_list = f"{site}:user:"
        self.page_list = f"{site}:page:"
        self.trending = f"{site}:trending"
        self.titles = f"{site}:titles"

        # The braces put all that one commit touches, which is a shard, in one Cluster slot.
        shard = f"{site}:{{0}}:"
        self.meta = shard + "meta"
        self.heads = shard + "heads"
        self.chunks = shard + "chunks"
        self.sequences = shard + "sequences"
        self.page_hits = shard + "page-hits"
        self.texts = shard + "texts"
        self.days = shard + "days"
        self.bases = shard + "bases"
        self.folds = shard + "folds"
        self.marks = {"dirty": shard + "dirty", "stale": shard + "stale"}
        self.marked_pages = shard + "dirty-pages"
        self.offsets = shard + "offsets"
        self.last_records = shard + "last-records"
        self.tail = shard + "tail:"
        self.chain = shard + "chain:"
        self.lease = shard + "lease:"
        self.model = shard + "model:"
