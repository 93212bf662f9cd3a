"""Operators that read, change or rearrange a shape."""

from __future__ import annotations

from collections.abc import Sequence

from shapewright.algebra import Size, total
from shapewright.formats.tensorflow.ops import op
from shapewright.graph.axes import along, independent
from shapewright.graph.dtypes import FLOAT_BITS, INTEGER_RANGES
from shapewright.graph.scope import choose, divide_exactly, proves, require, same, unknown
from shapewright.graph.tensor import (
    Pattern,
    Shape,
    Tensor,
    filled,
    is_small,
    scalar,
    unknown_dims,
    vector,
)
from shapewright.rules import generating, reshaping, slicing
from shapewright.rules.contents import taken
from shapewright.rules.elementwise import broadcast_onto, broadcast_shapes, pointwise
from shapewright.rules.indexing import fixed, is_empty
from shapewright.rules.reducing import mixed_along
from shapewright.rules.reshaping import replaced

_AXES_UNKNOWN = "the data picks its axes"


def one_axis(axis: Tensor) -> int:
    found = axis.ints()
    require(len(found) == 1, "needs one axis, not {}", len(found))
    return found[0]


def one_size(size: Tensor, low: int = 0) -> Size:
    """The only element of a tensor that gives a count."""
    found = size.scalar(low)
    require(found >= low, "is given a size of {}", found)
    return found


def per_axis(entries: Tensor, count: int, low: int | None = None) -> Shape:
    """The elements of a tensor that must have this many."""
    if entries.dims is not None:
        same(entries.size, count, "is given {} entries where it needs {}")
    return entries.viewed((count,)).sizes(low)


@op("Shape")
def shape_of(x: Tensor, *, out_type: str) -> Tensor:
    return reshaping.shape_of(x, out_type)


@op("ShapeN")
def shapes_of(*inputs: Tensor, out_type: str) -> list[Tensor]:
    return [reshaping.shape_of(x, out_type) for x in inputs]


@op("Size")
def size_of(x: Tensor, *, out_type: str) -> Tensor:
    return scalar(None if x.dims is None else x.size, out_type)


@op("Rank")
def rank_of(x: Tensor) -> Tensor:
    return scalar(None if x.dims is None else x.rank, "int32")


@op("EnsureShape")
def ensure_shape(x: Tensor, *, shape: Pattern = None) -> Tensor:
    if shape is None:
        pointwise(x)
        return x
    pairs = list(zip(x.unpack(len(shape)), shape, strict=True))
    independent(size for size, wanted in pairs if wanted is None)
    template = "is given a size of {} where it expects {}"
    dims = [size if wanted is None else same(size, wanted, template) for size, wanted in pairs]
    return x._replace(dims=tuple(dims))


@op("Reshape")
def reshape(x: Tensor, target: Tensor) -> Tensor:
    return reshaping.reshape(x, target.sizes(-1), skips_zeros=True, rounds_down=True)


@op("QuantizedReshape")
def quantized_reshape(x: Tensor, target: Tensor, low: Tensor, high: Tensor) -> list[Tensor]:
    return [reshape(x, target), low.reshaped(), high.reshaped()]


@op("ExpandDims")
def expand_dims(x: Tensor, axis: Tensor) -> Tensor:
    if not axis.is_constant:
        return x.reshaped(*unknown_dims(x.rank + 1, _AXES_UNKNOWN))
    return reshaping.unsqueeze(x, [one_axis(axis)])


@op("Squeeze")
def squeeze(x: Tensor, *, squeeze_dims: tuple[int, ...]) -> Tensor:
    return reshaping.squeeze(x, squeeze_dims or None)


@op("Transpose", "ConjugateTranspose")
def transpose(x: Tensor, order: Tensor) -> Tensor:
    if not order.is_constant:
        rank = fixed(order.size) if x.dims is None else x.rank
        return x.reshaped(*unknown_dims(rank, _AXES_UNKNOWN))
    return reshaping.transpose(x, order.ints())


@op("InvertPermutation")
def invert_permutation(order: Tensor) -> Tensor:
    if not order.is_constant:
        return order.reshaped(*order.unpack(1))
    axes = order.ints()
    require(sorted(axes) == list(range(len(axes))), "needs a permutation, not {}", list(axes))
    return vector([axes.index(at) for at in range(len(axes))], order.dtype)


