"""Event-time buckets for live signals. They widen with age, so that a page takes few rows however long it lives.

Each width divides the next, and a site's newest time only rises. So a count that is taken back later, in a narrow
bucket, always lands in the same wide bucket as the count that it cancels.
"""

import numpy as np

from pagetrail.core.arrays import Floats, Ints
from pagetrail.core.counts import Counts, netted

BUCKET_MS = 600_000
_WIDTHS = (6, 36, 144, 576)  # an hour, six hours, a day, four days
_WIDTHS_BEFORE_WIDENING = 3
_WIDEST_KEPT = 16  # 64 days


def bucket_of(time_ms: Ints) -> Ints:
    return time_ms // BUCKET_MS


def _widths(bucket: Ints, newest: int) -> Ints:
    widths = np.ones(len(bucket), np.int64)
    for width in _WIDTHS:
        widths[bucket < (newest // width - _WIDTHS_BEFORE_WIDENING) * width] = width
    return widths


def widened(counts: Counts, newest_ms: int) -> Counts:
    """Netted rows in the buckets that they have as of the newest hit, without those that are too old to matter."""
    newest = newest_ms // BUCKET_MS
    recent = counts.take(np.flatnonzero(counts.bucket >= (newest // _WIDTHS[-1] - _WIDEST_KEPT) * _WIDTHS[-1]))
    return netted(recent._replace(bucket=recent.bucket - recent.bucket % _widths(recent.bucket, newest)))


def age_hours(bucket: Ints, newest_ms: int) -> Floats:
    """From the middle of each widened bucket to the newest hit."""
    middle_ms = (bucket + _widths(bucket, newest_ms // BUCKET_MS) / 2) * BUCKET_MS
    return np.maximum(newest_ms - middle_ms, 0) / 3_600_000
