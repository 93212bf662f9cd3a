"""Operators on quantised tensors and packed weights."""

from __future__ import annotations

from shapewright.graph.axes import independent
from shapewright.graph.scope import same
from shapewright.graph.tensor import Tensor
from shapewright.onnx.ops.microsoft.common import Omissible, contrib, last_axis


@contrib("MatMulNBits")
def matmul_packed(a: Tensor, *_weights: Omissible, K: int, N: int) -> Tensor:
    rows, width = last_axis(a)
    same(width, K, "multiplies {} columns with {} rows")
    independent(rows)
    return a.reshaped(*rows, N)
