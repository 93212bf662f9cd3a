"""The multiply-accumulates of ONNX's operators. A bias or a scale adds none."""

from __future__ import annotations

import re
from collections.abc import Callable

from shapewright.algebra import Size, product
from shapewright.analysis.node_context import NodeContext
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


def _matmul(context: NodeContext) -> Size:
    a = context.input(0)
    return (
        context.outputs[0].size * a.shape[-2 if context.attribute("transA") and a.rank > 1 else -1]
    )


def _conv(weights: int) -> Callable[[NodeContext], Size]:
    return lambda context: context.outputs[0].size * product(context.input(weights).shape[1:])


def _conv_transpose(context: NodeContext) -> Size:
    return context.input(0).size * product(context.input(1).shape[1:])


def _recurrent(context: NodeContext) -> Size:
    return product(context.input(0).shape[:2]) * (context.input(1).size + context.input(2).size)


def _length(x: Tensor) -> Size:
    """Of keys: `[batch, length, width]` or `[batch, heads, length, width]`."""
    return x.shape[-2]


def _attention(past: int) -> Callable[[NodeContext], Size]:
    """Every query meets every key, whatever the mask."""

    def count(context: NodeContext) -> Size:
        keys = _length(context.input(1)) + (
            _length(context.input(past)) if context.has(past) else 0
        )
        return (context.input(0).size + context.outputs[0].size) * keys

    return count


def _projecting_attention(past: int) -> Callable[[NodeContext], Size]:
    def count(context: NodeContext) -> Size:
        x, weights = context.input(0), context.input(1)
        keys = _length(x) + (_length(context.input(past)) if context.has(past) else 0)
        width: Size = (context.attribute("qkv_hidden_sizes") or [weights.shape[1] // 3])[0]
        rows = product(x.shape[:2])
        return rows * weights.size + (rows * width + context.outputs[0].size) * keys

    return count


def _grouped_attention(context: NodeContext) -> Size:
    return (
        2
        * context.outputs[0].size
        * _length(context.outputs[1] if context.outputs[1:] else context.input(0))
    )


def _multi_head_attention(context: NodeContext) -> Size:
    if context.has(1) and context.input(1).rank < 5:
        return _attention(6)(context)
    return (
        2 * context.outputs[0].size * context.input(1 if context.has(1) else 0).shape[1]
    )  # packed


def _experts(context: NodeContext) -> Size:
    """Each token goes through the two or three matrices of `k` experts."""
    x, is_quantized = context.input(0), context.op.endswith("QMoE")
    first, third = context.input(2), 8 if is_quantized else 6
    # Either layout of the first matrix has the hidden size on one side, packed or not.
    bits = context.attribute("fc1_expert_weight_bits") or context.attribute("expert_weight_bits", 4)
    bits = 4 if "fp4" in str(context.attribute("quant_type")) else bits
    weights = product(first.shape[1:]) * 8 // (bits if first.dtype == "uint8" else 8)
    is_fused = not context.has(third) and context.attribute("activation_type") in (
        "swiglu",
        "geglu",
    )
    each = weights + weights // 2 if is_fused else weights * (2 + context.has(third))
    k: int = context.attribute("k", 1)
    return product(x.shape[:-1]) * k * each


_MICROSOFT: dict[str, Callable[[NodeContext], Size]] = {
    **dict.fromkeys(("FusedConv", "NhwcConv", "NhwcFusedConv", "nchwc.Conv"), _conv(1)),
    **dict.fromkeys(("FusedMatMul", "TransposeMatMul", "FusedMatMulActivation"), _matmul),
    **dict.fromkeys(("FusedGemm", "GemmFastGelu", "GemmFloat8", "QGemm"), _matmul),
    **dict.fromkeys(("MatMulIntegerToFloat", "DynamicQuantizeMatMul", "MatMulInteger16"), _matmul),
    **dict.fromkeys(("MatMulNBits", "MatMulBnb4", "MatMulFpQ4", "MatMulPacked"), _matmul),
    **{f"MatMulBlockQuantizedFp{bits}Weight": _matmul for bits in (4, 8)},
    **dict.fromkeys(("MoE", "QMoE"), _experts),
    "MatMulNBitsMlp": lambda step: 2 * _matmul(step),
    "MatMulNBitsQkv": lambda context: (
        sum(y.size for y in context.outputs[:3]) * context.input(0).shape[-1]
    ),
    "QLinearConv": _conv(3),
    "ConvTransposeWithDynamicPads": _conv_transpose,
    "DynamicQuantizeLSTM": _recurrent,
    "Attention": _projecting_attention(4),
    "QAttention": _projecting_attention(8),
    "MultiHeadAttention": _multi_head_attention,
    "GroupQueryAttention": _grouped_attention,
}
COUNTERS: dict[str, Callable[[NodeContext], Size]] = {
    **dict.fromkeys(("MatMul", "MatMulInteger", "QLinearMatMul", "Gemm"), _matmul),
    **dict.fromkeys(("Conv", "ConvInteger", "DeformConv"), _conv(1)),
    **dict.fromkeys(("RNN", "GRU", "LSTM"), _recurrent),
    "QLinearConv": _conv(3),
    "ConvTranspose": _conv_transpose,
    "Einsum": contraction,
    "Attention": _attention(4),
    **{f"com.microsoft.{name}": counter for name, counter in _MICROSOFT.items()},
}
