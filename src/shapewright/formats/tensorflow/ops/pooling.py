"""Pools, with their gradients."""

from __future__ import annotations

from collections.abc import Sequence
from math import ceil, inf

from shapewright.algebra import Size, equal, negate, product
from shapewright.formats.tensorflow.ops import op
from shapewright.formats.tensorflow.ops.arrays import per_axis
from shapewright.formats.tensorflow.ops.layouts import (
    Image,
    Ints,
    Sliding,
    has_channels_first,
    image_of,
    listed_shape,
    require_shape,
    with_range,
)
from shapewright.graph.axes import independent
from shapewright.graph.scope import choose, divide_exactly, proves, require, unchecked, unknown
from shapewright.graph.tensor import Shape, Tensor
from shapewright.rules import floats
from shapewright.rules.indexing import is_empty


def _pooled(x: Tensor, ksize: Tensor, strides: Tensor, sliding: Sliding) -> Shape:
    """The strides of `sliding` are left open: they may be data, as the window may."""
    layout = sliding.data_format
    rank = 5 if layout in ("NDHWC", "NCDHW") else 4
    dims = x.unpack(rank + (layout == "NCHW_VECT_C"))
    image, window = image_of(dims[:rank], layout), image_of(per_axis(ksize, rank, 1), layout)
    for extent in window.space:
        require(extent >= 1, "has a window of {}", extent)
    space = sliding._replace(strides=per_axis(strides, rank, 1)).over(image.space, window.space)
    channels = image.channels
    if window.channels != 1:  # a pool over channels leaves the other axes as they are
        is_spatial = equal(window.channels, 1)
        space = tuple(choose(is_spatial, *pair) for pair in zip(space, image.space, strict=True))
        channels = divide_exactly(channels, window.channels)
    return *Image(image.batch, space, channels).laid_out(layout), *dims[rank:]


@op("AvgPool", "AvgPool3D", "MaxPool", "MaxPoolV2", "MaxPool3D")
def pool(
    x: Tensor,
    ksize: Tensor,
    strides: Tensor,
    *,
    padding: str,
    data_format: str = "NHWC",
    explicit_paddings: Ints = (),
) -> Tensor:
    sliding = Sliding((), padding, data_format, pads=explicit_paddings)
    shape = _pooled(x, ksize, strides, sliding)
    axis = 1 if has_channels_first(data_format) else -1
    keeps_channels = x.dims is not None and shape[axis] == x.dims[axis]
    independent([shape[0], shape[axis]] if keeps_channels else shape[:1])
    return x.reshaped(*shape)


@op("MaxPoolWithArgmax")
def pool_with_indices(
    x: Tensor, *, ksize: Ints, strides: Ints, padding: str, include_batch_in_index: bool
) -> list[Tensor]:
    # An index counts through the channels, and perhaps the batch.
    image = image_of(x.unpack(4))
    independent([] if include_batch_in_index else [image.batch])
    require(len(ksize) == 4, "has {} window sizes for rank 4", len(ksize))
    space = Sliding(strides, padding).over(image.space, ksize[1:3])
    return [x.reshaped(image.batch, *space, image.channels)] * 2


@op("QuantizedAvgPool", "QuantizedMaxPool")
def pool_codes(
    x: Tensor, low: Tensor, high: Tensor, ksize: Tensor, strides: Tensor, *, padding: str
) -> list[Tensor]:
    return with_range(pool(x, ksize, strides, padding=padding))


def _expect_pooled(gradient: Tensor, pooled: Shape) -> None:
    """With any other shape, the kernel may run, fail or write past its result."""
    for size, wanted in zip(gradient.unpack(len(pooled)), pooled, strict=True):
        unchecked(equal(size, wanted), "has a size of {} where its pool gives {}", size, wanted)


@op("AvgPoolGrad", "AvgPool3DGrad")
def average_gradient(
    sizes: Tensor, grad: Tensor, ksize: Tensor, strides: Tensor, *, padding: str, data_format: str
) -> Tensor:
    x = grad.reshaped(*listed_shape(sizes, len(data_format)))
    if len(data_format) == 5 or not proves(is_empty(x.shape)):
        _expect_pooled(grad, _pooled(x, ksize, strides, Sliding((), padding, data_format)))
    return x


