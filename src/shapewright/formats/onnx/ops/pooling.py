"""Pools."""

from __future__ import annotations

from shapewright.algebra import Size, any_of, ceil_div, equal, product
from shapewright.formats.onnx.ops import op
from shapewright.formats.onnx.ops.window_attributes import (
    SAME,
    Ints,
    sizes_of,
    windows_of,
)
from shapewright.graph.axes import independent
from shapewright.graph.scope import (
    current,
    departs,
    require,
    same,
)
from shapewright.graph.tensor import Tensor
from shapewright.rules import windows
from shapewright.rules.windows import Window

_DROPS_LAST_WINDOW = 22  # the opset from which the specification does as onnxruntime
_NEGATIVE_PAD = "needs a negative SAME pad for a size of {}, with a stride of {} and a kernel of {}"
_GENERAL_AVERAGE_POOL = 19  # the opset from which it has a kernel of its own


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
    slid = windows_of(kernel_shape, strides, dilations, pads, auto_pad)
    pooled = _pool(x, slid, auto_pad, ceil_mode)
    independent(pooled.shape[:2])
    return pooled


def _pool(x: Tensor, slid: list[Window], auto_pad: str, ceil_mode: int) -> Tensor:
    require(bool(slid), "has an empty kernel_shape")
    _require_small_pads(slid)
    batch, channels, *sizes = x.unpack(len(slid) + 2)
    _require_filled(batch, channels, *sizes)
    if auto_pad in SAME and _refuses_negative_pads(x, slid):
        for size, window in zip(sizes, slid, strict=True):
            reach = (windows.covering(size, window) - 1) * window.stride + window.kernel
            require(reach >= size, _NEGATIVE_PAD, size, window.stride, window.kernel)
    pool = _pooled_same if auto_pad in SAME else _pooled
    pooled = (pool(size, window, ceil_mode) for size, window in zip(sizes, slid, strict=True))
    return x.reshaped(batch, channels, *pooled)


def _require_small_pads(slid: list[Window]) -> None:
    for window in slid:
        for pad in (window.before, window.after):
            require(pad >= 0, "has a negative pad, {}", pad)
            require(pad < window.kernel, "has a pad of {} for a kernel of {}", pad, window.kernel)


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
    if ceil_mode != 1:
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
    slid = windows_of(kernel_shape, strides, dilations, pads, auto_pad)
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
    slid = windows_of(kernel_shape, strides, (), pads)
    _require_small_pads(slid)
    grown = tuple(map(windows.transposed, sizes, slid))
    for size, new in zip(sizes, grown, strict=True):
        require(new >= 1, "would turn a size of {} into {}", size, new)
    if output_shape is None:
        return x.reshaped(batch, channels, *grown)
    shape = sizes_of(output_shape, rank)
    needed, room = batch * channels * product(grown), product(shape)
    require(needed <= room, "unpools {} elements into {}", needed, room)
    return x.reshaped(*shape)
