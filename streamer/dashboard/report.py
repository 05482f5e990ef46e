"""A site's views as one file."""

from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from batch.feedback import feedback_report
from batch.insights.presenting import current_insights
from pagetrail.clock import now_ms
from pagetrail.readers.reasons import in_words
from pagetrail.settings import Settings
from pagetrail.store.counters import Counters
from pagetrail.store.feedback import day_of, read_feedback
from pagetrail.store.redis_store import RedisStore
from pagetrail.store.site import agreed
from streamer.commands.options import Source
from streamer.intake.files import Files
from streamer.offline import in_memory

_LONGEST_TEXT = 160


def report_of(source: Source, settings: Settings) -> dict[str, Any]:
    if source.files:
        files = Files(source.files, source.rejects)
        insights = current_insights(in_memory(files, source.catalogues, settings, learns=True), settings)
        name = ", ".join(Path(each).name for each in source.files[:3]) + " and more" * len(source.files[3:4])
        insights |= {"site": name, "dropped": by_cause(files.summary.dropped)}
    else:
        store = RedisStore(settings)
        insights = current_insights(store, agreed(settings, store.state()))
        feedback = feedback_report(read_feedback(store, day_of(now_ms())).values())
        insights |= {"site": settings.site, "dropped": dropped_by_workers(store), "feedback": feedback}
    # A page may have 2,048 bytes and a title 1,000 characters, which would make the file large.
    return insights | {name: list(map(_shortened, insights[name])) for name in ("pages", "titles")}


def dropped_by_workers(store: RedisStore) -> dict[str, int]:
    counters = Counters.of(store.counters())
    return by_cause(Counter(counters.rejected) + Counter(counters.skipped))


def by_cause(kinds: Mapping[str, int]) -> dict[str, int]:
    return {in_words(kind): count for kind, count in kinds.items()}


def _shortened(text: str) -> str:
    return text if len(text.encode()) <= _LONGEST_TEXT else text.encode()[:_LONGEST_TEXT].decode(errors="ignore") + "…"
