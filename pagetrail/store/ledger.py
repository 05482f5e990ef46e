"""Counts, kept as a ledger: a commit appends signed rows, and a key's count is the sum of its rows.

Appending packed rows costs Redis a small fraction of incrementing a field for each, and lets every worker follow
the live signals by reading only what is new. A table has a fixed number of parts, so that no read or write is large.
Each part is a compressed base of netted rows and a tail of appended ones, which any worker folds in now and then.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Literal, NamedTuple

import numpy as np

from pagetrail.core.arrays import grouped
from pagetrail.core.buckets import widened
from pagetrail.core.counts import Counts, Table, counts_of, joined, netted
from pagetrail.store.base import PartRead, Place, Shard, Store
from pagetrail.store.parts import PARTS
from pagetrail.store.squeezing import squeezed, unsqueezed

_PAGE, _OTHER, _BUCKET, _N = ("page", "<i8"), ("other", "<i8"), ("bucket", "<i4"), ("n", "<i4")
_SMALLEST_TAIL_TO_FOLD = 16 * 1024
_TAIL_END_BYTES = 256


class Layout(NamedTuple):
    row: np.dtype[np.void]
    spread_by: Literal["page", "both pages"] = "page"


TABLES: Mapping[Table, Layout] = {
    "sessions": Layout(np.dtype([_PAGE, _N])),
    "visitors": Layout(np.dtype([_PAGE, _N])),
    "pairs": Layout(np.dtype([_PAGE, _OTHER, _N]), "both pages"),
    "views": Layout(np.dtype([_PAGE, _BUCKET, _N])),
    "steps": Layout(np.dtype([_PAGE, _OTHER, _BUCKET, _N])),
    "missing": Layout(np.dtype([_PAGE, _OTHER, _N])),
}
_TABLE_OF = {part: table for table in TABLES for part in PARTS[table]}


def _pack(table: Table, counts: Counts) -> bytes:
    rows = np.empty(len(counts.n), TABLES[table].row)
    for column in rows.dtype.names or ():
        rows[column] = getattr(counts, column)
    return rows.tobytes()


def _unpack(table: Table, packed: bytes | bytearray) -> Counts:
    rows = np.frombuffer(packed, TABLES[table].row)
    return counts_of(**{column: rows[column].astype(np.int64) for column in rows.dtype.names or ()})


def summed(table: Table, counts: Counts, newest_ms: int) -> Counts:
    """The one form that equal counts have, however they were arrived at."""
    return widened(counts, newest_ms) if "bucket" in (TABLES[table].row.names or ()) else netted(counts)


def tails_of(tables: Mapping[Table, Counts]) -> dict[str, bytes]:
    """The rows to append to each part."""
    tails: dict[str, bytes] = {}
    for table, counts in tables.items():
        layout, parts = TABLES[table], len(PARTS[table])
        spread = counts.page if layout.spread_by == "page" else counts.page ^ counts.other
        # The high bits, since the low ones pick slots when a part's pages are indexed.
        by_part = grouped(spread >> 48 & parts - 1, parts)
        packed, ends = _pack(table, counts.take(by_part.values)), (by_part.starts * layout.row.itemsize).tolist()
        tails |= {part: packed[begin:end] for part, begin, end in zip(PARTS[table], ends, ends[1:]) if begin < end}
    return tails


def _read(shard: Shard, places: Sequence[Place]) -> Iterator[PartRead]:
    done = 0
    while done < len(places):
        reads = shard.read_parts(places[done:])
        yield from reads
        done += len(reads)


def _whole(part: str, *reads: PartRead) -> Counts:
    return _unpack(
        _TABLE_OF[part], b"".join(rows for read in reads for rows in (unsqueezed(read.base or b""), read.tail))
    )


def read_parts(shards: Sequence[Shard], table: Table, newest_ms: int = 0) -> Iterator[Counts]:
    """A table, summed part by part. While hits arrive, the parts are not all of one moment."""
    places = [Place(part) for part in PARTS[table]]
    for part, *reads in zip(PARTS[table], *(_read(shard, places) for shard in shards)):
        yield summed(table, _whole(part, *reads), newest_ms)


def read_table(store: Store, table: Table, newest_ms: int = 0) -> Counts:
    return joined(list(read_parts(store.shards, table, newest_ms)))


def fold_overgrown(store: Store, share: float = 1 / 2) -> None:
    """Fold the tails that have reached a share of their base's size, so that a row is rewritten only a few times."""
    parts, newest_ms = list(_TABLE_OF), store.state().newest_ms
    for shard in store.shards:
        sizes = zip(parts, shard.part_sizes(parts))
        # A base has about twice as many bytes of rows as it takes.
        due = [Place(part) for part, (base, tail) in sizes if tail > 2 * max(base, _SMALLEST_TAIL_TO_FOLD) * share]
        for place, read in zip(due, _read(shard, due)):
            table = _TABLE_OF[place.part]
            shard.fold(place.part, read, squeezed(_pack(table, summed(table, _whole(place.part, read), newest_ms))))


