"""The demo's synthetic site: a week of it up to now, and its traffic from then on."""

import time
from dataclasses import replace
from typing import NoReturn

import numpy as np

from pagetrail.client.messages import Message, encode_hit
from pagetrail.clock import now_ms
from pagetrail.core.hits import Hits
from pagetrail.core.timelines import DAY_MS
from pagetrail.settings import Settings
from streamer.intake.loading import publish
from streamer.output import say
from streamer.synthetic.help_desk import with_help_desk
from streamer.synthetic.news import Shape, synthetic_hits

SECONDS_BETWEEN_SENDS = 0.5
_SITE = Shape(hits=150_000, users=12_000, pages=2500, days=8)
_ROUND_MS = 3_600_000


def demo_hits(ends_now: bool) -> Hits:
    hits = with_help_desk(synthetic_hits(_SITE), pitfalls=True)
    hits = hits.take(np.arange(len(hits) * 99 // 100))  # The last visits trail off for hours.
    return replace(hits, time=hits.time + ends_now * (now_ms() - hits.time[-1]))


class Traffic:
    """A site's last day again in each hour, by new users. A visit keeps its own pace."""

    def __init__(self, hits: Hits) -> None:
        self._hits, self._sent_ms = hits.take(np.flatnonzero(hits.time > hits.time[-1] - DAY_MS)), now_ms()

    def due(self) -> list[Message]:
        """Since the last call."""
        hits = self._hits
        rounds, early_ms = np.divmod(hits.time - self._sent_ms - 1, _ROUND_MS)
        times, self._sent_ms = self._sent_ms + 1 + early_ms, now_ms()
        return [
            encode_hit(
                f"{hits.users[hits.user[at]]}-{-rounds[at]}",
                hits.pages[hits.page[at]],
                int(times[at]),
                int(hits.status[at]),
            )
            for at in np.flatnonzero(times <= self._sent_ms).tolist()
        ]


def publish_synthetic(settings: Settings) -> NoReturn:
    from pagetrail.client.publisher import Publisher

    publish([hits := demo_hits(ends_now=True)], settings)
    say(f"Published {len(hits):,} synthetic hits to {settings.topic}. More follow until this is stopped.")
    with Publisher(**settings.model_dump(exclude_unset=True)) as publisher:
        traffic = Traffic(hits)
        while True:
            time.sleep(SECONDS_BETWEEN_SENDS)
            publisher.send(traffic.due())
