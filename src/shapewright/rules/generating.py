"""Operators that make a tensor from sizes, or repeat one."""

from __future__ import annotations

from collections.abc import Sequence

from shapewright.algebra import Expr, Size, ceil_div
from shapewright.graph.axes import independent
from shapewright.graph.dtypes import FLOAT_BITS, INTEGER_RANGES
from shapewright.graph.scope import fail, larger, proves, require, unknown
from shapewright.graph.tensor import Element, Shape, Tensor, is_small
from shapewright.rules import arithmetic, floats
from shapewright.rules.contents import broadcast_values, extremes, has_contents, taken
from shapewright.rules.elementwise import compute


def as_shape(sizes: Tensor) -> Shape:
    """The elements of a tensor that gives a shape, of which none may be negative."""
    shape = sizes.sizes(low=0)
    for size in shape:
        require(size >= 0, "is given a size of {}", size)
    return shape


def as_count(count: Tensor) -> Size:
    """The only element of a tensor that gives one size."""
    if count.values is not None and len(count.values) != 1:
        fail("needs one number, not {}", len(count.values))
    return as_shape(count.viewed((1,)))[0]


def stretched(x: Tensor, shape: Shape) -> Tensor:
    """`x`, repeated to fill a shape that it broadcasts to."""
    if has_contents(shape, x):
        return Tensor(x.dtype, shape, broadcast_values(x, shape))  # type: ignore[arg-type]
    return Tensor(x.dtype, shape, None, extremes(x))


def tile(x: Tensor, repeats: Tensor) -> Tensor:
    if repeats.dims is None or not is_small(repeats.dims):
        repeats = Tensor(repeats.dtype, (x.rank,))
    times = as_shape(repeats)
    pairs = list(zip(x.unpack(len(times)), times, strict=True))
    independent(size for size, count in pairs if count == 1)
    shape = tuple(size * count for size, count in pairs)
    if not has_contents(shape, x) or not repeats.is_constant or 0 in shape:
        return Tensor(x.dtype, shape, None, extremes(x))
    indices = [[*range(size)] * n for size, n in zip(x.fixed_shape, repeats.ints(), strict=True)]
    return Tensor(x.dtype, shape, taken(x, indices))


def integer_range(dtype: str | None, start: Size, limit: Size, step: Size) -> Tensor:
    require(arithmetic.truth(step), "has a step of 0")
    if proves(step >= 1):
        count = larger(ceil_div(limit - start, step), 0)
    elif proves(step <= -1):
        count = larger(ceil_div(start - limit, -step), 0)
    else:
        return Tensor(dtype, (larger(-((start - limit) // step), 0),))
    if isinstance(count, int) and is_small((count,)):
        return Tensor(dtype, (count,), tuple(start + at * step for at in range(count)))
    last = start + (count - 1) * step
    return Tensor(dtype, (count,), None, (start, last) if proves(step >= 1) else (last, start))


def counted_range(inputs: Sequence[Tensor], bits: int | None = None) -> Tensor:
    """From a start to a limit by a step. For floats, the count is computed at `bits`."""
    dtype = next((x.dtype for x in inputs if x.dtype), None)
    if dtype in INTEGER_RANGES:
        start, limit, step = (x.scalar() for x in inputs)
        return integer_range(dtype, start, limit, step)
    count = _float_count(dtype, bits, *(x.uniform for x in inputs)) if dtype in FLOAT_BITS else None
    if count is None:
        return Tensor(dtype, (unknown("its bounds depend on the data"),))
    return Tensor(dtype, (larger(count, 0),))


def _float_count(
    dtype: str, bits: int | None, start: Element, limit: Element, step: Element
) -> int | Expr | None:
    if None in (start, limit, step):
        return None
    bits = bits or FLOAT_BITS[dtype]
    start, limit, step = (floats.cast(value, bits) for value in (start, limit, step))
    distance = compute(arithmetic.subtract, f"float{bits}", limit, start)
    quotient = compute(arithmetic.divide, f"float{bits}", distance, step)
    return None if quotient is None else floats.to_integer(quotient, "ceil")
