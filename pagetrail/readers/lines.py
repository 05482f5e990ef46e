"""Lines of files and messages of Kafka, each recognised by itself: JSON, a line of a log, or one wrapped in JSON."""

import re
from codecs import BOM_UTF8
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
from pagetrail.encoding import small_json
from pagetrail.readers.columns import Coded, Column, Memo, Parsed
from pagetrail.readers.logs import W3C_FIELDS, given_formats, json_mapping, known_formats, w3c_formats
from pagetrail.readers.names import Layout, mapping_of, recognise
from pagetrail.readers.reasons import BLANK, HEADER, TOO_LONG, Reason, fault
from pagetrail.readers.spans import Spans
from pagetrail.settings import Settings

# Filebeat and Vector call the line "message". Fluent Bit and Docker call it "log". The others hold it parsed.
_WRAPPED = ("log_processed", "json", "message", "log")
_MOST_WRAPPINGS = 3
_REGISTRY_HEADER_BYTES = 5
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x1a]")
_SERVER_ESCAPE = re.compile(rb"(?<!\\)\\x")  # nginx without escape=json, and Apache, write these within JSON too.
_TO_JSON = "Pagetrail reads JSON and text, so have it converted"


class LineReader:
    def __init__(self, settings: Settings) -> None:
        self._mapping = mapping_of(settings)
        self._of_json = json_mapping(settings.log_format or "", self._mapping)
        given = given_formats(settings.log_format, self._mapping) if settings.log_format and not self._of_json else []
        self._formats = given or known_formats(self._mapping)
        self._misfit = (
            "does not fit log_format"
            if given
            else "fits no known format, and is not JSON. If it is whole, set log_format"
        )
        self._w3c_header = ""
        self._layouts = Memo(lambda *keys: recognise(keys, self._mapping | self._of_json, bool(self._of_json)))

    def read_lines(self, lines: Spans) -> Parsed:
        """Of one file, in order: a W3C header holds for the lines after it."""
        parsed, rows, start = Parsed(), np.arange(len(lines)), 0
        for row in np.flatnonzero(lines.start_with(b"#") & (lines.lengths <= MAX_MESSAGE_BYTES)).tolist():
            # IIS repeats its header whenever it starts.
            if (line := lines.text(row)).startswith(W3C_FIELDS) and line != self._w3c_header:
                self._lines(lines[start:row], rows[start:row], parsed)
                self._formats, self._w3c_header, start = w3c_formats(line, self._mapping), line, row
                self._misfit = f"does not fit the last {W3C_FIELDS} line"
        self._lines(lines[start:], rows[start:], parsed)
        return parsed

    def read_messages(self, messages: Sequence[bytes]) -> Parsed:
        parsed, rows = Parsed(), np.arange(len(messages))
        if max(map(len, messages), default=0) <= MAX_MESSAGE_BYTES and (objects := _all_objects(messages)):
            self._objects(objects, rows, parsed)
            return parsed
        self._lines(Spans.of(list(map(_as_line, messages))), rows, parsed)
        for row in parsed.dropped:
            if not messages[row].strip():
                parsed.dropped[row] = fault("the message is empty")
        return parsed

    def _lines(self, lines: Spans, rows: Ints, parsed: Parsed, depth: int = 0) -> None:
        is_left = lines.lengths <= MAX_MESSAGE_BYTES
        parsed.dropped.update(zip(rows[~is_left].tolist(), repeat(TOO_LONG)))
        is_json = lines.start_with(b"{") & is_left
        indented = np.flatnonzero(lines.start_with(b" \t") & is_left)
        is_json[indented] = [line.lstrip().startswith(b"{") for line in lines[indented].as_bytes()]
        if is_json.any():
            self._documents(lines[is_json].as_bytes(), rows[is_json], parsed, depth)
        is_left &= ~is_json
        untried = np.flatnonzero(is_left & (lines.lengths > 0) & ~lines.start_with(b"#"))
        for format in self._formats:
            if len(untried):
                fits, table = format.read(lines[untried], rows[untried])
                parsed.tables += [table] if fits.any() else []
                is_left[untried[fits]], untried = False, untried[~fits]
        if is_left.any():
            unread, codes = lines[is_left].distinct()
            parsed.dropped.update(zip(rows[is_left].tolist(), Coded(list(map(self._why_unread, unread)), codes)))

    def _documents(self, documents: list[bytes], rows: Ints, parsed: Parsed, depth: int) -> None:
        objects: list[Any] = _all_objects(documents) or list(map(_object_or_reason, documents))
        is_object = [type(each) is dict for each in objects]
        parsed.dropped.update(compress(zip(rows.tolist(), objects), map(not_, is_object)))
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
        if wrapped and depth < _MOST_WRAPPINGS and not layout.name and {"user", "page"} & {*layout.lacks()}:
            self._lines(Spans.of(list(map(_unwrapped, column(wrapped)))), rows, parsed, depth + 1)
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
        if _CONTROL.search(line):
            return fault(f"binary, such as Avro or Protobuf. {_TO_JSON}")
        if line.lstrip().startswith("[") and line.rstrip().endswith(("]", "[", "{")):
            return fault("not a JSON object but a list. Each hit must stand by itself")
        return fault(self._misfit)


def _unwrapped(value: object) -> bytes:
    try:
        return value.encode().rstrip(b"\r\n") if isinstance(value, str) else small_json(value)
    except orjson.JSONEncodeError:  # It writes less deep a nesting than it reads.
        return b"[]"


def _as_line(message: bytes) -> bytes:
    # A schema registry's serializer for JSON puts a zero and the schema's id first.
    if message.startswith(b"\0") and message.startswith(b'{"', _REGISTRY_HEADER_BYTES):
        message = message[_REGISTRY_HEADER_BYTES:]
    return message.removeprefix(BOM_UTF8).rstrip(b"\r\n")[: MAX_MESSAGE_BYTES + 1]


def _all_objects(documents: Sequence[bytes]) -> list[dict[str, Any]]:
    """None at all, unless each document is one."""
    with suppress(orjson.JSONDecodeError):
        objects = list(map(orjson.loads, documents))
        if set(map(type, objects)) <= {dict}:
            return objects
    return []


def _object_or_reason(document: bytes) -> Any:
    try:
        return orjson.loads(_SERVER_ESCAPE.sub(rb"\\\\x", document.rstrip().removesuffix(b",")))
    except orjson.JSONDecodeError as error:
        return fault(f"not valid JSON: {error.msg} at character {error.pos + 1}")
