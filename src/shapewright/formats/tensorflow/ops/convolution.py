"""Convolutions and morphological dilation, with their gradients."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeAlias

from shapewright.algebra import Condition, Size, any_of, equal, product
from shapewright.formats.tensorflow.ops import op
from shapewright.formats.tensorflow.ops.arrays import mirror_pad
from shapewright.formats.tensorflow.ops.layouts import (
    Image,
    Ints,
    Sliding,
    image_of,
    listed_shape,
    require_shape,
    with_range,
)
from shapewright.graph.axes import along, independent
from shapewright.graph.scope import UnknowableError, current, proves, require, same
from shapewright.graph.tensor import Either, Shape, Tensor
from shapewright.rules.indexing import is_empty

# From an input, a filter's shape and how it slides, to the result.
_Forward: TypeAlias = Callable[[Image, Shape, Sliding], Image]
_CHANNELS = "is given {} channels where its filter takes {}"
_MAX_FILTERS = 4096  # whose divisors are listed


def _shares(filters: Size, groups: Size) -> Condition:
    """Whether the groups can share the filters. It never divides by a size that may be 0."""
    if isinstance(groups, int):
        return groups < 1 or equal(filters % groups, 0)
    if not isinstance(filters, int) or not 0 < filters <= _MAX_FILTERS:
        return True
    divisors = [count for count in range(1, filters + 1) if filters % count == 0]
    return any_of(*(equal(groups, count) for count in (0, *divisors)))


def convolved(x: Image, kernel: Shape, sliding: Sliding) -> Image:
    """An input with a multiple of the filter's channels is convolved in groups."""
    *extents, depth, filters = kernel
    require(depth >= 1, "has a filter for {} channels", depth)
    require(equal(x.channels % depth, 0), _CHANNELS, x.channels, depth)
    result = Image(x.batch, sliding.over(x.space, extents), filters)
    if x.channels != depth:
        fits = any_of(_shares(filters, x.channels // depth), is_empty(result.laid_out()))
        require(fits, "shares {} filters among {} groups", filters, x.channels // depth)
    return result


def _depthwise(x: Image, kernel: Shape, sliding: Sliding) -> Image:
    *extents, depth, multiplier = kernel
    channels = same(x.channels, depth, _CHANNELS)
    return Image(x.batch, sliding.over(x.space, extents), channels * multiplier)


def _apply(forward: _Forward, shape: Shape, kernel: Shape, sliding: Sliding) -> Shape:
    image = image_of(shape, sliding.data_format)
    return forward(image, kernel, sliding).laid_out(sliding.data_format)


def _convolve(forward: _Forward, rank: int, x: Tensor, w: Tensor, sliding: Sliding) -> Tensor:
    shape = _apply(forward, x.unpack(rank), w.unpack(rank), sliding)
    independent(shape[:1])
    return x.reshaped(*shape)


def _convolution(forward: _Forward, rank: int, name: str) -> None:
    @op(name)
    def convolve(
        x: Tensor,
        w: Tensor,
        *,
        strides: Ints,
        padding: str,
        data_format: str,
        dilations: Ints,
        explicit_paddings: Ints = (),
    ) -> Tensor:
        sliding = Sliding(strides, padding, data_format, dilations, explicit_paddings)
        return _convolve(forward, rank, x, w, sliding)


_convolution(convolved, 4, "Conv2D")
_convolution(convolved, 5, "Conv3D")
_convolution(_depthwise, 4, "DepthwiseConv2dNative")


def _fused(forward: _Forward, name: str) -> None:
    @op(name)
    def convolve_and_more(
        x: Tensor,
        w: Tensor,
        *operands: Tensor,
        strides: Ints,
        padding: str,
        data_format: str = "NHWC",
        filter_format: str = "HWIO",
        dilations: Ints = (),
        explicit_paddings: Ints = (),
    ) -> Tensor:
        if data_format == "NCHW_VECT_C" or filter_format != "HWIO":
            raise UnknowableError("its layout is one of a GPU's own")
        sliding = Sliding(strides, padding, data_format, dilations, explicit_paddings)
        shape = _apply(forward, x.unpack(4), w.unpack(4), sliding)
        if all(len(operand.dims or ()) == 1 for operand in operands):
            independent(shape[:1])
        return x.reshaped(*shape)


_fused(convolved, "_FusedConv2D")
_fused(_depthwise, "_FusedDepthwiseConv2dNative")


@op("Conv")
def convolve_batches(
    x: Tensor,
    w: Tensor,
    *,
    strides: Ints,
    padding: str,
    data_format: str,
    dilations: Ints,
    explicit_paddings: Ints,
    batch_dims: int,
) -> Tensor:
    require(len(strides) in (4, 5), "has {} strides, and needs 4 or 5", len(strides))
    require(batch_dims >= 0, "has {} batch axes", batch_dims)
    dims = x.unpack(batch_dims + len(strides) - 1)
    batch, rest = dims[:batch_dims], dims[batch_dims:]
    sliding = Sliding(strides, padding, data_format, dilations, explicit_paddings)
    shape = _apply(convolved, (product(batch), *rest), w.unpack(len(strides)), sliding)
    independent(batch)
    result = x.reshaped(*batch, *shape[1:])
    # An empty result keeps its batch axes folded into one.
    is_folded = batch_dims != 1 and current().facts.reduce(is_empty(shape))
    if isinstance(is_folded, bool):
        return x.reshaped(*shape) if is_folded else result
    return Tensor(x.dtype, held=Either(is_folded, x.reshaped(*shape), result))


def _input_shape(sizes: Tensor, kernel: Shape, gradient: Tensor, data_format: str) -> Shape:
    """In two dimensions, the height and the width alone will do."""
    if len(kernel) == 4 and sizes.dims == (2,):
        return Image(gradient.unpack(4)[0], listed_shape(sizes, 2), kernel[2]).laid_out(data_format)
    return listed_shape(sizes, len(kernel))


def _gradient(forward: _Forward, rank: int, name: str, *, of_filter: bool, listed: bool) -> None:
    """With `listed`, what the gradient is taken of arrives as a list of its sizes."""

    @op(name)
    def backpropagate(
        x: Tensor,
        w: Tensor,
        gradient: Tensor,
        *,
        strides: Ints,
        padding: str,
        data_format: str = "NHWC",
        dilations: Ints = (),
        explicit_paddings: Ints = (),
    ) -> Tensor:
        kernel = listed_shape(w, rank) if listed and of_filter else w.unpack(rank)
        is_transposed = listed and not of_filter
        shape = _input_shape(x, kernel, gradient, data_format) if is_transposed else x.unpack(rank)
        result = kernel if of_filter else shape
        skips: Condition = forward is _depthwise and is_empty(result)
        if not proves(skips):
            sliding = Sliding(strides, padding, data_format, dilations, explicit_paddings)
            require_shape(gradient, _apply(forward, shape, kernel, sliding), "input", skips)
        if is_transposed:
            along(shape[0], *(gradient.dims or ())[:1])
        return gradient.reshaped(*result)


for _side, _of_filter in (("Input", False), ("Filter", True)):
    for _forward, _rank, _name, _is_listed in (
        (convolved, 4, "Conv2DBackprop{}", True),
        (convolved, 4, "Conv2DBackprop{}V2", False),
        (convolved, 5, "Conv3DBackprop{}", False),
        (convolved, 5, "Conv3DBackprop{}V2", True),
        (_depthwise, 4, "DepthwiseConv2dNativeBackprop{}", True),
    ):
        _gradient(_forward, _rank, _name.format(_side), of_filter=_of_filter, listed=_is_listed)


@op("FusedPadConv2D")
def pad_and_convolve(
    x: Tensor, pads: Tensor, w: Tensor, *, mode: str, strides: Ints, padding: str
) -> Tensor:
    padded = mirror_pad(x.reshaped(*x.unpack(4)), pads, mode=mode)
    same(padded.shape[3], w.unpack(4)[2], _CHANNELS)
    return _convolve(convolved, 4, padded, w, Sliding(strides, padding))


@op("FusedResizeAndPadConv2D")
def resize_pad_and_convolve(
    x: Tensor, size: Tensor, pads: Tensor, w: Tensor, *, mode: str, strides: Ints, padding: str
) -> Tensor:
    resized = x.reshaped(*image_of(x.unpack(4))._replace(space=listed_shape(size, 2)).laid_out())
    return pad_and_convolve(resized, pads, w, mode=mode, strides=strides, padding=padding)


def _quantized(forward: _Forward, stem: str, *endings: str) -> None:
    @op(*(stem + ending for ending in endings))
    def convolve_codes(
        x: Tensor,
        w: Tensor,
        *ranges: Tensor,
        strides: Ints,
        padding: str,
        dilations: Ints,
        padding_list: Ints = (),
    ) -> list[Tensor]:
        padding = "EXPLICIT" if padding_list else padding
        sliding = Sliding(strides, padding, "NHWC", dilations, padding_list)
        result = Tensor(None, _apply(forward, x.unpack(4), w.unpack(4), sliding))
        # A filter with a range for each channel may give one for each channel too.
        if any(limit.dims != () for limit in ranges[-2:]):
            return [result, Tensor(), Tensor()]
        return with_range(result)


_ENDINGS = ("", "WithBias", "WithBiasAndRelu", "WithBiasAndReluAndRequantize")
_quantized(_depthwise, "QuantizedDepthwiseConv2D", *_ENDINGS)
_quantized(
    convolved,
    "QuantizedConv2D",
    *_ENDINGS,
    *("PerChannel", "AndRelu", "AndRequantize", "AndReluAndRequantize", "WithBiasAndRequantize"),
    *("WithBiasSumAndRelu", "WithBiasSumAndReluAndRequantize"),
    "WithBiasSignedSumAndReluAndRequantize",
)


def _dilated(shape: Shape, kernel: Shape, sliding: Sliding) -> Shape:
    return _apply(_depthwise, shape, (*kernel, 1), sliding)


@op("Dilation2D")
def dilate(x: Tensor, w: Tensor, *, strides: Ints, rates: Ints, padding: str) -> Tensor:
    shape, kernel = x.unpack(4), w.unpack(3)
    independent(shape[:1])
    along(shape[3], kernel[2])
    return x.reshaped(*_dilated(shape, kernel, Sliding(strides, padding, dilations=rates)))


@op("Dilation2DBackpropInput")
def dilation_input_gradient(
    x: Tensor, w: Tensor, gradient: Tensor, *, strides: Ints, rates: Ints, padding: str
) -> Tensor:
    x = x.reshaped(*x.unpack(4))
    dilated = _dilated(x.shape, w.unpack(3), Sliding(strides, padding, dilations=rates))
    require_shape(gradient, dilated, "gradient")
    return x


@op("Dilation2DBackpropFilter")
def dilation_filter_gradient(
    x: Tensor, w: Tensor, gradient: Tensor, *, strides: Ints, rates: Ints, padding: str
) -> Tensor:
    w = w.reshaped(*w.unpack(3))
    dilation_input_gradient(x, w, gradient, strides=strides, rates=rates, padding=padding)
    return w
