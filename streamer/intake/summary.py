"""What became of every line that was read."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from operator import attrgetter
from typing import Any, NamedTuple

from pagetrail.readers.columns import Parsed
from pagetrail.readers.reasons import Reason, harmless, in_words

_CHARACTERS_SHOWN = 160
_SHOWN_WITH_LINE = {"format", "not_json", "too_long"}


class Example(NamedTuple):
    file: str
    line: int
    text: str


class Summary:
    def __init__(self, unit: str = "lines") -> None:
        self._unit, self.lines, self.links = unit, 0, 0
        self.may_have_crawlers = False
        self.formats, self.dropped = Counter[str](), Counter[str]()
        self.examples: dict[str, Example] = {}
        self.crawlers: dict[str, int] = {}

    @property
    def hits(self) -> int:
        return self.lines - self.dropped.total()

    def add(
        self,
        path: str,
        first: int,
        size: int,
        parsed: Parsed,
        dropped: Mapping[int, Reason],
        line_at: Callable[[int], str],
    ) -> Counter[str]:
        """Returns how many of these lines were dropped, by kind."""
        kinds = Counter(map(attrgetter("kind"), dropped.values()))
        self.lines += size
        self.dropped += kinds
        for table in parsed.tables:
            self.formats[table.format] += len(table.rows)
            self.may_have_crawlers |= "ip" in table.columns
        for kind in kinds.keys() - self.examples.keys():
            row = min(row for row, reason in dropped.items() if reason.kind == kind)
            text = dropped[row].text + (f": {line_at(row)[:1000].strip()}" if kind in _SHOWN_WITH_LINE else "")
            self.examples[kind] = Example(path, first + row, shortened(harmless(text)))
        return kinds

    def to_json(self) -> dict[str, Any]:
        dropped = {
            kind: {"lines": n, "example": self.examples[kind]._asdict()} for kind, n in self.dropped.most_common()
        }
        facts = {"lines": self.lines, "hits": self.hits, "dropped": dropped, "formats": dict(self.formats)}
        return facts | {"links": self.links} | ({"crawlers": self.crawlers} if self.crawlers else {})

    def in_words(self) -> Iterator[str]:
        formats = f" ({', '.join(name for name, _ in self.formats.most_common())})" if self.formats else ""
        yield f"Read {self.lines:,} {self._unit}{formats}: {self.hits:,} hits kept, {self.dropped.total():,} dropped."
        width = len(f"{max(self.dropped.values(), default=0):,}")
        for kind, lines in self.dropped.most_common():
            file, line, text = self.examples[kind]
            yield f"  {lines:{width},}  {in_words(kind)}, as at {file}:{line}" + (f": {text}" if text else "")
        if self.links:
            yield f"{self.links:,} pairs of an anonymous id and a user id were seen, to be merged."
        if self.crawlers:
            yield (
                f"The site has {self.crawlers['visitors']:,} visitors who behave like crawlers. "
                f"Their {self.crawlers['hits']:,} hits are kept, but not counted."
            )


def shortened(text: str) -> str:
    return text if len(text) <= _CHARACTERS_SHOWN else text[:_CHARACTERS_SHOWN] + "..."
