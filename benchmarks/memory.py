"""What a million users of nine hits each take of Redis, with a model and every list."""

from dataclasses import replace
from statistics import fmean

from benchmarks.drain import count_lists, in_pieces
from pagetrail.settings import Settings
from pagetrail.store.redis_store import RedisStore
from pagetrail.store.room import bytes_by_kind, room
from streamer.demo.private_redis import private_redis
from streamer.intake.loading import load
from streamer.synthetic.news import Shape, synthetic_hits

MILLION = Shape(hits=9_000_000, users=1_000_000, pages=100_000)


def print_memory():
    """Most of it is the public lists, which spell out their pages. So it is measured with short and long ones."""
    with_paths = synthetic_hits(MILLION)
    with_ids = replace(with_paths, pages=[str(100_000 + number) for number in range(len(with_paths.pages))])
    for hits in with_ids, with_paths:
        with private_redis() as url:
            settings = Settings(redis_url=url)
            store = RedisStore(settings)
            load(in_pieces(hits, 250_000), store, settings)
            kinds = ", ".join(f"{kind} {size / 1e6:.0f}" for kind, size in bytes_by_kind(store).items())
            print(
                f"{len(hits.users):,} users, {len(hits):,} hits, pages of {fmean(map(len, hits.pages)):.0f} bytes, "
                f"{count_lists(store):,} user lists: {room(store).used / 1e6:.0f} MB\n"
                f"  About {kinds}.",
                flush=True,
            )
