"""Convolutions and pools."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeAlias

from shapewright.algebra import Size, any_of, ceil_div, equal, product
from shapewright.formats.onnx.ops import op
from shapewright.graph.axes import along, independent
from shapewright.graph.scope import (
    UnknowableError,
    current,
    departs,
    divide_exactly,
    require,
    same,
    smaller,
)
from shapewright.graph.tensor import Shape, Tensor
from shapewright.rules import windows
from shapewright.rules.windows import Window

Ints: TypeAlias = tuple[int, ...]

_SAME = ("SAME_UPPER", "SAME_LOWER")
_DROPS_LAST_WINDOW = 22  # the opset from which the specification does as onnxruntime
_NEGATIVE_PAD = "needs a negative SAME pad for a size of {}, with a stride of {} and a kernel of {}"
_GENERAL_AVERAGE_POOL = 19  # the opset from which it has a kernel of its own
_CHANNELS = "gets {} channels, but its weights take {}"


def _windows(
    kernel: Shape, strides: Ints, dilations: Ints, pads: Ints, auto_pad: str = "NOTSET"
) -> list[Window]:
    count = len(kernel)
    require(auto_pad in ("", "NOTSET", "VALID", *_SAME), "has an unknown auto_pad {!r}", auto_pad)
    strides = _per_axis("strides", strides, count, 1)
    dilations = _per_axis("dilations", dilations, count, 1)
    pads = _per_axis("pads", pads if auto_pad in ("", "NOTSET") else (), 2 * count, 0)
    require(min((1, *strides, *dilations)) == 1, "has a stride or a dilation below 1")
    for size in kernel:
        require(size >= 1, "has a kernel of size {}", size)
    return list(map(Window, kernel, strides, dilations, pads[:count], pads[count:]))


def _per_axis(name: str, values: Ints, count: int, default: int) -> Ints:
    require(len(values) in (0, count), "has {} {}, and needs {}", len(values), name, count)
    return values or (default,) * count


def _rank(x: Tensor, w: Tensor, *per_axis: Ints) -> int:
    """The rank of a convolution, from whatever tells it."""
    ranks = [t.rank for t in (w, x) if t.dims is not None] + [len(v) + 2 for v in per_axis if v]
    if not ranks:
        raise UnknowableError("the rank of an input is not known")
    require(ranks[0] >= 3, "needs an input of rank 3 or more, not {}", ranks[0])
    return ranks[0]


def _kernel(sizes: Sequence[Size], stated: Ints) -> Shape:
    if not stated:
        return tuple(sizes)
    _per_axis("kernel sizes", stated, len(sizes), 1)
    for size, wanted in zip(sizes, stated, strict=True):
        same(size, wanted, "has weights of size {} and a kernel_shape of {}")
    return stated


def _require_bias(bias: Tensor | None, filters: Size) -> None:
    if bias is not None and bias.dims is not None:
        same(bias.size, filters, "has {} biases for {} filters")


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
    independent([batch])
    slid = _windows(_kernel(kernel, kernel_shape), strides, dilations, pads, auto_pad)
    window_count = _slid_same if auto_pad in _SAME else windows.fitting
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
    slid = _windows(_kernel(kernel, kernel_shape), strides, dilations, pads)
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
    independent([batch])
    slid = _windows(_kernel(kernel, kernel_shape), strides, dilations, pads, auto_pad)
    extras = _per_axis("output paddings", output_padding, len(sizes), 0)
    if output_shape:
        stated = output_shape[2:] if len(output_shape) == rank else output_shape
        _per_axis("output sizes", stated, len(sizes), 0)
        grown = tuple(map(_grown_to, sizes, slid, stated))
    else:
        grow = _grown_same if auto_pad in _SAME else windows.transposed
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
    (window,) = _windows((kernel,), (), (dilation,), ())
    state = (batch, channels, window.extent - 1)
    held = state if past is None else past.unpack(3)
    for size, wanted in zip(held, state, strict=True):
        same(size, wanted, "has a state of size {}, and needs {}")
    along(batch, *(() if past is None else held[:1]))
    return x.reshaped(batch, channels, length), x.reshaped(*state)


@op("AveragePool", "LpPool")
def average_pool(
    x: Tensor,
    *,
    kernel_shape: Ints,
    auto_pad: str = "NOTSET",
    ceil_mode: int = 0,
    dilations: Ints = (),
    pads: Ints = (),
    strides: Ints = (),
) -> Tensor:
    slid = _windows(kernel_shape, strides, dilations, pads, auto_pad)
    pooled = _pool(x, slid, auto_pad, ceil_mode)
    independent(pooled.shape[:2])
    return pooled


def _pool(x: Tensor, slid: list[Window], auto_pad: str, ceil_mode: int) -> Tensor:
    require(bool(slid), "has an empty kernel_shape")
    batch, channels, *sizes = x.unpack(len(slid) + 2)
    _require_filled(batch, channels, *sizes)
    if auto_pad in _SAME and _refuses_negative_pads(x, slid):
        for size, window in zip(sizes, slid, strict=True):
            reach = (windows.covering(size, window) - 1) * window.stride + window.kernel
            require(reach >= size, _NEGATIVE_PAD, size, window.stride, window.kernel)
    pool = _pooled_same if auto_pad in _SAME else _pooled
    pooled = (pool(size, window, ceil_mode) for size, window in zip(sizes, slid, strict=True))
    return x.reshaped(batch, channels, *pooled)


def _refuses_negative_pads(x: Tensor, slid: list[Window]) -> bool:
    """onnxruntime's fast kernel does, and it serves only the plain cases."""
    call = current().node.call
    given = call.attributes
    if x.dtype not in ("float32", "float16") or any(window.dilation != 1 for window in slid):
        return False
    if call.op == "MaxPool":
        return given["output_count"] == 1 and not given.get("storage_order")
    return call.op == "AveragePool" and given["opset"] < _GENERAL_AVERAGE_POOL


