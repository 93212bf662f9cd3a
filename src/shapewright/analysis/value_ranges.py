"""The least and greatest value that a condition leaves to one integer, which may be negative."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from shapewright.algebra import (
    Condition,
    Facts,
    Size,
    Symbol,
    all_of,
    any_of,
    maximum,
    minimum,
    negate,
    symbols_of,
)
from shapewright.algebra.conditions import Compare, Junction, compare
from shapewright.algebra.piecewise import Choice
from shapewright.algebra.polynomial import atoms_of, split_by

_MOST_CHOICES = 4  # each doubles the number of cases


class ValueRange(NamedTuple):
    """The values that an integer may have.

    Each end is a formula of the input sizes, or None if there is none.
    """

    low: Size | None = None
    high: Size | None = None


ANY = ValueRange()


def intersection(ranges: Iterable[ValueRange], facts: Facts) -> ValueRange:
    lows, highs = (
        [end for end in ends if end is not None] for ends in zip(ANY, *ranges, strict=True)
    )
    return ValueRange(
        facts.simplify(maximum(*lows)) if lows else None,
        facts.simplify(minimum(*highs)) if highs else None,
    )


def hull(ranges: Iterable[ValueRange], facts: Facts) -> ValueRange:
    """One range that holds them all."""
    kept = [
        r for r in ranges if r.low is None or r.high is None or not facts.proves(r.low > r.high)
    ]
    if not kept:
        return ANY
    lows, highs = zip(*kept, strict=True)
    return ValueRange(
        None if None in lows else facts.simplify(minimum(*lows)),
        None if None in highs else facts.simplify(maximum(*highs)),
    )


def range_of(value: Symbol, condition: Condition, facts: Facts, choices: int = 0) -> ValueRange:
    """It holds every value that meets the condition, and may hold more."""
    if isinstance(condition, bool) or value not in condition.symbols:
        return ANY
    if isinstance(condition, Junction):
        join = intersection if condition.word == "and" else hull
        return join((range_of(value, part, facts, choices) for part in condition.parts), facts)
    assert isinstance(condition, Compare)
    for atom in atoms_of(condition.size) if choices < _MOST_CHOICES else ():
        if isinstance(atom, Choice) and value in atom.symbols:
            slope, rest = split_by(condition.size, atom)
            then, otherwise = (compare(condition.relation, slope * o + rest) for o in atom.options)
            cases = any_of(all_of(atom.condition, then), all_of(negate(atom.condition), otherwise))
            return range_of(value, cases, facts, choices + 1)
    slope, rest = split_by(condition.size, value)
    is_linear = isinstance(slope, int) and all(found.is_input for found in symbols_of(rest))
    if not is_linear or slope == 0 or condition.relation == "!=":
        return ANY
    assert isinstance(slope, int)
    end = -(rest // slope) if slope > 0 else rest // -slope
    if condition.relation == "==":
        return ValueRange(end, end)
    return ValueRange(end, None) if slope > 0 else ValueRange(None, end)
