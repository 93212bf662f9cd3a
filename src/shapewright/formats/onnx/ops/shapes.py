"""Operators that read, change or rearrange a shape."""

from __future__ import annotations

from shapewright.algebra import Size, all_of, any_of, ceil_div, equal, product, total
from shapewright.formats.onnx.attributes import refused_by_loader
from shapewright.formats.onnx.ops import op
from shapewright.formats.onnx.ops.reshape_zeros import reshape_copying_zeros
from shapewright.graph.axes import along, independent
from shapewright.graph.scope import (
    divide_exactly,
    fail,
    require,
    same,
    smaller,
)
from shapewright.graph.tensor import MAX_CONTENTS, Shape, Tensor, scalar, unknown_dims, vector
from shapewright.rules import generating, reshaping, slicing
from shapewright.rules.elementwise import broadcast_in_parallel
from shapewright.rules.indexing import fixed
from shapewright.rules.reducing import mixed_along

_AXES_UNKNOWN = "the data picks its axes"


@op("Shape")
def shape(x: Tensor, *, start: int = 0, end: int | None = None) -> Tensor:
    return reshaping.shape_of(x) if x.dims is None else vector(x.dims[start:end])


@op("Size")
def size(x: Tensor) -> Tensor:
    return scalar(None if x.dims is None else x.size)


@op("Reshape")
def reshape(x: Tensor, shape: Tensor, *, allowzero: int = 0) -> Tensor:
    if allowzero == 1:
        return reshaping.reshape(x, shape.sizes(), skips_zeros=True)
    return reshape_copying_zeros(x, shape.sizes())


@op("Flatten")
def flatten(x: Tensor, *, axis: int = 1) -> Tensor:
    if x.dims is None:
        rows, columns = unknown_dims(2, "the rank of its input is not known")
        return x.reshaped(rows if axis else 1, columns)
    require(abs(axis) <= x.rank, "has no axis {} at rank {}", axis, x.rank)
    return reshaping.regrouped(x, (product(x.shape[:axis]), product(x.shape[axis:])))


@op("Squeeze")
def squeeze(x: Tensor, axes: Tensor | None = None) -> Tensor:
    if axes is None or axes.size == 0:
        return reshaping.squeeze(x, None)
    if not axes.is_constant and axes.size == 1:
        return x.reshaped(*unknown_dims(x.rank - 1, _AXES_UNKNOWN))
    return reshaping.squeeze(x, axes.ints())


@op("Unsqueeze")
def unsqueeze(x: Tensor, axes: Tensor) -> Tensor:
    if not axes.is_constant:
        return x.reshaped(*unknown_dims(x.rank + fixed(axes.size), _AXES_UNKNOWN))
    return reshaping.unsqueeze(x, axes.ints())


@op("Transpose")
def transpose(x: Tensor, *, perm: tuple[int, ...] | None = None) -> Tensor:
    require(min(perm or (0,)) >= 0, "has a negative axis in its perm")
    return reshaping.transpose(x, perm or None)


@op("Expand")
def expand(x: Tensor, shape: Tensor) -> Tensor:
    return generating.stretched(x, broadcast_in_parallel(x.shape, generating.as_shape(shape)))


@op("Tile", since=6)
def tile(x: Tensor, repeats: Tensor) -> Tensor:
    return generating.tile(x, repeats)


@op("Tile")
def tile_one_axis(x: Tensor, tiles: Tensor, axis: Tensor) -> Tensor:
    at = x.axis(axis.ints()[0])
    return x.reshaped(*reshaping.replaced(x.shape, at, x.shape[at] * tiles.scalar(0)))


@op("Concat", since=4)
def concat(first: Tensor, *others: Tensor, axis: int) -> Tensor:
    return slicing.concat([first, *others], axis, skip_empty=True)


@op("Concat")
def concat_channels(first: Tensor, *others: Tensor, axis: int = 1) -> Tensor:
    return concat(first, *others, axis=axis)


@op("Split")
def split(
    x: Tensor,
    split: Tensor | None = None,
    *,
    axis: int = 0,
    num_outputs: int | None = None,
    opset: int,
    output_count: int,
) -> list[Tensor]:
    if num_outputs is not None:
        require(split is None, "has both lengths and num_outputs")
        same(num_outputs, output_count, "has num_outputs={} and {} outputs")
    elif split is None and opset >= 18:
        refused_by_loader("has neither lengths nor num_outputs")
    if x.dims is None:
        return [x.unranked()] * output_count
    axis = x.axis(axis)
    whole = x.shape[axis]
    if split is not None and split.dims != (0,):
        lengths = (
            split._replace(dims=(output_count,)).sizes(0) if split.values is None else split.sizes()
        )
        require(
            len(lengths) == output_count,
            "has {} lengths for {} outputs",
            len(lengths),
            output_count,
        )
    elif opset < 18:
        lengths = (divide_exactly(whole, output_count),) * output_count
    else:
        part = ceil_div(whole, output_count)
        lengths = (*(part,) * (output_count - 1), whole - part * (output_count - 1))
    return slicing.split(x, axis, lengths)


