"""Solves a loop to a fixed point, for the rules of nodes that hold one."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple, TypeVar

from shapewright.algebra import (
    Cond,
    Condition,
    Size,
    Symbol,
    substitute_in,
    symbols_of,
)
from shapewright.algebra.conditions import Compare, parts_of
from shapewright.algebra.evaluation import weaken
from shapewright.algebra.polynomial import split_by
from shapewright.engine.carried import Carried, Memory, Slot, slots_of
from shapewright.engine.frame import Frame, Region
from shapewright.engine.joining import lift_requirements
from shapewright.engine.regions import enter
from shapewright.engine.trips import count_trips
from shapewright.graph.nodes import Graph
from shapewright.graph.records import SKIPPED, Origin, Requirement
from shapewright.graph.scope import CURRENT, Scope, current, fail, unknown
from shapewright.graph.tensor import Tensor

_T = TypeVar("_T")
COUNTS_TRIPS = "it counts the trips before this one"


class Trip:
    """One trip of a loop, any of them."""

    def __init__(self, index: Size, state: Sequence[Tensor]) -> None:
        self.index = index  # the number of trips before this one
        self.state = state
        self.frames: list[Frame] = []
        self.carried: list[str] = []  # the first graph's names for the state
        self.is_dead = False

    def run(self, label: str, graph: Graph, arguments: Sequence[Tensor | None]) -> list[Tensor]:
        if not self.frames:
            state = set(map(id, self.state))
            pairs = zip(graph.inputs, arguments, strict=False)
            self.carried = [name for name, x in pairs if id(x) in state]
        self.frames.append(enter(graph, arguments, current(), label, self.is_dead))
        return self.frames[-1].results


class Solved(NamedTuple):
    state: Sequence[Tensor]
    trips: Size
    # What each trip gives besides the state, with None for a size that may differ between trips.
    yields: Sequence[tuple[str | None, tuple[Size | None, ...] | None]]


def loop(
    initial: Sequence[Tensor],
    test: Callable[[Trip], Condition],
    step: Callable[[Trip], Sequence[Tensor]],
) -> Solved:
    """While `test` holds, `step` gives the next state, and then whatever else it yields."""
    return _Solver(current(), initial).solve(test, step)


def _within(scope: Scope, action: Callable[[Trip], _T], trip: Trip) -> _T:
    token = CURRENT.set(scope)
    try:
        return action(trip)
    finally:
        CURRENT.reset(token)


class _Solver:
    def __init__(self, outer: Scope, initial: Sequence[Tensor]) -> None:
        self.outer, self.initial = outer, initial
        self.path = outer.path_to("loop")
        self.is_inner = partial(outer.ledger.arose_under, self.path)
        self.index = self._unknown("trip", COUNTS_TRIPS, (), 0, None)
        memories = outer.ledger.state.setdefault(self.path, [Memory() for _ in initial])
        self.carried = [Carried(*pair, self.index) for pair in zip(initial, memories, strict=True)]

    def _unknown(
        self, stem: str, reason: str, key: object, low: Size | None, high: Size | None
    ) -> Symbol:
        origin = Origin(self.path, self.outer.site, reason)
        return self.outer.ledger.unknown((self.path, key), stem, origin, (low, high))

    def _changing(self, at: int, slot: Slot, low: Size | None, high: Size | None) -> Size:
        return self._unknown("carried", "it changes from trip to trip", (at, slot), low, high)

    def solve(
        self, test: Callable[[Trip], Condition], step: Callable[[Trip], Sequence[Tensor]]
    ) -> Solved:
        changed = True
        while changed:
            state = [
                c.at(self.index, partial(self._changing, at)) for at, c in enumerate(self.carried)
            ]
            trip = Trip(self.index, state)
            head = self.outer.child("loop")
            goes_on = head.facts.reduce(_within(head, test, trip))
            body = head.child("body", goes_on)
            body.prefix, trip.is_dead = self.outer.prefix, goes_on is False
            results = _within(body, step, trip)
            if len(results) < len(state):
                fail("has a body that gives too few outputs")
            # Every law is right at the first trip, so there a failure is no fault of a guess.
            is_stuck = trip.is_dead or body.failed or head.failed
            steps = () if is_stuck else zip(self.carried, state, results, strict=False)
            revised = [c.revise(old, new, body.facts, self.is_inner) for c, old, new in steps]
            changed = any(revised)
        first = self._first_trip(state)
        starts = self.outer.facts.reduce(substitute_in(goes_on, first))
        trips = 0 if is_stuck else count_trips(starts, goes_on, self.index, self.is_inner)
        region = Region("loop", trip.frames, [goes_on], trips, trip.carried)
        self.outer.frame.regions[self.outer.node] = region
        self._lift(head, True, first, None)
        if not trip.is_dead:
            self._lift(body, trips >= 1 if not is_stuck else self._surely(starts), first, trips)
        final = self.initial if is_stuck else [c.at(trips, _after_loop) for c in self.carried]
        return Solved(final, trips, [self._yielded(x) for x in results[len(state) :]])

    def _surely(self, condition: Condition) -> Condition:
        return False if any(map(self.is_inner, symbols_of(condition))) else condition

    def _first_trip(self, state: Sequence[Tensor]) -> dict[Symbol, Size]:
        """What the loop's own unknowns are on the first trip."""
        first: dict[Symbol, Size] = {}
        for tensor, start in zip(state, self.initial, strict=True):
            starts = slots_of(start)
            for slot, size in slots_of(tensor).items():
                if isinstance(size, Symbol) and self.is_inner(size):
                    first[size] = starts[slot]
        return first | {self.index: 0}

    def _lift(
        self, inner: Scope, runs: Condition, first: dict[Symbol, Size], trips: Size | None
    ) -> None:
        """What a trip requires must hold on the first one and on the last."""

        def instances(requirement: Requirement) -> list[Condition]:
            condition = requirement.condition
            if any(map(self.is_inner, symbols_of(condition))) and not _is_monotone(
                condition, self.index
            ):
                self.outer.remark(SKIPPED, f"{requirement.site.name} is not proven on every trip")
            ends = [first] if trips is None else [first, {self.index: trips - 1}]
            return [weaken(substitute_in(condition, end), self.is_inner) for end in ends]

        self.outer.remarks += inner.remarks
        lift_requirements(self.outer, inner, runs, instances)

    def _yielded(self, tensor: Tensor) -> tuple[str | None, tuple[Size | None, ...] | None]:
        if tensor.dims is None:
            return tensor.dtype, None
        dims = (None if any(map(self.is_inner, symbols_of(n))) else n for n in tensor.dims)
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
