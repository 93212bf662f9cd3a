"""Operators on each element, reductions, ranges and matrix products."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from itertools import zip_longest
from typing import NamedTuple

from shapewright.algebra import Size, all_of, any_of, equal, total
from shapewright.formats.tensorflow.ops import op
from shapewright.graph.axes import along, independent
from shapewright.graph.dtypes import INTEGER_RANGES
from shapewright.graph.scope import UnknowableError, choose, current, proves, require, same
from shapewright.graph.tensor import Either, Element, Tensor, scalar, vector
from shapewright.rules import arithmetic, generating, reducing
from shapewright.rules.arithmetic import Operation, flag, truth
from shapewright.rules.contents import positions_on
from shapewright.rules.elementwise import broadcast_shapes, cast, compute, elementwise, pointwise
from shapewright.rules.products import matmul
from shapewright.rules.reshaping import replaced
from shapewright.rules.slicing import same_rank


class Stretched(NamedTuple):
    """A list of axes whose length depends on sizes: for each axis, 1 if it is listed, else 0."""

    flags: tuple[Size, ...]


def one_shape(*parts: Tensor) -> list[Tensor]:
    """The tensors, which must have the same shape, under its plainest form."""
    if all(part.dims is None for part in parts):
        return list(parts)
    shape = []
    for sizes in zip(*(part.shape for part in same_rank(parts)), strict=True):
        along(*sizes)
        shape.append(reduce(same, sizes))
    return [part.viewed(shape) for part in parts]


@op("Acos", "Acosh", "Asin", "Asinh", "Atan", "Atanh", "Cos", "Cosh", "Sin", "Sinh", "Tan", "Tanh")
@op("Exp", "Expm1", "Log", "Log1p", "Rsqrt", "Sigmoid", "Erf", "Erfc", "Erfinv", "Ndtri")
@op("Lgamma", "Digamma", "Dawsn", "Expint", "FresnelCos", "FresnelSin", "Spence")
@op("BesselI0", "BesselI0e", "BesselI1", "BesselI1e", "BesselJ0", "BesselJ1")
@op("BesselK0", "BesselK0e", "BesselK1", "BesselK1e", "BesselY0", "BesselY1")
@op("IsFinite", "IsInf", "IsNan", "PopulationCount", "Bucketize")
@op("Angle", "ComplexAbs", "Conj", "Imag", "Real", "FakeQuantWithMinMaxArgs")
def function_of_each(x: Tensor) -> Tensor:
    return pointwise(x)


def square(dtype: str, a: Element) -> Element:
    return arithmetic.multiply(dtype, a, a)


def squared_difference(dtype: str, a: Element, b: Element) -> Element:
    return compute(square, dtype, arithmetic.subtract(dtype, a, b))


def _truncated_quotient(dtype: str, a: Element, b: Element) -> Element:
    return arithmetic.divide(dtype, a, b) if dtype in INTEGER_RANGES else None


def _shift_left(dtype: str, a: Size, bits: Size) -> Element:
    if isinstance(bits, int) and 0 <= bits < 8:
        return arithmetic.multiply(dtype, a, 1 << bits)
    return None


def _unary(operation: Operation, *names: str) -> None:
    op(*names)(lambda x: elementwise(operation, x))


def _binary(operation: Operation | None, *names: str, dtype: str = "") -> None:
    op(*names)(lambda a, b: elementwise(operation, a, b, dtype=dtype))


_unary(arithmetic.absolute, "Abs")
_unary(arithmetic.bitwise_not, "Invert")
_unary(arithmetic.ceil, "Ceil")
_unary(arithmetic.floor, "Floor")
_unary(arithmetic.logical_not, "LogicalNot")
_unary(arithmetic.nearest, "Rint", "Round")
_unary(arithmetic.negative, "Neg")
_unary(arithmetic.reciprocal, "Inv", "Reciprocal")
_unary(arithmetic.sign, "Sign")
_unary(arithmetic.square_root, "Sqrt")
_unary(square, "Square")
_binary(arithmetic.add, "Add", "AddV2")
_binary(arithmetic.subtract, "Sub")
_binary(arithmetic.multiply, "Mul")
_binary(arithmetic.divide, "Div", "RealDiv")
_binary(_truncated_quotient, "TruncateDiv")
_binary(arithmetic.floor_divide, "FloorDiv")
_binary(arithmetic.modulo, "FloorMod")
_binary(arithmetic.remainder, "Mod", "TruncateMod")
_binary(arithmetic.power, "Pow")
_binary(arithmetic.greatest, "Maximum")
_binary(arithmetic.least, "Minimum")
_binary(squared_difference, "SquaredDifference")
_binary(arithmetic.bitwise_and, "BitwiseAnd")
_binary(_shift_left, "LeftShift")
_binary(arithmetic.shift_right, "RightShift")
_binary(arithmetic.logical_and, "LogicalAnd", dtype="bool")
_binary(arithmetic.logical_or, "LogicalOr", dtype="bool")
_binary(arithmetic.is_less, "Less", dtype="bool")
_binary(arithmetic.is_at_most, "LessEqual", dtype="bool")
_binary(arithmetic.is_greater, "Greater", dtype="bool")
_binary(arithmetic.is_at_least, "GreaterEqual", dtype="bool")
_binary(None, "Atan2", "BitwiseOr", "BitwiseXor", "Complex", "DivNoNan", "MulNoNan", "NextAfter")
_binary(None, "Igamma", "Igammac", "IgammaGradA", "Polygamma", "Zeta", "Xdivy", "Xlogy", "Xlog1py")


def _equality(name: str, operation: Operation, of_misfits: int) -> None:
    @op(name)
    def compare(a: Tensor, b: Tensor, *, incompatible_shape_error: bool) -> Tensor:
        if incompatible_shape_error:
            return elementwise(operation, a, b, dtype="bool")
        pairs = list(zip_longest(a.shape[::-1], b.shape[::-1], fillvalue=1))[::-1]
        fits = all_of(*(any_of(equal(m, n), equal(m, 1), equal(n, 1)) for m, n in pairs))
        if proves(fits):
            return elementwise(operation, a, b, dtype="bool")
        fits, misfit = current().facts.reduce(fits), scalar(of_misfits, "bool")
        if isinstance(fits, bool):
            return elementwise(operation, a, b, dtype="bool") if fits else misfit
        shape = tuple(m if n in (1, m) else choose(equal(m, 1), n, m) for m, n in pairs)
        return Tensor("bool", held=Either(fits, Tensor("bool", shape), misfit))


_equality("Equal", arithmetic.is_equal, 0)
_equality("NotEqual", arithmetic.is_unequal, 1)


@op("InvGrad", "ReciprocalGrad", "RsqrtGrad", "SigmoidGrad", "SqrtGrad", "TanhGrad")
def gradient_of_each(y: Tensor, gradient: Tensor) -> Tensor:
    # The kernel compares only the counts of elements.
    if y.dims is None or gradient.dims is None:
        return y.alike()
    same(y.size, gradient.size, "has {} values and {} gradients")
    return y.alike()


@op("ApproximateEqual", "FakeQuantWithMinMaxArgsGradient")
def function_of_pairs(a: Tensor, b: Tensor) -> Tensor:
    return one_shape(a, b)[0].alike()


@op("Cross")
def cross(a: Tensor, b: Tensor) -> Tensor:
    ranked = same_rank([a, b])
    shape = tuple(map(same, ranked[0].shape, ranked[1].shape))
    same(shape[ranked[0].axis(-1)], 3, "needs vectors of {1} elements, not {0}")
    return a.reshaped(*shape)


@op("Betainc")
def betainc(a: Tensor, b: Tensor, x: Tensor) -> Tensor:
    """Only a scalar broadcasts."""
    return one_shape(*([part for part in (a, b, x) if part.rank] or [a]))[0].alike()


@op("AddN", "AccumulateNV2")
def add_n(first: Tensor, *others: Tensor) -> Tensor:
    if first.dtype == "variant":
        return first.alike()
    parts = one_shape(first, *others)
    if parts[0].dims is None or first.dtype not in INTEGER_RANGES:
        return parts[0].alike()
    return reduce(lambda a, b: elementwise(arithmetic.add, a, b), parts)


@op("SelectV2")
def select(condition: Tensor, then: Tensor, otherwise: Tensor) -> Tensor:
    dtype = then.dtype or otherwise.dtype
    return elementwise(arithmetic.select, condition, then, otherwise, dtype=dtype)


@op("Select")
def select_rows(condition: Tensor, then: Tensor, otherwise: Tensor) -> Tensor:
    """The condition is a scalar, or picks rows, or has the shape of both choices."""
    then, otherwise = one_shape(then, otherwise)
    if condition.dims is None or (then.dims is None and condition.rank < 2):
        return then.alike()
    if condition.rank == 1 and then.rank > 1:
        rows = same(condition.shape[0], then.shape[0], "has {} conditions for {} rows")
        condition = condition.viewed((rows,) + (1,) * (then.rank - 1))
    elif condition.rank:
        condition, then, otherwise = one_shape(condition, then, otherwise)
    return select(condition, then, otherwise)


@op("ClipByValue")
def clip(x: Tensor, low: Tensor, high: Tensor) -> Tensor:
    if low.dims != () or high.dims != ():
        return one_shape(x, *(limit for limit in (low, high) if limit.dims))[0].alike()
    if x.dims is None:
        return x.alike()
    return elementwise(arithmetic.greatest, elementwise(arithmetic.least, x, high), low)


@op("Cast")
def cast_to(x: Tensor, *, DstT: str, Truncate: bool) -> Tensor:  # noqa: N803
    return pointwise(x, DstT) if Truncate else cast(x, DstT)


def bits_of(dtype: str | None) -> int:
    digits = "".join(filter(str.isdigit, (dtype or "").partition("_")[0]))
    if not digits and dtype != "bool":
        raise UnknowableError("the width of a dtype is not known")
    return max(int(digits or 8), 8)


@op("Bitcast")
def bitcast(x: Tensor, *, T: str, type: str) -> Tensor:  # noqa: N803
    old, new = bits_of(T), bits_of(type)
    if old == new:
        return pointwise(x, type)
    if old > new:
        return Tensor(type, (*pointwise(x).shape, old // new))
    same(x.shape[x.axis(-1)], new // old, "joins {} elements where it needs {}")
    independent(x.shape[:-1])
    return Tensor(type, x.shape[:-1])


@op("BroadcastGradientArgs")
def stretched_axes(first: Tensor, second: Tensor) -> list[Tensor]:
    """For each of two shapes, its axes of size 1 once broadcast; none if the shapes are equal."""
    a, b = first.sizes(0), second.sizes(0)
    rank = len(broadcast_shapes(a, b))
    are_equal = len(a) == len(b) and all_of(*map(equal, a, b))
    results = []
    for shape in (a, b):
        padded = (1,) * (rank - len(shape)) + shape
        flags = tuple(choose(are_equal, 0, flag(equal(size, 1))) for size in padded)
        if all(isinstance(is_listed, int) for is_listed in flags):
            results.append(vector([at for at in range(rank) if flags[at] == 1], first.dtype))
        else:
            results.append(Tensor(first.dtype, (total(flags),), held=Stretched(flags)))
    return results


def _reduce_stretched(x: Tensor, flags: Sequence[Size], keep: bool) -> Tensor:
    pairs = list(zip(x.unpack(len(flags)) if x.dims is None else x.dims, flags, strict=False))
    if x.dims is not None and x.rank != len(flags):
        raise UnknowableError("its axes depend on which sizes are 1")
    if keep:
        return x.reshaped(*(choose(truth(is_listed), 1, size) for size, is_listed in pairs))
    undecided = {is_listed for is_listed in flags if not isinstance(is_listed, int)}
    condition = len(undecided) == 1 and truth(undecided.pop())
    if isinstance(condition, bool):
        raise UnknowableError("its rank depends on which sizes are 1")
    without = x.reshaped(*(size for size, is_listed in pairs if is_listed == 0))
    kept = x.reshaped(*(size for size, is_listed in pairs if is_listed != 1))
    return Tensor(x.dtype, held=Either(condition, without, kept))


def _reduction(operation: Operation | None, *names: str) -> None:
    @op(*names)
    def reduce_along(x: Tensor, axes: Tensor, *, keep_dims: bool) -> Tensor:
        if isinstance(axes.held, Stretched):
            return _reduce_stretched(x, axes.held.flags, keep_dims)
        if axes.size == 0:
            return pointwise(x)._replace(values=x.values if operation else None)
        if not axes.is_constant:
            if not keep_dims and axes.size == x.rank:  # TensorFlow refuses an axis named twice
                return x.reshaped()
            return reducing.reduce_unknown_axes(x, axes.size, keep_dims)
        return reducing.reduce_axes(x, axes.ints(), keep_dims, operation)


_reduction(arithmetic.add, "Sum")
_reduction(arithmetic.multiply, "Prod")
_reduction(arithmetic.greatest, "Max")
_reduction(arithmetic.least, "Min")
_reduction(arithmetic.logical_and, "All")
_reduction(arithmetic.logical_or, "Any")
_reduction(None, "Mean", "EuclideanNorm")


@op("ArgMax", "ArgMin")
def index_of_extreme(x: Tensor, axis: Tensor) -> Tensor:
    if not axis.is_constant or not axis.values:
        return reducing.reduce_unknown_axes(x, 1, False)
    at = x.axis(axis.ints()[0])
    require(x.shape[at] >= 1, "searches an empty axis")
    independent(replaced(x.shape, at))
    return positions_on(x.shape[at], replaced(x.shape, at))


def _scan(operation: Operation | None, name: str) -> None:
    @op(name)
    def scan(x: Tensor, axis: Tensor, *, exclusive: bool, reverse: bool) -> Tensor:
        if operation is None:
            return reducing.mixed_along(x, axis.ints()) if axis.is_constant else x.alike()
        neutral = int(operation is arithmetic.multiply)
        return reducing.running(x, axis, operation, neutral, exclusive=exclusive, reverse=reverse)


_scan(arithmetic.add, "Cumsum")
_scan(arithmetic.multiply, "Cumprod")
_scan(None, "CumulativeLogsumexp")


def _float_range(start: Tensor, limit: Tensor, delta: Tensor) -> Tensor:
    step = delta.uniform
    if isinstance(step, float):
        require(step != 0, "has a step of 0")
        is_ordered = arithmetic.is_at_most if step > 0 else arithmetic.is_at_least
        fits = compute(is_ordered, start.dtype or "float32", start.uniform, limit.uniform)
        require(fits is None or truth(fits), "counts away from its limit, by {}", step)
    return generating.counted_range([start, limit, delta])


@op("Range")
def counted(start: Tensor, limit: Tensor, delta: Tensor) -> Tensor:
    if start.dtype not in INTEGER_RANGES:
        return _float_range(start, limit, delta)
    first, last, step = start.scalar(), limit.scalar(), delta.scalar()
    for fits in (any_of(step <= 0, first <= last), any_of(step >= 0, first >= last)):
        require(fits, "cannot count from {} to {} by {}", first, last, step)
    return generating.integer_range(start.dtype, first, last, step)


@op("LinSpace")
def lin_space(start: Tensor, stop: Tensor, count: Tensor) -> Tensor:
    length = count.scalar(1)
    require(length >= 1, "is asked for {} points", length)
    return start.reshaped(length)


@op("MatMul", "SparseMatMul")
def mat_mul(a: Tensor, b: Tensor, *, transpose_a: bool, transpose_b: bool) -> Tensor:
    return matmul(a.reshaped(*a.unpack(2)), b.reshaped(*b.unpack(2)), transpose_a, transpose_b)


@op("BatchMatMulV2", "BatchMatMulV3")
def batch_mat_mul(a: Tensor, b: Tensor, *, adj_x: bool, adj_y: bool) -> Tensor:
    require(a.rank >= 2 and b.rank >= 2, "needs matrices, not ranks {} and {}", a.rank, b.rank)
    return matmul(a, b, adj_x, adj_y)


@op("BatchMatMul")
def batch_mat_mul_unbroadcast(a: Tensor, b: Tensor, *, adj_x: bool, adj_y: bool) -> Tensor:
    a, b = same_rank([a, b])
    for pair in zip(a.shape[:-2], b.shape[:-2], strict=True):
        same(*pair, "has batches of {} and {}")
    return batch_mat_mul(a, b, adj_x=adj_x, adj_y=adj_y)
