"""Tells whether a number in the graph may have been computed from a size that changes."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from math import isclose, isfinite, log, sqrt
from typing import NamedTuple

from shapewright.algebra import Size, Symbol
from shapewright.edits.factors import Factor

_EVERYDAY = 6  # activations and the like are full of numbers up to this one


class Resemblance(NamedTuple):
    size: Factor
    formula: Size | None = None  # of the number, where it is all but sure to be a count


class Setting(NamedTuple):
    """What surrounds the number. Only sizes that were plain numbers are listed."""

    summed: Sequence[Factor]  # changing sizes over which the other operand has just been summed
    near: Sequence[Factor]  # changing sizes of that operand
    fixed: Sequence[int]  # its other sizes, whose roots scale attention and embeddings
    far: Callable[[int], Sequence[Factor]]  # changing sizes elsewhere, by their old size
    divides: bool  # the operand is made smaller by the number
    is_position: bool  # the operand holds coordinates


def resemblance(number: float, setting: Setting) -> Resemblance | None:
    if number == 0 or not isfinite(number):
        return None
    value = max(abs(number), 1 / abs(number))
    whole = round(value) if _is_near(value, round(value)) else 0
    if whole == 1:
        return None
    has_fixed_root = any(_is_near(value**power, n) for n in setting.fixed for power in (2, 4))
    for size in sorted(setting.summed, key=lambda size: -_old(size)):
        n = _old(size)
        if whole and n > 1 and (whole == n or (whole % n == 0 and setting.divides)):
            return (
                None if has_fixed_root and whole != n else Resemblance(size, whole // n * size.new)
            )
        if whole and whole == n - 1:
            return Resemblance(size, size.new - 1)
    if has_fixed_root or _is_near(value, 2) or _is_near(value, sqrt(2)):
        return None
    if setting.summed and setting.divides and whole > _EVERYDAY:
        return Resemblance(setting.summed[0])
    for size in (*setting.summed, *setting.near):
        if any(_is_near(value, form) for form in _forms(size, value, setting)):
            return Resemblance(size)
    far = [*setting.far(whole), *setting.far(whole + 1)] if whole > _EVERYDAY else []
    return Resemblance(far[0]) if far else None


def _forms(size: Factor, value: float, setting: Setting) -> Iterator[float]:
    """What sources commonly compute from a size. An everyday number needs more to be suspect."""
    n = _old(size)
    if n > 2:
        yield from (sqrt(n), n / (n - 1), log(n))
    if n > 2 and isinstance(size.new, Symbol):
        others = (other for other in setting.near if isinstance(other.new, Symbol))
        yield from (n / _old(other) for other in others if n % _old(other))
        if setting.divides:
            yield n
    if value > _EVERYDAY or (setting.is_position and setting.divides):
        yield from (n, n - 1, n + 1, n * n)
        if setting.is_position:
            yield from (n / 2, (n - 1) / 2)


def _old(size: Factor) -> int:
    assert isinstance(size.old, int)
    return size.old


def _is_near(a: float, b: float) -> bool:
    return isclose(a, b, rel_tol=1e-5) or (b % 1 != 0 and isclose(a, b, rel_tol=5e-4))  # float16
