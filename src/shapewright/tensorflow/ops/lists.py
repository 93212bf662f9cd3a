"""TensorList and TensorArray."""

from __future__ import annotations

from typing import NamedTuple

from shapewright.algebra import Size
from shapewright.graph.scope import choose, larger, proves, require, same, unknown
from shapewright.graph.tensor import Collection, Tensor, scalar, vector
from shapewright.rules.collections import any_item, collection_in, common_pattern, including
from shapewright.rules.contents import extremes
from shapewright.tensorflow.attributes import Pattern
from shapewright.tensorflow.ops import op

Sizes = tuple[Size | None, ...] | None
_OPEN = -1  # in a declared shape, where None is a size that we do not know
_ANY_RANK = (-2,)
_NO_SHAPE = "stacks no tensors, and their shape is not fully declared"


def _declared(shape: Tensor | None) -> Sizes:
    """An element shape that is given as a tensor: a scalar for any rank, and -1 for any size."""
    if shape is None or shape.values is None:
        return None
    if shape.dims == ():
        return _ANY_RANK
    return tuple(
        size if size == _OPEN or (size is not None and proves(size >= 0)) else None
        for size in shape.values
    )


def _sizes(declared: Sizes) -> Sizes:
    if declared is None or declared == _ANY_RANK:
        return None
    return tuple(None if size == _OPEN else size for size in declared)


def _is_open(*declared: Sizes) -> bool:
    """Whether the declarations are sure to leave some size unsaid."""
    if None in declared:
        return False
    ranked = [sizes or () for sizes in declared if sizes != _ANY_RANK]
    return not ranked or any(set(column) == {_OPEN} for column in zip(*ranked, strict=False))


def _overlay(first: Sizes, second: Sizes) -> Sizes:
    """Both describe the same tensors."""
    if first is None or second is None or len(first) != len(second):
        return second if first is None else first
    return tuple(b if a is None else a for a, b in zip(first, second, strict=True))


def _pattern(held: Collection, *declared: Sizes) -> Sizes:
    """An element that was never written is read as zeros, in the shape of the others."""
    pattern = None if held.blank else held.pattern
    for other in (held.declared, *declared):
        pattern = _overlay(pattern, _sizes(other))
    return pattern


def _item(dtype: str | None, held: Collection, *declared: Sizes) -> Tensor:
    return any_item(dtype, Collection(1, _pattern(held, *declared)))


def _stacked(dtype: str | None, held: Collection, count: Size, *declared: Sizes) -> Tensor:
    """With no tensor to take a shape from, TensorFlow runs only if all of it is declared."""
    item = any_item(
        dtype,
        Collection(1, _overlay(_pattern(held._replace(blank=True), *declared), _pattern(held))),
    )
    return item if item.dims is None else item.reshaped(count, *item.dims)


def _with(held: Collection, item: Tensor, length: Size | None = None) -> Collection:
    grown = including(held, item)
    return held._replace(
        length=held.length if length is None else length, pattern=grown.pattern, blank=False
    )


def _rows(x: Tensor) -> Tensor:
    return x.unranked() if x.dims is None else x.reshaped(*x.dims[1:])


def _reach(indices: Tensor) -> Size:
    """One past the largest index."""
    span = extremes(indices)
    if span is None or indices.dims is None:
        return unknown("its indices rest on the data")
    return choose(indices.size >= 1, span[1] + 1, 0)


def _require_index(index: Tensor, length: Size) -> None:
    require(index.scalar() < length, "uses index {} of {} tensors", index.scalar(), length)


def _joined(dtype: str | None, held: Collection, *declared: Sizes) -> list[Tensor]:
    pattern = _pattern(held, *declared)
    lengths = Tensor("int64", (held.length,))
    if not pattern:
        return [Tensor(dtype), lengths]
    rows = (
        unknown("it joins tensors of different lengths")
        if pattern[0] is None
        else pattern[0] * held.length
    )
    return [Tensor(dtype, (rows, *_item(dtype, held, *declared).shape[1:])), lengths]


def _parts(x: Tensor) -> Sizes:
    return None if x.dims is None else (None, *x.dims[1:])


def _list(dtype: str | None, length: Size, shape: Tensor) -> Tensor:
    return Tensor(dtype, held=Collection(length, None, None, True, _declared(shape)))


