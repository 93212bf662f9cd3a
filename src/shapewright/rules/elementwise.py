"""Broadcasting, and operators that work on each element alone."""

from __future__ import annotations

from functools import reduce
from itertools import zip_longest

from shapewright.algebra import Size, TooLargeError, any_of, equal, unequal
from shapewright.graph.axes import along, independent, is_mapping
from shapewright.graph.dtypes import INTEGER_RANGES
from shapewright.graph.records import BroadcastTemplate
from shapewright.graph.scope import choose, complexity, current, larger, proves, require, smaller
from shapewright.graph.tensor import Element, Shape, Tensor, filled
from shapewright.rules import arithmetic
from shapewright.rules.arithmetic import Operation
from shapewright.rules.contents import broadcast_values, extremes, has_contents

# With the other operand fixed, these keep or reverse the order of the first one's elements.
_MONOTONE = (
    arithmetic.add,
    arithmetic.subtract,
    arithmetic.multiply,
    arithmetic.negative,
    arithmetic.least,
    arithmetic.greatest,
)
_QUOTIENTS = (arithmetic.divide, arithmetic.floor_divide)
_ORDERINGS = (
    arithmetic.is_less,
    arithmetic.is_at_most,
    arithmetic.is_greater,
    arithmetic.is_at_least,
)

_WITH = BroadcastTemplate("cannot broadcast {} with {}")
_TO = BroadcastTemplate("cannot broadcast {} to {}")


def broadcast_size(a: Size, b: Size) -> Size:
    if a == b or b == 1:
        return a
    if a == 1:
        return b
    if is_mapping():
        current().axes.broadcast.append((a, b))
        return min(a, b, key=complexity)
    require(any_of(equal(a, b), equal(a, 1), equal(b, 1)), _WITH, a, b)
    if proves(equal(a, b)):
        return min(a, b, key=complexity)
    for first, second in sorted([(a, b), (b, a)], key=lambda pair: complexity(pair[0])):
        if proves(any_of(unequal(first, 1), equal(second, 1))):
            return first
    return larger(a, b) if proves(a >= 1) and proves(b >= 1) else choose(equal(a, 1), b, a)


def broadcast_shapes(*shapes: Shape) -> Shape:
    """NumPy's broadcasting. It states no axis rule."""
    columns = zip_longest(*(reversed(shape) for shape in shapes), fillvalue=1)
    return tuple(reduce(broadcast_size, column) for column in columns)[::-1]


def broadcast_in_parallel(*shapes: Shape) -> Shape:
    """Broadcasts axes on which the operator works index by index."""
    for column in zip_longest(*(reversed(shape) for shape in shapes)) if is_mapping() else ():
        along(*(size for size in column if size is not None))
    return broadcast_shapes(*shapes)


def broadcast_onto(shape: Shape, target: Shape) -> None:
    """Requires that `shape` stretches to `target`, which does not grow."""
    require(len(shape) <= len(target), "cannot broadcast rank {} to {}", len(shape), len(target))
    for size, wanted in zip(reversed(shape), reversed(target), strict=False):
        require(any_of(equal(size, wanted), equal(size, 1)), _TO, size, wanted)


def pointwise(x: Tensor, dtype: str | None = "") -> Tensor:
    """The result of a function of each element, of the same dtype unless one is given."""
    independent(x.dims or ())
    return x.retyped(x.dtype if dtype == "" else dtype)


def elementwise(operation: Operation | None, *inputs: Tensor, dtype: str | None = "") -> Tensor:
    """Broadcasts the inputs and, where their elements are known, computes the result's.

    The result has the inputs' dtype unless one is given.
    """
    own = next((x.dtype for x in inputs if x.dtype), None)
    dtype = own if dtype == "" else dtype
    if len(inputs) == 1 and inputs[0].dims is None:
        return Tensor(dtype)
    shape = broadcast_in_parallel(*(x.shape for x in inputs))
    if operation is None or own is None:
        return Tensor(dtype, shape)
    if operation in arithmetic.DIVISIONS and own in INTEGER_RANGES:
        arithmetic.require_divisor(inputs[1], shape)
    if has_contents(shape, *inputs):
        columns = (broadcast_values(x, shape) for x in inputs)  # type: ignore[arg-type]
        values = tuple(compute(operation, own, *row) for row in zip(*columns, strict=True))
        return Tensor(dtype, shape, values if any(v is not None for v in values) else None)
    shared = [x.uniform for x in inputs]
    if None not in shared:
        return filled(dtype, shape, compute(operation, own, *shared))
    if operation is arithmetic.select and shared[0] in (0, 1):
        return Tensor(dtype, shape, None, inputs[2 - shared[0]].span)
    if operation in _ORDERINGS and own in INTEGER_RANGES and shared.count(None) == 1:
        ends = set(_at_both_ends(operation, own, inputs, shared))
        return filled(dtype, shape, ends.pop() if ends in ({0}, {1}) else None)
    if operation in _MONOTONE and own in INTEGER_RANGES and shared.count(None) == 1:
        return Tensor(dtype, shape, None, _moved_span(operation, own, inputs, shared))
    if operation in _QUOTIENTS and own in INTEGER_RANGES and shared[1] is not None:
        return Tensor(dtype, shape, None, _moved_span(operation, own, inputs, shared))
    if operation in (arithmetic.add, arithmetic.subtract) and own in ("int32", "int64"):
        return Tensor(dtype, shape, None, _outer_span(operation, *inputs))
    return Tensor(dtype, shape)


def compute(operation: Operation, dtype: str, *elements: Element) -> Element:
    if None in elements and (operation is not arithmetic.select or elements[0] is None):
        return None
    try:
        return operation(dtype, *elements)
    except TooLargeError:
        return None


def _at_both_ends(
    operation: Operation, dtype: str, inputs: tuple[Tensor, ...], shared: list[Element]
) -> list[Element]:
    """The results for the least and greatest element of the one input that is not uniform."""
    span = extremes(inputs[shared.index(None)]) or (None, None)
    return [compute(operation, dtype, *(end if v is None else v for v in shared)) for end in span]


def _moved_span(
    operation: Operation, dtype: str, inputs: tuple[Tensor, ...], shared: list[Element]
) -> tuple[Size, Size] | None:
    ends = _at_both_ends(operation, dtype, inputs, shared)
    if None in ends or dtype not in ("int32", "int64"):
        return None
    if operation is arithmetic.add:
        return ends[0], ends[1]
    return smaller(*ends), larger(*ends)


def _outer_span(operation: Operation, a: Tensor, b: Tensor) -> tuple[Size, Size] | None:
    """The span of a sum or difference in which every element of `a` meets every one of `b`."""
    first, second = extremes(a), extremes(b)
    pairs = zip(reversed(a.shape), reversed(b.shape), strict=False)
    if first is None or second is None or not all(1 in pair for pair in pairs):
        return None
    if operation is arithmetic.add:
        return first[0] + second[0], first[1] + second[1]
    return first[0] - second[1], first[1] - second[0]


def cast(x: Tensor, dtype: str | None) -> Tensor:
    if x.dtype == dtype and dtype is not None:
        independent(x.dims or ())
        return x
    result = elementwise(lambda own, a: arithmetic.convert(own, dtype, a), x, dtype=dtype)
    keeps_order = {x.dtype, dtype} == {"int32", "int64"} and x.span is not None
    if keeps_order and all(arithmetic.in_range("int32", end) == end for end in x.span or ()):
        return result._replace(span=x.span)
    return result
