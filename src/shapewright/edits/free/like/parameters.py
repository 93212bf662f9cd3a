"""The whole numbers that a node holds, under the addresses that questions have."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import accumulate
from typing import TypeAlias

from shapewright.algebra import Size
from shapewright.edits import kinds
from shapewright.edits.described import Operation

Place: TypeAlias = tuple[str, int]  # an address within a node
POSITIONS = ("start", "end", "index")


def held(node: Operation, kind: kinds.Kind) -> dict[Place, Size]:
    """The parameters of a kind, the sizes of the node's constants, and those of its results."""
    found = parameters(kind)
    for at in node.data:
        found.update(_each(f"axis of operand {at}", node.input(at).dims or ()))
    if isinstance(kind, kinds.Reshape):
        found.update(_each("target", node.outputs[0].dims or ()))
    elif isinstance(kind, kinds.Split) and not kind.drops_axis:
        ends = accumulate(y.dims[kind.axis] if y.dims else 0 for y in node.outputs)
        found.update({(f"boundary {n}", kind.axis): end for n, end in enumerate(ends, 1)})
    elif isinstance(kind, kinds.Gather) and (index := node.input(node.data[1])).is_constant:
        found.update({("index", kind.axis): index.uniform} if index.size == 1 else {})
    elif isinstance(kind, kinds.Broadcast):
        first = len(node.outputs[0].dims or ()) - len(kind.target)
        found.update(_each("target", kind.target, first))
    return found


def parameters(kind: kinds.Kind) -> dict[Place, Size]:
    """Those that a kind states in full, whatever the shapes around it."""
    return {place: size for place, size in _parameters(kind) if size is not None}


def _parameters(kind: kinds.Kind) -> Iterator[tuple[Place, Size | None]]:
    match kind:
        case kinds.Slice():
            for at, (start, end, step) in enumerate(kind.bounds):
                if at in kind.dropped:
                    yield ("index", at), 0 if start is None else start
                else:
                    yield from ((("start", at), start), (("end", at), end), (("step", at), step))
        case kinds.Pad():
            yield from _sides(range(len(kind.padding)), kind.padding)
        case kinds.SpaceToBatch():
            yield from _sides(range(1, len(kind.padding) + 1), kind.padding)
            yield from _each("block", kind.blocks, 1)
        case kinds.Window():
            yield from _sides(kind.axes, kind.padding or ())
            for name, sizes in (("kernel", kind.kernel), ("dilation", kind.dilations)):
                yield from (((name, at), size) for at, size in zip(kind.axes, sizes, strict=True))
            yield from ((("stride", at), n) for at, n in zip(kind.axes, kind.strides, strict=True))
        case kinds.Resize() | kinds.Sized():
            yield from (((("sizes", at), size)) for at, size in enumerate(kind.sizes))
        case kinds.Tile():
            yield from _each("repeats", kind.repeats)
        case kinds.Range():
            yield from (((name, 0), getattr(kind, name)) for name in ("start", "limit", "step"))
        case kinds.Along() if kind.axes:
            yield ("count", kind.axes[0]), kind.count
        case kinds.Loop():
            yield ("limit", 0), kind.limit
        case kinds.List():
            yield ("length", 0), kind.length


def _each(name: str, sizes: Iterable[Size], first: int = 0) -> Iterator[tuple[Place, Size]]:
    return (((name, at), size) for at, size in enumerate(sizes, first))


def _sides(axes: Iterable[int], padding: kinds.Padding) -> Iterator[tuple[Place, Size]]:
    for at, (before, after) in zip(axes, padding, strict=False):
        yield from ((("before", at), before), (("after", at), after))


def idle(kind: kinds.Kind, dims: Sequence[Size]) -> kinds.Kind:
    """The kind with the numbers at which it leaves a tensor of these dims as it is."""
    match kind:
        case kinds.Slice():
            return kinds.Slice((kinds.Bounds(),) * len(dims))
        case kinds.Pad():
            return kinds.Pad(((0, 0),) * len(dims))
        case kinds.Tile():
            return kinds.Tile((1,) * len(dims))
        case kinds.Resize():
            return replace(kind, sizes=tuple(dims))
        case kinds.Scale():
            return kinds.Scale((1.0,) * len(dims))
        case kinds.Broadcast():
            return kinds.Broadcast(tuple(dims[len(dims) - len(kind.target) :]))
        case kinds.Window():
            ones = (1,) * len(kind.axes)
            padding = kind.padding and ((0, 0),) * len(ones)
            return replace(kind, kernel=ones, strides=ones, padding=padding)
    return kind


def layout(kind: kinds.Kind) -> object:
    """What no size changes in a kind, beyond its type."""
    match kind:
        case kinds.Slice():
            return kind.dropped, kind.added
        case kinds.Window():
            return kind.function, kind.axes, kind.padding is None
        case kinds.Along():
            return kind.function, kind.axes
        case kinds.Split():
            return kind.axis
        case kinds.List():
            return kind.action, kind.axis
        case kinds.Transpose() | kinds.Concat() | kinds.Reduce() | kinds.Gather() | kinds.MatMul():
            return kind
        case kinds.Elementwise() | kinds.Einsum():
            return kind
    return None
