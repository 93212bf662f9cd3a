"""Float arithmetic on sizes, as in `floor(height * 0.5)`.

The result is a formula only where rounding cannot change it. Otherwise it is an unknown that can
still be computed from the input sizes.
"""

from __future__ import annotations

import math
import operator
import struct
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import NamedTuple

from shapewright.algebra import Expr, Facts, Size, ceil_div, evaluate, unequal
from shapewright.algebra.polynomial import terms_of
from shapewright.graph.records import Origin
from shapewright.graph.scope import choose, current, is_computable, proves, simplify

_OPERATIONS: dict[str, Callable[..., float]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "min": min,
    "max": max,
    "sqrt": math.sqrt,
    "cast": float,
    "pick": lambda flag, then, otherwise: then if flag else otherwise,
}
_ROUNDINGS: dict[str, Callable[[float], int]] = {
    "floor": math.floor,
    "ceil": math.ceil,
    "trunc": math.trunc,
    "round": round,
}
_MANTISSA = {32: 24, 64: 53}
_UNDEFINED = -(1 << 63)  # what x86 makes of an infinity or NaN; no size can be that
_MAX_STEPS = 24
_MAX_FACTOR = 1024
_MAX_DENOMINATOR = 100
_SMALL = 255  # a numerator or denominator that leaves most of the mantissa to the size


class Ratio(NamedTuple):
    numerator: Size
    denominator: Size
    is_exact: bool  # if not, it is still exact wherever it is whole, and a few ulps off elsewhere


class Real(NamedTuple):
    """A float that depends on sizes."""

    operation: str
    operands: tuple[Real | float | Size, ...]
    bits: int
    ratio: Ratio | None
    steps: int = 1
    mantissa: int = 53  # of the narrowest float on the way

    def __str__(self) -> str:
        texts = [f"{x:.8g}" if isinstance(x, float) else str(x) for x in self.operands]
        if self.operation == "cast":
            return f"float{self.bits}({texts[0]})"
        if self.operation.isalpha():
            return f"{self.operation}({', '.join(texts)})"
        return f"({f' {self.operation} '.join(texts)})"


def rounded(value: float, bits: int) -> float | None:
    """The nearest float of this width; None past its range."""
    try:
        return struct.unpack("f", struct.pack("f", value))[0] if bits == 32 else float(value)
    except OverflowError:
        return None


def cast(value: Real | float | Size, bits: int) -> Real | float | None:
    if isinstance(value, int | float):
        return rounded(value, bits)
    if isinstance(value, Expr):
        return Real("cast", (value,), bits, Ratio(value, 1, True), 1, _MANTISSA[bits])
    return value if value.bits == bits else _real("cast", (value,), bits, value.ratio)


def calculate(operation: str, bits: int, *operands: Real | float) -> Real | float | None:
    if not any(isinstance(operand, Real) for operand in operands):
        try:
            return rounded(_OPERATIONS[operation](*operands), bits)
        except (ArithmeticError, ValueError):
            return None
    if operation in "*/" and operands[1] == 1.0:
        return operands[0]
    ratio = _combine(operation, bits, *operands) if len(operands) == 2 else None
    return _real(operation, operands, bits, ratio if ratio and _has_room(ratio) else None)


def _has_room(ratio: Ratio) -> bool:
    """Whether its own numbers leave enough of the mantissa for a size."""
    return all(
        abs(factor) <= (_MAX_FACTOR if monomial else _MAX_FACTOR**2)
        for monomial, factor in terms_of(ratio.numerator).items()
    )


def _real(
    operation: str, operands: tuple[Real | float, ...], bits: int, ratio: Ratio | None
) -> Real | None:
    reals = [operand for operand in operands if isinstance(operand, Real)]
    steps = 1 + sum(real.steps for real in reals)
    mantissa = min(_MANTISSA[bits], *(real.mantissa for real in reals))
    return Real(operation, operands, bits, ratio, steps, mantissa) if steps <= _MAX_STEPS else None


def ratio_of(value: Real | float) -> Ratio | None:
    if isinstance(value, Real):
        return value.ratio
    if not math.isfinite(value):
        return None
    numerator, denominator = value.as_integer_ratio()
    is_plain = abs(numerator) <= (1 << 24 if denominator == 1 else _SMALL)
    return Ratio(numerator, denominator, True) if is_plain else None


