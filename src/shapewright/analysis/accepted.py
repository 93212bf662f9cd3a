"""What a model requires of its input sizes."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import NamedTuple

from shapewright.algebra import Cond, Condition, Facts, Symbol, substitute_in
from shapewright.algebra.allowed import Allowed, tidied
from shapewright.algebra.conditions import Junction, parts_of
from shapewright.algebra.evaluation import weaken
from shapewright.engine.inference import Inference
from shapewright.graph.records import Requirement

_FIRST_SIZES = 12
_MOST_COMPARED = 40  # conditions on several sizes, each of which is held against all others


class Need(NamedTuple):
    """A condition in its plainest form, and the requirement that it owes most to."""

    condition: Condition
    source: Requirement
    first_sizes: tuple[int, ...] = ()  # that meet it, where the condition does not make that plain


def is_data(found: Symbol) -> bool:
    return not found.is_input


def needs_of(inference: Inference) -> list[Need]:
    """As few and as plain conditions as say all that is required of the input sizes."""
    facts = inference.assumed
    needs = [Need(weaken(r.condition, is_data), r) for r in inference.scope.requirements]
    for _ in range(2):  # conditions on one size may leave just one size in another condition
        needs = [*_split(needs, facts)]
        by_size: dict[Symbol, list[Need]] = defaultdict(list)
        shared: list[Need] = []
        for need in needs:
            if not isinstance(need.condition, Cond):
                return [need]
            size, *others = need.condition.symbols
            (shared if others else by_size[size]).append(need)
        ordered = sorted(by_size, key=lambda size: size.order)
        needs = [need for size in ordered for need in _merged(size, by_size[size], facts)]
        needs += _essential(shared, facts.given(*(need.condition for need in needs)))
        if not shared:
            break
    return [need for need in needs if need.condition is False][:1] or needs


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
    unsolved = []
    for need in needs:
        assert isinstance(need.condition, Cond)
        changed = allowed.narrow(need.condition)
        unsolved += [need] if changed is None else []
        sources[changed] = need.source
    described, first = allowed.described(), tuple(islice(allowed.upward(), _FIRST_SIZES))
    if described is None:
        return [need._replace(first_sizes=first) for need in _essential(needs, facts)]
    fallback = sources.get("high") or needs[-1].source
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