@op("Pack")
def pack(first: Tensor, *others: Tensor, axis: int) -> Tensor:
    return slicing.stack([first, *others], axis)


@op("Unpack")
def unpack(x: Tensor, *, axis: int, output_count: int) -> list[Tensor]:
    axis = x.axis(axis)
    parts = slicing.split(x, axis, [1] * output_count)
    return [part.viewed(replaced(part.shape, axis)) for part in parts]


@op("Concat")
def concat(axis: Tensor, first: Tensor, *others: Tensor) -> Tensor:
    parts = [first, *others]
    if not axis.is_constant:
        return first.reshaped(*unknown_dims(slicing.same_rank(parts)[0].rank, _AXES_UNKNOWN))
    return slicing.concat(parts, one_axis(axis))


@op("ConcatV2")
def concat_axis_last(first: Tensor, second: Tensor, *others: Tensor) -> Tensor:
    inputs = [first, second, *others]
    return concat(inputs[-1], *inputs[:-1])


@op("ParallelConcat")
def concat_rows(first: Tensor, *others: Tensor) -> Tensor:
    return slicing.concat([first, *others], 0)


@op("QuantizedConcat")
def quantized_concat(axis: Tensor, *inputs: Tensor, N: int) -> list[Tensor]:  # noqa: N803
    return [concat(axis, *inputs[:N]), Tensor("float32", ()), Tensor("float32", ())]


@op("ConcatOffset")
def concat_offset(axis: Tensor, *shapes: Tensor) -> list[Tensor]:
    if not axis.is_constant or not all(s.dims is not None and is_small(s.dims) for s in shapes):
        return [shape.alike() for shape in shapes]
    parts = slicing.same_rank([Tensor(None, shape.sizes(0)) for shape in shapes])
    at, zeros = parts[0].axis(one_axis(axis)), (0,) * parts[0].rank
    starts = [total(part.shape[at] for part in parts[:count]) for count in range(len(parts))]
    return [vector(replaced(zeros, at, start), shapes[0].dtype) for start in starts]


@op("Split")
def split(axis: Tensor, x: Tensor, *, output_count: int) -> list[Tensor]:
    if not axis.is_constant:
        return [x.reshaped(*unknown_dims(x.rank, _AXES_UNKNOWN))] * output_count
    at = x.axis(one_axis(axis))
    return slicing.split(x, at, [divide_exactly(x.shape[at], output_count)] * output_count)


@op("SplitV")
def split_unevenly(x: Tensor, lengths: Tensor, axis: Tensor, *, output_count: int) -> list[Tensor]:
    if not axis.is_constant:
        return [x.reshaped(*unknown_dims(x.rank, _AXES_UNKNOWN)) for _ in range(output_count)]
    at, given = x.axis(one_axis(axis)), per_axis(lengths, output_count, -1)
    require(given.count(-1) <= 1, "has more than one length of -1")
    rest = x.shape[at] - total(given) - 1
    if -1 in given:
        return slicing.split(x, at, [rest if length == -1 else length for length in given])
    return slicing.split(x, at, [choose(length >= 0, length, rest) for length in given])


def margins(pads: Tensor, rank: int) -> tuple[Shape, Shape]:
    """What goes before and after each axis."""
    amounts = per_axis(pads, 2 * rank, 0)
    for amount in amounts:
        require(amount >= 0, "is given a margin of {}", amount)
    return amounts[::2], amounts[1::2]


def _padded_shape(x: Tensor, pads: Tensor) -> Shape:
    return x.unpack(fixed(pads.unpack(2)[0])) if x.dims is None else x.dims


@op("Pad", "PadV2")
def pad(x: Tensor, pads: Tensor, fill: Tensor | None = None) -> Tensor:
    dims = _padded_shape(x, pads)
    shape = slicing.padded(dims, *margins(pads, len(dims)))
    if len(dims) == 1 and x.values is not None and pads.is_constant and is_small(shape):
        before, after = pads.ints()
        edge = (_number(x.dtype, 0) if fill is None else fill.uniform,)
        return vector(edge * before + x.values + edge * after, x.dtype)
    return x.reshaped(*shape)


