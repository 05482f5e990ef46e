"""Every command takes every setting as an option."""

from typing import Annotated

from cyclopts import Parameter

from pagetrail.settings import Settings, load_settings

Given = Annotated[Settings | None, Parameter(name="*", group="Settings")]


def settings_of(given: Settings | None) -> Settings:
    return load_settings(given.model_dump(exclude_unset=True) if given else {})
