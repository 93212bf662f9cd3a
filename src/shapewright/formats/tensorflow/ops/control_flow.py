"""Function calls, If, Case and While, and what is left of Switch and Merge outside the regions."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce

from shapewright.algebra import Condition, all_of, equal, negate
from shapewright.engine.joins import Joiner
from shapewright.engine.loops import loop
from shapewright.engine.regions import branch, call
from shapewright.engine.unrolled_loops import Trip
from shapewright.formats.tensorflow.ops import op
from shapewright.graph.nodes import Graph
from shapewright.graph.scope import current, unknown
from shapewright.graph.tensor import UNKNOWN, Tensor, scalar
from shapewright.rules.arithmetic import convert, flag, truth
from shapewright.rules.elementwise import compute
from shapewright.rules.generating import integer_range


def nothing(*inputs: Tensor) -> list[Tensor]:
    return []


def passed_on(x: Tensor | None = None) -> Tensor:
    return x or UNKNOWN


@op("PartitionedCall", "StatefulPartitionedCall")
def function_call(*arguments: Tensor, f: Graph) -> list[Tensor]:
    return call(f, arguments)


@op("ToBool")
def to_bool(x: Tensor) -> Tensor:
    """A scalar is true if it is not 0, and any other tensor if it is not empty."""
    if x.dims == () and x.dtype == "bool":
        return x
    if x.dims:
        return scalar(flag(x.size >= 1), "bool")
    value = x.uniform if x.dims == () and x.dtype else None
    return scalar(compute(lambda dtype, v: convert(dtype, "bool", v), x.dtype or "", value), "bool")


def _holds(x: Tensor) -> Condition:
    return truth(to_bool(x).scalar())


@op("If", "StatelessIf")
def if_else(
    condition: Tensor, *arguments: Tensor, then_branch: Graph, else_branch: Graph
) -> Sequence[Tensor]:
    holds = _holds(condition)
    return branch([("then", holds, then_branch), ("else", negate(holds), else_branch)], arguments)


@op("Case", "StatelessCase")
def case(index: Tensor, *arguments: Tensor, branches: tuple[Graph, ...]) -> Sequence[Tensor]:
    """An index that is out of range takes the last branch."""
    chosen = index.scalar()
    tests = [equal(chosen, at) for at in range(len(branches) - 1)]
    arms = zip([*tests, all_of(*map(negate, tests))], branches, strict=True)
    return branch([(f"case{at}", *arm) for at, arm in enumerate(arms)], arguments)


@op("While", "StatelessWhile")
def while_loop(*state: Tensor, cond: Graph, body: Graph) -> Sequence[Tensor]:
    return loop(
        state, lambda trip: _goes_on(trip, cond), lambda trip: trip.run("body", body, trip.state)
    ).state


def frame(*state: Tensor, cond: Graph, body: Graph) -> Sequence[Tensor]:
    """A TensorFlow 1 loop, whose body reads what the part before the test has made."""
    return loop(
        state, lambda trip: _goes_on(trip, cond), lambda trip: trip.run("body", body, ())
    ).state


def _goes_on(trip: Trip, cond: Graph) -> Condition:
    return _holds(next(iter(trip.run("cond", cond, trip.state)), UNKNOWN))


@op("For")
def for_loop(
    start: Tensor, limit: Tensor, step: Tensor, *state: Tensor, body: Graph
) -> Sequence[Tensor]:
    first, stride = start.scalar(), step.scalar()
    count = integer_range("int32", first, limit.scalar(), stride).size

    def run(trip: Trip) -> list[Tensor]:
        return trip.run("body", body, [scalar(first + stride * trip.index, "int32"), *trip.state])

    return loop(state, lambda trip: trip.index < count, run).state


@op("Merge", "RefMerge")
def merge(*inputs: Tensor | None) -> list[Tensor]:
    """One that ends no branch gives any of its inputs."""
    scope = current()

    def either(a: Tensor, b: Tensor) -> Tensor:
        if a == b:
            return a
        picked = unknown("it says which input is live", 0, 1) >= 1
        assert not isinstance(picked, bool)
        return Joiner(scope, picked, scope.facts, scope.facts).tensor(a, b)

    return [
        reduce(either, dict.fromkeys(x or UNKNOWN for x in inputs), inputs[0] or UNKNOWN),
        scalar(None, "int32"),
    ]


@op("RefSelect")
def select_reference(index: Tensor, *inputs: Tensor) -> Tensor:
    return merge(*inputs)[0]
