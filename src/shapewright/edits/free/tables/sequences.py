"""Values that repeat along an axis, or rise by the same amount with each repeat, between two ends.

That covers `i % 2`, `i // 4`, `min(i, 8)`, a marked first or last position, and the masks of
shifted windows, of which only the last row and column differ.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from shapewright.algebra import Size
from shapewright.edits.builder import Builder
from shapewright.edits.free.tables.grid import Fit, Grid, error_of, plus, times
from shapewright.edits.functions import Array
from shapewright.edits.patch import Value

_LONGEST_PERIOD = 256
_FEWEST_PAIRS = 16  # of cells in a window


class Repetition(NamedTuple):
    """After the head, each value is the one a period before it plus the rise, up to the tail."""

    head: int
    period: int = 1
    tail: int = 0
    rise: Array | None = None  # has length 1 along the axis

    @property
    def stored(self) -> int:
        """The number of values that it takes to go on."""
        return self.head + self.period + self.tail

    def folded(self, build: Builder, positions: Value) -> tuple[Value, Value]:
        """Where in the head and the first period each position is found, and the periods since."""
        if self.period == 1:
            index = build.apply("minimum", positions, self.head)
            return index, build.apply("subtract", positions, index)
        beyond = build.apply("maximum", plus(build, positions, -self.head), 0)
        turns = build.apply("divide", beyond, self.period)
        skipped = build.apply("multiply", turns, self.period)
        return build.apply("subtract", positions, skipped), turns


def _rises(rows: Array, period: int) -> Array:
    """Equal values rise by 0, even if they are infinite."""
    later, earlier = rows[period:], rows[:-period]
    return np.where(later == earlier, 0, later.astype(np.float64) - earlier)


def _agree(rises: Array, wanted: Array | float, error: Array | float) -> Array:
    return np.asarray((np.abs(rises - wanted) <= error).reshape(len(rises), -1).all(1))


def endless(array: Array, axis: int, error: Array | float) -> Repetition | None:
    """The shortest that runs to the end of the axis, and is seen there at least twice."""
    rows, best = np.moveaxis(array, axis, 0), None
    slack = (
        2 * np.max(error) if np.ndim(error) == 0 else 2 * np.moveaxis(np.asarray(error), axis, 0)
    )
    for period in range(1, min(len(rows) // 2, _LONGEST_PERIOD) + 1):
        if best and best.stored <= period:
            break
        last = _rises(rows[-period - 2 :], period)
        is_level = not last[-1].any()
        if not (is_level or _agree(last, last[-1], slack).all()):
            continue
        rises = _rises(rows, period)
        fits = _agree(rises, last[-1], 0 if is_level else slack)
        head = int(np.flatnonzero(~fits).max(initial=-1)) + 1
        if len(rises) - head >= period + (not is_level):
            rise = np.moveaxis(rises[head:].mean(0, keepdims=True), 0, axis)
            found = Repetition(head, period, 0, None if is_level else rise)
            if (is_level or array.dtype.kind != "b") and (not best or found.stored < best.stored):
                best = found
    return best


def _with_tails(array: Array, axis: int) -> Iterator[Repetition]:
    """Runs of repeats through the start or the middle of the axis, which stop before its end."""
    rows = np.moveaxis(array, axis, 0)
    for period in range(1, min(len(rows) // 3, _LONGEST_PERIOD) + 1):
        for anchor in {0, (len(rows) - period - 1) // 2}:
            if (rows[anchor] == rows[anchor + period]).all():
                breaks = np.flatnonzero(~_agree(_rises(rows, period), 0, 0))
                if (later := breaks[breaks > anchor]).size:
                    head = int(breaks[breaks < anchor].max(initial=-1)) + 1
                    if later[0] - head >= period:
                        yield Repetition(head, period, len(rows) - period - int(later[0]))
                        if period == 1 and 2 * (later[0] - head) >= len(rows):
                            return


def _repetitions(grid: Grid, axis: int) -> list[Repetition]:
    """Those that account for at least half of the axis, the shortest first."""
    array, length = grid.array, grid.array.shape[axis]
    found = [*_with_tails(array, axis)]
    if own := endless(array, axis, error_of(grid, array)):
        found.append(own)
    if length == 2 and _differs_by_mask(grid, axis):
        found.append(Repetition(0, 1, 1))
    # A mask along a cache is a window on its latest steps, however little of it that hides.
    is_window = bool(grid.around.pasts) and len(np.unique(array)) == 2
    likely = [own for own in found if is_window or 2 * (own.head + own.tail) <= length]
    likely = [own for own in likely if is_even(own.rise, grid.moving)]
    return sorted(likely, key=lambda own: (is_window and own.head > 0, own.stored))


def is_even(rise: Array | None, axes: Sequence[int]) -> bool:
    """Whether it is the same at all positions of the other axes."""
    return rise is None or all(np.allclose(rise, rise.take([0], at), 1e-5, 0) for at in axes)


def _differs_by_mask(grid: Grid, axis: int) -> bool:
    """Whether the last position is the first, with some of its many values hidden."""
    rows = np.moveaxis(grid.array, axis, 0)
    if len(grid.moving) > 2 or rows[0].size < _FEWEST_PAIRS:
        return False
    changes = _rises(rows[[0, -1]], 1)
    hidden = changes[changes != 0]
    if not 0 < hidden.size < changes.size:
        return False
    # The first window lies in a single region, whose numbers may not have been compared yet.
    first = grid.line(grid.array, None)
    if first.size >= _FEWEST_PAIRS and (first == first.flat[0]).all() and not (hidden % 1).any():
        return True
    return bool(np.allclose(hidden, hidden[0], 1e-3, 0) and hidden[0] <= -10)


def has_two_windows(grid: Grid) -> bool:
    """Then a mask of shifted windows also steps evenly."""
    return any(grid.array.shape[at] == 2 and _differs_by_mask(grid, at) for at in grid.moving)


def sequences(grid: Grid) -> Iterator[Fit]:
    options = {at: _repetitions(grid, at) for at in grid.moving}
    if not all(options.values()):
        return
    for rank in range(2):
        chosen = {at: own[min(rank, len(own) - 1)] for at, own in options.items()}
        is_exact = all(own.rise is None for own in chosen.values())
        error = 0.0 if is_exact else 4 * error_of(grid, grid.array)
        yield Fit(_name(grid, chosen), partial(_build, grid, chosen), error)


def _name(grid: Grid, chosen: Mapping[int, Repetition]) -> str:
    if all(own[:3] == (0, 1, 1) and _differs_by_mask(grid, at) for at, own in chosen.items()):
        return "a mask of shifted windows"
    head, period, tail = np.max([own[:3] for own in chosen.values()], 0).tolist()
    is_rising = any(own.rise is not None for own in chosen.values())
    middle = "even steps" if is_rising else "the same throughout"
    if period > 1:
        middle = f"a pattern that {'rises' if is_rising else 'repeats'} every {period}"
    ends = [f"the {name} {count}" for name, count in (("first", head), ("last", tail)) if count]
    return f"{middle} but for {' and '.join(ends)}" if ends else middle


def _build(grid: Grid, chosen: Mapping[int, Repetition], build: Builder) -> Value:
    core, rank = grid.array, grid.array.ndim
    for at, own in chosen.items():
        length = core.shape[at]
        core = core.take([*range(own.head + own.period), *range(length - own.tail, length)], at)
    x, added = build.constant(core, grid.dtype), []
    for at, own in chosen.items():
        size = grid.sizes[at].new
        positions = build.range(size)
        index, turns = own.folded(build, positions)
        if own.tail:
            is_before = build.apply("less", positions, build.scalar(size - own.tail))
            index = build.apply(
                "where", is_before, index, plus(build, positions, own.stored - size)
            )
        x = build.gather(x, index, at)
        if own.rise is not None:
            added.append((turns, [size, *[1] * (rank - at - 1)], grid.line(own.rise, None)))
    return risen(build, x, added)


def risen(build: Builder, x: Value, added: Sequence[tuple[Value, Sequence[Size], Array]]) -> Value:
    """Adds each rise, once for each period."""
    dtype = x.dtype
    wide = dtype if dtype == "float64" else "float32" if "float" in (dtype or "") else None
    for turns, dims, rise in added:
        x = build.cast(x, wide or build.index_type)
        counts = build.cast(build.reshape(turns, dims) if dims[1:] else turns, x.dtype)
        x = build.apply("add", x, times(build, counts, rise))
    return build.cast(x, dtype)
