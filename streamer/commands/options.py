"""Options that several commands share. Every command takes every setting as one."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, NamedTuple

from cyclopts import Parameter, validators

from pagetrail.errors import PagetrailError
from pagetrail.settings import Settings, load_settings
from streamer.output import log_as_json

Given = Annotated[
    Settings | None, Parameter(name="*", group="Settings", negative=None, negative_iterable=(), negative_none=())
]
Rejects = Annotated[str | None, Parameter(help="Keep the lines that are dropped in this file, each with its reason.")]
InFiles = Annotated[
    list[str] | None,
    Parameter(allow_leading_hyphen=False, help="Work on this file, with no server. Repeat it for several."),
]
Catalogues = Annotated[
    list[str] | None, Parameter(help="With files of hits: take titles, categories and hidden pages from this file.")
]
Level = Annotated[str, Parameter(help="page, or a level of categories, such as theme.")]
Json = Annotated[bool, Parameter(help="Print JSON.")]
Seed = Annotated[int, Parameter(help="For all that is drawn at random.", validator=validators.Number(gte=0))]
Positive = Parameter(validator=validators.Number(gte=1))


class Source(NamedTuple):
    """What a command was told to work on. With no files, that is the site in Redis."""

    files: Sequence[str]
    rejects: str | None
    catalogues: Sequence[str]

    @classmethod
    def of(cls, files: Sequence[str] | None, rejects: str | None, catalogues: Sequence[str] | None) -> "Source":
        if catalogues and not files:
            raise PagetrailError(
                "--catalogue goes with files of hits. For a site in Redis, use `pagetrail pages load`."
            )
        return cls(files or (), rejects, catalogues or ())


def check_output(path: Path | None, inputs: Sequence[str]) -> None:
    """Before the work, so that a slip costs neither the wait nor an input."""
    if not path:
        return
    if path.is_dir() or not path.parent.is_dir() or not os.access(path if path.exists() else path.parent, os.W_OK):
        raise PagetrailError(f"Cannot write {path}: it is a folder, or its folder is missing or read-only.")
    if path.exists() and any(Path(each).exists() and path.samefile(each) for each in inputs):
        raise PagetrailError(f"{path} is to be read, so it cannot be written too.")


def settings_of(given: Settings | None) -> Settings:
    settings = load_settings(given.model_dump(exclude_unset=True) if given else {})
    if settings.log_json:
        log_as_json()
    return settings