@op("MirrorPad")
def mirror_pad(x: Tensor, pads: Tensor, *, mode: str) -> Tensor:
    dims = _padded_shape(x, pads)
    before, after = margins(pads, len(dims))
    for size, *sides in zip(dims, before, after, strict=True):
        for side in sides:
            fits = side < size if mode == "REFLECT" else side <= size
            require(fits, "mirrors {} elements of an axis of {}", side, size)
    return x.reshaped(*slicing.padded(dims, before, after))


@op("MirrorPadGrad")
def mirror_pad_gradient(x: Tensor, pads: Tensor) -> Tensor:
    dims = _padded_shape(x, pads)
    before, after = margins(pads, len(dims))
    return x.reshaped(*(n - a - b for n, a, b in zip(dims, before, after, strict=True)))


@op("Tile")
def tile(x: Tensor, repeats: Tensor) -> Tensor:
    return generating.tile(x, repeats)


@op("TileGrad")
def tile_gradient(x: Tensor, repeats: Tensor) -> Tensor:
    return x.reshaped(*map(divide_exactly, x.shape, per_axis(repeats, x.rank, 1)))


def _number(dtype: str | None, value: int) -> int | float | None:
    return value if dtype in INTEGER_RANGES else float(value) if dtype in FLOAT_BITS else None


@op("Fill")
def fill_with(sizes: Tensor, value: Tensor) -> Tensor:
    return filled(value.dtype, generating.as_shape(sizes), value.uniform)


@op("Empty")
def empty(sizes: Tensor) -> Tensor:
    return Tensor(None, generating.as_shape(sizes))


def _constant_like(x: Tensor, value: int) -> Tensor:
    result = pointwise(x)
    return result if x.dims is None else filled(x.dtype, x.dims, _number(x.dtype, value))


@op("ZerosLike")
def zeros_like(x: Tensor) -> Tensor:
    return _constant_like(x, 0)


@op("OnesLike")
def ones_like(x: Tensor) -> Tensor:
    return _constant_like(x, 1)


@op("BroadcastTo")
def broadcast_to(x: Tensor, sizes: Tensor) -> Tensor:
    shape = generating.as_shape(sizes)
    if x.dims is None:
        return x.reshaped(*shape)
    if not proves(is_empty(shape)):
        broadcast_onto(x.dims, shape)
        return generating.stretched(x, shape)
    return x.reshaped(*shape)


@op("BroadcastArgs")
def broadcast_args(a: Tensor, b: Tensor) -> Tensor:
    if not all(x.dims is not None and is_small(x.dims) for x in (a, b)):
        return a.reshaped(unknown("the rank of an input is not known"))
    return vector(broadcast_shapes(a.sizes(0), b.sizes(0)), a.dtype)


def _reversed(x: Tensor, axes: Sequence[int]) -> Tensor:
    flipped = reshaping.distinct_axes(x, axes)
    result = mixed_along(x, flipped)
    if x.values is None:
        return result._replace(span=x.span)
    indices = [range(n)[:: -1 if at in flipped else 1] for at, n in enumerate(x.fixed_shape)]
    return result._replace(values=taken(x, indices))


@op("ReverseV2")
def reverse(x: Tensor, axes: Tensor) -> Tensor:
    return _reversed(x, axes.ints()) if x.dims and axes.is_constant else x.alike()


@op("Reverse")
def reverse_flagged(x: Tensor, flags: Tensor) -> Tensor:
    if not x.dims or not flags.is_constant:
        return x.alike()
    return _reversed(x, [axis for axis, is_set in enumerate(flags.ints()) if is_set])


@op("ReverseSequence")
def reverse_sequence(x: Tensor, lengths: Tensor, *, seq_dim: int, batch_dim: int) -> Tensor:
    batch, steps = reshaping.distinct_axes(x, [batch_dim, seq_dim])
    (count,) = lengths.unpack(1)
    same(x.shape[batch], count, "has a batch of {} and {} lengths")
    along(x.shape[batch], count)
    independent(size for axis, size in enumerate(x.shape) if axis not in (batch, steps))
    return x.alike()


@op("Roll")
def roll(x: Tensor, shifts: Tensor, axes: Tensor) -> Tensor:
    if x.dims is None or not axes.is_constant:
        return x.alike()
    result = mixed_along(x, axes.ints())
    if x.rank == 1 and x.values and shifts.is_constant:
        start = -sum(shifts.ints()) % len(x.values)
        return vector(x.values[start:] + x.values[:start], x.dtype)
    return result
