"""What is known of a tensor while sizes are being freed."""

from __future__ import annotations

from typing import NamedTuple

from shapewright.edits.factors import Axis, Factor, kept
from shapewright.graph.tensor import Element, Tensor


class Seen(NamedTuple):
    """What a tensor will be."""

    axes: tuple[Axis, ...] | None
    values: tuple[Element, ...] | None = None  # of a small tensor that is computed from sizes
    summed: tuple[Factor, ...] = ()  # what it has been summed over since it last met weights
    is_data: bool = False  # it rests on the elements of an input
    is_position: bool = False  # it rests on a constant that counts up

    @property
    def shape(self) -> tuple[Axis, ...]:
        assert self.axes is not None
        return self.axes

    def with_axis(self, at: int, axis: Axis) -> Seen:
        axes = list(self.shape)
        axes[at] = axis
        return self._replace(axes=tuple(axes), values=None)


def unchanged(x: Tensor) -> Seen:
    return Seen(None if x.dims is None else tuple(map(kept, x.dims)))
