"""What requests and replies look like. These check the requests, and are the OpenAPI description's schemas."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, StrictBool, StrictInt

from pagetrail.core.feedback import FEEDBACK_DAYS
from pagetrail.core.fields import MAX_PAGE_BYTES, MAX_USER_BYTES
from pagetrail.core.recommendation import Method, Reason

MAX_LIST, MAX_PAGES, MAX_USERS, MAX_HITS, MAX_ENTRIES = 100, 100, 1000, 10_000, 10_000

Text = Annotated[str, Field(max_length=MAX_PAGE_BYTES)]
Id = Annotated[str, Field(min_length=1, max_length=MAX_USER_BYTES)]
Pages = Annotated[list[Annotated[str, Field(min_length=1, max_length=MAX_PAGE_BYTES)]], Field(max_length=MAX_PAGES)]


class Shape(BaseModel):
    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True, coerce_numbers_to_str=True)


class Filters(Shape):
    n: Annotated[int, Field(ge=1, le=MAX_LIST)] | None = None
    """How many pages. The default is the site's list_length."""
    method: Method | None = None
    """The default is blend, or the user's side of ab_test."""
    prefix: Text = ""
    """Only pages that start with this."""
    category: Text = ""
    """Only pages in this category, of any level."""
    without: Pages = Field(default_factory=list)
    """Pages to leave out."""
    include_visited: bool = False
    """Also list visited pages, except the latest."""
    level: Text = "page"
    """List categories of this level, and not pages."""
    explain: bool = False
    """Rank now, so that `because` is filled."""


class ListQuery(Filters):
    user: Id | None = None
    """Whose history to rank for. It needs a token."""
    page: Pages = Field(default_factory=list)
    """Pages just visited, the latest last."""
    visitor: Id | None = None
    """Without a user: who is asking. It only picks their side of ab_test."""


class ManyUsers(Filters):
    users: Annotated[list[Id], Field(max_length=MAX_USERS)]
    pages: Pages = Field(default_factory=list)
    """Pages that each has just visited, the latest last."""


class Item(Shape):
    page: str
    score: float
    reason: Reason
    because: str | None
    """The visited page or the cluster behind the entry."""
    title: str | None


class Items(Shape):
    items: list[Item]
    method: Method


class UsersItems(Items):
    user: str


class Results(Shape):
    results: list[UsersItems]


class Hit(Shape):
    """It needs a user, an anonymous_id or an ip. Other fields are ignored."""

    model_config = ConfigDict(extra="ignore", coerce_numbers_to_str=False)

    page: str | StrictInt
    """A path, a URL or any id."""
    user: str | StrictInt | None = None
    anonymous_id: str | StrictInt | None = None
    """Beside a user, it is merged into them."""
    ip: str | None = None
    user_agent: str | None = None
    time: str | StrictInt | Annotated[float, Field(strict=True)] | None = None
    """A Unix time or ISO 8601. The default is now."""
    status: StrictInt | str | None = None


Hits = Annotated[list[Hit], Field(max_length=MAX_HITS)]


class Taken(Shape):
    accepted: int
    skipped: dict[str, int]
    """Those that were understood and do not count, by reason."""


class Seen(Shape):
    shown: Annotated[list[Reason], Field(max_length=MAX_LIST)] | None = None
    """The reason of each entry of a list that was shown."""
    clicked: Reason | None = None
    """The reason of an entry that was clicked."""
    method: Method | None = None
    """Only if the request for the list named one."""


class Feedback(Seen):
    user: Id | None = None
    """The user or the visitor that the request for the list named."""


class Beacon(Seen):
    """A page view, or feedback. Other fields are ignored, and so is a time."""

    model_config = ConfigDict(extra="ignore")

    visitor: Id
    """A random id that the browser keeps."""
    user: Annotated[str, Field(max_length=MAX_USER_BYTES)] | None = None
    """Who is logged in."""
    page: Annotated[str, Field(max_length=2 * MAX_PAGE_BYTES)] | None = None
    """A path, or a URL of one of the site's origins."""
    status: int | None = None


class PageEntry(Shape):
    """A field that is left out stays as it is."""

    model_config = ConfigDict(coerce_numbers_to_str=False)

    page: str | StrictInt
    title: str | None = None
    categories: list[str] | str | None = None
    """From general to specific."""
    hidden: StrictBool | None = None
    expires: str | Annotated[float, Field(strict=True)] | None = None


PageEntries = Annotated[list[PageEntry], Field(max_length=MAX_ENTRIES)]


class Loaded(Shape):
    pages: int
    changed: int


class Forgotten(Shape):
    hits: int
    """That the user had."""


class Days(Shape):
    days: Annotated[int, Field(ge=1, le=FEEDBACK_DAYS)] = FEEDBACK_DAYS
    """Count only so many of the last days, in UTC."""


class Search(Shape):
    search: Text = ""
    """Words of a path or a title."""


class Healthy(Shape):
    status: Literal["ok"]


class Error(Shape):
    error: str


Facts = dict[str, Any]
