"""The table of tensors, and where its unknowns arose."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping

from shapewright.result.records import Unknown
from shapewright.result.shapes import Shapes
from shapewright.result.sizes import Dim, Size
from shapewright.result.tensors import Tensor
from shapewright.views.text import bold, columns, cyan, faint, plain, yellow


def tensor_table(result: Shapes, tensors: Mapping[str, Tensor]) -> Iterator[str]:
    inputs = result.inputs
    rows = (
        (
            name,
            str(x),
            x.op or ("(input)" if name in inputs else "(given)"),
            x.node or "",
            remark(x),
        )
        for name, x in tensors.items()
    )
    header = ("Tensor", "Shape", "Operator", "Node", "")
    yield from columns(rows, (plain, cyan, plain, faint, yellow), header=header)
    if lines := unknown_lines(result, tensors.values()):
        yield from ("", bold("Unknown sizes"), *lines)


def remark(tensor: Tensor) -> str:
    if tensor.is_dead:
        return "never runs"
    return f"rank unknown: {tensor.lost}" if tensor.lost else ""


def unknown_lines(result: Shapes, tensors: Iterable[Tensor]) -> list[str]:
    """A line for each unknown in these tensors, and in the bounds of those."""
    unknowns = result.unknowns
    if not unknowns:
        return []
    used: set[str] = set()
    pending = _names(dim for tensor in tensors for dim in _dims(tensor))
    while pending := {name for name in pending - used if name in unknowns}:
        used |= pending
        pending = _names(end for n in pending for end in (unknowns[n].min, unknowns[n].max))
    rows = ((_bounds(name, u), _origin(u)) for name, u in unknowns.items() if name in used)
    return list(columns(rows, (cyan, plain), indent="  "))


def _dims(tensor: Tensor) -> Iterable[Dim | None]:
    return (tensor.length, *_dims(tensor.element)) if tensor.element else tensor.shape or ()


def _names(dims: Iterable[Dim | None]) -> set[str]:
    return {name for dim in dims if isinstance(dim, Size) for name in dim.names}


def _bounds(name: str, unknown: Unknown) -> str:
    ends = (unknown.min, name, unknown.max)
    texts = (str(end) for end in ends if end is not None)
    return " <= ".join(f"({text})" if " if " in text else text for text in texts)


def _origin(unknown: Unknown) -> str:
    return f"at {unknown.node} ({unknown.op}): {unknown.reason}" if unknown.op else unknown.reason
