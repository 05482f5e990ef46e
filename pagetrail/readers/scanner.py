"""Cutting lines into their values by a list of steps. It never goes back, so no line can make it take long."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pagetrail.core.arrays import Ints, Mask, kernel
from pagetrail.readers.spans import Bytes, Spans

TEXT, TEXT_OR_END, END, VALUE, LIST, QUOTED, NUMBER = range(7)
_SPACE, _COMMA, _BACKSLASH, _DASH, _ZERO, _NINE = b" ,\\-09"


class Step(NamedTuple):
    """TEXT must come next. TEXT_OR_END may, or else the line fits as it is, whatever follows a space.

    A VALUE goes up to the text, or to the end of the line. In a LIST, a space after a comma does not end it, and in a
    QUOTED one a backslash hides the next character. A NUMBER is digits or a dash.
    """

    kind: int
    text: str = ""
    name: str = ""
    passes: int = 0
    """How often the text is within the value, as a space is in a time."""
    stop: str = ""
    """A character at which the value ends too, since another follows it at once."""


class Scanner:
    def __init__(self, steps: Sequence[Step], wanted: Sequence[str]) -> None:
        names, texts = [step.name for step in steps], [step.text.encode() for step in steps]
        places = {names.index(name): place for place, name in enumerate(wanted)}
        self._wanted, self._texts = wanted, Spans.of(texts)
        rows = zip(steps, self._texts.begin, self._texts.end)
        self._steps = np.array(
            [
                (step.kind, begin, end, step.passes, ord(step.stop) if step.stop else -1, places.get(at, -1))
                for at, (step, begin, end) in enumerate(rows)
            ]
        )

    def cut(self, lines: Spans) -> tuple[Mask, dict[str, Spans]]:
        """Which lines fit, and of those the wanted values. One that a line ends without is empty."""
        fits, bounds = np.empty(len(lines), bool), np.zeros((len(self._wanted), 2, len(lines)), np.int64)
        _scan(lines.array, lines.begin, lines.end, self._steps, self._texts.array, fits, bounds)
        return fits, {name: Spans(lines.data, *each) for name, each in zip(self._wanted, bounds[:, :, fits])}


@kernel
def _scan(
    data: Bytes, begin: Ints, end: Ints, steps: Ints, texts: Bytes, fits: Mask, bounds: NDArray[np.int64]
) -> None:
    for row in range(len(begin)):
        at, last, fit = begin[row], end[row], True
        for step in range(len(steps)):
            kind, first, size, place = steps[step, 0], steps[step, 1], steps[step, 2] - steps[step, 1], steps[step, 5]
            start = at
            if kind == END:
                while at < last and data[at] == _SPACE:
                    at += 1
                fit = at == last
            elif kind <= TEXT_OR_END:
                if not _is_at(data, at, last, texts, first, size):
                    fit = kind == TEXT_OR_END and (at == last or data[at] == _SPACE)
                    break
                at += size
            elif kind == NUMBER:
                while at < last and (_ZERO <= data[at] <= _NINE or data[at] == _DASH):
                    at += 1
                fit = at > start
            else:
                at = _end_of_value(data, at, last, texts, first, size, kind, steps[step, 3], steps[step, 4])
            if not fit:
                break
            if place >= 0:
                bounds[place, 0, row], bounds[place, 1, row] = start, at
        fits[row] = fit


@kernel
def _is_at(data: Bytes, at: int, last: int, texts: Bytes, first: int, size: int) -> bool:
    same = 0
    while same < size and at + same < last and data[at + same] == texts[first + same]:
        same += 1
    return same == size


@kernel
def _end_of_value(
    data: Bytes, at: int, last: int, texts: Bytes, first: int, size: int, kind: int, passes: int, stop: int
) -> int:
    mark, start = np.int64(texts[first]) if size else -1, at
    other = _BACKSLASH if kind == QUOTED else stop
    while at < last:
        byte = data[np.uint64(at)]  # Unsigned, so that no check is made for a position from the end.
        if byte == other:
            if kind != QUOTED:
                break
            at += 1
        elif byte == mark and _is_at(data, at, last, texts, first, size):
            if passes:
                passes -= 1
            elif not (kind == LIST and byte == _SPACE and at > start and data[at - 1] == _COMMA):
                break
        at += 1
    return min(at, last)