@op("DepthToSpace")
def depth_to_space(x: Tensor, *, blocksize: int) -> Tensor:
    return reshaping.depth_to_space(x, blocksize)


@op("SpaceToDepth")
def space_to_depth(x: Tensor, *, blocksize: int) -> Tensor:
    return reshaping.space_to_depth(x, blocksize)


@op("Pad")
def pad(
    x: Tensor,
    pads: Tensor | None = None,
    constant_value: Tensor | None = None,
    axes: Tensor | None = None,
    *,
    mode: str = "constant",
    paddings: tuple[int, ...] | None = None,
) -> Tensor:
    if pads is None:
        pads = vector(paddings) if paddings is not None else fail("lacks its input pads")
    if axes is not None and not axes.is_constant:
        return x.reshaped(*unknown_dims(x.rank, _AXES_UNKNOWN))
    dims = x.unpack(fixed(pads.size) // 2) if x.dims is None and axes is None else x.shape
    chosen = range(len(dims)) if axes is None else [x.axis(axis) for axis in axes.ints()]
    amounts = (pads if pads.values is not None else pads.reshaped(2 * len(chosen))).sizes()
    require(len(amounts) == 2 * len(chosen), "has {} pads for {} axes", len(amounts), len(chosen))
    before, after = (
        [dict(zip(chosen, side, strict=True)).get(axis, 0) for axis in range(len(dims))]
        for side in (amounts[: len(chosen)], amounts[len(chosen) :])
    )
    result = slicing.padded(dims, before, after)
    if mode != "constant":
        _require_source(dims, result, before, after, mode)
    elif len(dims) == 1 and x.values is not None and pads.is_constant and min(amounts) >= 0:
        fill = 0 if constant_value is None else constant_value.uniform
        if x.dtype in ("int32", "int64") and max(amounts) <= MAX_CONTENTS:
            return vector([fill] * pads.ints()[0] + [*x.values] + [fill] * pads.ints()[1], x.dtype)
    return x.reshaped(*result)


def _require_source(
    dims: Shape, result: Shape, before: list[Size], after: list[Size], mode: str
) -> None:
    """A pad that repeats the input's elements needs enough of them."""
    is_empty = mode != "wrap" and any_of(*(equal(size, 0) for size in dims))
    for old, new, *sides in zip(dims, result, before, after, strict=True):
        left = old + total(smaller(side, 0) for side in sides)
        has_source = any_of(left >= 1, all_of(is_empty, any_of(old >= 1, equal(new, 0))))
        require(has_source, "has nothing to repeat on an axis of {}", left)
        for side in sides if mode == "reflect" else ():
            fits = any_of(is_empty, side <= 0, side < left)
            require(fits, "reflects {} elements of an axis of {}", side, left)


@op("CenterCropPad")
def center_crop_pad(x: Tensor, shape: Tensor, *, axes: tuple[int, ...] | None = None) -> Tensor:
    chosen = range(x.rank) if axes is None else [x.axis(axis) for axis in axes]
    sizes = generating.as_shape(shape)
    require(len(sizes) == len(chosen), "has {} sizes for {} axes", len(sizes), len(chosen))
    new = dict(zip(chosen, sizes, strict=True))
    independent(old for axis, old in enumerate(x.shape) if axis not in new)
    return x.reshaped(*(new.get(axis, old) for axis, old in enumerate(x.shape)))


@op("Trilu")
def trilu(x: Tensor, k: Tensor | None = None) -> Tensor:
    return mixed_along(x, (-2, -1))


@op("ReverseSequence")
def reverse_sequence(
    x: Tensor, lengths: Tensor, *, batch_axis: int = 1, time_axis: int = 0
) -> Tensor:
    require(batch_axis != time_axis, "has the batch and the time both on axis {}", time_axis)
    require(x.rank >= 2, "needs an input of rank 2 or more, not {}", x.rank)
    batch, (count,) = x.shape[x.axis(batch_axis)], lengths.unpack(1)
    same(batch, count, "has a batch of {} and {} lengths")
    along(batch, count)
    independent(x.shape[2:])
    return x.alike()
