"""Convolutions."""

from __future__ import annotations

from collections.abc import Sequence

from shapewright.algebra import Size, product
from shapewright.formats.onnx.attributes import lacks_kernel, refused_by_loader
from shapewright.formats.onnx.ops import op
from shapewright.formats.onnx.ops.window_attributes import (
    SAME,
    Ints,
    per_axis,
    sizes_of,
    windows_of,
)
from shapewright.graph.axes import along, independent
from shapewright.graph.scope import (
    UnknowableError,
    departs,
    divide_exactly,
    proves,
    require,
    same,
    smaller,
)
from shapewright.graph.tensor import Shape, Tensor
from shapewright.rules import windows
from shapewright.rules.windows import Window

_CHANNELS = "gets {} channels, but its weights take {}"


def _rank(x: Tensor, w: Tensor, *attributes: Ints) -> int:
    """The rank of a convolution, from whatever tells it."""
    ranks = [t.rank for t in (w, x) if t.dims is not None] + [len(v) + 2 for v in attributes if v]
    if not ranks:
        raise UnknowableError("the rank of an input is not known")
    require(ranks[0] >= 3, "needs an input of rank 3 or more, not {}", ranks[0])
    return ranks[0]


def _kernel(sizes: Sequence[Size], stated: Ints) -> Shape:
    if not stated:
        return tuple(sizes)
    per_axis("kernel sizes", stated, len(sizes), 1)
    for size, wanted in zip(sizes, stated, strict=True):
        same(size, wanted, "has weights of size {} and a kernel_shape of {}")
    return stated


def _require_bias(bias: Tensor | None, filters: Size) -> None:
    if bias is not None and bias.dims is not None:
        same(bias.size, filters, "has {} biases for {} filters")


def _doubt_negative(pads: Ints) -> None:
    if min(pads, default=0) < 0:
        refused_by_loader("has a negative pad")


@op("Conv")
def conv(
    x: Tensor,
    w: Tensor,
    b: Tensor | None = None,
    *,
    auto_pad: str = "NOTSET",
    dilations: Ints = (),
    group: int = 1,
    kernel_shape: Ints = (),
    pads: Ints = (),
    strides: Ints = (),
) -> Tensor:
    rank = _rank(x, w, kernel_shape, strides, dilations)
    batch, channels, *sizes = x.unpack(rank)
    filters, depth, *kernel = w.unpack(rank)
    divide_exactly(filters, group)
    same(channels, depth * group, _CHANNELS)
    _require_bias(b, filters)
    _doubt_negative(pads)
    independent([batch])
    slid = windows_of(_kernel(kernel, kernel_shape), strides, dilations, pads, auto_pad)
    if auto_pad in SAME and max(dilations, default=1) > 1:
        lacks_kernel("SAME padding with a dilation")
    window_count = _slid_same if auto_pad in SAME else windows.fitting
    return Tensor(x.dtype or w.dtype, (batch, filters, *map(window_count, sizes, slid)))


def _slid_same(size: Size, window: Window) -> Size:
    require(size >= 1, "cannot slide a window over a size of {}", size)
    return windows.covering(size, window)


@op("ConvInteger")
def conv_integer(
    x: Tensor,
    w: Tensor,
    x_zero_point: Tensor | None = None,
    w_zero_point: Tensor | None = None,
    *,
    auto_pad: str = "NOTSET",
    dilations: Ints = (),
    group: int = 1,
    kernel_shape: Ints = (),
    pads: Ints = (),
    strides: Ints = (),
) -> Tensor:
    if w_zero_point is not None and w_zero_point.dims and proves(w_zero_point.size > 1):
        lacks_kernel("a zero point for each filter")
    return conv(
        x,
        w,
        auto_pad=auto_pad,
        dilations=dilations,
        group=group,
        kernel_shape=kernel_shape,
        pads=pads,
        strides=strides,
    ).retyped("int32")


@op("QLinearConv")
def quantized_conv(
    x: Tensor,
    x_scale: Tensor,
    x_zero_point: Tensor,
    w: Tensor,
    w_scale: Tensor,
    w_zero_point: Tensor,
    y_scale: Tensor,
    y_zero_point: Tensor,
    b: Tensor | None = None,
    *,
    auto_pad: str = "NOTSET",
    dilations: Ints = (),
    group: int = 1,
    kernel_shape: Ints = (),
    pads: Ints = (),
    strides: Ints = (),
) -> Tensor:
    return conv(
        x,
        w,
        b,
        auto_pad=auto_pad,
        dilations=dilations,
        group=group,
        kernel_shape=kernel_shape,
        pads=pads,
        strides=strides,
    ).retyped(y_zero_point.dtype)


