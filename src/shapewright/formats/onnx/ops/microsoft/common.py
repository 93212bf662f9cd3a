"""What the families of onnxruntime's own operators share."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import ParamSpec, TypeAlias, TypeVar

from shapewright.algebra import Size, any_of, equal
from shapewright.formats.onnx.ops import op
from shapewright.graph.axes import AxisMap, along
from shapewright.graph.scope import current, fail, require, same, simplify
from shapewright.graph.tensor import Shape, Tensor

contrib = partial(op, domain="com.microsoft")

Omissible: TypeAlias = Tensor | None
_P = ParamSpec("_P")
_T = TypeVar("_T")


def needed(x: Omissible, name: str) -> Tensor:
    """An input that must be given, though it comes after one that may be left out."""
    return fail("lacks its input {}", name) if x is None else x


def dims_of(x: Omissible) -> Shape:
    """The shape of an input that is only checked; empty if it is absent or its rank not known."""
    return () if x is None or x.dims is None else x.dims


def last_axis(x: Tensor) -> tuple[Shape, Size]:
    """The leading axes and the last one."""
    return x.shape[:-1], x.shape[x.axis(-1)]


def share(size: Size, parts: Size) -> Size:
    """One of so many equal parts, for a kernel that does not mind a remainder."""
    require(parts >= 1, "divides {} into {} parts", size, parts)
    return simplify(size // parts)


def expect(x: Omissible, name: str, *shape: Size | None) -> None:
    """Requires this shape of an input, if it is given. None stands for any size."""
    if x is None or x.dims is None:
        return
    require(x.rank == len(shape), "needs {} of rank {}, not {}", name, len(shape), x.rank)
    for axis, (size, wanted) in enumerate(zip(x.shape, shape, strict=True)):
        if wanted is not None:
            same(size, wanted, "has {2} of size {0} on axis {3}, where it needs {1}", name, axis)


def expect_batched(x: Omissible, name: str, batch: Size, *rest: Size | None) -> None:
    """As `expect`, for an input whose first axis runs along with the batch."""
    expect(x, name, batch, *rest)
    along(batch, *dims_of(x)[:1])


def expect_or_one(size: Size, wanted: Size, name: str) -> None:
    """An axis must match another, or have one entry that serves all of it."""
    fits = any_of(equal(size, wanted), equal(size, 1))
    require(fits, "has {} of {}, where it needs {} or 1", name, size, wanted)


def in_step(count: int, first: Tensor, *others: Omissible) -> None:
    """States that these inputs run together, index by index, on their first `count` axes."""
    shapes = [x.dims for x in (first, *others) if x is not None]
    known = [shape[:count] for shape in shapes if shape is not None and len(shape) >= count]
    for sizes in zip(*known, strict=True) if len(known) == len(shapes) else ():
        along(*sizes)


def unmapped(rule: Callable[_P, _T], *inputs: _P.args, **attributes: _P.kwargs) -> _T:
    """Borrows the shapes of another operator's rule, but not its axis rule."""
    scope = current()
    axes = scope.axes
    scope.axes = axes and AxisMap()
    try:
        return rule(*inputs, **attributes)
    finally:
        scope.axes = axes


def positive(**attributes: int) -> None:
    for name, value in attributes.items():
        require(value >= 1, "has {} of {}, where it needs 1 or more", name, value)
