"""Tables that count up along each axis: positions, cell grids, indices."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

import numpy as np

from shapewright.algebra import Size
from shapewright.edits.builder import Builder
from shapewright.edits.free.factors import new_of, old_of
from shapewright.edits.free.questions import Reading
from shapewright.edits.free.tables.grid import Grid
from shapewright.edits.functions import Array
from shapewright.edits.patch import Value


def ramps(grid: Grid) -> Iterator[Reading]:
    """A reading without a convention is the idiom of positions."""
    array, strides = grid.array, _strides(grid)
    # A flat index steps by a size that changes, even along an axis that does not.
    striding = {size for (size, _), stride in strides.items() if not isinstance(stride, int)}
    moving = [at for at, size in enumerate(grid.sizes) if at in grid.moving or size.new in striding]
    moving = [at for at in moving if array.shape[at] > 1]
    if array.dtype.kind not in "iuf" or not np.isfinite(array).all():
        return
    wide = array.astype(np.float64)

    def corner(moved: int | None) -> Array:
        at = (
            slice(a == moved, 1 + (a == moved)) if a in moving else slice(None)
            for a in range(array.ndim)
        )
        return wide[tuple(at)]

    base = made = corner(None)
    steps = {at: corner(at) - base for at in moving}
    for at, step in steps.items():
        made = made + step * np.arange(array.shape[at]).reshape(-1, *[1] * (array.ndim - at - 1))
    # Counting down, from below 0 or by a fraction, starts or steps by what depends on the size.
    is_upward = all((step >= 0).all() and (step % 1 == 0).all() for step in steps.values())
    if (
        not (made == wide).all()
        or not is_upward
        or any((base * step <= -step).any(where=step > 0) for step in steps.values())
    ):
        return
    scales = {
        at: strides.get((grid.sizes[at].new, int(step.max())), None) for at, step in steps.items()
    }
    is_plain = array.dtype.kind != "f" and all(
        (scales[at] is not None or step.max() == 1)
        and (not base[step > 0].any() or (scales[at] is not None and step.max() > 1))
        for at, step in steps.items()
    )
    text = "positions" if is_plain else "a grid that counts up"
    yield Reading(partial(_build, grid, base, steps, scales), text, "" if is_plain else "table")


def _strides(grid: Grid) -> dict[tuple[Size, Size], Size]:
    """The step of a flat index along each factor of the axis that it reads: old, and new."""
    return {
        (size.new, old_of(axis[at + 1 :])): new_of(axis[at + 1 :])
        for axis in grid.indexed
        for at, size in enumerate(axis)
    }


def _build(
    grid: Grid, base: Array, steps: dict[int, Array], scales: dict[int, Size | None], build: Builder
) -> Value:
    wide = "float32" if grid.array.dtype.kind == "f" else build.index_type
    made = build.constant(base, wide)
    for at, step in steps.items():
        counts = build.cast(build.range(grid.sizes[at].new, base.ndim - at - 1), wide)
        factors = step
        if (scale := scales[at]) is not None and not isinstance(scale, int):
            counts, factors = build.apply("multiply", counts, build.scalar(scale, wide)), step > 0
        counts = counts if (factors == 1).all() else build.apply("multiply", counts, factors)
        made = build.apply("add", made, counts)
    return build.cast(made, grid.dtype)
