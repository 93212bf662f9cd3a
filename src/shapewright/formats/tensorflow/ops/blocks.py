"""Operators that move blocks of space to the batch or the channels, and back."""

from __future__ import annotations

from collections.abc import Callable

from shapewright.algebra import product, total
from shapewright.formats.tensorflow.ops import op
from shapewright.formats.tensorflow.ops.arrays import margins
from shapewright.graph.axes import independent
from shapewright.graph.scope import divide_exactly, require
from shapewright.graph.tensor import Shape, Tensor, vector
from shapewright.rules import reshaping


def _blocked(x: Tensor, blocks: Tensor) -> tuple[Shape, Shape, Shape]:
    """The block's sizes, the sizes that they apply to, and those that follow."""
    sizes = blocks.sizes(1)
    for size in sizes:
        require(size >= 1, "has a block of {}", size)
    require(x.rank > len(sizes), "has {} block sizes for rank {}", len(sizes), x.rank)
    return sizes, x.shape[1 : 1 + len(sizes)], x.shape[1 + len(sizes) :]


@op("SpaceToBatchND")
def space_to_batch(x: Tensor, blocks: Tensor, pads: Tensor) -> Tensor:
    sizes, space, rest = _blocked(x, blocks)
    padded = map(total, zip(space, *margins(pads, len(sizes)), strict=True))
    independent(rest)
    return x.reshaped(x.shape[0] * product(sizes), *map(divide_exactly, padded, sizes), *rest)


@op("BatchToSpaceND")
def batch_to_space(x: Tensor, blocks: Tensor, crops: Tensor) -> Tensor:
    sizes, space, rest = _blocked(x, blocks)
    rows = zip(space, sizes, *margins(crops, len(sizes)), strict=True)
    cropped = [size * block - before - after for size, block, before, after in rows]
    for size in cropped:
        require(size >= 0, "crops an axis to {}", size)
    independent(rest)
    return x.reshaped(divide_exactly(x.shape[0], product(sizes)), *cropped, *rest)


@op("SpaceToBatch")
def image_to_batch(x: Tensor, pads: Tensor, *, block_size: int) -> Tensor:
    return space_to_batch(x.reshaped(*x.unpack(4)), vector([block_size] * 2), pads)


@op("BatchToSpace")
def batch_to_image(x: Tensor, crops: Tensor, *, block_size: int) -> Tensor:
    return batch_to_space(x.reshaped(*x.unpack(4)), vector([block_size] * 2), crops)


@op("DepthToSpace")
def depth_to_space(x: Tensor, *, block_size: int, data_format: str) -> Tensor:
    return _in_format(reshaping.depth_to_space, x, block_size, data_format)


@op("SpaceToDepth")
def space_to_depth(x: Tensor, *, block_size: int, data_format: str) -> Tensor:
    return _in_format(reshaping.space_to_depth, x, block_size, data_format)


def _in_format(
    move: Callable[[Tensor, int, int], Tensor], x: Tensor, block: int, data_format: str
) -> Tensor:
    if data_format != "NCHW_VECT_C":
        return move(x, block, 3 if data_format == "NHWC" else 1)
    batch, groups, height, width, lanes = x.unpack(5)
    batch, depth, *space = move(x.reshaped(batch, groups * lanes, height, width), block, 1).shape
    return x.reshaped(batch, divide_exactly(depth, lanes), *space, lanes)
