"""Operators that cut a tensor, or put tensors together."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from math import prod
from typing import NamedTuple

from shapewright.algebra import Size, Symbol, all_of, any_of, ceil_div, equal, negate, total
from shapewright.graph.axes import along, independent
from shapewright.graph.scope import (
    UnknowableError,
    choose,
    complexity,
    current,
    larger,
    proves,
    require,
    same,
    smaller,
    unknown,
)
from shapewright.graph.tensor import Columns, Element, Shape, Tensor
from shapewright.rules.contents import extremes, has_contents, subset, taken
from shapewright.rules.reshaping import replaced

ENDLESS = (1 << 31) - 1  # no axis is as long, so an index this far out means "to the end"
_MAX_DATA_WEIGHT = 12  # more cases on the signs of unknown indices tell a reader nothing


class Slice(NamedTuple):
    """Python's slice of one axis: None is the end, and a negative index counts from the back."""

    start: Size | None
    stop: Size | None
    step: Size = 1


def _position(index: Size | None, size: Size, ends: tuple[Size, Size], default: Size) -> Size:
    low, high = ends
    if index is None:
        return default
    if isinstance(index, int) and abs(index) >= ENDLESS and not isinstance(size, int):
        return high if index > 0 else low
    if proves(index >= 0):
        return smaller(index, high)
    return choose(index >= 0, smaller(index, high), larger(index + size, low))


def slice_range(size: Size, cut: Slice) -> tuple[Size, Size]:
    """The first index and the number of indices."""
    require(any_of(cut.step >= 1, cut.step <= -1), "has a step of 0")
    if proves(cut.step >= 1):
        first = _position(cut.start, size, (0, size), 0)
        distance, stride = _position(cut.stop, size, (0, size), size) - first, cut.step
    elif proves(cut.step <= -1):
        first = _position(cut.start, size, (-1, size - 1), size - 1)
        distance, stride = first - _position(cut.stop, size, (-1, size - 1), -1), -cut.step
    else:
        return 0, unknown("the sign of its step depends on the data", high=size)
    count = larger(ceil_div(_plain_distance(distance, size, cut), stride), 0)
    is_data, weight = complexity(count)
    if is_data and weight > _MAX_DATA_WEIGHT:
        return first, unknown("its bounds depend on the data", high=size)
    return first, count


def _plain_distance(distance: Size, size: Size, cut: Slice) -> Size:
    """The distance with fewer cases, for a forward cut. It may differ where both are below 1."""
    if isinstance(distance, int) or not proves(cut.step >= 1):
        return distance
    starts = _unclamped(cut.start, size, 0, 0)
    stops = _unclamped(cut.stop, size, size, size)
    if starts is None or stops is None:
        return distance
    return smaller(*(stop - start for stop in stops for start in starts))


def _unclamped(index: Size | None, size: Size, default: Size, limit: Size) -> list[Size] | None:
    """The index from the front, and the end of the axis that limits it."""
    if index is None:
        return [default]
    if isinstance(index, int) and abs(index) >= ENDLESS:
        return [size if index > 0 else 0]
    if proves(index >= 0):
        return [index, limit]
    return [index + size, limit] if proves(index < 0) else None


def slice_axes(x: Tensor, cuts: Mapping[int, Slice]) -> Tensor:
    """Slices these axes, which count from the front."""
    independent(size for axis, size in enumerate(x.shape) if axis not in cuts)
    ranges = {axis: slice_range(x.shape[axis], cut) for axis, cut in cuts.items()}
    shape = tuple(ranges[axis][1] if axis in cuts else size for axis, size in enumerate(x.shape))
    if x.values is None or not all(isinstance(n, int | None) for c in cuts.values() for n in c):
        return Tensor(x.dtype, shape, None, x.span) if shape == x.shape else subset(x, shape)
    indices = [range(size) for size in x.fixed_shape]
    for axis, cut in cuts.items():
        indices[axis] = indices[axis][slice(*cut)]  # type: ignore[arg-type]
    return Tensor(x.dtype, shape, taken(x, indices))


def same_rank(parts: Sequence[Tensor]) -> list[Tensor]:
    """The tensors, which must agree in rank. One known rank gives it to the others."""
    rank = next((len(part.dims) for part in parts if part.dims is not None), None)
    if rank is None:
        raise UnknowableError("the rank of an input is not known")
    return [part._replace(dims=part.unpack(rank)) for part in parts]


