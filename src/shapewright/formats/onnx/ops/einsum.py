"""Einstein summation."""

from __future__ import annotations

from shapewright.formats.onnx.ops import op
from shapewright.graph.tensor import Tensor
from shapewright.rules.einsum import einsum as summed


@op("Einsum")
def einsum(first: Tensor, *others: Tensor, equation: str) -> Tensor:
    return summed(equation, [first, *others], stretches=True)
