"""Raw values in columns, as every format gives them, and ways to work on each distinct value only once."""

import reprlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import repeat
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from pagetrail.core.arrays import IdIndex, Ints
from pagetrail.errors import BadHit
from pagetrail.readers.reasons import Reason, fault
from pagetrail.readers.spans import Spans

Clean = TypeVar("Clean")
# True equals 1 and so does 1.0, so only these types may be told apart by a dict.
_DISTINCT_TYPES = {str, int, type(None)}
_ODD = np.uint64(0x2545F4914F6CDD1D)
_CHARACTERS_REMEMBERED = 8 * 2**20
_CHARACTERS_AN_ENTRY = 200


@dataclass(frozen=True)
class Coded:
    """A column that has each of its values once, and perhaps some that no row has."""

    values: list[Any]
    codes: Ints

    def __len__(self) -> int:
        return len(self.codes)

    def __iter__(self) -> Iterator[Any]:
        return map(self.values.__getitem__, self.codes.tolist())


Column = list[Any] | Coded | Spans | NDArray[Any]
"""An array is of times: Unix numbers, or datetime64 for those without a zone."""


def taken(column: Column, rows: Ints) -> Column:
    """`rows` rise, so as many as there are must be all."""
    if len(rows) == len(column):
        return column
    if isinstance(column, Coded):
        return Coded(column.values, column.codes[rows])
    return list(map(column.__getitem__, rows.tolist())) if isinstance(column, list) else column[rows]


def mended(column: Column, mend: Callable[[str], str] | None) -> Column:
    if not mend or isinstance(column, np.ndarray):
        return column
    if isinstance(column, Spans):
        return replace(column, mend=mend)
    return [mend(value) if type(value) is str else value for value in column]


class Table(NamedTuple):
    """Lines of one format."""

    format: str
    columns: dict[str, Column]
    """By the names of setting_types.FIELDS."""
    rows: Ints
    """The position of each among all the lines that were read with it."""
    are_requests: bool = False
    """A request log has much that is no page view. An event that says it is one is believed."""
    in_utc: bool = False


@dataclass
class Parsed:
    tables: list[Table] = field(default_factory=list)
    dropped: dict[int, Reason] = field(default_factory=dict)


class _Odd:
    """Stands in for a value that cannot be a key, and that no field takes for text."""

    def __init__(self, value: object) -> None:
        self._value = value

    def __repr__(self) -> str:
        return reprlib.repr(self._value)


def _as_keys(column: Sequence[Any]) -> Sequence[Any]:
    if set(map(type, column)) <= _DISTINCT_TYPES:
        return column
    return [value if type(value) in _DISTINCT_TYPES else _Odd(value) for value in column]


class Numbering(dict[Any, int], Generic[Clean]):
    """From raw values to positions among the clean ones. A negative number stands for a Reason."""

    def __init__(
        self,
        clean: Callable[..., Clean | Reason],
        results: dict[Clean, int] | None = None,
        are_clean: Callable[[Sequence[Any]], bool] = lambda values: False,
    ) -> None:
        """`are_clean` can tell in one pass that `clean` would change none of some values."""
        self._clean, self._are_clean = clean, are_clean
        self.results: dict[Clean, int] = {} if results is None else results
        self.reasons: dict[int, Reason] = {}

    def __missing__(self, key: Any) -> int:
        try:
            clean = self._clean(*key) if type(key) is tuple else self._clean(key)
        except BadHit as cause:
            clean = fault(cause)
        if isinstance(clean, Reason):
            number = self[key] = -1 - len(self.reasons)
            self.reasons[number] = clean
        else:
            number = self[key] = self.results.setdefault(clean, len(self.results))
        return number

    def of(self, *columns: Column | None) -> Ints:
        """Each row's values are the arguments of `clean`, with None for a column that is not there."""
        present, codes = distinct_rows([column for column in columns if column is not None])
        if len(present) == 1 and self._are_clean(present[0]):
            found = map(self.results.setdefault, present[0], map(len, repeat(self.results)))
        else:
            found = map(self.__getitem__, _keys(columns, present))
        numbers = np.fromiter(found, np.int64, len(present[0]))
        return numbers if codes is None else numbers[codes]


def _keys(columns: Sequence[Column | None], present: list[list[Any]]) -> Iterable[Any]:
    each = iter(map(_as_keys, present))
    first, *others = (None if column is None else next(each) for column in columns)
    if first is not None and not any(others):
        return first
    return zip(*(repeat(None) if column is None else column for column in (first, *others)))


def distinct_rows(columns: Sequence[Column]) -> tuple[list[list[Any]], Ints | None]:
    """Each different row once, and the position of every row among those, if that is cheap to find."""
    coded = [_coded(column) for column in columns if isinstance(column, Coded | Spans)]
    if len(coded) < len(columns):
        return [column if isinstance(column, list) else list(column) for column in columns], None
    codes = np.zeros(len(columns[0]), np.int64)
    for column in coded:
        scattered = (codes * len(column.values) + column.codes).view(np.uint64) * _ODD
        codes = IdIndex((scattered ^ scattered >> 32).view(np.int64)).codes
    examples = np.zeros(codes.max(initial=-1) + 1, np.int64)
    examples[codes] = np.arange(len(codes))
    return [list(Coded(column.values, column.codes[examples])) for column in coded], codes


def _coded(column: Coded | Spans) -> Coded:
    if isinstance(column, Coded):
        return column
    texts, codes = column.distinct()
    return Coded(list(texts), codes)


class Memo(dict[Any, Clean], Generic[Clean]):
    """A function's results from one batch to the next. Its keys are users' text, so it is bounded by their length."""

    def __init__(self, function: Callable[..., Clean]) -> None:
        self._function, self._room = function, _CHARACTERS_REMEMBERED

    def __call__(self, *arguments: object) -> Clean:
        return self[arguments]

    def __missing__(self, arguments: tuple[object, ...]) -> Clean:
        result = self._function(*arguments)
        if not set(map(type, arguments)) <= _DISTINCT_TYPES:
            return result
        if self._room < 0:
            self.clear()
            self._room = _CHARACTERS_REMEMBERED
        self._room -= _CHARACTERS_AN_ENTRY + sum([len(each) for each in arguments if type(each) is str])
        self[arguments] = result
        return result
