"""Operators on each element, casts and matrix products."""

from __future__ import annotations

from functools import reduce

from shapewright.formats.onnx.dtypes import dtype_of
from shapewright.formats.onnx.ops import op
from shapewright.graph.axes import along
from shapewright.graph.dtypes import FLOAT_BITS
from shapewright.graph.scope import require, same
from shapewright.graph.tensor import Tensor
from shapewright.rules import arithmetic
from shapewright.rules.arithmetic import Operation
from shapewright.rules.elementwise import (
    broadcast_in_parallel,
    broadcast_onto,
    cast,
    elementwise,
    pointwise,
)
from shapewright.rules.products import matmul


@op("Acos", "Acosh", "Asin", "Asinh", "Atan", "Atanh", "Cos", "Cosh", "Sin", "Sinh", "Tan", "Tanh")
@op("Celu", "Elu", "Gelu", "HardSigmoid", "HardSwish", "LeakyRelu", "Mish", "Selu", "Sigmoid")
@op("Shrink", "Softplus", "Softsign", "Swish", "ThresholdedRelu")
@op("Erf", "Exp", "Expm1", "Log", "Log1p")
def function_of_each(x: Tensor) -> Tensor:
    return pointwise(x)


@op("IsInf", "IsNaN")
def test_of_each(x: Tensor) -> Tensor:
    return pointwise(x, "bool")


@op("Identity")
def identity(x: Tensor) -> Tensor:
    pointwise(x)
    return x


def _unary(name: str, operation: Operation) -> None:
    op(name)(lambda x: elementwise(operation, x))


def _binary(name: str, operation: Operation | None, dtype: str = "") -> None:
    op(name, since=7)(lambda a, b: elementwise(operation, a, b, dtype=dtype))

    @op(name)
    def before_broadcasting(a: Tensor, b: Tensor) -> Tensor:
        return (
            elementwise(operation, a, b, dtype=dtype)
            if b.dims == ()
            else a.retyped(dtype or a.dtype)
        )


def _variadic(name: str, operation: Operation | None) -> None:
    @op(name)
    def combine(first: Tensor, *others: Tensor) -> Tensor:
        return reduce(
            lambda a, b: elementwise(operation, a, b),
            others,
            identity(first) if not others else first,
        )


_unary("Abs", arithmetic.absolute)
_unary("BitwiseNot", arithmetic.bitwise_not)
_unary("Ceil", arithmetic.ceil)
_unary("Floor", arithmetic.floor)
_unary("Neg", arithmetic.negative)
_unary("Not", arithmetic.logical_not)
_unary("Reciprocal", arithmetic.reciprocal)
_unary("Relu", arithmetic.rectify)
_unary("Round", arithmetic.nearest)
_unary("Sign", arithmetic.sign)
_unary("Sqrt", arithmetic.square_root)
_binary("Add", arithmetic.add)
_binary("Sub", arithmetic.subtract)
_binary("Mul", arithmetic.multiply)
_binary("Div", arithmetic.divide)
_binary("BitwiseAnd", arithmetic.bitwise_and)
_binary("And", arithmetic.logical_and, "bool")
_binary("Or", arithmetic.logical_or, "bool")
_binary("Xor", arithmetic.is_unequal, "bool")
_binary("Equal", arithmetic.is_equal, "bool")
_binary("Less", arithmetic.is_less, "bool")
_binary("LessOrEqual", arithmetic.is_at_most, "bool")
_binary("Greater", arithmetic.is_greater, "bool")
_binary("GreaterOrEqual", arithmetic.is_at_least, "bool")
_variadic("Max", arithmetic.greatest)
_variadic("Min", arithmetic.least)
_variadic("Sum", arithmetic.add)
_variadic("Mean", None)


@op("BitShift")
def bit_shift(a: Tensor, b: Tensor, *, direction: str) -> Tensor:
    return elementwise(arithmetic.shift_right if direction == "RIGHT" else None, a, b)


@op("BitwiseOr", "BitwiseXor")
def bitwise(a: Tensor, b: Tensor) -> Tensor:
    return elementwise(None, a, b)


@op("Mod")
def mod(a: Tensor, b: Tensor, *, fmod: int = 0, opset: int) -> Tensor:
    require(bool(fmod) or a.dtype not in FLOAT_BITS or opset >= 28, "needs fmod=1 for {}", a.dtype)
    return elementwise(arithmetic.remainder if fmod else arithmetic.modulo, a, b)


@op("Pow")
def power(base: Tensor, exponent: Tensor, *, opset: int) -> Tensor:
    if opset < 7:
        return base.alike()
    return elementwise(arithmetic.power if base.dtype else None, base, exponent, dtype=base.dtype)


@op("PRelu")
def prelu(x: Tensor, slope: Tensor, *, opset: int) -> Tensor:
    # The specification broadcasts only the slope; onnxruntime broadcasts both ways.
    return x.alike() if opset < 7 else elementwise(None, x, slope)


@op("Where")
def where(condition: Tensor, then: Tensor, otherwise: Tensor) -> Tensor:
    dtype = then.dtype or otherwise.dtype
    return elementwise(arithmetic.select, condition, then, otherwise, dtype=dtype)


@op("Clip")
def clip(x: Tensor, min: Tensor | None = None, max: Tensor | None = None) -> Tensor:
    result = identity(x)
    for limit, operation in ((min, arithmetic.greatest), (max, arithmetic.least)):
        if limit is not None and (limit.dtype != x.dtype or x.dims is None):
            return x.alike()
        if limit is not None:
            result = elementwise(operation, result, Tensor(x.dtype, (), (limit.uniform,)))
    return result


@op("Cast")
def cast_to(x: Tensor, *, to: int | str) -> Tensor:
    return cast(x, dtype_of(to))


@op("CastLike")
def cast_like(x: Tensor, like: Tensor) -> Tensor:
    return cast(x, like.dtype)


@op("BitCast")
def bit_cast(x: Tensor, *, to: int) -> Tensor:
    return pointwise(x, dtype_of(to))


@op("MatMul")
def mat_mul(a: Tensor, b: Tensor) -> Tensor:
    return matmul(a, b)


@op("Gemm")
def gemm(
    a: Tensor,
    b: Tensor,
    c: Tensor | None = None,
    *,
    transA: int = 0,
    transB: int = 0,
    opset: int = 0,
) -> Tensor:
    if opset < 29:  # onnxruntime takes a vector for the first matrix, as one row
        is_row = a.dims is not None and len(a.dims) == 1 and not transA
        a = a.reshaped(1, *a.shape) if is_row else a.reshaped(*a.unpack(2))
    result = matmul(a, b.reshaped(*b.unpack(2)), bool(transA), bool(transB))
    if c is not None and c.dims is not None:
        broadcast_onto(c.dims, result.shape)
        for pair in zip(reversed(result.shape), reversed(c.dims), strict=False):
            along(*pair)
    return result


@op("Det")
def determinant(x: Tensor) -> Tensor:
    require(x.rank >= 2, "needs a matrix")
    same(x.shape[-2], x.shape[-1], "needs a square matrix, not {} by {}")
    return x.reshaped(*broadcast_in_parallel(x.shape[:-2]))
