from random import Random

from pagetrail.settings import Settings
from pagetrail.store import ledger
from pagetrail.store.base import Place
from pagetrail.store.squeezing import squeezed
from streamer.writing.pipeline import Pipeline
from tests.sites import awkward_hits, columns, visits


def as_set(counts):
    return set(zip(*(column.tolist() for column in counts)))


def test_a_follower_has_the_stores_counts_through_appends_and_folds(any_store, monkeypatch):
    monkeypatch.setattr(ledger, "_SMALLEST_TAIL_TO_FOLD", 1)
    random, pipeline, follower = Random(0), Pipeline(any_store, Settings()), ledger.Follower(any_store, ["steps"])
    for _ in range(12):
        pipeline.add(columns(awkward_hits(random, count=60)), False)
        if random.random() < 0.4:
            pipeline.fold()
        assert follower.catch_up()
        newest_ms = any_store.state().newest_ms
        assert as_set(follower.table("steps", newest_ms)) == as_set(ledger.read_table(any_store, "steps", newest_ms))
    assert not follower.catch_up()


def test_a_fold_keeps_later_rows_and_fails_if_what_it_summed_is_gone(store, settings):
    pipeline = Pipeline(store, settings)
    pipeline.add(columns(visits("a", "/x")), False)
    [shard], parts = store.shards, ledger.PARTS["sessions"]
    [part] = [part for part, (_, tail) in zip(parts, shard.part_sizes(parts)) if tail]
    [read] = shard.read_parts([Place(part)])
    pipeline.add(columns(visits("b", "/x")), False)

    assert not shard.fold(part, read._replace(tail=bytes(len(read.tail))), b"")
    assert shard.fold(part, read, squeezed(read.tail))
    assert not shard.fold(part, read, squeezed(read.tail))
    assert ledger.read_table(store, "sessions").n.tolist() == [2]
