"""Every command takes every setting as an option."""

from typing import Annotated

from cyclopts import Parameter

from pagetrail.settings import Settings, load_settings

Given = Annotated[
    Settings | None, Parameter(name="*", group="Settings", negative=None, negative_iterable=(), negative_none=())
]


def settings_of(given: Settings | None) -> Settings:
    return load_settings(given.model_dump(exclude_unset=True) if given else {})
