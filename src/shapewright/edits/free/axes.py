"""Carries axes through a node, by its axis map."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import NamedTuple, TypeAlias

from shapewright.algebra import Cond, Size, Symbol, substitute, substitute_in, symbol, symbols_of
from shapewright.algebra.conditions import Compare, parts_of
from shapewright.algebra.polynomial import from_terms
from shapewright.analysis.mapping import AXIS, ELEMENT, Mapped, Position, rerun
from shapewright.analysis.steps import Step
from shapewright.edits.free.factors import Axis, Factor, axis_of, is_kept, kept, new_of, old_of
from shapewright.graph.tensor import Shape, Tensor

Following: TypeAlias = dict[Hashable, Mapped | None]


class Followed(NamedTuple):
    outputs: list[list[Axis | Size] | None]  # just the old size, where no formula gives the new
    equal: list[tuple[Axis, Axis]]
    mixed: list[Axis]  # on which the node does not work index by index
    summed: list[Axis]  # those of them that leave no trace in the output's shape


def follow(
    step: Step,
    axes: Mapping[int, Sequence[Axis] | None],
    sizes: Mapping[int, Sequence[Factor]],
    memo: Following,
    needs_numbers: bool,
) -> Followed | None:
    """`sizes` holds the elements of the inputs that set the output's shape."""
    best = None
    for keeps_numbers in [True] if needs_numbers else [False, True]:  # some rules need them
        arguments, meaning, positions = _stand_ins(step, axes, sizes, keeps_numbers)
        key = (step.node.call, *arguments)
        if key not in memo:
            memo[key] = rerun(step.node, arguments, positions)
        if (mapped := memo[key]) and (found := _Reading(step, mapped, meaning).followed()):
            best = found
            if all(isinstance(axis, tuple) for axes in found.outputs for axis in axes or ()):
                break
    return best


def _stand_ins(
    step: Step,
    axes: Mapping[int, Sequence[Axis] | None],
    sizes: Mapping[int, Sequence[Factor]],
    keeps_numbers: bool,
) -> tuple[list[Tensor | None], dict[Symbol, Axis], dict[Symbol, Position]]:
    meaning: dict[Symbol, Axis] = {}
    positions: dict[Symbol, Position] = {}

    def stand_in(axis: Axis, position: Position) -> Size:
        if not axis or (is_kept(axis) and (keeps_numbers or position[1] == ELEMENT)):
            return old_of(axis)
        found = symbol("{1}_{0}_{2}".format(*position), order=len(meaning), low=1)
        meaning[found], positions[found] = axis, position
        return found

    arguments = list(step.inputs)
    for at, x in enumerate(arguments):
        own = axes.get(at)
        if x and at in sizes:
            entries = (stand_in((size,), (at, ELEMENT, n)) for n, size in enumerate(sizes[at]))
            arguments[at] = x._replace(values=tuple(entries), span=None)
        elif x and own is not None and (x.values is None or not all(map(is_kept, own))):
            dims = (stand_in(axis, (at, AXIS, n)) for n, axis in enumerate(own))
            arguments[at] = Tensor(x.dtype, tuple(dims))
    return arguments, meaning, positions


class _Reading:
    """Turns what a rule said about stand-ins back into axes."""

    def __init__(self, step: Step, mapped: Mapped, meaning: Mapping[Symbol, Axis]) -> None:
        self._step, self._mapped, self._meaning = step, mapped, meaning
        self._old = {found: old_of(axis) for found, axis in meaning.items()}
        self._new = {found: new_of(axis) for found, axis in meaning.items()}
        self._pairs = list(self._tied())
        self._groups: dict[Size, list[Size]] = {}
        for a, b in self._pairs:
            merged = [*dict.fromkeys([*self._group(a), *self._group(b)])]
            self._groups.update(dict.fromkeys(merged, merged))

    def followed(self) -> Followed | None:
        mapped, meaning = self._mapped, self._meaning
        is_same = all(map(is_kept, meaning.values()))
        outputs: list[list[Axis | Size] | None] = []
        for y, before in zip(mapped.outputs, self._step.outputs, strict=False):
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
        in_lanes = symbols_of(*(size for lane in mapped.axes.lanes for size in lane))
        mixed = [s for s in meaning if s not in in_lanes and mapped.positions[s][1] == AXIS]
        given = (size for y in mapped.outputs for size in y.dims or ())
        left = symbols_of(*(other for size in given for other in self._group(size)))
        summed = {frozenset(self._group(s)): meaning[s] for s in mixed if s not in left}
        reordered = [] if mapped.axes.keeps_order else [meaning[s] for s in mixed]
        return Followed(outputs, equal, reordered, [*summed.values()])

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
        pairs = [*self._mapped.axes.broadcast, *_equalities(self._mapped, self._old)]
        lanes = ((lane[0], other) for lane in self._mapped.axes.lanes for other in lane[1:])
        pairs += [(a, b) for a, b in lanes if self._was(a) == self._was(b) != 1]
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


def _agrees(step: Step, a: Size, b: Size) -> bool:
    return a == b or step.inference.scope.facts.simplify(a) == b


def _detail(axis: Axis) -> tuple[bool, int, bool]:
    """Of axes that are equal, the one that tells most about its make-up."""
    is_solved = all(found.is_input for found in symbols_of(new_of(axis)))
    return any(factor.parts for factor in axis), len(axis), is_solved


def _equalities(mapped: Mapped, old: Mapping[Symbol, Size]) -> Iterator[tuple[Size, Size]]:
    """Where a rule allows several ways to be met, the way in which the old sizes met it."""
    for condition in mapped.required:
        for part in parts_of(condition, "and") if isinstance(condition, Cond) else ():
            ways = [way for way in parts_of(part, "or") if substitute_in(way, old) is True]
            zeros = [way.size for way in ways if isinstance(way, Compare) and way.relation == "=="]
            if not ways or len(zeros) < len(ways):
                continue
            size = max(zeros, key=lambda size: len(size.symbols))
            if all(isinstance(atom, Symbol) for monomial in size.terms for atom in monomial):
                left = from_terms({m: n for m, n in size.terms.items() if n > 0})
                yield left, left - size
