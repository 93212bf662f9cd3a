"""Operators that sum up, scan or search along axes."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import partial, reduce
from itertools import accumulate, product

from shapewright.algebra import Expr, Size, symbols_of, total
from shapewright.graph.axes import independent
from shapewright.graph.dtypes import FLOAT_BITS
from shapewright.graph.scope import proves, unknown
from shapewright.graph.tensor import Element, Tensor, filled, is_small
from shapewright.rules import arithmetic, floats
from shapewright.rules.arithmetic import Operation, flag, truth
from shapewright.rules.contents import extremes, taken
from shapewright.rules.elementwise import compute

_NEUTRAL = {
    arithmetic.add: 0,
    arithmetic.multiply: 1,
    arithmetic.logical_and: 1,
    arithmetic.logical_or: 0,
}


def mixed_along(x: Tensor, axes: Iterable[int]) -> Tensor:
    """The result of an operator that keeps the shape but mixes these axes, as a softmax does."""
    if x.dims is not None:
        mixed = {x.axis(axis) for axis in axes}
        independent(size for axis, size in enumerate(x.dims) if axis not in mixed)
    return x.alike()


def running(
    x: Tensor, axis: Tensor, operation: Operation, neutral: int, *, exclusive: bool, reverse: bool
) -> Tensor:
    """A running sum or product."""
    result = mixed_along(x, axis.ints()) if axis.is_constant else x.alike()
    if x.values and x.rank == 1 and x.dtype in ("int32", "int64"):
        order = -1 if reverse else 1
        totals = [
            *accumulate(x.values[::order], partial(compute, operation, x.dtype), initial=neutral)
        ]
        return x._replace(
            values=tuple((totals[:-1] if exclusive else totals[1:])[::order]), span=None
        )
    return result


def reduce_axes(
    x: Tensor, axes: Sequence[int] | None, keep: bool, operation: Operation | None = None
) -> Tensor:
    """Reduces these axes, or with None all of them. `operation` joins two elements."""
    if axes is None and not keep and x.dims is None:
        return x.reshaped()
    gone = set(range(x.rank)) if axes is None else {x.axis(axis) for axis in axes}
    independent(size for axis, size in enumerate(x.shape) if axis not in gone)
    kept = [(axis, size) for axis, size in enumerate(x.shape) if keep or axis not in gone]
    shape = tuple(1 if axis in gone else size for axis, size in kept)
    if operation is None or x.dtype not in ("int32", "int64", "bool", "float32", "float64"):
        return Tensor(x.dtype, shape)
    if x.values is None:
        return filled(x.dtype, shape, _of_large(x, gone, operation))
    groups = [
        [range(size)] if axis in gone else [[index] for index in range(size)]
        for axis, size in enumerate(x.fixed_shape)
    ]
    values = (_fold(operation, x.dtype, taken(x, group)) for group in product(*groups))
    return Tensor(x.dtype, shape, tuple(values))


def reduce_segments(x: Tensor, ids: Tensor, result: Tensor, operation: Operation) -> Tensor:
    """`result` with its elements, where `x` is a vector of sizes and its ids are constant."""
    if x.values is None or x.dtype not in ("int32", "int64") or not ids.is_constant:
        return result
    if x.rank != 1 or ids.shape != x.shape or not is_small(result.shape):
        return result
    pairs = list(zip(ids.ints(), x.values, strict=True))
    groups = ([value for at, value in pairs if at == n] for n in range(result.fixed_shape[0]))
    return result._replace(values=tuple(_fold(operation, x.dtype, group) for group in groups))


def _fold(operation: Operation, dtype: str, elements: Sequence[Element]) -> Element:
    if dtype in FLOAT_BITS and len(elements) not in (1, 2):
        is_whole = elements and all(e is not None and floats.whole(e) is not None for e in elements)
        if not is_whole:
            return None  # the order changes the rounding
    if not elements:
        return _NEUTRAL.get(operation)
    return reduce(partial(compute, operation, dtype), elements)


def _of_large(x: Tensor, gone: set[int], operation: Operation) -> Element:
    """The value of every element of the result, from the span of the input."""
    count: Size = 1
    for axis in gone:
        count *= x.shape[axis]
    if operation is arithmetic.add and x.dtype in ("int32", "int64"):
        return compute(arithmetic.multiply, x.dtype, x.uniform, count)
    span = extremes(x)
    if span and (len(gone) == x.rank or x.uniform is not None) and proves(count >= 1):
        if operation in (arithmetic.least, arithmetic.logical_and):
            return span[0]
        if operation in (arithmetic.greatest, arithmetic.logical_or):
            return span[1]
    return None


def reduce_unknown_axes(x: Tensor, count: Size, keep: bool) -> Tensor:
    """A reduction of `count` axes, at least one, that the data picks."""
    reason = "the data picks its axes"
    if keep:
        return x.reshaped(*(1 if size == 1 else unknown(reason) for size in x.shape))
    # An axis may be named twice, so only a single one settles the rank.
    return x.reshaped(*(unknown(reason) for _ in x.shape[1:])) if count == 1 else x.unranked()


def count_nonzero(x: Tensor) -> Size:
    elements = x.values if x.values is not None else (x.uniform,)
    if x.dims is not None and all(isinstance(e, int | float | Expr) for e in elements):
        found = total(flag(truth(e) if isinstance(e, Expr) else e != 0) for e in elements)
        if all(symbol.is_input for symbol in symbols_of(found)):
            return found if x.values is not None else found * x.size
    return unknown("it counts the elements that are not 0", high=None if x.dims is None else x.size)
