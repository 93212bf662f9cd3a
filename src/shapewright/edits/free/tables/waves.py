"""Sines and cosines of positions times frequencies: sinusoidal and rotary tables, and windows."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import partial, reduce
from itertools import product
from typing import NamedTuple

import numpy as np

from shapewright.edits.builder import Builder
from shapewright.edits.free.factors import Factor
from shapewright.edits.free.questions import Program
from shapewright.edits.free.tables import coordinates
from shapewright.edits.free.tables.coordinates import Affine, Lines, Way
from shapewright.edits.free.tables.grid import ROUNDING, SINGLE, Fit, Grid, length_of, times
from shapewright.edits.functions import Array
from shapewright.edits.patch import Value

_FASTEST = 3.1  # radians for each position; half a turn could be in either direction
_FEWEST = 6  # values that show a wave whose level, height, phase and frequency are all unknown


class _Wave(NamedTuple):
    """`level + height*sin(angles)`"""

    angles: Lines
    height: Array
    level: Array | float = 0.0


def are_partners(a: Array, b: Array) -> bool:
    """Whether they are the sines and the cosines of the same angles, at one height."""
    radii = np.hypot(a.astype(np.float64), b)
    return bool(radii.max() > 0 and np.ptp(radii) <= 2 * _rounding(a) * radii.max())


def _rounding(array: Array) -> float:
    """A table may have been rounded to 16 bits, whatever its dtype is now."""
    single = array.astype(np.float32)
    if not (single.view(np.uint32) & 0xFFFF).any():
        return ROUNDING["bfloat16"]
    return ROUNDING["float16"] if (single.astype(np.float16) == single).all() else 2 * SINGLE


def _partners(grid: Grid) -> Iterator[Array]:
    """A slow cosine is 1 to rounding, so its frequency shows only in the sine that goes with it."""
    if grid.partner is not None:
        yield grid.partner
    corner = _corner(grid)
    for at, swap in _pairings(grid):
        if are_partners(corner, corner.take(swap, at)):
            yield grid.array.take(swap, at)


def has_partners(grid: Grid) -> bool:
    """Whether it holds sines and cosines, even if too few to show their frequencies."""
    return next(_partners(grid), None) is not None


def _corner(grid: Grid) -> Array:
    cells = (slice(3 if at in grid.moving else None) for at in range(grid.array.ndim))
    return grid.array[tuple(cells)]


def _pairings(grid: Grid) -> Iterator[tuple[int, Array]]:
    """An axis of channels with each one's partner: its neighbour, or its match in the next run."""
    for at, length in enumerate(grid.array.shape):
        for run in range(1, length // 2 + 1) if at not in grid.moving else ():
            if length % (2 * run) == 0:
                yield at, np.arange(length).reshape(-1, 2, run)[:, ::-1].ravel()


def waves(grid: Grid) -> Iterator[Fit]:
    return _fits(grid, (_paired(grid, own, _rounding(grid.array)) for own in _partners(grid)))


def lone_waves(grid: Grid) -> Iterator[Fit]:
    return _fits(grid, _lone(grid))


def biased_waves(grid: Grid) -> Iterator[Fit]:
    """Sinusoids of height 1 to which a number was added for each channel."""
    return _fits(grid, _biased(grid))


def _fits(grid: Grid, found: Iterable[_Wave | None]) -> Iterator[Fit]:
    if not grid.is_real or not np.isfinite(grid.array).all():
        return
    rounding = _rounding(grid.array)
    for wave in found:
        if wave and all(np.abs(step).max() < _FASTEST for step in wave.angles.steps.values()):
            error = rounding + coordinates.angle_error(grid, wave.angles)
            bound = 2 * error * (np.abs(wave.height) + np.abs(wave.level))
            for affine in coordinates.affines(grid, wave.angles, error / 4, is_angle=True):
                yield affine.fit(
                    "sinusoids of positions", partial(_build, grid, wave, affine), bound
                )


def _paired(grid: Grid, partner: Array, rounding: float) -> _Wave | None:
    def angles(at: int) -> Array:
        sines, cosines = (grid.line(own, at).astype(np.float64) for own in (grid.array, partner))
        return np.unwrap(np.arctan2(sines, cosines), axis=at)

    longest = max(grid.array.shape[at] for at in grid.moving)
    start = sum(map(length_of, grid.around.pasts))
    lines = coordinates.lines_of(grid, angles, rounding + 8 * SINGLE * (longest + start + 4))
    radii = np.hypot(grid.line(grid.array, None).astype(np.float64), grid.line(partner, None))
    return lines and _Wave(lines, coordinates.snapped(radii, rounding))


def _biased(grid: Grid) -> Iterator[_Wave]:
    """Whatever its centre, a point on a circle moves by equal chords, which give the frequency."""
    if min(grid.array.shape[at] for at in grid.moving) < 3:
        return
    first = grid.line(grid.array, None).astype(np.float64)
    rises = {at: np.diff(grid.line(grid.array, at).astype(float), axis=at) for at in grid.moving}
    for axis, swap in _pairings(grid):
        chords = {at: np.hypot(own, own.take(swap, axis)) for at, own in rises.items()}
        if any(np.ptp(own, at).max() > 1e-4 for at, own in chords.items()):
            continue
        steps = {at: 2 * np.arcsin(own.mean(at, keepdims=True) / 2) for at, own in chords.items()}
        is_second = (swap < np.arange(len(swap))).reshape(-1, *[1] * (first.ndim - axis - 1))
        for is_cosine, start in product((is_second, ~is_second), (0, 0.5, 1, 2)):
            base = is_cosine * np.pi / 2 + start * sum(steps.values())
            yield _Wave(Lines(base, steps), np.ones_like(first), first - np.sin(base))


def _lone(grid: Grid) -> Iterator[_Wave]:
    """Without a partner: a plain sine, or waves that turn far enough to show their frequency."""
    [at, *others] = grid.moving
    if others or (length := grid.array.shape[at]) < 3:
        return
    array = grid.array.astype(np.float64)
    first, second = array.take([0], at), array.take([1], at)
    if not first.any() and np.abs(array).max() <= 1:
        yield _Wave(Lines(first, {at: np.arcsin(second)}), np.ones_like(first))
    if length < _FEWEST:
        return
    # The rises of any wave obey r[i - 1] + r[i + 1] = 2*cos(step)*r[i].
    values = np.moveaxis(array, at, -1)
    rises = np.diff(values)
    middle, beside = rises[..., 1:-1], rises[..., :-2] + rises[..., 2:]
    step = np.arccos((middle * beside).sum(-1) / (2 * (middle**2).sum(-1)))
    misses = np.abs(beside - 2 * np.cos(step)[..., None] * middle)
    if not ((step * length > 1).all() and misses.max() <= 1e-2 * np.abs(rises).max()):
        return
    counts = np.arange(length)
    weights = np.zeros((*step.shape, 4))
    for turn in range(4):  # Gauss-Newton, as the recurrence magnifies the rounding
        sines, cosines = np.sin(step[..., None] * counts), np.cos(step[..., None] * counts)
        slope = counts * (weights[..., :1] * cosines - weights[..., 1:2] * sines) * bool(turn)
        basis = np.stack([sines, cosines, np.ones_like(sines), slope], -1)
        weights = (np.linalg.pinv(basis) @ values[..., None])[..., 0]
        step = step + weights[..., 3]
    sine, cosine, level = (np.expand_dims(weights[..., n], at) for n in range(3))
    angles = Lines(np.arctan2(cosine, sine), {at: np.expand_dims(step, at)})
    yield _Wave(angles, np.hypot(sine, cosine), coordinates.snapped(level, 1e-6))


def _build(grid: Grid, wave: _Wave, affine: Affine, build: Builder) -> Value:
    angles = coordinates.varying_part(grid, affine, "float32", build)
    x = _sines(build, angles, affine.offset, wave.height)
    x = build.apply("add", x, wave.level) if np.any(wave.level) else x
    return build.cast(x, grid.dtype)


def _sines(build: Builder, angles: Value, phases: Array, height: Array) -> Value:
    """The phase stays out of the angle, which a sum would round once more."""
    shares = {"sin": np.cos(phases), "cos": np.sin(phases)}
    terms = [
        times(build, build.apply(function, angles), height * weights)
        for function, share in shares.items()
        if (weights := coordinates.snapped(share, 1e-12)).any()
    ]
    return reduce(partial(build.apply, "add"), terms)


def after_cache(grid: Grid) -> Iterator[Fit]:
    """The angles, sines or cosines of one position, which is the length of a cache."""
    if not grid.is_real or grid.array.size != max(grid.array.shape, default=0):
        return
    values, rounding = grid.array.ravel().astype(np.float64), _rounding(grid.array)
    for past in grid.around.pasts if len(values) > 2 else ():
        position = length_of(past)
        if values[0] == position == values.max() and 0 < 2 * values.min() < position:
            program = partial(_angles, grid, past, grid.array.astype(np.float64) / position)
            yield _after_cache("angles", program, 4 * rounding * grid.array)
        error = 4 * (rounding + SINGLE * (position + 4))
        for partner in _partners(grid):
            others = partner.ravel().astype(np.float64)
            height = coordinates.snapped(np.hypot(values[-1], others[-1]), rounding)
            if found := _unwound(values / height, others / height, position, error):
                angles, phases = (own.reshape(grid.array.shape) for own in found)
                program = partial(_at_position, grid, past, height, angles / position, phases)
                yield _after_cache("sinusoids", program, height * error)


def _after_cache(noun: str, program: Program, error: Array) -> Fit:
    return Fit(f"{noun} of positions {Way.AFTER_CACHE.value}", program, error, follows_cache=True)


def _frequency_ranks(angles: Array) -> Array:
    """Channels with the same angle share a frequency. These come from the fastest on."""
    _, first, alike = np.unique(angles, return_index=True, return_inverse=True)
    return np.asarray(first.argsort().argsort()[alike])


def _unwound(
    sines: Array, cosines: Array, position: int, error: float
) -> tuple[Array, Array] | None:
    """The angles with their whole turns, and the quarter turn that makes each a sine or a cosine.

    The fast frequencies fall from 1 by a fixed ratio, which any small angle among them shows. The
    slow ones may have been stretched for a long context.
    """
    turns = np.arange(4)[:, None] * np.pi / 2
    smallest = np.arctan2(*np.sort(np.abs([sines, cosines]), 0))
    ranks = _frequency_ranks(smallest)
    for rank, angle in sorted({*zip(ranks.tolist(), smallest.tolist(), strict=True)}, reverse=True):
        guess = position * (angle / position) ** (ranks / max(rank, 1))
        misses = np.abs(np.sin(guess + turns) - sines)
        misses += np.abs(np.abs(np.cos(guess + turns)) - np.abs(cosines))
        if rank > 1 and (misses.min(0)[ranks <= max(rank, ranks.max() / 3)] <= 4 * error).all():
            phases = misses.argmin(0) * np.pi / 2
            seen = np.arctan2(sines, np.copysign(cosines, np.cos(guess + phases))) - phases
            return guess + (seen - guess + np.pi) % (2 * np.pi) - np.pi, phases
    return None


def _angles(grid: Grid, past: Factor, steps: Array, build: Builder) -> Value:
    angles = build.apply("multiply", build.scalar(past.new, "float32"), steps)
    return build.cast(angles, grid.dtype)


def _at_position(
    grid: Grid, past: Factor, height: Array, steps: Array, phases: Array, build: Builder
) -> Value:
    angles = build.apply("multiply", build.scalar(past.new, "float32"), steps)
    return build.cast(_sines(build, angles, phases, height), grid.dtype)
