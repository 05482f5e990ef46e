"""Reading files one after another, to their end."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from pagetrail.core.arrays import Ints
from pagetrail.core.hits import Hits
from pagetrail.errors import PagetrailError
from pagetrail.readers.cleaning import Cleaner
from pagetrail.readers.files import EXPECTED, FileReader
from pagetrail.readers.reasons import SKIPS
from pagetrail.readers.text import opened, size_of
from pagetrail.readers.timing import TimeReader
from streamer.intake.batches import AmbiguousFile, Batches
from streamer.intake.summary import Summary

# With this many in a row that say nothing, the rest of the file will not either.
MOST_UNREAD_LINES = 100_000
_SAY_NOTHING = ("blank", "header", "continued")


class Files:
    def __init__(self, paths: Sequence[str], rejects: str | None = None) -> None:
        if not paths:
            raise PagetrailError("Name at least one file, or - for standard input.")
        for path in set(paths) - {"-"}:
            if not Path(path).exists():
                raise PagetrailError(f"Cannot read {path}: there is no such file.")
            if rejects and Path(rejects).exists() and Path(rejects).samefile(path):
                raise PagetrailError(f"{rejects} is to be read, so the rejects cannot go there.")
        self.paths, self.rejects, self.summary = paths, rejects, Summary()
        self._bytes_done, self._sizes = 0, list(map(size_of, paths))
        self.response_bytes: list[tuple[Hits, Ints]] = []
        """Filled only if `read` is asked to."""

    def share_done(self) -> float | None:
        """None where the size is not known, as for a pipe."""
        return self._bytes_done / sum(self._sizes) if any(self._sizes) else None

    def read(self, cleaner: Cleaner, with_bytes: bool = False) -> Iterator[Hits]:
        """The links between ids come last, in batches without hits."""
        with Batches(cleaner, self.summary, self.rejects, with_bytes) as batches:
            for hits in self.read_into(batches, self.paths, cleaner):
                if with_bytes and batches.last_bytes is not None and len(hits):
                    self.response_bytes.append((hits, batches.last_bytes))
                yield hits
        if not self.summary.hits:
            why = "" if self.summary.dropped.keys() - {*_SAY_NOTHING} else f" {EXPECTED}"
            raise PagetrailError(f"No line of {_named(self.paths)} is a hit.{why or ' The reasons are above.'}")

    def read_into(self, batches: Batches, paths: Sequence[str], cleaner: Cleaner) -> Iterator[Hits]:
        try:
            for number, path in enumerate(paths, 1):
                yield from self._read_one(batches, path, cleaner)
                if not batches.survey.is_open:
                    yield from batches.take(_named(paths[:number]))
                    batches.survey.next_source()
        except AmbiguousFile:
            raise
        except PagetrailError:
            # What came before a damaged place is sound.
            yield from batches.take(_named(paths))
            yield from batches.take_links()
            raise
        yield from batches.take(_named(paths))
        yield from batches.take_links()

    def _read_one(self, batches: Batches, path: str, cleaner: Cleaner) -> Iterator[Hits]:
        times, before = TimeReader(cleaner.settings.date_order, learns=True), self._bytes_done
        hits, unread, kinds = 0, 0, Counter[str]()
        with opened(path) as source:
            reader = FileReader(source, cleaner.settings)
            for piece in reader.pieces():
                dropped = batches.add(path, piece, times)
                kinds += dropped
                hits += piece.size - dropped.total()
                unread = unread + piece.size if piece.size == dropped.total() - _understood(dropped) else 0
                if unread >= MOST_UNREAD_LINES and hits:
                    end = piece.first + piece.size - 1
                    raise PagetrailError(f"{path}:{end}: none of the last {unread:,} lines could be read. {EXPECTED}")
                if unread >= MOST_UNREAD_LINES:
                    break
                self._bytes_done = before + reader.bytes_done
                if batches.is_full:
                    yield from batches.take(path)
        faults = Counter({kind: lines for kind, lines in kinds.items() if kind not in SKIPS})
        if not hits and (faults.total() > _understood(kinds) or unread >= MOST_UNREAD_LINES):
            raise PagetrailError(self._why_nothing(path, faults, reader.text.hint))

    def _why_nothing(self, path: str, faults: Counter[str], hint: str) -> str:
        examples = (self.summary.examples[kind] for kind, _ in faults.most_common())
        cause = next((f"Line {line}: {text}. " for file, line, text in examples if file == path), "")
        return f"No line of {path} is a hit. {hint or cause}{EXPECTED}"


def _understood(dropped: Counter[str]) -> int:
    return sum(lines for kind, lines in dropped.items() if kind in SKIPS and kind not in _SAY_NOTHING)


def _named(paths: Sequence[str]) -> str:
    return " and ".join(paths) if len(paths) < 3 else f"{paths[0]} and {len(paths) - 1:,} more files"
