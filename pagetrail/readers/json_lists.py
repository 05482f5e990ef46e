"""JSON that is not one object to a line: a list of objects, or objects that are spread over lines."""

import codecs
import json
import re
from collections.abc import Iterator
from itertools import chain

from pagetrail.core.fields import MAX_MESSAGE_BYTES
from pagetrail.errors import PagetrailError

_START = re.compile(r"\s*(\[\s*\{|\{\s*\n\s*\")")
_BETWEEN = re.compile(r"[\s,\[\]]*")
_ON_ONE_LINE = str.maketrans("\r\n", "  ")


def is_json_list(start: bytes) -> bool:
    return bool(_START.match(start[:1000].decode(json.detect_encoding(start), "ignore")))


def as_json_lines(path: str, start: bytes, rest: Iterator[bytes]) -> Iterator[bytes]:
    """So an object's number is its line's from here on."""
    decoder, text, objects = json.JSONDecoder(parse_int=str), "", 0
    for more in chain(codecs.iterdecode(chain([start], rest), json.detect_encoding(start), "surrogateescape"), [""]):
        text, lines, at = text + more, [], 0
        try:
            while (at := _BETWEEN.match(text, at).end()) < len(text):  # type: ignore[union-attr]
                end = decoder.raw_decode(text, at)[1]
                lines.append(text[at:end].translate(_ON_ONE_LINE) + "\n")
                at = end
        except (ValueError, RecursionError) as error:
            cause = getattr(error, "msg", "it is nested too deeply")
        yield "".join(lines).encode(errors="surrogateescape")
        text, objects = text[at:], objects + len(lines)
        if text and (not more or len(text) > MAX_MESSAGE_BYTES):
            raise PagetrailError(f"{path}: object {objects + 1:,} is too long or not valid JSON: {cause}.")
