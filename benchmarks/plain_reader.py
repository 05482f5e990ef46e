"""What a service that reads lists sees, while other work goes on."""

import time

import numpy as np
from redis import Redis

READS_A_SECOND = 500


def waits_ms(settings, is_over):
    """Each read's delay, from when it was due."""
    reader, waits, due = Redis.from_url(settings.redis_url), [], time.perf_counter()
    while not is_over():
        # Readers do not wait for each other, so all the reads that are due go together.
        dues = np.arange(due, max(time.perf_counter(), due + 1e-6), 1 / READS_A_SECOND)
        assert all(reader.mget([f"{settings.site}:trending"] * len(dues)))
        waits += (time.perf_counter() - dues).tolist()
        due = dues[-1] + 1 / READS_A_SECOND
        time.sleep(max(due - time.perf_counter(), 0))
    return np.array(waits) * 1000


def in_words(delays_ms):
    return "median {:.1f} ms, p99 {:.1f} ms, worst {:.0f} ms".format(*np.percentile(delays_ms, [50, 99, 100]))