class Follower:
    """A copy of some tables, kept up to date by reading what was appended."""

    def __init__(self, store: Store, tables: Sequence[Table]) -> None:
        self._store, self._parts = store, [part for table in tables for part in PARTS[table]]
        self._copies: dict[Shard, dict[str, tuple[Place, bytearray]]] = {}

    def catch_up(self) -> bool:
        """Returns whether anything was new."""
        news = False
        for shard in self._store.shards:
            copy = self._copies.setdefault(shard, {part: (Place(part), bytearray()) for part in self._parts})
            had = list(copy.values())
            for (place, rows), read in zip(had, _read(shard, [place for place, _ in had])):
                if read.base is not None or read.tail:
                    if read.base is not None:
                        place, rows = Place(place.part, read.fold), bytearray(unsqueezed(read.base))
                    rows += read.tail
                    size, end = place.tail_bytes + len(read.tail), place.tail_end + read.tail[-_TAIL_END_BYTES:]
                    copy[place.part], news = (Place(place.part, read.fold, size, end[-_TAIL_END_BYTES:]), rows), True
        return news

    def parts(self, table: Table, newest_ms: int) -> Iterator[Counts]:
        """The table, summed, in pieces of a size that suits the processor's cache. No part is split."""
        piece = bytearray()
        for part in PARTS[table]:
            for copy in self._copies.values():
                piece += copy[part][1]
            if len(piece) > 2**19 or part == PARTS[table][-1]:
                yield summed(table, _unpack(table, piece), newest_ms)
                piece = bytearray()

    def table(self, table: Table, newest_ms: int) -> Counts:
        return joined(list(self.parts(table, newest_ms)))


class Tally:
    """Counts made apart from a shard, to check its own against or to replace them with."""

    def __init__(self, newest_ms: int) -> None:
        self._newest_ms = newest_ms
        self._rows = {part: bytearray() for part in _TABLE_OF}
        self._summed_bytes = dict.fromkeys(_TABLE_OF, _SMALLEST_TAIL_TO_FOLD)

    def add(self, tables: Mapping[Table, Counts]) -> None:
        for part, rows in tails_of(tables).items():
            self._rows[part] += rows
            if len(self._rows[part]) > 2 * self._summed_bytes[part]:
                self._rows[part] = bytearray(self._base(part))
                self._summed_bytes[part] = max(len(self._rows[part]), _SMALLEST_TAIL_TO_FOLD)

    def excess(self, shard: Shard, table: Table) -> Counts:
        """What the shard's table has more than this one."""
        parts = zip(PARTS[table], read_parts([shard], table, self._newest_ms))
        return joined([netted(joined([stored, self._sum(part).negated()])) for part, stored in parts])

    def replace(self, shard: Shard) -> None:
        for part in _TABLE_OF:
            while not shard.fold(part, shard.read_parts([Place(part)])[0], squeezed(self._base(part))):
                pass

    def _sum(self, part: str) -> Counts:
        return summed(_TABLE_OF[part], _unpack(_TABLE_OF[part], self._rows[part]), self._newest_ms)

    def _base(self, part: str) -> bytes:
        return _pack(_TABLE_OF[part], self._sum(part))
