"""Reads the attributes that convolutions and pools share."""

from __future__ import annotations

from typing import TypeAlias

from shapewright.graph.scope import (
    require,
    same,
)
from shapewright.graph.tensor import Shape, Tensor
from shapewright.rules.windows import Window

Ints: TypeAlias = tuple[int, ...]

SAME = ("SAME_UPPER", "SAME_LOWER")


def windows_of(
    kernel: Shape, strides: Ints, dilations: Ints, pads: Ints, auto_pad: str = "NOTSET"
) -> list[Window]:
    count = len(kernel)
    require(auto_pad in ("", "NOTSET", "VALID", *SAME), "has an unknown auto_pad {!r}", auto_pad)
    strides = per_axis("strides", strides, count, 1)
    dilations = per_axis("dilations", dilations, count, 1)
    pads = per_axis("pads", pads if auto_pad in ("", "NOTSET") else (), 2 * count, 0)
    require(min((1, *strides, *dilations)) == 1, "has a stride or a dilation below 1")
    for size in kernel:
        require(size >= 1, "has a kernel of size {}", size)
    return list(map(Window, kernel, strides, dilations, pads[:count], pads[count:]))


def per_axis(name: str, values: Ints, count: int, default: int) -> Ints:
    require(len(values) in (0, count), "has {} {}, and needs {}", len(values), name, count)
    return values or (default,) * count


def sizes_of(sizes: Tensor, count: int) -> Shape:
    """The elements of an input that must hold this many sizes."""
    if sizes.dims is not None:
        same(sizes.size, count, "is given {} sizes, and needs {}")
    return sizes.viewed((count,)).sizes(0)
