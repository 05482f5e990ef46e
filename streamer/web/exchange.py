"""Reading a request and writing a reply."""

import asyncio
from collections.abc import Mapping
from difflib import get_close_matches
from functools import cache
from typing import Any, TypeVar, get_origin

import orjson
from aiohttp import web
from aiohttp.http_exceptions import HttpProcessingError
from pydantic import BaseModel, TypeAdapter, ValidationError

from pagetrail.errors import BadRequest

Model = TypeVar("Model", bound=BaseModel)

_SECONDS_FOR_A_BODY = 10
_HEADERS = {"Content-Type": "application/json", "Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}


class Refused(Exception):
    def __init__(self, status: int, message: str, headers: Mapping[str, str] | None = None) -> None:
        super().__init__(message)
        self.status, self.headers = status, headers or {}


def reply(body: object, status: int = 200) -> web.Response:
    return web.Response(body=orjson.dumps(body), status=status, headers=_HEADERS)


def read_query(request: web.BaseRequest, shape: type[Model]) -> Model:
    fields: dict[str, Any] = {}
    for name, value in request.query.items():
        if name in _lists_in(shape):
            fields.setdefault(name, []).append(value)
        elif fields.setdefault(name, value) != value:
            raise BadRequest(f"{name} is given twice." + " For many users, use POST." * (name == "user"))
    try:
        return shape.model_validate(fields)
    except ValidationError as error:
        raise _refusal(error, shape) from None


async def read_body(request: web.BaseRequest, shape: Any, most_bytes: int) -> Any:
    """Where the shape is a list, one of its items may stand alone."""
    try:
        document = orjson.loads(await _read(request, most_bytes))
    except orjson.JSONDecodeError as error:
        raise BadRequest(f"The body is not valid JSON: {error.msg} at character {error.pos + 1}.") from None
    try:
        return _adapter(shape).validate_python(
            document if isinstance(shape, type) or isinstance(document, list) else [document]
        )
    except ValidationError as error:
        raise _refusal(error, shape) from None


async def _read(request: web.BaseRequest, most_bytes: int) -> bytes:
    if request.headers.get("Content-Encoding", "identity") != "identity":
        raise Refused(415, "Send the body as it is, with no Content-Encoding.")
    body = bytearray()
    try:
        async with asyncio.timeout(_SECONDS_FOR_A_BODY):
            while max(len(body), request.content_length or 0) <= most_bytes:
                if not (piece := await request.content.readany()):
                    return bytes(body)
                body += piece
    except TimeoutError:
        raise Refused(408, f"The body did not arrive within {_SECONDS_FOR_A_BODY} seconds.") from None
    except (ConnectionError, HttpProcessingError, web.RequestPayloadError):
        raise BadRequest("The body was cut off.") from None
    raise Refused(413, f"The body is longer than {most_bytes:,} bytes.")


@cache
def _adapter(shape: Any) -> TypeAdapter[Any]:
    return TypeAdapter(shape)


@cache
def _lists_in(shape: type[BaseModel]) -> set[str]:
    return {name for name, field in shape.model_fields.items() if get_origin(field.annotation) is list}


def _refusal(error: ValidationError, shape: Any) -> BadRequest:
    problem = error.errors(include_input=False)[0]
    parts = list(problem["loc"])
    place = [f"item {parts.pop(0)}"] if parts and isinstance(parts[0], int) else []
    place += [str(name)[:100] for name in parts[:1]]
    if problem["type"] != "extra_forbidden":
        return BadRequest(f"{', '.join(place) or 'The body'}: {problem['msg']}.")
    guesses = get_close_matches(place[-1], getattr(shape, "model_fields", ()), n=1)
    return BadRequest(f"{', '.join(place)} is not known here." + "".join(f" Did you mean {each}?" for each in guesses))
