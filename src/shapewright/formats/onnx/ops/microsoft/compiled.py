"""Nodes that hold a program, or data, in the format of one accelerator."""

from __future__ import annotations

from shapewright.formats.onnx.dtypes import dtype_of
from shapewright.formats.onnx.ops.microsoft.common import Omissible, contrib, expect
from shapewright.graph.scope import UnknowableError, unknown
from shapewright.graph.tensor import Tensor
from shapewright.rules.generating import as_shape
from shapewright.rules.reshaping import shape_of

_FLOAT = 1


@contrib("EPContext", "Snpe")
def compiled_program(*_inputs: Omissible) -> Tensor:
    raise UnknowableError("it runs a compiled program, which only its accelerator can read")


@contrib("QuantizeBFP")
def quantize_blocks(x: Tensor) -> list[Tensor]:
    packed = Tensor("uint8", (unknown("the accelerator decides how blocks are packed"),))
    shape = shape_of(x)
    return [packed, shape, shape.alike()]


@contrib("DequantizeBFP")
def dequantize_blocks(x: Tensor, shape: Tensor, strides: Tensor, *, dtype: int = _FLOAT) -> Tensor:
    expect(x, "packed data", None)
    expect(shape, "a shape", None)
    return Tensor(dtype_of(dtype), as_shape(shape))
