"""Safe text, styles and columns."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextvars import ContextVar
from itertools import chain
from typing import TypeAlias

Style: TypeAlias = Callable[[str], str]

# The calls that wrap a SavedModel's signature stand before all its names, and say nothing.
HIDES_WRAPPERS = ContextVar("hides_wrappers", default=False)
_WRAPPERS = r"(?<![\w/])(?:Stateful)?PartitionedCall(?:_\d+)?/(?:(?:Stateful)?PartitionedCall/)?"

_GAP = "  "
_WIDEST_COLUMN = 72  # a longer cell pushes its own row out, and leaves the others compact


def printable(text: str) -> str:
    """Spells out what a terminal would act on: escape codes, line breaks, bidi controls."""
    if "PartitionedCall" in text and HIDES_WRAPPERS.get():
        text = re.sub(_WRAPPERS, "", text)
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def _style(code: int) -> Style:
    return lambda text: text and f"\x1b[{code}m{text}\x1b[0m"


plain: Style = str
bold, faint, red, yellow, cyan = map(_style, (1, 2, 31, 33, 36))


def counted(count: int, noun: str) -> str:
    ending = "" if count == 1 else "es" if noun.endswith("ch") else "s"
    return f"{count:,} {noun}{ending}"


def columns(
    rows: Iterable[Sequence[str]],
    styles: Sequence[Style],
    *,
    header: Sequence[str] = (),
    indent: str = "",
) -> Iterator[str]:
    """Aligns rows of raw text, one line each. No cell is cut or wrapped, so grep finds it."""
    cells = [list(map(printable, row)) for row in chain([header] if header else [], rows)]
    widths = [
        max((width for width in map(_width, column) if width <= _WIDEST_COLUMN), default=0)
        for column in zip(*cells, strict=True)
    ]
    for at, row in enumerate(cells):
        line, owed = indent, 0
        own = [bold] * len(row) if header and not at else styles
        for cell, width, style in zip(row, widths, own, strict=True):
            line += style(cell) + " " * (owed := width - _width(cell) + min(owed, 0)) + _GAP
        yield line.rstrip()


def first(lines: Sequence[str], limit: int, rest: str) -> Iterator[str]:
    """At most `limit` lines. `rest` takes the number left out."""
    if len(lines) <= limit:
        yield from lines
    else:
        yield from lines[: limit - 1]
        yield faint(rest.format(f"{len(lines) - limit + 1:,}"))


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    from unicodedata import category, east_asian_width

    spacing = (c for c in text if category(c) not in ("Mn", "Me"))
    return sum(1 + (east_asian_width(c) in "WF") for c in spacing)
