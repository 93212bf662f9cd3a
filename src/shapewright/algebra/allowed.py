"""The values that several conditions leave to one size, and the plainest way to say so."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import groupby, islice, takewhile
from math import lcm

from shapewright.algebra.conditions import (
    Compare,
    Cond,
    Condition,
    Junction,
    all_of,
    any_of,
    equal,
    junction,
    negate,
    parts_of,
)
from shapewright.algebra.evaluation import evaluate
from shapewright.algebra.facts import Facts
from shapewright.algebra.periodic import SizeSet, sizes_between, solve
from shapewright.algebra.polynomial import Size, Symbol, split_affine

_SOLVE_LIMIT = 20_000
_LONGEST_PERIOD = 200_000  # of all the conditions on a size together
_MOST_RUNS = 12  # more would read no better than the conditions that they came from
_FEW = 256  # members that are looked through for runs


class Allowed:
    """The members of `pattern` from `low` to `high`."""

    def __init__(self, size: Symbol, low: int = 0) -> None:
        self.size, self.floor = size, low
        self.low = low
        self.high: int | None = None
        self.pattern = sizes_between(0, None)

    def narrow(self, condition: Cond) -> str | None:
        """Takes in a condition on the size. Gives what it changed: "low", "high", "pattern" or "".

        None if the condition cannot be solved.
        """
        if isinstance(condition, Compare) and condition.relation != "!=":
            scale, core, offset = split_affine(condition.size)
            if core is self.size:
                end, is_point = -offset * scale, condition.relation == "=="
                return self._bound(end if scale > 0 else 0, end if is_point or scale < 0 else None)
        found = solve(condition, _SOLVE_LIMIT)
        if found is None or lcm(found.period, self.pattern.period) > _LONGEST_PERIOD:
            return None
        runs = runs_in(n for n in found.members_below(found.start + 1) if n >= self.floor)
        if found.period == 1 and len(runs) == 1:
            return self._bound(runs[0][0], runs[0][1] if found.is_finite else None)
        before, self.pattern = self.pattern, self.pattern.intersect(found).simplest()
        return "" if before == self.pattern else "pattern"

    def _bound(self, low: int, high: int | None) -> str:
        changed = "low" if low > self.low else ""
        self.low = max(low, self.low)
        if high is not None and (self.high is None or high < self.high):
            self.high, changed = high, "high"
        return changed

    @property
    def end(self) -> int | None:
        """No member is above it."""
        ends = (self.high, self.pattern.start - 1 if self.pattern.is_finite else None)
        return min((end for end in ends if end is not None), default=None)

    def upward(self, start: int = 0) -> Iterator[int]:
        first, end = max(start, self.low), self.end
        return takewhile(lambda size: end is None or size <= end, self.pattern.members_from(first))

    def downward(self, start: int) -> Iterator[int]:
        first = start if self.end is None else min(start, self.end)
        return filter(self.pattern.has, range(first, self.low - 1, -1))

    def described(self) -> dict[str, Condition] | None:
        """At most a condition each for "pattern", "low" and "high". None if no plain one exists."""
        size, first = self.size, [*islice(self.upward(), _FEW + 1)]
        if not first:
            return {"pattern": False}
        runs = runs_in(first)
        is_listed = len(first) <= _FEW and (len(runs) <= 2 or self.pattern.is_finite)
        if len(first) == 1 or (is_listed and 1 < len(runs) <= _MOST_RUNS):
            return {"pattern": any_of(*(_between(size, *run, self.floor) for run in runs))}
        if is_listed and len(runs) == 1:
            ends = {"low": first[0] <= self.floor or size >= first[0], "high": size <= first[-1]}
            return {part: condition for part, condition in ends.items() if condition is not True}
        cycle = _Cycle(self.pattern)
        # From `steady` on, the members are just those of the cycle.
        early = range(self.floor, max(self.pattern.start, self.floor))
        steady = 1 + max((n for n in early if self.pattern.has(n) != cycle.has(n)), default=-1)
        odd = runs_in(n for n in self.pattern.members_below(steady) if n >= self.low)
        regular = cycle.described(size)
        if regular is None or len(odd) > _MOST_RUNS:
            return None
        start = next(self.upward(max(steady, self.low)), None)
        gap = range(odd[-1][1] + 1 if odd else self.floor, start or 0)
        skipped = [n for n in range(self.floor, steady) if cycle.has(n) and not self.pattern.has(n)]
        needs_start = skipped or any(map(cycle.has, gap[: 2 * self.pattern.period]))
        starts = start is not None and (not needs_start or size >= start)
        found: dict[str, Condition] = {"pattern": regular, "low": starts}
        if odd:
            later = all_of(regular, starts)
            below = range(max(self.floor, first[0] - self.pattern.period), first[0])
            needs_low = any(evaluate(later, {size.name: n}) for n in below) or (
                odd[0][0] < odd[0][1] and first[0] > self.floor
            )
            listed = (_between(size, *run, first[0] if needs_low else self.floor) for run in odd)
            found = {"pattern": any_of(*listed, later), "low": not needs_low or size >= first[0]}
        if self.high is not None and not self.pattern.is_finite:
            found["high"] = size <= next(self.downward(self.high))
        return {part: condition for part, condition in found.items() if condition is not True}


class _Cycle:
    """The remainders that a set has in the end."""

    def __init__(self, pattern: SizeSet) -> None:
        self.period = pattern.period
        self._pattern, self._shift = pattern, pattern.start * pattern.period

    def has(self, size: int) -> bool:
        return self._pattern.has(size + self._shift)

    def described(self, size: Symbol) -> Condition | None:
        runs = runs_in(filter(self.has, range(self.period)))
        gaps = [n for n in range(self.period) if not self.has(n)]
        if len(gaps) == 1 < self.period - 1:
            return negate(equal(size % self.period, gaps[0]))
        bands = (_between(size % self.period, *run, 0, self.period - 1) for run in runs)
        return any_of(*bands) if len(runs) <= _MOST_RUNS else None


def runs_in(members: Iterable[int]) -> list[tuple[int, int]]:
    """The first and last of each stretch of consecutive numbers."""
    groups = ([*group] for _, group in groupby(enumerate(members), lambda p: p[1] - p[0]))
    return [(group[0][1], group[-1][1]) for group in groups]


def _between(size: Size, low: int, high: int, least: int, most: int | None = None) -> Condition:
    if low == high:
        return equal(size, low)
    return all_of(low <= least or size >= low, high == most or size <= high)


def tidied(condition: Condition, facts: Facts) -> Condition:
    """Without the parts that the facts, or its other parts, make needless."""
    condition = facts.reduce(condition)
    if not isinstance(condition, Junction):
        return condition
    word = condition.word
    parts: list[Condition] = [*parts_of(condition, word)]
    for at in reversed(range(len(parts))):
        others = parts[:at] + parts[at + 1 :]
        parts[at] = _under(
            parts[at], facts.given(*(others if word == "and" else map(negate, others))), facts
        )
    return junction(word, parts)


def _under(part: Condition, assumed: Facts, facts: Facts) -> Condition:
    """A part that the others decide is dropped. Otherwise it keeps its own terms."""
    decided = assumed.reduce(part)
    return decided if isinstance(decided, bool) else tidied(part, facts)
