"""Operators that work along axes."""

from __future__ import annotations

from shapewright.algebra import any_of, equal
from shapewright.formats.onnx.ops import op
from shapewright.graph.scope import require
from shapewright.graph.tensor import Tensor
from shapewright.rules import arithmetic
from shapewright.rules.arithmetic import Operation
from shapewright.rules.contents import positions_on
from shapewright.rules.elementwise import pointwise
from shapewright.rules.reducing import mixed_along, reduce_axes, reduce_unknown_axes, running
from shapewright.rules.reshaping import replaced


def _reduction(*names: str, operation: Operation | None = None) -> None:
    @op(*names)
    def reduce(
        x: Tensor, axes: Tensor | None = None, *, keepdims: int = 1, noop_with_empty_axes: int = 0
    ) -> Tensor:
        if axes is None or axes.size == 0:
            if noop_with_empty_axes == 1:
                return reduce_axes(x, (), True, operation) if x.values else pointwise(x)
            return reduce_axes(x, None, keepdims == 1, operation)
        if not axes.is_constant:
            return reduce_unknown_axes(x, axes.size, keepdims == 1)
        return reduce_axes(x, axes.ints(), keepdims == 1, operation)


_reduction("ReduceSum", operation=arithmetic.add)
_reduction("ReduceProd", operation=arithmetic.multiply)
_reduction("ReduceMax", operation=arithmetic.greatest)
_reduction("ReduceMin", operation=arithmetic.least)
_reduction(
    "ReduceL1", "ReduceL2", "ReduceLogSum", "ReduceLogSumExp", "ReduceMean", "ReduceSumSquare"
)


@op("ArgMax", "ArgMin")
def arg_extreme(x: Tensor, *, axis: int = 0, keepdims: int = 1) -> Tensor:
    size = x.shape[x.axis(axis)]
    others = replaced(x.shape, x.axis(axis))
    require(any_of(size >= 1, *(equal(n, 0) for n in others)), "searches an empty axis")
    return positions_on(size, reduce_axes(x, (axis,), keepdims == 1).shape)


@op("Softmax", "LogSoftmax", "Hardmax", since=13)
def softmax(x: Tensor, *, axis: int = -1) -> Tensor:
    return mixed_along(x, (axis,))


@op("Softmax", "LogSoftmax", "Hardmax")
def softmax_of_flattened(x: Tensor, *, axis: int = 1) -> Tensor:
    return x.alike() if x.dims is None else mixed_along(x, range(x.axis(axis), x.rank))


def _scan(name: str, operation: Operation, neutral: int) -> None:
    @op(name)
    def scan(x: Tensor, axis: Tensor, *, exclusive: int = 0, reverse: int = 0) -> Tensor:
        return running(
            x, axis, operation, neutral, exclusive=bool(exclusive), reverse=bool(reverse)
        )


_scan("CumSum", arithmetic.add, 0)
_scan("CumProd", arithmetic.multiply, 1)


@op("LogCumSumExp")
def log_cum_sum_exp(x: Tensor, *, axis: int = 0) -> Tensor:
    return mixed_along(x, (axis,))
