"""A model with the sizes and values that were given for it set free again, to try others."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from shapewright.algebra import Condition, Expr, Size, Symbol, symbols_of
from shapewright.algebra.conditions import Compare
from shapewright.algebra.polynomial import split_by, terms_of
from shapewright.analysis.accepted import constraints_of
from shapewright.analysis.ranges import broadcast_match
from shapewright.analysis.samples import typical_sample
from shapewright.analysis.verdict import generalised
from shapewright.engine.inference import Inference, infer_model
from shapewright.engine.inputs import resolve_input
from shapewright.engine.simplification import has_named_elements
from shapewright.graph.records import Site
from shapewright.graph.tensor import Tensor


class Adjustable(NamedTuple):
    inference: Inference
    given: dict[str, int]  # the numbers that were given, by the names of their symbols
    usual: dict[str, int]  # for every size, a number to start from


def adjustable(fixed: Inference) -> Adjustable:
    if not any(fixed.request):
        return Adjustable(fixed, {}, typical_sample(fixed))
    general = generalised(fixed)
    inference, values = _with_free_values(general.inference)
    given = {size.name: number for size, number in general.given.items()}
    usual = {**typical_sample(inference), **typical_sample(fixed), **given}
    for size, _, _ in fixed.filled:  # it was not given, and so follows the others
        given.pop(size.name, None)
    return Adjustable(inference, {**given, **values}, usual)


def _with_free_values(pinned: Inference) -> tuple[Inference, dict[str, int]]:
    """Values stay pinned if less would be known without them, as when they are axes."""
    model, request = pinned.model, pinned.request
    values = {resolve_input(model, name): value for name, value in request.values.items()}
    freed = {n: x for n in values if has_named_elements(x := pinned.bound.tensors[n])}
    if not freed:
        return pinned, {}
    inputs = {**request.inputs, **{name: x.fixed_shape for name, x in freed.items()}}
    kept = {name: value for name, value in values.items() if name not in freed}
    inference = infer_model(model, request._replace(inputs=inputs, values=kept))
    if _unknowns(inference) > _unknowns(pinned) or inference.bound.free != pinned.bound.free:
        return pinned, {}
    pairs = (zip(inference.frame[n].elements(), x.ints(), strict=True) for n, x in freed.items())
    return inference, {found.name: number for own in pairs for found, number in own}


def _unknowns(inference: Inference) -> int:
    outputs = (inference.frame[name] for name in inference.outputs.values())
    found = symbols_of(*(size for y in outputs if y for size in y.dims or ()))
    origins = inference.scope.environment.origins
    arisen = {s for s in found if not s.is_input and not s.compute and origins[s.name].site}
    return len(inference.scope.remarks) + len(arisen - side_sizes(inference).keys())


def side_sizes(inference: Inference) -> dict[Symbol, list[tuple[Condition, Size]]]:
    """What each unknown that a branch on data gives is on each side, once the side is known."""
    found: dict[Symbol, list[tuple[Condition, Size]]] = {}
    origins = inference.scope.environment.origins
    for frame in inference.frame.walk():
        for node, region in frame.regions.items():
            site = Site(frame.scope.prefix, node)
            pairs = zip(region.conditions, region.frames, strict=False)
            sides = [(condition, inner.results) for condition, inner in pairs if not inner.is_dead]
            for port, name in enumerate(node.outputs if region.kind == "branch" else ()):
                joined = _sizes(frame[name])
                own = [(c, _sizes(results[port])) for c, results in sides if port < len(results)]
                for key, size in joined.items():
                    if (
                        isinstance(size, Symbol)
                        and not size.is_input
                        and origins[size.name].site == site
                    ):
                        found[size] = [(c, sizes[key]) for c, sizes in own if key in sizes]
    return found


def _sizes(x: Tensor | None) -> dict[tuple[int, int, int], Size]:
    """Its dims and its elements, under keys that only tensors of the same form share."""
    parts = enumerate((x.dims or (), x.values or ()) if x else ())
    sizes = {(part, len(own), at): n for part, own in parts for at, n in enumerate(own)}
    return {key: size for key, size in sizes.items() if isinstance(size, int | Expr)}


def ties(inference: Inference) -> Iterator[dict[Symbol, Size]]:
    """For each condition that makes one size follow from others, each such size and its formula.

    That is an equation, a broadcast, or a least value such as `total >= past + length`.
    """
    stated = (constraint.condition for constraint in constraints_of(inference))
    matches = map(broadcast_match, inference.scope.requirements)
    for condition in dict.fromkeys((*stated, *matches)):
        if condition is not None and (solved := _solved(condition)):
            yield solved


def _solved(condition: Condition) -> dict[Symbol, Size]:
    if not isinstance(condition, Compare) or not all(s.is_input for s in condition.symbols):
        return {}
    solved: dict[Symbol, Size] = {}
    for size in sorted(condition.symbols, key=lambda found: found.order):
        factor, rest = split_by(condition.size, size)
        if factor not in (1, -1) or size in symbols_of(rest) or isinstance(rest, int):
            continue
        formula = -factor * rest
        grows = all(own > 0 for monomial, own in terms_of(formula).items() if monomial)
        if grows and (condition.relation == "==" or (condition.relation, factor) == (">=", 1)):
            solved[size] = formula
    return solved
