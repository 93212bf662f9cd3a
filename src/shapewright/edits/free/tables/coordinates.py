"""Says how values that step evenly depend on the size: from where they count, and in what unit.

At 11 cells, -1, -0.8, ... 1 is both `linspace(-1, 1)` and `0.2*i - 1`. The likelier reading is the
one with the plainer numbers.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping
from enum import Enum
from functools import partial, reduce
from typing import NamedTuple

import numpy as np

from shapewright.algebra import Size, maximum, symbols_of
from shapewright.edits.builder import Builder
from shapewright.edits.free.factors import Factor
from shapewright.edits.free.questions import Program
from shapewright.edits.free.tables.grid import SINGLE, Fit, Grid, plus, times
from shapewright.edits.functions import Array
from shapewright.edits.patch import Value

_ODD = 16.0  # the cost of a number that is not plain
_DENOMINATORS = (1, 2, 4, 5, 8, 10, 16, 20, 32, 64, 100, 128, 256, 1000)
_MARGIN = 8  # a reading that costs so much more than the best is not worth offering
_ZERO, _ONE = Factor(0, 0), Factor(1, 1)


class Way(Enum):
    """How positions follow the size, in the words that a reading has for it."""

    COUNTED = ""
    AFTER_CACHE = "that go on after the cache"
    FROM_END = "counted from the end"
    FROM_MIDDLE = "counted from the middle"
    SPREAD = "spread between fixed ends"
    FRACTIONS = "as fractions of the size"
    OTHER_FRACTIONS = "as fractions of"


class Lines(NamedTuple):
    """`base + step*i + ...`, with a number for each channel."""

    base: Array
    steps: Mapping[int, Array]  # by axis


class Coordinate(NamedTuple):
    """`(i - origin)/unit`. The origin is doubled, since it may lie between two cells."""

    origin: Factor = _ZERO
    unit: Factor = _ONE


class Affine(NamedTuple):
    """`offset + slope*(coordinate + shift) + ...`"""

    way: Way
    cost: float
    offset: Array
    terms: Mapping[int, tuple[Array, Coordinate]]
    shifts: Array | None = None  # in cells, for each channel

    @property
    def units(self) -> tuple[Size, ...]:
        """Those that are not the table's own sizes."""
        units = tuple(own.unit.new for _, own in self.terms.values())
        return units if self.way is Way.OTHER_FRACTIONS else ()

    def fit(self, noun: str, program: Program, error: Array | float) -> Fit:
        name = f"{noun} {self.way.value} {' and '.join(map(str, self.units))}".strip()
        return Fit(name, program, error, follows_cache=self.way is Way.AFTER_CACHE)


def lines_of(grid: Grid, line: Callable[[int], Array], error: Array | float) -> Lines | None:
    """By least squares. None unless the values on each axis step evenly."""
    steps, bases = {}, []
    for at in grid.moving:
        values = line(at).astype(np.float64)
        counts = np.arange(values.shape[at]).reshape(-1, *[1] * (values.ndim - at - 1))
        centred, rises = counts - counts.mean(), values - values.take([0], at)
        step = (rises * centred).sum(at, keepdims=True) / (centred**2).sum()
        step = step if grid.is_real else np.round(step)
        base = (values - step * counts).mean(at, keepdims=True)
        if not (np.abs(base + step * counts - values) <= 2 * error).all():
            return None
        steps[at] = step
        bases.append(base)
    return Lines(np.mean(bases, 0), steps)


def cost_of(number: float, error: float, *, with_pi: bool = False) -> float:
    """About the bits that it takes to write a number."""
    if abs(number) <= error:
        return 0.0
    costs = [_ODD]
    for unit in (1, math.pi)[: 1 + with_pi]:
        for denominator in _DENOMINATORS:
            count = round(abs(number) / unit * denominator)
            if count and abs(count * unit / denominator - abs(number)) <= error:
                costs.append(math.log2(count * denominator) + (unit != 1))
    return min(costs)


