"""Operators that slice, pick, scatter and search."""

from __future__ import annotations

from itertools import zip_longest
from typing import NamedTuple

from shapewright.algebra import Expr, Size, all_of, any_of, equal, negate, total
from shapewright.formats.tensorflow.ops import op
from shapewright.formats.tensorflow.ops.arrays import one_axis, per_axis
from shapewright.formats.tensorflow.ops.layouts import require_shape
from shapewright.graph.axes import along, independent
from shapewright.graph.scope import (
    choose,
    fail,
    larger,
    proves,
    require,
    same,
    smaller,
    unchecked,
    unknown,
)
from shapewright.graph.tensor import Element, Shape, Tensor, is_small, scalar, unknown_dims, vector
from shapewright.rules import generating, indexing, reducing, slicing
from shapewright.rules.contents import extremes, positions_on, subset
from shapewright.rules.indexing import fixed, is_empty
from shapewright.rules.reshaping import replaced
from shapewright.rules.slicing import Slice


@op("Slice")
def slice_of(x: Tensor, begin: Tensor, lengths: Tensor) -> Tensor:
    dims = x.unpack(fixed(lengths.size)) if x.dims is None else x.dims
    starts, counts = per_axis(begin, len(dims), 0), per_axis(lengths, len(dims), -1)
    shape = []
    for size, start, given in zip(dims, starts, counts, strict=True):
        count = choose(given >= 0, given, size - start)
        for fits in (start >= 0, given >= -1, count >= 0, start + count <= size):
            require(fits, "takes {} elements from index {} of an axis of {}", count, start, size)
        independent([size] if (start, given) == (0, -1) else [])
        shape.append(count)
    if x.values is None or not all(isinstance(n, int) for n in (*starts, *shape)):
        return subset(x, tuple(shape))
    cuts = [Slice(start, start + count) for start, count in zip(starts, shape, strict=True)]
    return slicing.slice_axes(x, dict(enumerate(cuts)))


_OUTSIDE = "reads index {} of an axis of {}"


class Masks(NamedTuple):
    begin: int
    end: int
    ellipsis: int
    new_axis: int
    shrink: int


def strided(
    x: Tensor,
    begin: Tensor,
    end: Tensor,
    strides: Tensor,
    masks: Masks,
    *,
    checks_indices: bool = True,
) -> Tensor:
    count = fixed(next((t for t in (strides, begin) if t.dims and is_small(t.dims)), end).size)
    starts, stops, steps = (per_axis(bounds, count) for bounds in (begin, end, strides))
    require(masks.ellipsis.bit_count() <= 1, "has more than one ellipsis")
    named = sum(not (masks.ellipsis | masks.new_axis) >> at & 1 for at in range(count))
    require(named <= x.rank, "indexes {} axes at rank {}", named, x.rank)
    cuts: dict[int, Slice] = {}
    indices: dict[int, Size] = {}
    layout: list[int | None] = []  # the input's axis for each of the output's; None for a new one
    axis = 0
    for at, (start, stop, step) in enumerate(zip(starts, stops, steps, strict=True)):
        is_set = Masks(*(mask >> at & 1 for mask in masks))
        if is_set.ellipsis:
            layout += range(axis, axis + x.rank - named)
            axis += x.rank - named
        elif is_set.new_axis:
            layout.append(None)
        elif is_set.shrink:
            require(step >= 1, "takes one index with a step of {}", step)
            indices[axis] = start
            axis += 1
        else:
            cut = Slice(None if is_set.begin else start, None if is_set.end else stop, step)
            if cut not in (Slice(None, None), Slice(0, None)):
                cuts[axis] = cut
            layout.append(axis)
            axis += 1
    layout += range(axis, x.rank)
    for axis, index in indices.items():
        size = x.shape[axis]
        if checks_indices:
            indexing.require_within(scalar(index), size, False)
        elif not unchecked(all_of(index < size, index >= -size), _OUTSIDE, index, size):
            x = x.alike()
    part = _indexed(x, cuts, indices)
    return part.viewed(1 if axis is None else part.shape[axis] for axis in layout)


