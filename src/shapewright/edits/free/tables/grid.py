"""A folded table with one axis for each factor of its axes, and what a formula for it is."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from shapewright.algebra import Size
from shapewright.edits.builder import Builder
from shapewright.edits.free.factors import Axis, Factor
from shapewright.edits.free.questions import Program
from shapewright.edits.functions import Array
from shapewright.edits.patch import Value

SINGLE = 2.0**-23  # the rounding of float32, in which exporters compute their tables
CONVENTIONS = ("table", "interpolated", "shorter", "")  # of a fit, the surest first
ROUNDING = {"float16": 2.0**-10, "bfloat16": 2.0**-7}


class Surroundings(NamedTuple):
    """The sizes outside a table on which its values may depend."""

    indexed: Sequence[Axis] = ()  # the axes of which its values are indices, if they are
    pasts: Sequence[Factor] = ()  # the lengths of caches, after which new positions start
    others: Sequence[Factor] = ()  # every size that changes
    skewed: Sequence[Size] = ()  # the lengths of rows that have a value for each distance
    is_image: bool = False  # a height and a width are freed


class Grid(NamedTuple):
    """Along a size on which it does not depend, the array has length 1."""

    array: Array
    sizes: tuple[Factor, ...]  # for each axis of the array
    dtype: str | None
    around: Surroundings = Surroundings()
    partner: Array | None = None  # another table that has the cosines of its sines, or the reverse
    steps: int | None = None  # an axis that keeps its length, but whose positions follow a cache
    is_level: bool = False  # of a pyramid, whose largest level may vouch for a reading

    @property
    def moving(self) -> list[int]:
        """The axes of positions. Any other is one of channels."""
        pairs = enumerate(zip(self.sizes, self.array.shape, strict=True))
        return [at for at, (size, n) in pairs if n > 1 and (not size.is_kept or at == self.steps)]

    @property
    def is_real(self) -> bool:
        return bool(self.array.dtype.kind == "f")

    @property
    def rounding(self) -> float:
        return ROUNDING.get(self.dtype or "", SINGLE) * self.is_real

    @property
    def dims(self) -> list[Size]:
        """The shape that a program for it gives."""
        pairs = zip(self.sizes, self.array.shape, strict=True)
        return [1 if n == 1 else size.new for size, n in pairs]

    def changed(self, change: Callable[[Array], Array], sizes: Iterable[Factor]) -> Grid:
        """A part of it, or all of it in another shape."""
        array, partner = change(self.array), None if self.partner is None else change(self.partner)
        for at, length in enumerate(array.shape):
            if length > 1:
                first = array.take([0], at)
                if (array.take([-1], at) == first).all() and (array == first).all():
                    array, partner = first, None if partner is None else partner.take([0], at)
        return self._replace(array=array, sizes=tuple(sizes), partner=partner)

    def line(self, array: Array, along: int | None) -> Array:
        """The values on one axis of positions, at the first position of the others."""
        still = [at for at in self.moving if at != along]
        return array[tuple(slice(1 if at in still else None) for at in range(array.ndim))]

    def positions(self, build: Builder, at: int) -> Value:
        """0, 1, ... along an axis, in the grid's rank."""
        size, rank = self.sizes[at].new, self.array.ndim
        dims = [size if n == at else 1 for n in range(rank)]
        return build.reshape(build.range(size), dims) if rank > 1 else build.range(size)

    def spread(self, build: Builder, fit: Fit, dims: Sequence[Size]) -> Value:
        """Repeats a formula's result along the sizes that it lacks, and joins its factors."""
        pairs = enumerate(zip(self.sizes, self.array.shape, strict=True))
        repeats = [size.new if n == 1 and at not in fit.spans else 1 for at, (size, n) in pairs]
        x = build.tile(fit.program(build), repeats)
        return x if [size.new for size in self.sizes] == [*dims] else build.reshape(x, dims)


class Fit(NamedTuple):
    """A formula for a grid. Its program gives the grid's `dims` and dtype."""

    name: str  # no two formulas for one grid share it
    program: Program
    error: Array | float = 0.0  # by which rounding may set the stored values apart from it
    convention: str = "table"  # "" if the stored values show too little for `--assume`
    is_idiom: bool = False
    is_uniform: bool = False
    is_level: bool = False  # it is uniform, or joined from parts that are
    follows_cache: bool = False
    spans: Sequence[int] = ()  # axes that its program gives in full, though the array repeats


Fitter: TypeAlias = Callable[[Grid], list[Fit]]


def length_of(size: Factor) -> int:
    """A constant's old sizes are numbers."""
    assert isinstance(size.old, int)
    return size.old


def is_masking(array: Array) -> Array:
    return np.asarray(array <= -1e4 if array.dtype.kind == "f" else np.zeros(array.shape, bool))


def error_of(grid: Grid, array: Array) -> Array:
    """What a few roundings come to, at the magnitude of each channel."""
    sizes = np.abs(np.where(np.isfinite(array) & (np.abs(array) < 1e30), array, 0).astype(float))
    largest = sizes.max(tuple(grid.moving), keepdims=True)
    return np.asarray(largest * (grid.rounding + 6 * SINGLE * grid.is_real))


def plus(build: Builder, x: Value, size: Size) -> Value:
    return x if size == 0 else build.apply("add", x, build.scalar(size))


def times(build: Builder, x: Value, factors: Array) -> Value:
    return x if (factors == 1).all() else build.apply("multiply", x, factors)
