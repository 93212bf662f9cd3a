"""What a request asks of each input dim: to be fixed, renamed, freed, or to be the batch."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from typing import Any, NamedTuple, TypeAlias

from shapewright.algebra import (
    Condition,
    Size,
    Symbol,
    substitute,
    substitute_in,
    symbol,
    symbols_of,
)
from shapewright.algebra.conditions import Compare
from shapewright.analysis.accepted import allowed_values, needs_of
from shapewright.engine.inference import Inference
from shapewright.engine.inputs import Request, bind, listed, resolve_input
from shapewright.errors import ModelError
from shapewright.graph.names import identifier

Shapes: TypeAlias = dict[str, tuple[Size, ...] | None]
Dim: TypeAlias = tuple[str, int]  # an input, and an axis of it

BATCH_NAMES = ("batch", "batch_size")
_WIDEST_BAND = 128  # of sizes that give the same inner sizes, as 193 to 224 do at a stride of 32


class Plan(NamedTuple):
    """The inputs' shapes after each stage."""

    start: Shapes  # free sizes are fixed or renamed; those to be freed have their old numbers
    sample: Shapes  # sizes within a sample are freed
    general: Shapes  # the batch is freed too
    final: Shapes  # sizes that were freed only to get another number have that number
    resized: dict[Symbol, int]  # the old number of each size that is freed in `sample`
    numbers: dict[Symbol, int]
    batch: Symbol | None
    batch_axes: dict[str, int]


def plan_of(base: Inference, request: Request, batch_axes: Mapping[str, int]) -> Plan:
    """`base` is the model as declared. `batch_axes` are to be the batch whatever their names."""
    model, wanted = base.model, bind(base.model, request)
    typed = {resolve_input(model, name): dims for name, dims in request.inputs.items()}
    old = {name: base.bound.tensors.get(name, x).dims for name, x in wanted.tensors.items()}
    new = {name: list(x.dims) for name, x in wanted.tensors.items() if x.dims is not None}
    for name, dims in new.items():
        if len(old[name] or dims) != len(dims) or (old[name] == () and dims):
            raise ModelError(f"{name} has rank {len(old[name] or ())}, which no edit changes.")
    named = {(n, a) for n, dims in typed.items() for a, size in enumerate(dims) if size is not None}
    was = _old_sizes(base, old, new, named, batch_axes)
    freed = {d: n for d, n in was.items() if isinstance(n, int) and n != new[d[0]][d[1]]}
    batched = _batch_dims(was, freed, new, batch_axes)
    freed.update((dim, n) for dim in batched if isinstance(n := was[dim], int))
    taken = {size.name for size in wanted.free}
    general = {name: dims[:] for name, dims in new.items()}
    numbers: dict[Symbol, int] = {}
    stand_ins: dict[tuple[int, int], Symbol] = {}  # dims that change alike are one size
    for (name, axis), number in freed.items():
        size = new[name][axis]
        if (name, axis) in batched[1:]:
            first, at = batched[0]
            general[name][axis], new[name][axis] = general[first][at], new[first][at]
        elif (name, axis) in batched and (isinstance(size, int) or (name, axis) not in named):
            stand_in = general[name][axis] = _unused("batch", taken - {str(size)})
            if isinstance(size, int) and size != number:
                numbers[stand_in] = size
            else:
                new[name][axis] = stand_in
        elif isinstance(size, int):
            stand_in = _unused(f"{identifier(name)}_{axis}", taken)
            stand_in = general[name][axis] = stand_ins.setdefault((number, size), stand_in)
            numbers[stand_in] = size
            taken.add(stand_in.name)
    batch = general[batched[0][0]][batched[0][1]] if batched else None
    assert batch is None or isinstance(batch, Symbol)
    sizes = _old_numbers(general, freed)
    resized = {size: n for size, n in sizes.items() if size is not batch or n != 1}

    def staged(shapes: Mapping[str, list[Size]], numbers: Mapping[Symbol, int]) -> Shapes:
        return {
            name: tuple(substitute(size, numbers) for size in shapes[name]) if name in new else None
            for name in old
        }

    return Plan(
        start=staged(general, sizes),
        sample=staged(general, {size: n for size, n in sizes.items() if size not in resized}),
        general=staged(general, {}),
        final=staged(new, {}),
        resized=resized,
        numbers=numbers,
        batch=batch,
        batch_axes=dict(batched),
    )


def _old_sizes(
    base: Inference,
    old: Shapes,
    new: Mapping[str, list[Size]],
    named: set[Dim],
    batch_axes: Mapping[str, int],
) -> dict[Dim, Size]:
    """As declared, but with the traced size for a named dim that constants hold."""
    was = {(n, axis): size for n, dims in old.items() for axis, size in enumerate(dims or ())}
    held = held_sizes(base, [was[dim] for dim in (*named, *batch_axes.items()) if dim in was])
    named_batch = [(n, axis) for n, axis in named if str(new[n][axis]).lower() in BATCH_NAMES]
    for dim in (*named_batch, *batch_axes.items()):
        if dim in was and _is_swallowed(base, was[dim]):
            held.setdefault(was[dim], 1)
    return {dim: held.get(size, size) for dim, size in was.items()}


def _unused(name: str, taken: set[str]) -> Symbol:
    while name in taken:
        name += "_"
    return symbol(name)


def _batch_dims(
    was: Mapping[Dim, Size],
    freed: Mapping[Dim, int],
    new: Mapping[str, list[Size]],
    batch_axes: Mapping[str, int],
) -> list[Dim]:
    """In the order of `freed`."""
    found = [d for d in freed if str(new[d[0]][d[1]]).lower() in BATCH_NAMES]
    leading = [d for d, number in freed.items() if d[1] == 0 and number == 1]
    if leading and not found and not batch_axes:
        size = new[leading[0][0]][0]
        is_unnamed = isinstance(size, Symbol) and size.name.endswith("_0")
        found = [
            (name, axis)
            for name, axis in freed
            if freed[name, axis] == 1
            if (new[name][axis] == size and (axis == 0 or isinstance(size, Symbol)))
            or (is_unnamed and axis == 0 and str(new[name][0]).endswith("_0"))
        ]
    chosen = [dim for dim in batch_axes.items() if isinstance(was[dim], int)]
    found = [dim for dim in (*freed, *chosen) if dim in found or dim in chosen]
    found = [*dict.fromkeys(found)]
    if len(dict(found)) < len(found):
        raise ModelError("An input can have the batch on one axis only.")
    return found


def _old_numbers(general: Mapping[str, list[Size]], freed: Mapping[Dim, int]) -> dict[Symbol, int]:
    numbers: dict[Symbol, int] = {}
    for (name, axis), number in freed.items():
        size = general[name][axis]
        assert isinstance(size, Symbol)
        if numbers.setdefault(size, number) != number:
            raise ModelError(f"{size} cannot name both a size of {numbers[size]} and of {number}.")
    return numbers


def held_sizes(base: Inference, sizes: Iterable[Size]) -> dict[Size, int]:
    """Those of these free sizes that constants hold to the traced size, with that size."""
    conditions = [need.condition for need in needs_of(base)]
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


def _is_swallowed(base: Inference, batch: Size) -> bool:
    """Whether a constant target, such as [1, -1], still has the traced batch of 1."""
    frame = base.frame
    return isinstance(batch, Symbol) and any(
        (frame[node.inputs[1]].values or ())[:1] == (1,)
        and batch in symbols_of(*(frame[node.outputs[0]].dims or ()))
        and frame[node.inputs[1]].is_constant
        for node in frame.graph.nodes
        if node.op == "Reshape" and node.inputs[1:]
    )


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
