"""The multiply-accumulates of ONNX's operators. A bias or a scale adds none."""

from __future__ import annotations

from collections.abc import Callable

from shapewright.algebra import Size, product
from shapewright.analysis.steps import Step
from shapewright.analysis.work import contraction
from shapewright.engine.frame import Frame
from shapewright.graph.nodes import Node
from shapewright.graph.tensor import Tensor

ALIASES = ()
READERS = ("Identity",)


def stored(node: Node, frame: Frame) -> Tensor | None:
    return frame[node.outputs[0]] if node.op == "Constant" else None


def _matmul(step: Step) -> Size:
    a = step.input(0)
    return step.outputs[0].size * a.shape[-2 if step.attribute("transA") and a.rank > 1 else -1]


def _conv(weights: int) -> Callable[[Step], Size]:
    return lambda step: step.outputs[0].size * product(step.input(weights).shape[1:])


def _conv_transpose(step: Step) -> Size:
    return step.input(0).size * product(step.input(1).shape[1:])


def _recurrent(step: Step) -> Size:
    return product(step.input(0).shape[:2]) * (step.input(1).size + step.input(2).size)


def _einsum(step: Step) -> Size:
    shapes = [step.input(at).shape for at in range(len(step.inputs))]
    return contraction(step.attribute("equation"), shapes, step.outputs[0].shape)


def _length(x: Tensor) -> Size:
    """Of keys: `[batch, length, width]` or `[batch, heads, length, width]`."""
    return x.shape[-2]


def _attention(past: int) -> Callable[[Step], Size]:
    """Every query meets every key, whatever the mask."""

    def count(step: Step) -> Size:
        keys = _length(step.input(1)) + (_length(step.input(past)) if step.has(past) else 0)
        return (step.input(0).size + step.outputs[0].size) * keys

    return count


def _projecting_attention(past: int) -> Callable[[Step], Size]:
    def count(step: Step) -> Size:
        x, weights = step.input(0), step.input(1)
        keys = _length(x) + (_length(step.input(past)) if step.has(past) else 0)
        width: Size = (step.attribute("qkv_hidden_sizes") or [weights.shape[1] // 3])[0]
        rows = product(x.shape[:2])
        return rows * weights.size + (rows * width + step.outputs[0].size) * keys

    return count


def _grouped_attention(step: Step) -> Size:
    return (
        2 * step.outputs[0].size * _length(step.outputs[1] if step.outputs[1:] else step.input(0))
    )


def _multi_head_attention(step: Step) -> Size:
    if step.has(1) and step.input(1).rank < 5:
        return _attention(6)(step)
    return 2 * step.outputs[0].size * step.input(1 if step.has(1) else 0).shape[1]  # packed


_MICROSOFT: dict[str, Callable[[Step], Size]] = {
    **dict.fromkeys(("FusedConv", "NhwcConv", "NhwcFusedConv", "nchwc.Conv"), _conv(1)),
    **dict.fromkeys(("FusedMatMul", "TransposeMatMul", "FusedMatMulActivation"), _matmul),
    **dict.fromkeys(("FusedGemm", "GemmFastGelu", "GemmFloat8", "QGemm"), _matmul),
    **dict.fromkeys(("MatMulIntegerToFloat", "DynamicQuantizeMatMul", "MatMulInteger16"), _matmul),
    **dict.fromkeys(("MatMulNBits", "MatMulBnb4", "MatMulFpQ4"), _matmul),
    "QLinearConv": _conv(3),
    "ConvTransposeWithDynamicPads": _conv_transpose,
    "DynamicQuantizeLSTM": _recurrent,
    "Attention": _projecting_attention(4),
    "QAttention": _projecting_attention(8),
    "MultiHeadAttention": _multi_head_attention,
    "GroupQueryAttention": _grouped_attention,
}
COUNTERS: dict[str, Callable[[Step], Size]] = {
    **dict.fromkeys(("MatMul", "MatMulInteger", "QLinearMatMul", "Gemm"), _matmul),
    **dict.fromkeys(("Conv", "ConvInteger", "DeformConv"), _conv(1)),
    **dict.fromkeys(("RNN", "GRU", "LSTM"), _recurrent),
    "QLinearConv": _conv(3),
    "ConvTranspose": _conv_transpose,
    "Einsum": _einsum,
    "Attention": _attention(4),
    **{f"com.microsoft.{name}": counter for name, counter in _MICROSOFT.items()},
}
