"""Options that several commands share. Every command takes every setting as one."""

from typing import Annotated

from cyclopts import Parameter

from pagetrail.settings import Settings, load_settings

Given = Annotated[
    Settings | None, Parameter(name="*", group="Settings", negative=None, negative_iterable=(), negative_none=())
]
Rejects = Annotated[str | None, Parameter(help="Keep the lines that are dropped in this file, each with its reason.")]
InFiles = Annotated[
    list[str] | None,
    Parameter(allow_leading_hyphen=False, help="Work on this file, with no server. Repeat it for several."),
]


def settings_of(given: Settings | None) -> Settings:
    return load_settings(given.model_dump(exclude_unset=True) if given else {})
