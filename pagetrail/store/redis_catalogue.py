"""The catalogue in Redis, beside the first shard. base.py says what the methods of a catalogue promise."""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import NamedTuple

from pagetrail.core.catalogue import HIDE, NEVER, Changes, Entry, is_hide
from pagetrail.store.catalogue import pack_entry, part_of, unpack_entry
from pagetrail.store.connection import FIELDS_A_CALL, Connection, in_calls
from pagetrail.store.keys import Keys
from pagetrail.store.leases import new_token
from pagetrail.store.outbox import deliver
from pagetrail.store.redis_shard import RedisShard, Span

ENTRIES_A_SCRIPT = 250
# Any message on the topic is newer than what a backup had, or an earlier topic.
_LONG_AGO_MS = 0


class Change(NamedTuple):
    key: str
    entry: Entry | None
    time_ms: int


class RedisCatalogue:
    """It writes also while Redis is full, so that a page can always be hidden."""

    def __init__(self, redis: Connection, keys: Keys, shards: Callable[[], Sequence[RedisShard]]) -> None:
        self._redis, self._keys, self._shards = redis.overfilling(), keys, shards

    def put(self, changes: Changes, now_ms: int) -> None:
        for some in in_calls([Change(*each, now_ms) for each in changes.items()], ENTRIES_A_SCRIPT):
            self._put(some, now_ms)

    def put_missing(self, entries: Mapping[str, Entry], now_ms: int) -> None:
        """Add those keys that the catalogue lacks."""
        for some in in_calls([Change(*each, _LONG_AGO_MS) for each in entries.items()], ENTRIES_A_SCRIPT):
            self._put(some, now_ms, only_missing=True)

    def apply(self, changes: Sequence[Change], span: Span, now_ms: int, skipped: int = 0) -> bool:
        """Messages of the topic, together with their offset. False if the stored one is not where they start."""
        return self._put(changes, now_ms, span=span, skipped=skipped)

    def _put(self, changes: Sequence[Change], now_ms: int, **terms: object) -> bool:
        keys, far = self._keys, self._redis.is_cluster
        touched = [keys.meta, keys.catalogue_versions, keys.closing, keys.catalogue_unannounced, keys.catalogue_offsets]
        touched += [keys.counters, keys.outbox, keys.gone, keys.catalogue_token]
        touched += [*(self._part(key) for key, *_ in changes), *[keys.titles] * (not far)]
        rows = [
            (key, part_of(key), pack_entry(new), new.closes_ms if new else NEVER, is_hide(key), time_ms)
            for key, new, time_ms in changes
        ]
        terms |= {"now_ms": now_ms, "never": NEVER, "token": new_token(), "titles": keys.titles, "far": far}
        fence_ms = self._redis.run("put_entries", touched, changes=rows, **terms)
        if fence_ms:
            self.raise_fence(fence_ms)
        if far:
            deliver(self._redis, keys)
        return fence_ms is not None

    def _part(self, key: str) -> str:
        return f"{self._keys.catalogue}{part_of(key)}"

    def versions(self) -> dict[int, bytes]:
        return {int(part): token for part, token in self._redis.call("HGETALL", self._keys.catalogue_versions).items()}

    def read_part(self, part: int) -> dict[str, Entry]:
        stored = self._redis.call("HGETALL", f"{self._keys.catalogue}{part}")
        return {key.decode(): unpack_entry(packed) for key, packed in stored.items()}

    # Lists

    def closing_times(self, pages: Sequence[str]) -> list[int]:
        """From when each page is not shown, because it is hidden, expires or is gone."""
        found = []
        for some in in_calls(pages):
            times = self._redis.call("ZMSCORE", self._keys.closing, *some, *(HIDE + page for page in some))
            for own, hide, is_gone in zip(
                times, times[len(some) :], self._redis.call("SMISMEMBER", self._keys.gone, *some)
            ):
                found.append(0 if is_gone or hide is not None else NEVER if own is None else int(float(own)))
        return found

    def gone(self) -> set[str]:
        return {page.decode() for some in self._redis.scan("SSCAN", self._keys.gone) for page in some}

    def set_gone(self, gone: Collection[str], back: Collection[str], now_ms: int) -> None:
        for name, pages in ("gone", gone), ("back", back):
            for some in in_calls(list(pages), ENTRIES_A_SCRIPT):
                self._put([], now_ms, **{name: some})

    def any_closes(self, after_ms: int, until_ms: int) -> bool:
        return bool(self._redis.call("ZCOUNT", self._keys.closing, f"({after_ms}", until_ms))

    def raise_fence(self, fence_ms: int) -> None:
        for shard in self._shards():
            self._redis.run("raise_fence", [shard.keys.meta], fence_ms=fence_ms)

    def end_withdrawal(self, token: bytes, fence_ms: int) -> None:
        self._redis.write("HSET", self._keys.meta, "withdrawn_ms", fence_ms)
        self._redis.run("swap", [self._keys.meta], read=[("withdraw", token)], value="")

    def end_reopening(self, token: bytes, now_ms: int) -> None:
        self._redis.write("HSET", self._keys.meta, "reopened_ms", now_ms)
        self._redis.run("swap", [self._keys.meta], read=[("reopen", token)], value="")

    def retitle(self) -> None:
        """On a Cluster the titles can be on another node than the entries, and either may have lost writes."""
        keys = self._keys
        if not self._redis.is_cluster:
            return
        pages = {page.decode(errors="replace") for some in self._redis.scan("HSCAN", keys.titles) for page in some}
        pages.update(key for part in self.versions() for key, entry in self.read_part(part).items() if entry.title)
        for some in in_calls(list(pages), ENTRIES_A_SCRIPT):
            self._redis.run("retitle", [keys.outbox, *map(self._part, some)], pages=some, titles=keys.titles, far=True)
            deliver(self._redis, keys)

    # The topic

    def positions(self) -> dict[str, tuple[int, str]]:
        """For each partition, the next offset and what tells the last record."""
        stored = self._redis.call("HGETALL", self._keys.catalogue_offsets)
        parts = {name.decode(): value.decode().partition(" ") for name, value in stored.items()}
        return {name: (int(offset), last_record) for name, (offset, _, last_record) in parts.items()}

    def unannounced(self) -> list[Change]:
        """Some of what the topic does not say."""
        drawn = self._redis.call("HRANDFIELD", self._keys.catalogue_unannounced, FIELDS_A_CALL, "WITHVALUES")
        keys = [key.decode() for key in drawn[::2]]
        packed = self._redis.run("read_entries", list(map(self._part, keys)), keys=keys) if keys else []
        entries = (unpack_entry(each) if each else None for each in packed)
        return list(map(Change, keys, entries, map(int, drawn[1::2])))

    def set_announced(self, changes: Sequence[Change]) -> None:
        read = [(change.key, str(change.time_ms)) for change in changes]
        self._redis.run("swap", [self._keys.catalogue_unannounced], read=read, value="")

    def start_anew(self) -> None:
        """For a topic that was made anew: read it from its start, and then give it what it does not have."""
        for part in self.versions():
            keys = [self._keys.catalogue_unannounced, f"{self._keys.catalogue}{part}"]
            self._redis.run("unannounce_entries", keys, time_ms=_LONG_AGO_MS)
        self._redis.call("DEL", self._keys.catalogue_offsets)
        self._redis.write("HINCRBY", self._keys.counters, "topics_made_anew", 1)
