"""Cuts long string literals of protobuf's text form into short ones, which its parser joins.

The parser's patterns take over a hundred bytes for each character of a literal, such as a weight.
"""

import re
from collections.abc import Iterator

_LONG_LINE = 1 << 14
_OPENING = re.compile(r"[\"'#]")
# An escape takes all the digits that may belong to it, so that no cut falls inside one.
_PIECE = {
    quote: re.compile(rf"(?:[^\\{quote}]{{1,64}}|\\.[0-9a-fA-F]{{0,8}}){{1,2048}}")
    for quote in "\"'"
}


def short_literal_lines(text: str) -> Iterator[str]:
    """The same lines, one at a time."""
    start = 0
    while start <= len(text):
        end = found if (found := text.find("\n", start)) >= 0 else len(text)
        yield text[start:end] if end - start < _LONG_LINE else "".join(_parts(text, start, end))
        start = end + 1


def _parts(text: str, copied: int, end: int) -> Iterator[str]:
    position = copied
    while (opening := _OPENING.search(text, position, end)) and (quote := opening[0]) != "#":
        position = opening.end()
        while piece := _PIECE[quote].match(text, position, end):
            if position > opening.end():
                yield f"{text[copied:position]}{quote} {quote}"
                copied = position
            position = piece.end()
        position += 1
    yield text[copied:end]
