"""Follows a short loop trip by trip, where no law describes what it does."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

from shapewright.algebra import Condition, Size, TooLargeError, symbols_of
from shapewright.engine.frame import Frame
from shapewright.engine.regions import enter
from shapewright.graph.nodes import Graph
from shapewright.graph.records import DEPARTURE, depth_in
from shapewright.graph.scope import FailsError, Scope, UnknowableError, Within, current, same
from shapewright.graph.tensor import Collection, Tensor

_T = TypeVar("_T")
MOST_TRIPS = 64
_MOST_NODES = 20_000  # in all the unrolled loops of a model together
_LABEL = "unrolled"
CHANGES = "gives an output of size {} on one trip and {} on the first"


class Trip:
    """One trip of a loop."""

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

    def within(self, scope: Scope, action: Callable[[Trip], _T]) -> _T:
        with Within(scope):
            return action(self)


class _Spent:
    nodes = 0  # of all loops that were followed trip by trip


class Loop(NamedTuple):
    """While `test` holds, `step` gives the next state, and then whatever else it yields."""

    initial: Sequence[Tensor]
    test: Callable[[Trip], Condition]
    step: Callable[[Trip], Sequence[Tensor]]
    # For yields that are stacked: the sizes of one that must be those of the first trip.
    steady: Callable[[Tensor], Sequence[Size]] | None


class Unrolled(NamedTuple):
    scope: Scope  # with all that the trips require
    state: Sequence[Tensor]
    trips: int
    first_yields: Sequence[Tensor]


def is_unrolling(scope: Scope) -> bool:
    """Whether it lies in one trip of an unrolled loop, and so says nothing of the other trips."""
    return depth_in(scope.path, _LABEL) > 0


def unroll(outer: Scope, loop: Loop) -> Unrolled | None:
    """None if the loop is long, or if the sizes do not settle every trip."""
    whole, environment = outer.child(_LABEL), outer.environment
    # The loop's tensors are shown as they are on any trip, so these must not replace them.
    whole.frame = Frame(Graph((), (), (), {}), whole, outer.frame)
    state, first, spent = loop.initial, None, environment.state.of(_Spent)
    for index in range(MOST_TRIPS + 1):
        if spent.nodes > _MOST_NODES:
            break
        scope, trip, budget = whole.inlined(), Trip(index, state), environment.budget
        scope.path += ((outer.node, index),)
        try:
            goes_on = scope.facts.reduce(trip.within(scope, loop.test))
            results = trip.within(scope, loop.step) if goes_on is True else state
            state, yields = results[: len(state)], results[len(state) :]
            first = yields if first is None else first
            if loop.steady and not scope.failed:
                _require_steady(scope, loop.steady, first, yields)
        except FailsError:
            scope.failed = True
        except (UnknowableError, TooLargeError):
            break
        finally:
            spent.nodes += budget - environment.budget
        if scope.failed:
            return Unrolled(whole, loop.initial, 0, ())
        if not isinstance(goes_on, bool) or _is_open(whole, results):
            break
        if not goes_on:
            return Unrolled(whole, state, index, first or ())
    return None


def _require_steady(
    scope: Scope,
    steady: Callable[[Tensor], Sequence[Size]],
    first: Sequence[Tensor],
    yields: Sequence[Tensor],
) -> None:
    with Within(scope):
        for old, new in zip(first, yields, strict=False):
            for size, wanted in zip(steady(new), steady(old), strict=False):
                same(size, wanted, CHANGES)


def _is_open(scope: Scope, results: Sequence[Tensor]) -> bool:
    """Whether something is not known, for which one unknown a trip would only be clutter."""
    if any(remark.kind != DEPARTURE for remark in scope.remarks):
        return True
    lengths = (x.held.length for x in results if isinstance(x.held, Collection))
    sizes = (size for x in results for size in x.dims or ())
    conditions = (requirement.condition for requirement in scope.requirements)
    symbols = symbols_of(*lengths, *sizes, *conditions)
    return any(scope.environment.arose_under(scope.path, found) for found in symbols)
