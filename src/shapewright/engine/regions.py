"""Function calls and branches, for the rules of nodes that hold graphs."""

from __future__ import annotations

from collections.abc import Sequence

from shapewright.algebra import Condition, Symbol
from shapewright.algebra.conditions import Compare
from shapewright.engine.frame import Frame, Region
from shapewright.engine.joins import join_cases
from shapewright.engine.walker import walk
from shapewright.graph.nodes import MAX_NESTING, Graph
from shapewright.graph.records import MAX_NESTED_NODES
from shapewright.graph.scope import FlagSide, Scope, UnknowableError, current
from shapewright.graph.tensor import Tensor

_ENTRY_COST = 20  # in nodes


def enter(
    graph: Graph, arguments: Sequence[Tensor | None], scope: Scope, label: str, dead: bool = False
) -> Frame:
    """Infers a nested graph in a scope of its own."""
    holder = scope.node
    frame = Frame(graph, scope, scope.frame, label)
    frame.is_dead |= dead
    scope.environment.budget -= len(graph.nodes) + _ENTRY_COST
    if frame.depth > MAX_NESTING:
        raise UnknowableError(f"its graphs nest more than {MAX_NESTING} deep")
    if (
        scope.environment.budget < 0
        or _expanded(graph, scope.environment.expanded) > MAX_NESTED_NODES
    ):
        raise UnknowableError("its graphs expand to too many nodes")
    if len(arguments) != len(graph.inputs):
        raise UnknowableError(f"gives {len(arguments)} inputs to a graph of {len(graph.inputs)}")
    if not graph.keeps_names:
        scope.prefix += f"{holder.name}/{label}/" if label else f"{holder.name}/"
    frame.update(zip(graph.inputs, arguments, strict=True))  # type: ignore[arg-type]
    walk(frame, graph.nodes)
    scope.node, scope.frame = holder, frame.outer
    if graph.keeps_names:
        scope.frame.update(frame)
    return frame


def _expanded(graph: Graph, known: dict[Graph, int], depth: int = 0) -> int:
    """Its cost with every call written out, so that no time goes into one that cannot end."""
    if graph not in known:
        inner = (each for node in graph.nodes for each in node.call.graphs if depth < MAX_NESTING)
        own = len(graph.nodes) + _ENTRY_COST
        known[graph] = own + sum(_expanded(each, known, depth + 1) for each in inner)
    return known[graph]


def call(graph: Graph, arguments: Sequence[Tensor | None]) -> list[Tensor]:
    """A function always runs, so what it requires and learns is the caller's."""
    outer = current()
    inner = outer.inlined()
    frame = enter(graph, arguments, inner, "")
    outer.frame.regions[outer.node] = Region("call", [frame])
    outer.failed |= inner.failed
    outer.settled = {}
    return frame.results


def branch(
    arms: Sequence[tuple[str, Condition, Graph]], arguments: Sequence[Tensor | None] = ()
) -> Sequence[Tensor]:
    """Each arm has a label, a condition and a graph. Exactly one of the conditions holds."""
    outer = current()
    conditions = [condition for _, condition, _ in arms]
    flag = _free_flag(conditions, outer)
    if flag is None:
        conditions = [outer.facts.reduce(condition) for condition in conditions]
    frames = []
    for (label, _, graph), condition in zip(arms, conditions, strict=True):
        if flag is not None and isinstance(condition, Compare):
            inner: Scope = FlagSide(outer, label, flag, int(condition.relation == "!="))
        else:
            inner = outer.child(label, condition)
        frames.append(enter(graph, arguments, inner, label, dead=condition is False))
    outer.frame.regions[outer.node] = Region("branch", frames, conditions)
    cases = zip(conditions, frames, strict=True)
    return join_cases(outer, [(c, f.scope, f.results) for c, f in cases if c is not False])


def _free_flag(conditions: Sequence[Condition], scope: Scope) -> Symbol | None:
    """The flag of the data that alone picks one of two sides, if it may be either."""
    first = conditions[0]
    if len(conditions) != 2 or not isinstance(first, Compare) or first.relation == ">=":
        return None
    flag = first.size
    if not isinstance(flag, Symbol) or flag.is_input or flag.compute:
        return None
    return flag if (flag.low, flag.high) == (0, 1) and scope.facts.ignores(flag) else None
