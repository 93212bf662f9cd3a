"""Operators that quantise a tensor, or compute on a quantised one and its range."""

from __future__ import annotations

from shapewright.algebra import equal
from shapewright.formats.tensorflow.ops import op
from shapewright.formats.tensorflow.ops.math import mat_mul
from shapewright.graph.axes import independent
from shapewright.graph.scope import current
from shapewright.graph.tensor import Either, Tensor
from shapewright.rules.elementwise import broadcast_shapes


@op("FakeQuantWithMinMaxVarsPerChannel")
def rescaled_by_channel(x: Tensor, low: Tensor, high: Tensor) -> Tensor:
    independent((x.dims or ())[:-1])
    return x.alike()


@op("FakeQuantWithMinMaxVars", "Dequantize")
@op("QuantizeAndDequantize", "QuantizeAndDequantizeV2", "QuantizeAndDequantizeV3")
@op("QuantizeAndDequantizeV4", "UniformQuantize", "UniformDequantize", "UniformRequantize")
@op("UniformQuantizedClipByValue")
def rescaled(x: Tensor, *ranges: Tensor, range_given: bool = True) -> Tensor:
    # Without a range, it takes one from all the elements.
    if range_given and all(limit.dims == () for limit in ranges):
        independent(x.dims or ())
    return x.alike()


@op("FakeQuantWithMinMaxVarsGradient", "FakeQuantWithMinMaxVarsPerChannelGradient")
@op("QuantizeAndDequantizeV4Grad")
def rescaled_gradient(gradient: Tensor, x: Tensor, low: Tensor, high: Tensor) -> list[Tensor]:
    return [x.alike(), low.alike(), high.alike()]


def _with_range(x: Tensor) -> list[Tensor]:
    return [x.alike(), Tensor("float32", ()), Tensor("float32", ())]


@op("QuantizeV2")
def quantize(x: Tensor, low: Tensor, high: Tensor, *, axis: int) -> list[Tensor]:
    """A range for each index of `axis`, unless there is only one."""
    if axis == -1:
        return _with_range(x)
    count = x.shape[x.axis(axis)]
    is_single = current().facts.reduce(equal(count, 1))
    single, each = low.reshaped(), low.reshaped(count)
    if isinstance(is_single, bool):
        ends = single if is_single else each
    else:
        ends = Tensor(low.dtype, held=Either(is_single, single, each))
    return [x.alike(), ends, ends]


@op("Requantize", "RequantizePerChannel", "QuantizeDownAndShrinkRange")
def requantize(x: Tensor, *ranges: Tensor) -> list[Tensor]:
    return _with_range(x)


@op("RequantizationRange", "RequantizationRangePerChannel")
def requantization_range(x: Tensor, *ranges: Tensor) -> list[Tensor]:
    return _with_range(x)[1:]


@op("QuantizedAdd", "QuantizedMul")
def quantized_pairs(a: Tensor, b: Tensor, *ranges: Tensor) -> list[Tensor]:
    return _with_range(Tensor(None, broadcast_shapes(a.shape, b.shape)))


@op("QuantizedMatMul")
def quantized_mat_mul(
    a: Tensor, b: Tensor, *ranges: Tensor, transpose_a: bool, transpose_b: bool
) -> list[Tensor]:
    return _with_range(mat_mul(a, b, transpose_a=transpose_a, transpose_b=transpose_b))
