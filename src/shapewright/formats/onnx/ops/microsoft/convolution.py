"""Convolutions and pools that are fused, quantised, or have their channels last."""

from __future__ import annotations

from shapewright.formats.onnx.ops.convolution import conv, conv_transpose
from shapewright.formats.onnx.ops.microsoft.common import (
    Omissible,
    contrib,
    dims_of,
    expect,
    needed,
    unmapped,
)
from shapewright.formats.onnx.ops.microsoft.nchwc import blocked
from shapewright.formats.onnx.ops.pooling import average_pool, global_pool
from shapewright.formats.onnx.ops.window_attributes import Ints
from shapewright.graph.axes import along
from shapewright.graph.tensor import Tensor, unknown_dims


def _channels_first(x: Tensor, moves: int = 1) -> Tensor:
    if not moves or len(dims_of(x)) < 3:
        return x
    batch, *sizes, channels = x.shape
    return x.reshaped(batch, channels, *sizes)


def _channels_last(x: Tensor, moves: int = 1) -> Tensor:
    batch, channels, *sizes = x.shape
    return x.reshaped(batch, *sizes, channels) if moves else x


@contrib("FusedConv")
@blocked("Conv")
def fused_conv(
    x: Tensor,
    w: Tensor,
    bias: Omissible = None,
    summand: Omissible = None,
    *,
    auto_pad: str = "NOTSET",
    dilations: Ints = (),
    group: int = 1,
    kernel_shape: Ints = (),
    pads: Ints = (),
    strides: Ints = (),
) -> Tensor:
    result = conv(
        x,
        w,
        bias,
        auto_pad=auto_pad,
        dilations=dilations,
        group=group,
        kernel_shape=kernel_shape,
        pads=pads,
        strides=strides,
    )
    expect(summand, "a summand", *result.shape)
    along(result.shape[0], *dims_of(summand)[:1])
    return result


def _conv_on_channels_last(name: str, *, weights_too: bool) -> None:
    @contrib(name)
    def rule(
        x: Tensor,
        w: Tensor,
        bias: Omissible = None,
        summand: Omissible = None,
        *,
        auto_pad: str = "NOTSET",
        dilations: Ints = (),
        group: int = 1,
        kernel_shape: Ints = (),
        pads: Ints = (),
        strides: Ints = (),
    ) -> Tensor:
        result = fused_conv(
            _channels_first(x),
            _channels_first(w, weights_too),
            bias,
            summand and _channels_first(summand),
            auto_pad=auto_pad,
            dilations=dilations,
            group=group,
            kernel_shape=kernel_shape,
            pads=pads,
            strides=strides,
        )
        return _channels_last(result)


_conv_on_channels_last("NhwcConv", weights_too=True)
_conv_on_channels_last("NhwcFusedConv", weights_too=False)


@contrib("QLinearConv")
def quantized_conv(
    x: Tensor,
    x_scale: Tensor,
    x_zero_point: Tensor,
    w: Tensor,
    w_scale: Tensor,
    w_zero_point: Tensor,
    y_scale: Tensor,
    y_zero_point: Tensor,
    bias: Omissible = None,
    *,
    auto_pad: str = "NOTSET",
    channels_last: int = 0,
    dilations: Ints = (),
    group: int = 1,
    kernel_shape: Ints = (),
    pads: Ints = (),
    strides: Ints = (),
) -> Tensor:
    result = conv(
        _channels_first(x, channels_last),
        w,
        bias,
        auto_pad=auto_pad,
        dilations=dilations,
        group=group,
        kernel_shape=kernel_shape,
        pads=pads,
        strides=strides,
    )
    return _channels_last(result, channels_last).retyped(y_zero_point.dtype)


@contrib("ConvTransposeWithDynamicPads")
def conv_transpose_with_dynamic_pads(
    x: Tensor,
    w: Tensor,
    amounts: Omissible = None,
    bias: Omissible = None,
    *,
    auto_pad: str = "NOTSET",
    dilations: Ints = (),
    group: int = 1,
    kernel_shape: Ints = (),
    output_padding: Ints = (),
    strides: Ints = (),
) -> Tensor:
    amounts = needed(amounts, "Pads")
    result = conv_transpose(
        x,
        w,
        bias,
        auto_pad=auto_pad,
        dilations=dilations,
        group=group,
        kernel_shape=kernel_shape,
        output_padding=output_padding,
        pads=amounts.ints() if amounts.is_constant else (),
        strides=strides,
    )
    if amounts.is_constant:
        return result
    return x.reshaped(*result.shape[:2], *unknown_dims(result.rank - 2, "the data sets its pads"))


def _pool(name: str, *, is_channels_last: int) -> None:
    @contrib(name)
    def rule(
        x: Tensor,
        *_scales: Omissible,
        kernel_shape: Ints,
        auto_pad: str = "NOTSET",
        ceil_mode: int = 0,
        channels_last: int = is_channels_last,
        dilations: Ints = (),
        pads: Ints = (),
        strides: Ints = (),
    ) -> Tensor:
        result = average_pool(
            _channels_first(x, channels_last),
            kernel_shape=kernel_shape,
            auto_pad=auto_pad,
            ceil_mode=ceil_mode,
            dilations=dilations,
            pads=pads,
            strides=strides,
        )
        return _channels_last(result, channels_last)


_pool("QLinearAveragePool", is_channels_last=0)
_pool("NhwcMaxPool", is_channels_last=1)


@contrib("MaxpoolWithMask")
def max_pool_with_mask(
    x: Tensor,
    mask: Tensor,
    *,
    kernel_shape: Ints,
    auto_pad: str = "NOTSET",
    pads: Ints = (),
    strides: Ints = (),
) -> Tensor:
    return unmapped(
        average_pool, x, kernel_shape=kernel_shape, auto_pad=auto_pad, pads=pads, strides=strides
    )


@contrib("QLinearGlobalAveragePool")
def quantized_global_pool(x: Tensor, *_scales: Omissible, channels_last: int = 0) -> Tensor:
    return _channels_last(global_pool(_channels_first(x, channels_last)), channels_last)
