"""Resizes a learned grid, as vision transformers do with their position embeddings."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial, reduce

from shapewright.edits.builder import Builder
from shapewright.edits.free.tables.grid import Fit, Grid, length_of
from shapewright.edits.patch import Value

_Weight = Callable[[Builder, Value], Value]  # of a cell, by its distance from the point
_SHARPNESS = -0.75  # of the cubic kernel, as in PyTorch and OpenCV


def _polynomial(build: Builder, x: Value, *coefficients: float) -> Value:
    made = build.constant(coefficients[0], "float32")
    for coefficient in coefficients[1:]:
        made = build.apply("add", build.apply("multiply", made, x), coefficient)
    return made


def _linear(build: Builder, x: Value) -> Value:
    return build.apply("subtract", 1, x)


def _near(build: Builder, x: Value) -> Value:
    return _polynomial(build, x, _SHARPNESS + 2, -_SHARPNESS - 3, 0, 1)


def _far(build: Builder, x: Value) -> Value:
    return _polynomial(build, x, *(_SHARPNESS * n for n in (1, -5, 8, -4)))


# By the place of each cell, from the one before the point.
_KERNELS: dict[str, dict[int, _Weight]] = {
    "bicubic": {-1: _far, 0: _near, 1: _near, 2: _far},
    "bilinear": {0: _linear, 1: _linear},
}


def interpolations(grid: Grid) -> Iterator[Fit]:
    """Every method gives the stored values at the stored size, so no convention picks one."""
    sizes = {grid.sizes[at].new for at in grid.moving}
    if grid.is_real and len(sizes) == len(grid.moving) == 2:
        for method, kernel in _KERNELS.items():
            name = f"a learned grid with {method} interpolation"
            yield Fit(name, partial(_build, grid, kernel), convention="")


def _build(grid: Grid, kernel: dict[int, _Weight], build: Builder) -> Value:
    x = build.constant(grid.array, "float32")
    for at in grid.moving:
        old, new = length_of(grid.sizes[at]), grid.sizes[at].new
        scale = build.apply("divide", old, build.scalar(new, "float32"))
        middles = build.apply("add", build.cast(build.range(new), "float32"), 0.5)
        points = build.apply("subtract", build.apply("multiply", middles, scale), 0.5)
        terms = []
        for place, weight in kernel.items():
            cells = build.apply("add", build.apply("floor", points), place)
            inside = build.apply("minimum", build.apply("maximum", cells, 0), old - 1)
            shares = weight(build, build.apply("absolute", build.apply("subtract", points, cells)))
            shares = build.reshape(shares, [new, *[1] * (grid.array.ndim - at - 1)])
            picked = build.gather(x, build.cast(inside, build.index_type), at)
            terms.append(build.apply("multiply", picked, shares))
        x = reduce(partial(build.apply, "add"), terms)
    return build.cast(x, grid.dtype)