def _near_ratio(value: Real | float, bits: int) -> Ratio | None:
    """A ratio so near the constant that its whole multiples round to whole numbers, as 0.7's do."""
    if isinstance(value, float) and 0 < value < _SMALL:
        top, bottom = value.as_integer_ratio()
        for denominator in range(1, _MAX_DENOMINATOR + 1):
            numerator = round(value * denominator)
            error = abs(top * denominator - numerator * bottom)
            if numerator <= _SMALL and error << _MANTISSA[bits] + 1 <= numerator * bottom:
                return Ratio(numerator, denominator, False)
    return None


def _one_sided_ratio(value: Real, rounding: str) -> Ratio | None:
    """For a product with a constant just above a ratio, as 0.6 is above 3/5 in float32.

    Where the ratio gives a whole number the product is no smaller, so both round down alike.
    Likewise they round up alike for a constant just below.
    """
    if value.operation != "*" or rounding == "round":
        return None
    size, scale = sorted(value.operands, key=lambda operand: isinstance(operand, float))
    known = size.ratio if isinstance(size, Real) else None
    if not (known and known.is_exact and isinstance(scale, float) and 0 < scale < _SMALL):
        return None
    if not (proves(known.numerator >= 0) and proves(known.denominator >= 1)):
        return None
    top, bottom = scale.as_integer_ratio()
    for denominator in range(1, _MAX_DENOMINATOR + 1):
        numerator = round(scale * denominator)
        error = (top * denominator - numerator * bottom) * (-1 if rounding == "ceil" else 1)
        if numerator <= _SMALL and 0 <= error << _MANTISSA[value.bits] <= numerator * bottom:
            ratio = Ratio(known.numerator * numerator, known.denominator * denominator, False)
            return ratio if _has_room(ratio) else None
    return None


def _combine(operation: str, bits: int, left: Real | float, right: Real | float) -> Ratio | None:
    a, b = ratio_of(left), ratio_of(right)
    if operation == "*" and (a is None) != (b is None):
        known, near = a or b, _near_ratio(right if a else left, bits)
        if known and known.is_exact and near:
            return Ratio(known[0] * near[0], known[1] * near[1], False)
    if a is None or b is None:
        return None
    is_exact = a.is_exact and b.is_exact
    if operation in "+-":
        return _sum(a, b, 1 if operation == "+" else -1)
    if not is_exact or (operation == "/" and not proves(unequal(b.numerator, 0))):
        return None
    if operation == "*":
        return Ratio(a[0] * b[0], a[1] * b[1], True)
    if operation == "/":
        halves = isinstance(b[0], int) and b[0] > 0 and b[0].bit_count() == 1
        return Ratio(a[0] * b[1], a[1] * b[0], halves)
    x, y = a[0] * b[1], b[0] * a[1]
    return Ratio(choose(x >= y if operation == "max" else x <= y, x, y), a[1] * b[1], True)


def _sum(a: Ratio, b: Ratio, sign: int) -> Ratio | None:
    is_exact = a.is_exact and b.is_exact
    if not (is_exact or any(r.is_exact and r.denominator == 1 for r in (a, b))):
        return None
    return Ratio(a[0] * b[1] + sign * b[0] * a[1], a[1] * b[1], is_exact)


def _exactly(value: Real | float) -> Ratio | None:
    if isinstance(value, Real):
        return value.ratio
    return Ratio(*value.as_integer_ratio(), True) if math.isfinite(value) else None


def difference(left: Real | float, right: Real | float) -> Size | None:
    """A size with the sign of `left - right`."""
    a, b = _exactly(left), _exactly(right)
    ratio = _sum(a, b, -1) if a and b else None
    if ratio is None or not proves(ratio.denominator >= 1):
        return None
    for value in (left, right):
        if isinstance(value, Real):
            _note_range(value)
    return ratio.numerator


def _note_range(value: Real | float | Size) -> None:
    """Each step on the way must fit in float32's mantissa, not only the result."""
    if not isinstance(value, Real) or value.mantissa != _MANTISSA[32]:
        return
    if value.ratio is not None and isinstance(value.ratio.numerator, Expr):
        bits = 24 if value.ratio.is_exact else 22
        current().environment.float_limits[value.ratio.numerator, bits] = None
    for operand in value.operands:
        _note_range(operand)


