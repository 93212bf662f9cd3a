"""Sequences and lists of tensors."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce

from shapewright.algebra import Size, equal
from shapewright.graph.scope import proves, unknown
from shapewright.graph.tensor import MAX_CONTENTS, Collection, Maybe, Tensor

EMPTY = Collection(0, None, (), blank=True)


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
    """The collection once `item` is somewhere in it. The length is left as it was."""
    return Collection(collection.length, common_pattern(collection, Collection(1, item.dims)))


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
