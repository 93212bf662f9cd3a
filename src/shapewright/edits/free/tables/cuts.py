"""Cuts a table that no formula gives. It then serves up to the size that it was stored for."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from functools import partial
from math import prod

import numpy as np

from shapewright.algebra import Size, symbols_of
from shapewright.edits.builder import Builder
from shapewright.edits.free.factors import Factor
from shapewright.edits.free.tables.grid import Fit, Grid, is_masking, length_of, plus
from shapewright.edits.patch import Value

_FEW_CHANNELS = 4


def positions(build: Builder, size: Factor) -> Value:
    """0, 1, ..., which fail beyond the old size instead of reading from the table's other end."""
    return build.gather(build.range(size.old), build.range(size.new))


def cuts(grid: Grid) -> Iterator[Fit]:
    """A learned grid of two axes is more often interpolated than cut, so no convention cuts it."""
    sizes = {at: grid.sizes[at] for at in grid.moving}
    [at, *others] = sizes
    spare = sizes[at].old - sizes[at].new
    starts: dict[str, Mapping[int, Size]] = {"cut to size": dict.fromkeys(sizes, 0)}
    # Distances from -(n - 1) to n - 1 lose as many at either end.
    is_relative = length_of(sizes[at]) % 2 or sizes[at].new in grid.around.skewed
    if not others and spare % 2 == 0 and is_relative:
        starts = {"cut around its middle": {at: spare // 2}, **starts}
    # The keys of a cache are at distances from its last step.
    pasts = symbols_of(*(past.new for past in grid.around.pasts))
    if not others and at == grid.array.ndim - 1 and pasts & symbols_of(spare):
        starts = {"cut to its last positions": {at: spare}, **starts}
    convention = "shorter" * (not others and looks_learned(grid))
    for words, own in starts.items():
        yield Fit(f"a learned table {words}", partial(_build, grid, own), convention=convention)


def looks_learned(grid: Grid) -> bool:
    """Indices, flags, masks and a few smooth curves were computed, and perhaps from the size."""
    array = grid.array
    if not (grid.is_real or array.dtype.name in ("int8", "uint8", "int16")):
        return False
    sample = array.ravel()[:: max(array.size // 4099, 1)]
    if len(np.unique(sample)) <= 2 or is_masking(sample).any():
        return False
    if array.size >= _FEW_CHANNELS * prod(array.shape[at] for at in grid.moving):
        return True
    at = grid.moving[0]
    rises = np.diff(array.astype(np.float64), axis=at)
    return bool(np.abs(np.diff(rises, axis=at)).sum() > np.abs(rises).sum())


def _build(grid: Grid, starts: Mapping[int, Size], build: Builder) -> Value:
    x = build.constant(grid.array, grid.dtype)
    for at, start in starts.items():
        size = grid.sizes[at]
        index = build.range(size.new) if start == 0 else plus(build, positions(build, size), start)
        x = build.gather(x, index, at)
    return x