@op("DeformConv")
def deform_conv(
    x: Tensor,
    w: Tensor,
    offset: Tensor,
    b: Tensor | None = None,
    mask: Tensor | None = None,
    *,
    dilations: Ints = (),
    group: int = 1,
    kernel_shape: Ints = (),
    offset_group: int = 1,
    pads: Ints = (),
    strides: Ints = (),
) -> Tensor:
    rank = _rank(x, w, kernel_shape, strides, dilations)
    batch, channels, *sizes = x.unpack(rank)
    filters, depth, *kernel = w.unpack(rank)
    divide_exactly(filters, group)
    divide_exactly(same(channels, depth * group, _CHANNELS), offset_group)
    _require_bias(b, filters)
    slid = windows_of(_kernel(kernel, kernel_shape), strides, dilations, pads)
    positions = tuple(map(windows.overhanging, sizes, slid))
    taps, batches = offset_group * product(kernel), [batch]
    for name, given, count in (("offsets", offset, taps * len(sizes)), ("a mask", mask, taps)):
        if given is not None:
            shape = given.unpack(rank)
            batches.append(shape[0])
            for size, wanted in zip(shape, (batch, count, *positions), strict=True):
                same(size, wanted, "has {2} of size {0}, and needs {1}", name)
    along(*batches)
    return x.reshaped(batch, filters, *positions)


@op("ConvTranspose")
def conv_transpose(
    x: Tensor,
    w: Tensor,
    b: Tensor | None = None,
    *,
    auto_pad: str = "NOTSET",
    dilations: Ints = (),
    group: int = 1,
    kernel_shape: Ints = (),
    output_padding: Ints = (),
    output_shape: Ints = (),
    pads: Ints = (),
    strides: Ints = (),
) -> Tensor:
    rank = _rank(x, w, kernel_shape, strides, dilations)
    batch, channels, *sizes = x.unpack(rank)
    depth, filters, *kernel = w.unpack(rank)
    divide_exactly(same(channels, depth, _CHANNELS), group)
    _require_bias(b, filters * group)
    _doubt_negative(pads)
    independent([batch])
    slid = windows_of(_kernel(kernel, kernel_shape), strides, dilations, pads, auto_pad)
    extras = per_axis("output paddings", output_padding, len(sizes), 0)
    if output_shape:
        stated = output_shape[2:] if len(output_shape) == rank else output_shape
        per_axis("output sizes", stated, len(sizes), 0)
        grown = tuple(map(_grown_to, sizes, slid, stated))
    else:
        grow = _grown_same if auto_pad in SAME else windows.transposed
        grown = tuple(map(grow, sizes, slid, extras))
    for size, new in zip(sizes, grown, strict=True):
        require(new >= 1, "would turn a size of {} into {}", size, new)
    return Tensor(x.dtype or w.dtype, (batch, filters * group, *grown))


def _grown_to(size: Size, window: Window, stated: Size) -> Size:
    """A stated size decides the pads. It may crop any amount, but add less than a stride."""
    most = windows.transposed(size, window._replace(before=0, after=0), window.stride - 1)
    require(stated <= most, "cannot grow a size of {} to {}", size, stated)
    return stated


def _grown_same(size: Size, window: Window, extra: Size = 0) -> Size:
    wanted = size * window.stride
    reached = smaller(wanted, windows.transposed(size, window, extra))
    return departs(reached, wanted, "SAME padding with a kernel below the stride")


@op("CausalConvWithState")
def causal_conv(
    x: Tensor,
    w: Tensor,
    bias: Tensor | None = None,
    past: Tensor | None = None,
    *,
    dilation: int = 1,
) -> tuple[Tensor, Tensor]:
    batch, channels, length = x.unpack(3)
    filters, depth, kernel = w.unpack(3)
    channels = same(channels, filters, _CHANNELS)
    same(depth, 1, "has weights of depth {}, and needs {}")
    _require_bias(bias, channels)
    (window,) = windows_of((kernel,), (), (dilation,), ())
    state = (batch, channels, window.extent - 1)
    held = state if past is None else past.unpack(3)
    for size, wanted in zip(held, state, strict=True):
        same(size, wanted, "has a state of size {}, and needs {}")
    along(batch, *(() if past is None else held[:1]))
    return x.reshaped(batch, channels, length), x.reshaped(*state)


@op("Col2Im")
def columns_to_image(
    x: Tensor,
    image_shape: Tensor,
    block_shape: Tensor,
    *,
    dilations: Ints = (),
    pads: Ints = (),
    strides: Ints = (),
) -> Tensor:
    batch, rows, columns = x.unpack(3)
    image = image_shape.sizes(0)
    block = sizes_of(block_shape, len(image))
    blocks = product(map(windows.fitting, image, windows_of(block, strides, dilations, pads)))
    same(columns, blocks, "has {} columns for {} blocks")
    independent([batch])
    return x.reshaped(batch, divide_exactly(rows, product(block)), *image)
