"""What convolutions and pools share: data formats, and windows from their attributes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

from shapewright.algebra import Condition, Size, any_of, equal
from shapewright.formats.tensorflow.ops.arrays import per_axis
from shapewright.graph.scope import current, require
from shapewright.graph.tensor import Shape, Tensor
from shapewright.rules import windows
from shapewright.rules.windows import Window

Ints: TypeAlias = tuple[int, ...]


class Image(NamedTuple):
    """One entry for each axis of a batch of images, whatever their data format."""

    batch: Size
    space: Shape
    channels: Size

    def laid_out(self, data_format: str = "NHWC") -> Shape:
        if has_channels_first(data_format):
            return self.batch, self.channels, *self.space
        return self.batch, *self.space, self.channels


def has_channels_first(data_format: str) -> bool:
    return data_format.startswith(("NC", "CHANNELS_FIRST"))


def image_of(entries: Shape, data_format: str = "NHWC") -> Image:
    if has_channels_first(data_format):
        return Image(entries[0], entries[2:], entries[1])
    return Image(entries[0], entries[1:-1], entries[-1])


class Sliding(NamedTuple):
    """How a window moves. Each list covers every axis, in the order of the data format."""

    strides: Shape
    padding: str
    data_format: str = "NHWC"
    dilations: Ints = ()
    pads: Ints = ()  # before and after each axis; they count if the padding is EXPLICIT

    def over(self, space: Shape, kernel: Sequence[Size]) -> Shape:
        """The number of positions on each spatial axis."""
        rank = len(space) + 2
        pads = self.pads if self.padding == "EXPLICIT" else (0, 0) * rank
        columns = (
            self._spatial("strides", self.strides, rank, 1),
            self._spatial("dilations", self.dilations or (1,) * rank, rank, 1),
            self._spatial("paddings", pads[::2], rank, 0),
            self._spatial("paddings", pads[1::2], rank, 0),
        )
        # A kernel gives an empty result for a window that is a little too large. An import fails.
        unpadded = windows.fitting if current().environment.is_strict else windows.truncating
        window_count = windows.covering if self.padding == "SAME" else unpadded
        return tuple(
            map(window_count, space, map(Window._make, zip(kernel, *columns, strict=True)))
        )

    def _spatial(self, name: str, entries: Shape, rank: int, least: int) -> Shape:
        require(len(entries) == rank, "has {} {} for rank {}", len(entries), name, rank)
        spatial = image_of(entries, self.data_format).space
        for entry in spatial:
            require(entry >= least, "has {} among its {}", entry, name)
        return spatial


def listed_shape(sizes: Tensor, rank: int) -> Shape:
    shape = per_axis(sizes, rank, 0)
    for size in shape:
        require(size >= 0, "is asked for a size of {}", size)
    return shape


def require_shape(x: Tensor, shape: Shape, name: str, unless: Condition = False) -> None:
    for size, wanted in zip(x.unpack(len(shape)), shape, strict=True):
        fits = any_of(equal(size, wanted), unless)
        require(fits, "has a size of {} in its {}, and needs {}", size, name, wanted)


def with_range(x: Tensor) -> list[Tensor]:
    """A quantised result, and the two floats that its least and greatest codes stand for."""
    return [x, Tensor("float32", ()), Tensor("float32", ())]
