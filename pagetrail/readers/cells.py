"""Keeping text in a CSV file from running as a spreadsheet formula, in a way that reading the file undoes."""

import re

_FORMULA = re.compile(r"'*(?:[=+@\t\r]|-(?![0-9]+\Z))")


def guarded(text: str) -> str:
    """
    >>> guarded("=1+1"), guarded("-17"), unguarded(guarded("'=1+1"))
    ("'=1+1", '-17', "'=1+1")
    """
    return "'" + text if _FORMULA.match(text) else text


def unguarded(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell
