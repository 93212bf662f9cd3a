"""What the families of onnxruntime's own operators share."""

from __future__ import annotations

from functools import partial
from typing import TypeAlias

from shapewright.algebra import Size, any_of, equal
from shapewright.graph.axes import along
from shapewright.graph.scope import fail, require, same
from shapewright.graph.tensor import Shape, Tensor
from shapewright.onnx.ops import op

contrib = partial(op, domain="com.microsoft")

Omissible: TypeAlias = Tensor | None


def dims_of(x: Omissible) -> Shape:
    """The shape of an input that is only checked; empty if it is absent or its rank not known."""
    return () if x is None or x.dims is None else x.dims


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
    if x is not None:
        along(batch, *dims_of(x)[:1])


def expect_or_one(size: Size, wanted: Size, name: str) -> None:
    """An axis that runs along with another, or has one entry that serves all of it."""
    fits = any_of(equal(size, wanted), equal(size, 1))
    require(fits, "has {} of size {}, where it needs {} or 1", name, size, wanted)
    along(wanted, size)


def last_axis(x: Tensor) -> tuple[Shape, Size]:
    """The leading axes and the last one."""
    return x.shape[:-1], x.shape[x.axis(-1)]


def needed(x: Omissible, name: str) -> Tensor:
    """An input that must be given, though it comes after one that may be left out."""
    return fail("lacks its input {}", name) if x is None else x
