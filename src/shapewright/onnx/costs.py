"""The multiply-accumulates of ONNX's operators. A bias or a scale adds none."""

from __future__ import annotations

import re
from collections.abc import Callable

from shapewright.algebra import Size, product
from shapewright.analysis.steps import Step
from shapewright.analysis.work import contraction
from shapewright.engine.frame import Frame
from shapewright.graph.nodes import Node
from shapewright.graph.tensor import Tensor

ALIASES = ()
READERS = ("Identity",)
PRODUCTS = re.compile(
    r"Mat[Mm]ul|Gemm(?!a)|Conv(?!ert|State)|Attention(?!Gate|IndexerMerge)|MoE(?!Group)|LSTM|Proj$"
    r"|DeltaNet|Linear(Classifier|Regressor)|SVM"
)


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


def _experts(step: Step) -> Size:
    """Each token goes through the two or three matrices of `k` experts."""
    x, is_quantized = step.input(0), step.op.endswith("QMoE")
    first, third = step.input(2), 8 if is_quantized else 6
    # Either layout of the first matrix has the hidden size on one side, packed or not.
    bits = step.attribute("fc1_expert_weight_bits") or step.attribute("expert_weight_bits", 4)
    bits = 4 if "fp4" in str(step.attribute("quant_type")) else bits
    weights = product(first.shape[1:]) * 8 // (bits if first.dtype == "uint8" else 8)
    is_fused = not step.has(third) and step.attribute("activation_type") in ("swiglu", "geglu")
    each = weights + weights // 2 if is_fused else weights * (2 + step.has(third))
    k: int = step.attribute("k", 1)
    return product(x.shape[:-1]) * k * each


_MICROSOFT: dict[str, Callable[[Step], Size]] = {
    **dict.fromkeys(("FusedConv", "NhwcConv", "NhwcFusedConv", "nchwc.Conv"), _conv(1)),
    **dict.fromkeys(("FusedMatMul", "TransposeMatMul", "FusedMatMulActivation"), _matmul),
    **dict.fromkeys(("FusedGemm", "GemmFastGelu", "GemmFloat8", "QGemm"), _matmul),
    **dict.fromkeys(("MatMulIntegerToFloat", "DynamicQuantizeMatMul", "MatMulInteger16"), _matmul),
    **dict.fromkeys(("MatMulNBits", "MatMulBnb4", "MatMulFpQ4", "MatMulPacked"), _matmul),
    **{f"MatMulBlockQuantizedFp{bits}Weight": _matmul for bits in (4, 8)},
    **dict.fromkeys(("MoE", "QMoE"), _experts),
    "MatMulNBitsMlp": lambda step: 2 * _matmul(step),
    "MatMulNBitsQkv": lambda step: sum(y.size for y in step.outputs[:3]) * step.input(0).shape[-1],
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
