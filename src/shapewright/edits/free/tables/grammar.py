"""Tries each kind of formula on a table, and keeps those that give its stored values."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import chain

import numpy as np

from shapewright.algebra import Expr, Size, Symbol
from shapewright.edits.evaluation import NotComputableError, run_program
from shapewright.edits.free.factors import Factor, is_kept
from shapewright.edits.free.tables import composites, ramps, waves
from shapewright.edits.free.tables.borders import bordered_levels
from shapewright.edits.free.tables.cuts import cuts
from shapewright.edits.free.tables.distances import distances
from shapewright.edits.free.tables.grid import CONVENTIONS, Fit, Grid, length_of
from shapewright.edits.free.tables.interpolation import enlargements, interpolations
from shapewright.edits.free.tables.pairs import in_pixels
from shapewright.edits.free.tables.sequences import has_two_windows, sequences
from shapewright.edits.functions import Array
from shapewright.engine.frame import Frame

_MOST_PROBED = 1 << 16  # elements of a table whose readings are also compared at a larger size


class Grammar:
    """`traced` has the old number of each freed size, by its name."""

    def __init__(self, frame: Frame, traced: Mapping[str, int]) -> None:
        self._frame, self._traced = frame, traced

    def fits(self, grid: Grid) -> list[Fit]:
        """The likeliest first. A formula that the stored values show makes a cut needless."""
        with np.errstate(all="ignore"):
            if found := self._checked(grid, ramps.indices(grid)):
                return found
            if not grid.moving:
                program = lambda build: build.constant(grid.array, grid.dtype)  # noqa: E731
                return [Fit("uniform", program, is_idiom=True, is_uniform=True, is_level=True)]
            found = list[Fit]()
            for family in self._families(grid, found):
                found += self._checked(grid, family)
                if any(own.convention == "table" for own in found):
                    break
        found.sort(key=lambda own: CONVENTIONS.index(own.convention))
        if found and found[0].convention == "table":
            found = [own for own in found if own.convention in ("table", "")]
        return self._distinct(grid, found)

    def with_pixels(self, grid: Grid, sides: Sequence[Factor], fits: list[Fit]) -> list[Fit]:
        """Adds to the fits of a whole table those of it in pixels of an image with these sides."""
        with np.errstate(all="ignore"):
            for own, is_likeliest in in_pixels(grid, sides, self._uncut):
                # In a square export, x and y may look like one channel.
                shape = (*grid.array.shape[:-1], length_of(grid.sizes[-1]))
                whole = grid._replace(array=np.broadcast_to(grid.array, shape))
                found = self._checked(whole, [own._replace(spans=[len(shape) - 1])])
                is_first = is_likeliest or not any(fit.convention == "table" for fit in fits)
                fits = [*found, *fits] if is_first else [*fits, *found]
        return fits

    def after_cache(self, grid: Grid, steps: Collection[Size]) -> list[Fit]:
        """For a table that keeps its shape. `steps` are the numbers of positions that are added."""
        with np.errstate(all="ignore"):
            found = self._checked(grid, waves.after_cache(grid))
            for at, length in enumerate(grid.array.shape):
                if length > 1 and length in steps:
                    own = grid._replace(steps=at)
                    found += self._checked(own, chain(ramps.ramps(own), waves.waves(own)))
        return [own for own in found if own.follows_cache][:1]

    def _families(self, grid: Grid, found: Sequence[Fit]) -> Iterator[Iterable[Fit]]:
        """From the simplest on. `found` grows with the fits of those that were tried."""
        sizes = [grid.sizes[at] for at in grid.moving]
        # An axis of height*width cells whose factors are not known has no positions to speak of.
        is_flat = any(isinstance(n.new, Expr) and any(m[1:] for m in n.new.terms) for n in sizes)
        is_pyramid = any(sum(not is_kept(part) for part in n.parts) > 1 for n in sizes)
        if not is_flat:
            yield sequences(grid) if has_two_windows(grid) else ()
            yield ramps.ramps(grid)
            yield waves.waves(grid)
            yield distances(grid)
        borders = bordered_levels(grid, self._uncut) if is_pyramid else ()
        yield chain(borders, composites.levels(grid, self._uncut))
        if not is_flat:
            yield composites.blocks(grid)
            yield composites.masked(grid, self.fits)
            yield () if is_pyramid and not grid.around.pasts else sequences(grid)
            yield waves.biased_waves(grid)
            yield waves.lone_waves(grid)
            yield ramps.curves(grid)
            yield composites.decays(grid)
            yield ramps.rotations(grid)
            yield composites.channels(grid, self.fits if sizes[1:] else self._uncut)
            if not any(own.convention for own in found):
                yield enlargements(grid)
                yield chain(interpolations(grid), cuts(grid))

    def _uncut(self, grid: Grid) -> list[Fit]:
        """Along one axis, a cut of the whole is simpler than cuts of its pieces."""
        return [own for own in self.fits(grid) if own.convention != "shorter"]

    def _sizes(self, grid: Grid) -> dict[str, int]:
        """With the sizes that change by no formula."""
        own = {n.new.name: length_of(n) for n in grid.sizes if isinstance(n.new, Symbol)}
        return {**own, **self._traced}

    def _run(self, fit: Fit, sizes: Mapping[str, int]) -> Array | None:
        try:
            return run_program(fit.program, sizes, self._frame)
        except NotComputableError:
            return None

    def _checked(self, grid: Grid, fits: Iterable[Fit]) -> list[Fit]:
        found: dict[str, Fit] = {}
        for fit in fits:
            if fit.name not in found and _is_same(
                self._run(fit, self._sizes(grid)), grid.array, fit
            ):
                found[fit.name] = fit
        return [*found.values()]

    def _distinct(self, grid: Grid, fits: list[Fit]) -> list[Fit]:
        """Drops a reading that only says an earlier one in other words."""
        if len(fits) < 2 or grid.array.size > _MOST_PROBED:
            return fits
        sizes = enumerate(self._sizes(grid).items())
        larger = {name: (2 + at % 2) * old + 1 for at, (name, old) in sizes}
        kept: list[tuple[Fit, Array | None]] = []
        for fit in fits:
            made = self._run(fit, larger)
            if made is None or not any(_is_same(other, made, fit) for _, other in kept):
                kept.append((fit, made))
        return [fit for fit, _ in kept]


def _is_same(made: Array | None, stored: Array, fit: Fit) -> bool:
    if made is None or made.shape != stored.shape:
        return False
    with np.errstate(all="ignore"):
        is_equal = made == stored
        if is_equal.all() or stored.dtype.kind != "f":
            return bool(is_equal.all())
        return bool((is_equal | (np.abs(made - stored) <= fit.error)).all())
