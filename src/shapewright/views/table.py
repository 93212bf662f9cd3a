"""The table of tensors, and where its unknowns arose."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping

from shapewright.errors import listed
from shapewright.graph.names import short_name
from shapewright.result.premises import premises_behind
from shapewright.result.records import Unknown
from shapewright.result.shapes import Shapes
from shapewright.result.sizes import Size
from shapewright.result.tensors import Tensor
from shapewright.views.text import bold, columns, cyan, faint, plain, printable, yellow

_MOST_INPUTS = 4


def tensor_table(result: Shapes, tensors: Mapping[str, Tensor]) -> Iterator[str]:
    inputs = result.inputs
    rows = (
        (
            short_name(name),
            str(x),
            x.op or ("(input)" if name in inputs else "(given)"),
            x.node or "",
            remark(x),
        )
        for name, x in tensors.items()
    )
    header = ("Tensor", "Shape", "Operator", "Node", "")
    yield from columns(rows, (plain, cyan, plain, faint, yellow), header=header)
    if result.unknowns and (lines := unknown_lines(result.unknowns, names_in(tensors.values()))):
        yield from ("", bold("Unknown sizes"), *lines)
    if lines := premise_lines(premises_behind(result, tensors)):
        yield from ("", bold("Assumes"), *lines)


def premise_lines(premises: Iterable[str]) -> list[str]:
    return [f"  {printable(text)}" for text in premises]


def remark(tensor: Tensor) -> str:
    if tensor.is_dead:
        return "never runs"
    parts = [f"key {tensor.key}"] if tensor.key else []
    if (codes := tensor.quantization) is not None:
        is_single = codes.axis is None
        parts.append(
            f"scale {codes.scale:.7g}, zero point {codes.zero_point}"
            if is_single
            else f"a scale for each index of axis {codes.axis}"
        )
    return ", ".join([*parts, f"rank unknown: {tensor.lost}"] if tensor.lost else parts)


def names_in(tensors: Iterable[Tensor]) -> set[str]:
    return {name for tensor in tensors for name in tensor.names}


def unknown_lines(unknowns: Mapping[str, Unknown], names: set[str]) -> list[str]:
    """A line for each unknown among these names, and in the bounds of those."""
    used: set[str] = set()
    while names := {name for name in names - used if name in unknowns}:
        used |= names
        ends = (end for name in names for end in (unknowns[name].min, unknowns[name].max))
        names = {name for end in ends if isinstance(end, Size) for name in end.names}
    rows = ((_bounds(name, u), _origin(u)) for name, u in unknowns.items() if name in used)
    return list(columns(rows, (cyan, plain), indent="  "))


def _bounds(name: str, unknown: Unknown) -> str:
    ends = (unknown.min, name, unknown.max)
    texts = (str(end) for end in ends if end is not None)
    return " <= ".join(f"({text})" if " if " in text else text for text in texts)


def _origin(unknown: Unknown) -> str:
    if not unknown.op:
        return unknown.reason
    inputs = f"; decided by {listed(unknown.inputs, _MOST_INPUTS)}"
    return f"at {unknown.node} ({unknown.op}): {unknown.reason}" + inputs * bool(unknown.inputs)