@op("MaxPoolGrad", "MaxPoolGradV2", "MaxPool3DGrad")
def max_gradient(
    x: Tensor,
    y: Tensor,
    gradient: Tensor,
    ksize: Tensor,
    strides: Tensor,
    *,
    padding: str,
    data_format: str,
    explicit_paddings: Ints = (),
) -> Tensor:
    x = x.reshaped(*x.unpack(len(data_format)))
    pooled = _pooled(x, ksize, strides, Sliding((), padding, data_format, pads=explicit_paddings))
    require_shape(y, pooled, "pooled input")
    require_shape(gradient, pooled, "gradient")
    return x


@op("MaxPoolGradGrad", "MaxPoolGradGradV2", "MaxPool3DGradGrad")
def max_second_gradient(
    x: Tensor,
    y: Tensor,
    gradient: Tensor,
    ksize: Tensor,
    strides: Tensor,
    *,
    padding: str,
    data_format: str,
) -> Tensor:
    x = max_gradient(x, y, y, ksize, strides, padding=padding, data_format=data_format)
    require_shape(gradient, x.shape, "gradient")
    if len(data_format) == 5:
        _require_filled(x.shape, y.unpack(5))
    return y.reshaped(*y.unpack(len(data_format)))


@op("MaxPoolGradWithArgmax")
def indexed_gradient(
    x: Tensor, gradient: Tensor, indices: Tensor, ksize: Tensor, strides: Tensor, *, padding: str
) -> Tensor:
    return max_gradient(x, indices, gradient, ksize, strides, padding=padding, data_format="NHWC")


@op("MaxPoolGradGradWithArgmax")
def indexed_second_gradient(x: Tensor, gradient: Tensor, indices: Tensor) -> Tensor:
    return x.reshaped(*indices.unpack(4))


def _shrunk(size: Size, ratio: float) -> Size:
    require(1 <= ratio < inf, "has a pooling ratio of {}", ratio)
    require(size >= ceil(ratio), "cannot shrink a size of {} by {}", size, f"{ratio:g}")
    real = floats.cast(size, 32)
    quotient = None if real is None else floats.calculate("/", 32, real, ratio)
    count = None if quotient is None else floats.to_integer(quotient, "floor")
    if count is None:
        return unknown("no integer formula matches its ratio", 1, size)
    return count


@op("FractionalAvgPool", "FractionalMaxPool")
def fractional_pool(x: Tensor, *, pooling_ratio: tuple[float, ...]) -> list[Tensor]:
    require(len(pooling_ratio) == 4, "has {} ratios for rank 4", len(pooling_ratio))
    shape = tuple(map(_shrunk, x.unpack(4), pooling_ratio))
    return [x.reshaped(*shape), *(Tensor("int64", (count + 1,)) for count in shape[1:3])]


def _require_filled(*shapes: Shape) -> None:
    for shape in shapes:
        require(negate(is_empty(shape)), "cannot take an empty input")


def _fractional_gradient(x: Tensor, pooled: Sequence[Tensor], edges: Sequence[Tensor]) -> Tensor:
    image, cells = image_of(x.shape), tuple(sequence.unpack(1)[0] - 1 for sequence in edges)
    _require_filled(x.shape, pooled[0].unpack(4))
    for y in pooled:
        _expect_pooled(y, image._replace(space=cells).laid_out())
    for count, size in zip(cells, image.space, strict=True):
        unchecked(count <= size, "has {} cells for a size of {}", count, size)
    return x


@op("FractionalAvgPoolGrad")
def fractional_average_gradient(sizes: Tensor, gradient: Tensor, *edges: Tensor) -> Tensor:
    return _fractional_gradient(gradient.reshaped(*listed_shape(sizes, 4)), [gradient], edges)


@op("FractionalMaxPoolGrad")
def fractional_max_gradient(x: Tensor, y: Tensor, gradient: Tensor, *edges: Tensor) -> Tensor:
    corners, size = product(sequence.unpack(1)[0] for sequence in edges), product(x.unpack(4))
    require(corners <= size, "has {} corners of cells, and only {} elements", corners, size)
    return _fractional_gradient(x.reshaped(*x.unpack(4)), [y, gradient], edges)
