"""Running files and messages through the readers, to plain rows."""

import time
from pathlib import Path

import numpy as np

from pagetrail.core.fields import STATUS_OF_CLASS
from pagetrail.readers.cleaning import Cleaner
from pagetrail.readers.gathering import Gathering
from pagetrail.readers.lines import LineReader
from pagetrail.settings import Settings
from streamer.intake.files import Files
from tests.slow import Hit


def rows_in(hits):
    columns = (column.tolist() for column in (hits.user, hits.page, hits.time, hits.status))
    return [Hit(hits.users[u], hits.pages[p], ms, STATUS_OF_CLASS[status]) for u, p, ms, status in zip(*columns)]


def read_files(*contents, rejects=None, **settings):
    """Returns the hits, in order of time, and the summary."""
    paths = [f"file{number or ''}" for number in range(len(contents))]
    for path, content in zip(paths, contents):
        Path(path).write_bytes(content.encode() if isinstance(content, str) else content)
    files = Files(paths, rejects)
    hits = [hit for batch in files.read(Cleaner(Settings(**settings))) for hit in rows_in(batch)]
    assert files.summary.hits == len(hits)
    return sorted(hits, key=lambda hit: (hit.ms, hit)), files.summary


def read_messages(messages, now_ms=None, **settings):
    """Returns the batch, and the reason for each message that is not in it."""
    settings, messages = Settings(**settings), [each.encode() if isinstance(each, str) else each for each in messages]
    gathering = Gathering(Cleaner(settings))
    now_ms = np.full(len(messages), now_ms or time.time_ns() // 1_000_000)
    dropped = gathering.add(LineReader(settings).read_messages(messages), now_ms)
    assert len(gathering.hits()) + len(dropped) == len(messages)
    return gathering.hits(), dict(sorted(dropped.items()))
