"""Files on their way to Kafka or straight into a store."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

from pagetrail.core.hits import Hits
from pagetrail.errors import PagetrailError
from pagetrail.readers.columns import Cleaner
from pagetrail.readers.files import read_file
from pagetrail.settings import Settings
from pagetrail.store.base import Job, Store
from streamer.output import progress, say

_REJECTS_NAMED = 20


@dataclass
class Files:
    """Reads files one after another, and reports on the lines that are no hits."""

    paths: Sequence[str]
    hits: int = 0
    rejected: int = 0

    def __post_init__(self) -> None:
        if not self.paths:
            raise PagetrailError("Name at least one file, or - for standard input.")
        for path in self.paths:
            if path != "-" and not Path(path).exists():
                raise PagetrailError(f"Cannot read {path}: there is no such file.")

    def read(self, cleaner: Cleaner) -> Iterator[Hits]:
        for path in self.paths:
            had, fault = self.hits, None
            for hits, rejects in read_file(path, cleaner):
                for line, reason in rejects[: max(_REJECTS_NAMED - self.rejected, 0)]:
                    say(f"{path}:{line}: skipped, {reason}")
                self.hits, self.rejected = self.hits + len(hits), self.rejected + len(rejects)
                fault = fault or next(iter(rejects), None)
                if len(hits):
                    yield hits
            if fault and self.hits == had:
                raise PagetrailError(f"No line of {path} is a hit. On line {fault.row}, {fault.reason}.")

    def __str__(self) -> str:
        named = f", of which the first {_REJECTS_NAMED} are named above" if self.rejected > _REJECTS_NAMED else ""
        return f"{self.hits:,} hits" + (f" (lines skipped: {self.rejected:,}{named})" if self.rejected else "")


def _with_progress(description: str, batches: Iterable[Hits]) -> Iterator[Hits]:
    with progress(description) as bar:
        done = 0
        for hits in batches:
            yield hits
            done += len(hits)
            bar.update(bar.task_ids[0], detail=f"{done:,} hits")


def publish(batches: Iterable[Hits], settings: Settings) -> None:
    from pagetrail.client.publisher import Publisher, encode_hit

    with Publisher(**settings.model_dump(exclude_unset=True)) as publisher:
        for hits in _with_progress("Publishing", batches):
            users, pages = (
                map(hits.users.__getitem__, hits.user.tolist()),
                map(hits.pages.__getitem__, hits.page.tolist()),
            )
            publisher.send(list(map(encode_hit, users, pages, hits.time.tolist(), hits.status.tolist())))


def load(batches: Iterable[Hits], store: Store, settings: Settings) -> Job:
    """Commit hits, run the batch job, and write the lists."""
    from batch.job import run_job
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
        for hits in _with_progress("Cutting sessions and counting", chain(first, batches)):
            pipeline.load(hits)
        pipeline.expire()
        with progress("Learning clusters, neighbours and rules"):
            return run_job(store, settings)
    finally:
        # Also after an error, so that no hit that was committed is left without its list.
        with progress("Writing lists"):
            pipeline.finish()
