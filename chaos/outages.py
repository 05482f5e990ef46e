"""What the harness knows that it has broken. Nothing else excuses an error."""

import math
import time
from contextlib import contextmanager

REDIS_AWAY, KAFKA_AWAY, REDIS_EMPTY, REDIS_BEHIND = "Redis away", "Kafka away", "Redis empty", "Redis behind"


class Outages:
    def __init__(self):
        self._ends = {}

    def begin(self, kind):
        self._ends[kind] = math.inf

    def end(self, kind, in_seconds=0):
        if self._ends.get(kind) == math.inf:
            self._ends[kind] = time.monotonic() + in_seconds

    @contextmanager
    def during(self, kind):
        self.begin(kind)
        yield
        self.end(kind)

    def since(self, began, *kinds):
        """Whether there was one of these at any time from `began` until now."""
        return any(self._ends.get(kind, -math.inf) >= began for kind in kinds)
