"""Batches of hits on their way to Kafka or straight into a store."""

import time
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice

from pagetrail.core.hits import Hits
from pagetrail.errors import PagetrailError, Unavailable
from pagetrail.settings import Settings
from pagetrail.store.base import Job, Store
from streamer.output import progress, say

ShareDone = Callable[[], float | None]
_SECONDS_BEFORE_RETRY = 5


def _with_progress(description: str, batches: Iterable[Hits], share_done: ShareDone | None) -> Iterator[Hits]:
    with progress(description) as bar:
        done = 0
        for hits in batches:
            yield hits
            done += len(hits)
            share = share_done() if share_done else None
            bar.update(
                bar.task_ids[0],
                detail=(f"{share:.0%}, " if share else "") + f"{done:,} hits",
                total=share and 1,
                completed=share,
            )


def publish(
    batches: Iterable[Hits], settings: Settings, share_done: ShareDone | None = None, waits: bool = False
) -> None:
    """One that `waits` outlasts any time for which Kafka is away."""
    from pagetrail.client.messages import encode_hit
    from pagetrail.client.publisher import Publisher

    def send(hits: Hits) -> None:
        users = map(hits.users.__getitem__, hits.user.tolist())
        pages = map(hits.pages.__getitem__, hits.page.tolist())
        publisher.send(list(map(encode_hit, users, pages, hits.time.tolist(), hits.status.tolist())))
        if hits.links:
            publisher.tell(hits.links)

    with Publisher(**settings.model_dump(exclude_unset=True)) as publisher:
        for hits in _with_progress("Publishing", batches, share_done):
            while True:
                try:
                    send(hits)
                    break
                except Unavailable as error:
                    if not waits:
                        raise
                    say(f"{error} Trying again.")
                    time.sleep(_SECONDS_BEFORE_RETRY)


def load(
    batches: Iterable[Hits], store: Store, settings: Settings, share_done: ShareDone | None = None, learns: bool = True
) -> Job:
    """Commit hits and links. If it `learns`, also run the batch job and write the lists."""
    from batch.job import run_job
    from streamer.writing.identities import apply_directly, unsettled
    from streamer.writing.pipeline import Pipeline

    # The site's settings are not recorded until there is something to count with them.
    batches = iter(batches)
    first = list(islice(batches, 1))
    if not first and not store.state().hits_added:
        raise PagetrailError(f"The site {settings.site} has no hits. Import some, or publish them and run a worker.")
    pipeline = Pipeline(store, settings)
    try:
        had = store.state().hits
        pipeline.expire()  # First as well, in case a shorter retention is to make room for these hits.
        if (expired := had - store.state().hits) > 0:
            say(f"Removed {expired:,} hits, to keep {pipeline.settings.retention_days:,} days.")
        for hits in _with_progress("Cutting sessions and counting", chain(first, batches), share_done):
            if len(hits):
                pipeline.load(hits)
            if links := unsettled(store, hits.links):
                apply_directly(store, links)
        pipeline.expire()
        if not learns:
            return Job()
        with progress("Learning clusters, neighbours and rules"):
            return run_job(store, settings)
    finally:
        # Also after an error, so that no hit that was committed is left without its list.
        if learns:
            with progress("Writing lists"):
                pipeline.finish()
