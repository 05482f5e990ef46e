"""pagetrail.js, as browsers get it."""

from functools import cache
from importlib.resources import files

from rjsmin import jsmin


@cache
def tracker_script() -> bytes:
    script: bytes = jsmin((files("streamer.web") / "pagetrail.js").read_bytes())
    return script
