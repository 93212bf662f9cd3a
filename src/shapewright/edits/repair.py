"""Finds the traced sizes of a model that was declared free by hand, while constants hold them."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping
from itertools import combinations, islice
from math import prod
from typing import Any, TypeVar

from shapewright.algebra import Condition, Size, Symbol, equal, product, substitute_in, symbols_of
from shapewright.algebra.conditions import Compare
from shapewright.analysis.accepted import allowed_values, constraints_of
from shapewright.edits import kinds
from shapewright.edits.described import DescribedModel, Operation
from shapewright.engine.inference import Inference
from shapewright.errors import ModelError, listed

_T = TypeVar("_T")
_WIDEST_BAND = 128  # of sizes that give the same inner sizes, as 193 to 224 do at a stride of 32


def _constant_targets(model: DescribedModel) -> Iterator[tuple[Operation, list[int | None]]]:
    for node in model.operations:
        is_constant = all(x is None or x.is_constant for x in node.inputs[1:])
        if isinstance(node.kind, kinds.Reshape) and is_constant and node.input(0).dims is not None:
            entries = node.kind.target
            yield node, [size if isinstance(size, int) else None for size in entries]


def is_swallowed(model: DescribedModel, batch: Size) -> bool:
    """Whether a constant target, such as [1, -1], still has the traced batch of 1."""
    return isinstance(batch, Symbol) and any(
        target[:1] == [1] and batch in symbols_of(*(node.outputs[0].dims or ()))
        for node, target in _constant_targets(model)
    )


def likely_sizes(
    model: DescribedModel, sizes: Collection[Size]
) -> tuple[Operation, dict[Size, int]] | None:
    """Traced sizes that a -1 hides: they stand in order in a target whose -1 would come to 1.

    The target may as well be meant as it is, so this is a guess.
    """
    for node, target in _constant_targets(model):
        dims = node.input(0).shape
        free = [size for size in dims if symbols_of(size)]
        entries = [size for size in target if size is not None and size > 1]
        is_apart = all(len(symbols_of(size)) == 1 for size in free) and symbols_of(*free) <= {
            *sizes
        }
        if len(free) < 2 or not is_apart or target.count(None) != 1:
            continue
        fixed = product(size for size in dims if not symbols_of(size))
        for chosen in reversed([*combinations(entries, len(free))]):
            conditions = [*map(equal, free, chosen)]
            found = {size: _traced(size, conditions, {}) for size in symbols_of(*free)}
            if fixed * prod(chosen) == prod(entries) and all(found.values()):
                return node, {size: number or 0 for size, number in found.items()}
    return None


def without_plain_fixes(base: Inference, pairs: list[tuple[Size, _T]]) -> list[tuple[Size, _T]]:
    """Of free sizes with what is asked of each. Numbers at which the model runs need no repair."""
    numbers = {old: new for old, new in pairs if isinstance(old, Symbol) and isinstance(new, int)}
    conditions = (substitute_in(c.condition, numbers) for c in constraints_of(base))
    if any(condition is False for condition in conditions):
        return pairs
    return [(old, new) for old, new in pairs if old not in numbers]


def held_sizes(base: Inference, sizes: Iterable[Size]) -> dict[Size, int]:
    """Those of these free sizes that constants hold to the traced size, with that size."""
    conditions = [constraint.condition for constraint in constraints_of(base)]
    free = [size for size in base.bound.free if size in {*sizes}]
    held: dict[Any, int] = {}
    for _ in free:
        for size in free:
            if size not in held and (number := _traced(size, conditions, held)):
                held[size] = number
        tied = [*_products(conditions, held)]
        leading = {x.dims[0] for x in base.bound.tensors.values() if x.dims}
        # Where a product is held, the export's batch was 1 as it nearly always is.
        held.update((s, 1) for c in tied for s in symbols_of(c) if s in leading and s in free)
    if tied := [c for c in _products(conditions, held) if symbols_of(c) & {*free}]:
        raise ModelError(
            f"Constants hold {tied[0]}, which does not show the traced sizes. First fix "
            f"{listed(sorted(map(str, symbols_of(tied[0]))))} with --dim, then free them."
        )
    return held


def _products(conditions: Iterable[Condition], held: Mapping[Symbol, int]) -> Iterator[Condition]:
    """Equations that tie a product of several sizes to a number."""
    for condition in (substitute_in(condition, held) for condition in conditions):
        if isinstance(condition, Compare) and condition.relation == "==":
            terms = condition.size.terms
            if len(terms) == 2 and () in terms and len(condition.symbols) > 1:
                yield condition


def _traced(size: Symbol, conditions: list[Condition], held: Mapping[Symbol, int]) -> int | None:
    allowed = allowed_values(size, conditions, held, 1)
    first = [*islice(allowed.upward(), _WIDEST_BAND + 2)]
    if not first or len(first) > _WIDEST_BAND + 1:
        return None
    # A size of 1 broadcasts, so small sizes often run beside the traced one. A limit has no gap.
    top = [n for at, n in enumerate(first) if first[-1] - n == len(first) - 1 - at]
    if len(first) > 1 and (top[0] == 1 or len(first) > 2 * len(top)):
        return None
    return max(top, key=lambda n: n & -n)
