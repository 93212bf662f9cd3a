"""Which sizes run, of whole ranges and next to given ones."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, combinations, islice
from typing import NamedTuple, TypeAlias

from shapewright.algebra import Cond, Condition, Expr, Symbol, equal, substitute_in, symbols_of
from shapewright.algebra.search import Ends, Predicate, Sample, Search, predicates
from shapewright.analysis.accepted import Constraint, allowed_values, constraints_of
from shapewright.analysis.computed import computed_constraints, sizes_behind
from shapewright.analysis.verdict import General, failure_of
from shapewright.engine.inference import Inference, infer_model
from shapewright.graph.records import BroadcastTemplate, Requirement

_Ranges: TypeAlias = Mapping[Symbol, tuple[int, int]]

_MOST_EMPTY = 4  # sizes, of which each subset is inferred
_MOST_CANDIDATES = 5000
_MOST_INFERENCES = 12  # to find one size that runs, where no condition shows the way


class Ranged(NamedTuple):
    sizes: dict[Symbol, list[int]]
    is_exact: bool  # if not, some are listed only because nothing proves that they fail


def predicates_of(inference: Inference) -> list[Predicate]:
    """All that is required of the input sizes, float arithmetic included."""
    stated = (
        constraint.condition
        for constraint in constraints_of(inference)
        if isinstance(constraint.condition, Cond)
    )
    computed = (
        Predicate(c, sizes_behind(inference, c)) for c, _ in computed_constraints(inference)
    )
    return [*predicates([*stated, *inference.bound.limits]), *computed]


def search_in(inference: Inference, ranges: Mapping[Symbol, Ends]) -> Search:
    """A free size without a range may be any."""
    ends: dict[Symbol, Ends] = {
        s: (int(s in inference.nonempty), None) for s in inference.bound.free
    }
    return Search(predicates_of(inference), {**ends, **ranges})


def sizes_that_run(inference: Inference, ranges: _Ranges) -> Ranged:
    """Those in each range with which some sizes in the other ranges, and free ones, run."""
    found: dict[Symbol, set[int]] = {size: set() for size in ranges}
    is_exact = True
    for case, empty, left in _cases(inference, ranges):
        if failure_of(case):
            continue
        own = {size.name: size for size in case.bound.free}
        ends: dict[Symbol, Ends] = dict.fromkeys(inference.nonempty, (1, None))
        ends |= left
        search = search_in(case, {own[s.name]: pair for s, pair in ends.items() if s not in empty})
        if not search.is_possible():
            continue
        least = search.sample({}) if len(left) > 1 else None
        runs = _confirmed(case, {size: [*search.values(own[size.name])] for size in left}, least)
        is_exact &= search.is_exact
        for size in ranges if all(runs.values()) else ():
            found[size].update(runs.get(size, [0]))
    return Ranged({size: sorted(numbers) for size, numbers in found.items()}, is_exact)


def _cases(
    inference: Inference, ranges: _Ranges
) -> Iterator[tuple[Inference, Sequence[Symbol], _Ranges]]:
    """Each with the sizes that are 0 in it, and the ranges of the others.

    Formulas may depend on the premise that no input is empty, so 0 is inferred as a number. With
    many such sizes there would be too many cases, and one inference does without the premise.
    """
    from_zero = [size for size, (low, _) in ranges.items() if low == 0]
    if len(from_zero) > _MOST_EMPTY:
        yield infer_model(inference.model, inference.request, allow_empty=True), (), ranges
        return
    for empty in _subsets(from_zero):
        left = {s: (max(low, 1), high) for s, (low, high) in ranges.items() if s not in empty}
        if all(high > 0 for _, high in left.values()):
            yield _fixed(inference, dict.fromkeys(empty, 0)), empty, left


def _subsets(sizes: Sequence[Symbol]) -> Iterator[tuple[Symbol, ...]]:
    return chain.from_iterable(combinations(sizes, count) for count in range(len(sizes) + 1))


def _fixed(inference: Inference, numbers: Mapping[Symbol, int]) -> Inference:
    request = inference.request
    dims = {**request.dims, **{size.name: number for size, number in numbers.items()}}
    return infer_model(inference.model, request._replace(dims=dims)) if numbers else inference


def _confirmed(
    inference: Inference, runs: Mapping[Symbol, list[int]], least: Sample | None
) -> dict[Symbol, list[int]]:
    """The premises are least safe at the smallest sizes, so those are inferred as numbers.

    One inference serves all that are at their smallest in the `least` sample.
    """
    together = {s: own[0] for s, own in runs.items() if least and own[:1] == [least[s.name]]}
    if len(together) < 2 or failure_of(_fixed(inference, together)):
        together = {}

    def from_first(size: Symbol, numbers: list[int]) -> list[int]:
        smallest = enumerate(numbers[:_MOST_INFERENCES])
        passed = (at for at, n in smallest if not failure_of(_fixed(inference, {size: n})))
        return numbers[next(passed, _MOST_INFERENCES) :]

    return {s: own if s in together else from_first(s, own) for s, own in runs.items()}


def nearest_sizes(general: General, size: Symbol, broken: Iterable[Constraint]) -> list[int]:
    """The next below and above that run, leaving aside sizes that fail for other reasons."""
    inference = general.inference
    groups = [sizes_behind(inference, constraint.condition) for constraint in broken]
    apart = frozenset().union(*groups).difference(*(group for group in groups if size in group))
    others = {s: n for s, n in general.given.items() if s is not size and s not in apart}
    related = [c for c in predicates_of(inference) if size in c.sizes]
    sample = {other.name: number for other, number in others.items()}

    def nearest(wanted: Sequence[Predicate]) -> Iterator[int]:
        allowed = allowed_values(size, (c.condition for c in wanted), others, 1)
        number = general.given[size]
        for candidates in (allowed.downward(number - 1), allowed.upward(number + 1)):
            likely = (
                n
                for n in islice(candidates, _MOST_CANDIDATES)
                if all(c.allows({**sample, size.name: n}) for c in wanted)
            )
            tried = islice(likely, 2 if groups else _MOST_INFERENCES)
            yield from islice(
                (n for n in tried if not failure_of(general.at({**others, size: n}))), 1
            )

    # A size of 1 broadcasts with any other, but one that matches is what was meant.
    matches = [c for c in _matches(general) if size in c.sizes]
    return [*(nearest([*related, *matches]) if matches else ())] or [*nearest(related)]


def broadcast_match(requirement: Requirement) -> Condition | None:
    """That two sizes are equal, if the requirement is that they broadcast."""
    sizes = [value for value in requirement.values if isinstance(value, int | Expr)]
    is_broadcast = isinstance(requirement.template, BroadcastTemplate) and len(sizes) == 2
    return equal(*sizes) if is_broadcast else None


def _matches(general: General) -> Iterator[Predicate]:
    """For each broadcast that fails at the given sizes, that its two sides are equal."""
    inference, sample = general.inference, {s.name: n for s, n in general.given.items()}
    for requirement in inference.scope.requirements:
        match, condition = broadcast_match(requirement), requirement.condition
        if isinstance(match, Cond) and isinstance(condition, Cond):
            holds = Predicate(condition, symbols_of(condition)).allows(sample)
            if not holds or substitute_in(condition, general.given) is False:
                yield Predicate(match, sizes_behind(inference, match))
