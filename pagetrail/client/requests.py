"""From a caller's arguments to requests."""

from collections.abc import Iterable, Sequence
from typing import Any, TypedDict, get_args

from pagetrail.core.feedback import method_for
from pagetrail.core.fields import clean_user
from pagetrail.core.recommendation import Method, Request
from pagetrail.errors import BadRequest

Id = str | int
_METHODS = get_args(Method)


class Options(TypedDict, total=False):
    pages: Sequence[Id]
    """Just visited, the latest last."""
    n: int | None
    method: Method | None
    prefix: str
    category: str
    without: Sequence[Id]
    include_visited: bool
    level: str
    explain: bool


def check_method(method: Method | None) -> None:
    if method and method not in _METHODS:
        raise BadRequest(f"{method!r} is not a method. Choose from {', '.join(_METHODS)}.")


def requests_of(users: Iterable[Id | None], options: Options, split: Sequence[Method]) -> list[Request]:
    if unknown := options.keys() - Options.__optional_keys__:
        raise TypeError(f"{min(unknown)!r} is not an option. Choose from {', '.join(Options.__annotations__)}.")
    if (n := options.get("n")) is not None and n < 1:
        raise BadRequest(f"n is {n}, but must be at least 1.")
    check_method(method := options.get("method"))
    pages = _several(options.get("pages"))
    terms: dict[str, Any] = {name: value for name, value in options.items() if value is not None}
    terms |= {"pages": pages, "without": _several(options.get("without")), "level": str(terms.get("level", "page"))}
    terms["explain"] = bool(options.get("explain") or pages)
    # The methods of a split may not work at a level of categories.
    split = split if terms["level"] == "page" else ()
    ids = (None if user is None else clean_user(user) for user in users)
    request = Request(None, **terms)
    return [request._replace(user=user, method=method or method_for(split, user)) for user in ids]


def _several(pages: Any) -> tuple[Any, ...]:
    return (pages,) if isinstance(pages, str | int) else tuple(pages or ())
