"""Floor division, normalised so that chains of divisions merge into one."""

from __future__ import annotations

from functools import lru_cache
from math import gcd

from shapewright.algebra.factoring import exact_quotient, factorize
from shapewright.algebra.polynomial import (
    MEMO_SIZE,
    Atom,
    Expr,
    Size,
    from_terms,
    intern,
    product,
    split_affine,
    terms_of,
)


class Floor(Atom):
    """`dividend // divisor`."""

    __slots__ = ("dividend", "divisor")

    def __init__(self, dividend: Size, divisor: Size) -> None:
        self.dividend, self.divisor = dividend, divisor
        self._describe("floor", dividend, divisor)


def ceil_div(dividend: Size, divisor: Size) -> Size:
    """The quotient rounded up, for a positive divisor."""
    return (dividend + divisor - 1) // divisor


@lru_cache(MEMO_SIZE, typed=True)
def floor_div(dividend: Size, divisor: Size) -> Size:
    """The quotient rounded down. The result is only meant for a divisor that is not 0."""
    if isinstance(divisor, Expr):
        return _by_formula(dividend, divisor)
    if isinstance(dividend, int):
        return dividend // divisor
    return _by_number(dividend, divisor) if divisor >= 0 else floor_div(-dividend, -divisor)


def _by_number(dividend: Expr, divisor: int) -> Size:
    scale, core, shift = split_affine(dividend)
    if (
        isinstance(core, piecewise.Extreme)
        and scale % divisor
        and isinstance(core.options[-1], int)
    ):
        # Dividing each option lets the divisions of a chain of clamped sizes merge.
        quotients = tuple((scale * option + shift) // divisor for option in core.options)
        return piecewise.extreme(core.sign if scale > 0 else -core.sign, quotients)
    whole = {m: factor // divisor for m, factor in dividend.terms.items() if factor % divisor == 0}
    kept = {m: factor for m, factor in dividend.terms.items() if m and m not in whole}
    whole[()], offset = divmod(dividend.terms.get((), 0), divisor)
    outside = from_terms(whole)
    if not kept:
        return outside
    common = gcd(divisor, *kept.values())
    divisor //= common
    rest = from_terms({m: factor // common for m, factor in kept.items()}) + offset // common
    floors = [m[0] for m in kept if len(m) == 1 and isinstance(m[0], Floor)]
    if len(floors) == 1 and isinstance(inner := floors[0].divisor, int):
        if kept[floors[0],] == common:
            merged = floors[0].dividend + inner * (rest - floors[0])
            return outside + floor_div(merged, inner * divisor)
        if kept[floors[0],] == -common:
            return outside - floor_div(divisor - 1 - rest, divisor)
    if next(iter(terms_of(rest).values())) < 0:
        return outside - floor_div(divisor - 1 - rest, divisor)
    return outside + intern(Floor, rest, divisor)


def _by_formula(dividend: Size, divisor: Expr) -> Size:
    number, factors = factorize(divisor)
    left = []
    for factor in factors:
        quotient = exact_quotient(dividend, factor)
        if quotient is None:
            left.append(factor)
        else:
            dividend = quotient
    if not left:
        return floor_div(dividend, number)
    common = gcd(number, *terms_of(dividend).values()) * (1 if number > 0 else -1)
    dividend = from_terms({m: factor // common for m, factor in terms_of(dividend).items()})
    return intern(Floor, dividend, number // common * product(left))


# Choices hold conditions, which look into divisions.
from shapewright.algebra import piecewise  # noqa: E402
