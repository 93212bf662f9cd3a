"""Anchors over levels, of which those that lie too near the image's edge are marked as invalid."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial, reduce

import numpy as np

from shapewright.edits.builder import Builder
from shapewright.edits.free.tables.composites import levels
from shapewright.edits.free.tables.grid import Fit, Fitter, Grid, length_of
from shapewright.edits.free.tables.ramps import CURVES
from shapewright.edits.functions import Array
from shapewright.edits.patch import Value

_MARGINS = (0.01, 0.001, 0.02, 0.05)  # as shares of a side
_FEWEST = 3  # cells inside the margins, which show how the values go on


def bordered_levels(grid: Grid, fit: Fitter) -> Iterator[Fit]:
    """The first cell of the finest level is invalid if any is, so it shows the mark."""
    mark = grid.array.flat[0]
    is_flag = mark == 0 and np.isin(grid.array, (0, 1)).all()
    if is_flag or (grid.is_real and abs(mark) >= 1e4):
        for margin in _MARGINS:
            for found in levels(grid, partial(_bordered, margin, mark, fit)):
                yield found._replace(name=f"{found.name}, but within {margin} of the edge")


def _bordered(margin: float, mark: float, fit: Fitter, grid: Grid) -> list[Fit]:
    """A level that is too coarse to have cells in the margin gets them at a larger size."""
    axes = [at for at, size in enumerate(grid.sizes) if not size.is_kept]
    array = grid.array
    for at in axes:
        length = length_of(grid.sizes[at])
        lost = int(((np.arange(length) + 0.5) / length <= margin).sum())
        if not lost:
            continue
        edges = [*range(lost), *range(length - lost, length)]
        is_long = array.shape[at] >= 2 * lost + _FEWEST
        if not (is_long and (grid.array.take(edges, at) == mark).all()):
            return []
        array = array.take(range(lost, length - lost), at)
    if len(axes) != 2 or (array == mark).any():
        return []
    inner = grid.changed(lambda _: _extended(array, grid), grid.sizes)._replace(partner=None)

    def program(found: Fit, build: Builder) -> Value:
        gaps = []
        for at in axes:
            size = build.scalar(grid.sizes[at].new, "float32")
            middles = build.apply("add", build.cast(grid.positions(build, at), "float32"), 0.5)
            shares = build.apply("divide", middles, size)
            gaps.append(build.apply("minimum", shares, build.apply("subtract", 1, shares)))
        # An exact tie is on the edge, however it is rounded.
        nearest = reduce(partial(build.apply, "minimum"), gaps)
        is_inside = build.apply("less", margin * (1 + 1e-5), nearest)
        values = build.cast(found.program(build), grid.dtype if grid.is_real else "float32")
        return build.cast(build.apply("where", is_inside, values, float(mark)), grid.dtype)

    return [
        Fit(own.name, partial(program, own), own.error, is_uniform=own.is_uniform, spans=axes)
        for own in fit(inner)
        if own.convention == "table"
    ]


def _extended(inside: Array, grid: Grid) -> Array:
    """What the cells in the margins would have held: the same as the others, or their logits."""
    if inside.shape == grid.array.shape:
        return inside
    if (inside == inside.flat[0]).all():
        return np.full_like(grid.array, inside.flat[0])
    margins = [((a - b) // 2,) * 2 for a, b in zip(grid.array.shape, inside.shape, strict=True)]
    shares = CURVES["logits"][0](inside.astype(np.float64))
    shares = np.pad(shares, margins, "reflect", reflect_type="odd")
    return np.asarray(np.log(shares / (1 - shares)), inside.dtype)
