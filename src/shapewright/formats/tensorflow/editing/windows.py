"""Describes TensorFlow's convolutions, pools and resizes, in either layout."""

from __future__ import annotations

from typing import Any

from shapewright.analysis.node_context import NodeContext
from shapewright.edits import kinds
from shapewright.edits.kinds import Description
from shapewright.formats.tensorflow.editing.parameters import Describer, every, padding_of, sizes_of
from shapewright.formats.tensorflow.ops.layouts import has_channels_first
from shapewright.graph.scope import UnknowableError

_PLAIN = ("Conv2D", "Conv3D")
_FILTERED: dict[str, Any] = {
    **dict.fromkeys((*_PLAIN, "DepthwiseConv2dNative", "QuantizedConv2D"), "convolution"),
    **dict.fromkeys(("_FusedConv2D", "_FusedDepthwiseConv2dNative"), "convolution"),
    "Dilation2D": "",
}
_POOLS: dict[str, Any] = {
    **dict.fromkeys(("MaxPool", "MaxPoolV2", "MaxPool3D", "MaxPoolWithArgmax"), "max"),
    **dict.fromkeys(("AvgPool", "AvgPool3D"), "mean"),
    **dict.fromkeys(("QuantizedAvgPool", "QuantizedMaxPool"), ""),
    **dict.fromkeys(("ExtractImagePatches", "ExtractVolumePatches"), ""),
}
TRANSPOSED = ("Conv2DBackpropInput", "Conv3DBackpropInputV2", "DepthwiseConv2dNativeBackpropInput")
_RESIZES = ("Area", "Bicubic", "Bilinear", "NearestNeighbor")


def _layout(node: NodeContext, rank: int) -> tuple[int, tuple[int, ...]]:
    """The axis of the channels, and the spatial ones."""
    channels = 1 if has_channels_first(node.attribute("data_format", "")) else rank - 1
    return channels, tuple(axis for axis in range(1, rank) if axis != channels)


def _window(node: NodeContext) -> Description:
    rank, mode = node.input(0).rank, node.attribute("padding")
    channels, axes = _layout(node, rank)
    has_operands = node.op == "MaxPoolV2"

    def spatial(entries: Any) -> Any:
        if len(entries) != rank or (entries[0], entries[channels]) != (1, 1):
            raise UnknowableError  # the window spans the batch or the channels
        return tuple(entries[axis] for axis in axes)

    if node.op in _FILTERED:
        kernel = node.input(1).shape[: rank - 2]
    else:
        listed = node.attribute("ksize") or node.attribute("ksizes")
        kernel = spatial(sizes_of(node, 1) if has_operands else listed)
    pads = node.attribute("explicit_paddings") if mode == "EXPLICIT" else (0, 0) * rank
    kind = kinds.Window(
        {**_FILTERED, **_POOLS}[node.op],
        axes,
        kernel,
        spatial(sizes_of(node, 2) if has_operands else node.attribute("strides")),
        spatial(node.attribute("dilations") or node.attribute("rates") or (1,) * rank),
        None if mode == "SAME" else tuple((pads[2 * at], pads[2 * at + 1]) for at in axes),
        channels,
        (rank - 1, rank - 2, *range(rank - 2)) if node.op in _PLAIN else None,
        bool(node.attribute("include_batch_in_index")),
    )
    data = (0,) if has_operands else every(node)
    return Description(kind, data, data[1:])


def _transposed(node: NodeContext) -> Description:
    strides, given = node.attribute("strides"), sizes_of(node, 0)
    channels, axes = _layout(node, len(strides))
    # The operand may list the spatial sizes alone.
    sizes = dict(zip(axes, given, strict=True) if len(given) == len(axes) else enumerate(given))
    entries = tuple(None if at == channels else sizes.get(at) for at in range(len(strides)))
    return Description(kinds.Resize(entries, strides), (2, 1), (1,))


def _resize(node: NodeContext) -> Description:
    ranges = every(node)[2:]
    return Description(kinds.Resize((None, *sizes_of(node, 1), None)), (0, *ranges), ranges)


def _space_to_batch(node: NodeContext) -> Description:
    has_blocks = node.op.endswith("ND")
    blocks = node.input(1).ints() if has_blocks else (node.attribute("block_size"),) * 2
    padding = padding_of(node, 1 + has_blocks)
    return Description(kinds.SpaceToBatch(blocks, padding, node.op.startswith("Batch")))


DESCRIBERS: dict[str, Describer] = {
    **dict.fromkeys((*_FILTERED, *_POOLS), _window),
    **dict.fromkeys(TRANSPOSED, _transposed),
    **dict.fromkeys((*(f"Resize{name}" for name in _RESIZES), "QuantizedResizeBilinear"), _resize),
    **dict.fromkeys(("SpaceToBatch", "SpaceToBatchND"), _space_to_batch),
    **dict.fromkeys(("BatchToSpace", "BatchToSpaceND"), _space_to_batch),
}
