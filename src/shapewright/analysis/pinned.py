"""Sizes that are declared free, but that the graph holds to the one at which it was traced."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from shapewright.algebra import Condition, Symbol, evaluate, symbols_of
from shapewright.algebra.allowed import runs_in
from shapewright.algebra.conditions import Compare, Junction
from shapewright.algebra.prover import Prover
from shapewright.algebra.search import Ends, Search, predicates
from shapewright.algebra.ties import Ties
from shapewright.analysis.accepted import Constraint, constraints_of
from shapewright.analysis.axis_rules import AXIS, ELEMENT, general_rule
from shapewright.analysis.origins import Origins, Slot
from shapewright.analysis.ranges import broadcast_match, predicates_of, sizes_that_run
from shapewright.analysis.tensors import qualified
from shapewright.engine.inference import Inference
from shapewright.graph.records import Requirement, Site

_LARGEST = 1 << 24  # above which a bound is a limit, and no traced size
_MOST_SIZES = 256  # that strides may turn into the traced size, or into 1


class Pin(NamedTuple):
    sizes: tuple[Symbol, ...]  # several if only their product or sum is held
    numbers: list[int]  # that run, of a single size
    need: Constraint


def pins_of(inference: Inference) -> Iterator[Pin]:
    constraints = constraints_of(inference)
    by_condition = {constraint.condition: constraint for constraint in constraints}
    ties, prover = Ties(by_condition), Prover(inference.assumed)
    computed = [predicate for predicate in predicates_of(inference) if predicate.is_computed]
    behind = {size for predicate in computed for size in predicate.sizes}
    limits = Ties([*by_condition, *inference.bound.limits])
    pinned: set[Symbol] = set()
    for size in inference.bound.free:
        related = [by_condition[condition] for condition in ties.of(size)]
        if not related or not prover.implies(ties.near(size), size < _LARGEST):
            continue
        near = [*predicates(limits.near(size, *behind)), *computed]
        tied = sorted({s for predicate in near for s in predicate.sizes}, key=lambda s: s.order)
        ends: dict[Symbol, Ends] = {s: (int(s in inference.nonempty), None) for s in tied}
        search = Search(near, {**ends, size: (1, _LARGEST)})
        numbers = [*islice(search.values(size), _MOST_SIZES + 1)]
        own = [constraint for constraint in related if symbols_of(constraint.condition) == {size}]
        constraint = (own or related)[-1]
        if search.is_exact and _is_traced(size, numbers, own, constraint.source):
            numbers = sizes_that_run(inference, {size: (1, numbers[-1])}).sizes[size]
            if numbers:
                pinned.add(size)
                yield Pin((size,), numbers, constraint)
    for constraint in constraints:
        sizes = symbols_of(constraint.condition)
        if len(sizes) > 1 and not sizes <= pinned and _holds_total(constraint.condition):
            yield Pin(tuple(size for size in inference.bound.free if size in sizes), [], constraint)


def _is_traced(
    size: Symbol, numbers: list[int], own: Sequence[Constraint], source: Requirement
) -> bool:
    """Whether they are one size, or a stride's worth, and perhaps those that give a 1."""
    runs = runs_in(numbers)
    if len(numbers) == 1:
        return True
    if not numbers or len(numbers) > _MOST_SIZES or len(runs) > 2:
        return False
    match = None if own[1:] else broadcast_match(source)
    if match is not None and symbols_of(match) == {size}:
        matching = [n for n in numbers if evaluate(match, {size.name: n})]
        return 0 < len(matching) < len(numbers)
    low, high = runs[-1]
    is_apart = len(runs) == 1 or runs[0][1] - runs[0][0] <= high - low
    return is_apart and (
        (low == high and runs[0] == (1, 1)) or (bool(own) and high - low < low / 4)
    )


def _holds_total(condition: Condition) -> bool:
    """Whether it says that a sum or a product of sizes is a number, or one of a few."""
    if isinstance(condition, Junction):
        return all(p.symbols == condition.symbols and _holds_total(p) for p in condition.parts)
    if not isinstance(condition, Compare) or condition.relation != "==":
        return False
    terms = condition.size.terms
    return terms.get((), 0) < 0 and all(factor > 0 for atoms, factor in terms.items() if atoms)


def culprit_of(origins: Origins, pin: Pin) -> Slot | None:
    """The axis of an input, or the constant, whose number the node holds the size against."""
    flow, source = origins.flow, pin.need.source
    if source.site not in flow.frames:
        return None
    held = _held_against(origins, source.site, pin.sizes)
    for slot in held or ():
        for root in origins.history(slot):
            if _is_root(origins, root.tensor):
                return root
    listing = _nearest_with(origins, source, pin.numbers[-1:])
    return listing if listing and (held is None or listing.kind == ELEMENT) else None


def _held_against(origins: Origins, site: Site, sizes: Sequence[Symbol]) -> list[Slot] | None:
    """The fixed axes that the node compares with these sizes. None if it has no axis rule."""
    frame, node = origins.flow.frames[site], site.node
    arguments = [frame[name] for name in node.inputs]
    # Only a tensor without its elements gets symbols for its axes, and few rules read floats.
    bare = [x._replace(values=None) if x and "float" in (x.dtype or "") else x for x in arguments]
    mapped = general_rule(node, bare, frame.scope.facts) or general_rule(
        node, arguments, frame.scope.facts
    )
    if mapped is None:
        return None
    found: list[Slot] = []
    for group in (
        *map(symbols_of, mapped.required),
        *(symbols_of(*g) for g in mapped.broadcast),
    ):
        positions = sorted(mapped.positions[s] for s in group if s in mapped.positions)
        dims = {
            p: x.dims[p[2]] for p in positions if (x := arguments[p[0]]) and x.dims and p[1] == AXIS
        }
        varying = {at for (at, _, _), dim in dims.items() if symbols_of(dim) & {*sizes}}
        found += (
            Slot(qualified(frame, node.inputs[at]), kind, index)
            for (at, kind, index), dim in dims.items()
            if varying and at not in varying and isinstance(dim, int)
        )
    return found


def _is_root(origins: Origins, name: str) -> bool:
    return next(origins.flow.sources(name), None) is None


def _nearest_with(origins: Origins, source: Requirement, numbers: list[int]) -> Slot | None:
    """The nearest list of sizes, or else tensor, that has a number which the node speaks of."""
    flow, seen = origins.flow, set()
    said = [n for v in source.values for n in (v if isinstance(v, list | tuple) else [v])]
    wanted = {n for n in said if isinstance(n, int)}
    wanted.update(numbers if wanted else ())
    found: list[Slot] = []
    pending = deque(flow.reads(source.site))
    while pending:
        if (name := pending.popleft()) in seen or name not in flow:
            continue
        seen.add(name)
        pending += flow.sources(name)
        x = flow[name].tensor
        if _is_root(origins, name) and not symbols_of(*(x.dims or ())):
            kind = ELEMENT if x.values and "int" in (x.dtype or "") else AXIS
            held = (x.values if kind == ELEMENT else x.dims) or ()
            found += [Slot(name, kind, at) for at, n in enumerate(held) if n in wanted][:1]
    return min(found, key=lambda slot: slot.kind != ELEMENT, default=None)
