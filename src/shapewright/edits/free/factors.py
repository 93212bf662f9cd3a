"""An axis as an ordered list of factors, and how a reshape regroups them."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple, TypeAlias

from shapewright.algebra import Size, product
from shapewright.algebra.factoring import exact_quotient


class Factor(NamedTuple):
    """A size as it was traced, and as it is to be. An axis of 7 x 9 cells has two.

    >>> from shapewright.algebra import symbol
    >>> cells = (Factor(7, symbol("height")), Factor(9, 9))
    >>> old_of(cells), new_of(cells)
    (63, 9*height)
    """

    old: Size
    new: Size
    parts: tuple[tuple[Factor, ...], ...] = ()  # the axes that were joined to make it

    @property
    def is_kept(self) -> bool:
        return self.new == self.old


Axis: TypeAlias = tuple[Factor, ...]  # the outermost first; an axis that stays 1 has none
Split: TypeAlias = Callable[[Factor, Size, Size], tuple[Factor, Factor]]


def old_of(axis: Iterable[Factor]) -> Size:
    return product(factor.old for factor in axis)


def new_of(axis: Iterable[Factor]) -> Size:
    return product(factor.new for factor in axis)


def axis_of(old: Size, new: Size) -> Axis:
    return () if old == new == 1 else (Factor(old, new),)


def kept(size: Size) -> Axis:
    return axis_of(size, size)


def merged(axes: Iterable[Axis]) -> Axis:
    return tuple(factor for axis in axes for factor in axis)


def is_kept(axis: Iterable[Factor]) -> bool:
    return all(factor.is_kept for factor in axis)


class Regrouped(NamedTuple):
    axes: list[Axis]
    unplaced: list[Factor]  # of old size 1, whose place the old sizes do not show


def regroup(axes: Sequence[Axis], target: Sequence[Size], split: Split) -> Regrouped | None:
    """Gives each axis of the target the next factors in order. None if they do not line up."""
    queue = deque(factor for factor in merged(axes) if factor.old != 1)
    grouped: list[Axis] = []
    for whole in target:
        own: list[Factor] = []
        size = whole
        while size != 1:
            if not queue:
                return None
            factor = queue.popleft()
            if (left := exact_quotient(size, factor.old)) is None:
                if (rest := exact_quotient(factor.old, size)) is None:
                    if not (queue and is_kept((factor, queue[0]))):
                        return None
                    # Neighbours that keep their sizes may be regrouped in any way.
                    queue.extendleft(kept(factor.old * queue.popleft().old))
                    continue
                factor, after = split(factor, size, rest)
                queue.appendleft(after)
            own.append(factor)
            size = 1 if left is None else left
        grouped.append(tuple(own))
    return None if queue else Regrouped(grouped, _place_ones(axes, target, grouped))


def _place_ones(axes: Sequence[Axis], target: Sequence[Size], grouped: list[Axis]) -> list[Factor]:
    """A changing factor of old size 1 goes to an axis of size 1 at the same point of the order."""
    before: dict[Size, list[Axis]] = {}
    lead: Size = 1
    for axis in axes:
        for part in [axis] if old_of(axis) == 1 else [(factor,) for factor in axis]:
            if old_of(part) == 1:
                before.setdefault(lead, []).append(part)
            lead *= old_of(part)
    unplaced: list[Factor] = []
    for lead, ones in before.items():
        slots = [at for at, n in enumerate(target) if n == 1 and product(target[:at]) == lead]
        factors = merged(ones)
        if len(slots) == len(ones):
            for at, axis in zip(slots, ones, strict=True):
                grouped[at] = axis
        elif len(slots) == 1 and all(ones):
            grouped[slots[0]] = factors
        else:
            unplaced += factors
    return unplaced
