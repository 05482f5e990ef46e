"""Texts as ranges of one buffer. Most lines of a log are dropped, and so never become Python's strings."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from pagetrail.core.arrays import Ints, Mask, empty_slots, kernel, starts_of

Bytes = NDArray[np.uint8]
_LINE_FEED, _RETURN = b"\n\r"


def most_line_ends(data: bytes) -> int:
    """A bound that takes one quick pass. It counts tabs too."""
    return int(np.count_nonzero(np.frombuffer(data, np.uint8) <= _RETURN))


@dataclass(frozen=True)
class Spans:
    data: bytes
    begin: Ints
    end: Ints
    mend: Callable[[str], str] | None = None
    """Undoes what a format does to these texts."""

    @classmethod
    def of(cls, texts: Sequence[bytes]) -> "Spans":
        starts = starts_of(list(map(len, texts)))
        return cls(b"".join(texts), starts[:-1], starts[1:])

    @classmethod
    def lines_in(cls, data: bytes) -> "Spans":
        """Without their ends, which may be a line feed, a carriage return, or both."""
        begin, end = np.empty((2, most_line_ends(data) + 1), np.int64)
        lines = _find_lines(np.frombuffer(data, np.uint8), begin, end)
        return cls(data, begin[:lines], end[:lines])

    def __len__(self) -> int:
        return len(self.begin)

    def __getitem__(self, rows: Ints | Mask | slice) -> "Spans":
        return replace(self, begin=self.begin[rows], end=self.end[rows])

    def __iter__(self) -> Iterator[str]:
        texts = [each.decode("utf-8", "surrogateescape") for each in self.as_bytes()]
        return map(self.mend, texts) if self.mend else iter(texts)

    def as_bytes(self) -> list[bytes]:
        data = self.data
        return [data[begin:end] for begin, end in zip(self.begin.tolist(), self.end.tolist())]

    def text(self, row: int) -> str:
        return self.data[self.begin[row] : self.end[row]].decode(errors="surrogateescape")

    @property
    def array(self) -> Bytes:
        return np.frombuffer(self.data, np.uint8)

    @property
    def lengths(self) -> Ints:
        return self.end - self.begin

    def start_with(self, characters: bytes) -> Mask:
        """Whether each text's first is any of these."""
        found, filled = np.zeros(len(self), bool), self.end > self.begin
        found[filled] = np.isin(self.array[self.begin[filled]], list(characters))
        return found

    def distinct(self) -> tuple["Spans", Ints]:
        """Each text once, and for each row its position among those."""
        firsts, codes = np.empty((2, len(self)), np.int64)
        found = _number(self.array, self.begin, self.end, empty_slots(len(self)), firsts, codes)
        return self[firsts[:found]], codes


@kernel
def _find_lines(data: Bytes, begin: Ints, end: Ints) -> int:
    lines = start = 0
    for at, byte in enumerate(data):
        if byte <= _RETURN and byte in (_LINE_FEED, _RETURN):
            if not (byte == _LINE_FEED and at and data[at - 1] == _RETURN):
                begin[lines], end[lines] = start, at
                lines += 1
            start = at + 1
    begin[lines], end[lines] = start, len(data)
    return lines + (start < len(data))


@kernel
def _number(data: Bytes, begin: Ints, end: Ints, slots: NDArray[np.int32], firsts: Ints, codes: Ints) -> int:
    found, mask = 0, len(slots) - 1
    for row in range(len(begin)):
        text, digest = data[begin[row] : end[row]], 0
        for byte in text:
            digest = digest * 1025 + byte
        slot = digest * 0x2545F4914F6CDD1D >> 32 & mask
        while slots[slot]:
            first = firsts[slots[slot] - 1]
            if _are_equal(text, data[begin[first] : end[first]]):
                break
            slot = (slot + 1) & mask
        else:
            firsts[found] = row
            found += 1
            slots[slot] = found
        codes[row] = slots[slot] - 1
    return found


@kernel
def _are_equal(one: Bytes, other: Bytes) -> bool:
    if len(one) != len(other):
        return False
    difference = 0
    for at in range(len(one)):  # Without an early end, this is done many bytes at a time.
        difference |= one[at] ^ other[at]
    return difference == 0
