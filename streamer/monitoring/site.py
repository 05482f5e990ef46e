"""Metrics of the whole site. They are read from Redis and Kafka at each scrape, so every process gives the same."""

import time
from collections.abc import Iterator, Mapping
from contextlib import suppress

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from pagetrail.errors import PagetrailError
from pagetrail.settings import Settings
from pagetrail.store.counters import Counters
from pagetrail.store.leases import WATCHER
from pagetrail.store.redis_store import RedisStore
from pagetrail.store.room import room
from streamer.operations.lag import progress_of

_SECONDS_FOR_KAFKA = 4
# An increase from nothing would not show.
_ALWAYS = (
    "lost_messages",
    "topics_made_anew",
    "hits_past_user_limit",
    "full_sessions",
    "requests_past_rate",
    "rejected_other",
    "skipped_asset",
)


class SiteMetrics(Collector):
    def __init__(self, store: RedisStore, settings: Settings, has_kafka: bool) -> None:
        self._store, self._settings, self._has_kafka = store, settings, has_kafka

    def describe(self) -> list[Metric]:
        """Without this, registering would ask the servers."""
        return []

    def collect(self) -> Iterator[Metric]:
        offsets, answers = None, {"redis": 0} | ({"kafka": 0} if self._has_kafka else {})
        with suppress(PagetrailError):
            yield from self._of_redis()
            offsets, answers["redis"] = self._store.offsets(), 1
        if self._has_kafka:
            with suppress(PagetrailError):
                (lag, workers), answers["kafka"] = progress_of(self._settings, offsets or {}, _SECONDS_FOR_KAFKA), 1
                if offsets is not None:
                    yield self._gauge("lag_messages", "On Kafka, and not yet taken in", lag or 0)
                if workers is not None:
                    yield self._gauge("workers", "Members of the consumer group", workers)
        yield self._by("server", answers, GaugeMetricFamily, "server_up", "Whether it answers this process")

    def _of_redis(self) -> Iterator[Metric]:
        store, gauge = self._store, self._gauge
        state, space = store.state(), room(store)
        yield gauge("stored_hits", "Hits in Redis", state.hits)
        yield gauge("stored_users", "Users in Redis", state.users)
        yield gauge("newest_hit_timestamp_seconds", "The latest time that a hit has", state.newest_ms / 1000)
        yield gauge(
            "hits_since_model",
            "Hits that came after the last batch job began",
            max(state.hits_added - state.job.hits_added, 0),
        )
        yield gauge("batch_runners", "Whether a batch --watch is waiting for jobs", store.is_leased(WATCHER))
        if state.job.finished:
            yield gauge("model_age_seconds", "Since the last batch job finished", time.time() - state.job.finished)
            yield gauge("batch_job_seconds", "How long it took", state.job.finished - state.job.started)
        yield gauge("redis_used_bytes", "Of all primaries, with whatever else they hold", space.used)
        yield gauge("redis_free_bytes", "Until the fullest primary is full, if all grow alike", space.free)
        yield self._by(
            "kind", store.backlog()._asdict(), GaugeMetricFamily, "waiting", "Lists and upkeep yet to be done"
        )
        rejected, skipped, events = Counters.of(dict.fromkeys(_ALWAYS, 0) | store.counters())
        yield self._by("cause", rejected, CounterMetricFamily, "rejected_messages", "Messages that could not be read")
        yield self._by("reason", skipped, CounterMetricFamily, "skipped_messages", "Messages that are no page view")
        yield self._by("kind", events, CounterMetricFamily, "events", "Losses, removals, and limits that were reached")

    def _gauge(self, name: str, what: str, value: float) -> Metric:
        metric = GaugeMetricFamily(f"pagetrail_{name}", what, labels=["site"])
        metric.add_metric([self._settings.site], value)
        return metric

    def _by(
        self,
        label: str,
        values: Mapping[str, int],
        kind: type[GaugeMetricFamily | CounterMetricFamily],
        name: str,
        what: str,
    ) -> Metric:
        metric = kind(f"pagetrail_{name}", what, labels=["site", label])
        for each, value in values.items():
            metric.add_metric([self._settings.site, each], value)
        return metric
