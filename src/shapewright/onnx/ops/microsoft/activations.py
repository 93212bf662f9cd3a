"""Gelu and its kin, and operators that add a bias."""

from __future__ import annotations

from shapewright.graph.axes import along, independent
from shapewright.graph.scope import divide_exactly
from shapewright.graph.tensor import Tensor
from shapewright.onnx.ops.microsoft.common import Omissible, contrib, dims_of, expect, last_axis
from shapewright.rules.elementwise import pointwise


@contrib("Gelu", "QuickGelu", "SampleOp")
def function_of_each(x: Tensor) -> Tensor:
    return pointwise(x)


@contrib("BiasGelu", "FastGelu")
def biased(x: Tensor, bias: Omissible = None) -> Tensor:
    if bias is not None and x.dims is not None:
        _, width = last_axis(x)
        expect(bias, "a bias", width)
        along(width, *dims_of(bias))
    return pointwise(x)


@contrib("BiasSplitGelu")
def bias_split_gelu(x: Tensor, bias: Tensor) -> Tensor:
    batch, length, width = x.unpack(3)
    expect(bias, "a bias", width)
    independent([batch, length])
    return x.reshaped(batch, length, divide_exactly(width, 2))
