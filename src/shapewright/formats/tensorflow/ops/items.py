"""What the rules of TensorList and TensorArray share: the shapes of their tensors."""

from __future__ import annotations

from shapewright.algebra import Size, any_of, equal, total
from shapewright.graph.records import SKIPPED
from shapewright.graph.scope import choose, current, proves, require, same, unknown
from shapewright.graph.tensor import Collection, Pattern, Tally, Tensor
from shapewright.rules.collections import (
    any_item,
    common_size,
    including,
    joined_length,
    of_parts,
)
from shapewright.rules.contents import extremes
from shapewright.rules.indexing import require_within

Sizes = tuple[Size | None, ...] | None
OPEN = -1  # in a declared shape, where None is a size that we do not know
ANY_RANK = (-2,)
NO_SHAPE = "stacks no tensors, and their shape is not fully declared"


def declared_by(shape: Tensor | None) -> Sizes:
    """An element shape that is given as a tensor: a scalar for any rank, and -1 for any size."""
    if shape is None or shape.values is None:
        return None
    if shape.dims == ():
        return ANY_RANK
    return tuple(
        size if size == OPEN or (size is not None and proves(size >= 0)) else None
        for size in shape.values
    )


def declared_as(pattern: Pattern) -> Sizes:
    """An element shape that is given as an attribute."""
    return ANY_RANK if pattern is None else tuple(OPEN if n is None else n for n in pattern)


def _sizes(declared: Sizes) -> Sizes:
    if declared is None or declared == ANY_RANK:
        return None
    return tuple(None if size == OPEN else size for size in declared)


def is_open(*declared: Sizes) -> bool:
    """Whether the declarations are sure to leave some size unsaid."""
    if None in declared:
        return False
    ranked = [sizes or () for sizes in declared if sizes != ANY_RANK]
    return not ranked or any(set(column) == {OPEN} for column in zip(*ranked, strict=False))


def _overlay(first: Sizes, second: Sizes) -> Sizes:
    """Both describe the same tensors."""
    if first is None or second is None or len(first) != len(second):
        return second if first is None else first
    return tuple(b if a is None else a for a, b in zip(first, second, strict=True))


def item_pattern(held: Collection, *declared: Sizes) -> Sizes:
    """An element that was never written is read as zeros, in the shape of the others."""
    pattern = None if held.blank else held.pattern
    for other in (held.declared, *declared):
        pattern = _overlay(pattern, _sizes(other))
    return pattern


def some_item(dtype: str | None, held: Collection, *declared: Sizes) -> Tensor:
    return any_item(dtype, Collection(1, item_pattern(held, *declared)))


def stacked(
    dtype: str | None, held: Collection, count: Size, *declared: Sizes, is_all: bool = False
) -> Tensor:
    """With no tensor to take a shape from, TensorFlow runs only if all of it is declared."""
    for sizes in declared if not held.blank and proves(count >= 1) else ():
        _require_declared(held.pattern, sizes)
    pattern = _overlay(item_pattern(held._replace(blank=True), *declared), item_pattern(held))
    if pattern is None:
        return Tensor(dtype)
    picked = Collection(count, pattern, tally=held.tally if is_all else None)
    return Tensor(dtype, (count, *(common_size(picked, axis) for axis in range(len(pattern)))))


def _require_declared(sizes: Sizes, declared: Sizes) -> None:
    wanted = _sizes(declared)
    if sizes is None or wanted is None:
        return
    require(
        len(sizes) == len(wanted), "is given rank {} where it expects {}", len(sizes), len(wanted)
    )
    for size, other in zip(sizes, wanted, strict=True):
        if size is not None and other is not None:
            same(size, other, "is given a size of {} where it expects {}")


def with_item(
    held: Collection, item: Tensor, length: Size | None = None, at: Size | None = None
) -> Collection:
    """With `at`, the item goes to that one index; else to any number of them."""
    _require_declared(item.dims, held.declared)
    is_next = at is not None and held.tally is not None and proves(equal(at, held.tally.count))
    grown = including(held if is_next else held._replace(tally=None), item)
    length = held.length if length is None else length
    return held._replace(length=length, pattern=grown.pattern, blank=False, tally=grown.tally)


def with_rows(held: Collection, x: Tensor, indices: Tensor, length: Size | None) -> Collection:
    """Each row of `x` goes to one of the indices. A `length` of None is one that cannot grow."""
    if x.dims is not None and indices.dims is not None:
        same(x.dims[x.axis(0)], indices.size, "has {} rows for {} indices")
    if length is None:
        require_indices(indices, held.length)
    filled = with_item(held, row_of(x), length)
    if held.tally != Tally() or x.dims is None or not counts_up(indices):
        return filled
    count, *sizes = x.dims
    return filled._replace(tally=Tally(count, tuple(size * count for size in sizes)))


def counts_up(indices: Tensor) -> bool:
    """Whether they are 0, 1, 2 and so on."""
    if indices.values is not None:
        return indices.values == tuple(range(len(indices.values)))
    return indices.dims is not None and indices.span == (0, indices.size - 1)


def row_of(x: Tensor) -> Tensor:
    return x.unranked() if x.dims is None else x.reshaped(*x.dims[1:])


def reach(indices: Tensor) -> Size:
    """One past the largest index."""
    span = extremes(indices)
    if indices.dims is not None and indices.size == 0:
        return 0
    if span is None or indices.dims is None:
        return unknown("its indices depend on the data")
    return choose(indices.size >= 1, span[1] + 1, 0)


def require_index(index: Tensor, length: Size) -> None:
    at = index.scalar()
    require(at < length, "uses index {} of {} tensors", at, length)
    if isinstance(at, int):
        require(at >= 0, "uses index {} of {} tensors", at, length)


def require_indices(indices: Tensor, length: Size) -> None:
    if indices.dims is not None:
        require_within(indices, length, equal(indices.size, 0), from_back=False)


def joined(dtype: str | None, held: Collection) -> list[Tensor]:
    pattern, lengths = item_pattern(held), Tensor("int64", (held.length,))
    if pattern is None:
        return [Tensor(dtype), lengths]
    require(any_of(len(pattern) >= 1, held.length <= 0), "joins scalars")
    if not pattern:
        return [Tensor(dtype), lengths]
    held = held._replace(pattern=pattern)
    rest = [common_size(held, axis) for axis in range(1, len(pattern))]
    return [Tensor(dtype, (joined_length(held, 0), *rest)), lengths]


def parts(x: Tensor, lengths: Tensor) -> Collection:
    (count,) = lengths.unpack(1)
    if x.dims is None:
        return Collection(count)
    whole, each = x.dims[x.axis(0)], lengths.uniform
    if lengths.values is not None or each is not None:
        given = total(lengths.sizes(0)) if each is None else each * count
        same(given, whole, "cuts parts that add up to {} from an axis of {}")
    else:
        current().remark(SKIPPED, "the data decides whether its lengths add up")
    cut = of_parts(x.dims, 0, count)
    return cut if each is None else cut._replace(pattern=(each, *x.dims[1:]))
