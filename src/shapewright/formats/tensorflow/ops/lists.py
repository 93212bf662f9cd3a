"""TensorList."""

from __future__ import annotations

from shapewright.algebra import Size, any_of
from shapewright.formats.tensorflow.ops import op
from shapewright.formats.tensorflow.ops.items import (
    ANY_RANK,
    NO_SHAPE,
    OPEN,
    declared_as,
    declared_by,
    is_open,
    item_pattern,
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
from shapewright.graph.scope import larger, proves, require, same, unknown
from shapewright.graph.tensor import Collection, Pattern, Tally, Tensor, scalar, vector
from shapewright.rules.collections import (
    collection_in,
)


def _list(dtype: str | None, length: Size, shape: Tensor) -> Tensor:
    require(length >= 0, "is given a length of {}", length)
    return Tensor(dtype, held=Collection(length, None, None, True, declared_by(shape), Tally()))


@op("EmptyTensorList")
def empty_list(shape: Tensor, limit: Tensor, *, element_dtype: str) -> Tensor:
    return _list(element_dtype, 0, shape)


@op("TensorListReserve")
def reserve(shape: Tensor, count: Tensor, *, element_dtype: str) -> Tensor:
    return _list(element_dtype, count.scalar(0), shape)


@op("TensorListFromTensor")
def from_tensor(x: Tensor, shape: Tensor) -> Tensor:
    length = unknown("the rank of its input is not known") if x.dims is None else x.dims[x.axis(0)]
    return Tensor(x.dtype, held=with_item(_list(x.dtype, length, shape).held, row_of(x)))


@op("TensorListScatter", "TensorListScatterV2")
def scatter(x: Tensor, indices: Tensor, shape: Tensor, count: Tensor | None = None) -> Tensor:
    given = -1 if count is None else count.scalar()
    require(any_of(given < 0, reach(indices) <= given), "has an index beyond {} tensors", given)
    length = given if proves(given >= 0) else larger(reach(indices), given)
    return Tensor(x.dtype, held=with_rows(_list(x.dtype, length, shape).held, x, indices, length))


@op("TensorListScatterIntoExistingList")
def scatter_into(items: Tensor, x: Tensor, indices: Tensor) -> Tensor:
    held = collection_in(items)
    return Tensor(x.dtype, held=with_rows(held, x, indices, larger(held.length, reach(indices))))


@op("TensorListSplit")
def split(x: Tensor, shape: Tensor, lengths: Tensor) -> Tensor:
    return Tensor(x.dtype, held=parts(x, lengths)._replace(declared=declared_by(shape)))


@op("TensorListPushBack")
def push_back(items: Tensor, item: Tensor) -> Tensor:
    held = collection_in(items)
    element = item if item.dtype != "variant" and item.held is None else Tensor()
    return Tensor(items.dtype, held=with_item(held, element, held.length + 1, held.length))


@op("TensorListPopBack")
def pop_back(items: Tensor, shape: Tensor, *, element_dtype: str) -> list[Tensor]:
    held = collection_in(items)
    require(held.length >= 1, "pops from an empty list")
    rest = Tensor(element_dtype, held=held._replace(length=held.length - 1, tally=None))
    return [rest, some_item(element_dtype, held, declared_by(shape))]


@op("TensorListSetItem")
def set_item(
    items: Tensor, index: Tensor, item: Tensor, *, resize_if_index_out_of_bounds: bool
) -> Tensor:
    held, at = collection_in(items), index.scalar()
    if resize_if_index_out_of_bounds:
        return Tensor(item.dtype, held=with_item(held, item, larger(held.length, at + 1), at))
    require_index(index, held.length)
    return Tensor(item.dtype, held=with_item(held, item, at=at))


@op("TensorListGetItem")
def get_item(items: Tensor, index: Tensor, shape: Tensor, *, element_dtype: str) -> Tensor:
    held = collection_in(items)
    require_index(index, held.length)
    return some_item(element_dtype, held, declared_by(shape))


@op("TensorListStack")
def stack(items: Tensor, shape: Tensor, *, element_dtype: str, num_elements: int) -> Tensor:
    held = collection_in(items)
    count = (
        held.length
        if num_elements < 0
        else same(held.length, num_elements, "stacks {} tensors, not {}")
    )
    if is_open(held.declared, declared_by(shape)):
        require(count >= 1, NO_SHAPE)
    return stacked(element_dtype, held, count, declared_by(shape), is_all=True)


@op("TensorListGather")
def gather(items: Tensor, indices: Tensor, shape: Tensor, *, element_dtype: str) -> Tensor:
    held = collection_in(items)
    if is_open(held.declared, declared_by(shape)):
        require(indices.size >= 1, NO_SHAPE)
    require_indices(indices, held.length)
    return stacked(element_dtype, held, indices.size, declared_by(shape))


@op("TensorListConcat", "TensorListConcatV2")
def concat(
    items: Tensor,
    shape: Tensor | None = None,
    *rest: Tensor,
    element_dtype: str,
    element_shape: Pattern = None,
) -> list[Tensor]:
    held = collection_in(items)
    given = declared_as(element_shape) if shape is None else declared_by(shape)
    rests = [d if d in (None, ANY_RANK) else (d or ())[1:] for d in (held.declared, given)]
    if is_open(*rests):
        require(held.length >= 1, NO_SHAPE)
    return joined(element_dtype, held._replace(pattern=item_pattern(held, given), blank=False))


@op("TensorListLength")
def list_length(items: Tensor) -> Tensor:
    return scalar(collection_in(items).length, "int32")


@op("TensorListResize")
def resize(items: Tensor, size: Tensor) -> Tensor:
    return Tensor(
        items.dtype, held=collection_in(items)._replace(length=size.scalar(0), tally=None)
    )


@op("TensorListElementShape")
def element_shape(items: Tensor, *, shape_type: str) -> Tensor:
    declared = collection_in(items).declared
    if declared == ANY_RANK:
        return scalar(OPEN, shape_type)
    return Tensor(shape_type) if declared is None else vector(declared, shape_type)
