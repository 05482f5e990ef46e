"""Quix Streams doing only de-bouncing and sessions, in its own state store."""

import clock
from quixstreams import Application


def follow_session(hit, state):
    latest, end, pages = state.get("user", (None, 0, []))
    if latest and hit["time"] - latest[0] >= 3:
        pages = pages if latest[0] - end <= 1800 else []
        if latest[1] not in pages and len(pages) < 100:
            pages.append(latest[1])
        end = latest[0]
    state.set("user", ((hit["time"], hit["page"]), end, pages))
    clock.count()


if __name__ == "__main__":
    app = Application(clock.brokers, consumer_group=clock.group, auto_offset_reset="earliest", loglevel="ERROR")
    app.dataframe(app.topic(clock.topic, value_deserializer="json")).update(follow_session, stateful=True)
    app.run()
