"""Operators that give the same elements another shape or order."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from itertools import combinations

from shapewright.algebra import Size, all_of, any_of, equal, negate, product, unequal
from shapewright.graph.axes import independent, keeps_order
from shapewright.graph.scope import (
    UnknowableError,
    choose,
    divide_exactly,
    fail,
    is_computable,
    larger,
    proves,
    require,
    same,
    simplify,
    unknown,
)
from shapewright.graph.tensor import Either, Shape, Tensor, vector
from shapewright.rules.contents import by_offsets, strides


def shape_of(x: Tensor, dtype: str | None = "int64") -> Tensor:
    if x.dims is None:
        return Tensor(dtype, (unknown("the rank of its input is not known"),))
    return vector(x.dims, dtype)


def regrouped(x: Tensor, shape: Sequence[Size]) -> Tensor:
    """`x` under a shape that is known to hold as many elements."""
    keeps_order()
    return x.viewed(shape)


def reshape(
    x: Tensor, target: Sequence[Size], *, skips_zeros: bool = False, rounds_down: bool = False
) -> Tensor:
    """One entry of `target` may be -1, for what is left.

    With `skips_zeros`, a -1 beside a 0 is worked out from the sizes that are not 0.
    They must divide evenly, unless it `rounds_down`.
    """
    if target.count(-1) > 1:
        fail("has more than one -1 in its target")
    for entry in target:
        require(
            entry >= (0 if -1 in target and entry != -1 else -1), "is given a size of {}", entry
        )
    doubtful = [entry for entry in target if entry != -1 and not proves(entry >= 0)]
    if doubtful and -1 not in target:
        return _reshape_in_doubt(x, target, doubtful, skips_zeros)
    if x.dims is None:
        rest = "the rank of its input is not known"
        return regrouped(x, [unknown(rest) if size == -1 else size for size in target])
    # Sizes on both sides cancel first: that keeps products short, and conditions plain.
    have, wanted = list(x.dims), [size for size in target if size != -1]
    shared = []
    for size in wanted[:]:
        if size in have and (-1 in target or proves(size >= 1)):
            have.remove(size)
            wanted.remove(size)
            shared.append(size)
    count, needed = product(have), product(wanted)
    sides = _Listed(x.dims), _Listed(tuple(target))
    if -1 not in target:
        require(equal(count, needed), "cannot reshape {} to {}", *sides)
        return regrouped(x, target)
    excused = skips_zeros and any_of(*(equal(size, 0) for size in x.dims))
    for size in (*shared, *wanted):
        template = "cannot reshape {} to {}: -1 is undecided beside a 0"
        require(any_of(excused, size >= 1), template, *sides)
    no_zero = all_of(*(size >= 1 for size in (*shared, *wanted))) if skips_zeros else True
    if skips_zeros:
        count = product(choose(no_zero, size, larger(size, 1)) for size in have)
        needed = product(larger(size, 1) for size in wanted)
    divides = any_of(rounds_down and negate(no_zero), equal(count % needed, 0))
    require(divides, "cannot reshape {} to {}", *sides)
    left = simplify(simplify(count) // simplify(needed))
    return regrouped(x, [left if size == -1 else size for size in target])


def _reshape_in_doubt(
    x: Tensor, target: Sequence[Size], doubtful: list[Size], skips_zeros: bool
) -> Tensor:
    """Some entries may turn out to be -1."""
    if x.dims is not None and len(doubtful) == 1:
        others = product(entry for entry in target if entry != doubtful[0])
        if proves(others >= 1):
            result = reshape(x, [-1 if entry == doubtful[0] else entry for entry in target])
            found = result.shape[target.index(doubtful[0])]
            fits = any_of(doubtful[0] < 0, equal(doubtful[0], found))
            require(fits, "cannot reshape {} to {}", _Listed(x.dims), _Listed(target))
            return result
    for pair in combinations(doubtful, 2):
        require(any_of(*(entry >= 0 for entry in pair)), "has more than one -1 in its target")
    reason = "its target depends on the data"
    if x.dims is None:
        return regrouped(x, [unknown(reason) if entry in doubtful else entry for entry in target])
    template, sides = "cannot reshape {} to {}", (_Listed(x.dims), _Listed(target))
    no_zero = all_of(*(unequal(entry, 0) for entry in target))
    if proves(no_zero) or (all(map(is_computable, doubtful)) and not skips_zeros):
        is_decided = any_of(no_zero, all_of(*(entry >= 0 for entry in doubtful)))
        require(is_decided, template + ": -1 is undecided beside a 0", *sides)
        left = larger(x.size // product(larger(entry, 1) for entry in target), 0)
        sizes = [choose(entry >= 0, larger(entry, 0), left) for entry in target]
    else:
        sizes = [unknown(reason) if entry in doubtful else entry for entry in target]
    require(equal(x.size, product(sizes)), template, *sides)
    return regrouped(x, sizes)


class _Listed(tuple[Size, ...]):
    """A shape that prints as users write it."""

    __slots__ = ()

    def __str__(self) -> str:
        return str(list(self))


def distinct_axes(x: Tensor, axes: Sequence[int], added: int = 0) -> list[int]:
    found = [x.axis(axis, added) for axis in axes]
    require(len(set(found)) == len(found), "names an axis twice")
    return found


def squeeze(x: Tensor, axes: Sequence[int] | None) -> Tensor:
    """Drops these axes; with None, all of size 1."""
    dropped: Collection[int]
    if axes is None:
        dropped = [axis for axis, size in enumerate(x.shape) if not proves(unequal(size, 1))]
        if not all(proves(equal(x.shape[axis], 1)) for axis in dropped):
            return _squeeze_undecided(x, dropped)
    else:
        dropped = {x.axis(axis) for axis in axes}
        for axis in dropped:
            same(x.shape[axis], 1, "drops axis {2} of size {0}, which must be {1}", axis)
    return regrouped(x, [size for axis, size in enumerate(x.shape) if axis not in dropped])


def _squeeze_undecided(x: Tensor, candidates: Sequence[int]) -> Tensor:
    """The rank depends on the sizes. With one size that may be 1, both cases are followed."""
    undecided = {x.shape[axis] for axis in candidates if not proves(equal(x.shape[axis], 1))}
    if len(undecided) > 1:
        raise UnknowableError("its rank depends on which sizes are 1")
    open_size = undecided.pop()
    kept = [
        size for axis, size in enumerate(x.shape) if axis not in candidates or size == open_size
    ]
    without = [size for size in kept if size != open_size]
    condition = equal(open_size, 1)
    assert not isinstance(condition, bool)
    return Tensor(x.dtype, held=Either(condition, x.viewed(without), x.viewed(kept)))


def unsqueeze(x: Tensor, axes: Sequence[int]) -> Tensor:
    shape = list(x.shape)
    for axis in sorted(distinct_axes(x, axes, len(axes))):
        shape.insert(axis, 1)
    return regrouped(x, shape)


def transpose(x: Tensor, order: Sequence[int] | None) -> Tensor:
    """Permutes the axes; with None, reverses them."""
    if order is None:
        order = range(x.rank)[::-1]
    x = x._replace(dims=x.unpack(len(order)))
    order = distinct_axes(x, order)
    independent(x.shape)
    values = None
    if x.values is not None:
        steps = strides(x.fixed_shape)
        offsets = [[i * steps[axis] for i in range(x.fixed_shape[axis])] for axis in order]
        values = by_offsets(x.values, offsets)
    return Tensor(x.dtype, tuple(x.shape[axis] for axis in order), values, x.span)


def replaced(shape: Shape, axis: int, *sizes: Size) -> Shape:
    """The shape with these sizes in place of one axis, which counts from the front."""
    return (*shape[:axis], *sizes, *shape[axis + 1 :])


def depth_to_space(x: Tensor, block: int, channel: int = 1) -> Tensor:
    """For rank 4, with the channels on axis 1 or 3."""
    shape = x.unpack(4)
    independent(shape[:1])
    grown = (shape[0], *(size * block for size in shape[1:]))
    return x.reshaped(*replaced(grown, channel, divide_exactly(shape[channel], block * block)))


def space_to_depth(x: Tensor, block: int, channel: int = 1) -> Tensor:
    """For rank 4, with the channels on axis 1 or 3."""
    batch, *rest = x.unpack(4)
    independent([batch])
    sizes = [
        size * block * block if axis == channel else divide_exactly(size, block)
        for axis, size in enumerate(rest, 1)
    ]
    return x.reshaped(batch, *sizes)
