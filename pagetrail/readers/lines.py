"""Lines of files and messages of Kafka, each recognised by itself: JSON, a line of a log, or one wrapped in JSON."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from itertools import compress, repeat
from operator import not_
from typing import Any

import numpy as np
import orjson

from pagetrail.core.arrays import Ints
from pagetrail.core.fields import MAX_MESSAGE_BYTES
from pagetrail.readers.columns import Column, Memo, Parsed
from pagetrail.readers.logs import W3C_FIELDS, given_format, known_formats, w3c_format
from pagetrail.readers.names import Layout, mapping_of, recognise
from pagetrail.readers.reasons import BLANK, HEADER, TOO_LONG, Reason, fault
from pagetrail.settings import Settings

# Filebeat and Vector call the line "message". Fluent Bit and Docker call it "log".
_WRAPPED = ("message", "log")
_MOST_WRAPPINGS = 3
_REGISTRY_HEADER_BYTES = 5
_TO_JSON = "Pagetrail reads JSON and text, so have it converted"


def is_too_long(line: str) -> bool:
    return 4 * len(line) > MAX_MESSAGE_BYTES < len(line.rstrip("\r\n").encode(errors="replace"))


class LineReader:
    def __init__(self, settings: Settings) -> None:
        self._mapping = mapping_of(settings)
        # A format that spells JSON needs no pattern, since its keys say what is what.
        given = "" if '{"' in "".join((settings.log_format or "").split()).replace("''", "") else settings.log_format
        self._formats = [given_format(given, self._mapping)] if given else known_formats(self._mapping)
        self._misfit = "does not fit log_format" if given else "fits no known format, and is not JSON. Set log_format"
        self._layouts = Memo(lambda *keys: recognise(keys, self._mapping))

    def read_lines(self, lines: Sequence[str]) -> Parsed:
        """Of one file, in order: a W3C header holds for the lines after it."""
        parsed, start = Parsed(), 0
        bare = list(map(str.rstrip, lines, repeat("\r\n")))
        for row in [*compress(range(len(bare)), map(str.startswith, bare, repeat(W3C_FIELDS))), len(bare)]:
            self._lines(bare[start:row], np.arange(start, row), parsed)
            if row < len(bare) and not is_too_long(bare[row]):
                self._formats = [w3c_format(bare[row], self._mapping)]
                self._misfit = f"does not fit the last {W3C_FIELDS} line"
            start = row
        return parsed

    def read_messages(self, messages: Sequence[bytes]) -> Parsed:
        parsed, rows = Parsed(), np.arange(len(messages))
        if max(map(len, messages), default=0) <= MAX_MESSAGE_BYTES and (objects := _all_objects(messages)):
            self._objects(objects, rows, parsed)
            return parsed
        self._lines(list(map(_as_line, messages)), rows, parsed)
        for row in parsed.dropped:
            if not messages[row].strip():
                parsed.dropped[row] = fault("the message is empty")
        return parsed

    def _lines(self, lines: list[str], rows: Ints, parsed: Parsed, depth: int = 0) -> None:
        def others(taken: Sequence[object]) -> tuple[list[str], Ints]:
            return list(compress(lines, map(not_, taken))), rows[~np.fromiter(map(bool, taken), bool, len(taken))]

        if 4 * max(map(len, lines), default=0) > MAX_MESSAGE_BYTES:
            too_long = list(map(is_too_long, lines))
            parsed.dropped.update(zip(rows[too_long].tolist(), repeat(TOO_LONG)))
            lines, rows = others(too_long)
        is_json = list(map(str.startswith, map(str.lstrip, lines), repeat("{")))
        if any(is_json):
            self._documents(list(compress(lines, is_json)), rows[is_json], parsed, depth)
            lines, rows = others(is_json)
        for format in self._formats:
            cells = list(map(format.cut, lines))
            if any(map(str.startswith, lines, repeat("#"))):
                cells = [None if line.startswith("#") else each for line, each in zip(lines, cells)]
            if fitting := list(filter(None, cells)):
                parsed.tables.append(format.table(fitting, rows[np.fromiter(map(bool, cells), bool, len(cells))]))
                lines, rows = others(cells)
        parsed.dropped.update(zip(rows.tolist(), map(self._why_unread, lines)))

    def _documents(self, documents: list[str], rows: Ints, parsed: Parsed, depth: int) -> None:
        objects: list[Any] = _all_objects(documents) or list(map(_object_or_reason, documents))
        is_object = [type(each) is dict for each in objects]
        parsed.dropped.update((int(row), each) for row, each in zip(rows, objects) if type(each) is Reason)
        if any(is_object):
            self._objects(list(compress(objects, is_object)), rows[is_object], parsed, depth)

    def _objects(self, objects: list[dict[str, Any]], rows: Ints, parsed: Parsed, depth: int = 0) -> None:
        if min(map(len, objects)) == len(set[str]().union(*objects)):
            self._alike(objects, self._layouts(*objects[0]), rows, parsed, depth)
            return
        by_keys = defaultdict(list)
        for position, keys in enumerate(map(tuple, objects)):
            by_keys[keys].append(position)
        groups: dict[str, tuple[Layout, list[int]]] = {}
        for keys, positions in by_keys.items():
            layout = self._layouts(*keys)
            groups.setdefault(repr((layout, [key in keys for key in _WRAPPED])), (layout, []))[1].extend(positions)
        for layout, positions in groups.values():
            positions.sort()
            self._alike(list(map(objects.__getitem__, positions)), layout, rows[positions], parsed, depth)

    def _alike(self, objects: list[dict[str, Any]], layout: Layout, rows: Ints, parsed: Parsed, depth: int) -> None:
        def column(key: str) -> Column:
            return list(map(dict.get, objects, repeat(key)))

        wrapped = next(filter(objects[0].__contains__, _WRAPPED), None)
        if wrapped and depth < _MOST_WRAPPINGS and not layout.name and _may_be_wrapper(layout, objects[0]):
            lines = [line.rstrip("\r\n") if type(line) is str else _as_json(line) for line in column(wrapped)]
            self._lines(lines, rows, parsed, depth + 1)
        else:
            parsed.tables.append(layout.table(column, rows, "JSON"))

    def _why_unread(self, line: str) -> Reason:
        if not line.strip():
            return BLANK
        if line.startswith("#"):
            return HEADER
        if line.startswith("Obj\x01"):
            return fault(f"binary: an Avro container. {_TO_JSON}")
        if line.startswith("\0\0"):
            return fault(f"binary: Avro or Protobuf, as written with a schema registry. {_TO_JSON}")
        if not line.replace("\t", "").replace("\n", "").isprintable() and min(line.replace("\t", " ")) < " ":
            return fault(f"binary, such as Avro or Protobuf. {_TO_JSON}")
        if line.lstrip().startswith("[") and line.rstrip().endswith(("]", "[", "{")):
            return fault("not a JSON object but a list. Put each hit by itself, as `jq -c '.[]'` does")
        return fault(self._misfit)


def _may_be_wrapper(layout: Layout, example: dict[str, Any]) -> bool:
    """Filebeat's modules add objects named user and url beside the line."""
    return bool({"user", "page"}.intersection(layout.lacks())) or "ecs" in example


def _as_json(value: object) -> str:
    try:
        return orjson.dumps(value).decode()
    except orjson.JSONEncodeError:  # It writes less deep a nesting than it reads.
        return "[]"


def _as_line(message: bytes) -> str:
    # A schema registry's serializer for JSON puts a zero and the schema's id first.
    if message.startswith(b"\0") and message.startswith(b'{"', _REGISTRY_HEADER_BYTES):
        message = message[_REGISTRY_HEADER_BYTES:]
    return message[: 2 * MAX_MESSAGE_BYTES].decode("utf-8-sig", "surrogateescape").rstrip("\r\n")


def _all_objects(documents: Sequence[bytes] | Sequence[str]) -> list[dict[str, Any]]:
    """None at all, unless each document is one."""
    with suppress(orjson.JSONDecodeError):
        objects = list(map(orjson.loads, documents))
        if set(map(type, objects)) <= {dict}:
            return objects
    return []


def _object_or_reason(document: str) -> Any:
    try:
        return orjson.loads(document.encode(errors="surrogateescape"))
    except orjson.JSONDecodeError as error:
        return fault(f"not valid JSON: {error.msg} at character {error.pos + 1}")
