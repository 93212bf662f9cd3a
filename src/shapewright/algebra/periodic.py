"""Solves a condition on one size exactly.

Sums, multiples and divisions by numbers repeat with a period from some point on. So one look at
every size up to the end of the first period tells which of all sizes satisfy the condition.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import pairwise
from math import gcd, lcm
from typing import NamedTuple

from shapewright.algebra.conditions import Compare, Cond, Junction
from shapewright.algebra.division import Floor
from shapewright.algebra.evaluation import RELATIONS
from shapewright.algebra.piecewise import Choice, Extreme
from shapewright.algebra.polynomial import Expr, Size, Symbol


class SizeSet(NamedTuple):
    """A set of natural numbers that repeats with `period` from `start` on."""

    bits: int  # bit n says whether n is a member, for n below start + period
    start: int
    period: int

    def has(self, size: int) -> bool:
        if size >= self.start:
            size = self.start + (size - self.start) % self.period
        return size >= 0 and bool(self.bits >> size & 1)

    @property
    def is_finite(self) -> bool:
        return not self.bits >> self.start

    def bits_below(self, end: int) -> int:
        cycle, length = self.bits >> self.start, self.period
        while self.start + length < end:
            cycle, length = cycle | cycle << length, 2 * length
        return (self.bits | cycle << self.start) & ((1 << end) - 1)

    def members_below(self, end: int) -> Iterator[int]:
        digits = bin(self.bits_below(end))[:1:-1]
        return (size for size, digit in enumerate(digits) if digit == "1")

    def members_from(self, size: int) -> Iterator[int]:
        """In order, with no look at the sizes between them."""
        while size < self.start or not self.is_finite:
            skipped = max(size - self.start, 0) // self.period * self.period
            if ahead := self.bits >> size - skipped:
                size += (ahead & -ahead).bit_length()
                yield size - 1
            else:
                size = skipped + self.start + self.period

    def intersect(self, other: SizeSet) -> SizeSet:
        start, period = max(self.start, other.start), lcm(self.period, other.period)
        end = start + period
        return SizeSet(self.bits_below(end) & other.bits_below(end), start, period)

    def complement(self) -> SizeSet:
        return self._replace(bits=~self.bits & ((1 << self.start + self.period) - 1))

    def simplest(self) -> SizeSet:
        """The same set with the shortest period and the earliest start."""
        bits = self.bits_below(self.start + 2 * self.period)
        cycle, window = bits >> self.start, (1 << self.period) - 1
        period = next(
            step
            for step in range(1, self.period + 1)
            if self.period % step == 0 and not (cycle ^ cycle >> step) & window
        )
        start = ((bits ^ bits >> period) & ((1 << self.start) - 1)).bit_length()
        return SizeSet(bits & ((1 << start + period) - 1), start, period)


def sizes_between(low: int, high: int | None) -> SizeSet:
    if high is None:
        return SizeSet(1 << low, low, 1)
    return SizeSet(((1 << high + 1) - 1) >> low << low, high + 1, 1)


class _Trend(NamedTuple):
    """From `start` on, a formula gains `rise` in each `period`. A condition gains nothing."""

    start: int
    period: int
    rise: int = 0


class _UnsolvableError(Exception):
    pass


@lru_cache(4096)
def solve(condition: Cond, limit: int) -> SizeSet | None:
    """The natural numbers that satisfy a condition on one symbol.

    None if it is not periodic, or if telling would take a look at more than `limit` sizes.
    """
    if len(condition.symbols) != 1:
        return None
    try:
        start, period, _ = _trend(condition, limit)
    except _UnsolvableError:
        return None
    holds = _tabulate(condition, range(start + period), {})
    bits = int("".join(["1" if value else "0" for value in reversed(holds)]), 2)
    return SizeSet(bits, start, period).simplest()


@lru_cache(4096)
def eventual_form(size: Expr, limit: int) -> Size | None:
    """A single division that equals a formula of one symbol at all large sizes, if there is one."""
    found, *others = size.symbols
    try:
        start, period, rise = _Trend(0, 0) if others else _trend(size, limit)
    except _UnsolvableError:
        return None
    if rise <= 0:
        return None
    sizes = range(start, start + period + 1)
    values = _tabulate(size, sizes, {})
    scale = gcd(*(b - a for a, b in pairwise(values)))
    # scale*((rise*n + shift)//period) + offset, with the least shift that reaches every value
    rise, offset = rise // scale, values[0] % scale
    steps = [(value - offset) // scale for value in values]
    shift = max(step * period - rise * n for n, step in zip(sizes, steps, strict=True))
    if any((rise * n + shift) // period != s for n, s in zip(sizes, steps, strict=True)):
        return None
    return scale * ((rise * found + shift) // period) + offset


@lru_cache(4096)
def _trend(formula: Size | Cond, limit: int) -> _Trend:
    trend = _find_trend(formula, limit)
    if trend.start + trend.period > limit:
        raise _UnsolvableError
    return trend


def _find_trend(formula: Size | Cond, limit: int) -> _Trend:
    if isinstance(formula, int | Symbol):
        return _Trend(0, 1, isinstance(formula, Symbol))
    if isinstance(formula, Floor):
        if not isinstance(formula.divisor, int):
            raise _UnsolvableError
        start, period, rise = _trend(formula.dividend, limit)
        common = gcd(rise, formula.divisor)
        return _Trend(start, period * formula.divisor // common, rise // common)
    if isinstance(formula, Extreme):
        start, period, rises = _align(formula.options, limit)
        rise = (max if formula.sign > 0 else min)(rises)
        winner = formula.options[rises.index(rise)]
        settled = [_sign_trend(winner - option, limit).start for option in formula.options]
        return _Trend(max(start, *settled), period, rise)
    if isinstance(formula, Choice):
        start, period, (_, *rises) = _align((formula.condition, *formula.options), limit)
        taken = _tabulate(formula.condition, range(start, start + period), {})
        if len(found := {rises[not holds] for holds in taken}) > 1:
            raise _UnsolvableError
        return _Trend(start, period, found.pop())
    if isinstance(formula, Expr):
        terms = [(monomial, factor) for monomial, factor in formula.terms.items() if monomial]
        if any(len(monomial) > 1 for monomial, _ in terms):
            raise _UnsolvableError
        start, period, rises = _align([monomial[0] for monomial, _ in terms], limit)
        return _Trend(start, period, sum(t[1] * r for t, r in zip(terms, rises, strict=True)))
    if isinstance(formula, Compare):
        return _sign_trend(formula.size, limit)
    assert isinstance(formula, Junction)
    return _Trend(*_align(formula.parts, limit)[:2])


def _align(formulas: Sequence[Size | Cond], limit: int) -> tuple[int, int, list[int]]:
    trends = [_trend(formula, limit) for formula in formulas]
    start, period = max(t.start for t in trends), lcm(*(t.period for t in trends))
    if start + period > limit:
        raise _UnsolvableError
    return start, period, [trend.rise * (period // trend.period) for trend in trends]


def _sign_trend(size: Size, limit: int) -> _Trend:
    start, period, rise = trend = _trend(size, limit)
    if rise == 0:
        return trend
    values = _tabulate(size, range(start, start + period), {})
    behind = -min(values) if rise > 0 else max(values)
    return _Trend(start + period * max(0, behind // abs(rise) + 1), 1)


def _tabulate(
    formula: Size | Cond, sizes: range, done: dict[object, Sequence[int]]
) -> Sequence[int]:
    """The formula's value at each size; a column at a time is many times faster than a row."""
    if isinstance(formula, int):
        return [formula] * len(sizes)
    if isinstance(formula, Symbol):
        return sizes
    if formula not in done:
        done[formula] = _column(formula, sizes, done)
    return done[formula]


def _column(formula: Expr | Cond, sizes: range, done: dict[object, Sequence[int]]) -> list[int]:
    def rows(parts: Sequence[Size | Cond]) -> Iterator[tuple[int, ...]]:
        return zip(*(_tabulate(part, sizes, done) for part in parts), strict=True)

    if isinstance(formula, Floor):
        return [a // b for a, b in rows((formula.dividend, formula.divisor))]
    if isinstance(formula, Extreme):
        return list(map(max if formula.sign > 0 else min, rows(formula.options)))
    if isinstance(formula, Choice):
        return [a if holds else b for holds, a, b in rows((formula.condition, *formula.options))]
    if isinstance(formula, Expr):
        column = [formula.terms.get((), 0)] * len(sizes)
        for monomial, factor in formula.terms.items():
            if monomial:
                values = _tabulate(monomial[0], sizes, done)
                column = [a + factor * b for a, b in zip(column, values, strict=True)]
        return column
    if isinstance(formula, Compare):
        return list(map(RELATIONS[formula.relation], _tabulate(formula.size, sizes, done)))
    assert isinstance(formula, Junction)
    return list(map(all if formula.word == "and" else any, rows(formula.parts)))
