"""Operators that run subgraphs. A subgraph reads nothing but its own inputs."""

from __future__ import annotations

from collections.abc import Sequence

from shapewright.algebra import Condition, negate
from shapewright.engine.loops import loop
from shapewright.engine.regions import branch, call
from shapewright.engine.unrolled_loops import Trip
from shapewright.formats.tensorflow.ops.control_flow import case
from shapewright.formats.tflite.ops import op
from shapewright.graph.nodes import Graph
from shapewright.graph.records import SKIPPED
from shapewright.graph.scope import current, require, same
from shapewright.graph.tensor import UNKNOWN, Tensor
from shapewright.rules.arithmetic import truth


def _holds(flag: Tensor) -> Condition:
    if flag.dims is not None:
        same(flag.size, 1, "has {} conditions where it needs {}")
    return truth(flag.scalar())


def _all_prepared(outputs: Sequence[Tensor]) -> Sequence[Tensor]:
    """LiteRT prepares every side, as far as its shapes are static, whichever is to run."""
    scope = current()
    region = scope.frame.regions[scope.node]
    sides = zip(region.frames, region.conditions, strict=True)
    if any(side.scope.requirements for side, is_taken in sides if is_taken is not True):
        scope.remark(SKIPPED, "LiteRT may also refuse sizes that break a side that is not taken")
    return outputs


@op("IF")
def if_else(
    condition: Tensor, *arguments: Tensor, then: Graph, otherwise: Graph
) -> Sequence[Tensor]:
    holds = _holds(condition)
    sides = [("then", holds, then), ("else", negate(holds), otherwise)]
    return _all_prepared(branch(sides, arguments))


@op("STABLEHLO_CASE")
def switch(index: Tensor, *arguments: Tensor, branch: tuple[Graph, ...]) -> Sequence[Tensor]:
    require(bool(branch), "has no branches")
    return _all_prepared(case(index, *arguments, branches=branch))


@op("WHILE")
def while_loop(*state: Tensor, cond: Graph, body: Graph) -> Sequence[Tensor]:
    def goes_on(trip: Trip) -> Condition:
        return _holds(next(iter(trip.run("cond", cond, trip.state)), UNKNOWN))

    count = len(body.outputs)
    require(count == len(state), "has a body with {} outputs for {} inputs", count, len(state))
    return loop(state, goes_on, lambda trip: trip.run("body", body, trip.state)).state


@op("CALL_ONCE")
def initialize(*, init: Graph) -> list[Tensor]:
    return call(init, ())


@op("STABLEHLO_COMPOSITE")
def composite(*arguments: Tensor, decomposition: Graph) -> list[Tensor]:
    return call(decomposition, arguments)
