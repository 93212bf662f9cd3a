"""Operators on quantised tensors, other than products and windows."""

from __future__ import annotations

from shapewright.formats.onnx.dtypes import dtype_of
from shapewright.formats.onnx.ops.microsoft.common import (
    Omissible,
    contrib,
    last_axis,
    needed,
    unmapped,
)
from shapewright.formats.onnx.ops.quantization import dequantize_linear, quantize_linear
from shapewright.graph.axes import independent
from shapewright.graph.scope import UnknowableError, require
from shapewright.graph.tensor import Tensor
from shapewright.rules.elementwise import elementwise, pointwise
from shapewright.rules.products import matmul
from shapewright.rules.reducing import mixed_along, reduce_axes
from shapewright.rules.reshaping import replaced
from shapewright.rules.slicing import concat

contrib("QuantizeLinear")(quantize_linear)
contrib("DequantizeLinear")(dequantize_linear)


@contrib("QLinearLeakyRelu", "QLinearSigmoid", "QOrderedGelu")
def function_of_each(x: Tensor, *_scales: Omissible) -> Tensor:
    return pointwise(x)


@contrib("QLinearAdd", "QLinearMul")
def arithmetic(
    a: Tensor, a_scale: Tensor, a_zero_point: Omissible = None, b: Omissible = None, *_: Omissible
) -> Tensor:
    return elementwise(None, a, needed(b, "B"))


@contrib("MulInteger")
def multiply_integers(
    a: Tensor, a_zero_point: Omissible = None, b: Omissible = None, b_zero_point: Omissible = None
) -> Tensor:
    return elementwise(None, a, needed(b, "B"), dtype="int32")


@contrib("QLinearWhere")
def where(
    condition: Tensor, x: Tensor, x_scale: Tensor, x_zero_point: Tensor, y: Tensor, *_: Omissible
) -> Tensor:
    return elementwise(None, condition, x, y, dtype=x.dtype)


@contrib("QLinearSoftmax")
def softmax(x: Tensor, *_scales: Omissible, axis: int = -1) -> Tensor:
    # Before opset 13 a softmax mixes all the later axes too.
    return x.alike() if x.dims is None else mixed_along(x, range(x.axis(axis), x.rank))


@contrib("QLinearConcat")
def join(scale: Tensor, zero_point: Tensor, *triples: Omissible, axis: int) -> Tensor:
    parts = [needed(part, "inputs").alike() for part in triples[::3] or (None,)]
    return concat(parts, axis, skip_empty=True).retyped(zero_point.dtype)


@contrib("QLinearReduceMean")
def mean(x: Tensor, *_scales: Omissible, axes: tuple[int, ...], keepdims: int) -> Tensor:
    return reduce_axes(x, axes or None, bool(keepdims))


@contrib("ReduceSumInteger")
def sum_integers(x: Tensor, *, axes: tuple[int, ...], keepdims: int) -> Tensor:
    dtype = {"int8": "int32", "uint8": "uint32"}.get(x.dtype or "")
    return reduce_axes(x, axes or None, bool(keepdims)).retyped(dtype)


@contrib("GatherBlockQuantized")
def gather_block_quantized(
    table: Tensor,
    indices: Tensor,
    scales: Tensor,
    zero_points: Omissible = None,
    *,
    gather_axis: int = 0,
    bits: int = 4,
) -> Tensor:
    # An index that is out of range gives zeros, so none is required to be within it.
    if table.dtype is None:
        raise UnknowableError("the dtype of its table is not known")
    rows, width = last_axis(table)
    require(bits >= 1, "has numbers of {} bits", bits)
    shape = (*rows, width * (8 // bits) if table.dtype == "uint8" else width)
    independent(indices.shape)
    return scales.reshaped(*replaced(shape, table.axis(gather_axis), *indices.shape))


@contrib("GatherPacked")
def gather_packed(
    table: Tensor,
    indices: Tensor,
    *,
    K: int,  # noqa: N803
    output_dtype: int = 16,
) -> Tensor:
    independent(indices.shape)
    return Tensor(dtype_of(output_dtype), (*indices.shape, K))


@contrib("QuantizeWithOrder")
def quantize_with_order(x: Tensor, scale: Tensor) -> Tensor:
    return x.retyped("int8")


@contrib("DequantizeWithOrder")
def dequantize_with_order(x: Tensor, scale: Tensor, *, to: int) -> Tensor:
    return x.retyped(dtype_of(to))


@contrib("QOrderedLayerNormalization", "QOrderedLongformerAttention")
def ordered_layer(x: Tensor, *_others: Omissible) -> Tensor:
    return x.alike()


@contrib("QOrderedAttention")
def ordered_attention(
    x: Tensor, *_others: Omissible, qkv_hidden_sizes: tuple[int, ...] = ()
) -> Tensor:
    batch, length, width = x.unpack(3)
    return x.reshaped(batch, length, (width, *qkv_hidden_sizes)[-1])


@contrib("QOrderedMatMul")
def ordered_matmul(a: Tensor, a_scale: Tensor, b: Tensor, *_others: Omissible) -> Tensor:
    return unmapped(matmul, a, b)
