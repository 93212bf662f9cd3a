"""Images with their channels in blocks, as the highest optimisation level lays them out.

Such a tensor keeps the axes N, C, H and W. Its channels are padded to a whole number of blocks.
"""

from __future__ import annotations

from functools import partial

from shapewright.algebra import ceil_div
from shapewright.formats.onnx.ops import op
from shapewright.formats.onnx.ops.pooling import average_pool, global_pool
from shapewright.graph.axes import independent
from shapewright.graph.scope import require, unknown
from shapewright.graph.tensor import Tensor

blocked = partial(op, domain="com.microsoft.nchwc")

_BLOCK_SIZES = (8, 16)

blocked("AveragePool", "MaxPool")(average_pool)
blocked("GlobalAveragePool", "GlobalMaxPool")(global_pool)


@blocked("ReorderInput")
def reorder_input(x: Tensor, *, channels_last: int = 0) -> Tensor:
    require(x.rank >= 2, "needs an input of rank 2 or more, not {}", x.rank)
    batch, *sizes = x.shape
    channels = sizes.pop(-1 if channels_last else 0)
    independent([batch, *sizes])
    low, high = (ceil_div(channels, block) * block for block in _BLOCK_SIZES)
    return x.reshaped(batch, unknown("the processor sets its block size", low, high), *sizes)


@blocked("ReorderOutput")
def reorder_output(x: Tensor, *, channels: int, channels_last: int = 0) -> Tensor:
    require(x.rank >= 2, "needs an input of rank 2 or more, not {}", x.rank)
    batch, padded, *sizes = x.shape
    require(channels <= padded, "takes {} channels of {}", channels, padded)
    independent([batch, *sizes])
    return x.reshaped(batch, *((*sizes, channels) if channels_last else (channels, *sizes)))


@blocked("Upsample")
def upsample(x: Tensor, *, scales: tuple[int, ...]) -> Tensor:
    shape = x.unpack(len(scales))
    independent(shape[:2])
    return x.reshaped(*(size * scale for size, scale in zip(shape, scales, strict=True)))
