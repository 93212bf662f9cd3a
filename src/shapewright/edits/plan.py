"""What a request asks of each input dim: to be fixed, renamed, freed, or to be the batch."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple, TypeAlias

from shapewright.algebra import (
    Size,
    Symbol,
    substitute,
    symbol,
    symbols_of,
)
from shapewright.engine.inference import Inference
from shapewright.engine.inputs import Request, bind, resolve_input
from shapewright.errors import ModelError
from shapewright.graph.names import identifier

Shapes: TypeAlias = dict[str, tuple[Size, ...] | None]
Dim: TypeAlias = tuple[str, int]  # an input, and an axis of it

BATCH_NAMES = ("batch", "batch_size")


class Plan(NamedTuple):
    """The inputs' shapes after each stage."""

    start: Shapes  # free sizes are fixed or renamed; those to be freed have their old numbers
    sample: Shapes  # sizes within a sample are freed
    general: Shapes  # the batch is freed too
    final: Shapes  # sizes that were freed only to get another number have that number
    traced: dict[Symbol, int]  # the old number of each size that is freed in `sample`
    numbers: dict[Symbol, int]
    batch: Symbol | None
    batch_axes: dict[str, int]

    @property
    def traced_by_name(self) -> dict[str, int]:
        return {size.name: old for size, old in self.traced.items()}

    @property
    def within_sample(self) -> list[Symbol]:
        """The freed sizes but the batch, in the order of the inputs' axes."""
        dims = dict.fromkeys(size for dims in self.sample.values() for size in dims or ())
        found = (size for size in dims if isinstance(size, Symbol) and size in self.traced)
        return [size for size in found if size is not self.batch]


def same_by_name(a: Sequence[Size] | None, b: Sequence[Size] | None) -> bool:
    """Whether two shapes agree, though each reading of a model makes symbols of its own."""
    if a is None or b is None:
        return a is b
    plain = {found: symbol(found.name) for found in symbols_of(*a, *b)}
    return [substitute(size, plain) for size in a] == [substitute(size, plain) for size in b]


def spelled(sizes: Mapping[str, int], plan: Plan) -> str:
    """Numbers for the freed sizes, in the user's names. Without names, as the inputs' shapes."""
    if not any(size.name in sizes for size in plan.numbers):
        return ", ".join(f"{name}={number}" for name, number in sizes.items())
    return " and ".join(
        f"{name}={','.join(str(sizes.get(str(size), size)) for size in dims)}"
        for name, dims in plan.sample.items()
        if dims and any(str(size) in sizes for size in dims)
    )


def plan_of(
    base: Inference, request: Request, batch_axes: Mapping[str, int], held: Mapping[Size, int]
) -> Plan:
    """`base` is the model as declared. `batch_axes` are to be the batch whatever their names.

    `held` are sizes that are declared free, with the numbers at which constants hold them.
    """
    model, wanted = base.model, bind(base.model, request)
    typed = {resolve_input(model, name): dims for name, dims in request.inputs.items()}
    old = {name: base.bound.tensors.get(name, x).dims for name, x in wanted.tensors.items()}
    new = {name: list(x.dims) for name, x in wanted.tensors.items() if x.dims is not None}
    for name, dims in new.items():
        if len(old[name] or dims) != len(dims) or (old[name] == () and dims):
            raise ModelError(f"{name} has rank {len(old[name] or ())}, which no edit changes.")
    named = {(n, a) for n, dims in typed.items() for a, size in enumerate(dims) if size is not None}
    was = _old_sizes(old, new, held)
    freed = {d: n for d, n in was.items() if isinstance(n, int) and n != new[d[0]][d[1]]}
    # A dim that already has a name lends it to the others.
    batched = sorted(
        _batch_dims(was, freed, new, batch_axes), key=lambda d: isinstance(new[d[0]][d[1]], int)
    )
    freed.update((dim, n) for dim in batched if isinstance(n := was[dim], int))
    taken = {size.name for size in wanted.free}
    general = {name: dims[:] for name, dims in new.items()}
    numbers: dict[Symbol, int] = {}
    stand_ins: dict[tuple[int, int], Symbol] = {}  # dims that change alike are one size
    for (name, axis), number in sorted(freed.items(), key=lambda item: item[0] in batched[1:]):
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
    traced = {size: n for size, n in sizes.items() if size is not batch or n != 1}

    def staged(shapes: Mapping[str, list[Size]], numbers: Mapping[Symbol, int]) -> Shapes:
        return {
            name: tuple(substitute(size, numbers) for size in shapes[name]) if name in new else None
            for name in old
        }

    return Plan(
        start=staged(general, sizes),
        sample=staged(general, {size: n for size, n in sizes.items() if size not in traced}),
        general=staged(general, {}),
        final=staged(new, {}),
        traced=traced,
        numbers=numbers,
        batch=batch,
        batch_axes={name: dict(batched)[name] for name in old if name in dict(batched)},
    )


def _old_sizes(
    old: Shapes, new: Mapping[str, list[Size]], held: Mapping[Size, int]
) -> dict[Dim, Size]:
    """As declared, but a free dim that is held, or that a fixed one joins, has its traced size."""
    was = {
        (n, at): held.get(size, size)
        for n, dims in old.items()
        for at, size in enumerate(dims or ())
    }
    joined = {new[n][at]: size for (n, at), size in was.items() if isinstance(size, int)}
    return {
        (n, at): size
        if isinstance(size, int) or isinstance(new[n][at], int)
        else joined.get(new[n][at], size)
        for (n, at), size in was.items()
    }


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
