"""Finds the traced sizes of a model that was declared free by hand, while constants hold them."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from itertools import combinations, islice
from math import prod
from typing import Any, NamedTuple, TypeVar

from shapewright.algebra import Condition, Size, Symbol, equal, product, substitute_in, symbols_of
from shapewright.algebra.conditions import Compare
from shapewright.analysis.accepted import allowed_values, constraints_of
from shapewright.edits import kinds
from shapewright.edits.described import DescribedModel, Operation
from shapewright.edits.plan import BATCH_NAMES
from shapewright.engine.inference import Inference
from shapewright.engine.inputs import Request, resolve_input
from shapewright.errors import ModelError, listed

_T = TypeVar("_T")
_WIDEST_BAND = 128  # of sizes that give the same inner sizes, as 193 to 224 do at a stride of 32


class Repair(NamedTuple):
    """The sizes to free anew, and the lines that tell the user of it."""

    held: dict[Size, int]  # each with the number at which constants hold it
    changes: list[str]
    assumptions: list[str]


def repair_of(
    base: Inference,
    described: Callable[[], DescribedModel],
    request: Request,
    axes: Mapping[str, int],
    *,
    assume: bool,
) -> Repair:
    """The free sizes that the request names again, and that constants hold: it is a"""
    tensors, changes, assumptions = base.bound.tensors, [], []
    given = {resolve_input(base.model, name): dims for name, dims in request.inputs.items()}
    pairs = [
        pair
        for name, dims in given.items()
        if name in tensors
        for pair in zip(tensors[name].dims or (), dims, strict=False)
        if pair[1] is not None and not isinstance(pair[0], int)
    ]
    pairs = _without_plain_fixes(base, pairs)
    batches = [tensors[name].shape[axis] for name, axis in axes.items()]
    batches += [old for old, new in pairs if str(new).lower() in BATCH_NAMES]
    held = held_sizes(base, [*(old for old, _ in pairs), *batches])
    for size in {*batches} - held.keys():
        held.update({size: 1} if _is_swallowed(described(), size) else {})
    again = (old for old, new in pairs if isinstance(old, Symbol) and old.name == new)
    named: list[Size] = [*dict.fromkeys(old for old in again if old not in held)]
    if found := named and _likely_sizes(described(), named):
        node, sizes = found
        traced = ", ".join(f"{size}={sizes[size]}" for size in named if size in sizes)
        if not assume:
            raise ModelError(
                f"{node} reshapes to constants that may hold the traced sizes, {traced}. With "
                "--assume they are taken for that. Or first fix the traced sizes with --dim."
            )
        assumptions.append(f"The model was traced at {traced}, as {node} suggests")
        held |= sizes
    if left := [str(size) for size in named if size not in held and size not in batches]:
        changes.append(f"Left {listed(left)} free, as before: no constant shape holds it")
    return Repair(held, changes, assumptions)


def _constant_targets(model: DescribedModel) -> Iterator[tuple[Operation, list[int | None]]]:
    for node in model.operations:
        is_constant = all(x is None or x.is_constant for x in node.inputs[1:])
        if isinstance(node.kind, kinds.Reshape) and is_constant and node.input(0).dims is not None:
            entries = node.kind.target
            yield node, [size if isinstance(size, int) else None for size in entries]


def _is_swallowed(model: DescribedModel, batch: Size) -> bool:
    """Whether a constant target, such as [1, -1], still has the traced batch of 1."""
    return isinstance(batch, Symbol) and any(
        target[:1] == [1] and batch in symbols_of(*(node.outputs[0].dims or ()))
        for node, target in _constant_targets(model)
    )


def _likely_sizes(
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


def _without_plain_fixes(base: Inference, pairs: list[tuple[Size, _T]]) -> list[tuple[Size, _T]]:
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
