"""A plain Faust agent: de-bouncing, sessions, and page and pair counts, with one Redis pipeline for each hit.

It keeps open sessions in its own memory, which is the fastest way and loses them in a crash.
"""

import clock
import faust
from redis.asyncio import Redis

app = faust.App(clock.group, broker=f"kafka://{clock.brokers}", web_enabled=False)


class Hit(faust.Record):
    user: str
    page: str
    time: float


@app.agent(app.topic(clock.topic, value_type=Hit))
async def count_sessions(hits):
    redis, latest, sessions = Redis.from_url(clock.redis_url), {}, {}
    async for hit in hits:
        pipeline = redis.pipeline(transaction=False)
        pipeline.hset("faust:latest", hit.user, f"{hit.time} {hit.page}")
        kept, latest[hit.user] = latest.get(hit.user), hit
        if kept and hit.time - kept.time >= 3:
            end, pages = sessions.get(hit.user, (0, []))
            pages = pages if kept.time - end <= 1800 else []
            if kept.page not in pages and len(pages) < 100:
                pipeline.hincrby("faust:pages", kept.page)
                for other in pages:
                    pipeline.hincrby("faust:pairs", " ".join(sorted((kept.page, other))))
                pages.append(kept.page)
            sessions[hit.user] = kept.time, pages
        await pipeline.execute()
        clock.count()


if __name__ == "__main__":
    faust.Worker(app, loglevel="error", quiet=True).execute_from_commandline()
