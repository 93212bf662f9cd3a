"""Finds input sizes, and values of small inputs, that a model accepts."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, islice
from typing import TypeAlias

from shapewright.algebra import Condition, Expr, Symbol, substitute_in
from shapewright.algebra.evaluation import weaken
from shapewright.algebra.search import Predicate
from shapewright.algebra.ties import Ties
from shapewright.analysis.accepted import allowed_values, constraints_of
from shapewright.analysis.computed import computed_constraints, sizes_behind
from shapewright.analysis.ranges import search_in
from shapewright.engine.inference import Inference

Ranges: TypeAlias = Mapping[Symbol, tuple[int, int]]

# The first of several sizes, most often a batch; the second; and the step to each later one.
_AIMS = ((2, 7, 2), (1, 32, 8), (3, 21, 3), (1, 1, 0), (5, 70, 9))
_CHOICES = 4  # values to try for a size, on each side of its aim
_MOST_TRIES = 2000
_USUAL_SIZE = 256


def fed_values(inference: Inference) -> list[Symbol]:
    """The unknowns that stand for the elements of small inputs."""
    tensors = (inference.frame[name] for name in inference.inputs)
    return [v for x in tensors for v in x.values or () if isinstance(v, Symbol)]


def accepted_samples(inference: Inference) -> Iterator[dict[str, int]]:
    """A few different ones, with sizes that differ from each other where they can."""
    free, values = inference.bound.free, fed_values(inference)
    chosen = {*free, *values}
    conditions = [
        weaken(requirement.condition, lambda found: found not in chosen)
        for requirement in inference.scope.requirements
    ]
    conditions += inference.bound.limits
    seen, lead = [], int(len(free) > 1)
    for first, second, step in _AIMS:
        aims = [
            (size, second + step * (at - lead) if at >= lead else first)
            for at, size in enumerate(free)
        ]
        aims += [(value, 1 if value.high is None else 0) for value in values]
        sample = _search(aims, conditions, inference)
        if sample is not None and sample not in seen:
            seen.append(sample)
            yield sample


def _search(
    aims: Sequence[tuple[Symbol, int]], conditions: list[Condition], inference: Inference
) -> dict[str, int] | None:
    """Depth first, with the values nearest to each aim first."""
    sizes = {*inference.bound.free}
    # The solved ones show what several requirements leave to a single size.
    conditions = [*conditions, *(constraint.condition for constraint in constraints_of(inference))]
    computed = [
        Predicate(c, sizes_behind(inference, c)) for c, _ in computed_constraints(inference)
    ]
    sample: dict[str, int] = {}
    ties, numbers = Ties(conditions), dict[Symbol, int]()

    def choices(at: int) -> Iterator[int]:
        size, aim = aims[at]
        least = int(size in sizes and (aim > 0 or size in inference.nonempty))
        allowed = allowed_values(size, ties.of(size), numbers, least)
        own = [constraint for constraint in computed if size in constraint.sizes]
        earlier = {s.name: sample[s.name] for s, _ in aims[:at]} if own else {}

        def first(values: Iterator[int], count: int) -> Iterator[int]:
            tried = islice(values, _MOST_TRIES)
            fit = (n for n in tried if all(c.allows({**earlier, size.name: n}) for c in own))
            return islice(fit, count)

        above, below = allowed.upward(aim), allowed.downward(aim - 1)
        found = chain(first(above, _CHOICES), first(below, _CHOICES), first(allowed.upward(), 1))
        return (value for value in found if not isinstance(size.high, int) or value <= size.high)

    if False in conditions or not aims:
        return None if False in conditions else {}
    stack = [choices(0)]
    for _ in range(_MOST_TRIES + len(aims)):
        size = aims[len(stack) - 1][0]
        if (value := next(stack[-1], None)) is None:
            stack.pop()
            numbers.pop(size, None)
            if not stack:
                break
            continue
        sample[size.name] = numbers[size] = value
        if all(substitute_in(condition, numbers) is not False for condition in ties.of(size)):
            if len(stack) == len(aims):
                return sample
            stack.append(choices(len(stack)))
    return None


def typical_sample(inference: Inference) -> dict[str, int]:
    """Sizes to show figures at: a batch of 1, and for the others what runs near a usual size."""
    usual = {size.name: aim for size, aim in _usual(inference).items()}
    return sample_within(inference, {}) or search_in(inference, {}).sample(usual) or usual


def sample_within(inference: Inference, ranges: Ranges) -> dict[str, int] | None:
    """As typical, but with each of these sizes at the least of its range that runs."""
    usual = _usual(inference)
    aims = [(size, low) for size, (low, _) in ranges.items()]
    aims += [(size, aim) for size, aim in usual.items() if size not in ranges]
    conditions = [
        *(weaken(r.condition, lambda s: not s.is_input) for r in inference.scope.requirements),
        *inference.bound.limits,
        *(end for size, (low, high) in ranges.items() for end in (size >= low, size <= high)),
    ]
    # The nearest size that runs may be one at which a window gives nothing.
    outputs = (inference.frame[name] for name in inference.outputs.values())
    dims = dict.fromkeys(n for x in outputs for n in x.dims or () if isinstance(n, Expr))
    free, facts = usual.keys() - ranges.keys(), inference.scope.facts
    filled = [n >= 1 for n in dims if n.symbols <= free and not facts.proves(n >= 1)]
    sample = _search(aims, [*conditions, *filled], inference) if filled else None
    sample = sample or _search(aims, conditions, inference)
    return sample and {size.name: sample[size.name] for size in usual}


def _usual(inference: Inference) -> dict[Symbol, int]:
    leading = {x.dims[0] for x in inference.bound.tensors.values() if x.dims and x.dims[1:]}
    return {size: 1 if size in leading else _USUAL_SIZE for size in inference.bound.free}
