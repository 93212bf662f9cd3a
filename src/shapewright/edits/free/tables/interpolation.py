"""Resizes a learned grid, as vision transformers do with their position embeddings."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from functools import partial, reduce

import numpy as np

from shapewright.algebra import Size
from shapewright.edits.builder import Builder
from shapewright.edits.free.tables.cuts import looks_learned
from shapewright.edits.free.tables.grid import SINGLE, Fit, Grid
from shapewright.edits.free.tables.waves import has_partners
from shapewright.edits.functions import Array
from shapewright.edits.patch import Value

_SHARPNESS = -0.75  # of the cubic kernel, as in PyTorch and OpenCV
# The weight of a cell, as a polynomial of its distance from the point.
_LINEAR = (-1.0, 1.0)
_NEAR = (_SHARPNESS + 2, -_SHARPNESS - 3, 0.0, 1.0)
_FAR = tuple(_SHARPNESS * n for n in (1, -5, 8, -4))
# By the place of each cell, from the one before the point.
_KERNELS: dict[str, dict[int, Sequence[float]]] = {
    "bicubic": {-1: _FAR, 0: _NEAR, 1: _NEAR, 2: _FAR},
    "bilinear": {0: _LINEAR, 1: _LINEAR},
}
_SLACK = 64  # roundings, as the points themselves were computed in float32
_SAMPLED_LINES, _FEWEST_LINES = 64, 8
_LONGEST = 256  # side for which a smaller grid is looked for


def interpolations(grid: Grid) -> Iterator[Fit]:
    """Every method gives the stored values at the stored size. Nearly all sources are bicubic."""
    if _is_image(grid):
        sizes = {at: grid.sizes[at].new for at in grid.moving}
        # Grids are learned as squares, so the export has most likely resized any other.
        is_square = len({grid.array.shape[at] for at in sizes}) == 1
        convention = "interpolated" * (is_square and looks_learned(grid) and not has_partners(grid))
        for method in _KERNELS:
            program = partial(_build, grid.array, grid.dtype, sizes, method)
            yield Fit(f"a learned grid with {method} interpolation", program, 0.0, convention)
            convention = ""


def enlargements(grid: Grid) -> Iterator[Fit]:
    """A grid that was made larger for the export shows its method, its size and its values."""
    if not (_is_image(grid) and np.isfinite(grid.array).all()):
        return
    sizes = {at: grid.sizes[at].new for at in grid.moving}
    error = (_SLACK * SINGLE + grid.rounding) * float(np.abs(grid.array).max())
    for method in _KERNELS:
        array = grid.array.astype(np.float64)
        for at in grid.moving:
            array = _reduced(array, at, method, error)
        rows, columns = (array.shape[at] for at in grid.moving)
        if array.size < grid.array.size and looks_learned(grid._replace(array=array)):
            # A side that was made smaller has lost values, which only a square rules out.
            is_whole = rows == columns or all(
                array.shape[at] < grid.array.shape[at] for at in sizes
            )
            name = f"a learned grid of {rows} x {columns} with {method} interpolation"
            program = partial(_build, array, grid.dtype, sizes, method)
            yield Fit(name, program, 4 * error, "table" * is_whole)


def _is_image(grid: Grid) -> bool:
    return grid.is_real and len({grid.sizes[at].new for at in grid.moving}) == len(grid.moving) == 2


def _reduced(array: Array, at: int, method: str, error: float) -> Array:
    """With the fewest cells along an axis from which the method gives it."""
    length = array.shape[at]
    lines = np.moveaxis(array, at, 0).reshape(length, -1)
    sample = lines[:, :: max(lines.shape[1] // _SAMPLED_LINES, 1) | 1]
    # A few orderly lines fit a smaller grid by chance.
    is_varied = np.unique(sample, axis=1).shape[1] >= _FEWEST_LINES
    for count in range(2, length if is_varied and length <= _LONGEST else 0):
        matrix = _matrix(count, length, method)
        if np.abs(matrix @ np.linalg.lstsq(matrix, sample)[0] - sample).max() <= error:
            return np.moveaxis(np.tensordot(np.linalg.pinv(matrix), array, (1, at)), 0, at)
    return array


def _matrix(old: int, new: int, method: str) -> Array:
    """The share of each old cell in each new one."""
    points, matrix = (np.arange(new) + 0.5) * old / new - 0.5, np.zeros((new, old))
    for place, weight in _KERNELS[method].items():
        cells = np.floor(points).astype(int) + place
        matrix[np.arange(new), cells.clip(0, old - 1)] += np.polyval(weight, np.abs(points - cells))
    return matrix


def _build(
    array: Array, dtype: str | None, sizes: Mapping[int, Size], method: str, build: Builder
) -> Value:
    return build.cast(resized(build, array, sizes, method), dtype)


def resized(build: Builder, array: Array, sizes: Mapping[int, Size], method: str) -> Value:
    """In float32, with these sizes on these axes."""
    x = build.constant(array, "float32")
    for at, new in sizes.items():
        old = array.shape[at]
        scale = build.apply("divide", old, build.scalar(new, "float32"))
        middles = build.apply("add", build.cast(build.range(new), "float32"), 0.5)
        points = build.apply("subtract", build.apply("multiply", middles, scale), 0.5)
        terms = []
        for place, weight in _KERNELS[method].items():
            cells = build.apply("add", build.apply("floor", points), place)
            inside = build.apply("minimum", build.apply("maximum", cells, 0), old - 1)
            gaps = build.apply("absolute", build.apply("subtract", points, cells))
            shares = _polynomial(build, gaps, weight)
            shares = build.reshape(shares, [new, *[1] * (array.ndim - at - 1)])
            picked = build.gather(x, build.cast(inside, build.index_type), at)
            terms.append(build.apply("multiply", picked, shares))
        x = reduce(partial(build.apply, "add"), terms)
    return x


def _polynomial(build: Builder, x: Value, coefficients: Sequence[float]) -> Value:
    made = build.constant(coefficients[0], "float32")
    for coefficient in coefficients[1:]:
        made = build.apply("add", build.apply("multiply", made, x), coefficient)
    return made
