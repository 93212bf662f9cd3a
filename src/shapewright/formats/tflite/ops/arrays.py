"""Operators that read, change or rearrange a shape."""

from __future__ import annotations

from shapewright.algebra import negate, product
from shapewright.formats.tensorflow.ops import arrays as tensorflow
from shapewright.formats.tensorflow.ops import blocks
from shapewright.formats.tflite.ops import op, result_type
from shapewright.graph.axes import along, independent
from shapewright.graph.scope import require, same, smaller, unchecked
from shapewright.graph.tensor import Tensor, vector
from shapewright.rules import reshaping, slicing
from shapewright.rules.indexing import is_empty

_CHANNELS = 3
_MIRROR_MODES = ("REFLECT", "SYMMETRIC")

op("RANK")(tensorflow.rank_of)
op("EXPAND_DIMS")(tensorflow.expand_dims)
op("TRANSPOSE")(tensorflow.transpose)
op("SPLIT")(tensorflow.split)
op("SPLIT_V")(tensorflow.split_unevenly)
op("PAD", "PADV2")(tensorflow.pad)
op("TILE")(tensorflow.tile)
op("FILL")(tensorflow.fill_with)
op("ZEROS_LIKE")(tensorflow.zeros_like)
op("BROADCAST_TO")(tensorflow.broadcast_to)
op("BROADCAST_ARGS")(tensorflow.broadcast_args)
op("REVERSE_V2")(tensorflow.reverse)


@op("SHAPE")
def shape_of(x: Tensor) -> Tensor:
    return reshaping.shape_of(x, result_type())


def reshape_target(target: Tensor | None, new_shape: tuple[int, ...]) -> Tensor:
    """The operand counts only if it is a vector of int32. In the option, [0] means a scalar."""
    if target is not None and target.dtype == "int32" and target.rank == 1:
        return target
    return vector(() if new_shape == (0,) else new_shape, "int32")


@op("RESHAPE")
def reshape(x: Tensor, target: Tensor | None = None, *, new_shape: tuple[int, ...] = ()) -> Tensor:
    return tensorflow.reshape(x, reshape_target(target, new_shape))


@op("SQUEEZE")
def squeeze(x: Tensor, *, squeeze_dims: tuple[int, ...] = ()) -> Tensor:
    return tensorflow.squeeze(x, squeeze_dims=squeeze_dims)


@op("PACK")
def pack(first: Tensor, *others: Tensor, axis: int = 0) -> Tensor:
    return slicing.stack([first, *others], axis)


@op("UNPACK")
def unpack(x: Tensor, *, axis: int = 0, output_count: int) -> list[Tensor]:
    require(negate(is_empty(x.shape)), "cannot unpack an empty tensor")
    return tensorflow.unpack(x, axis=axis, output_count=output_count)


@op("CONCATENATION")
def concatenate(first: Tensor, *others: Tensor, axis: int = 0) -> Tensor:
    return slicing.concat([first, *others], axis)


@op("MIRROR_PAD")
def mirror_pad(x: Tensor, pads: Tensor, *, mode: int = 0) -> Tensor:
    return tensorflow.mirror_pad(x, pads, mode=_MIRROR_MODES[bool(mode)])


@op("REVERSE_SEQUENCE")
def reverse_sequence(x: Tensor, lengths: Tensor, *, seq_dim: int = 0, batch_dim: int = 0) -> Tensor:
    return tensorflow.reverse_sequence(x, lengths, seq_dim=seq_dim, batch_dim=batch_dim)


def _spatial(x: Tensor, sizes: Tensor) -> Tensor:
    """The block must cover every axis between the batch and the channels."""
    require(x.rank in (3, 4), "needs an input of rank 3 or 4, not {}", x.rank)
    same(sizes.size, x.rank - 2, "has {} block sizes where it needs {}")
    return sizes


@op("SPACE_TO_BATCH_ND")
def space_to_batch(x: Tensor, sizes: Tensor, pads: Tensor) -> Tensor:
    return blocks.space_to_batch(x, _spatial(x, sizes), pads)


@op("BATCH_TO_SPACE_ND")
def batch_to_space(x: Tensor, sizes: Tensor, crops: Tensor) -> Tensor:
    return blocks.batch_to_space(x, _spatial(x, sizes), crops)


@op("DEPTH_TO_SPACE")
def depth_to_space(x: Tensor, *, block_size: int = 0) -> Tensor:
    require(block_size >= 1, "has a block of {}", block_size)
    return reshaping.depth_to_space(x, block_size, _CHANNELS)


@op("SPACE_TO_DEPTH")
def space_to_depth(x: Tensor, *, block_size: int = 0) -> Tensor:
    require(block_size >= 1, "has a block of {}", block_size)
    return reshaping.space_to_depth(x, block_size, _CHANNELS)


@op("MATRIX_DIAG")
def matrix_diag(x: Tensor) -> Tensor:
    independent(x.shape[:-1])
    return x.reshaped(*x.shape, x.shape[x.axis(-1)])


@op("MATRIX_SET_DIAG")
def matrix_set_diag(x: Tensor, diagonal: Tensor) -> Tensor:
    for pair in zip(x.shape[: x.axis(-2)], (diagonal.dims or ())[:-1], strict=False):
        along(*pair)
    if diagonal.dims is not None:
        needed = product(x.shape[:-2]) * smaller(*x.shape[-2:])
        unchecked(
            diagonal.size >= needed, "reads {} elements from diagonals of {}", needed, diagonal.size
        )
    return x.alike()


@op("DILATE")
def dilate(x: Tensor, dilations: Tensor, fill: Tensor) -> Tensor:
    pairs = list(zip(x.shape, tensorflow.per_axis(dilations, x.rank, 1), strict=True))
    independent(size for size, gap in pairs if gap == 1)
    return x.reshaped(*((size - 1) * gap + 1 for size, gap in pairs))
