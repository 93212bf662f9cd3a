"""Tables with one value up to a diagonal and another beyond it."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

import numpy as np

from shapewright.edits.builder import Builder
from shapewright.edits.free.questions import Reading
from shapewright.edits.free.tables.grid import Grid
from shapewright.edits.functions import Array
from shapewright.edits.patch import Value


def triangles(grid: Grid) -> Iterator[Reading]:
    array = grid.array
    axes = [at for at, length in enumerate(array.shape) if length > 1][-2:]
    if len(axes) < 2 or not {*grid.moving} <= {*axes}:
        return
    rows, columns = (array.shape[at] for at in axes)
    matrices = array.reshape(-1, rows, columns)
    levels = np.array([matrices[0, -1, 0], matrices[0, 0, -1]], array.dtype)
    for offset in (0, -1):
        is_above = np.triu(np.ones((rows, columns), np.uint8), columns - rows + offset + 1)
        if (matrices == levels[is_above]).all():
            yield Reading(partial(_build, grid, axes, levels, offset), "a causal mask", "table")


def _build(grid: Grid, axes: list[int], levels: Array, offset: int, build: Builder) -> Value:
    rows, columns = (grid.sizes[at].new for at in axes)
    edge = build.apply("add", build.range(rows, 1), build.size(columns - rows + offset))
    is_above = build.cast(build.apply("less", edge, build.range(columns)), build.index_type)
    made = build.gather(build.constant(levels, grid.dtype), is_above)
    made = build.reshape(
        made, [size.new if at in axes else 1 for at, size in enumerate(grid.sizes)]
    )
    return build.tile(made, [1 if at in axes else n for at, n in enumerate(grid.array.shape)])
