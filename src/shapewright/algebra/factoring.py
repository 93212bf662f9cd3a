"""Exact division and factoring of polynomials."""

from __future__ import annotations

from functools import lru_cache
from math import gcd

from shapewright.algebra.polynomial import (
    MEMO_SIZE,
    Atom,
    Expr,
    Size,
    atoms_of,
    from_terms,
    split_by,
    terms_of,
)


@lru_cache(MEMO_SIZE)
def exact_quotient(dividend: Size, divisor: Size) -> Size | None:
    """The polynomial that gives `dividend` when multiplied by `divisor`, if there is one."""
    if divisor == 0:
        return None
    lead, lead_factor = next(iter(terms_of(divisor).items()))
    quotient: Size = 0
    while dividend != 0:
        monomial, factor = next(iter(terms_of(dividend).items()))
        left = list(monomial)
        for atom in lead:
            if atom not in left:
                return None
            left.remove(atom)
        if factor % lead_factor:
            return None
        step = from_terms({tuple(left): factor // lead_factor})
        quotient, dividend = quotient + step, dividend - step * divisor
    return quotient


@lru_cache(MEMO_SIZE)
def factorize(size: Size) -> tuple[int, tuple[Expr, ...]]:
    """A number and the factors whose product is `size`. It finds those that products leave."""
    if isinstance(size, int):
        return size, ()
    if isinstance(size, Atom):
        return 1, (size,)
    number = gcd(*size.terms.values())
    if next(iter(size.terms.values())) < 0:
        number = -number
    rest = from_terms({monomial: factor // number for monomial, factor in size.terms.items()})
    assert isinstance(rest, Expr)
    if len(next(iter(rest.terms))) > 1:
        for atom in atoms_of(rest):
            slope, others = split_by(rest, atom)
            for factor in (atom,) if others == 0 else factorize(slope)[1]:
                quotient = exact_quotient(rest, factor)
                if quotient is not None:
                    sign, factors = factorize(quotient)
                    return number * sign, tuple(sorted((factor, *factors), key=_reading_order))
    return number, (rest,)


def _reading_order(factor: Expr) -> tuple[int, str]:
    return min(found.order for found in factor.symbols), factor.key
