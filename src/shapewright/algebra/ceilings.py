"""A bound on a size that depends on the input sizes alone."""

from __future__ import annotations

from shapewright.algebra.division import Floor
from shapewright.algebra.piecewise import Choice, Extreme, choice, extreme
from shapewright.algebra.polynomial import Size, Symbol, product, total


def is_plain(size: object) -> bool:
    """Whether the input sizes decide it."""
    return all(found.is_input or found.compute for found in getattr(size, "symbols", ()))


def at_most(size: Size) -> Size | None:
    """None if nothing bounds it. The factors of a product must not be negative."""
    try:
        return _bound(size, 1)
    except (_UnboundedError, RecursionError):
        return None


class _UnboundedError(Exception):
    pass


def _bound(size: Size | None, sign: int) -> Size:
    """From above for a sign of 1, and from below for -1."""
    if size is None:
        raise _UnboundedError
    if isinstance(size, int) or is_plain(size):
        return size
    if isinstance(size, Symbol):
        return _bound(size.high if sign > 0 else size.low, sign)
    if isinstance(size, Floor):
        divisor = _bound(size.divisor, -sign)
        return _bound(size.dividend, sign) // (
            divisor if is_plain(size.divisor) else extreme(1, (divisor, 1))
        )
    if isinstance(size, Choice):
        then, otherwise = (_bound(option, sign) for option in size.options)
        is_decided = is_plain(size.condition)
        return (
            choice(size.condition, then, otherwise)
            if is_decided
            else extreme(sign, (then, otherwise))
        )
    if isinstance(size, Extreme):
        # Any one option bounds a minimum from above.
        known = [o for o in size.options if size.sign == sign or _has_bound(o, sign)]
        return extreme(size.sign, tuple(_bound(option, sign) for option in known or size.options))
    return total(
        factor * product(_bound(atom, sign if factor > 0 else -sign) for atom in monomial)
        for monomial, factor in size.terms.items()
    )


def _has_bound(size: Size, sign: int) -> bool:
    return at_most(sign * size) is not None
