"""The wall clock, by which pages expire."""

import time


def now_ms() -> int:
    return time.time_ns() // 1_000_000
