"""Plain text for messages, reprs and plots."""

import reprlib
from collections.abc import Sequence
from typing import Any

import numpy as np

MAX_ROWS = 20
_SHORT = reprlib.Repr()
_SHORT.maxlevel = 1
_SHORT.maxstring = _SHORT.maxother = 60


def quoted(value: Any) -> str:
    """A repr that is short enough for a message."""
    return _SHORT.repr(value.item() if isinstance(value, np.str_ | np.integer | np.floating) else value)


def shown(value: Any, width: int = 30) -> str:
    """A user's label on one short line, with control characters spelled out."""
    text = "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in str(value))
    return text if len(text) <= width else text[: width - 3] + "..."


def table(header: Sequence[str], rows: Sequence[Sequence[str]], hidden: int = 0) -> list[str]:
    """Indented lines, with columns that hold words to the left and the others to the right."""
    columns = list(zip(header, *rows, strict=True))
    widths = [max(map(len, column)) for column in columns]
    left = [at == 0 or any(cell[:1].isalpha() for cell in column[1:]) for at, column in enumerate(columns)]
    cells = [
        [cell.ljust(width) if is_left else cell.rjust(width) for cell in column]
        for column, width, is_left in zip(columns, widths, left, strict=True)
    ]
    lines = ["  " + "  ".join(line).rstrip() for line in zip(*cells, strict=True)]
    return lines + [f"  ... and {hidden:,} more; see to_frame()"] * (hidden > 0)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
