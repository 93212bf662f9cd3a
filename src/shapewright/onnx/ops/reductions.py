"""Operators that work along axes."""

from __future__ import annotations

from itertools import accumulate

from shapewright.graph.tensor import Tensor, vector
from shapewright.onnx.ops import op
from shapewright.rules import arithmetic
from shapewright.rules.arithmetic import Operation
from shapewright.rules.elementwise import compute, pointwise
from shapewright.rules.reducing import mixed_along, reduce_axes, reduce_unknown_axes


def _reduction(*names: str, operation: Operation | None = None) -> None:
    @op(*names)
    def reduce(
        x: Tensor, axes: Tensor | None = None, *, keepdims: int = 1, noop_with_empty_axes: int = 0
    ) -> Tensor:
        if axes is None or axes.size == 0:
            if noop_with_empty_axes:
                return pointwise(x)
            return reduce_axes(x, None, bool(keepdims), operation)
        if not axes.is_constant:
            return reduce_unknown_axes(x, axes.size, bool(keepdims))
        return reduce_axes(x, axes.ints(), bool(keepdims), operation)


_reduction("ReduceSum", operation=arithmetic.add)
_reduction("ReduceProd", operation=arithmetic.multiply)
_reduction("ReduceMax", operation=arithmetic.greatest)
_reduction("ReduceMin", operation=arithmetic.least)
_reduction(
    "ReduceL1", "ReduceL2", "ReduceLogSum", "ReduceLogSumExp", "ReduceMean", "ReduceSumSquare"
)


@op("ArgMax", "ArgMin")
def arg_extreme(x: Tensor, *, axis: int = 0, keepdims: int = 1) -> Tensor:
    return reduce_axes(x, (axis,), bool(keepdims)).retyped("int64")


@op("Softmax", "LogSoftmax", "Hardmax", since=13)
def softmax(x: Tensor, *, axis: int = -1) -> Tensor:
    return mixed_along(x, (axis,))


@op("Softmax", "LogSoftmax", "Hardmax")
def softmax_of_flattened(x: Tensor, *, axis: int = 1) -> Tensor:
    return x.alike() if x.dims is None else mixed_along(x, range(x.axis(axis), x.rank))


def _scan(name: str, operation: Operation | None) -> None:
    @op(name)
    def scan(x: Tensor, axis: Tensor, *, exclusive: int = 0, reverse: int = 0) -> Tensor:
        is_plain = x.dtype in ("int32", "int64") and not exclusive and not reverse
        if operation and is_plain and x.values and x.rank == 1:
            sums = accumulate(x.values, lambda a, b: compute(operation, x.dtype or "", a, b))
            return vector(list(sums), x.dtype)
        return mixed_along(x, axis.ints()) if axis.is_constant else x.alike()


_scan("CumSum", arithmetic.add)
_scan("CumProd", arithmetic.multiply)
_scan("LogCumSumExp", None)
