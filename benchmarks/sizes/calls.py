"""The Python clients, in a process of their own. Its settings come from the environment."""

import asyncio
import json
import sys
import time
from itertools import islice
from pathlib import Path
from statistics import median

from benchmarks.peaks import peak_bytes, reset_peak
from pagetrail import AsyncPublisher, AsyncRecommender, Publisher, Recommender

_SECONDS_A_CALL, _HITS = 0.5, 200_000


def median_seconds(call, cases):
    """Of as many cases as there is time for, and at least three. The first, which may load the model, is left out."""
    call(*cases[-1])
    seconds, until = [], time.perf_counter() + _SECONDS_A_CALL
    for case in cases[:-1]:
        began = time.perf_counter()
        call(*case)
        seconds.append(time.perf_counter() - began)
        if began > until and len(seconds) >= 3:
            break
    return median(seconds)


def time_calls(folder, users, trails):
    cases, figures = list(zip(users, trails)), []

    def note(name, seconds):
        figures.append((name, seconds, peak_bytes() / 1e6))
        reset_peak()

    with Path(folder, "hits.csv").open() as file:
        hits = [(user, page, int(ms)) for user, page, ms in (line.split(",") for line in islice(file, 1, _HITS + 1))]
    # Those of another site, so that this one stays as it is.
    aside = {"topic": "aside", "site": "aside"}
    with Publisher(**aside) as publisher:
        began = time.perf_counter()
        for hit in hits:
            publisher.hit(*hit)
        publisher.flush()
        note("`Publisher.hit`, 100,000 times", (time.perf_counter() - began) * 100_000 / len(hits))
        note("`Publisher.forget`", median_seconds(lambda user, _: publisher.forget(user), cases))
        note("`Publisher.merge`", median_seconds(lambda user, _: publisher.merge(user, "another"), cases))
    note("`AsyncPublisher.hit`, 100,000 times", asyncio.run(_publish(hits, aside)) * 100_000 / len(hits))
    del hits

    with Recommender() as client, asyncio.Runner() as loop:
        awaited = AsyncRecommender()
        calls = {
            "`recommend(user)`": lambda user, _: client.recommend(user),
            "The same with asyncio": lambda user, _: loop.run(awaited.recommend(user)),
            "`recommend_many`, 1,000 users": lambda *_: client.recommend_many(users),
            "`Recommender.titles`": lambda _, trail: client.titles(trail),
            "`Recommender.feedback`": lambda user, _: client.feedback(user, clicked="rules"),
            "`recommend(pages=three)`": lambda _, trail: client.recommend(pages=trail),
            "`recommend(user, explain=True)`": lambda user, _: client.recommend(user, explain=True),
            "`clusters(user)`": lambda user, _: client.clusters(user),
        }
        for name, call in calls.items():
            note(name, median_seconds(call, cases))
        loop.run(awaited.close())
    return figures


async def _publish(hits, settings):
    async with AsyncPublisher(**settings) as publisher:
        began = time.perf_counter()
        for hit in hits:
            await publisher.hit(*hit)
        await publisher.flush()
        return time.perf_counter() - began


if __name__ == "__main__":
    json.dump(time_calls(*json.load(sys.stdin)), sys.stdout)
