"""Operators that pick or replace elements."""

from __future__ import annotations

from shapewright.algebra import Size, equal, total
from shapewright.formats.onnx.ops import op
from shapewright.graph.axes import along, independent
from shapewright.graph.scope import choose, departs, proves, require, same, smaller, unknown
from shapewright.graph.tensor import Tensor, vector
from shapewright.rules import indexing
from shapewright.rules.arithmetic import flag
from shapewright.rules.contents import extremes, positions_on, subset
from shapewright.rules.elementwise import cast
from shapewright.rules.reducing import count_nonzero
from shapewright.rules.reshaping import distinct_axes, replaced
from shapewright.rules.slicing import Slice, slice_axes

_TO_THE_END = ((1 << 31) - 1, (1 << 63) - 1)  # in either direction, for onnxruntime


@op("Slice")
def slice_(
    x: Tensor, starts: Tensor, ends: Tensor, axes: Tensor | None = None, steps: Tensor | None = None
) -> Tensor:
    count = next((t.size for t in (starts, ends, axes) if t and t.values is not None), None)
    if not isinstance(count, int) or (axes is not None and not axes.is_constant):
        return x.reshaped(*(unknown("the data picks its axes", high=size) for size in x.shape))
    chosen = distinct_axes(x, range(count) if axes is None else axes.ints())
    columns = [
        (t if t.values is not None else t.reshaped(count)).sizes()
        for t in (starts, ends, steps or vector([1] * count))
    ]
    require(all(len(column) == len(chosen) for column in columns), "has bounds of unequal length")
    cuts = zip(chosen, *columns, strict=True)
    result = slice_axes(x, {axis: _cut(x.shape[axis], *bounds) for axis, *bounds in cuts})
    for axis, end, step in zip(chosen, *columns[1:], strict=True):
        if end in _TO_THE_END and proves(step < 0):
            departs(result.shape[axis], 0, "a backward Slice to the largest integer")
    return result


def _cut(size: Size, start: Size, end: Size, step: Size) -> Slice:
    if proves(step < 0) and not proves(start >= -size):
        # Going backward from before the front takes the first element, where Python takes none.
        start = choose(start >= -size, start, 0)
    return Slice(start, None if end in _TO_THE_END else end, step)


@op("Gather")
def gather(x: Tensor, indices: Tensor, *, axis: int = 0) -> Tensor:
    return indexing.gather(x, indices, axis)


@op("GatherND")
def gather_nd(x: Tensor, indices: Tensor, *, batch_dims: int = 0) -> Tensor:
    return indexing.gather_nd(x, indices, batch_dims)


def _require_elements(x: Tensor, indices: Tensor, axis: int, *updates: Tensor) -> None:
    """Off the axis, an index's own position picks the element, so it must lie inside `x`."""
    if x.dims is None or indices.dims is None:
        return
    axis = x.axis(axis)
    is_empty = indexing.is_empty(indices.dims)
    for at, (size, reach) in enumerate(zip(x.dims, indices.unpack(x.rank), strict=True)):
        if at != axis:
            require(reach <= size, "reads {} rows of an axis of {}", reach, size)
            along(size, reach, *(given.unpack(x.rank)[at] for given in updates if given.dims))
    indexing.require_within(indices, x.dims[axis], is_empty)


@op("GatherElements")
def gather_elements(x: Tensor, indices: Tensor, *, axis: int = 0) -> Tensor:
    _require_elements(x, indices, axis)
    independent(indices.shape[indices.axis(axis) :][:1] if indices.dims else ())
    shape = indices.unpack(x.rank) if indices.dims is None else indices.dims
    if x.dims is not None and x.values is not None and x.rank == 1:
        return indexing.gather(x, indices, 0)
    return subset(x, shape)


@op("Scatter", "ScatterElements")
def scatter_elements(
    x: Tensor, indices: Tensor, updates: Tensor, *, axis: int = 0, reduction: str = "none"
) -> Tensor:
    _require_elements(x, indices, axis, updates)
    if indices.dims is not None:
        for pair in zip(indices.dims, updates.unpack(indices.rank), strict=True):
            same(*pair, "has {} indices for {} updates")
    return _scattered(x, indices, updates) if reduction == "none" else x.alike()


