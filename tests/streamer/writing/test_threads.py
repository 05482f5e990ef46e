from types import SimpleNamespace

import pytest

from streamer.writing import threads


def test_work_that_can_wait_pauses_only_for_as_much_as_hits_took(monkeypatch):
    now, pauses = [100.0], []
    monkeypatch.setattr(threads, "time", SimpleNamespace(monotonic=lambda: now[0], sleep=pauses.append))
    precedence, items, pieces = threads.Precedence(), list(range(3000)), []

    for piece in precedence.pieces(items):
        pieces.append(piece)
        if len(pieces) == 1:
            with precedence.urgent():
                now[0] += 0.01
        else:
            now[0] += 1

    assert [item for piece in pieces for item in piece] == items
    assert list(map(len, pieces)) == [1000, 150, 1000, 850]
    assert pauses == pytest.approx([0.04, 0, 0, 0])
