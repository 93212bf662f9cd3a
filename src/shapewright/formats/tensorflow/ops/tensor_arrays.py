"""TensorArray."""

from __future__ import annotations

from typing import NamedTuple, cast

from shapewright.algebra import Size, equal
from shapewright.formats.tensorflow.ops import op
from shapewright.formats.tensorflow.ops.items import (
    NO_SHAPE,
    counts_up,
    declared_as,
    is_open,
    joined,
    parts,
    reach,
    require_index,
    require_indices,
    row_of,
    some_item,
    stacked,
    with_item,
    with_rows,
)
from shapewright.graph.scope import larger, require, same, unknown
from shapewright.graph.tensor import Collection, Pattern, Tally, Tensor, scalar
from shapewright.rules.collections import (
    collection_in,
    common_pattern,
)


class Array(NamedTuple):
    """The handle of a TensorArray. What is in it travels with its flow, which orders the writes."""

    size: Size
    grows: bool
    declared: Pattern
    is_uniform: bool = False  # every tensor must have the shape of the first
    of_gradients: Collection | None = None  # has the shapes of this array, whatever is written


def _flow(held: Collection) -> Tensor:
    return Tensor("float32", (), held=held)


def _contents(handle: Tensor, flow: Tensor) -> Collection:
    array = handle.held if isinstance(handle.held, Array) else None
    if array and array.of_gradients:
        return array.of_gradients
    held = flow.held if isinstance(flow.held, Collection) else None
    if array and not array.grows:
        return (held or Collection(0))._replace(length=array.size, declared=array.declared)
    return held or collection_in(flow)._replace(declared=array and array.declared)


def _grows(handle: Tensor) -> bool:
    return not isinstance(handle.held, Array) or handle.held.grows


def _require_uniform(handle: Tensor, held: Collection, item: Tensor) -> None:
    if not isinstance(handle.held, Array) or not handle.held.is_uniform or held.blank:
        return
    if held.tally and held.tally.sums and item.dims and len(held.tally.sums) == len(item.dims):
        count = held.tally.count  # the earlier ones are alike, so their sum tells their size
        for size, whole in zip(item.dims, held.tally.sums, strict=True):
            if whole is not None:
                template = "writes a size of {} after {} tensors whose sizes add up to {}"
                require(equal(size * count, whole), template, size, count, whole)


def _require_written(handle: Tensor, held: Collection, count: Size, given: Pattern = None) -> None:
    """Zeros stand in for a tensor that was never written, but only if its shape can be told."""
    array = handle.held
    if not isinstance(array, Array) or array.is_uniform or held.blank or held.tally is None:
        return
    if is_open(declared_as(array.declared), declared_as(given)):
        written = held.tally.count
        require(count <= written, "reads {} tensors, of which {} were written", count, written)


@op("TensorArray", "TensorArrayV2", "TensorArrayV3")
def tensor_array(
    size: Tensor,
    *,
    dynamic_size: bool,
    element_shape: Pattern = None,
    identical_element_shapes: bool = False,
) -> list[Tensor]:
    array = Array(size.scalar(0), dynamic_size, element_shape, identical_element_shapes)
    require(array.size >= 0, "is given a length of {}", array.size)
    return [
        Tensor(None, (2,), held=array),
        _flow(Collection(array.size, None, None, True, element_shape, Tally())),
    ]


@op("TensorArrayGrad", "TensorArrayGradV2", "TensorArrayGradV3")
def gradient_array(handle: Tensor, flow: Tensor) -> list[Tensor]:
    held = _contents(handle, flow)
    # A flow from before the last write does not show all that the array came to hold.
    held = held._replace(
        blank=False,
        tally=None,
        length=unknown("the array may have grown") if _grows(handle) else held.length,
    )
    declared = cast(Pattern, held.declared)  # an array declares only numbers
    return [
        Tensor(None, (2,), held=Array(held.length, False, declared, of_gradients=held)),
        Tensor("float32", ()),
    ]


