"""A site's state in Redis. base.py says what the methods of a store promise."""

import time
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import takewhile
from typing import NamedTuple

import orjson

from pagetrail.errors import Full, PagetrailError
from pagetrail.settings import Settings
from pagetrail.store.base import FORMAT, Basis, CatalogueState, Job, ListBodies, PageList, Recorded, SiteState, by_shard
from pagetrail.store.connection import FIELDS_A_CALL, Connection, in_calls
from pagetrail.store.keys import Keys, shard_tags
from pagetrail.store.leases import HOLD, JOB, new_token
from pagetrail.store.outbox import deliver
from pagetrail.store.redis_catalogue import RedisCatalogue
from pagetrail.store.redis_shard import RedisShard, Span

_OLDEST_REDIS = 7
# A larger one would keep readers waiting. With what Redis adds, a piece just fills one of its allocator's sizes.
_MODEL_PIECE_BYTES = 2**18 - 64


class Position(NamedTuple):
    """How far a partition has been read."""

    offset: int
    last_record: str = ""


class Backlog(NamedTuple):
    """Work that waits."""

    dirty_users: int
    stale_users: int
    pages: int
    deliveries: int
    sweeps: int


class RedisStore:
    """One writer, which threads may share. Unless it `waits`, a commit raises Unavailable while writers are held."""

    def __init__(self, settings: Settings, waits: bool = True, redis: Connection | None = None) -> None:
        self._settings, self._waits = settings, waits
        self.redis = redis or Connection(settings.redis_url)
        self.keys = Keys(settings.site)
        self.catalogue = RedisCatalogue(self.redis, self.keys, lambda: self.shards)
        self._made: dict[int, RedisShard] = {}
        self._shards: list[RedisShard] = []

    def close(self) -> None:
        self.redis.close()

    def overfilling(self) -> "RedisStore":
        twin = RedisStore(self._settings, self._waits, self.redis.overfilling())
        twin._shards = twin._first(len(self._shards))
        return twin

    @property
    def shards(self) -> list[RedisShard]:
        """As many as the site was made with. Once that is known it is kept, even if Redis loses everything."""
        if not self._shards:
            # The first shard alone may have lost its data. Any site with more has a tag of 1 or 2.
            recorded = (self.redis.call("HGET", Keys(self._settings.site, tag).meta, "shards") for tag in range(3))
            if not (number := next(filter(None, recorded), None)):
                return self._first(self._settings.shards)
            self._shards = self._first(int(number))
        return self._shards

    def _first(self, shards: int) -> list[RedisShard]:
        def shard(tag: int) -> RedisShard:
            return RedisShard(self.redis, Keys(self._settings.site, tag), self._waits, self._share_basis)

        return [self._made.setdefault(tag, shard(tag)) for tag in shard_tags(shards)]

    def check_server(self) -> None:
        """Refuse a server on which counts could not stay exact."""
        for server in self.redis.primaries():
            info, where = server.call("INFO"), f"Redis at {self.redis.address}"
            if int(str(info["redis_version"]).partition(".")[0]) < _OLDEST_REDIS:
                raise PagetrailError(
                    f"{where} is version {info['redis_version']}. Pagetrail needs {_OLDEST_REDIS} or later."
                )
            if info["maxmemory_policy"] != "noeviction":
                raise PagetrailError(
                    f"{where} may evict keys ({info['maxmemory_policy']}). Set its maxmemory-policy to noeviction."
                )

    def check_room(self) -> None:
        """Raises Full if any server is."""
        for server in self.redis.primaries():
            server.overfilling(False).run("write", [])

    def state(self) -> SiteState:
        metas = [shard.read_hash(shard.keys.meta) for shard in self.shards]
        first, latest = metas[0], max(metas, key=lambda meta: int(meta.get("changed_ms", 0)))

        def numbers(field: str) -> list[int]:
            return [int(meta.get(field, 0)) for meta in metas]

        def any_of(field: str) -> bytes:
            return next((meta[field] for meta in metas if field in meta), b"")

        if max(numbers("format")) > FORMAT:
            raise PagetrailError(
                f"The site is stored in format {max(numbers('format'))}, not {FORMAT}. Upgrade Pagetrail."
            )
        if set(numbers("shards")) - {0, len(metas)} and self._shards:
            raise PagetrailError("The site was made anew with another number of shards. Start this process again.")
        job = Job(**orjson.loads(first.get("job", b"{}")))
        return SiteState(
            recorded=Recorded(
                any_of("counting"), latest.get("showing", b""), latest.get("keeping", b""), max(numbers("changed_ms"))
            ),
            relist=any_of("relist"),
            rebuilding=any_of("rebuilding"),
            floor_ms=max(numbers("floor_ms")),
            newest_ms=max(numbers("newest_ms")),
            users=sum(numbers("users")),
            hits=sum(numbers("hits")),
            hits_added=sum(numbers("hits_added")),
            model=first.get("model", b"").decode(),
            job=job,
            job_wanted=float(first.get("job_wanted_after", -1)) == job.started,
            catalogue=CatalogueState(
                version=first.get("catalogue", b""),
                fence_ms=max(numbers("fence_ms")),
                withdraw=first.get("withdraw", b""),
                withdrawn_ms=numbers("withdrawn_ms")[0],
                reopen=first.get("reopen", b""),
                reopened_ms=numbers("reopened_ms")[0],
            ),
        )

    def record_settings(self, recorded: Recorded) -> None:
        shards = orjson.loads(recorded.counting)["shards"]
        terms = {"recorded": recorded, "format": FORMAT, "token": new_token()}
        # The first shard settles how many there are, if two processes make the site at once.
        self.redis.run("record_settings", [self.keys.meta], shards=shards, **terms)
        terms["recorded"] = recorded._replace(counting=self.state().recorded.counting)
        for shard in self.shards[1:]:
            self.redis.run("record_settings", [shard.keys.meta], shards=len(self.shards), **terms)

    def end_relist(self, token: bytes) -> None:
        for shard in self.shards:
            self.redis.run("swap", [shard.keys.meta], read=[("relist", token)], value="")

    def _share_basis(self) -> None:
        """Each shard checks lists against a copy of its own. Reading that first keeps a slow copier from undoing."""
        if others := self.shards[1:]:
            copies = [self.redis.call("HGET", shard.keys.meta, "model") or "" for shard in others]
            state = self.state()
            for shard, copy in zip(others, copies):
                self.redis.run("swap", [shard.keys.meta], read=[("model", copy)], value=state.model)
            if state.recorded.counting:
                self.record_settings(state.recorded)

    def backlog(self) -> Backlog:
        call, floor_ms = self.redis.call, self.state().floor_ms

        def of(keys: Keys) -> list[int]:
            unswept = int(call("HGET", keys.meta, "swept_ms") or 0) < floor_ms
            marks = [call("SCARD", key) for key in keys.marks.values()]
            return [*marks, call("HLEN", keys.marked_pages), call("LLEN", keys.outbox), unswept]

        return Backlog(*map(sum, zip(*(of(shard.keys) for shard in self.shards))))

    def count_pages(self) -> int:
        if len(self.shards) == 1:
            return int(self.redis.call("HLEN", self.keys.page_hits))
        return len({page for shard in self.shards for page in shard.page_hits()})

    def counters(self) -> dict[str, int]:
        total = Counter[str]()
        for shard in self.shards:
            total.update({name: int(number) for name, number in shard.read_hash(shard.keys.counters).items()})
        return dict(sorted(total.items()))

    def read_records(self, users: Sequence[str]) -> list[bytes]:
        if len(self.shards) == 1:
            return self.shards[0].read_records(users)
        found: dict[str, bytes] = {}
        for shard, theirs in by_shard(self, list(users[:FIELDS_A_CALL])):
            found |= zip(theirs, shard.read_records(theirs))
        return [found[user] for user in takewhile(found.__contains__, users)]

    def texts(self, ids: Sequence[bytes]) -> list[str]:
        first, *others = self.shards
        texts = first.texts(ids)
        for shard in others:
            missing = [row for row, text in enumerate(texts) if not text]
            for row, text in zip(missing, shard.texts([ids[row] for row in missing])):
                texts[row] = text
        return texts

    def add_hosts(self, hosts: Collection[str]) -> None:
        for some in in_calls(list(hosts)):
            self.redis.write("SADD", self.keys.hosts, *some)

    def hosts(self) -> set[str]:
        return {host.decode() for some in self.redis.scan("SSCAN", self.keys.hosts) for host in some}

    # The chain and the offsets

    def start_chain(self) -> None:
        for shard in list(self._made.values()):
            shard.start_chain()

    def end_chain(self) -> None:
        for shard in self.shards:
            shard.end_chain()

    def positions(self) -> dict[str, Position]:
        """For each partition that all shards know, that of the one that is furthest behind."""
        known = []
        for shard in self.shards:
            offsets, records = shard.read_hash(shard.keys.offsets), shard.read_hash(shard.keys.last_records)
            known.append({name: Position(int(at), records.get(name, b"").decode()) for name, at in offsets.items()})
        return {name: min(each[name] for each in known) for name in known[0] if all(name in each for each in known)}

    def offsets(self) -> dict[str, int]:
        return {name: position.offset for name, position in self.positions().items()}

    def check_chain(self) -> None:
        self.advance_offsets([])

    def advance_offsets(self, spans: Sequence[Span], counters: Mapping[str, int] | None = None) -> None:
        """With no spans, it still finds out whether Redis has lost any of this writer's writes."""
        for shard in reversed(self.shards):
            shard.advance_offsets(spans, counters or {} if shard is self.shards[0] else {})

    # Lists

    def marked_pages(self, limit: int) -> dict[bytes, bytes]:
        """The first shard takes over the others' marks, so that one mark stands for a page's one list."""
        first, *others = self.shards
        for shard in others:
            marks = shard.marked_pages(limit)
            first.mark_pages(list(marks), shard.texts(list(marks)))
            for some in in_calls([PageList(id_, mark, "", b"") for id_, mark in marks.items()]):
                shard.write_page_lists(some, None, None)
        self.deliver_lists(wait=False)
        return first.marked_pages(limit)

    def mark_pages(self, ids: Sequence[bytes]) -> None:
        self.shards[0].mark_pages(ids, self.texts(ids))

    def write_page_lists(self, lists: Sequence[PageList], trending: bytes, basis: Basis) -> bool:
        return self.shards[0].write_page_lists(lists, trending, basis)

    def deliver_lists(self, wait: bool) -> None:
        """On a Cluster, deliver what a writer that died has left in the outboxes."""
        for shard in self.shards if self.redis.is_cluster else ():
            while not deliver(self.redis.overfilling(), shard.keys) and wait:
                time.sleep(0.02)

    def scan_lists(self, prefix: str) -> Iterator[list[str]]:
        """The users or the pages that have a list."""
        for server in self.redis.primaries():
            for keys in server.scan("SCAN", "", "MATCH", prefix + "*"):
                yield [key.decode(errors="replace").removeprefix(prefix) for key in keys]

    def scan_list_bodies(self) -> Iterator[ListBodies]:
        def named(prefix: str, lists: dict[str, bytes]) -> dict[str, bytes]:
            return {key[len(prefix) :]: body for key, body in lists.items() if key.startswith(prefix)}

        self.deliver_lists(wait=True)
        for primary in self.redis.primaries():
            with primary.pinned() as server:
                cursor, pattern = None, self.keys.user_and_page_lists
                while cursor != b"0":
                    cursor, keys, bodies = server.run("scan_lists", [], cursor=cursor or 0, pattern=pattern)
                    lists = {key.decode(errors="replace"): body for key, body in zip(keys, bodies) if body}
                    yield ListBodies(named(self.keys.user_list, lists), named(self.keys.page_list, lists))

    def titles(self, pages: Sequence[str]) -> list[str]:
        return [title.decode(errors="replace") for title in self.redis.fields(self.keys.titles, pages)]

    # Leases and the model

    def lease(self, name: str, token: str, seconds: float) -> bool:
        return all(self._lease(key, token, seconds, take=True) for key in self._lease_keys(name))

    def renew(self, name: str, token: str, seconds: float) -> bool:
        renewed = [self._lease(key, token, seconds, take=False) for key in self._lease_keys(name)]
        return all(renewed)

    def _lease_keys(self, name: str) -> list[str]:
        return [shard.keys.lease + name for shard in self.shards] if name == HOLD else [self.keys.lease + name]

    def _lease(self, key: str, token: str, seconds: float, take: bool) -> bool:
        return bool(self.redis.run("lease", [key], token=token, milliseconds=round(seconds * 1000), take=take))

    def is_leased(self, name: str) -> bool:
        return bool(self.redis.call("EXISTS", self.keys.lease + name))

    def publish_model(self, model: str, blob: bytes, *, lease_token: str = "", replacing: str = "") -> bool:
        key, pieces, outcome = self.keys.model + model, range(0, len(blob), _MODEL_PIECE_BYTES), None
        terms = {"model": model, "pieces": len(pieces), "lease_token": lease_token}
        try:
            for first in pieces:
                self.redis.run("add_model_piece", [key], blob[first : first + _MODEL_PIECE_BYTES])
        except Full:
            self.redis.call("UNLINK", key)
            raise
        while outcome is None or (outcome == b"overtaken" and not replacing):
            old = replacing or self.state().model
            keys = [self.keys.meta, self.keys.lease + JOB, key, self.keys.model + old]
            outcome = self.redis.overfilling().run("switch_model", keys, old_model=old, **terms)
        if outcome != b"done":
            self.redis.call("UNLINK", key)
        self._share_basis()
        return bool(outcome == b"done")

    def ask_for_job(self, after: Job) -> None:
        self.redis.call("HSET", self.keys.meta, "job_wanted_after", repr(after.started))

    def finish_job(self, job: Job) -> None:
        self.redis.call("HSET", self.keys.meta, "job", orjson.dumps(job._asdict()))

    def read_model(self, model: str) -> bytes:
        key = self.keys.model + model
        pieces = [self.redis.call("LINDEX", key, piece) for piece in range(self.redis.call("LLEN", key))]
        return b"" if None in pieces else b"".join(pieces)

    def add_departed(self, users: Sequence[str]) -> None:
        self.shards[0].add_departed(users)

    def departed(self) -> dict[str, bytes]:
        return self.shards[0].read_hash(self.keys.departed)

    def clear_departed(self, departed: Mapping[str, bytes], model: str, lease_token: str) -> None:
        keys = [self.keys.meta, self.keys.lease + JOB, self.keys.departed]
        for some in in_calls(list(departed.items())):
            self.redis.run("clear_departed", keys, departed=some, model=model, lease_token=lease_token)
