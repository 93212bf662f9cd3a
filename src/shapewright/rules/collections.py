"""Sequences and lists of tensors."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce

from shapewright.algebra import Condition, Size, all_of, any_of, equal, unequal
from shapewright.graph.records import SKIPPED
from shapewright.graph.scope import (
    choose,
    complexity,
    current,
    fail,
    proves,
    require,
    simplify,
    smaller,
    unknown,
)
from shapewright.graph.tensor import MAX_CONTENTS, Collection, Maybe, Shape, Tally, Tensor

EMPTY = Collection(0, None, (), blank=True, tally=Tally())
_MAX_SUM_WEIGHT = 160
_MISFIT = "joins {} and {} on axis {}"


def collection_in(x: Tensor) -> Collection:
    if isinstance(x.held, Collection):
        return x.held
    return Collection(unknown("the length of its input is not known"))


def common_pattern(a: Collection, b: Collection) -> tuple[Size | None, ...] | None:
    """What the shapes of the tensors in both have in common."""
    if a.blank or b.blank:
        return b.pattern if a.blank else a.pattern
    if a.pattern is None or b.pattern is None or len(a.pattern) != len(b.pattern):
        return None
    return tuple(
        x if x is not None and y is not None and proves(equal(x, y)) else None
        for x, y in zip(a.pattern, b.pattern, strict=True)
    )


def including(collection: Collection, item: Tensor) -> Collection:
    """The collection once `item` is added somewhere in it. The length is left as it was."""
    pattern = common_pattern(collection, Collection(1, item.dims))
    return Collection(collection.length, pattern, tally=_counted(collection, item.dims))


def _counted(collection: Collection, dims: Shape | None) -> Tally | None:
    tally = collection.tally
    if tally is None or dims is None:
        return None
    sums = (0,) * len(dims) if tally.sums is None else tally.sums
    if len(sums) != len(dims):
        return None
    misfits = tuple(
        (axis, old, new)
        for axis, (old, new) in enumerate(zip(collection.pattern or (), dims, strict=False))
        if old is not None and old != new and proves(_surely_differ(tally, axis, dims, old))
    )
    return Tally(tally.count + 1, tuple(map(_sum, sums, dims)), None, tally.misfits + misfits)


def _surely_differ(tally: Tally, axis: int, dims: Shape, old: Size) -> Condition:
    """A tensor without elements does not count, as onnxruntime leaves it out of a join."""
    sizes = (*dims, *(tally.sums or [None]))
    is_full = None not in sizes and all_of(*(size >= 1 for size in sizes if size is not None))
    return all_of(is_full, unequal(old, dims[axis]))


def _sum(before: Size | None, size: Size) -> Size | None:
    found = None if before is None else before + size
    return found if found is None or complexity(found)[1] <= _MAX_SUM_WEIGHT else None


def of_parts(shape: Shape, axis: int, count: Size, chunk: Size | None = None) -> Collection:
    """A tensor cut along one axis into parts that may differ in length."""
    pattern = tuple(None if at == axis else size for at, size in enumerate(shape))
    sums = tuple(size if at == axis else size * count for at, size in enumerate(shape))
    return Collection(count, pattern, tally=Tally(count, sums, chunk))


def of_items(items: Sequence[Tensor]) -> Collection:
    joined = reduce(including, items, EMPTY)
    is_few = len(items) <= MAX_CONTENTS and not any(map(_is_deep, items))
    return joined._replace(length=len(items), items=tuple(items) if is_few else None)


def _is_deep(item: Tensor) -> bool:
    """Lists of lists are followed, but no further: each level could double the work."""
    if isinstance(item.held, Collection):
        return any(isinstance(x.held, Collection | Maybe) for x in item.held.items or ())
    return isinstance(item.held, Maybe)


def any_item(dtype: str | None, collection: Collection) -> Tensor:
    """One of the tensors; which one is not known."""
    if collection.pattern is None:
        return Tensor(dtype)
    reason = "the tensors that it picks from may differ in this size"
    return Tensor(dtype, tuple(unknown(reason) if n is None else n for n in collection.pattern))


def item_at(dtype: str | None, collection: Collection, index: Size) -> Tensor:
    """The tensor at an index, which counts from the back if it is negative."""
    tally, pattern = collection.tally, collection.pattern
    if tally and tally.chunk is not None and pattern:
        start = tally.chunk * choose(index >= 0, index, index + collection.length)
        pattern = tuple(
            smaller(tally.chunk, whole - start) if size is None and whole is not None else size
            for size, whole in zip(pattern, tally.sums or (), strict=True)
        )
    return any_item(dtype, collection._replace(pattern=pattern))


def _whole_sum(collection: Collection, axis: int) -> Size | None:
    tally = collection.tally
    if tally and tally.sums and proves(equal(tally.count, collection.length)):
        return tally.sums[axis] if len(tally.sums) == len(collection.pattern or ()) else None
    return None


def joined_length(collection: Collection, axis: int) -> Size:
    """The sum of the tensors' sizes on one axis. Their rank must be known."""
    each = (collection.pattern or ())[axis]
    found = _whole_sum(collection, axis) if each is None else each * collection.length
    return unknown("it joins tensors of different lengths") if found is None else found


def common_size(collection: Collection, axis: int, *, skip_empty: bool = False) -> Size:
    """The size on an axis where all the tensors must agree. Their rank must be known.

    With `skip_empty`, a tensor without elements need not agree.
    """
    pattern, count = collection.pattern or (), collection.length
    if (each := pattern[axis]) is not None:
        return each
    whole, tally = _whole_sum(collection, axis), collection.tally
    if whole is not None and tally is not None:
        if misfit := next((sizes for at, *sizes in tally.misfits if at == axis), None):
            fail(_MISFIT, *misfit, axis)
        if (chunk := tally.chunk) is not None:
            is_empty = skip_empty and any_of(*(equal(n, 0) for n in pattern if n is not None))
            fits = any_of(whole <= chunk, equal(whole % chunk, 0), is_empty)
            require(fits, _MISFIT, chunk, whole % chunk, axis)
            return smaller(chunk, whole)
    if not proves(count <= 1):
        current().remark(SKIPPED, f"its tensors may differ in size on axis {axis}")
    if whole is None or not proves(equal(count, 1) if skip_empty else count >= 1):
        return unknown("the tensors that it joins may differ in this size")
    return simplify(whole // count)
