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
from shapewright.algebra.evaluation import weaken
from shapewright.algebra.polynomial import split_affine
from shapewright.analysis.divisors import missing_guards
from shapewright.engine.inference import Inference
from shapewright.graph.records import Ledger, Requirement

_FIRST_SIZES = 12
_MOST_COMPARED = 40  # conditions on several sizes, each of which is held against all others
_MOST_CASES = 100  # to find the node behind one condition


class Need(NamedTuple):
    """A condition in its plainest form, and the requirement that it owes most to."""

    condition: Condition
    source: Requirement
    first_sizes: tuple[int, ...] = ()  # that meet it, where the condition does not make that plain


_KNOWN: WeakKeyDictionary[Ledger, list[Need]] = WeakKeyDictionary()


def is_data(found: Symbol) -> bool:
    return not found.is_input


def needs_of(inference: Inference) -> list[Need]:
    """As few and as plain conditions as say all that is required of the input sizes."""
    ledger = inference.scope.ledger
    if ledger not in _KNOWN:
        _KNOWN[ledger] = _needs(inference.scope.requirements, inference.assumed)
    return [*_KNOWN[ledger]]


def _needs(requirements: Sequence[Requirement], facts: Facts) -> list[Need]:
    needs = _solved([Need(weaken(r.condition, is_data), r) for r in requirements], facts)
    on_data = {r[1:3] for r in requirements if any(map(is_data, symbols_of(r.condition)))}
    plain = {need.condition for need in needs if need.source[1:3] not in on_data}
    needs = _by_compounds(needs, facts)
    if any(map(_has_cases, needs)) or _overlap(needs):
        needs = _solved(_shortened(needs, facts), facts)
    if any(need.condition not in plain for need in needs):
        needs = [
            n if n.condition in plain else _blamed(n, needs, requirements, facts) for n in needs
        ]
    guards = missing_guards([need.condition for need in needs], requirements, facts)
    return _with_ranges([*_solved([Need(r.condition, r) for r in guards], facts), *needs])


def _solved(needs: list[Need], facts: Facts) -> list[Need]:
    """The conditions on each size as one set, and then those on several sizes."""
    while True:
        by_size: dict[Symbol, list[Need]] = defaultdict(list)
        shared: list[Need] = []
        for need in _split(needs, facts):
            if not isinstance(need.condition, Cond):
                return [need]
            size, *others = need.condition.symbols
            (shared if others else by_size[size]).append(need)
        ordered = sorted(by_size, key=lambda size: size.order)
        needs = [need for size in ordered for need in _merged(size, by_size[size], facts)]
        left = _essential(shared, facts.given(*(need.condition for need in needs)))
        needs += left
        # Conditions on one size may leave just one size in another condition.
        if all(len(symbols_of(need.condition)) > 1 for need in left):
            return [need for need in needs if need.condition is False][:1] or needs


def _by_compounds(needs: list[Need], facts: Facts) -> list[Need]:
    """Solves the conditions on a product or sum of sizes, such as `h*w`, as those on one size."""
    groups: dict[tuple[Symbol, Size], list[tuple[Need, Condition]]] = defaultdict(list)
    for need in needs if any("//" in str(n.condition) for n in needs) else ():
        size, *others = sorted(symbols_of(need.condition), key=lambda s: s.order)
        for neutral, join in ((1, product), (0, total)) if others else ():
            alone = substitute_in(need.condition, dict.fromkeys(others, neutral))
            if substitute_in(alone, {size: (whole := join([size, *others]))}) is need.condition:
                groups[size, whole].append((need, alone))
    for (size, whole), group in groups.items():
        least = Facts().given(size >= int(facts.bounds(whole)[0]))
        merged = _merged(size, [Need(alone, need.source) for need, alone in group], least)
        solved = {need.condition for need, _ in group}
        needs = [need for need in needs if need.condition not in solved]
        needs += (Need(substitute_in(n.condition, {size: whole}), n.source) for n in merged)
    return _solved(needs, facts) if groups else needs


def _has_cases(need: Need) -> bool:
    """Whether it is more than a plain comparison, and the sets of sizes could not make it one."""
    text = str(need.condition)
    return " if " in text or (" or " in text and len(symbols_of(need.condition)) > 1)