@op("EmptyTensorList")
def empty_list(shape: Tensor, limit: Tensor, *, element_dtype: str) -> Tensor:
    return _list(element_dtype, 0, shape)


@op("TensorListReserve")
def reserve(shape: Tensor, count: Tensor, *, element_dtype: str) -> Tensor:
    return _list(element_dtype, count.scalar(0), shape)


@op("TensorListFromTensor")
def from_tensor(x: Tensor, shape: Tensor) -> Tensor:
    length = unknown("the rank of its input is not known") if x.dims is None else x.dims[x.axis(0)]
    return Tensor(x.dtype, held=_with(_list(x.dtype, length, shape).held, _rows(x)))


@op("TensorListScatter", "TensorListScatterV2")
def scatter(x: Tensor, indices: Tensor, shape: Tensor, count: Tensor | None = None) -> Tensor:
    length = larger(_reach(indices), 0 if count is None else count.scalar())
    return Tensor(x.dtype, held=_with(_list(x.dtype, length, shape).held, _rows(x)))


@op("TensorListScatterIntoExistingList")
def scatter_into(items: Tensor, x: Tensor, indices: Tensor) -> Tensor:
    held = collection_in(items)
    return Tensor(x.dtype, held=_with(held, _rows(x), larger(held.length, _reach(indices))))


@op("TensorListSplit")
def split(x: Tensor, shape: Tensor, lengths: Tensor) -> Tensor:
    return Tensor(
        x.dtype, held=Collection(lengths.unpack(1)[0], _parts(x), None, False, _declared(shape))
    )


@op("TensorListPushBack")
def push_back(items: Tensor, item: Tensor) -> Tensor:
    held = collection_in(items)
    element = item if item.dtype != "variant" and item.held is None else Tensor()
    return Tensor(items.dtype, held=_with(held, element, held.length + 1))


@op("TensorListPopBack")
def pop_back(items: Tensor, shape: Tensor, *, element_dtype: str) -> list[Tensor]:
    held = collection_in(items)
    require(held.length >= 1, "pops from an empty list")
    rest = Tensor(element_dtype, held=held._replace(length=held.length - 1))
    return [rest, _item(element_dtype, held, _declared(shape))]


@op("TensorListSetItem")
def set_item(
    items: Tensor, index: Tensor, item: Tensor, *, resize_if_index_out_of_bounds: bool
) -> Tensor:
    held = collection_in(items)
    if resize_if_index_out_of_bounds:
        return Tensor(item.dtype, held=_with(held, item, larger(held.length, index.scalar() + 1)))
    _require_index(index, held.length)
    return Tensor(item.dtype, held=_with(held, item))


@op("TensorListGetItem")
def get_item(items: Tensor, index: Tensor, shape: Tensor, *, element_dtype: str) -> Tensor:
    held = collection_in(items)
    _require_index(index, held.length)
    return _item(element_dtype, held, _declared(shape))


@op("TensorListStack")
def stack(items: Tensor, shape: Tensor, *, element_dtype: str, num_elements: int) -> Tensor:
    held = collection_in(items)
    count = (
        held.length
        if num_elements < 0
        else same(held.length, num_elements, "stacks {} tensors, not {}")
    )
    if _is_open(held.declared, _declared(shape)):
        require(count >= 1, _NO_SHAPE)
    return _stacked(element_dtype, held, count, _declared(shape))


@op("TensorListGather")
def gather(items: Tensor, indices: Tensor, shape: Tensor, *, element_dtype: str) -> Tensor:
    held = collection_in(items)
    if _is_open(held.declared, _declared(shape)):
        require(indices.size >= 1, _NO_SHAPE)
    return _stacked(element_dtype, held, indices.size, _declared(shape))


@op("TensorListConcat", "TensorListConcatV2")
def concat(items: Tensor, *rest: Tensor, element_dtype: str) -> list[Tensor]:
    return _joined(element_dtype, collection_in(items))


@op("TensorListLength")
def list_length(items: Tensor) -> Tensor:
    return scalar(collection_in(items).length, "int32")


@op("TensorListResize")
def resize(items: Tensor, size: Tensor) -> Tensor:
    return Tensor(items.dtype, held=collection_in(items)._replace(length=size.scalar(0)))


@op("TensorListElementShape")
def element_shape(items: Tensor, *, shape_type: str) -> Tensor:
    declared = collection_in(items).declared
    if declared == _ANY_RANK:
        return scalar(_OPEN, shape_type)
    return Tensor(shape_type) if declared is None else vector(declared, shape_type)


