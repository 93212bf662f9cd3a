"""The sizes that a model accepts."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import pairwise

from shapewright.algebra.allowed import runs_in
from shapewright.result.records import Note, Requirement
from shapewright.views.text import columns, counted, cyan, faint, printable, yellow

_MOST_RUNS = 24
_MOST_DOUBTS = 3


def accepted_lines(requires: Sequence[Requirement], unproven: Sequence[Note] = ()) -> Iterator[str]:
    rows = (
        (str(r.condition), f"{_first(r)}at {r.node}") for r in requires if r.condition != "False"
    )
    yield from columns(rows, (cyan, faint), indent="  ")
    for at, note in enumerate(unproven[:_MOST_DOUBTS], 1):
        rest = len(unproven) - at if at == _MOST_DOUBTS else 0
        more = f" (and {counted(rest, 'more node')})" if rest else ""
        where = f"at {note.node}: " if note.node else ""
        yield f"  {yellow('not proven')} {printable(where + note.message + more)}"


def _first(requirement: Requirement) -> str:
    runs = runs_in(requirement.first_sizes)
    whole = [size for size in requirement.first_sizes if len(runs) < 2 or size < runs[-1][0]]
    return f"{size_list(whole)}, ...; " if whole else ""


def size_list(sizes: Sequence[int]) -> str:
    """Such as `32, 48, ..., 1024` or `1..4, 29..32`."""
    steps = {b - a for a, b in pairwise(sizes)}
    if len(sizes) > 6 and len(steps) == 1 and steps != {1}:
        return f"{sizes[0]}, {sizes[1]}, {sizes[2]}, ..., {sizes[-1]}"
    texts = [
        str(a) if a == b else f"{a}{'..' if b > a + 1 else ', '}{b}" for a, b in runs_in(sizes)
    ]
    return ", ".join(
        texts if len(texts) <= _MOST_RUNS else [*texts[: _MOST_RUNS - 2], "...", texts[-1]]
    )