def _overlap(needs: Sequence[Need]) -> bool:
    """Whether a condition on several sizes may bear on another one."""
    groups = [symbols_of(need.condition) for need in needs]
    return any(a & b and len(a | b) > 1 for a, b in combinations(groups[:_MOST_COMPARED], 2))


def _shortened(needs: Sequence[Need], facts: Facts) -> list[Need]:
    from shapewright.algebra.clauses import shortest

    if len(needs) > _MOST_COMPARED:
        return [*needs]
    found = shortest([need.condition for need in needs], facts)
    return [Need(condition, needs[at].source) for at, condition in found]


def _blamed(
    need: Need, needs: Sequence[Need], requirements: Sequence[Requirement], facts: Facts
) -> Need:
    """Gives a condition that was derived from several to the first node that imposes it."""
    from shapewright.algebra.proving import Prover, tied_to

    own, prover = symbols_of(need.condition), Prover(facts, _MOST_CASES)
    others = [other.condition for other in needs if other is not need]
    related = [(_where_it_runs(r.condition), r) for r in requirements]
    related = [pair for pair in related if own & symbols_of(pair[0])]
    for condition, source in sorted(related, key=lambda pair: pair[0] is not need.condition):
        if prover.implies([*tied_to(condition, others), condition], need.condition):
            return need._replace(source=source)
    return need


def _where_it_runs(condition: Condition) -> Condition:
    """What a requirement asks of the sizes, when the data leads to its node."""
    parts = parts_of(condition, "or") if isinstance(condition, Cond) else ()
    on_sizes = [part for part in parts if not all(map(is_data, part.symbols))]
    return weaken(any_of(*on_sizes), is_data)


def _with_ranges(needs: Sequence[Need]) -> list[Need]:
    """Joins the two bounds on a size that one node sets."""
    joined: list[Need] = []
    for need in needs:
        last = joined[-1] if joined else None
        if last and last.source.site == need.source.site and _is_range(last, need):
            joined[-1] = last._replace(condition=all_of(last.condition, need.condition))
        else:
            joined.append(need)
    return joined


def _is_range(*needs: Need) -> bool:
    bounds = [need.condition for need in needs]
    cores = {
        split_affine(c.size)[1] if isinstance(c, Compare) and c.relation == ">=" else None
        for c in bounds
    }
    return len(cores) == 1 and None not in cores


def _split(needs: Iterable[Need], facts: Facts) -> Iterator[Need]:
    seen: set[Condition] = {True}
    for need in needs:
        left = tidied(need.condition, facts)
        for part in parts_of(left, "and") if isinstance(left, Cond) else [left]:
            if part not in seen:
                seen.add(part)
                yield Need(part, need.source)


def _merged(size: Symbol, needs: Sequence[Need], facts: Facts) -> list[Need]:
    allowed = Allowed(size, int(facts.bounds(size)[0]))
    sources: dict[str | None, Requirement] = {}
    unsolved, limiting = [], None
    for need in needs:
        assert isinstance(need.condition, Cond)
        end, changed = allowed.end, allowed.narrow(need.condition)
        limiting = limiting if allowed.end == end else need.source
        unsolved += [need] if changed is None else []
        sources[changed] = need.source
    described, first = allowed.described(), tuple(islice(allowed.upward(), _FIRST_SIZES))
    if described is None:
        return [need._replace(first_sizes=first) for need in _essential(needs, facts)]
    fallback = limiting or needs[-1].source
    if limiting and len(described) == 1:  # a list of sizes owes most to what ends it
        sources["pattern"] = limiting
    merged = [
        Need(found, sources.get(part, fallback), first if _is_odd(found, allowed) else ())
        for part, found in described.items()
    ]
    return merged + _essential(unsolved, facts.given(*described.values()))


def _is_odd(condition: Condition, allowed: Allowed) -> bool:
    is_equation = getattr(condition, "relation", "") == "=="
    is_band = isinstance(condition, Junction) or (not is_equation and "%" in str(condition))
    return allowed.pattern.period > 1 and is_band


def _essential(needs: Sequence[Need], facts: Facts) -> list[Need]:
    """Those that neither the facts nor the others imply."""
    kept = [*_split(needs, facts)]
    for need in kept[:] if len(kept) <= _MOST_COMPARED else ():
        others = (other.condition for other in kept if other is not need)
        if facts.given(*others).proves(need.condition):
            kept.remove(need)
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
