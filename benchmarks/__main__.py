"""Pagetrail and its peers, one after another on the same topic, on servers of the benchmark's own."""

from functools import partial
from pathlib import Path
from typing import Literal

import cyclopts

from benchmarks.accuracy import print_accuracy
from benchmarks.catalogue import print_catalogue
from benchmarks.clustering import print_clustering
from benchmarks.drain import PEERS, in_pieces, print_drains
from benchmarks.freshness import print_freshness
from benchmarks.job import print_job
from benchmarks.memory import print_memory
from benchmarks.mining import print_mining
from benchmarks.neighbours import print_neighbours
from benchmarks.reading import print_reading
from benchmarks.rivals import print_rivals
from benchmarks.scaling import print_restarts, print_scaling
from benchmarks.serving import print_serving
from benchmarks.set_ups import compare_set_ups
from benchmarks.sites import whole_file
from benchmarks.sizes.table import print_sizes
from benchmarks.soak import print_soak
from benchmarks.stages import print_stages
from benchmarks.starts import print_first_demo, print_starts
from benchmarks.timelines import microseconds_a_hit
from pagetrail.settings import Settings
from scripts.servers import free_port, private_kafka
from streamer.demo.private_redis import private_redis
from streamer.intake.loading import publish
from streamer.output import say
from streamer.synthetic.news import synthetic_hits

Part = Literal[
    "drain",
    "peers",
    "freshness",
    "timelines",
    "set-ups",
    "memory",
    "soak",
    "reading",
    "catalogue",
    "clustering",
    "mining",
    "neighbours",
    "job",
    "accuracy",
    "rivals",
    "serving",
    "scaling",
    "restarts",
    "sizes",
    "starts",
    "first-demo",
    "stages",
]
USUAL_PARTS = "clustering", "mining", "drain", "peers", "freshness", "timelines"


def main(
    data: Path | None = None,
    *,
    file: tuple[str, ...] = ("oulad-fff.csv.gz",),
    only: tuple[Part, ...] = USUAL_PARTS,
    synthetic: bool = True,
    rate: tuple[int, ...] = (10_000, 20_000),
    size: tuple[str, ...] = (),
):
    """
    Args:
        data: A folder of files of hits, in order of time.
        file: Which of them to use.
        only: The parts to run.
        synthetic: Also use the synthetic news site.
        rate: Hits a second, for freshness.
        size: Of the sites for `sizes`, use only this one.
    """
    sites = {name: lambda name=name: whole_file(data / name) for name in file} if data else {}
    sites |= {"synthetic news site": synthetic_hits} if synthetic else {}
    alone = {"clustering": print_clustering, "mining": partial(print_mining, data), "neighbours": print_neighbours}
    alone |= {"job": print_job, "accuracy": partial(print_accuracy, data), "memory": print_memory}
    alone |= {"rivals": partial(print_rivals, data), "first-demo": print_first_demo}
    for part in (part for part in only if part in alone):
        alone[part]()
    if set(only) <= set(alone):
        return
    with private_redis(free_port()) as redis, private_kafka(free_port()) as kafka:
        if "timelines" in only:
            print("Microseconds a hit, with 1 and with 100 hits of each user in a batch")
            for length in 10, 100, 1000, 10_000:
                one, hundred = (microseconds_a_hit(Settings(redis_url=redis), length, each) for each in (1, 100))
                print(f"  From {length:>6,} stored hits a user{one:>8.0f}{hundred:>8.1f}", flush=True)
        if "reading" in only:
            print_reading(data, Settings(kafka_brokers=kafka))
        if "catalogue" in only:
            print_catalogue(Settings(redis_url=redis, kafka_brokers=kafka))
        if "sizes" in only:
            print_sizes(Settings(redis_url=redis, kafka_brokers=kafka), size)
        if "soak" in only:
            print_soak(Settings(redis_url=redis, kafka_brokers=kafka, topic="soak"))
        for number, (name, read) in enumerate(
            sites.items()
            if {"drain", "peers", "freshness", "set-ups", "serving", "scaling", "restarts", "starts", "stages"}
            & set(only)
            else ()
        ):
            say(f"Preparing {name}.")
            hits, settings = read(), Settings(redis_url=redis, kafka_brokers=kafka, topic=f"hits-{number}")
            print(f"\n{name}: {len(hits):,} hits, {len(hits.users):,} users, {len(hits.pages):,} pages")
            if {"drain", "peers", "stages"} & set(only):
                publish(in_pieces(hits), settings)
            if {"drain", "peers"} & set(only):
                print_drains(hits, settings, PEERS if "peers" in only else {})
            if "stages" in only:
                print_stages(hits, settings)
            if "set-ups" in only:
                compare_set_ups(hits, settings)
            if "scaling" in only:
                print_scaling(hits, settings.model_copy(update={"topic": f"scaling-{number}"}))
            if "restarts" in only:
                print_restarts(hits, settings.model_copy(update={"topic": f"restarts-{number}"}))
            if "serving" in only:
                print_serving(hits, settings)
            if "freshness" in only:
                for each in rate:
                    print_freshness(hits, settings.model_copy(update={"topic": f"live-{number}-{each}"}), each)
            if "starts" in only:
                print_starts(hits, settings.model_copy(update={"topic": f"starts-{number}"}))


if __name__ == "__main__":
    cyclopts.run(main)
