"""A node's axis rule: which input axes make each output axis, and on which it works in parallel.

There is no second table of operators for this. The node's shape rule is run again with a symbol
of its own for each chosen axis, and its output formulas then show where each axis went.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from shapewright.algebra import (
    Cond,
    Condition,
    Expr,
    Facts,
    Size,
    Symbol,
    TooLargeError,
    equal,
    symbol,
    symbols_of,
)
from shapewright.algebra.conditions import parts_of
from shapewright.graph.axes import AxisMap
from shapewright.graph.nodes import Node
from shapewright.graph.records import ShapeEnvironment
from shapewright.graph.scope import FailsError, Scope, UnknowableError, Within
from shapewright.graph.tensor import Tensor

AXIS, ELEMENT = "axis", "element"


class Position(NamedTuple):
    """An axis of an operand, or an element of one that holds sizes."""

    operand: int
    kind: str  # AXIS or ELEMENT
    at: int

    def symbol(self, low: int | None = 1) -> Symbol:
        order = (self.operand << 9) + (self.at << 1) + (self.kind == ELEMENT)
        return symbol(f"{self.kind}_{self.operand}_{self.at}", order=order, low=low)


class ParallelAxis(NamedTuple):
    """An axis on which a node works index by index.

    Cut the inputs along it, run the node on each part, and the results join to the whole.
    """

    inputs: dict[int, int]  # the axis of each operand that runs along it
    outputs: dict[int, int]  # and of each output that has it
    stretched: set[int]  # the operands whose size of 1 would serve every index


class Rerun(NamedTuple):
    outputs: Sequence[Tensor]
    required: Sequence[Condition]


class AxisRule:
    """What a node's rule gives when each input axis has a symbol of its own.

    Its formulas are of the symbols in `positions`.
    """

    def __init__(self, found: Rerun, axes: AxisMap, positions: dict[Symbol, Position]) -> None:
        self.outputs, self.required, self.positions = found.outputs, found.required, positions
        self.broadcast, self.parallel, self.keeps_order = (
            axes.broadcast,
            axes.parallel,
            axes.keeps_order,
        )

    @property
    def is_complete(self) -> bool:
        """Whether the data decides nothing about the outputs' shapes."""
        sizes = symbols_of(*(size for y in self.outputs for size in y.dims or ()))
        return all(y.dims is not None for y in self.outputs) and all(
            s.is_input or s.compute for s in sizes
        )

    @cached_property
    def mixed(self) -> list[Symbol]:
        """The axes on which the node is not known to work in parallel."""
        parallel = symbols_of(*(size for group in self.parallel for size in group))
        return [
            s for s, where in self.positions.items() if where.kind == AXIS and s not in parallel
        ]

    @cached_property
    def parallel_axes(self) -> list[ParallelAxis]:
        return list(self._parallel_axes())

    def _parallel_axes(self) -> Iterator[ParallelAxis]:
        ways = [parts_of(c, "or") for c in self.required if isinstance(c, Cond)]
        stretching = symbols_of(*(size for pair in self.broadcast for size in pair))
        stretching |= {s for s in self.positions if any(equal(s, 1) in own for own in ways)}
        groups: dict[Size, frozenset[Size]] = {}
        for sizes in self.parallel:
            own = {size for size in sizes if size != 1}
            merged = frozenset(own).union(*(groups.get(size, ()) for size in own))
            groups.update(dict.fromkeys(merged, merged))
        for group in dict.fromkeys(groups.values()):
            inputs = {p.operand: p.at for size, p in self.positions.items() if size in group}
            if len(inputs) < len(group):
                continue
            outputs = {}
            for port, y in enumerate(self.outputs):
                axes = [at for at, size in enumerate(y.dims or ()) if symbols_of(size) & group]
                if len(axes) == 1 and y.shape[axes[0]] in group:
                    outputs[port] = axes[0]
            yield ParallelAxis(
                inputs, outputs, {self.positions[s].operand for s in stretching & group}
            )


def axis_rule(
    node: Node, arguments: Sequence[Tensor | None], chosen: Mapping[Position, Symbol]
) -> AxisRule | None:
    """With these symbols at these positions. None if the rule needs the real sizes there.

    An operand loses its elements if one of its axes is chosen.
    """

    def stand_in(at: int, x: Tensor) -> Tensor:
        kinds = {position.kind for position in chosen if position.operand == at}
        if AXIS in kinds:
            dims = (chosen.get(Position(at, AXIS, n), size) for n, size in enumerate(x.shape))
            return Tensor(x.dtype, tuple(dims), held=x.held)
        values = (chosen.get(Position(at, ELEMENT, n), v) for n, v in enumerate(x.values or ()))
        return x._replace(values=tuple(values), span=None) if kinds else x

    ranked = (arguments[where.operand] for where in chosen if where.kind == AXIS)
    if any(x and x.dims is None for x in ranked):
        return None
    axes = AxisMap()
    found = _run(node, [x and stand_in(at, x) for at, x in enumerate(arguments)], None, axes)
    positions = {size: where for where, size in chosen.items() if where.kind == AXIS}
    positions |= {size: where for where, size in chosen.items() if size not in positions}
    return found and AxisRule(found, axes, positions)


def axes_of(
    arguments: Sequence[Tensor | None], operands: Collection[int], end: int | None = None
) -> dict[Position, Symbol]:
    """All axes of these operands, or those before `end`."""
    ranks = ((at, len(x.dims or ())) for at, x in enumerate(arguments) if x and at in operands)
    every = (Position(at, AXIS, axis) for at, rank in ranks for axis in range(rank)[:end])
    return {position: position.symbol() for position in every}


def general_rule(node: Node, arguments: Sequence[Tensor | None], facts: Facts) -> AxisRule | None:
    """With a symbol for every size. Constants that may be axes or flags are kept."""
    chosen = {}
    for at, x in enumerate(arguments):
        if x is None or (x.values is not None and x.dtype not in ("int32", "int64")):
            continue
        kind, sizes = (AXIS, x.dims or ()) if x.values is None else (ELEMENT, x.values)
        for index, size in enumerate(sizes):
            is_positive = isinstance(size, int | Expr) and facts.proves(size >= 1)
            if kind == AXIS or isinstance(size, Expr) or (is_positive and not x.is_constant):
                low = 1 if is_positive else 0 if facts.proves(size >= 0) else None
                chosen[Position(at, kind, index)] = Position(at, kind, index).symbol(low)
    return axis_rule(node, arguments, chosen)


def rerun(
    node: Node, arguments: Sequence[Tensor | None], facts: Facts | None = None
) -> Rerun | None:
    """Applies a node's shape rule to other inputs, apart from any inference. None if it cannot."""
    return _run(node, arguments, facts, None)


def _run(
    node: Node, arguments: Sequence[Tensor | None], facts: Facts | None, axes: AxisMap | None
) -> Rerun | None:
    """A bug in the rule is passed on: to take it for a node without an axis rule would change
    answers in silence.
    """
    if node.call.rule is None or node.call.graphs:
        return None
    scope, required = Scope(ShapeEnvironment(set()), Facts(facts)), list[Condition]()
    scope.node, scope.axes, scope.learns, scope.unlearned = node, axes, False, required
    with Within(scope):
        try:
            return Rerun(node.call.run(arguments), required)
        except (FailsError, UnknowableError, TooLargeError):
            return None
        except Exception:
            if node.call.diagnose and node.call.diagnose(arguments):
                return None  # The operands are at fault, and not the rule.
            raise
