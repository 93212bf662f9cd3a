"""What is known of a tensor while sizes are being freed."""

from __future__ import annotations

from typing import NamedTuple

from shapewright.edits.free.factors import Axis, Factor, kept
from shapewright.graph.tensor import Element, Tensor


class Items:
    """The shape of the tensors in a list, which its first write shows."""

    def __init__(self, axes: tuple[Axis, ...] | None = None) -> None:
        self.axes = axes


class AbstractValue(NamedTuple):
    """What a tensor will be. A list has one axis, its length."""

    axes: tuple[Axis, ...] | None
    values: tuple[Element, ...] | None = None  # of a small tensor that is computed from sizes
    summed: tuple[Factor, ...] = ()  # what it has been summed over since it last met weights
    is_data: bool = False  # it depends on the elements of an input
    is_position: bool = False  # it depends on a range, or on a table of integers
    items: Items | None = None

    @property
    def shape(self) -> tuple[Axis, ...]:
        assert self.axes is not None
        return self.axes

    def with_axes(self, axes: list[Axis] | tuple[Axis, ...]) -> AbstractValue:
        return self._replace(axes=tuple(axes), values=None)

    def with_axis(self, at: int, *axes: Axis) -> AbstractValue:
        return self.with_axes((*self.shape[:at], *axes, *self.shape[at + 1 :]))


def unchanged(x: Tensor) -> AbstractValue:
    return AbstractValue(None if x.dims is None else tuple(map(kept, x.dims)))
