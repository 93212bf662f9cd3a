"""Describes ONNX's convolutions, pools and resizes."""

from __future__ import annotations

from typing import Any

from shapewright.algebra import Size
from shapewright.analysis.node_context import NodeContext
from shapewright.edits import kinds
from shapewright.edits.kinds import Description
from shapewright.formats.onnx.editing.parameters import every, sizes_of
from shapewright.graph.scope import UnknowableError

_FILTERS = {"Conv": 1, "ConvInteger": 1, "DeformConv": 1, "QLinearConv": 3}
_FILTERS["com.microsoft.FusedConv"] = 1
_POOLS: dict[str, Any] = {"MaxPool": "max", "AveragePool": "mean", "LpPool": ""}
_POOLS["com.microsoft.QLinearAveragePool"] = ""


def _window(node: NodeContext) -> Description:
    rank, at = node.input(0).rank, _FILTERS.get(node.op)
    count, mode = rank - 2, node.attribute("auto_pad", "NOTSET")
    if mode == "SAME_LOWER" or node.attribute("channels_last"):
        return Description(kinds.Opaque(), every(node), every(node)[1:])
    pads = (node.attribute("pads") if mode == "NOTSET" else None) or (0,) * 2 * count
    kind = kinds.Window(
        "convolution" if at else _POOLS[node.op],
        tuple(range(2, rank)),
        node.input(at).shape[2:] if at else node.attribute("kernel_shape"),
        node.attribute("strides") or (1,) * count,
        node.attribute("dilations") or (1,) * count,
        None if mode == "SAME_UPPER" else tuple(zip(pads[:count], pads[count:], strict=True)),
        filter_axes=tuple(range(rank)) if node.op == "Conv" else None,
        has_indices=any(node.node.outputs[1:]),
    )
    data = sorted(every(node), key=lambda n: (n != 0, n != at))
    return Description(kind, tuple(data), every(node)[1:])


def _transposed(node: NodeContext) -> Description:
    rank, given = node.input(0).rank, node.attribute("output_shape")
    if not given:
        return Description(kinds.Opaque(), every(node), (1, 2))
    strides = (1, 1, *(node.attribute("strides") or [1] * (rank - 2)))
    return Description(kinds.Resize((None, None, *given[2 - rank :]), strides), every(node), (1, 2))


def _unpool(node: NodeContext) -> Description:
    rank, given = node.input(0).rank, sizes_of(node, 2)
    strides = (1, 1, *(node.attribute("strides") or [1] * (rank - 2)))
    if not given:
        return Description(kinds.Resize((None,) * rank, strides, has_indices=True), (0, 1))
    return Description(kinds.Resize(given, strides, has_indices=True), (0, 1))


def _resize(node: NodeContext) -> Description:
    rank = node.input(0).rank
    axes = [axis % rank for axis in node.attribute("axes", range(rank))]
    is_plain = node.attribute("keep_aspect_ratio_policy", "stretch") == "stretch"
    if not is_plain or node.attribute("coordinate_transformation_mode") == "tf_crop_and_resize":
        raise UnknowableError
    if given := sizes_of(node, 3):
        sizes: dict[int, Size] = dict(zip(axes, given, strict=True))
        return Description(kinds.Resize(tuple(map(sizes.get, range(rank)))))
    scales = node.attribute("scales") or node.input(1 if node.attribute("opset") < 11 else 2).values
    if not scales or not all(isinstance(scale, float) for scale in scales):
        return Description(kinds.Opaque(), (0,))
    factors = dict(zip(axes, scales, strict=True))
    return Description(kinds.Scale(tuple(factors.get(axis, 1.0) for axis in range(rank))))


DESCRIBERS = {
    **dict.fromkeys((*_FILTERS, *_POOLS), _window),
    **dict.fromkeys(("Resize", "Upsample"), _resize),
    "ConvTranspose": _transposed,
    "MaxUnpool": _unpool,
}
