"""What a reader must know before trusting or using a result."""

from __future__ import annotations

from collections.abc import Iterator

from shapewright.result.records import Note
from shapewright.result.shapes import Shapes
from shapewright.views.text import Style, first, printable, red, yellow

_LINES_EACH = 4


def warnings(result: Shapes, *, sizes_given: bool) -> Iterator[str]:
    headings: dict[str, tuple[Style, str]] = {
        "fails": (red, f"The model cannot run{' at these sizes' if sizes_given else ''}"),
        "overridden": (yellow, "The given sizes override the file, so a runtime will refuse them"),
        "departure": (yellow, "The runtime departs from the specification; shapes follow it"),
        "bug": (red, "This is a bug in shapewright, not in the model. Please report it"),
    }
    for kind, (style, heading) in headings.items():
        if lines := [f"  {_sentence(note)}" for note in result.notes if note.kind == kind]:
            yield style(heading + ":")
            yield from first(lines, _LINES_EACH, "  and {} more: see `shapewright shapes --json`")
    if operators := result.summary.without_rule:
        yield yellow("No rule for these operators, so what they make is not derived:")
        yield "  " + printable(", ".join(operators))


def _sentence(note: Note) -> str:
    return printable(f"{note.node} ({note.op}): {note.message}" if note.op else note.message)