def _indexed(x: Tensor, cuts: dict[int, Slice], indices: dict[int, Size]) -> Tensor:
    """Makes the cuts, and keeps one index on each of some other axes."""
    if x.rank == 1 and x.values and isinstance(indices.get(0), Expr):
        return vector([indexing.picked(x.values, indices[0])], x.dtype)
    if x.values is not None and all(isinstance(index, int) for index in indices.values()):
        single = {axis: Slice(i, None if i == -1 else i + 1) for axis, i in indices.items()}
        return slicing.slice_axes(x, cuts | single)
    if not indices:
        return slicing.slice_axes(x, cuts)
    narrowed = tuple(1 if axis in indices else size for axis, size in enumerate(x.shape))
    return slicing.slice_axes(subset(x, narrowed), cuts)


@op("StridedSlice")
def strided_slice(
    x: Tensor,
    begin: Tensor,
    end: Tensor,
    strides: Tensor,
    *,
    begin_mask: int,
    end_mask: int,
    ellipsis_mask: int,
    new_axis_mask: int,
    shrink_axis_mask: int,
) -> Tensor:
    masks = Masks(begin_mask, end_mask, ellipsis_mask, new_axis_mask, shrink_axis_mask)
    return strided(x, begin, end, strides, masks)


@op("StridedSliceGrad")
def strided_slice_gradient(
    sizes: Tensor,
    begin: Tensor,
    end: Tensor,
    strides: Tensor,
    gradient: Tensor,
    *,
    begin_mask: int,
    end_mask: int,
    ellipsis_mask: int,
    new_axis_mask: int,
    shrink_axis_mask: int,
) -> Tensor:
    masks = Masks(begin_mask, end_mask, ellipsis_mask, new_axis_mask, shrink_axis_mask)
    x = Tensor(None, generating.as_shape(sizes))
    require_shape(gradient, strided(x, begin, end, strides, masks).shape, "gradient")
    return x


@op("StridedSliceAssign", "TensorStridedSliceUpdate")
def overwrite_slice(
    x: Tensor,
    begin: Tensor,
    end: Tensor,
    strides: Tensor,
    new: Tensor,
    *,
    begin_mask: int,
    end_mask: int,
    ellipsis_mask: int,
    new_axis_mask: int,
    shrink_axis_mask: int,
) -> Tensor:
    masks = Masks(begin_mask, end_mask, ellipsis_mask, new_axis_mask, shrink_axis_mask)
    part = strided(x.alike(), begin, end, strides, masks).shape
    for size, wanted in zip_longest(reversed(new.shape), reversed(part), fillvalue=1):
        fits = any_of(equal(size, wanted), equal(size, 1), is_empty(part))
        require(fits, "writes a size of {} into a slice of {}", size, wanted)
    return x.alike()


@op("InplaceAdd", "InplaceSub", "InplaceUpdate")
def overwrite_rows(x: Tensor, indices: Tensor, rows: Tensor) -> Tensor:
    require_shape(rows, (*indices.unpack(1), *x.shape[1:]), "rows")
    return x.alike()


@op("Gather")
def gather_rows(x: Tensor, indices: Tensor) -> Tensor:
    return indexing.gather(x, indices, 0, from_back=False)


@op("GatherV2")
def gather(x: Tensor, indices: Tensor, axis: Tensor, *, batch_dims: int) -> Tensor:
    batch = batch_dims + indices.rank if batch_dims < 0 else batch_dims
    if not axis.is_constant:
        return x.reshaped(
            *unknown_dims(x.rank + indices.rank - 1 - batch, "the data picks its axis")
        )
    at = x.axis(one_axis(axis))
    require(0 <= batch <= at, "reads axis {} with {} batch axes", at, batch)
    return indexing.gather(x, indices, at, batch, from_back=False)


