"""Sizes that come from float arithmetic: no formula gives them, but the input sizes do."""

from __future__ import annotations

from collections.abc import Iterator

from shapewright.algebra import Cond, Symbol, symbols_of
from shapewright.algebra.evaluation import weaken
from shapewright.engine.inference import Inference
from shapewright.graph.records import Requirement
from shapewright.rules.floats import Real


def sizes_behind(inference: Inference, *formulas: object) -> frozenset[Symbol]:
    """The symbols of the formulas, with each computed one traced to those it is computed from."""
    values = {found: key for key, found in inference.scope.environment.computed.items()}
    found: set[Symbol] = set()
    seen: set[int] = set()
    pending = [*formulas]
    while pending:
        if id(part := pending.pop()) in seen:
            continue
        seen.add(id(part))
        if isinstance(part, Real):
            pending += part.operands
        elif isinstance(part, Symbol) and part.compute and part in values:
            pending.append(values[part][0])  # type: ignore[index]
        elif isinstance(part, Symbol):
            found.add(part)
        else:
            pending += symbols_of(part)
    return frozenset(found)


def is_computable(inference: Inference, symbol: Symbol) -> bool:
    """Whether the input sizes alone decide it."""
    if not symbol.compute:
        return symbol.is_input
    return all(found.is_input for found in sizes_behind(inference, symbol))


def computed_constraints(inference: Inference) -> Iterator[tuple[Cond, Requirement]]:
    """What is required of such sizes."""
    for requirement in inference.scope.requirements:
        if any(found.compute for found in symbols_of(requirement.condition)):
            left = weaken(requirement.condition, lambda s: not is_computable(inference, s))
            if isinstance(left, Cond) and any(found.compute for found in left.symbols):
                yield left, requirement
