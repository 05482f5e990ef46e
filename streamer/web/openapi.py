"""The OpenAPI description of some routes."""

from collections.abc import Iterable
from importlib.metadata import version
from typing import Any

from pydantic import TypeAdapter

from streamer.web import shapes
from streamer.web.access import Right
from streamer.web.routes import Route

_REFUSALS = {
    "4XX": "400: bad input. 401, 403: the token or the origin. 413: too large. 429: too many requests",
    "503": "Redis or Kafka is away. Try again",
}


def describe(routes: Iterable[Route]) -> dict[str, Any]:
    schemas: dict[str, Any] = {}

    def schema(shape: Any) -> dict[str, Any]:
        found = TypeAdapter(shape).json_schema(ref_template="#/components/schemas/{model}")
        schemas.update(found.pop("$defs", {}))
        return found

    def content(of: dict[str, Any], media_type: str = "application/json") -> dict[str, Any]:
        return {"content": {media_type: {"schema": of}}}

    def operation(route: Route) -> dict[str, Any]:
        gives = content(schema(str), route.gives) if isinstance(route.gives, str) else content(schema(route.gives))
        responses: dict[str, Any] = {str(route.status): {"description": "Done", **gives}}
        responses |= {code: {"description": why, **content(schema(shapes.Error))} for code, why in _REFUSALS.items()}
        responses["4XX"]["content"] |= {"text/plain": {}}  # For what is no HTTP, or has too long a line.
        security: list[dict[str, Any]] = [{f"{right.name.lower()}_token": []} if right else {} for right in Right]
        described: dict[str, Any] = {
            "operationId": route.handle.__name__,
            "summary": route.summary,
            "responses": responses,
        }
        described |= {"security": security[route.right :], "parameters": _parameters(route, schema)}
        if route.body:
            body = schema(route.body)
            body = {"anyOf": [body["items"], body]} if "items" in body else body
            described["requestBody"] = {"required": True, **content(body)}
        return described

    paths: dict[str, dict[str, Any]] = {}
    for route in routes:
        paths.setdefault(route.path, {})[route.method.lower()] = operation(route)
    tokens = dict.fromkeys(("api_token", "admin_token"), {"type": "http", "scheme": "bearer"})  # noqa: RUF024
    return {
        "openapi": "3.1.0",
        "info": {"title": "Pagetrail", "version": version("pagetrail")},
        "paths": paths,
        "components": {"schemas": schemas, "securitySchemes": tokens},
    }


def _parameters(route: Route, schema: Any) -> list[dict[str, Any]]:
    if route.path.endswith("{user}"):
        return [{"name": "user", "in": "path", "required": True, "schema": schema(shapes.Id)}]
    fields = schema(route.query)["properties"] if route.query else {}
    # A query has no null: a parameter is left out.
    return [
        {"name": name, "in": "query", "description": field["description"], "schema": field.get("anyOf", [field])[0]}
        for name, field in fields.items()
    ]
