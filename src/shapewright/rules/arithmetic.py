"""Arithmetic on the elements of small tensors.

Each function takes the operands' dtype, then the elements, none of which is None. It gives None
where it cannot be sure of the result.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import TypeAlias

from shapewright.algebra import Condition, Expr, Size, all_of, any_of, equal, product, unequal
from shapewright.graph.dtypes import FLOAT_BITS, INTEGER_RANGES
from shapewright.graph.scope import choose, larger, proves, require, simplify, smaller
from shapewright.graph.tensor import Element, Shape, Tensor
from shapewright.rules import floats

Operation: TypeAlias = Callable[..., Element]
_MAX_EXPONENT = 64
_WHOLE = "whole"  # on floats that are whole numbers, the operation is that on integers


def flag(condition: Condition) -> Size:
    """A condition as the element of a boolean tensor."""
    return choose(condition, 1, 0)


def truth(element: Size) -> Condition:
    return unequal(element, 0)


def in_range(dtype: str, value: Size | None) -> Element:
    """An integer as this dtype stores it. Sizes are taken to fit in 32 bits."""
    low, high = INTEGER_RANGES[dtype]
    if not isinstance(value, Expr):
        return None if value is None else (value - low) % (high - low + 1) + low
    if any(abs(factor) > high // 2 for factor in value.terms.values()):
        return value if proves(all_of(value >= low, value <= high)) else None
    fits = (low < 0 or proves(value >= 0)) and (high >= (1 << 31) - 1 or proves(value <= high))
    return value if fits and (low < -(1 << 15) or proves(value >= low)) else None


def _by_dtype(on_integers: Callable[..., Size | None], on_floats: str | None) -> Operation:
    def operation(dtype: str, *elements: Element) -> Element:
        if dtype in INTEGER_RANGES:
            return in_range(dtype, on_integers(*elements))
        if dtype not in FLOAT_BITS or on_floats is None:
            return None
        if on_floats != _WHOLE:
            return floats.calculate(on_floats, FLOAT_BITS[dtype], *elements)
        sizes = [floats.whole(element) for element in elements]
        result = None if None in sizes else on_integers(*sizes)
        return None if result is None else floats.cast(result, FLOAT_BITS[dtype])

    return operation


def require_divisor(divisor: Tensor, shape: Shape) -> None:
    """The runtimes refuse to divide integers by 0, if the result of this shape has elements."""
    is_empty = any_of(*(equal(size, 0) for size in shape))
    for element in dict.fromkeys(divisor.values or divisor.span or ()):
        if element is not None:
            require(any_of(is_empty, truth(element)), "divides by {}", element)


def _is_divisor(size: Size) -> bool:
    """Floats get no requirement: their remainder by 0 is NaN."""
    return proves(truth(size))


def truncated(a: Size, b: Size) -> Size:
    """The quotient rounded toward 0, as C divides."""
    if proves(b >= 0):
        return simplify(a // b) if proves(a >= 0) else choose(a >= 0, a // b, -(-a // b))
    return choose(a * b >= 0, a // b, -(-a // b))


add = _by_dtype(operator.add, "+")
subtract = _by_dtype(operator.sub, "-")
multiply = _by_dtype(operator.mul, "*")
divide = _by_dtype(lambda a, b: truncated(a, b) if b != 0 else None, "/")
modulo = _by_dtype(lambda a, b: a % b if _is_divisor(b) else None, _WHOLE)
remainder = _by_dtype(lambda a, b: a - b * truncated(a, b) if _is_divisor(b) else None, _WHOLE)
least = _by_dtype(smaller, "min")
greatest = _by_dtype(larger, "max")
square_root = _by_dtype(lambda _: None, "sqrt")
sign = _by_dtype(lambda a: larger(-1, smaller(a, 1)), _WHOLE)


def floor_divide(dtype: str, a: Element, b: Element) -> Element:
    if dtype in INTEGER_RANGES:
        return in_range(dtype, a // b) if b != 0 else None
    quotient = divide(dtype, a, b)
    return None if quotient is None else floor(dtype, quotient)


DIVISIONS = (divide, floor_divide, modulo, remainder)


def _number(dtype: str, value: int) -> Element:
    return value if dtype in INTEGER_RANGES else float(value)


def negative(dtype: str, a: Element) -> Element:
    return subtract(dtype, _number(dtype, 0), a)


def absolute(dtype: str, a: Element) -> Element:
    opposite = negative(dtype, a)
    if opposite is None or INTEGER_RANGES.get(dtype, (-1,))[0] == 0:
        return None
    return greatest(dtype, a, opposite)


def reciprocal(dtype: str, a: Element) -> Element:
    return divide(dtype, 1.0, a) if dtype in FLOAT_BITS else None


def power(dtype: str, base: Element, exponent: Element) -> Element:
    if exponent == 0.5:
        root = square_root("float64", floats.cast(base, 64)) if dtype in INTEGER_RANGES else None
        return square_root(dtype, base) if root is None else convert("float64", dtype, root)
    if not isinstance(exponent, int | float) or exponent not in range(_MAX_EXPONENT + 1):
        return None
    if dtype in INTEGER_RANGES:
        result = product([base] * int(exponent))
        # Runtimes go through doubles here, which are exact only so far.
        return None if isinstance(result, int) and abs(result) >> 53 else in_range(dtype, result)
    if isinstance(base, float) and base.is_integer() and abs(base) < 1 << 12:
        exact = int(base) ** int(exponent)
        return float(exact) if abs(exact) <= 1 << 24 else None
    return multiply(dtype, base, base) if exponent == 2 else base if exponent == 1 else None


def bitwise_and(dtype: str, a: Size, b: Size) -> Element:
    if isinstance(a, int) and isinstance(b, int):
        return a & b
    size, mask = (a, b) if isinstance(b, int) else (b, a)
    if not isinstance(mask, int) or dtype not in INTEGER_RANGES:
        return None
    if mask >= 0:
        return size % (mask + 1) if (mask + 1).bit_count() == 1 else None
    return size - size % -mask if mask.bit_count() == 1 else None


def shift_right(dtype: str, a: Size, bits: Size) -> Element:
    return a // (1 << bits) if isinstance(bits, int) and 0 <= bits < 8 else None


bitwise_not = _by_dtype(lambda a: -1 - a, None)


def _rounding(name: str) -> Operation:
    def operation(dtype: str, a: Element) -> Element:
        if dtype not in FLOAT_BITS:
            return a if dtype in INTEGER_RANGES else None
        whole = floats.to_integer(a, name)
        return None if whole is None else floats.cast(whole, FLOAT_BITS[dtype])

    return operation


floor, ceil, nearest = map(_rounding, ("floor", "ceil", "round"))


def _comparison(test: Callable[[Element, Element], Condition]) -> Operation:
    def operation(dtype: str, a: Element, b: Element) -> Element:
        if dtype in INTEGER_RANGES:
            return flag(test(a, b))
        if isinstance(a, float) and isinstance(b, float):
            return None if math.isnan(a) or math.isnan(b) else flag(test((a > b) - (a < b), 0))
        difference = floats.difference(a, b) if dtype in FLOAT_BITS else None
        return None if difference is None else flag(test(difference, 0))

    return operation


is_equal, is_unequal = _comparison(equal), _comparison(unequal)
is_less, is_at_most = _comparison(operator.lt), _comparison(operator.le)
is_greater, is_at_least = _comparison(operator.gt), _comparison(operator.ge)


def logical_and(_: str, a: Size, b: Size) -> Size:
    return flag(all_of(truth(a), truth(b)))


def logical_or(_: str, a: Size, b: Size) -> Size:
    return flag(any_of(truth(a), truth(b)))


def logical_not(_: str, a: Size) -> Size:
    return flag(equal(a, 0))


def select(_: str, condition: Size, then: Element, otherwise: Element) -> Element:
    if isinstance(then, int | Expr) and isinstance(otherwise, int | Expr):
        return choose(truth(condition), then, otherwise)
    if isinstance(condition, int):
        return then if condition else otherwise
    return then if then == otherwise else floats.picked(condition, then, otherwise)


def convert(source: str, target: str | None, a: Element) -> Element:
    """A cast from one dtype to another."""
    if target == "bool":
        return is_unequal(source, a, _number(source, 0))
    if target in FLOAT_BITS:
        return floats.cast(a, FLOAT_BITS[target])
    if target not in INTEGER_RANGES:
        return None
    if source in INTEGER_RANGES:
        return in_range(target, a)
    whole = floats.to_integer(a, "trunc")
    stored = in_range(target, whole)
    return stored if stored == whole else None  # a float out of range is not defined


def rectify(dtype: str, a: Element) -> Element:
    return greatest(dtype, a, _number(dtype, 0))
