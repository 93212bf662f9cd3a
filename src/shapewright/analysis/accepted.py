"""What a model requires of its input sizes."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import combinations, islice
from typing import NamedTuple
from weakref import WeakKeyDictionary

from shapewright.algebra import (
    Cond,
    Condition,
    Facts,
    Size,
    Symbol,
    all_of,
    any_of,
    product,
    substitute_in,
    symbols_of,
    total,
)
from shapewright.algebra.allowed import Allowed, tidied
from shapewright.algebra.conditions import Compare, Junction, parts_of
from shapewright.algebra.evaluation import has_choice, has_division, has_or, weaken
from shapewright.algebra.polynomial import split_affine
from shapewright.algebra.ties import Ties
from shapewright.analysis.divisors import missing_guards
from shapewright.engine.inference import Inference
from shapewright.graph.records import Requirement, ShapeEnvironment

_FIRST_SIZES = 12
_MOST_COMPARED = 40  # conditions on several sizes, each of which is held against all others
_MOST_CASES = 100  # to find the node behind one condition


class Constraint(NamedTuple):
    """A condition in its plainest form, and the requirement that it owes most to."""

    condition: Condition
    source: Requirement
    first_sizes: tuple[int, ...] = ()  # that meet it, where the condition does not make that plain


_KNOWN: WeakKeyDictionary[ShapeEnvironment, list[Constraint]] = WeakKeyDictionary()


def is_data(found: Symbol) -> bool:
    return not found.is_input


def constraints_of(inference: Inference) -> list[Constraint]:
    """As few and as plain conditions as say all that is required of the input sizes."""
    environment = inference.scope.environment
    if environment not in _KNOWN:
        _KNOWN[environment] = _constraints(inference.scope.requirements, inference.assumed)
    return [*_KNOWN[environment]]


def _constraints(requirements: Sequence[Requirement], facts: Facts) -> list[Constraint]:
    constraints = _solved(
        [Constraint(weaken(r.condition, is_data), r) for r in requirements], facts
    )
    on_data = {r[1:3] for r in requirements if any(map(is_data, symbols_of(r.condition)))}
    plain = {
        constraint.condition for constraint in constraints if constraint.source[1:3] not in on_data
    }
    constraints = _by_compounds(constraints, facts)
    if any(map(_has_cases, constraints)) or _overlap(constraints):
        constraints = _solved(_shortened(constraints, facts), facts)
    if any(constraint.condition not in plain for constraint in constraints):
        blamed = _Blame(constraints, requirements, facts)
        constraints = [n if n.condition in plain else blamed(n) for n in constraints]
    guards = missing_guards(
        [constraint.condition for constraint in constraints], requirements, facts
    )
    return _with_ranges(
        [*_solved([Constraint(r.condition, r) for r in guards], facts), *constraints]
    )


def _solved(constraints: list[Constraint], facts: Facts) -> list[Constraint]:
    """The conditions on each size as one set, and then those on several sizes."""
    while True:
        by_size: dict[Symbol, list[Constraint]] = defaultdict(list)
        shared: list[Constraint] = []
        for constraint in _split(constraints, facts):
            if not isinstance(constraint.condition, Cond):
                return [constraint]
            size, *others = constraint.condition.symbols
            (shared if others else by_size[size]).append(constraint)
        ordered = sorted(by_size, key=lambda size: size.order)
        constraints = [
            constraint for size in ordered for constraint in _merged(size, by_size[size], facts)
        ]
        left = _essential(
            shared, facts.given(*(constraint.condition for constraint in constraints))
        )
        constraints += left
        # Conditions on one size may leave just one size in another condition.
        if all(len(symbols_of(constraint.condition)) > 1 for constraint in left):
            impossible = [constraint for constraint in constraints if constraint.condition is False]
            return impossible[:1] or constraints


def _by_compounds(constraints: list[Constraint], facts: Facts) -> list[Constraint]:
    """Solves the conditions on a product or sum of sizes, such as `h*w`, as those on one size."""
    if not any(has_division(constraint.condition) for constraint in constraints):
        return constraints
    groups: dict[tuple[Symbol, Size], list[tuple[Constraint, Condition]]] = defaultdict(list)
    for constraint in constraints:
        size, *others = sorted(symbols_of(constraint.condition), key=lambda s: s.order)
        for neutral, join in ((1, product), (0, total)) if others else ():
            alone = substitute_in(constraint.condition, dict.fromkeys(others, neutral))
            if (
                substitute_in(alone, {size: (whole := join([size, *others]))})
                is constraint.condition
            ):
                groups[size, whole].append((constraint, alone))
    solved = {constraint.condition for group in groups.values() for constraint, _ in group}
    constraints = [constraint for constraint in constraints if constraint.condition not in solved]
    for (size, whole), group in groups.items():
        least = Facts().given(size >= int(facts.bounds(whole)[0]))
        merged = _merged(
            size, [Constraint(alone, constraint.source) for constraint, alone in group], least
        )
        constraints += (
            Constraint(substitute_in(n.condition, {size: whole}), n.source) for n in merged
        )
    return _solved(constraints, facts) if groups else constraints


def _has_cases(constraint: Constraint) -> bool:
    """Whether it is more than a plain comparison, and the sets of sizes could not make it one."""
    condition = constraint.condition
    return has_choice(condition) or (len(symbols_of(condition)) > 1 and has_or(condition))


def _overlap(constraints: Sequence[Constraint]) -> bool:
    """Whether a condition on several sizes may bear on another one."""
    groups = [symbols_of(constraint.condition) for constraint in constraints]
    return any(a & b and len(a | b) > 1 for a, b in combinations(groups[:_MOST_COMPARED], 2))


def _shortened(constraints: Sequence[Constraint], facts: Facts) -> list[Constraint]:
    from shapewright.algebra.clauses import shortest

    if len(constraints) > _MOST_COMPARED:
        return [*constraints]
    found = shortest([constraint.condition for constraint in constraints], facts)
    return [Constraint(condition, constraints[at].source) for at, condition in found]


class _Blame:
    """Gives a condition that was derived from several to the first node that imposes it."""

    def __init__(
        self, constraints: Sequence[Constraint], requirements: Sequence[Requirement], facts: Facts
    ) -> None:
        self._facts = facts
        self._sources: dict[Condition, Requirement] = {}
        for requirement in requirements:
            self._sources.setdefault(_where_it_runs(requirement.condition), requirement)
        self._required = Ties(self._sources)
        self._stated = Ties(constraint.condition for constraint in constraints)

    def __call__(self, constraint: Constraint) -> Constraint:
        from shapewright.algebra.prover import Prover, tied_to

        wanted, prover = constraint.condition, Prover(self._facts, _MOST_CASES)
        if isinstance(wanted, Cond) and wanted in self._sources:
            return constraint._replace(source=self._sources[wanted])
        for condition in (c for c in self._required.near(wanted) if c.symbols & symbols_of(wanted)):
            others = [other for other in self._stated.near(condition) if other is not wanted]
            if prover.implies([*tied_to(condition, others), condition], wanted):
                return constraint._replace(source=self._sources[condition])
        return constraint


def _where_it_runs(condition: Condition) -> Condition:
    """What a requirement asks of the sizes, when the data leads to its node."""
    parts = parts_of(condition, "or") if isinstance(condition, Cond) else ()
    on_sizes = [part for part in parts if not all(map(is_data, part.symbols))]
    return weaken(any_of(*on_sizes), is_data)


def _with_ranges(constraints: Sequence[Constraint]) -> list[Constraint]:
    """Joins the two bounds on a size that one node sets."""
    joined: list[Constraint] = []
    for constraint in constraints:
        last = joined[-1] if joined else None
        if last and last.source.site == constraint.source.site and _is_range(last, constraint):
            joined[-1] = last._replace(condition=all_of(last.condition, constraint.condition))
        else:
            joined.append(constraint)
    return joined


def _is_range(*constraints: Constraint) -> bool:
    bounds = [constraint.condition for constraint in constraints]
    cores = {
        split_affine(c.size)[1] if isinstance(c, Compare) and c.relation == ">=" else None
        for c in bounds
    }
    return len(cores) == 1 and None not in cores


def _split(constraints: Iterable[Constraint], facts: Facts) -> Iterator[Constraint]:
    seen: set[Condition] = {True}
    for constraint in constraints:
        left = tidied(constraint.condition, facts)
        for part in parts_of(left, "and") if isinstance(left, Cond) else [left]:
            if part not in seen:
                seen.add(part)
                yield Constraint(part, constraint.source)


def _merged(size: Symbol, constraints: Sequence[Constraint], facts: Facts) -> list[Constraint]:
    allowed = Allowed(size, int(facts.bounds(size)[0]))
    sources: dict[str | None, Requirement] = {}
    unsolved, limiting = [], None
    for constraint in constraints:
        assert isinstance(constraint.condition, Cond)
        end, changed = allowed.end, allowed.narrow(constraint.condition)
        limiting = limiting if allowed.end == end else constraint.source
        unsolved += [constraint] if changed is None else []
        sources[changed] = constraint.source
    described, first = allowed.described(), tuple(islice(allowed.upward(), _FIRST_SIZES))
    if described is None:
        return [
            constraint._replace(first_sizes=first) for constraint in _essential(constraints, facts)
        ]
    fallback = limiting or constraints[-1].source
    if limiting and len(described) == 1:  # a list of sizes owes most to what ends it
        sources["pattern"] = limiting
    merged = [
        Constraint(found, sources.get(part, fallback), first if _is_odd(found, allowed) else ())
        for part, found in described.items()
    ]
    return merged + _essential(unsolved, facts.given(*described.values()))


def _is_odd(condition: Condition, allowed: Allowed) -> bool:
    is_equation = getattr(condition, "relation", "") == "=="
    is_band = isinstance(condition, Junction) or (not is_equation and has_division(condition))
    return allowed.pattern.period > 1 and is_band


def _essential(constraints: Sequence[Constraint], facts: Facts) -> list[Constraint]:
    """Those that neither the facts nor the others imply."""
    kept = [*_split(constraints, facts)]
    for constraint in kept[:] if len(kept) <= _MOST_COMPARED else ():
        others = (other.condition for other in kept if other is not constraint)
        if facts.given(*others).proves(constraint.condition):
            kept.remove(constraint)
    return kept


def allowed_values(
    size: Symbol, conditions: Iterable[Condition], given: Mapping[Symbol, int], low: int
) -> Allowed:
    """What the conditions leave to one size, with numbers for some others. It may hold too much."""
    allowed = Allowed(size, low)
    for condition in conditions:
        left = substitute_in(condition, given)
        for part in parts_of(left, "and") if isinstance(left, Cond) else ():
            if part.symbols == {size}:
                allowed.narrow(part)
    return allowed
