"""Tables that step evenly along each axis: positions, cell grids, `linspace`, ALiBi, angles."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from functools import partial

import numpy as np

from shapewright.algebra import Size
from shapewright.edits.builder import Builder
from shapewright.edits.free.factors import new_of, old_of
from shapewright.edits.free.tables import coordinates
from shapewright.edits.free.tables.coordinates import Affine, Lines
from shapewright.edits.free.tables.grid import Fit, Grid, error_of, plus, times
from shapewright.edits.functions import Array
from shapewright.edits.patch import Value

_Curve = tuple[Callable[[Array], Array], Callable[[Builder, Value], Value]]
# Functions of a ramp: how to undo each, and how to build it.
CURVES: dict[str, _Curve] = {
    "reciprocals": (lambda y: 1 / y, lambda build, x: build.apply("divide", 1.0, x)),
    "roots": (np.square, lambda build, x: build.apply("sqrt", x)),
    "inverse roots": (lambda y: y**-2, lambda build, x: build.apply("power", x, -0.5)),
    "squares": (np.sqrt, lambda build, x: build.apply("multiply", x, x)),
    "exponentials": (np.log, lambda build, x: build.apply("exp", x)),
    "logarithms": (np.exp, lambda build, x: build.apply("log", x)),
    "logits": (
        lambda y: 1 / (1 + np.exp(-y)),
        lambda build, x: build.apply(
            "log", build.apply("divide", x, build.apply("subtract", 1, x))
        ),
    ),
}
_FEWEST = 4  # positions that tell one curve from another


def indices(grid: Grid) -> Iterator[Fit]:
    """Integers that count from 0, or that count through the flattened axes of what they index."""
    if grid.array.dtype.kind not in "iu":
        return
    strides = {
        (size.new, old_of(axis[at + 1 :])): new_of(axis[at + 1 :])
        for axis in grid.around.indexed
        for at, size in enumerate(axis)
    }
    # A flat index steps by a size that changes, even along an axis that does not.
    striding = {size for (size, _), stride in strides.items() if not isinstance(stride, int)}
    array = grid.array.astype(np.int64)
    along = [
        at
        for at, size in enumerate(grid.sizes)
        if at in grid.moving or (size.new in striding and array.shape[at] > 1)
    ]

    def corner(moved: int | None) -> Array:
        cells = {at: slice(at == moved, 1 + (at == moved)) for at in along}
        return array[tuple(cells.get(at, slice(None)) for at in range(array.ndim))]

    base = corner(None)
    steps = {at: corner(at) - base for at in along}
    scales = {at: strides.get((grid.sizes[at].new, int(steps[at].max()))) for at in along}
    if not along or any((step < 0).any() or (base < 0).any() for step in steps.values()):
        return
    is_plain = all(
        (scales[at] is not None or step.max() == 1)
        and (not base[step > 0].any() or (scales[at] is not None and step.max() > 1))
        for at, step in steps.items()
    )
    program = partial(_indices, grid, base, steps, scales)
    if is_plain:
        yield Fit("positions", program, is_idiom=True)
    elif any(scale is not None and not isinstance(scale, int) for scale in scales.values()):
        yield Fit("indices into a flattened grid", program)


def _indices(
    grid: Grid,
    base: Array,
    steps: Mapping[int, Array],
    scales: Mapping[int, Size | None],
    build: Builder,
) -> Value:
    made = build.indices(base)
    for at, step in steps.items():
        counts, factors = grid.positions(build, at), step
        if (scale := scales[at]) is not None and not isinstance(scale, int):
            counts, factors = build.apply("multiply", counts, build.scalar(scale)), step > 0
        made = build.apply("add", made, times(build, counts, factors))
    return build.cast(made, grid.dtype)


def ramps(grid: Grid) -> Iterator[Fit]:
    if grid.array.dtype.kind == "b" or not np.isfinite(grid.array).all():
        return
    lines, error = _lines(grid, grid.array)
    if lines is not None:
        for affine in coordinates.affines(grid, lines, error, is_angle=False):
            if _is_shown(grid, lines):
                yield affine.fit("even steps", partial(_ramp, grid, affine, None), 4 * error)


def curves(grid: Grid) -> Iterator[Fit]:
    """A function of a ramp, such as the 1/(i + 1) of a running mean."""
    is_long = max(grid.array.shape[at] for at in grid.moving) >= _FEWEST
    if not (grid.is_real and (is_long or grid.is_level) and np.isfinite(grid.array).all()):
        return
    for name, (undo, apply) in CURVES.items():
        ramp = undo(grid.array.astype(np.float64))
        lines, error = _lines(grid, ramp, 8) if np.isfinite(ramp).all() else (None, 0)
        if lines is not None and all(step.any() for step in lines.steps.values()):
            for affine in coordinates.affines(grid, lines, error, is_angle=False):
                program, bound = partial(_ramp, grid, affine, apply), error_of(grid, grid.array)
                fit = affine.fit(f"{name} of even steps", program, 16 * bound)
                yield fit._replace(convention="table" * is_long)


def _lines(grid: Grid, array: Array, slack: int = 1) -> tuple[Lines | None, Array]:
    error = slack * np.max([error_of(grid, grid.line(array, at)) for at in grid.moving], 0)
    return coordinates.lines_of(grid, partial(grid.line, array), error), error


def _is_shown(grid: Grid, lines: Lines) -> bool:
    """Any two values step evenly, so theirs must be a plain step."""
    steps = (step for at, step in lines.steps.items() if grid.array.shape[at] == 2)
    return not any((64 * coordinates.snapped(step, 1e-6) % 1).any() for step in steps)


def _ramp(
    grid: Grid, affine: Affine, curve: Callable[[Builder, Value], Value] | None, build: Builder
) -> Value:
    real = "float64" if grid.dtype == "float64" else "float32"
    x = coordinates.varying_part(grid, affine, real if grid.is_real else build.index_type, build)
    x = build.apply("add", x, affine.offset) if affine.offset.any() else x
    return build.cast(curve(build, x) if curve else x, grid.dtype)


def rotations(grid: Grid) -> Iterator[Fit]:
    """The indices of a roll: positions that start over at the end."""
    if grid.array.dtype.kind not in "iu" or grid.array.size != max(grid.array.shape):
        return
    [at], first = grid.moving, int(grid.array.flat[0])
    old, new = grid.array.size, grid.sizes[at].new
    if not 0 < first < old:
        return

    def program(start: Size, build: Builder) -> Value:
        x, size = plus(build, grid.positions(build, at), start % new), build.scalar(new)
        wrapped = build.apply("subtract", x, size)
        return build.cast(
            build.apply("where", build.apply("less", x, size), x, wrapped), grid.dtype
        )

    shift = first if 2 * first <= old else first - old
    yield Fit(f"positions rolled by {-shift}", partial(program, shift))
    if first == old // 2:
        yield Fit("positions rolled by half", partial(program, new // 2))
