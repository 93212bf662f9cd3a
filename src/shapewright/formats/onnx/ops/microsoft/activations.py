"""Gelu and its kin, gates, and operators that add a bias."""

from __future__ import annotations

from shapewright.algebra import ceil_div
from shapewright.formats.onnx.ops.microsoft.common import (
    Omissible,
    contrib,
    dims_of,
    expect,
    in_step,
    last_axis,
)
from shapewright.graph.axes import along, independent
from shapewright.graph.scope import divide_exactly
from shapewright.graph.tensor import Tensor
from shapewright.rules.elementwise import pointwise


@contrib("Gelu", "QuickGelu", "SampleOp", "ScaledSiLU")
def function_of_each(x: Tensor, *_scalars: Omissible) -> Tensor:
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


@contrib("BiasAdd")
def bias_add(x: Tensor, bias: Tensor, skip: Tensor) -> Tensor:
    shape = x.unpack(3)
    expect(bias, "a bias", shape[2])
    in_step(2, x, skip)
    return x.reshaped(*shape)


@contrib("SwiGLU")
def swiglu(gate: Tensor, up: Omissible = None) -> Tensor:
    rows, width = last_axis(gate)
    in_step(len(rows), gate, up)
    return gate.reshaped(*rows, divide_exactly(width, 2) if up is None else width)


@contrib("GatedAdd")
def gated_add(x: Tensor, y: Tensor, gate: Tensor, gate_weight: Omissible = None) -> Tensor:
    rows, width = last_axis(x)
    expect(y, "a second input", *rows, width)
    expect(gate, "a gate", *rows, 1 if gate_weight is None else gate_weight.unpack(2)[0])
    in_step(len(rows), x, y, gate)
    return x.alike()


@contrib("BiasSoftmax")
def bias_softmax(x: Tensor, bias: Tensor) -> Tensor:
    return x.alike()


@contrib("BiasDropout")
def bias_dropout(x: Tensor, *_others: Omissible) -> list[Tensor]:
    return [x.alike(), x.retyped("bool")]


@contrib("BitmaskDropout", "BitmaskBiasDropout")
def bitmask_dropout(x: Tensor, *_others: Omissible) -> list[Tensor]:
    return [x.alike(), Tensor("uint32", (ceil_div(x.size, 32),))]