@op("ScatterND")
def scatter_nd(x: Tensor, indices: Tensor, updates: Tensor, *, reduction: str = "none") -> Tensor:
    require(() not in (x.dims, indices.dims), "takes no scalar as its data or its indices")
    if x.dims is None or not indices.dims or not isinstance(depth := indices.dims[-1], int):
        return x.alike()
    require(depth <= x.rank, "has {} coordinates for {} axes", depth, x.rank)
    indexing.require_coordinates(indices, x.dims[:depth])
    wanted = (*indices.dims[:-1], *x.dims[depth:])
    if updates.dims is not None:
        for pair in zip(wanted, updates.unpack(len(wanted)), strict=True):
            same(*pair, "needs {} updates, not {}")
    return _scattered(x, indices, updates) if (depth, reduction) == (1, "none") else x.alike()


def _scattered(x: Tensor, indices: Tensor, updates: Tensor) -> Tensor:
    if x.values and x.rank == 1 and indices.is_constant and updates.dims is not None:
        values, positions = list(x.values), indices.ints()
        if len({at % len(values) for at in positions}) == len(positions) == updates.size:
            for at, value in zip(positions, updates.elements(), strict=True):
                values[at] = value
            return vector(values, x.dtype)
    if x.values and updates.values and x.dtype == "int64":
        span = extremes(vector((*x.values, *updates.values)))
        return subset(Tensor(x.dtype, None, None, span), x.shape)
    return x.alike()


@op("TensorScatter")
def tensor_scatter(
    cache: Tensor, update: Tensor, at: Tensor | None = None, *, axis: int = -2
) -> Tensor:
    if cache.dims is None or update.dims is None:
        return cache.alike()
    axis = cache.axis(axis)
    require(axis > 0, "cannot write along the batch")
    for other, (size, new) in enumerate(zip(cache.dims, update.unpack(cache.rank), strict=True)):
        fits = new <= size if other == axis else equal(new, size)
        require(fits, "writes {} elements into {} on axis {}", new, size, other)
    if at is not None and at.dims is not None:
        same(at.size, cache.dims[0], "has {} indices for a batch of {}")
    return cache.alike()


@op("NonZero")
def nonzero(x: Tensor) -> Tensor:
    rank = unknown("the rank of its input is not known") if x.dims is None else max(x.rank, 1)
    count = count_nonzero(x)
    if x.dims is not None and x.rank == 1 and x.is_constant:
        return Tensor("int64", (1, count), tuple(at for at, v in enumerate(x.elements()) if v))
    is_range = x.dims is not None and x.rank == 1 and count == x.size
    return Tensor("int64", (rank, count), None, (0, count - 1) if is_range else None)


@op("Compress")
def compress(x: Tensor, condition: Tensor, *, axis: int | None = None) -> Tensor:
    shape = (x.size,) if axis is None else x.shape
    at = 0 if axis is None else x.axis(axis)
    if condition.dims is not None and proves(condition.size <= shape[at]):
        count = count_nonzero(condition)
    elif condition.is_constant:
        flags = enumerate(condition.elements())
        count = total(flag(shape[at] > index) for index, chosen in flags if chosen)
    else:
        limit = shape[at] if condition.dims is None else smaller(shape[at], condition.size)
        count = unknown("it counts the conditions that are true", high=limit)
    return x.reshaped(*replaced(shape, at, count))


@op("Unique")
def unique(x: Tensor, *, axis: int | None = None) -> list[Tensor]:
    shape = (x.size,) if axis is None else x.shape
    at = 0 if axis is None else x.axis(axis)
    count = unknown("it counts the distinct elements", smaller(shape[at], 1), shape[at])
    counts = Tensor("int64", (count,))
    return [x.reshaped(*replaced(shape, at, count)), counts, Tensor("int64", (shape[at],)), counts]


@op("TopK")
def top_k(x: Tensor, k: Tensor, *, axis: int = -1) -> list[Tensor]:
    axis, count = x.axis(axis), k.scalar(0)
    require(count >= 0, "takes {} elements", count)
    require(count <= x.shape[axis], "takes {} elements of {}", count, x.shape[axis])
    independent(replaced(x.shape, axis))
    shape = replaced(x.shape, axis, count)
    return [x.reshaped(*shape), positions_on(x.shape[axis], shape)]


@op("OneHot")
def one_hot(indices: Tensor, depth: Tensor, values: Tensor, *, axis: int = -1) -> Tensor:
    axis = indices.axis(axis, 1)
    count = cast(depth._replace(dims=()), "int64").scalar(0)
    require(count >= 1, "has a depth of {}", count)
    independent(indices.shape)
    return values.reshaped(*indices.shape[:axis], count, *indices.shape[axis:])
