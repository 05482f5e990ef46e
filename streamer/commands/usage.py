"""What is wrong with a command line, without the values that were typed. Any of them may be a password."""

import re

from cyclopts import CycloptsError, UnknownCommandError, UnusedCliTokensError
from cyclopts.exceptions import STYLE_OFFENDING_VALUE
from pydantic import ValidationError

from pagetrail.settings import refusal

_OPTION_NAME = re.compile(r"--[a-z][a-z_-]*|-[a-z]$")


def complaint(error: CycloptsError) -> str:
    if isinstance(error.__cause__, ValidationError) and error.__cause__.errors()[0]["loc"]:
        return str(refusal(error.__cause__, {}))
    if isinstance(error, UnusedCliTokensError):
        return f"Too many arguments: {' '.join(map(_masked, error.unused_tokens or ()))}. See --help."
    if isinstance(error, UnknownCommandError) and re.fullmatch(r"[a-z][a-z-]*", (error.unused_tokens or [""])[0]):
        return str(error)
    # cyclopts marks what it quotes from the command line with a style of its own.
    styled = error.__rich__()
    text = styled.plain
    for start, end, style in reversed(styled.spans):
        if style == STYLE_OFFENDING_VALUE:
            text = text[:start] + _masked(text[start:end]) + text[end:]
    return text


def _masked(token: str) -> str:
    """
    >>> _masked("--redis-urll=redis://:pw@host"), _masked("pw")
    ('--redis-urll', '***')
    """
    name = _OPTION_NAME.match(token)
    return name[0] if name else "***"
