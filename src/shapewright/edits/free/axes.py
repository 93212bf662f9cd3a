"""Carries axes through a node, by its axis rule."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import NamedTuple, TypeAlias

from shapewright.algebra import Cond, Size, Symbol, substitute, substitute_in, symbols_of
from shapewright.algebra.conditions import Compare, parts_of
from shapewright.algebra.polynomial import from_terms
from shapewright.analysis.axis_rules import AXIS, ELEMENT, AxisRule, Position, axis_rule
from shapewright.analysis.node_context import NodeContext
from shapewright.edits.free.factors import Axis, Factor, axis_of, is_kept, kept, new_of, old_of
from shapewright.graph.tensor import Shape

AxisRules: TypeAlias = dict[Hashable, AxisRule | None]


class Carried(NamedTuple):
    outputs: list[list[Axis | Size] | None]  # just the old size, where no formula gives the new
    equal: list[tuple[Axis, Axis]]
    mixed: list[Axis]  # on which the node does not work index by index
    summed: list[Axis]  # those of them that leave no trace in the output's shape


def carry(
    context: NodeContext,
    axes: Mapping[int, Sequence[Axis] | None],
    sizes: Mapping[int, Sequence[Factor]],
    memo: AxisRules,
    needs_numbers: bool,
) -> Carried | None:
    """`sizes` holds the elements of the inputs that set the output's shape."""
    best = None
    for keeps_numbers in [True] if needs_numbers else [False, True]:  # some rules need them
        meaning = _chosen(context, axes, sizes, keeps_numbers)
        key = (context.node.call, *context.inputs, *meaning)
        if key not in memo:
            memo[key] = axis_rule(context.node, context.inputs, {p: p.symbol() for p in meaning})
        by_symbol = {position.symbol(): axis for position, axis in meaning.items()}
        if (rule := memo[key]) and (found := _Translation(context, rule, by_symbol).carried()):
            best = found
            if all(isinstance(axis, tuple) for axes in found.outputs for axis in axes or ()):
                break
    return best


def _chosen(
    context: NodeContext,
    axes: Mapping[int, Sequence[Axis] | None],
    sizes: Mapping[int, Sequence[Factor]],
    keeps_numbers: bool,
) -> dict[Position, Axis]:
    """The positions that get a symbol, with what stands there."""
    found: dict[Position, Axis] = {}
    for at, entries in sizes.items():
        found |= {Position(at, ELEMENT, n): (x,) for n, x in enumerate(entries) if not x.is_kept}
    for at, own in axes.items():
        has_numbers = context.input(at).values is not None and all(map(is_kept, own or ()))
        for n, axis in enumerate(own or ()) if at not in sizes and not has_numbers else ():
            if axis and not (keeps_numbers and is_kept(axis)):
                found[Position(at, AXIS, n)] = axis
    return found


class _Translation:
    """Turns what a rule said about stand-ins back into axes."""

    def __init__(
        self, context: NodeContext, rule: AxisRule, meaning: Mapping[Symbol, Axis]
    ) -> None:
        self._step, self._rule, self._meaning = context, rule, meaning
        self._old = {found: old_of(axis) for found, axis in meaning.items()}
        self._new = {found: new_of(axis) for found, axis in meaning.items()}
        self._pairs = list(self._tied())
        self._groups: dict[Size, list[Size]] = {}
        for a, b in self._pairs:
            merged = [*dict.fromkeys([*self._group(a), *self._group(b)])]
            self._groups.update(dict.fromkeys(merged, merged))

    def carried(self) -> Carried | None:
        rule, meaning = self._rule, self._meaning
        is_same = all(map(is_kept, meaning.values()))
        outputs: list[list[Axis | Size] | None] = []
        for y, before in zip(rule.outputs, self._step.outputs, strict=False):
            if is_same or before.dims is None:
                outputs.append(None if before.dims is None else [*map(kept, before.dims)])
            elif (axes := self._output(y.dims, before.dims)) is not None:
                outputs.append(axes)
            else:
                return None
        # Where a size of 1 was stretched, it must stay 1.
        equal = [
            (self._axis(a) if self._was(a) == self._was(b) else (), self._axis(b))
            for a, b in self._pairs
        ]
        mixed = rule.mixed
        given = (size for y in rule.outputs for size in y.dims or ())
        left = symbols_of(*(other for size in given for other in self._group(size)))
        summed = {frozenset(self._group(s)): meaning[s] for s in mixed if s not in left}
        reordered = [] if rule.keeps_order else [meaning[s] for s in mixed]
        return Carried(outputs, equal, reordered, [*summed.values()])

    def _axis(self, size: Size) -> Axis:
        if isinstance(size, Symbol) and size in self._meaning:
            return self._meaning[size]
        return axis_of(self._was(size), substitute(size, self._new))

    def _was(self, size: Size) -> Size:
        return substitute(size, self._old)

    def _group(self, size: Size) -> list[Size]:
        return self._groups.get(size, [size])

    def _tied(self) -> Iterator[tuple[Size, Size]]:
        """Pairs of sizes that must be equal. One that was 1 comes second."""
        pairs = [*self._rule.broadcast, *_equalities(self._rule, self._old)]
        together = ((group[0], other) for group in self._rule.parallel for other in group[1:])
        pairs += [(a, b) for a, b in together if self._was(a) == self._was(b) != 1]
        for a, b in pairs:
            yield (b, a) if self._was(a) == 1 != self._was(b) else (a, b)

    def _output(self, dims: Shape | None, before: Shape) -> list[Axis | Size] | None:
        if dims is None or len(dims) != len(before):
            return None
        axes: list[Axis | Size] = []
        for size, was in zip(dims, before, strict=True):
            options = [s for s in self._group(size) if _agrees(self._step, self._was(s), was)]
            if any(not found.is_input for found in symbols_of(size) - symbols_of(was)):
                axes.append(was if isinstance(was, int) else kept(was))
            elif options:
                best = max(map(self._axis, options), key=_detail)
                axes.append(kept(was) if is_kept(best) else best)
            else:
                return None
        return axes


def _agrees(context: NodeContext, a: Size, b: Size) -> bool:
    return a == b or context.inference.scope.facts.simplify(a) == b


def _detail(axis: Axis) -> tuple[bool, int, bool]:
    """Of axes that are equal, the one that tells most about its make-up."""
    is_solved = all(found.is_input for found in symbols_of(new_of(axis)))
    return any(factor.parts for factor in axis), len(axis), is_solved


def _equalities(rule: AxisRule, old: Mapping[Symbol, Size]) -> Iterator[tuple[Size, Size]]:
    """Where a rule allows several ways to be met, the way in which the old sizes met it."""
    for condition in rule.required:
        for part in parts_of(condition, "and") if isinstance(condition, Cond) else ():
            ways = [way for way in parts_of(part, "or") if substitute_in(way, old) is True]
            zeros = [way.size for way in ways if isinstance(way, Compare) and way.relation == "=="]
            if not ways or len(zeros) < len(ways):
                continue
            size = max(zeros, key=lambda size: len(size.symbols))
            if all(isinstance(atom, Symbol) for monomial in size.terms for atom in monomial):
                left = from_terms({m: n for m, n in size.terms.items() if n > 0})
                yield left, left - size