@op("GatherNd")
def gather_nd(x: Tensor, indices: Tensor, *, bad_indices_policy: str) -> Tensor:
    takes_nothing = is_empty(indices.shape[:-1])
    require(any_of(takes_nothing, negate(is_empty(x.shape))), "reads from an empty tensor")
    if bad_indices_policy == "IGNORE":
        return x.reshaped(*indices.shape[:-1], *x.shape[fixed(indices.shape[indices.axis(-1)]) :])
    return indexing.gather_nd(x, indices, from_back=False)


def _require_updates(shape: Shape, indices: Tensor, updates: Tensor, policy: str) -> None:
    if indices.dims is None or updates.dims is None or indices.rank < 2:
        return
    empty = [is_empty(own) for own in (indices.shape, updates.shape, shape)]
    fits = any_of(all_of(*empty[:2]), negate(any_of(*empty)))
    require(fits, "has an empty input, but indices or updates to apply")
    for pair in zip(indices.shape[:-1], updates.shape, strict=False):
        same(*pair, "has {} indices for {} updates")
    depth, slices = indices.shape[-1], updates.shape[indices.rank - 1 :]
    for pair in zip(shape[depth:], slices, strict=False) if isinstance(depth, int) else ():
        same(*pair, "has slices of {} and updates of {}")
    if isinstance(depth, int) and policy != "IGNORE":
        require(depth <= len(shape), "has {} coordinates for rank {}", depth, len(shape))
        indexing.require_coordinates(indices, shape[:depth], from_back=False)


@op("ScatterNd")
def scatter_nd(
    indices: Tensor, updates: Tensor, sizes: Tensor, *, bad_indices_policy: str
) -> Tensor:
    shape = generating.as_shape(sizes)
    _require_updates(shape, indices, updates, bad_indices_policy)
    return updates.reshaped(*shape)


@op("TensorScatterAdd", "TensorScatterSub", "TensorScatterMax", "TensorScatterMin")
@op("TensorScatterUpdate", "ScatterNdNonAliasingAdd")
def scatter_into(x: Tensor, indices: Tensor, updates: Tensor, *, bad_indices_policy: str) -> Tensor:
    _require_updates(x.shape, indices, updates, bad_indices_policy)
    return x.alike()


@op("OneHot")
def one_hot(indices: Tensor, depth: Tensor, on: Tensor, off: Tensor, *, axis: int) -> Tensor:
    at, count = indices.axis(axis, 1), generating.as_count(depth)
    independent(indices.shape)
    shape = (*indices.shape[:at], count, *indices.shape[at:])
    if indices.rank == 0 and indices.is_constant and isinstance(count, int) and is_small(shape):
        return vector(
            [(on if n in indices.ints() else off).uniform for n in range(count)], on.dtype
        )
    return on.reshaped(*shape)


@op("Where")
def where(x: Tensor) -> Tensor:
    if x.dims is None:
        return Tensor("int64", unknown_dims(2, "the rank of its input is not known"))
    if x.rank == 1 and x.is_constant:
        found = [at for at, element in enumerate(x.elements()) if element]
        return vector(found).viewed((len(found), 1))
    return Tensor("int64", (reducing.count_nonzero(x), x.rank))


def count_distinct(x: Tensor) -> Size:
    return len(set(x.elements())) if x.is_constant else _distinct(x.size)


def _distinct(size: Size) -> Size:
    return unknown("it counts distinct elements", smaller(size, 1), size)


@op("Unique", "UniqueWithCounts")
def unique(x: Tensor) -> list[Tensor]:
    (size,) = x.unpack(1)
    count = count_distinct(x.viewed([size]))
    return [x.reshaped(count), Tensor(None, (size,)), Tensor(None, (count,))]


@op("UniqueV2", "UniqueWithCountsV2")
def unique_along(x: Tensor, axis: Tensor) -> list[Tensor]:
    if not axis.ints():
        return unique(x)
    at = x.axis(one_axis(axis))
    count = _distinct(x.shape[at])
    kept = x.reshaped(*replaced(x.shape, at, count))
    return [kept, Tensor(None, (x.shape[at],)), Tensor(None, (count,))]