@op("TensorArrayGradWithShape")
def wider_gradient_array(handle: Tensor, flow: Tensor, shape: Tensor) -> list[Tensor]:
    return [Tensor(None, (2,)), Tensor("float32", ())]


@op("TensorArrayWrite", "TensorArrayWriteV2", "TensorArrayWriteV3")
def write(handle: Tensor, index: Tensor, value: Tensor, flow: Tensor) -> Tensor:
    held, at = _contents(handle, flow), index.scalar()
    if not _grows(handle):
        require_index(index, held.length)
    _require_uniform(handle, held, value)
    length = larger(held.length, at + 1) if _grows(handle) else None
    return _flow(with_item(held, value, length, at))


@op("TensorArrayScatter", "TensorArrayScatterV2", "TensorArrayScatterV3")
def scatter_rows(handle: Tensor, indices: Tensor, value: Tensor, flow: Tensor) -> Tensor:
    held = _contents(handle, flow)
    length = larger(held.length, reach(indices)) if _grows(handle) else None
    return _flow(with_rows(held, value, indices, length))


@op("TensorArrayUnpack")
def unpack_rows(handle: Tensor, value: Tensor, flow: Tensor) -> Tensor:
    held, count = _contents(handle, flow), value.shape[value.axis(0)]
    if not _grows(handle):
        require(count <= held.length, "puts {} rows in {} places", count, held.length)
    return _flow(with_item(held, row_of(value), larger(held.length, count)))


@op("TensorArraySplit", "TensorArraySplitV2", "TensorArraySplitV3")
def split_rows(handle: Tensor, value: Tensor, lengths: Tensor, flow: Tensor) -> Tensor:
    held = _contents(handle, flow)
    cut = parts(value, lengths)
    if not _grows(handle):
        same(cut.length, held.length, "puts {} parts in {} places")
    length, pattern = larger(held.length, cut.length), common_pattern(held, cut)
    tally = cut.tally if held.blank else None
    return _flow(held._replace(length=length, pattern=pattern, blank=False, tally=tally))


@op("TensorArrayRead", "TensorArrayReadV2", "TensorArrayReadV3")
def read(handle: Tensor, index: Tensor, flow: Tensor, *, dtype: str) -> Tensor:
    held = _contents(handle, flow)
    require_index(index, held.length)
    _require_written(handle, held, index.scalar() + 1)
    return some_item(dtype, held)


@op("TensorArrayGather", "TensorArrayGatherV2", "TensorArrayGatherV3")
def gather_rows(
    handle: Tensor, indices: Tensor, flow: Tensor, *, dtype: str, element_shape: Pattern = None
) -> Tensor:
    if element_shape is None or None in element_shape:
        require(indices.size >= 1, NO_SHAPE)
    held = _contents(handle, flow)
    require_indices(indices, held.length)
    is_all = counts_up(indices)
    if is_all:
        _require_written(handle, held, indices.size, element_shape)
    return stacked(dtype, held, indices.size, element_shape, is_all=is_all)


@op("TensorArrayPack")
def pack_rows(handle: Tensor, flow: Tensor, *, dtype: str, element_shape: Pattern = None) -> Tensor:
    held = _contents(handle, flow)
    _require_written(handle, held, held.length, element_shape)
    return stacked(dtype, held, held.length, element_shape, is_all=True)


@op("TensorArrayConcat", "TensorArrayConcatV2", "TensorArrayConcatV3")
def concat_rows(
    handle: Tensor, flow: Tensor, *, dtype: str, element_shape_except0: Pattern = None
) -> list[Tensor]:
    held = _contents(handle, flow)
    if element_shape_except0 is None or None in element_shape_except0:
        require(held.length >= 1, NO_SHAPE)
    _require_written(handle, held, held.length)
    return joined(dtype, held)


@op("TensorArraySize", "TensorArraySizeV2", "TensorArraySizeV3")
def array_size(handle: Tensor, flow: Tensor) -> Tensor:
    return scalar(_contents(handle, flow).length, "int32")
