"""Sending forgets and merges to a site's control topic, which keeps them for good and in one order."""

from collections.abc import Sequence

from pagetrail.client.sender import Sender
from pagetrail.core.events import Event, encode_event
from pagetrail.settings import Settings


def control_topic(site: str) -> str:
    """Named for the site, since two sites may read one topic of hits."""
    return f"{site}-control"


async def start_control_sender(settings: Settings) -> Sender:
    return await Sender.start(settings, control_topic(settings.site), 1, {"cleanup.policy": "compact"})


async def send_events(sender: Sender, events: Sequence[Event]) -> None:
    # Each is its own key, so compaction takes out only repeats.
    await sender.send([(message, message) for message in map(encode_event, events)], partition=0)
