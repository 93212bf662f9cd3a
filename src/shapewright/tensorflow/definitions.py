"""Tells whether a node departs from the definition of its operator.

It is asked only after a rule has raised, so a sound model never pays for the table.
"""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from shapewright.graph.tensor import Tensor
from shapewright.tensorflow.dtypes import DTYPES

# As `plain_attribute` gives them. "index" is a dtype that must be an integer.
_CLASSES: dict[str, type] = {
    **dict.fromkeys(("string", "type", "index", "func"), str),
    "int": int, "float": float, "bool": bool, "shape": tuple, "tensor": Tensor,
}  # fmt: skip


def problem_of(
    op: str, attributes: Mapping[str, Any], arguments: Sequence[Tensor | None]
) -> str | None:
    if op not in _rows():
        return None
    inputs, kinds = json.loads(_rows()[op])
    for name, (kind, *least) in kinds.items():
        if name in attributes and (problem := _attribute_problem(attributes[name], kind, *least)):
            return f"needs {problem} as its attribute {name}"
    wanted: list[Any] = []
    for source, count in inputs:
        if lacking := next((n for n in (source, count) if n in kinds and n not in attributes), ""):
            return f"lacks its attribute {lacking}"
        dtype = DTYPES.get(source) if isinstance(source, int) else attributes[source]
        times = min(attributes[count], len(arguments) + 1) if count else 1
        wanted += dtype if isinstance(dtype, tuple) else [dtype] * times
    if len(wanted) != len(arguments):
        return f"has too {'few' if len(wanted) > len(arguments) else 'many'} inputs"
    for at, (dtype, x) in enumerate(zip(wanted, arguments, strict=True)):
        is_plain = dtype not in (None, "resource", "variant")
        if is_plain and x is not None and x.held is None and x.dtype not in (None, dtype):
            return f"needs {dtype} as its input {at}, not {x.dtype}"
    return None


def _attribute_problem(value: Any, kind: str, least: int | None = None) -> str | None:
    if kind.startswith("list("):
        item = _CLASSES[kind[5:-1]]
        if type(value) is not tuple or not all(v is None or type(v) is item for v in value):
            return f"a {kind}"
        return None if len(value) >= (least or 0) else f"a list of {least} or more"
    if type(value) is not _CLASSES[kind] or (kind == "index" and "int" not in value):
        return {"index": "an integer type", "int": "an int"}.get(kind, f"a {kind}")
    return None if least is None or value >= least else f"{least} or more"


@cache
def _rows() -> dict[str, str]:
    """`make schemas` writes the file."""
    lines = Path(__file__).with_name("definitions.txt").read_text().splitlines()
    return dict(line.split(" ", 1) for line in lines)
