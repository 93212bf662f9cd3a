"""Carries axes through a node, by its axis map."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import NamedTuple, TypeAlias

from shapewright.algebra import Cond, Size, Symbol, substitute, substitute_in, symbol, symbols_of
from shapewright.algebra.conditions import Compare, parts_of
from shapewright.algebra.polynomial import from_terms
from shapewright.analysis.mapping import AXIS, ELEMENT, Mapped, Position, rerun
from shapewright.edits.factors import Axis, Factor, axis_of, is_kept, kept, new_of, old_of
from shapewright.edits.steps import Step
from shapewright.graph.tensor import Tensor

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
    for keeps_numbers in (False, True)[needs_numbers:]:  # some rules cannot do without them
        arguments, meaning, positions = _stand_ins(step, axes, sizes, keeps_numbers)
        key = (step.node.call, *arguments)
        if key not in memo:
            memo[key] = rerun(step.node, arguments, positions)
        if (mapped := memo[key]) and (found := _read(step, mapped, meaning)):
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


def _read(step: Step, mapped: Mapped, meaning: Mapping[Symbol, Axis]) -> Followed | None:
    old = {found: old_of(axis) for found, axis in meaning.items()}
    new = {found: new_of(axis) for found, axis in meaning.items()}

    def axis_for(size: Size) -> Axis:
        if isinstance(size, Symbol) and size in meaning:
            return meaning[size]
        return axis_of(substitute(size, old), substitute(size, new))

    pairs = [*mapped.axes.broadcast, *_equalities(mapped, old)]
    lanes = ((lane[0], other) for lane in mapped.axes.lanes for other in lane[1:])
    pairs += [(a, b) for a, b in lanes if old_of(axis_for(a)) == old_of(axis_for(b)) != 1]
    groups: dict[Size, list[Size]] = {}
    equal = []
    for pair in pairs:
        a, b = sorted(pair, key=lambda size: old_of(axis_for(size)) == 1)
        merged = [*dict.fromkeys([*groups.get(a, [a]), *groups.get(b, [b])])]
        groups.update(dict.fromkeys(merged, merged))
        is_stretched = old_of(axis_for(a)) != old_of(axis_for(b))
        equal.append((() if is_stretched else axis_for(a), axis_for(b)))
    is_same = all(map(is_kept, meaning.values()))
    outputs: list[list[Axis | Size] | None] = []
    for y, before in zip(mapped.outputs, step.outputs, strict=False):
        if is_same or before.dims is None:
            outputs.append(None if before.dims is None else [*map(kept, before.dims)])
            continue
        if y.dims is None or len(y.dims) != len(before.dims):
            return None
        outputs.append(own := [])
        for size, was in zip(y.dims, before.dims, strict=True):
            options = [axis_for(other) for other in groups.get(size, [size])]
            options = [axis for axis in options if _agrees(step, old_of(axis), was)]
            if any(not found.is_input for found in symbols_of(size) - symbols_of(was)):
                own.append(was if isinstance(was, int) else kept(was))
            elif not options:
                return None
            else:
                best = max(options, key=_detail)
                own.append(kept(was) if is_kept(best) else best)
    in_lanes = symbols_of(*(size for lane in mapped.axes.lanes for size in lane))
    left = symbols_of(
        *(n for y in mapped.outputs for d in y.dims or () for n in groups.get(d, [d]))
    )
    mixed = [s for s in meaning if s not in in_lanes and mapped.positions[s][1] == AXIS]
    is_reordered = mapped.axes.keeps_order
    summed = {frozenset(groups.get(s, [s])): meaning[s] for s in mixed if s not in left}
    return Followed(
        outputs, equal, [] if is_reordered else [meaning[s] for s in mixed], [*summed.values()]
    )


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
