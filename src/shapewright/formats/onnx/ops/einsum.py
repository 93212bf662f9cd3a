"""Einstein summation."""

from __future__ import annotations

from shapewright.algebra import any_of, equal
from shapewright.formats.onnx.ops import op
from shapewright.graph.scope import require
from shapewright.graph.tensor import Tensor
from shapewright.rules.einsum import einsum as summed
from shapewright.rules.einsum import parse_equation


@op("Einsum")
def einsum(first: Tensor, *others: Tensor, equation: str) -> Tensor:
    result = summed(equation, [first, *others], stretches=True)
    if len(others) == 1:
        _require_transposable(equation, others[0])
    return result


def _require_transposable(equation: str, second: Tensor) -> None:
    """To sum over the last axis of a second factor, onnxruntime swaps its last two axes.

    That crashes if the axis or a batch is empty. With a size of 1 there is nothing to swap.
    """
    (left, right), output = parse_equation(equation)
    if len(right) < 2 or not right[-2:].isalpha():
        return
    free, inner = right[-2], right[-1]
    if inner in left and inner not in output and free in output and free not in left:
        *batch, columns, length = second.shape
        for size in (*batch, length):
            require(
                any_of(size >= 1, equal(columns, 1), equal(length, 1)),
                "cannot multiply over a size of {}",
                size,
            )
