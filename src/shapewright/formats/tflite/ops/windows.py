"""Convolutions, pools and resizes. Images have their channels last."""

from __future__ import annotations

from collections.abc import Sequence

from shapewright.algebra import Size, any_of, equal, negate
from shapewright.formats.tensorflow.ops.convolution import convolved
from shapewright.formats.tensorflow.ops.layouts import (
    Sliding,
    image_of,
    listed_shape,
    require_shape,
)
from shapewright.formats.tflite.ops import op
from shapewright.graph.axes import along, independent, is_mapping
from shapewright.graph.scope import choose, larger, require, same
from shapewright.graph.tensor import Shape, Tensor
from shapewright.rules.indexing import is_empty
from shapewright.rules.windows import Window, covering

SAME = 0
_CHANNELS = "is given {} channels where its filter takes {}"


def sliding(padding: int, strides: Sequence[int], dilations: Sequence[int] = ()) -> Sliding:
    gaps = (1, *dilations, 1) if dilations else ()
    return Sliding((1, *strides, 1), "SAME" if padding == SAME else "VALID", dilations=gaps)


def require_bias(bias: Tensor | None, channels: Size) -> None:
    if bias is not None and bias.dims is not None:
        same(bias.size, channels, "has {} biases for {} channels")


def _require_positive(sizes: Shape, what: str) -> None:
    for size in sizes:
        require(size >= 1, "needs {} of at least 1, not {}", what, size)


@op("CONV_2D")
def convolve(
    x: Tensor,
    w: Tensor,
    bias: Tensor | None = None,
    *,
    padding: int = 0,
    stride_h: int = 0,
    stride_w: int = 0,
    dilation_h_factor: int = 1,
    dilation_w_factor: int = 1,
) -> Tensor:
    filters, *kernel = w.unpack(4)
    moves = sliding(padding, (stride_h, stride_w), (dilation_h_factor, dilation_w_factor))
    image = image_of(x.unpack(4))
    _require_positive((*image.space, image.channels), "an input")
    result = convolved(image, (*kernel, filters), moves)
    require_bias(bias, filters)
    independent([result.batch])
    return x.reshaped(*result.laid_out())


@op("DEPTHWISE_CONV_2D")
def convolve_channels(
    x: Tensor,
    w: Tensor,
    bias: Tensor | None = None,
    *,
    padding: int = 0,
    stride_h: int = 0,
    stride_w: int = 0,
    dilation_h_factor: int = 1,
    dilation_w_factor: int = 1,
) -> Tensor:
    """The multiplier comes from the filter's shape, and not from the options."""
    image, (_, *kernel, channels) = image_of(x.unpack(4)), w.unpack(4)
    _require_positive((*image.space, image.channels), "an input")
    require(equal(channels % image.channels, 0), _CHANNELS, image.channels, channels)
    require_bias(bias, channels)
    moves = sliding(padding, (stride_h, stride_w), (dilation_h_factor, dilation_w_factor))
    independent([image.batch])
    return x.reshaped(image.batch, *moves.over(image.space, kernel), channels)


def _in_depth(name: str, *, is_transposed: bool) -> None:
    @op(name)
    def convolve_volumes(
        first: Tensor,
        w: Tensor,
        *others: Tensor | None,
        padding: int = 0,
        stride_d: int = 0,
        stride_h: int = 0,
        stride_w: int = 0,
        dilation_d_factor: int = 1,
        dilation_h_factor: int = 1,
        dilation_w_factor: int = 1,
    ) -> Tensor:
        gaps = dilation_d_factor, dilation_h_factor, dilation_w_factor
        moves = sliding(padding, (stride_d, stride_h, stride_w), gaps)
        large = image_of(listed_shape(first, 5) if is_transposed else first.unpack(5))
        *kernel, depth, filters = w.unpack(5)
        small = large.batch, *moves.over(large.space, kernel), filters
        if not is_transposed:
            _require_positive(large.space, "an input")
            same(large.channels, depth, _CHANNELS)
            require_bias(next(iter(others), None), filters)
            independent([large.batch])
            return first.reshaped(*small)
        x = next(iter(others), None) or Tensor()
        require_shape(x, small, "input")
        along(large.batch, *(x.dims or ())[:1])
        return x.reshaped(*large.laid_out())


_in_depth("CONV_3D", is_transposed=False)
_in_depth("CONV_3D_TRANSPOSE", is_transposed=True)


@op("TRANSPOSE_CONV")
def convolve_back(
    sizes: Tensor,
    w: Tensor,
    x: Tensor,
    bias: Tensor | None = None,
    *,
    padding: int = 0,
    stride_h: int = 0,
    stride_w: int = 0,
) -> Tensor:
    result, image = image_of(listed_shape(sizes, 4)), image_of(x.unpack(4))
    filters, *kernel, depth = w.unpack(4)
    same(image.channels, depth, _CHANNELS)
    same(result.channels, filters, "is asked for {} channels, and has {} filters")
    _require_positive(image.space, "an input")
    _require_positive(result.space, "a new size")
    space = sliding(padding, (stride_h, stride_w)).over(result.space, kernel)
    require_shape(x, (result.batch, *space, depth), "input")
    require_bias(bias, filters)
    along(result.batch, image.batch)
    return x.reshaped(*result.laid_out())


@op("AVERAGE_POOL_2D", "MAX_POOL_2D", "L2_POOL_2D")
def pool(
    x: Tensor,
    *,
    padding: int = 0,
    stride_h: int = 0,
    stride_w: int = 0,
    filter_height: int = 0,
    filter_width: int = 0,
) -> Tensor:
    """A window that does not fit has no position, however large it is."""
    image, kernel, strides = (
        image_of(x.unpack(4)),
        (filter_height, filter_width),
        (stride_h, stride_w),
    )
    _require_positive((*kernel, *strides), "a window and a stride")
    rows, columns = map(Window, kernel, strides)
    height, width = (
        covering(size, window) if padding == SAME else larger(window.positions(size), 0)
        for size, window in zip(image.space, (rows, columns), strict=True)
    )
    # The kernel gives up at a width that is far too small, before it has set the height.
    if padding != SAME and not is_mapping():
        height = choose(columns.slack(image.space[1]) > -2 * stride_w, height, 0)
    independent([image.batch, image.channels])
    return x.reshaped(image.batch, height, width, image.channels)


@op("RESIZE_NEAREST_NEIGHBOR")
def resize(x: Tensor, size: Tensor) -> Tensor:
    image = image_of(x.unpack(4))
    shape = image.batch, *listed_shape(size, 2), image.channels
    require(any_of(is_empty(shape), negate(is_empty(image.space))), "resizes an empty image")
    independent([image.batch, image.channels])
    return x.reshaped(*shape)


@op("RESIZE_BILINEAR")
def interpolate(x: Tensor, size: Tensor) -> Tensor:
    y = resize(x, size)
    _require_positive(y.shape[1:3], "a new size")
    return y
