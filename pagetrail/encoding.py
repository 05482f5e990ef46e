"""JSON for values of which many are held at once."""

import orjson


def small_json(value: object) -> bytes:
    """What orjson returns holds on to a buffer of 4 KiB, however short it is."""
    return memoryview(orjson.dumps(value)).tobytes()
