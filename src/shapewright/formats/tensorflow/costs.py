"""The multiply-accumulates of TensorFlow's operators. A bias or a scale adds none."""

from __future__ import annotations

import re
from collections.abc import Callable

from shapewright.algebra import Size, product
from shapewright.analysis.node_context import NodeContext
from shapewright.analysis.work import contraction
from shapewright.engine.frame import Frame
from shapewright.graph.nodes import Node
from shapewright.graph.tensor import Tensor

_FLOW = ("Enter", "Exit", "Switch", "Merge", "NextIteration")
ALIASES = (
    *_FLOW,
    *(f"Ref{op}" for op in _FLOW),
    "_SwitchN",
    "Placeholder",
    "PlaceholderV2",
    "output",
)
READERS = ("Identity", "ReadVariableOp")
PRODUCTS = re.compile(
    r"Mat[Mm]ul|Conv(?!ert)|Dot|Einsum|LSTM|GRU|CudnnRNN(?!Canonical|Params)|XlaCallModule"
)

_VARIABLES = ("Variable", "VariableV2", "VarHandleOp")


def stored(node: Node, frame: Frame) -> Tensor | None:
    attributes = node.call.attributes
    if node.op in _VARIABLES:
        dims = attributes.get("shape")
        return Tensor(attributes.get("dtype"), None if dims is None or None in dims else dims)
    return frame[node.outputs[0]] if node.op == "Const" and node.outputs else None


def _matmul(context: NodeContext) -> Size:
    is_turned = context.attribute("transpose_a") or context.attribute("adj_x")
    return context.outputs[0].size * context.input(0).shape[-2 if is_turned else -1]


def _conv(image: int | None, kernel: int | None, skipped: int = 1) -> Callable[[NodeContext], Size]:
    """Each element of the convolved image takes the kernel without its last `skipped` axes.

    Both are inputs, by their positions, or else the output.
    """

    def count(context: NodeContext) -> Size:
        y, weights = (
            context.outputs[0] if at is None else context.input(at) for at in (image, kernel)
        )
        return y.size * product(weights.shape[:-skipped])

    return count


def _cell(first: int, *weights: int) -> Callable[[NodeContext], Size]:
    def count(context: NodeContext) -> Size:
        return product(context.input(first).shape[:-1]) * sum(
            context.input(at).size for at in weights
        )

    return count


COUNTERS: dict[str, Callable[[NodeContext], Size]] = {
    **dict.fromkeys(("MatMul", "SparseMatMul", "_FusedMatMul", "QuantizedMatMul"), _matmul),
    **dict.fromkeys(("BatchMatMul", "BatchMatMulV2", "BatchMatMulV3"), _matmul),
    **dict.fromkeys(
        ("Conv", "Conv2D", "Conv3D", "_FusedConv2D", "QuantizedConv2D"), _conv(None, 1)
    ),
    **dict.fromkeys(("DepthwiseConv2dNative", "_FusedDepthwiseConv2dNative"), _conv(None, 1, 2)),
    **{f"Conv{n}DBackpropInput{v}": _conv(2, 1) for n in (2, 3) for v in ("", "V2")},
    **{f"Conv{n}DBackpropFilter{v}": _conv(2, None) for n in (2, 3) for v in ("", "V2")},
    **dict.fromkeys(("BlockLSTM", "BlockLSTMV2"), _cell(1, 4)),
    "DepthwiseConv2dNativeBackpropInput": _conv(2, 1, 2),
    "DepthwiseConv2dNativeBackpropFilter": _conv(2, None, 2),
    "FusedPadConv2D": _conv(None, 2),
    "FusedResizeAndPadConv2D": _conv(None, 3),
    "LSTMBlockCell": _cell(0, 3),
    "GRUBlockCell": _cell(0, 2, 3),
    "Einsum": contraction,
}
