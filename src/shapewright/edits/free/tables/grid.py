"""A folded table, with one axis for each factor of its axes."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

from shapewright.algebra import Size
from shapewright.edits.free.factors import Axis, Factor
from shapewright.edits.functions import Array


class Grid(NamedTuple):
    """Along a size that changes and on which it does not depend, the array has length 1."""

    array: Array
    sizes: tuple[Factor, ...]  # for each axis of the array
    dtype: str | None
    indexed: Sequence[Axis] = ()  # the axes of which its values are indices, if they are

    @property
    def moving(self) -> list[int]:
        """The axes that change, and along which its values vary."""
        pairs = enumerate(zip(self.sizes, self.array.shape, strict=True))
        return [at for at, (size, length) in pairs if not size.is_kept and length > 1]


def grid_of(
    array: Array, axes: Sequence[Axis], changes: Callable[[Size], bool], dtype: str | None
) -> Grid:
    sizes = [
        size if changes(size.new) else Factor(size.old, size.old) for axis in axes for size in axis
    ]
    array = array.reshape([size.old for size in sizes])
    for at, size in enumerate(sizes):
        if not size.is_kept and (array == (first := array.take([0], at))).all():
            array = first
    return Grid(array, tuple(sizes), dtype)
