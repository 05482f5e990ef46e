"""Times a peer from its first message to its last, so that its start-up does not count against it."""

import json
import os
import sys
import time
from pathlib import Path

brokers, topic, redis_url, expected, time_limit = sys.argv[1:6]
group = f"peer-{os.getpid()}"  # A new one, so that each round reads the topic from its start.
_expected, _time_limit = int(expected), float(time_limit)
_seen, _next_look, _began = 0, 1, 0.0


def count(hits=1):
    """Ends the process, with the result in result.json, after the last hit or at the time limit."""
    global _seen, _next_look, _began
    _seen += hits
    if _seen < _next_look:
        return
    _next_look = min(_seen + 1000, _expected)
    _began = _began or time.perf_counter()
    seconds = time.perf_counter() - _began
    if _seen >= _expected or seconds >= _time_limit:
        Path("result.json").write_text(json.dumps({"hits": _seen, "seconds": seconds}))
        os._exit(0)