def snapped(array: Array, error: Array | float) -> Array:
    """Takes the noise of the fit off halves and whole numbers."""
    plain = np.round(2 * array) / 2
    return np.where(np.abs(array - plain) <= error, plain, array)


def affines(grid: Grid, lines: Lines, error: Array | float, *, is_angle: bool) -> list[Affine]:
    """The likeliest first. The offset of an angle is plain if it makes a sine or a cosine."""
    found = [
        affine
        for way, cost, chosen in _candidates(grid)
        for affine in _judged(grid, lines, error, is_angle, way, cost, chosen)
    ]
    best: dict[tuple[Way, tuple[Size, ...]], Affine] = {}
    for affine in sorted(found, key=lambda own: own.cost):
        best.setdefault((affine.way, affine.units), affine)
    least = min(affine.cost for affine in best.values())
    return [own for own in best.values() if own.cost <= least + _MARGIN or own.way is Way.COUNTED]


def _candidates(grid: Grid) -> Iterator[tuple[Way, float, dict[int, Coordinate]]]:
    """Each with the cost of supposing it."""

    def each(
        origin: Callable[[Size], Size], unit: Callable[[Size], Size] = lambda _: 1
    ) -> dict[int, Coordinate]:
        sizes = {at: grid.sizes[at] for at in grid.moving}
        return {at: Coordinate(_of(origin, n), _of(unit, n)) for at, n in sizes.items()}

    def fixed(origin: int) -> Callable[[Size], Size]:
        return lambda _: origin

    counting = each(fixed(0))
    for origin in (0, -1, -2, -4) if grid.is_real else (0,):
        yield Way.COUNTED, 0, each(fixed(origin))
    for at in grid.moving:
        for past in grid.around.pasts:
            for skipped in (0, 2, 4):
                start = Factor(-2 * past.old - skipped, -2 * past.new - skipped)
                yield Way.AFTER_CACHE, skipped / 8 - 1, {**counting, at: Coordinate(start)}
    if grid.steps is not None:
        return
    ends = each(lambda n: 2 * n - 2)
    yield Way.FROM_END, 0.5, ends
    yield Way.FROM_END, 1, each(lambda n: 2 * n)
    for at in grid.moving[: 2 * (len(grid.moving) == 2)]:
        yield Way.FROM_END, 1, {**counting, at: ends[at]}
    yield Way.FROM_MIDDLE, 1, each(lambda n: n // 2 * 2)
    if not grid.is_real:
        return
    yield Way.FROM_MIDDLE, 0.75, each(lambda n: n - 1)
    for origin_of in (fixed(0), lambda n: n - 1):
        yield Way.SPREAD, 2, each(origin_of, lambda n: n - 1)
    for origin_of in (fixed(0), fixed(-1), fixed(-2), lambda n: n - 1):
        yield Way.FRACTIONS, 2.25, each(origin_of, lambda n: n)
    yield from _in_other_units(grid)


def _of(function: Callable[[Size], Size], size: Factor) -> Factor:
    return Factor(function(size.old), function(size.new))


def _in_other_units(grid: Grid) -> Iterator[tuple[Way, float, dict[int, Coordinate]]]:
    """As where a grid is normalised for another level of a pyramid."""
    columns = []
    for size in (grid.sizes[at] for at in grid.moving):
        alike = (n for n in grid.around.others if symbols_of(n.new) == symbols_of(size.new))
        columns.append([n for n in alike if n.new != size.new])
    for sizes in zip(*columns, strict=False):
        for less in (1, 0):
            units = [Factor(n.old - less, n.new - less) for n in sizes]
            chosen = {at: Coordinate(unit=n) for at, n in zip(grid.moving, units, strict=True)}
            yield Way.OTHER_FRACTIONS, 6, chosen


def _judged(
    grid: Grid,
    lines: Lines,
    error: Array | float,
    is_angle: bool,
    way: Way,
    cost: float,
    chosen: Mapping[int, Coordinate],
) -> Iterator[Affine]:
    is_scaled = any(own.unit != _ONE for own in chosen.values())
    offset, terms, costs, slack = lines.base, {}, [], 4 * float(np.max(error))
    for at, own in chosen.items():
        origin, unit, step = own.origin.old, own.unit.old, lines.steps[at]
        if not (isinstance(origin, int) and isinstance(unit, int) and unit):
            return
        share = unit / (grid.array.shape[at] - 1)
        slope = snapped(step * unit, np.minimum(error * share, np.abs(step * unit) / 64))
        costs.append(cost_of(np.abs(slope).max(), slack * share, with_pi=is_scaled))
        offset, terms[at] = offset + step * origin / 2, (slope, own)
    cost += max(costs)
    varies = np.any([step != 0 for step in lines.steps.values()], 0)
    if is_angle:
        plain = np.round(offset / (np.pi / 2)) * (np.pi / 2)
        is_plain = bool((np.abs(offset - plain) <= 4 * slack).all())
        if is_plain or way is Way.COUNTED:
            yield Affine(way, cost + _ODD * (not is_plain), plain if is_plain else offset, terms)
        return
    offset = snapped(offset, 4 * error)
    starts = np.unique(offset[varies])
    start_cost = max((cost_of(x, slack, with_pi=is_scaled) for x in starts[:16]), default=0.0)
    if not is_scaled:
        if way is Way.COUNTED or not starts.any():
            yield Affine(way, cost + start_cost, offset, terms)
    elif max(costs) < _ODD:
        spans = np.unique(np.abs([slope for slope, _ in terms.values()])).tolist()
        # Nearly all normalised coordinates run from 0 or from -1 to 1.
        is_unit = spans[-1] in (1, 2) and {*spans} <= {0, spans[-1]}
        cost -= 3 * (is_unit and min(grid.array.shape[at] for at in chosen) > 2)
        if start_cost < _ODD and len(starts) <= 2:
            yield Affine(way, cost + start_cost, offset, terms)
        if is_unit and all(own.origin == _ZERO for own in chosen.values()):
            yield from _shifted(lines, Affine(way, cost, offset, terms), varies, slack)


def _shifted(lines: Lines, affine: Affine, varies: Array, error: float) -> Iterator[Affine]:
    """Each channel looks some cells to the side, as the taps of a sampling window do."""
    if (np.sum([step != 0 for step in lines.steps.values()], 0) > 1).any():
        return
    step = np.where(varies, np.sum([*lines.steps.values()], 0), 1)
    for start in (-1.0, 0.0):
        cells = np.where(varies, (lines.base - start) / step, 0)
        shifts = snapped(cells, 2 * error / np.abs(step))
        if not (2 * shifts % 1).any():
            cost = affine.cost + 1 + math.log2(1 + abs(shifts[varies].mean()))
            offset = np.where(varies, start, lines.base)
            yield affine._replace(cost=cost, offset=offset, shifts=shifts)


def varying_part(grid: Grid, affine: Affine, dtype: str, build: Builder) -> Value:
    """All but the offset."""
    terms = []
    for at, (slope, (origin, unit)) in affine.terms.items():
        x = grid.positions(build, at)
        if origin.new % 2 == 0:
            x = build.cast(plus(build, x, -origin.new // 2), dtype)
        else:
            half = build.apply("multiply", build.scalar(origin.new, dtype), 0.5)
            x = build.apply("subtract", build.cast(x, dtype), half)
        if affine.shifts is not None:
            x = build.apply("add", x, affine.shifts)
        if unit != _ONE:
            x = build.apply("divide", x, build.scalar(maximum(unit.new, 1), dtype))
        terms.append(times(build, x, slope))
    return reduce(partial(build.apply, "add"), terms)


def angle_error(grid: Grid, lines: Lines) -> Array:
    """An angle was itself rounded before its sine was taken."""
    largest = sum(np.abs(step) * grid.array.shape[at] for at, step in lines.steps.items())
    return np.asarray(4 * SINGLE * (largest + 4))
