"""Operators that onnxruntime puts in ONNX's own domain: copies, old experiments, plug-ins."""

from __future__ import annotations

from shapewright.formats.onnx.ops import op
from shapewright.formats.onnx.ops.indexing import slice_
from shapewright.formats.onnx.ops.math import function_of_each, identity
from shapewright.formats.onnx.ops.microsoft.common import Omissible
from shapewright.graph.axes import independent
from shapewright.graph.scope import require, same
from shapewright.graph.tensor import Tensor

op("Affine", "ParametricSoftplus", "Scale", "ScaledTanh")(function_of_each)
op("DynamicSlice")(slice_)
op("MemcpyFromHost", "MemcpyToHost")(identity)


@op("ImageScaler")
def image_scaler(x: Tensor, *, bias: tuple[float, ...] = ()) -> Tensor:
    batch, channels, height, width = x.unpack(4)
    if bias:
        same(channels, len(bias), "has {} channels and biases for {}")
    independent([batch, height, width])
    return x.reshaped(batch, channels, height, width)


@op("Crop")
def crop(x: Tensor, *, border: tuple[int, ...], scale: tuple[int, ...] = ()) -> Tensor:
    require(len(border) == 4, "has {} borders, and needs 4", len(border))
    require(len(scale) in (0, 2), "has {} sizes in its scale, and needs 2", len(scale))
    batch, channels, height, width = x.unpack(4)
    left, top, right, bottom = border
    inside = height - top - bottom, width - left - right
    for size, kept in zip((height, width), inside, strict=True):
        require(kept >= 0, "crops an axis of {} to {}", size, kept)
    for size, start, kept in zip((height, width), (top, left), scale, strict=False):
        require(start + kept <= size, "reads up to {} on an axis of {}", start + kept, size)
    independent([batch, channels])
    return x.reshaped(batch, channels, *(scale or inside))


@op("GRUUnit")
def gru_unit(hidden: Tensor, *_others: Omissible) -> Tensor:
    return hidden.alike()


@op("EfficientNMS_TRT")
def efficient_nms(boxes: Tensor, *_others: Omissible, max_output_boxes: int) -> list[Tensor]:
    found = boxes.reshaped(boxes.shape[boxes.axis(0)], max_output_boxes)
    counts = Tensor("int32", (found.shape[0], 1))
    return [counts, boxes.reshaped(*found.shape, 4), found, found.retyped("int32")]


@op("MultilevelCropAndResize_TRT", "PyramidROIAlign_TRT")
def pyramid_roi_align(
    boxes: Tensor, features: Tensor, *_levels: Omissible, pooled_size: int
) -> Tensor:
    batch, count, _ = boxes.unpack(3)
    return features.reshaped(batch, count, features.unpack(4)[1], pooled_size, pooled_size)


@op("DisentangledAttention_TRT")
def disentangled_attention(scores: Tensor, *_others: Omissible) -> Tensor:
    return scores.alike()
