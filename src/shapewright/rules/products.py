"""Matrix products."""

from __future__ import annotations

from shapewright.graph.axes import independent
from shapewright.graph.scope import require, same
from shapewright.graph.tensor import Tensor
from shapewright.rules.elementwise import broadcast_in_parallel


def matmul(a: Tensor, b: Tensor, transpose_a: bool = False, transpose_b: bool = False) -> Tensor:
    """NumPy's product. A transposition swaps the last two axes, and leaves a vector as it is."""
    require(a.rank > 0 and b.rank > 0, "cannot multiply a scalar as a matrix")
    *rows, left = a.shape[-2:][:: -1 if transpose_a else 1]
    right, *columns = b.shape[-2:][:: -1 if transpose_b else 1]
    same(left, right, "multiplies {} columns with {} rows")
    independent([*rows, *columns])
    batch = broadcast_in_parallel(a.shape[:-2], b.shape[:-2])
    return Tensor(a.dtype or b.dtype, (*batch, *rows, *columns))