def to_integer(value: Real | float, rounding: str) -> Size | None:
    """Rounds by "floor", "ceil", "trunc" or "round" (half to even)."""
    if not isinstance(value, Real):
        return _ROUNDINGS[rounding](value) if math.isfinite(value) else None
    ratio = value.ratio or _one_sided_ratio(value, rounding)
    if ratio is None or (rounding == "round" and not proves(ratio.denominator >= 1)):
        return _computed(value, rounding)
    _note_range(value._replace(ratio=ratio))
    top, bottom, _ = ratio
    if rounding == "round":
        if bottom % 2 == 1:  # there are no ties
            return simplify((2 * top + bottom) // (2 * bottom))
        # It steps to an even number at a tie, and to an odd one only past it.
        to_even, to_odd = 2 * top + bottom, 2 * top + 3 * bottom - 1
        return simplify(to_even // (4 * bottom) + to_odd // (4 * bottom))
    floor = top // bottom
    ceil = ceil_div(top, bottom) if proves(bottom >= 0) else -(-top // bottom)
    if rounding == "trunc":
        return choose(top * bottom >= 0, floor, ceil)
    return simplify(ceil if rounding == "ceil" else floor)


def picked(flag: Size, then: Real | float | None, otherwise: Real | float | None) -> Real | None:
    """`then if flag else otherwise`, of which one at least depends on sizes."""
    reals = [value for value in (then, otherwise) if isinstance(value, Real)]
    if then is None or otherwise is None or not reals:
        return None
    a, b = ratio_of(then), ratio_of(otherwise)
    ratio = None
    if a and b and a.is_exact and b.is_exact:
        ratio = Ratio(choose(flag >= 1, a[0] * b[1], b[0] * a[1]), a[1] * b[1], True)
    return _real("pick", (Real("cast", (flag,), 64, None), then, otherwise), reals[0].bits, ratio)


def whole(value: Real | float) -> Size | None:
    """The size that the float is exactly, if it is one."""
    ratio = _exactly(value)
    if ratio is None or not ratio.is_exact or ratio.denominator != 1:
        return None
    return to_integer(value, "floor")


def _computed(value: Real, rounding: str) -> Size:
    """One unknown for each such value, wherever it arises, so that its conditions meet."""
    scope = current()
    environment = scope.environment
    is_nonnegative = _is_nonnegative(value, scope.facts)
    rounding = "floor" if rounding == "trunc" and is_nonnegative else rounding
    found = environment.computed.get((value, rounding))
    if found is None or not environment.origins[found.name].is_seen_from(scope.path):
        # What the input sizes decide belongs to no branch or loop.
        is_decided = all(map(is_computable, _sizes_in(value)))
        path = () if is_decided else scope.path
        found = environment.computed[value, rounding] = environment.unknown(
            (path, value, rounding),
            "rounded",
            Origin(path, scope.site, f"no integer formula matches {rounding}({value})"),
            (0 if _is_nonnegative(value, environment.assumed) else None, None),
            partial(_evaluate_whole, value, rounding) if is_decided else None,
        )
    if is_nonnegative and found.low is None:
        scope.learn(found >= 0)
    return found


def _sizes_in(value: Real | float | Size) -> Iterator[Size]:
    if isinstance(value, Real):
        for operand in value.operands:
            yield from _sizes_in(operand)
    elif not isinstance(value, float):
        yield value


def _is_nonnegative(value: Real | float | Size, facts: Facts) -> bool:
    if isinstance(value, Real):
        return value.operation != "-" and all(_is_nonnegative(x, facts) for x in value.operands)
    return facts.proves(value >= 0)


def _evaluate_whole(value: Real, rounding: str, sizes: Mapping[str, int]) -> int:
    result = _evaluate(value, sizes)
    return _ROUNDINGS[rounding](result) if math.isfinite(result) else _UNDEFINED


def _evaluate(value: Real | float | Size, sizes: Mapping[str, int]) -> float:
    """As the hardware does: what Python refuses is an infinity or NaN."""
    if not isinstance(value, Real):
        return value if isinstance(value, float) else evaluate(value, sizes)
    operands = [_evaluate(operand, sizes) for operand in value.operands]
    try:
        exact = _OPERATIONS[value.operation](*operands)
    except ZeroDivisionError:
        return operands[0] * math.copysign(math.inf, operands[1])
    except ValueError:
        return math.nan
    result = rounded(exact, value.bits)
    return math.copysign(math.inf, exact) if result is None else result


def scaled(size: Size, scale: Real | float | None, rounding: str = "trunc") -> Size | None:
    """`size * scale` as float32 computes it, rounded to an integer."""
    real = cast(size, 32)
    result = None if real is None or scale is None else calculate("*", 32, real, scale)
    return None if result is None else to_integer(result, rounding)