def concat(parts: Sequence[Tensor], axis: int, *, skip_empty: bool = False) -> Tensor:
    """With `skip_empty`, a part without elements need only match in rank."""
    parts = same_rank(parts)
    axis = parts[0].axis(axis)
    _note_joined([part.shape[axis] for part in parts])
    shape = tuple(
        total(sizes) if at == axis else _shared_size(parts, at, skip_empty)
        for at, sizes in enumerate(zip(*(part.shape for part in parts), strict=True))
    )
    dtype = next((part.dtype for part in parts if part.dtype), None)
    if not has_contents(shape, *parts):
        return _large_concat(dtype, shape, parts, axis)
    rows = prod(Tensor(dtype, shape).fixed_shape[:axis])
    values: list[Element] = []
    for row in range(rows if 0 not in shape else 0):
        for part in parts:
            elements = part.elements()
            width = len(elements) // rows
            values += elements[row * width : (row + 1) * width]
    return Tensor(dtype, shape, tuple(values))


def _large_concat(dtype: str | None, shape: Shape, parts: Sequence[Tensor], axis: int) -> Tensor:
    if len({part.uniform for part in parts}) == 1 and parts[0].uniform is not None:
        return subset(parts[0], shape)
    if dtype not in ("int32", "int64"):
        return Tensor(dtype, shape)
    spans = [extremes(part) for part in parts]
    if axis == len(shape) - 1 > 0 and any(spans) and all(part.shape[axis] == 1 for part in parts):
        return Tensor(dtype, shape, held=Columns(tuple(spans)))
    # A part that may be empty need not hold the ends of its span.
    ends = [end for span in spans for end in span or ()]
    if all(spans) and all(proves(part.size >= 1) for part in parts):
        return Tensor(dtype, shape, None, (smaller(*ends), larger(*ends)))
    return Tensor(dtype, shape)


def _shared_size(parts: Sequence[Tensor], axis: int, skip_empty: bool) -> Size:
    """The size on an axis that the parts are not joined on."""
    along(*(part.shape[axis] for part in parts))
    template = "joins {} and {} on axis {}"
    if len({part.shape[axis] for part in parts}) == 1:
        return parts[0].shape[axis]
    empty = [skip_empty and any_of(*(equal(n, 0) for n in part.shape)) for part in parts]
    empty = [current().facts.reduce(condition) for condition in empty]
    size, is_open = parts[0].shape[axis], empty[0]  # open while all parts so far are empty
    full = [part.shape[axis] for part, e in zip(parts, empty, strict=True) if e is False]
    if full:
        size, is_open = full[0], False
    for part, is_empty in zip(parts, empty, strict=True):
        other = part.shape[axis]
        if is_empty is False:
            size = same(size, other, template, axis)
        else:
            require(any_of(is_open, is_empty, equal(size, other)), template, size, other, axis)
            size = choose(any_of(negate(is_open), is_empty), size, other)
            is_open = all_of(is_open, is_empty)
    return size


def _note_joined(sizes: Sequence[Size]) -> None:
    """An input size that something is appended to may be 0, as a cache's is at the first call."""
    scope = current()
    last_is_fed = not scope.environment.inputs.isdisjoint(
        scope.node.inputs[1:][len(sizes) - 2 :][:1]
    )
    for size in sizes if last_is_fed and len(sizes) > 1 else sizes[:-1]:
        may_be_empty(size)


def may_be_empty(size: Size) -> None:
    """Drops the premise that this size is not 0, if it is a free size of an input."""
    if isinstance(size, Symbol) and size.is_input:
        current().environment.joined.add(size)


def stack(parts: Sequence[Tensor], axis: int, *, skip_empty: bool = False) -> Tensor:
    """Joins tensors of one shape on a new axis."""
    parts = same_rank(parts)
    axis = parts[0].axis(axis, 1)
    widened = [part.viewed((*part.shape[:axis], 1, *part.shape[axis:])) for part in parts]
    return concat(widened, axis, skip_empty=skip_empty)


def split(x: Tensor, axis: int, lengths: Sequence[Size]) -> list[Tensor]:
    """Cuts an axis, which counts from the front, into parts of these lengths."""
    independent(replaced(x.shape, axis))
    for length in lengths:
        require(length >= 0, "cuts a part of length {}", length)
    same(total(lengths), x.shape[axis], "cuts parts that add up to {} from an axis of {}")
    if x.values is None or not all(isinstance(length, int) for length in lengths):
        return [subset(x, replaced(x.shape, axis, length)) for length in lengths]
    starts = [total(lengths[:at]) for at in range(len(lengths))]
    return [slice_axes(x, {axis: Slice(s, s + n)}) for s, n in zip(starts, lengths, strict=True)]


def padded(shape: Shape, before: Sequence[Size], after: Sequence[Size]) -> Shape:
    """Negative pads crop."""
    independent(n for n, a, b in zip(shape, before, after, strict=True) if a == b == 0)
    result = tuple(map(total, zip(shape, before, after, strict=True)))
    for size, new in zip(shape, result, strict=True):
        require(new >= 0, "crops an axis of {} to {}", size, new)
    return result
