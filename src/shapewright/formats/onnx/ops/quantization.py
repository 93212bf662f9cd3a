"""Operators that quantise, dequantise or pack a tensor, and products of quantised matrices."""

from __future__ import annotations

from collections.abc import Sequence

from shapewright.algebra import Size, any_of, ceil_div, equal
from shapewright.formats.onnx.dtypes import dtype_of
from shapewright.formats.onnx.ops import op
from shapewright.graph.axes import along, independent
from shapewright.graph.scope import fail, require, same
from shapewright.graph.tensor import Shape, Tensor
from shapewright.rules.products import matmul
from shapewright.rules.reshaping import replaced


@op("QuantizeLinear")
def quantize_linear(
    x: Tensor,
    scale: Tensor,
    zero_point: Tensor | None = None,
    *,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: int = 0,
) -> Tensor:
    _apply_scales(x, scale, zero_point, axis, block_size)
    return x.retyped(dtype_of(output_dtype) or (zero_point.dtype if zero_point else "uint8"))


@op("DequantizeLinear")
def dequantize_linear(
    x: Tensor,
    scale: Tensor,
    zero_point: Tensor | None = None,
    *,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: int = 0,
) -> Tensor:
    _apply_scales(x, scale, zero_point, axis, block_size)
    return x.retyped(dtype_of(output_dtype) or scale.dtype)


def _apply_scales(
    x: Tensor, scale: Tensor, zero_point: Tensor | None, axis: int, block_size: int
) -> None:
    """One scale serves the whole tensor, one index of `axis`, or one block along it."""
    if x.dims is None or scale.dims is None:
        return
    if zero_point is not None and zero_point.dims is not None:
        same(scale.size, zero_point.size, "has {} scales and {} zero points")
    shapes = [given.dims for given in (scale, zero_point) if given and given.dims]
    if scale.rank == 0 or (scale.rank == 1 and not -x.rank <= axis < x.rank):
        require(equal(scale.size, 1), "has no axis {} at rank {}", axis, x.rank)
        independent(x.shape)
        return
    axis = x.axis(axis)
    size = x.shape[axis]
    if block_size <= 0:
        (count,) = scale.unpack(1)
        fits = any_of(equal(count, size), equal(count, 1))
        require(fits, "has {} scales for an axis of {}", count, size)
        along(size, *(shape[0] for shape in shapes))
        independent(replaced(x.shape, axis))
    elif scale.rank > 1 or x.rank == 1:
        blocks = replaced(x.shape, axis, ceil_div(size, block_size))
        for at, (wanted, count) in enumerate(zip(blocks, scale.unpack(x.rank), strict=True)):
            same(wanted, count, "needs {0} scales on axis {2}, not {1}", at)
            if at != axis:
                along(wanted, *(shape[at] for shape in shapes if len(shape) == x.rank))


@op("DynamicQuantizeLinear")
def dynamic_quantize_linear(x: Tensor) -> list[Tensor]:
    # The scale depends on every element, so no axis is independent.
    return [x.retyped("uint8"), Tensor("float32", ()), Tensor("uint8", ())]


@op("MatMulInteger")
def mat_mul_integer(
    a: Tensor, b: Tensor, a_zero_point: Tensor | None = None, b_zero_point: Tensor | None = None
) -> Tensor:
    return _product(a, b, [a_zero_point], [b_zero_point]).retyped("int32")


@op("QLinearMatMul")
def q_linear_mat_mul(
    a: Tensor,
    a_scale: Tensor,
    a_zero_point: Tensor,
    b: Tensor,
    b_scale: Tensor,
    b_zero_point: Tensor,
    y_scale: Tensor,
    y_zero_point: Tensor,
) -> Tensor:
    return _product(a, b, [a_scale, a_zero_point], [b_scale, b_zero_point]).retyped(
        y_zero_point.dtype
    )


def _product(
    a: Tensor, b: Tensor, of_a: Sequence[Tensor | None], of_b: Sequence[Tensor | None]
) -> Tensor:
    """A scale or a zero point serves a whole matrix, one row of `a`, or one column of `b`."""
    result = matmul(a, b)
    for shape in (given.dims for given in of_a if given and given.dims):
        _run_together(a.shape[:-1], shape[:-1] or shape)
    for shape in (given.dims for given in of_b if given and given.dims and b.rank > 1):
        columns, count = b.shape[-1], shape[-1]
        fits = any_of(equal(count, columns), equal(count, 1))
        require(fits, "has {} scales or zero points for {} columns", count, columns)
        along(columns, count)
        _run_together(b.shape[:-2], shape[:-2])
    return result


def _run_together(a: Shape, b: Shape) -> None:
    for pair in zip(reversed(a), reversed(b), strict=False):
        along(*pair)


@op("DequantizePacked")
def dequantize_packed(x: Tensor, *, shape: tuple[int, ...], output_dtype: int = 1) -> Tensor:
    require(min(shape, default=-1) >= 0, "cannot make the shape {}", list(shape))
    return Tensor(dtype_of(output_dtype), shape)


@op("Pack")
def pack(
    x: Tensor,
    *,
    axis: int = -1,
    bits: int | None = None,
    radix: int | None = None,
    group_size: int | None = None,
    output_type: int = 2,
) -> Tensor:
    axis, dtype = x.axis(axis), dtype_of(output_type)
    independent(replaced(x.shape, axis))
    words = _words(x.shape[axis], dtype, bits, radix, group_size)
    return Tensor(dtype, replaced(x.shape, axis, words))


@op("Unpack")
def unpack(x: Tensor, count: Tensor, *, axis: int = -1) -> Tensor:
    # A wrong number of words need not be diagnosed, so the right one is no requirement.
    axis, codes = x.axis(axis), count.scalar(0)
    require(codes >= 0, "is given a count of {}", codes)
    independent(replaced(x.shape, axis))
    return Tensor("uint8", replaced(x.shape, axis, codes))


def _words(
    codes: Size, dtype: str | None, bits: int | None, radix: int | None, group_size: int | None
) -> Size:
    """How many words of `dtype` hold these codes."""
    word_bits = 32 if dtype == "uint32" else 8
    if bits is not None and 1 <= bits <= 8:
        return ceil_div(codes * bits, word_bits)
    if radix is None or group_size is None or radix < 2 or not 1 <= group_size < 64:
        fail("needs either bits, or a radix and a group size, within their limits")
    group_bits = int(radix**group_size - 1).bit_length()
    return ceil_div(ceil_div(codes, group_size) * group_bits, word_bits)
