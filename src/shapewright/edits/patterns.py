"""Finds the axes along which a constant can be made anew at another size."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any, NamedTuple, TypeAlias

import numpy as np

Array: TypeAlias = "np.ndarray[Any, Any]"

MOST_ELEMENTS = 1 << 22  # of a constant that is read; a larger one is taken for weights


class Triangle(NamedTuple):
    """One value up to a diagonal of the last two axes, and another above it."""

    offset: int  # of that diagonal from the one through the last element
    values: Array


class Pattern(NamedTuple):
    array: Array
    axes: list[int]  # along which it is uniform, or counts up
    triangle: Triangle | None


def pattern_of(array: Array) -> Pattern:
    axes = [axis for axis, size in enumerate(array.shape) if size > 1 and _is_regular(array, axis)]
    is_plain = not {array.ndim - 2, array.ndim - 1}.isdisjoint(axes)
    return Pattern(array, axes, None if is_plain else _triangle(array))


def unmerged_pattern(array: Array, batch: int) -> tuple[Pattern, list[int]]:
    """Splits the first axis if it repeats for each of `batch` samples, as heads or windows do.

    Also gives the axis of `array` that each axis of the pattern is, or is a part of.
    """
    pattern, owners = pattern_of(array), list(range(array.ndim))
    count = len(array)
    if 0 not in pattern.axes and 1 < batch < count and count % batch == 0:
        samples = array.reshape(batch, -1, *array.shape[1:])
        if (samples == samples[0]).all():
            return pattern_of(samples), [0, *owners]
    return pattern, owners


def _is_regular(array: Array, axis: int) -> bool:
    first, second = (array.take([at], axis) for at in (0, 1))
    if (first == second).all():
        return bool((array == first).all())
    if array.dtype.kind not in "iuf" or not np.isfinite([first, second]).all():
        return False
    step = second.astype(np.float64) - first
    starts, steps = first[step != 0], step[step != 0]
    # Counting down, or up from below 0, starts at a place that rests on the size.
    if steps.min() < 1 or starts.min() <= -1 or (array.shape[axis] == 2 and starts.any()):
        return False
    # Evenly spaced floats have a whole step by chance, unless it is a stride.
    if array.dtype.kind == "f" and (np.log2(steps) % 1).any():
        return False
    return reproduces(array, [axis])


def ramps_of(array: Array, axes: Collection[int]) -> tuple[Array, dict[int, Array]]:
    """The elements at index 0 of all these axes, and what each axis adds to them, if anything."""

    def corner(moved: int | None) -> Array:
        at = (slice(a == moved, 1 + (a == moved)) if a in axes else slice(None) for a in every)
        return array[tuple(at)]

    every = range(array.ndim)
    base = corner(None)
    return base, {a: corner(a) - base for a in axes if not (corner(a) == base).all()}


def reproduces(array: Array, axes: Collection[int]) -> bool:
    made, steps = ramps_of(array, axes)
    for axis, step in steps.items():
        counts = np.arange(array.shape[axis]).astype(array.dtype)
        made = made + counts.reshape(-1, *[1] * (array.ndim - axis - 1)) * step
    return bool((made == array).all())


def _triangle(array: Array) -> Triangle | None:
    if array.ndim < 2 or min(array.shape[-2:]) < 2 or not array.size:
        return None
    rows, columns = array.shape[-2:]
    matrix = array.reshape(-1, rows, columns)[0]
    values = np.array([matrix[-1, 0], matrix[0, -1]], array.dtype)
    for offset in (0, -1) if values[0] != values[1] and rows <= columns else ():
        is_above = np.triu(np.ones((rows, columns), np.uint8), columns - rows + offset + 1)
        if (array == values[is_above]).all():
            return Triangle(offset, values)
    return None
