"""Writing what `tune` found into a settings file. All else in the file stays as it is, comments too."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import tomlkit
from tomlkit.exceptions import TOMLKitError
from tomlkit.items import Item

from batch.pauses import Suggestion
from pagetrail.errors import PagetrailError

_NOTE = "Suggested by `pagetrail tune`. A site that has hits needs `pagetrail rebuild` after this change."


def read_document(path: Path) -> tomlkit.TOMLDocument:
    try:
        return tomlkit.parse(path.read_text("utf-8-sig") if path.exists() else "")
    except (OSError, UnicodeDecodeError, TOMLKitError) as error:
        raise PagetrailError(f"Cannot add settings to {path}: {error}") from None


def with_tuned(document: tomlkit.TOMLDocument, values: Mapping[str, float], suggestions: Sequence[Suggestion]) -> str:
    for name, value in values.items():
        if (had := document.get(name)) != value:
            document[name] = value
            if had is not None and isinstance(item := document.item(name), Item) and not item.trivia.comment:
                item.comment(f"was {had}")
    text = tomlkit.dumps(document)
    # Workers refuse a gap that the stored counts were not made with, so these wait as comments.
    lines = [
        f"# {each.setting} = {each.suggested:g}  # {_NOTE}\n" for each in suggestions if each.suggested != each.current
    ]
    return "".join([*lines, *(line for line in text.splitlines(keepends=True) if _NOTE not in line)])
