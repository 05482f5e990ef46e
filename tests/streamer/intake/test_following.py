import gzip
import signal
from pathlib import Path

import pytest

from pagetrail.readers.cleaning import Cleaner
from pagetrail.settings import Settings
from streamer.intake import following
from streamer.intake.files import Files
from tests.formats import FORMATS, as_file, combined, some_views
from tests.reading import rows_in
from tests.sites import wait_for

VIEWS = some_views(1, 90, named=True)


def append(name, content):
    with Path(name).open("ab") as file:
        file.write(content)


@pytest.mark.parametrize("name", ["combined", "CSV", "IIS"])
def test_a_log_is_followed_through_half_lines_renaming_and_truncation(name, monkeypatch):
    first, second, third = (FORMATS[name].written(VIEWS[at : at + 30]) for at in (0, 30, 60))
    late, last = (content.rindex(b"\n", 0, -1) + 1 for content in (first, third))
    steps = [
        *(lambda at=at: append("log", first[at : min(at + 173, late)]) for at in range(0, late, 173)),
        lambda: Path("log").rename("log.1"),
        lambda: append("log", second),
        lambda: append("log.1", first[late:]),
        lambda: Path("log").write_bytes(third[:last] + b"\n" * 5000),
        lambda: Path("log").write_bytes(third[last:]),
    ]

    def idle(seconds):
        if not steps:
            raise KeyboardInterrupt
        steps.pop(0)()

    monkeypatch.setattr(following.time, "sleep", idle)
    Path("log").touch()
    seen = []
    with pytest.raises(KeyboardInterrupt):
        for hits in following.follow(Files(["log"]), Cleaner(Settings())):
            seen += rows_in(hits)
    assert sorted((hit.ms, hit.user) for hit in seen) == [(view.seconds * 1000, view.user) for view in VIEWS]


def test_publish_follows_until_it_is_stopped(start, topic):
    Path("log.2.gz").write_bytes(gzip.compress(as_file(map(combined, VIEWS[:30]))))
    Path("log").write_bytes(as_file(map(combined, VIEWS[30:60])))
    topic.produce([])
    publisher = start("publish", "--follow", "log", "log.2.gz")
    wait_for(lambda: len(topic.records()) == 60)
    Path("log").rename("log.1")
    Path("log").write_bytes(as_file([*map(combined, VIEWS[60:]), "oops"]))
    wait_for(lambda: len(topic.records()) == 90)
    publisher.send_signal(signal.SIGTERM)
    publisher.wait(20)
    assert "log:31: skipped, fits no known format" in publisher.said()
    assert "Read 91 lines (Common or Combined log): 90 hits kept, 1 dropped." in publisher.said()
