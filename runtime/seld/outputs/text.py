"""Keeping users' text as text."""

import re


def printable(text: str) -> str:
    """One line, with control characters spelled out so that a terminal does not obey them."""
    return "".join(char if char.isprintable() else char.encode("unicode_escape").decode() for char in text)


def spreadsheet_text(text: str) -> str:
    """A cell that a spreadsheet will not take for a formula."""
    cell = printable(text)
    return f"'{cell}" if len(cell) > 1 and cell.lstrip().startswith(("=", "+", "-", "@")) else cell


def slug(text: str) -> str:
    """Letters, digits and underscores only: safe in a file name, a topic or an id."""
    return re.sub("[^a-z0-9]+", "_", text.lower()).strip("_")[:40]
