"""Moves the elements of small tensors about, and bounds those of large ones."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import product
from math import prod

from shapewright.algebra import Expr, Size
from shapewright.graph.scope import larger, smaller, unknown
from shapewright.graph.tensor import Element, Shape, Tensor, is_small

_FEW = 8  # elements that are worth an unknown each


def strides(shape: Sequence[int]) -> list[int]:
    return [prod(shape[axis + 1 :]) for axis in range(len(shape))]


def by_offsets(values: Sequence[Element], offsets: Sequence[Sequence[int]]) -> tuple[Element, ...]:
    """The elements at each sum of one offset from every axis."""
    return tuple(values[sum(picked)] for picked in product(*offsets))


def taken(x: Tensor, indices: Sequence[Sequence[int]]) -> tuple[Element, ...]:
    """The elements at these indices on each axis, for a tensor that has values."""
    steps = zip(indices, strides(x.fixed_shape), strict=True)
    return by_offsets(x.elements(), [[index * step for index in axis] for axis, step in steps])


def broadcast_values(x: Tensor, shape: Sequence[int]) -> tuple[Element, ...]:
    """The elements of a small tensor, repeated to fill a small shape."""
    if x.dims == shape:
        return x.elements()
    padded = x.viewed((1,) * (len(shape) - x.rank) + x.shape)
    axes = zip(padded.fixed_shape, shape, strict=True)
    return taken(padded, [[0] * size if own == 1 else range(size) for own, size in axes])


def has_contents(shape: Shape, *tensors: Tensor) -> bool:
    """Whether a result of this shape can take its elements from these tensors, in part at least."""
    return (
        any(x.values is not None for x in tensors)
        and is_small(shape)
        and all(x.dims is not None and is_small(x.dims) for x in tensors)
    )


def subset(x: Tensor, shape: Shape) -> Tensor:
    """Some of the elements of `x`: only their bounds, or a value that they all share, are known."""
    value = x.uniform
    low, high = x.span or (None, None)
    is_index = value is None and x.dtype in ("int32", "int64")
    if is_index and isinstance(low, int | Expr) and isinstance(high, int | Expr):
        return Tensor(x.dtype, shape, _between(low, high, shape, "it is picked from a longer list"))
    return Tensor(x.dtype, shape, None, None if value is None else (value, value))


def positions_on(size: Size, shape: Shape) -> Tensor:
    """Indices that the data picks on an axis of this size."""
    return Tensor("int64", shape, _between(0, size - 1, shape, "its value depends on the data"))


def _between(low: Size, high: Size, shape: Shape, reason: str) -> tuple[Size, ...] | None:
    """An unknown for each element of a scalar or a short vector."""
    count = shape[0] if len(shape) == 1 else None if shape else 1
    if not isinstance(count, int) or not 1 <= count <= _FEW:
        return None
    return tuple(unknown(reason, low, high) for _ in range(count))


def extremes(x: Tensor) -> tuple[Element, Element] | None:
    """The least and greatest element, if the tensor is not empty."""
    if x.span is not None or not x.values:
        return x.span
    if (value := x.uniform) is not None:
        return value, value
    if all(isinstance(value, int | Expr) for value in x.values):
        return smaller(*x.values), larger(*x.values)
    return None
