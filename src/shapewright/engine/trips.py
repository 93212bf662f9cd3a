"""Counts a loop's trips from the condition under which it goes on."""

from __future__ import annotations

from collections.abc import Callable

from shapewright.algebra import (
    Cond,
    Condition,
    Facts,
    Size,
    Symbol,
    all_of,
    substitute_in,
    symbols_of,
)
from shapewright.algebra.conditions import Compare, parts_of
from shapewright.algebra.division import Floor
from shapewright.algebra.polynomial import atoms_of, split_by
from shapewright.graph.scope import choose, current, larger, proves, smaller, unknown

_NO_LIMIT = 1 << 62  # exporters write the largest integer for a loop without a limit


def count_trips(
    starts: Condition, goes_on: Condition, trip: Symbol, is_inner: Callable[[Symbol], bool]
) -> Size:
    """`starts` is the condition before the first trip, and `goes_on` that before trip `trip`."""
    later = current().facts.reduce(substitute_in(goes_on, {trip: trip + 1}))
    limits: list[Size] = []  # on the trips after the first
    guards: list[Condition] = [] if isinstance(later, Cond) else [later]
    is_exact = not any(map(is_inner, symbols_of(starts)))
    for part in parts_of(later, "and") if isinstance(later, Cond) else ():
        if not any(map(is_inner, part.symbols)):
            guards.append(part)
        elif (limit := _limit(part, trip, is_inner)) is None:
            is_exact = False
        elif not proves(limit >= _NO_LIMIT):
            limits.append(limit)
    guard = all_of(*guards)
    most = 1 if guard is False else 1 + smaller(*limits) if limits else None
    if most is not None:
        if guard is True and current().facts.reduce(most >= 1) is current().facts.reduce(starts):
            most = larger(most, 0)
        elif is_exact:
            most = choose(starts, choose(guard, larger(most, 1), 1), 0)
        else:
            most = larger(most, 1)
    if most is None or not is_exact:
        return unknown("the data decides when the loop stops", int(proves(starts)), most)
    return most


def without_floors(condition: Condition, facts: Facts) -> Condition:
    """The same, in the form from which most can be proven: `5*trip < n` for `trip < (n + 4)//5`."""
    left = facts.reduce(condition)
    if not isinstance(left, Cond):
        return left
    return all_of(*(_multiplied_out(part, facts) for part in parts_of(left, "and")))


def _multiplied_out(part: Cond, facts: Facts) -> Condition:
    if isinstance(part, Compare) and part.relation == ">=":
        for atom in atoms_of(part.size):
            slope, rest = split_by(part.size, atom)
            if isinstance(atom, Floor) and slope in (1, -1) and facts.proves(atom.divisor >= 1):
                if slope == 1:
                    return atom.dividend + atom.divisor * rest >= 0
                return atom.dividend < atom.divisor * (rest + 1)
    return part


def _limit(part: Cond, trip: Symbol, is_inner: Callable[[Symbol], bool]) -> Size | None:
    """The first value of `trip` at which the part fails; below 1 if it fails at once."""
    if not isinstance(part, Compare):
        return None
    slope, rest = split_by(part.size, trip)
    if any(map(is_inner, symbols_of(slope, rest))):
        return None
    if part.relation == ">=" and proves(slope <= -1):
        return rest // -slope + 1
    if part.relation == "!=" and slope in (1, -1):
        root = -slope * rest
        return root if proves(root >= 0) else None
    return None
