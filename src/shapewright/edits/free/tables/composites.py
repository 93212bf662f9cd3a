"""Tables that are put together from simpler ones: by level, by channel, in blocks, or masked."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import accumulate, pairwise
from math import prod

import numpy as np

from shapewright.algebra import Size, ceil_div
from shapewright.edits.builder import Builder
from shapewright.edits.free.factors import Axis, Factor, is_kept, new_of
from shapewright.edits.free.tables.distances import distances
from shapewright.edits.free.tables.grid import (
    CONVENTIONS,
    Fit,
    Fitter,
    Grid,
    error_of,
    is_masking,
    length_of,
)
from shapewright.edits.patch import Value

_MOST_GROUPS = 6


def _split(grid: Grid, at: int, index: Sequence[int], axis: Axis) -> Grid:
    """The elements at these indices of an axis, which gets the given factors."""
    before, after = grid.array.shape[:at], grid.array.shape[at + 1 :]
    shape = (*before, *map(length_of, axis), *after)
    sizes = (*grid.sizes[:at], *axis, *grid.sizes[at + 1 :])
    return grid.changed(lambda array: array.take(index, at).reshape(shape), sizes)


def _joined(
    grid: Grid, at: int, pieces: Sequence[tuple[Grid, Axis]], fit: Fitter, words: str
) -> Iterator[Fit]:
    """Each piece takes the reading that suits the largest, if it has it too."""
    options = [fit(piece) for piece, _ in pieces]
    if not all(options):
        return

    def program(chosen: Sequence[Fit], build: Builder) -> Value:
        parts = []
        for (piece, axis), own in zip(pieces, chosen, strict=True):
            dims = [new_of(axis) if n == at else size for n, size in enumerate(grid.dims)]
            parts.append(_with_sizes_of(grid, at, piece).spread(build, own, dims))
        return build.concat(parts, at)

    largest = max(range(len(pieces)), key=lambda n: pieces[n][0].array.size)
    for lead in options[largest]:
        chosen = [next((f for f in own if f.name == lead.name), own[0]) for own in options]
        names = [*dict.fromkeys(own.name for own in chosen if not own.is_uniform)]
        error = max(float(np.max(own.error)) for own in chosen)
        vouched = (lead if own.name == lead.name else own for own in chosen)
        convention = max((own.convention for own in vouched), key=CONVENTIONS.index)
        name = f"{' and '.join(names) or 'uniform'} {words}"
        is_level = all(own.is_level for own in chosen)
        yield Fit(name, partial(program, chosen), error, convention, is_level=is_level)


def _with_sizes_of(grid: Grid, at: int, piece: Grid) -> Grid:
    """A piece is not repeated along an axis that the whole is repeated along."""
    own = [
        size if n > 1 else Factor(1, 1)
        for size, n in zip(grid.sizes, grid.array.shape, strict=True)
    ]
    count = len(piece.sizes) - len(own) + 1
    return piece._replace(sizes=(*own[:at], *piece.sizes[at : at + count], *own[at + 1 :]))


def levels(grid: Grid, fit: Fitter) -> Iterator[Fit]:
    """An axis that was joined from parts, such as the levels of a pyramid or a class token."""
    at = next((at for at in grid.moving if grid.sizes[at].parts), None)
    if at is None:
        return
    parts = grid.sizes[at].parts
    ends = [0, *accumulate(prod(map(length_of, part)) for part in parts)]
    spans = zip(ends, ends[1:], parts, strict=False)
    pieces = [(_split(grid, at, range(a, b), part), part) for a, b, part in spans if a < b]
    # A level of a single cell does not show the steps that the others have.
    has_single = any(size.old == 1 and not size.is_kept for part in parts for size in part)
    if not (has_single and any(piece.moving for piece, _ in pieces)):
        is_pyramid = sum(not is_kept(part) for part in parts) > 1
        pieces = [(piece._replace(is_level=is_pyramid), part) for piece, part in pieces]
        yield from _joined(grid, at, pieces, fit, "for each level" if is_pyramid else "in parts")


def channels(grid: Grid, fit: Fitter) -> Iterator[Fit]:
    """Runs of channels that follow different axes, or of which some step evenly."""
    for at, length in enumerate(grid.array.shape):
        if length == 1 or at in grid.moving:
            continue
        others = tuple(n for n in range(grid.array.ndim) if n != at)
        marks = []
        for along in grid.moving:
            rises = np.diff(grid.line(grid.array, along).astype(np.float64), axis=along)
            is_even = np.ptp(rises, along, keepdims=True) <= 1e-5 * np.abs(rises).max(
                along, keepdims=True
            )
            is_ramp = is_even.all(others) & (
                np.abs(rises.sum(along, keepdims=True)).max(others) > 0.4
            )
            marks += [rises.any(others), is_ramp]
        cuts = [0, *(np.flatnonzero(np.diff(marks, axis=1).any(0)) + 1).tolist(), length]
        if 2 < len(cuts) <= _MOST_GROUPS + 1:
            runs = [(range(a, b), (Factor(b - a, b - a),)) for a, b in pairwise(cuts)]
            pieces = [(_split(grid, at, index, axis), axis) for index, axis in runs]
            yield from _joined(grid, at, pieces, fit, "by channel")


def blocks(grid: Grid) -> Iterator[Fit]:
    """Depends on the distance between blocks of positions, as a mask of chunks does."""
    if len(grid.moving) != 2 or grid.sizes[grid.moving[0]] != grid.sizes[grid.moving[1]]:
        return
    (a, b), array = grid.moving, grid.array
    rows, size = np.moveaxis(array, (a, b), (0, 1)), grid.sizes[a]
    if (rows[1:, 1:] == rows[:-1, :-1]).all():
        return  # what follows the plain distance repeats with blocks of any width
    for width in range(2, len(rows) // 2 + 1):
        later, earlier = rows[width:, width:], rows[:-width, :-width]
        if (later[0] == earlier[0]).all() and (later == earlier).all():
            count = Factor(len(rows) // width, ceil_div(size.new, width))
            whole, axis = range(len(rows) // width * width), (count, Factor(width, width))
            inner = _split(_split(grid, b, whole, axis), a, whole, axis)
            for own in distances(inner) if len(inner.moving) == 2 else ():
                if own.convention == "table":
                    program = partial(_in_blocks, grid, inner, count.new * width, own)
                    yield Fit(f"a mask of chunks of {width}", program, float(np.max(own.error)))
            return


def _in_blocks(grid: Grid, inner: Grid, padded: Size, fit: Fit, build: Builder) -> Value:
    a, b = grid.moving
    sizes = list(inner.sizes)
    for at, length in enumerate(grid.array.shape):
        if length == 1:
            sizes[at + (at > a) + (at > b)] = Factor(1, 1)
    dims = [padded if at in (a, b) else size for at, size in enumerate(grid.dims)]
    x = inner._replace(sizes=tuple(sizes)).spread(build, fit, dims)
    index = build.range(grid.sizes[a].new)
    return build.gather(build.gather(x, index, a), index, b)


def masked(grid: Grid, fit: Fitter) -> Iterator[Fit]:
    """A mask that was added to a table of the columns alone, as to ALiBi's."""
    hidden = is_masking(grid.array)
    if len(grid.moving) != 2 or not hidden.any() or np.ptp(grid.array[hidden]) > 0:
        return
    shown = grid.array.max(grid.moving[0], keepdims=True)
    if not (hidden | (grid.array == shown)).all() or is_masking(shown).any():
        return
    plain = grid._replace(partner=None)
    mask = plain._replace(dtype="bool").changed(lambda _: hidden, grid.sizes)
    rest, fill = plain.changed(lambda _: shown, grid.sizes), grid.array[hidden][0]

    def program(outer: Fit, inner: Fit, build: Builder) -> Value:
        return build.apply("where", outer.program(build), fill, inner.program(build))

    for outer in fit(mask)[:1] if rest.moving else ():
        for inner in fit(rest):
            convention = outer.convention and inner.convention
            name = f"{inner.name} under {outer.name}"
            yield Fit(name, partial(program, outer, inner), inner.error, convention)


def decays(grid: Grid) -> Iterator[Fit]:
    """Falls by the same factor with each step of distance, and may be 0 on one side."""
    if not grid.is_real or len(grid.moving) != 2 or grid.array.min() < 0:
        return
    logs = grid._replace(array=np.log(grid.array.astype(np.float64)), dtype="float32")

    def program(inner: Fit, build: Builder) -> Value:
        return build.cast(build.apply("exp", inner.program(build)), grid.dtype)

    for own in distances(logs):
        if own.convention == "table":
            error = 4 * error_of(grid, grid.array)
            yield Fit(f"exponentials of {own.name}", partial(program, own), error)
