"""Tables that hold the width and the height side by side, or that were divided by them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import product

import numpy as np

from shapewright.edits.builder import Builder
from shapewright.edits.free.factors import Factor
from shapewright.edits.free.formulas import Real
from shapewright.edits.free.questions import Reading
from shapewright.edits.free.sides import FORMS, PAIRS, SMALL, Magnitude, X, Y, side_at, sides_in
from shapewright.edits.free.solution import Solution
from shapewright.edits.free.tables.coordinates import cost_of
from shapewright.edits.free.tables.grid import SINGLE, Fit, Fitter, Grid, length_of
from shapewright.edits.free.tabulation import listed
from shapewright.edits.functions import Array
from shapewright.edits.patch import Value
from shapewright.edits.plan import Plan

_SAMPLE, _CLEARLY = 8, 1  # numbers, and bits
_LARGEST_SHARE = 2  # of the image, which an anchor may take


def image_sides(plan: Plan) -> list[Factor]:
    """The width and the height, if two sizes are freed."""
    sizes = plan.within_sample[::-1]
    return [Factor(plan.traced[size], size) for size in sizes] if len(sizes) == 2 else []


def listed_pairs(solution: Solution, array: Array, dtype: str | None) -> list[Reading]:
    """For a few points or boxes whose numbers cannot be told apart by their values alone."""
    if next((n for n in reversed(array.shape) if n > 1), 1) not in PAIRS:
        return []
    found = [*_listed_sides(solution, array, dtype)] if array.all() else []
    sides = image_sides(solution.system.plan) * (array.size // 2)
    pixels = _pixels(array.ravel(), sides, SINGLE) if sides and not found else None
    if pixels is None or not _is_plainer(pixels, array):
        return found
    formulas = [
        Real("divide", (n, side.new)) for n, side in zip(pixels.tolist(), sides, strict=True)
    ]
    return [listed(formulas, array.shape, dtype)._replace(convention="coordinates")]


def _listed_sides(solution: Solution, array: Array, dtype: str | None) -> Iterator[Reading]:
    """In a square export, [width, height] is one number twice."""
    firsts, seconds = array.reshape(-1, 2).T.tolist()
    magnitudes = [Magnitude(number, dtype) for number in firsts]
    if firsts != seconds or not max(own.value for own in magnitudes) > SMALL:
        return
    convention = "x-first"
    for form, places in product(FORMS, ((X, Y), (Y, X))):
        found = (sides_in(solution, own, form) for own in magnitudes)
        sides = [side_at(solution, own, place) for own in found for place in places]
        formulas = [
            magnitudes[at // 2].restored(own.formula) for at, own in enumerate(sides) if own
        ]
        if len(formulas) == array.size:
            yield listed(formulas, array.shape, dtype)._replace(convention=convention)
            convention = ""


def _pixels(shares: Array, sides: Sequence[Factor], rounding: float) -> Array | None:
    """What shares of these sides, one for each channel, come to. None unless that is plain."""
    if shares.dtype.kind != "f" or not np.abs(shares).max() <= _LARGEST_SHARE:
        return None
    scaled = shares.astype(np.float64) * [*map(length_of, sides)]
    pixels = np.round(2 * scaled) / 2
    return (
        pixels if np.allclose(scaled, pixels, 4 * rounding, 0) and (2 * shares % 1).any() else None
    )


def _is_plainer(pixels: Array, shares: Array) -> bool:
    """0.1 is also 64 pixels of 640, but 0.024038 is hardly anything but 10 of 416."""

    def cost(array: Array) -> float:
        return max(cost_of(n, 4 * SINGLE * abs(n)) for n in array.flat[:_SAMPLE].tolist())

    return cost(pixels) + _CLEARLY < cost(shares)


def in_pixels(grid: Grid, sides: Sequence[Factor], fit: Fitter) -> Iterator[tuple[Fit, bool]]:
    """Anchors in whole or half pixels, as shares of the image's `sides`: the width and the height.

    True says that they are plainer in pixels, and hold no positions that would explain them too.
    """
    count = length_of(grid.sizes[-1])
    own = [*sides] * (count // 2)
    is_pairs = count in PAIRS and grid.sizes[-1].is_kept
    if not is_pairs or (pixels := _pixels(grid.array, own, grid.rounding)) is None:
        return
    inner = grid._replace(array=pixels.astype(grid.array.dtype), partner=None)

    def program(found: Fit, build: Builder) -> Value:
        units = build.cast(build.vector([size.new for size in own]), grid.dtype)
        return build.apply("divide", found.program(build), units)

    error, is_plainer = 4 * grid.rounding * np.abs(grid.array), _is_plainer(pixels, grid.array)
    for found in fit(inner)[:1]:
        if found.convention == "table":
            name = f"{found.name}, divided by {' and '.join(str(size.new) for size in sides)}"
            yield Fit(name, partial(program, found), error), is_plainer and found.is_level
