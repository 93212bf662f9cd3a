"""What an edit did."""

from __future__ import annotations

from collections.abc import Iterator

from shapewright.result.edit import Comparison, Edit
from shapewright.views.accepted import accepted_lines
from shapewright.views.overview import tensor_lines
from shapewright.views.text import bold, first, printable

_MOST_CHANGES = 16


def edit_lines(edit: Edit) -> Iterator[str]:
    changes = [f"  {printable(change)}" for change in edit.changes or ["None was needed"]]
    sections = {
        "Changes": list(first(changes, _MOST_CHANGES, "  and {} more: see --json")),
        "Assumed": [f"  {printable(text)}" for text in edit.assumptions],
        "Inputs": tensor_lines(edit.inputs),
        "Outputs": tensor_lines(edit.outputs),
        "Accepts": list(accepted_lines(edit.requires, edit.unproven)),
        "Checked": list(map(_comparison, edit.comparisons)),
    }
    for title, lines in sections.items():
        yield from (bold(title), *lines, "") if lines else ()
    written = "to standard output" if edit.written == "-" else edit.written
    yield f"Wrote {printable(written)}." if written else "Wrote nothing: this is a dry run."


def _comparison(found: Comparison) -> str:
    sizes = ", ".join(f"{name}={number}" for name, number in found.sizes.items())
    where = f"in {found.runtime}{' at ' * bool(sizes)}{sizes}"
    left_out = f"{', '.join(found.random)} is random, and left out" * bool(found.random)
    result = "" if left_out else "they hold"
    result = (
        result if found.difference is None else f"the largest difference is {found.difference:.2g}"
    )
    return printable(
        f"  Against {found.against} {where}: {'; '.join(filter(None, (result, left_out)))}"
    )
