"""Where a drain's time goes: the worker's steps one after another, each with the CPU time that it takes."""

import asyncio
import time
from collections import defaultdict
from contextlib import contextmanager

import numpy as np
from aiokafka import AIOKafkaConsumer

from benchmarks.drain import keep_only, model_of
from pagetrail.readers.cleaning import Cleaner
from pagetrail.readers.gathering import Gathering
from pagetrail.readers.lines import LineReader
from streamer.service.consumer import MESSAGES_A_BATCH, gather
from streamer.service.interpreter import tune_interpreter
from streamer.writing.pipeline import Pipeline


def print_stages(hits, settings):
    store, seconds = keep_only(model_of(hits, settings), settings), defaultdict(float)
    pipeline, reader, cleaner = Pipeline(store, settings), LineReader(settings), Cleaner(settings)
    tune_interpreter()

    def redis_seconds():
        used = store.redis.call("INFO", "cpu")
        return used["used_cpu_sys"] + used["used_cpu_user"]

    @contextmanager
    def stage(name, in_redis=lambda: 0):
        before = np.array([time.process_time(), in_redis()])
        yield
        seconds[name] += [time.process_time(), in_redis()] - before

    async def drain():
        options, left = {"bootstrap_servers": settings.kafka_brokers, "auto_offset_reset": "earliest"}, len(hits)
        async with AIOKafkaConsumer(settings.topic, **options) as consumer:
            while left:
                gathering = Gathering(cleaner)
                while gathering.size < min(left, MESSAGES_A_BATCH):
                    with stage("Fetching, by aiokafka"):
                        fetched = await consumer.getmany(timeout_ms=1000, max_records=1000)
                        records = [record for some in fetched.values() for record in some]
                    with stage("Decoding JSON"):
                        parsed = reader.read_messages([record.value for record in records])
                    with stage("Checking and numbering"):
                        gather(records, parsed, gathering)
                with stage("Timelines, sessions and counts", redis_seconds):
                    pipeline.add(gathering.hits(), write_lists=False)
                with stage("Folding the counts", redis_seconds):
                    pipeline.fold()
                left -= gathering.size

    asyncio.run(drain())
    with stage("Signals, neighbours and lists", redis_seconds):
        pipeline.finish()
    print(f"  {'Microseconds of CPU a hit':<36}{'Worker':>8}{'Redis':>8}")
    for name, used in (seconds | {"All": sum(seconds.values())}).items():
        print(f"    {name:<34}" + "".join(f"{each / len(hits) * 1e6:>8.1f}" for each in used), flush=True)
