"""Showing the summary of a run, however it ends."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from pagetrail.core.sessions import Cutting
from pagetrail.settings import Settings
from pagetrail.store.base import Store
from pagetrail.store.records import scan_timelines
from pagetrail.store.site import with_recorded
from streamer.intake.summary import Summary
from streamer.output import print_harmless_json, printable, say

Show = Callable[[Summary], None]


def as_progress(summary: Summary) -> None:
    for line in summary.in_words():
        say(line)


def as_result(summary: Summary) -> None:
    print(*map(printable, summary.in_words()), sep="\n", flush=True)


def as_json(summary: Summary) -> None:
    print_harmless_json(summary.to_json())


@contextmanager
def reported(summary: Summary, store: Store | None = None, show: Show = as_progress) -> Iterator[None]:
    try:
        yield
        if store and summary.may_have_crawlers:
            summary.crawlers = _crawlers(store)
    except BaseException:
        if summary.lines:
            as_progress(summary)
        raise
    show(summary)


def _crawlers(store: Store) -> dict[str, int]:
    cutting, visitors, hits = Cutting.of(with_recorded(Settings(), store.state())), 0, 0
    for _, timelines in scan_timelines(store):
        theirs = timelines.lengths[cutting.crawler_signs(timelines) > 0]
        visitors, hits = visitors + len(theirs), hits + int(theirs.sum())
    return {"visitors": visitors, "hits": hits} if visitors else {}