@op("ListDiff")
def list_diff(x: Tensor, removed: Tensor, *, out_idx: str) -> list[Tensor]:
    if not x.is_constant or not removed.is_constant:
        count = unknown("it counts the elements that are left", high=x.unpack(1)[0])
        return [x.reshaped(count), Tensor(out_idx, (count,))]
    elements = x.elements()
    left = [at for at, element in enumerate(elements) if element not in removed.elements()]
    return [vector([elements[at] for at in left], x.dtype), vector(left, out_idx)]


@op("TopK", "TopKV2")
def top_k(x: Tensor, k: Tensor) -> list[Tensor]:
    size, count = x.shape[x.axis(-1)], generating.as_count(k)
    require(count <= size, "takes the top {} of {}", count, size)
    independent(x.shape[:-1])
    shape = (*x.shape[:-1], count)
    return [x.reshaped(*shape), positions_on(size, shape)]


@op("LowerBound", "UpperBound")
def search_sorted(table: Tensor, wanted: Tensor) -> Tensor:
    (tables, _), (rows, count) = table.unpack(2), wanted.unpack(2)
    along(tables, rows)
    independent([count])
    return Tensor(None, (same(tables, rows, "searches {} rows for {} rows of values"), count))


@op("UnravelIndex")
def unravel_index(indices: Tensor, sizes: Tensor) -> Tensor:
    return indices.reshaped(*sizes.unpack(1), *([indices.size] if indices.rank else []))


def sizes_after(x: Tensor, indices: Tensor) -> Shape:
    """The sizes of `x` after those of `indices`, with which it must start."""
    require(indices.rank <= x.rank, "has indices of rank {} for rank {}", indices.rank, x.rank)
    for pair in zip(indices.shape, x.shape, strict=False):
        same(*pair, "has {} indices for {} slices")
    return x.shape[indices.rank :]


@op("DynamicPartition")
def dynamic_partition(x: Tensor, groups: Tensor, *, output_count: int) -> list[Tensor]:
    rest = sizes_after(x, groups)
    if groups.is_constant:
        return [x.reshaped(groups.ints().count(at), *rest) for at in range(output_count)]
    reason = "the data picks each element's part"
    counts = [unknown(reason, high=groups.size) for _ in range(output_count - 1)]
    last = groups.size - total(counts)
    require(last >= 0, "has {} elements left for its last part", last)
    return [x.reshaped(count, *rest) for count in (*counts, last)]


def _stitched_length(indices: tuple[Tensor, ...]) -> Size:
    ends: list[Size] = [0]
    for part in indices:
        if part.dims is not None and proves(equal(part.size, 0)):
            continue
        span = extremes(part)
        if span is None or span[1] is None or part.dims is None:
            return unknown("its indices depend on the data")
        ends.append(choose(any_of(*(equal(size, 0) for size in part.dims)), 0, span[1] + 1))
    return larger(*ends)


@op("DynamicStitch", "ParallelDynamicStitch")
def dynamic_stitch(*inputs: Tensor) -> Tensor:
    if not inputs or len(inputs) % 2:
        fail("needs as many tensors of indices as of data")
    indices, parts = inputs[: len(inputs) // 2], inputs[len(inputs) // 2 :]
    pairs = list(zip(indices, parts, strict=True))
    ranked = [(at, x) for at, x in pairs if at.dims is not None and x.dims is not None] or pairs
    rests = slicing.same_rank([Tensor(None, sizes_after(x, at)) for at, x in ranked])
    rest = rests[0].shape
    for other in rests[1:]:
        rest = tuple(map(same, rest, other.shape))
    length = _stitched_length(indices)
    is_followed = all(at.is_constant and x.dims is not None for at, x in pairs)
    if rest or not is_followed or not isinstance(length, int) or not is_small((length,)):
        return parts[0].reshaped(length, *rest)
    placed: dict[int, Element] = {}
    for at, x in pairs:
        placed.update(zip(at.ints(), x.viewed(at.shape).elements(), strict=True))
    return vector([placed.get(index) for index in range(length)], parts[0].dtype)
