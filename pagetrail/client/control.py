"""Sending forgets and merges to a site's control topic, which keeps them for good and in one order."""

from collections.abc import Sequence
from uuid import uuid4

from pagetrail.client.sender import Sender
from pagetrail.core.events import Event, encode_event
from pagetrail.settings import Settings


def control_topic(site: str) -> str:
    """Named for the site, since two sites may read one topic of hits."""
    return f"{site}-control"


async def start_control_sender(settings: Settings) -> Sender:
    return await Sender.start(settings, control_topic(settings.site), 1, {"cleanup.policy": "compact"})


async def send_events(sender: Sender, events: Sequence[Event]) -> None:
    # No key is used twice. Of two with one key compaction keeps the later, which could then lose to a rival link.
    await sender.send([(uuid4().hex.encode(), encode_event(event)) for event in events], partition=0)