class Array(NamedTuple):
    """The handle of a TensorArray. What is in it travels with its flow, which orders the writes."""

    size: Size
    grows: bool
    declared: Sizes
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


@op("TensorArray", "TensorArrayV2", "TensorArrayV3")
def tensor_array(
    size: Tensor, *, dynamic_size: bool, element_shape: Pattern = None, output_count: int
) -> list[Tensor]:
    array = Array(size.scalar(0), dynamic_size, element_shape)
    return [
        Tensor(None, (2,), held=array),
        _flow(Collection(array.size, None, None, True, element_shape)),
    ]


@op("TensorArrayGrad", "TensorArrayGradV2", "TensorArrayGradV3")
def gradient_array(handle: Tensor, flow: Tensor) -> list[Tensor]:
    held = _contents(handle, flow)
    # A flow from before the last write does not show all that the array came to hold.
    held = held._replace(
        blank=False, length=unknown("the array may have grown") if _grows(handle) else held.length
    )
    return [
        Tensor(None, (2,), held=Array(held.length, False, held.declared, held)),
        Tensor("float32", ()),
    ]


@op("TensorArrayGradWithShape")
def wider_gradient_array(handle: Tensor, flow: Tensor, shape: Tensor) -> list[Tensor]:
    return [Tensor(None, (2,)), Tensor("float32", ())]


@op("TensorArrayWrite", "TensorArrayWriteV2", "TensorArrayWriteV3")
def write(handle: Tensor, index: Tensor, value: Tensor, flow: Tensor) -> Tensor:
    held = _contents(handle, flow)
    if _grows(handle):
        return _flow(_with(held, value, larger(held.length, index.scalar() + 1)))
    _require_index(index, held.length)
    return _flow(_with(held, value))


@op("TensorArrayScatter", "TensorArrayScatterV2", "TensorArrayScatterV3")
def scatter_rows(handle: Tensor, indices: Tensor, value: Tensor, flow: Tensor) -> Tensor:
    held = _contents(handle, flow)
    return _flow(
        _with(held, _rows(value), larger(held.length, _reach(indices)) if _grows(handle) else None)
    )


@op("TensorArrayUnpack")
def unpack_rows(handle: Tensor, value: Tensor, flow: Tensor) -> Tensor:
    held = _contents(handle, flow)
    return _flow(_with(held, _rows(value), larger(held.length, value.shape[value.axis(0)])))


@op("TensorArraySplit", "TensorArraySplitV2", "TensorArraySplitV3")
def split_rows(handle: Tensor, value: Tensor, lengths: Tensor, flow: Tensor) -> Tensor:
    held = _contents(handle, flow)
    pattern = common_pattern(held, Collection(1, _parts(value)))
    return _flow(
        held._replace(length=larger(held.length, lengths.size), pattern=pattern, blank=False)
    )


@op("TensorArrayRead", "TensorArrayReadV2", "TensorArrayReadV3")
def read(handle: Tensor, index: Tensor, flow: Tensor, *, dtype: str) -> Tensor:
    held = _contents(handle, flow)
    _require_index(index, held.length)
    return _item(dtype, held)


@op("TensorArrayGather", "TensorArrayGatherV2", "TensorArrayGatherV3")
def gather_rows(
    handle: Tensor, indices: Tensor, flow: Tensor, *, dtype: str, element_shape: Pattern = None
) -> Tensor:
    if element_shape is None or None in element_shape:
        require(indices.size >= 1, _NO_SHAPE)
    return _stacked(dtype, _contents(handle, flow), indices.size, element_shape)


@op("TensorArrayPack")
def pack_rows(handle: Tensor, flow: Tensor, *, dtype: str, element_shape: Pattern = None) -> Tensor:
    held = _contents(handle, flow)
    return _stacked(dtype, held, held.length, element_shape)


@op("TensorArrayConcat", "TensorArrayConcatV2", "TensorArrayConcatV3")
def concat_rows(handle: Tensor, flow: Tensor, *, dtype: str) -> list[Tensor]:
    return _joined(dtype, _contents(handle, flow))


@op("TensorArraySize", "TensorArraySizeV2", "TensorArraySizeV3")
def array_size(handle: Tensor, flow: Tensor) -> Tensor:
    return scalar(_contents(handle, flow).length, "int32")
