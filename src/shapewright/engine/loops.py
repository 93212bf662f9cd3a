"""Solves a loop to a fixed point, for the rules of nodes that hold one."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from shapewright.algebra import (
    Cond,
    Condition,
    Size,
    Symbol,
    equal,
    implies,
    substitute,
    substitute_in,
    symbols_of,
)
from shapewright.algebra.conditions import Compare, parts_of
from shapewright.algebra.evaluation import weaken
from shapewright.algebra.polynomial import split_by
from shapewright.engine.carried import Carried, Evidence, Memories, Memory, Slot, slots_of
from shapewright.engine.frame import Region
from shapewright.engine.joins import lift_requirements
from shapewright.engine.trips import count_trips, without_floors
from shapewright.engine.unrolled_loops import (
    CHANGES,
    MOST_TRIPS,
    Loop,
    Trip,
    Unrolled,
    is_unrolling,
    unroll,
)
from shapewright.graph.records import LOOP, SKIPPED, Origin, Requirement
from shapewright.graph.scope import Scope, current, fail, unknown
from shapewright.graph.tensor import Tensor

COUNTS_TRIPS = "it counts the trips before this one"


class Solved(NamedTuple):
    state: Sequence[Tensor]
    trips: Size
    # What each trip gives besides the state, with None for a size that may differ between trips.
    # With `steady`, what the first trip gives.
    yields: Sequence[tuple[str | None, tuple[Size | None, ...] | None]]


def loop(
    initial: Sequence[Tensor],
    test: Callable[[Trip], Condition],
    step: Callable[[Trip], Sequence[Tensor]],
    steady: Callable[[Tensor], Sequence[Size]] | None = None,
) -> Solved:
    """Solves a loop; `Loop` says what the arguments are."""
    outer, given = current(), Loop(initial, test, step, steady)
    if not is_unrolling(outer):
        return _Solver(outer, given).solve()
    unrolled = unroll(outer, given)
    if unrolled is None or not unrolled.trips:
        return _Solver(outer, given).solve()
    return _adopted(outer, unrolled)


def _adopted(outer: Scope, unrolled: Unrolled) -> Solved:
    outer.remarks += unrolled.scope.remarks
    lift_requirements(outer, unrolled.scope, True, lambda requirement: (requirement.condition,))
    return Solved(
        unrolled.state, unrolled.trips, [(y.dtype, y.dims) for y in unrolled.first_yields]
    )


class _Solver:
    def __init__(self, outer: Scope, loop: Loop) -> None:
        self.outer, self.loop, self.initial = outer, loop, loop.initial
        self.path = outer.path_to(LOOP)
        self.is_inner = partial(outer.environment.arose_under, self.path)
        self.index = self._unknown("trip", COUNTS_TRIPS, (), 0, None)
        memories = outer.environment.state.of(Memories).setdefault(
            self.path, [Memory() for _ in self.initial]
        )
        pairs = zip(self.initial, memories, strict=True)
        self.carried = [Carried(*pair, self.index) for pair in pairs]

    def _unknown(
        self, stem: str, reason: str, key: object, low: Size | None, high: Size | None
    ) -> Symbol:
        origin = Origin(self.path, self.outer.site, reason)
        return self.outer.environment.unknown((self.path, key), stem, origin, (low, high))

    def _changing(self, at: int, slot: Slot, low: Size | None, high: Size | None) -> Size:
        return self._unknown("carried", "it changes from trip to trip", (at, slot), low, high)

    def solve(self) -> Solved:
        changed = True
        while changed:
            state = [
                c.at(self.index, partial(self._changing, at)) for at, c in enumerate(self.carried)
            ]
            trip = Trip(self.index, state)
            head = self.outer.child(LOOP)
            goes_on = head.facts.reduce(trip.within(head, self.loop.test))
            body = head.child("body", without_floors(goes_on, head.facts), goes_on)
            body.prefix, trip.is_dead = self.outer.prefix, goes_on is False
            results = trip.within(body, self.loop.step)
            if len(results) < len(state):
                fail("has a body that gives too few outputs")
            # Every law is right at the first trip, so there a failure is no fault of a guess.
            is_stuck = trip.is_dead or body.failed or head.failed
            steps = () if is_stuck else zip(self.carried, state, results, strict=False)
            evidence = Evidence(body.facts, self._at_next_trip(goes_on), self.is_inner)
            revised = [c.revise(old, new, evidence) for c, old, new in steps]
            changed = any(revised)
        first, yields = self._first_trip(state), results[len(state) :]
        starts = self.outer.facts.reduce(substitute_in(goes_on, first))
        trips = 0 if is_stuck else count_trips(starts, goes_on, self.index, self.is_inner)
        if not is_stuck:
            self._require_steady(body, yields, first)
        undecided = self._unproven(head, None) + (
            [] if trip.is_dead else self._unproven(body, trips)
        )
        unrolled = None if is_stuck else self._unrolled(trips, undecided)
        trips = unrolled.trips if unrolled and unrolled.trips else trips
        region = Region("loop", trip.frames, [goes_on], trips, trip.carried)
        self.outer.frame.regions[self.outer.node] = region
        yielded = [self._yielded(y, first) for y in yields]
        if unrolled:
            solved = _adopted(self.outer, unrolled)
            return solved._replace(
                yields=solved.yields if solved.trips and self.loop.steady else yielded
            )
        for name in dict.fromkeys(undecided):
            self.outer.remark(SKIPPED, f"{name} is not proven on every trip")
        self._lift(head, True, first, None)
        if not trip.is_dead:
            self._lift(body, trips >= 1 if not is_stuck else self._surely(starts), first, trips)
        final = self.initial if is_stuck else [c.at(trips, _after_loop) for c in self.carried]
        return Solved(final, trips, yielded)

    def _at_next_trip(self, goes_on: Condition) -> Condition:
        later = substitute_in(goes_on, {self.index: self.index + 1})
        return without_floors(later, self.outer.facts)

    def _unrolled(self, trips: Size, undecided: Sequence[str]) -> Unrolled | None:
        """The loop trip by trip, if the laws leave something open and it may be short."""
        is_counted = all(found.is_input for found in symbols_of(trips))
        if is_counted and not undecided and all(c.is_exact for c in self.carried):
            return None
        if is_unrolling(self.outer) or (isinstance(trips, int) and trips > MOST_TRIPS):
            return None
        return unroll(self.outer, self.loop)

    def _require_steady(
        self, body: Scope, yields: Sequence[Tensor], first: dict[Symbol, Size]
    ) -> None:
        for y in yields if self.loop.steady else ():
            for size in self.loop.steady(y) if self.loop.steady and y.dims is not None else ():
                if not any(map(self.is_inner, symbols_of(size))):
                    continue
                wanted = substitute(size, first)
                if any(map(self.is_inner, symbols_of(wanted))):
                    body.remark(SKIPPED, "the data decides whether its outputs keep their size")
                else:
                    fits = body.facts.reduce(equal(size, wanted))
                    body.requirements.append(
                        Requirement(fits, self.outer.site, CHANGES, (size, wanted))
                    )

    def _surely(self, condition: Condition) -> Condition:
        return False if any(map(self.is_inner, symbols_of(condition))) else condition

    def _first_trip(self, state: Sequence[Tensor]) -> dict[Symbol, Size]:
        """What the loop's own unknowns are on the first trip."""
        first: dict[Symbol, Size] = {}
        for tensor, start in zip(state, self.initial, strict=True):
            starts = slots_of(start)
            for slot, size in slots_of(tensor).items():
                if isinstance(size, Symbol) and self.is_inner(size) and slot in starts:
                    first[size] = starts[slot]
        return first | {self.index: 0}

    def _between(self, condition: Condition, trips: Size) -> Condition:
        """What is left of a condition on the trips after the first and before the last."""
        is_not_last = without_floors(self.index <= trips - 2, self.outer.facts)
        return self.outer.facts.given(self.index >= 1, is_not_last).reduce(condition)

    def _follows_from_ends(self, condition: Condition) -> bool:
        """Whether it holds between two trips on which it does."""
        is_fixed = not any(map(self.is_inner, symbols_of(condition)))
        return is_fixed or _is_monotone(condition, self.index)

    def _unproven(self, inner: Scope, trips: Size | None) -> list[str]:
        """The nodes with a requirement that `_lift` cannot state for every trip."""

        def is_stated(condition: Condition) -> bool:
            if self._follows_from_ends(condition):
                return True
            if trips is None or any(map(self.is_inner, symbols_of(condition) - {self.index})):
                return False
            if self.outer.facts.proves(trips <= 2):
                return True
            return self._follows_from_ends(self._between(condition, trips))

        return [r.site.name for r in inner.requirements if not is_stated(r.condition)]

    def _lift(
        self, inner: Scope, runs: Condition, first: dict[Symbol, Size], trips: Size | None
    ) -> None:
        """What a trip requires must hold on the first one, on the last, and on those between."""

        def instances(requirement: Requirement) -> list[Condition]:
            condition = requirement.condition
            found = [substitute_in(condition, first)]
            if trips is not None:
                found.append(substitute_in(condition, {self.index: trips - 1}))
            if trips is not None and not self._follows_from_ends(condition):
                between = self._between(condition, trips)
                ends = (substitute_in(between, {self.index: at}) for at in (1, trips - 2))
                found += [implies(trips >= 3, end) for end in ends]
            return [weaken(each, self.is_inner) for each in found]

        self.outer.remarks += inner.remarks
        lift_requirements(self.outer, inner, runs, instances)

    def _yielded(
        self, tensor: Tensor, first: dict[Symbol, Size]
    ) -> tuple[str | None, tuple[Size | None, ...] | None]:
        if tensor.dims is None:
            return tensor.dtype, None
        sizes = (substitute(n, first) if self.loop.steady else n for n in tensor.dims)
        dims = (None if any(map(self.is_inner, symbols_of(n))) else n for n in sizes)
        return tensor.dtype, tuple(dims)


def _is_monotone(condition: Condition, index: Symbol) -> bool:
    """Whether the trip's index is its only unknown and it holds between two trips where it does."""
    if not isinstance(condition, Cond) or any(not s.is_input for s in condition.symbols - {index}):
        return False
    return all(
        isinstance(part, Compare)
        and part.relation != "!="
        and index not in symbols_of(*split_by(part.size, index))
        for part in parts_of(condition, "and")
    )


def _after_loop(_: Slot, low: Size | None, high: Size | None) -> Size:
    return unknown("the loop changes it in a way that no formula follows", low, high)
