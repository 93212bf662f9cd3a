"""Tables that depend only on the distance `j - i`: causal and banded masks, relative positions."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice
from typing import NamedTuple

import numpy as np

from shapewright.algebra import Size
from shapewright.edits.builder import Builder
from shapewright.edits.free.factors import Factor
from shapewright.edits.free.tables import buckets, cuts
from shapewright.edits.free.tables.grid import Fit, Grid, error_of, length_of, plus
from shapewright.edits.free.tables.interpolation import resized
from shapewright.edits.free.tables.sequences import Repetition, endless, is_even, risen
from shapewright.edits.functions import Array
from shapewright.edits.patch import Value

_MOST_LAWS = 3


class _Pair(NamedTuple):
    """An axis of rows and one of columns, and how the values go on to either side of distance 0."""

    rows: Factor
    columns: Factor
    at_ends: bool  # distance 0 is between their last positions, and not between their first
    centre: int  # where the profile has distance 0
    sides: tuple[Repetition, Repetition] | None = None  # backward, forward; None if it is cut


class _Profile(NamedTuple):
    """The values for each channel and distance. Its last axes are those of the pairs."""

    array: Array
    order: tuple[int, ...]  # the grid's axes: the channels, and then each pair
    pairs: tuple[_Pair, ...]

    def side(self, number: int, sign: int) -> Array:
        """From distance 0 outwards, on the first axis."""
        rows = np.moveaxis(self.array, number - len(self.pairs), 0)
        return rows[self.pairs[number].centre :: sign]


def distances(grid: Grid) -> Iterator[Fit]:
    for axes in _pairings(grid):
        if (found := _diagonals(grid, axes)) is None:
            continue
        array, order = found
        sizes = [(grid.sizes[a], grid.sizes[b]) for a, b in axes]
        profiles = []
        for at_ends in (True, False) if grid.around.pasts else (False, True):
            centres = (length_of(b if at_ends else a) - 1 for a, b in sizes)
            pairs = (_Pair(*own, at_ends, n) for own, n in zip(sizes, centres, strict=True))
            profiles.append(_Profile(array, order, tuple(pairs)))
        if all(isinstance(b.new - a.new, int) for a, b in sizes):
            yield from _fits(grid, min(profiles, key=_spread), "")
        else:
            for profile in sorted(profiles, key=_spread):
                words = " from the end" if profile.pairs[0].at_ends else " from the start"
                yield from _fits(grid, profile, words)


def _pairings(grid: Grid) -> list[list[tuple[int, int]]]:
    """The queries of a single axis of keys may be fixed in number."""
    moving, half = grid.moving, len(grid.moving) // 2
    if len(moving) == 1:
        return [[(at, moving[0])] for at in range(moving[0]) if grid.array.shape[at] > 1][-1:]
    return [] if len(moving) % 2 else [[*zip(moving[:half], moving[half:], strict=True)]]


def _diagonals(grid: Grid, axes: Sequence[tuple[int, int]]) -> tuple[Array, tuple[int, ...]] | None:
    paired = [at for pair in axes for at in pair]
    order = (*(at for at in range(grid.array.ndim) if at not in paired), *paired)
    array = grid.array.transpose(order)
    for at in range(array.ndim - 2, array.ndim - len(paired) - 1, -2):
        rows = np.moveaxis(array, (at, at + 1), (0, 1))
        later, earlier = rows[1:, 1:], rows[:-1, :-1]
        if not (later[0] == earlier[0]).all() or not (later == earlier).all():
            return None
        array = np.moveaxis(np.concatenate([rows[:0:-1, 0], rows[0]]), 0, at)
    return array, order


def _changes(rows: Array) -> Array:
    """The distances at which the values are not those of the one before."""
    return np.flatnonzero((rows[1:] != rows[:-1]).any(tuple(range(1, rows.ndim)))) + 1


def _spread(profile: _Profile) -> int:
    """How far from distance 0 the values first change. A causal mask changes right there."""
    return min(int(_changes(profile.side(0, sign)).min(initial=1 << 30)) for sign in (-1, 1))


def _fits(grid: Grid, profile: _Profile, words: str) -> Iterator[Fit]:
    laws = [own for sign in (-1, 1) for own in buckets.buckets_of(profile.side(0, sign))]
    extended = (own for law in dict.fromkeys(laws) if (own := _bucketed(profile, law)))
    for law, longer in islice(extended, _MOST_LAWS):
        name = f"distances in logarithmic buckets up to {law.limit}{words}"
        yield Fit(name, partial(_build, grid, _continued(grid, longer)[0]))
    whole, is_shown = _continued(grid, profile)
    sides = [side for pair in whole.pairs for side in pair.sides or ()]
    if _rises_evenly(whole):
        is_exact = all(side.rise is None for side in sides)
        error = 0.0 if is_exact else 4 * error_of(grid, grid.array)
        yield Fit(_name(whole) + words, partial(_build, grid, whole), error, "table" * is_shown)
    if not is_shown:
        is_square = all(pair.rows == pair.columns for pair in profile.pairs)
        is_resized = grid.around.is_image and grid.is_real and is_square
        if is_resized:
            name = f"learned values by distance with linear interpolation{words}"
            yield Fit(name, partial(_resized, grid, profile), convention="interpolated")
        convention = "shorter" * (len(profile.pairs) == 1 and not is_resized)
        name = f"learned values by distance cut to size{words}"
        yield Fit(name, partial(_build, grid, profile), convention=convention)


def _rises_evenly(profile: _Profile) -> bool:
    rank = profile.array.ndim
    rises = (side.rise for pair in profile.pairs for side in pair.sides or ())
    return all(is_even(rise, range(rank - len(profile.pairs), rank)) for rise in rises)


def _bucketed(profile: _Profile, law: buckets.Buckets) -> tuple[buckets.Buckets, _Profile] | None:
    """The profile with bucket numbers for all distances. A causal one has them on one side."""
    if len(profile.pairs) > 1:
        return None
    sides = []
    for rows in (profile.side(0, -1), profile.side(0, 1)):
        is_flat = not (_changes(rows) > 1).any()
        made = rows if is_flat else buckets.continued(rows, law) if len(rows) > 2 else None
        if made is None:
            return None
        sides.append(np.concatenate([made, made[-1:]]).astype(rows.dtype))
    array = np.moveaxis(np.concatenate([sides[0][:0:-1], sides[1]]), 0, -1)
    pair = profile.pairs[0]._replace(centre=len(sides[0]) - 1)
    return law, profile._replace(array=array, pairs=(pair,))


def _continued(grid: Grid, profile: _Profile) -> tuple[_Profile, bool]:
    """With the way in which each side goes on, and whether the stored values show that."""
    is_mask = len(np.unique(profile.array)) <= 2
    pairs, is_shown = [], True
    error = float(error_of(grid, grid.line(grid.array, grid.moving[0])).max())
    error = max(error, float(error_of(grid, grid.line(grid.array, grid.moving[-1])).max()))
    for number, pair in enumerate(profile.pairs):
        sides, axis = [], profile.array.ndim - len(profile.pairs) + number
        for rows in (profile.side(number, -1), profile.side(number, 1)):
            found = endless(np.moveaxis(rows, 0, axis), axis, error)
            side = found or Repetition(len(rows) - 1)
            laws = [*buckets.buckets_of(rows)]
            if len(_changes(rows)) > 1 and laws and side.head > laws[0].exact + 1:
                is_shown &= laws[0].is_complete(len(rows))
            elif not (is_mask or len(rows) <= 2):
                is_shown &= 2 * side.head <= len(rows)
            sides.append(side)
        pairs.append(pair._replace(sides=(sides[0], sides[1])))
    return profile._replace(pairs=tuple(pairs)), is_shown


def _name(profile: _Profile) -> str:
    sides = [side for pair in profile.pairs for side in pair.sides or ()]
    back, forth = sides[0].head, sides[1].head
    if any(side.period > 1 for side in sides):
        return f"a pattern of the distance that repeats every {max(s.period for s in sides)}"
    if any(side.rise is not None for side in sides):
        return "even steps by distance"
    if len(np.unique(profile.array)) > 2:
        return f"values by distance that stay the same from {max(back, forth)} on"
    if back + forth == 1 and len(sides) == 2:
        return "a causal mask" if forth else "a triangular mask"
    if forth == 1 and len(sides) == 2:
        return f"a causal mask with a window of {back}"
    return f"a banded mask that reaches {max(back, forth) - 1} far"


def _build(grid: Grid, profile: _Profile, build: Builder) -> Value:
    """The values for each distance at the new size, and then those for each pair of positions."""
    core, first = profile.array, profile.array.ndim - len(profile.pairs)
    for at, pair in enumerate(profile.pairs, first):
        if pair.sides:
            before, after = (side.stored for side in pair.sides)
            core = core.take(range(pair.centre - before + 1, pair.centre + after), at)
    x, added = build.constant(core, grid.dtype), []
    for at, pair in enumerate(profile.pairs, first):
        if pair.sides:
            count, centre = pair.rows.new + pair.columns.new - 1, _centre(pair)
            signed = plus(build, build.range(count), -centre)
            outward = build.apply("subtract", 0, signed), signed
            (behind, back), (ahead, forth) = (
                side.folded(build, build.apply("maximum", own, 0))
                for side, own in zip(pair.sides, outward, strict=True)
            )
            index = plus(build, build.apply("subtract", ahead, behind), pair.sides[0].stored - 1)
            x, dims = build.gather(x, index, at), [count, *[1] * (core.ndim - at - 1)]
            corner = tuple(slice(None if n < first else 1) for n in range(core.ndim))
            turns = zip((back, forth), pair.sides, strict=True)
            added += [(n, dims, side.rise[corner]) for n, side in turns if side.rise is not None]
    x = risen(build, x, added)
    for at, pair in reversed([*enumerate(profile.pairs, first)]):
        if pair.sides:
            rows, columns = build.range(pair.rows.new, 1), build.range(pair.columns.new)
            start = pair.rows.new - 1
        else:
            rows = build.reshape(cuts.positions(build, pair.rows), [pair.rows.new, 1])
            columns = cuts.positions(build, pair.columns)
            start = pair.rows.new - 1 + pair.centre - _centre(pair)
        x = build.gather(x, build.apply("subtract", plus(build, columns, start), rows), at)
    return build.transpose(x, np.argsort(profile.order).tolist())


def _resized(grid: Grid, profile: _Profile, build: Builder) -> Value:
    """The stored distances are stretched over those of the new size, as in BEiT and SAM."""
    first = profile.array.ndim - len(profile.pairs)
    sides = {at: pair.rows.new for at, pair in enumerate(profile.pairs, first)}
    x = resized(build, profile.array, {at: 2 * n - 1 for at, n in sides.items()}, "bilinear")
    for at, n in reversed(sides.items()):
        index = build.apply("subtract", plus(build, build.range(n), n - 1), build.range(n, 1))
        x = build.gather(x, index, at)
    return build.cast(build.transpose(x, np.argsort(profile.order).tolist()), grid.dtype)


def _centre(pair: _Pair) -> Size:
    """The number of negative distances at the new size."""
    return (pair.columns if pair.at_ends else pair.rows).new - 1