def _require_filled(batch: Size, *others: Size) -> None:
    for size in others:
        require(any_of(size >= 1, equal(batch, 0)), "cannot pool over a size of {}", size)


def _pooled(size: Size, window: Window, ceil_mode: int) -> Size:
    if not ceil_mode:
        return windows.overhanging(size, window)
    count = windows.rounding_up(size, window)
    if current().node.call.attributes.get("opset", _DROPS_LAST_WINDOW) >= _DROPS_LAST_WINDOW:
        return count
    return departs(count, ceil_div(window.slack(size), window.stride) + 1, "ceil_mode")


def _pooled_same(size: Size, window: Window, ceil_mode: int) -> Size:
    wanted = windows.covering(size, window)
    if window.extent == window.kernel:
        return wanted
    # onnxruntime pads as if there were no dilation.
    reach = (wanted - 1) * window.stride + window.kernel
    pooled = _pooled(reach, window, ceil_mode)
    return departs(pooled, wanted, "SAME padding with a dilation")


@op("MaxPool")
def max_pool(
    x: Tensor,
    *,
    kernel_shape: Ints,
    auto_pad: str = "NOTSET",
    ceil_mode: int = 0,
    dilations: Ints = (),
    pads: Ints = (),
    strides: Ints = (),
    output_count: int = 1,
) -> tuple[Tensor, Tensor]:
    slid = _windows(kernel_shape, strides, dilations, pads, auto_pad)
    pooled = _pool(x, slid, auto_pad, ceil_mode)
    if output_count == 1:  # indices count through the whole tensor, the batch included
        independent(pooled.shape[:2])
    return pooled, pooled.retyped("int64")


@op("GlobalAveragePool", "GlobalMaxPool", "GlobalLpPool")
def global_pool(x: Tensor) -> Tensor:
    require(x.rank >= 3, "needs an input of rank 3 or more, not {}", x.rank)
    _require_filled(*x.shape)
    independent(x.shape[:2])
    return x.reshaped(*x.shape[:2], *(1,) * (x.rank - 2))


@op("MaxUnpool")
def max_unpool(
    x: Tensor,
    indices: Tensor,
    output_shape: Tensor | None = None,
    *,
    kernel_shape: Ints,
    pads: Ints = (),
    strides: Ints = (),
) -> Tensor:
    rank = len(kernel_shape) + 2
    batch, channels, *sizes = (
        same(a, b, "has {} values and {} indices")
        for a, b in zip(x.unpack(rank), indices.unpack(rank), strict=True)
    )
    slid = _windows(kernel_shape, strides, (), pads)
    grown = tuple(map(windows.transposed, sizes, slid))
    for size, new in zip(sizes, grown, strict=True):
        require(new >= 1, "would turn a size of {} into {}", size, new)
    if output_shape is None:
        return x.reshaped(batch, channels, *grown)
    shape = sizes_of(output_shape, rank)
    needed, room = batch * channels * product(grown), product(shape)
    require(needed <= room, "unpools {} elements into {}", needed, room)
    return x.reshaped(*shape)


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
    blocks = product(map(windows.fitting, image, _windows(block, strides, dilations, pads)))
    same(columns, blocks, "has {} columns for {} blocks")
    independent([batch])
    return x.reshaped(batch, divide_exactly(rows, product(block)), *image)


def sizes_of(sizes: Tensor, count: int) -> Shape:
    """The elements of an input that must hold this many sizes."""
    if sizes.dims is not None:
        same(sizes.size, count, "is given {} sizes, and needs {}")
    return sizes.viewed((count,)).sizes(0)
