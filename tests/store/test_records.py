import struct
from random import Random

import numpy as np
import pytest

from pagetrail import PagetrailError
from pagetrail.core.edits import Edit
from pagetrail.core.hits import page_ids
from pagetrail.core.timelines import Timelines
from pagetrail.settings import Settings
from pagetrail.store.layout import HEADER, chunk_field, chunk_positions
from pagetrail.store.records import rewritten, unpack
from streamer.writing import additions
from streamer.writing.pipeline import Pipeline
from tests.sites import START_MS, assert_exact, columns, visits
from tests.slow import Hit


def test_format_1_byte_for_byte(store, settings):
    """Stored state must open in every later release, so a change here needs a new format and a migration."""
    Pipeline(store, settings).add(columns([Hit("ann", "/a", START_MS), Hit("ann", "/b", START_MS + 5, 404)]), False)
    a, b = bytes.fromhex("ac7a9193037c4a10"), bytes.fromhex("f5e29207b3d5cb09")
    shard = f"{settings.site}:{{0}}:"
    head = store.redis.call("HGET", shard + "heads", "ann")
    stamps = [(START_MS << 4).to_bytes(6, "little"), ((START_MS + 5) << 4 | 1).to_bytes(6, "little")]
    assert head[:2] + head[10:] == b"\x01\x00" + bytes(6) + stamps[0] + a + stamps[1] + b
    assert store.redis.call("HGETALL", shard + "texts") == {a: b"/a", b: b"/b"}
    assert store.redis.call("GET", f"{shard}tail:views:{a[6] % 8}") == a + struct.pack("<ii", START_MS // 600_000, 1)
    assert store.redis.call("HGETALL", shard + "days") == {b"20089": b"2"}
    assert store.redis.call("HMGET", shard + "meta", "format", "shards") == [b"1", b"1"]
    assert page_ids(["/a"]).tobytes() == a


def test_a_later_format_is_refused(store):
    with pytest.raises(PagetrailError, match="later version"):
        unpack([b"\x02" + bytes(15)])
    store.redis.call("HSET", store.keys.meta, "format", 2)
    with pytest.raises(PagetrailError, match="format 2"):
        store.state()


@pytest.mark.parametrize("length", [5000, 10_000])
def test_one_more_hit_writes_little_however_long_the_timeline(store, settings, monkeypatch, length):
    hits, pipeline, sent = (
        visits("bot", *(f"/{step % 300}" for step in range(length + 70))),
        Pipeline(store, settings),
        [],
    )
    pipeline.add(columns(hits[:length]), False)
    [shard] = store.shards
    monkeypatch.setattr(shard, "commit", lambda commit, real=shard.commit: sent.append(commit) or real(commit))
    for hit in hits[length:]:
        pipeline.add(columns([hit]), False)
    assert max(len(each.heads["bot"]) + sum(len(chunk) for _, chunk in each.chunks) for each in sent) < 2000
    assert_exact(store, hits)


def test_positions_wrap_around(any_store, monkeypatch):
    monkeypatch.setattr(additions, "MAX_USER_HITS", 150)
    monkeypatch.setattr("pagetrail.store.records._NEW_USER", struct.pack("<BB8sIH", 1, 0, b"", 2**32 - 100, 0))
    hits = visits("bot", *(f"/{step % 9}" for step in range(400)))
    for first in range(0, 400, 40):
        Pipeline(any_store, Settings()).add(columns(hits[first : first + 40]), False)
        assert_exact(any_store, hits[: first + 40], most=150)


@pytest.mark.parametrize("seed", range(20))
def test_after_any_edits_the_stored_pieces_make_up_the_record_and_none_is_left_over(seed):
    random, hits, record, head, chunks = Random(seed), [], b"", b"", {}

    def timeline(hits):
        return Timelines(np.array([0, len(hits)]), *np.array(hits, np.int64).reshape(-1, 3).T.copy())

    for _ in range(40):
        expired = min(random.choice([0, 0, 1, 63, 64, 200]), len(hits))
        after = hits[expired:]
        at = random.choice([len(after), random.randint(0, len(after))])
        new = [(random.randrange(2**40), random.randrange(2**60), 1) for _ in range(random.choice([0, 1, 64, 150]))]
        after[at : at + random.choice([0, 0, 1, 100])] = new
        edit = Edit.of(timeline(hits), timeline(after), np.array([expired]))
        rewrite = rewritten(["u"], [record], edit, {}, random.randbytes(8))
        assert rewrite.changed.tolist() == [after != hits]

        hits, [record], head = after, rewrite.records, rewrite.heads.get("u", head)
        chunks = {field: chunk for field, chunk in (chunks | dict(rewrite.chunks)).items() if chunk}
        fields = [chunk_field("u", position) for position in chunk_positions(head)] if head else []
        assert set(chunks) == set(fields)
        assert head[: HEADER.size] + b"".join(map(chunks.get, fields)) + head[HEADER.size :] == record
        assert list(zip(*(column.tolist() for column in unpack([record])[1:]))) == hits
