"""A result as a table in a notebook."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from html import escape
from itertools import islice
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from shapewright.result.shapes import Shapes

_MOST_ROWS = 40  # of inner tensors


def shapes_table(result: Shapes) -> str:
    ends = {*result.inputs, *result.outputs}
    inner = [(name, x) for name, x in result.tensors.items() if x.op and name not in ends]
    rows = [(name, str(x), "input") for name, x in result.inputs.items()]
    rows += [(name, str(x), "output") for name, x in result.outputs.items()]
    rows += [(name, str(x), x.op or "") for name, x in islice(inner, _MOST_ROWS)]
    notes = [f"Accepts {r.condition}" for r in result.requires]
    if len(inner) > _MOST_ROWS:
        notes.insert(0, f"{len(inner) - _MOST_ROWS:,} more are in .tensors")
    return table(("Tensor", "Shape", ""), rows, notes)


def table(header: Sequence[str], rows: Iterable[Sequence[str]], notes: Iterable[str] = ()) -> str:
    def line(cells: Sequence[str], tag: str) -> str:
        texts = (f'<{tag} style="text-align: left">{escape(cell)}</{tag}>' for cell in cells)
        return f"<tr>{''.join(texts)}</tr>"

    body = "".join(line(row, "td") for row in rows)
    after = "".join(f"<p>{escape(note)}</p>" for note in notes)
    # The classes keep MathJax from reading a $ in a name.
    return (
        '<div class="tex2jax_ignore mathjax_ignore">'
        f"<table><thead>{line(header, 'th')}</thead><tbody>{body}</tbody></table>{after}</div>"
    )
