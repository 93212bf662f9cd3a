"""onnxruntime's own operators that have a CPU kernel, held against that kernel."""

import numpy as np
import pytest
from onnx import TensorProto

from support.onnx_models import check, fed, grid, ints, single


def ms(op, *inputs, **attributes):
    return single(op, *inputs, domain="com.microsoft", **attributes)


def ones(*shape, dtype="float32"):
    return np.ones(shape, dtype)


def i32(*shape, value=1):
    """An int32 input. `value` is a number, or a function of the sizes."""
    pick = value if callable(value) else lambda _: value
    return fed(*shape, dtype="int32", data=lambda dims, sizes: np.full(dims, pick(sizes)))


def u8(*shape):
    return fed(*shape, dtype="uint8")


def near(**sizes):
    """These sizes, and each of them in turn changed."""
    changed = [
        {**sizes, name: other}
        for name, size in sizes.items()
        for other in sorted({1, size + 1, 2 * size} - {size})
    ]
    return [sizes, *changed]


SCALE, ZERO, SIGNED_ZERO = np.float32(1), np.uint8(0), np.int8(0)
Q = (SCALE, ZERO)
X, QKV, BIAS = fed("b", "s", 8), ones(8, 24), ones(24)
HEADS = {"num_heads": 2}
GROUPS = {"num_heads": 4, "kv_num_heads": 2}
WINDOW = {"kernel_shape": [3, 2], "strides": [2, 1], "pads": [1, 0, 1, 0]}
IMAGES = grid(n=[1, 2], h=range(2, 8), w=[3, 4])
BATCHES = grid(b=[1, 2], s=[1, 3])

# fmt: off
CASES = {
    "Gelu": (ms("Gelu", X), BATCHES),
    "QuickGelu": (ms("QuickGelu", X), BATCHES),
    "ScaledSiLU": (ms("ScaledSiLU", X), BATCHES),
    "BiasGelu": (ms("BiasGelu", fed("b", "c"), fed("d")), near(b=2, c=4, d=4)),
    "FastGelu": (ms("FastGelu", fed("b", "c"), fed("d")), near(b=2, c=4, d=4)),
    "GatedAdd": (ms("GatedAdd", X, fed("c", "s", 8), fed("d", "s", 1)), near(b=2, c=2, d=2, s=3)),
    "GatedRMSNorm": (
        ms("GatedRMSNorm", fed("b", "c"), fed("d"), fed("e", "c")), near(b=2, c=8, d=4, e=2)),
    "BranchwiseRMSNorm": (ms("BranchwiseRMSNorm", X), BATCHES),
    "SimplifiedLayerNormalization": (
        single("SimplifiedLayerNormalization", X, fed("c"), outputs=2), near(b=2, s=3, c=8)),
    "SkipLayerNormalization": (
        ms("SkipLayerNormalization", X, fed("c", "t", "d"), fed("g"), ones(8), outputs=4),
        near(b=4, s=3, c=4, t=3, d=8, g=8)),
    "SkipLayerNormalization, one skip for all": (
        ms("SkipLayerNormalization", X, fed("t", 8), ones(8)), near(b=2, s=3, t=3)),
    "SkipLayerNormalization, rank 2": (
        ms("SkipLayerNormalization", fed("s", 8), fed("t", 8), ones(8)), near(s=3, t=3)),
    "SkipSimplifiedLayerNormalization": (
        ms("SkipSimplifiedLayerNormalization", X, fed("c", "s", 8), ones(8), outputs=4),
        grid(b=[1, 2, 3, 4], c=[1, 2, 3, 4], s=[2])),
    "EmbedLayerNormalization": (
        ms("EmbedLayerNormalization", i32("b", "s"), i32("c", "t"), ones(5, 8), fed("p", 8),
           ones(2, 8), ones(8), ones(8), i32("d", "u"), outputs=3),
        near(b=2, s=3, c=2, t=3, d=2, u=3, p=3)),
    "EmbedLayerNormalization with position ids": (
        ms("EmbedLayerNormalization", i32("b", "s"), None, ones(5, 8), ones(2, 8), None, ones(8),
           ones(8), None, i32("c", "t"), outputs=2),
        near(b=2, s=3, c=2, t=3)),
    "QEmbedLayerNormalization": (
        ms("QEmbedLayerNormalization", i32("b", "s"), i32("b", "s"),
           *[ones(4, 8, dtype="uint8")] * 3, *[ones(8, dtype="uint8")] * 2, i32("b", "s"),
           *[SCALE] * 5, *[ZERO] * 5, outputs=2),
        near(b=2, s=3)),
    "Attention": (
        ms("Attention", fed("b", "s", "c"), fed("d", "e"), fed("f"), **HEADS),
        near(b=2, s=3, c=8, d=8, e=24, f=24)),
    "Attention with narrow values": (
        ms("Attention", X, ones(8, 20), ones(20), qkv_hidden_sizes=[8, 8, 4], **HEADS), BATCHES),
    "Attention with mask indices": (
        ms("Attention", X, QKV, BIAS, i32("m"), **HEADS), grid(b=[1, 2], s=[3], m=range(1, 10))),
    "Attention with a past": (
        ms("Attention", X, QKV, BIAS, i32("m", "t"), fed(2, "c", 2, "p", 4), outputs=2, **HEADS),
        [*near(b=2, s=3, m=2, t=5, c=2, p=2), {"b": 1, "s": 2, "m": 1, "t": 2, "c": 1, "p": 0}]),
    "Attention with a mask of rank 3 and a bias": (
        ms("Attention", X, QKV, BIAS, i32("m", "q", "t"), None, fed("c", "h", "r", "u"), **HEADS),
        near(b=2, s=3, m=2, q=3, t=3, c=2, h=2, r=3, u=3)),
    "QAttention": (
        ms("QAttention", u8("b", "s", 8), ones(8, 24, dtype="uint8"), BIAS, SCALE, SCALE,
           i32("m", "t"), ZERO, ZERO, fed(2, "b", 2, "p", 4), outputs=2, **HEADS),
        near(b=2, s=3, m=2, t=5, p=2)),
    "MultiHeadAttention": (
        ms("MultiHeadAttention", X, fed("c", "k", "w"), fed("d", "v", 12), outputs=3, **HEADS),
        near(b=2, s=3, c=2, k=4, w=8, d=2, v=4)),
    "MultiHeadAttention with a past": (
        ms("MultiHeadAttention", X, X, X, None, i32("m", "t"), fed("c", "h", "s", "u"),
           fed("d", 2, "p", 4), fed("b", 2, "q", 4), outputs=3, **HEADS),
        near(b=2, s=3, m=2, t=5, c=2, h=2, u=5, d=2, p=2, q=2)),
    "MultiHeadAttention with mask indices": (
        ms("MultiHeadAttention", X, X, X, None, i32("m"), **HEADS),
        grid(b=[1, 2], s=[3], m=range(1, 10))),
    "MultiHeadAttention across": (
        ms("MultiHeadAttention", X, fed("c", 2, "k", 4), fed("b", 2, "v", 4), **HEADS),
        near(b=2, s=3, c=2, k=5, v=5)),
    "MultiHeadAttention with a past length": (
        ms("MultiHeadAttention", X, X, X, None, None, None, *[fed("b", 2, "p", 4)] * 2,
           np.int32([2]), outputs=3, **HEADS),
        grid(b=[1, 2], s=[1, 2], p=[4, 6])),
    "DecoderMaskedMultiHeadAttention": (
        ms("DecoderMaskedMultiHeadAttention", X, X, X, None, None, *[fed("b", 2, "p", 4)] * 2,
           np.int32([2]), outputs=3, past_present_share_buffer=1, **HEADS),
        grid(b=[1, 2], s=[1, 2], p=[4, 6])),
    "RotaryEmbedding": (
        ms("RotaryEmbedding", X, fed("c", "t", dtype="int64"), fed("m", 2), fed("n", 2)),
        [*near(b=2, s=3, c=2, t=3, m=4, n=4), {"b": 1, "s": 5, "c": 1, "t": 5, "m": 4, "n": 4}]),
    "RotaryEmbedding from an offset": (
        ms("RotaryEmbedding", fed("b", 2, "s", 4), ints(1), ones(4, 2), ones(4, 2)),
        grid(b=[1, 2], s=range(1, 7))),
    "MRotaryEmbedding": (
        ms("MRotaryEmbedding", fed("b", 2, "s", 6), fed(3, "c", "t", dtype="int64"), ones(9, 3),
           ones(9, 3), mrope_section=[1, 1, 1]),
        near(b=2, s=3, c=2, t=3)),
    "LinearAttention": (
        ms("LinearAttention", X, fed("c", "t", 4), fed("b", "s", 6), fed("d", 2, 2, 3),
           q_num_heads=4, kv_num_heads=2, update_rule="linear", outputs=2),
        near(b=2, s=3, c=2, t=3, d=2)),
    "LinearAttention with more heads of values": (
        ms("LinearAttention", X, X, fed("b", "s", 12), q_num_heads=2, kv_num_heads=4,
           update_rule="linear", outputs=2),
        BATCHES),
    "LinearAttentionGate": (ms("LinearAttentionGate", X, ones(8), ones(8), X, outputs=2), BATCHES),
    "GatedDeltaNet": (
        ms("GatedDeltaNet", *[fed("b", "s", 2, 4)] * 2, fed("b", "s", 4, 3), None,
           *[fed("b", "s", 4)] * 2, fed("b", 4, 3, 4), outputs=3),
        BATCHES),
    "GatedDeltaNet, packed": (
        ms("GatedDeltaNet", fed("s", 28), None, None, None, *[fed("s", 4)] * 2, fed(1, 4, 3, 4),
           None, None, np.int32([1]), state_update_capacity=2, outputs=3),
        grid(s=[1, 3])),
    "CausalConvWithState": (
        ms("CausalConvWithState", fed("b", "c", "s"), ones(4, 1, 3), None, fed("d", 4, "p"),
           dilation=2, outputs=2),
        near(b=2, c=4, s=3, d=2, p=4)),
    "CausalConvWithState, channels last": (
        ms("CausalConvWithState", X, ones(8, 1, 3), channels_last=1, outputs=2), BATCHES),
    "VarlenCausalConvWithState": (
        ms("VarlenCausalConvWithState", fed(3, "c"), fed("c", 1, 3), np.int32([0, 1, 3]), None,
           fed(2, "c", 2), outputs=2),
        grid(c=[1, 4])),
    "NGramHashMapping": (
        ms("NGramHashMapping", fed("b", "s", dtype="int64"), ints(1, 3, 5), ints(7, 7, 7, 7),
           max_ngram_size=3, n_head_per_ngram=2, pad_id=0, outputs=2),
        BATCHES),
    "MoE": (
        ms("MoE", X, fed("r", 2), ones(2, 16, 8), None, ones(2, 8, 16)),
        grid(b=[1, 2], s=[1, 3], r=[1, 2, 3, 6])),
    "QMoE": (
        ms("QMoE", X, fed("r", 2), ones(2, 32, 4, dtype="uint8"), ones(2, 32), None,
           ones(2, 8, 8, dtype="uint8"), ones(2, 8), activation_type="swiglu", swiglu_fusion=1),
        grid(b=[1, 2], s=[1, 3], r=[1, 2, 3, 6])),
    "MoEGroupRouter": (ms("MoEGroupRouter", X, ones(8), top_k=2), BATCHES),
    "HyperConnectionPreMix": (ms("HyperConnectionPreMix", X, fed("b", "s")), BATCHES),
    "HyperConnectionPreMix, flat": (
        ms("HyperConnectionPreMix", X, fed("b", "s", 2), num_branches=2), BATCHES),
    "HyperConnectionPostMix": (
        ms("HyperConnectionPostMix", X, fed("b", 8), fed("b", "s")), BATCHES),
    "EngramGate": (
        ms("EngramGate", *[fed("b", "s", 2, 8)] * 2, X, *[ones(2, 8)] * 3, outputs=2), BATCHES),
    "FusedGemm": (
        ms("FusedGemm", fed("m", "k"), ones(5, 4), ones(5), transB=1, activation="Relu"),
        near(m=2, k=4)),
    "FusedMatMul": (
        ms("FusedMatMul", fed("b", "k", "m"), fed("c", "n", "j"), transA=1, transB=1),
        near(b=2, c=2, k=4, j=4, m=3, n=5)),
    "FusedMatMul across the batch": (
        ms("FusedMatMul", fed("m", "b", 7, "k"), fed("n", "c", 7, "j"), transBatchA=1,
           transBatchB=1, transB=1),
        near(b=2, c=2, k=4, j=4, m=3, n=5)),
    "FusedMatMul of a vector": (
        ms("FusedMatMul", fed("k"), fed("j", "n"), transA=1), near(k=4, j=4, n=5)),
    "TransposeMatMul": (ms("TransposeMatMul", X, ones(5, 8), transB=1), BATCHES),
    "QGemm": (
        ms("QGemm", u8("m", "k"), *Q, ones(4, 5, dtype="uint8"), *Q, None, *Q), near(m=2, k=4)),
    "QGemm to float": (
        ms("QGemm", u8("m", "k"), *Q, ones(5, 4, dtype="uint8"), *Q, transB=1), near(m=2, k=4)),
    "MatMulIntegerToFloat": (
        ms("MatMulIntegerToFloat", u8("b", "s", "k"), ones(4, 5, dtype="int8"), SCALE, ones(5)),
        near(b=2, s=3, k=4)),
    "DynamicQuantizeMatMul": (
        ms("DynamicQuantizeMatMul", fed("b", "s", "k"), ones(4, 5, dtype="int8"), SCALE),
        near(b=2, s=3, k=4)),
    "MatMulInteger16": (
        ms("MatMulInteger16", fed("m", "k", dtype="int16"), ones(4, 5, dtype="int16")),
        near(m=2, k=4)),
    "MatMulNBits": (
        ms("MatMulNBits", fed("b", "s", "k"), ones(5, 2, 8, dtype="uint8"), ones(5, 2), K=32, N=5,
           block_size=16),
        near(b=2, s=3, k=32)),
    "MatMulBnb4": (
        ms("MatMulBnb4", fed("b", "k"), ones(80, dtype="uint8"), ones(10), K=32, N=5,
           block_size=16, quant_type=1),
        near(b=2, k=32)),
    "GatherBlockQuantized": (
        ms("GatherBlockQuantized", ones(5, 16, dtype="uint8"), i32("b", "s", value=9), ones(5, 2),
           block_size=16),
        BATCHES),
    "GatherBlockQuantized of bytes": (
        ms("GatherBlockQuantized", ones(5, 16, dtype="uint8"), i32("b", "s"), ones(5, 1), bits=8,
           block_size=16),
        BATCHES),
    "QuantizeLinear": (ms("QuantizeLinear", X, SCALE, np.int16(0)), BATCHES),
    "DequantizeLinear": (
        ms("DequantizeLinear", u8("b", "c"), ones(3), ones(3, dtype="uint8"), axis=1),
        near(b=2, c=3)),
    "QLinearAdd": (
        ms("QLinearAdd", u8("b", 1), *Q, u8("c", "s"), *Q, *Q), near(b=2, c=2, s=3)),
    "QLinearMul": (ms("QLinearMul", u8("b"), *Q, u8("c"), *Q, *Q), near(b=2, c=2)),
    "QLinearSigmoid": (ms("QLinearSigmoid", u8("b", "s"), *Q, *Q), BATCHES),
    "QLinearLeakyRelu": (ms("QLinearLeakyRelu", u8("b", "s"), *Q, *Q), BATCHES),
    "QLinearWhere": (
        ms("QLinearWhere", fed("b", 1, dtype="bool"), u8("s"), *Q, u8("t"), *Q, *Q),
        near(b=2, s=3, t=3)),
    "QLinearConcat": (
        ms("QLinearConcat", *Q, u8("b", "s"), *Q, u8("c", "t"), *Q, axis=1),
        near(b=2, c=2, s=3, t=4)),
    "QLinearConv": (
        ms("QLinearConv", u8("n", "h", "w", 3), *Q, ones(4, 3, 3, 2, dtype="uint8"), *Q, *Q,
           channels_last=1, **WINDOW),
        IMAGES),
    "QLinearAveragePool": (
        ms("QLinearAveragePool", u8("n", 3, "h", "w"), *Q, *Q, ceil_mode=1, **WINDOW), IMAGES),
    "QLinearAveragePool, channels last": (
        ms("QLinearAveragePool", u8("n", "h", "w", 3), *Q, *Q, channels_last=1, **WINDOW), IMAGES),
    "QLinearGlobalAveragePool": (
        ms("QLinearGlobalAveragePool", u8("n", "h", "w", 3), *Q, *Q, channels_last=1), IMAGES),
    "NhwcMaxPool": (ms("NhwcMaxPool", u8("n", "h", "w", 3), **WINDOW), IMAGES),
    "NhwcMaxPool, rounding up": (
        ms("NhwcMaxPool", u8("n", "h", "w", 3), kernel_shape=[2, 2], strides=[3, 2], ceil_mode=1),
        IMAGES),
    "MaxpoolWithMask": (
        ms("MaxpoolWithMask", fed("n", 3, "h", "w"), i32("n", 3, "h", "w"), **WINDOW), IMAGES),
    "FusedConv": (
        ms("FusedConv", fed("n", 3, "h", "w"), ones(4, 3, 3, 2), None, fed("n", 4, 2, 3),
           activation="Relu", **WINDOW),
        IMAGES),
    "ConvTransposeWithDynamicPads": (
        ms("ConvTransposeWithDynamicPads", fed("n", 3, "h", "w"), ones(3, 4, 3, 3),
           ints(1, 0, 1, 1), strides=[2, 2]),
        IMAGES),
    "DynamicQuantizeLSTM": (
        ms("DynamicQuantizeLSTM", fed("s", "b", "c"), ones(1, 8, 12, dtype="int8"),
           ones(1, 3, 12, dtype="int8"), *[None] * 5, *[ones(1), np.int8([0])] * 2, hidden_size=3,
           outputs=3),
        near(b=2, s=3, c=8)),
    "ExpandDims": (ms("ExpandDims", X, np.int32(-2)), BATCHES),
    "GatherND": (ms("GatherND", X, fed(5, 2, dtype="int64")), BATCHES),
    "GridSample": (ms("GridSample", fed("n", 3, 4, 4), fed("n", "h", "w", 2)), IMAGES),
    "Pad": (ms("Pad", fed("b", "s"), ints(1, 2, 3, 4)), BATCHES),
    "Trilu": (ms("Trilu", X), BATCHES),
    "Range": (ms("Range", np.int64(2), np.int64(7)), [{}]),
    "Inverse": (ms("Inverse", fed("b", "s", "s")), BATCHES),
    "CDist": (ms("CDist", fed("m", "k"), fed("n", "j")), near(m=2, n=3, k=4, j=4)),
    "CropAndResize": (
        ms("CropAndResize", fed("b", 3, 4, 4), fed("s", 4), i32("s", value=0), np.int32([2, 5])),
        BATCHES),
    "UnfoldTensor": (
        ms("UnfoldTensor", fed("s", 2), dim=0, size=3, step=2), grid(s=range(1, 9))),
    "MurmurHash3": (ms("MurmurHash3", i32("b", "s")), BATCHES),
    "NGramRepeatBlock": (
        ms("NGramRepeatBlock", fed("b", "s", dtype="int64"), fed("b", 9), ngram_size=2), BATCHES),
    "WordConvEmbedding": (
        ms("WordConvEmbedding", i32("s", 5), ones(4, 1, 2, 3), ones(4), ones(6, 3)),
        grid(s=[1, 3])),
    "Affine": (single("Affine", X, alpha=1.0, beta=0.0, opset=9), BATCHES),
    "ScaledTanh": (single("ScaledTanh", X, alpha=1.0, beta=1.0, opset=9), BATCHES),
    "ImageScaler": (
        single("ImageScaler", fed("n", "c", 2, 2), bias=[1.0] * 3, opset=9), near(n=2, c=3)),
    "Crop": (single("Crop", fed("n", 3, "h", "w"), border=[1, 2, 0, 1], opset=9), IMAGES),
    "Crop to a size": (
        single("Crop", fed("n", 3, "h", "w"), border=[1, 2, 0, 1], scale=[2, 3], opset=9), IMAGES),
    "DynamicSlice": (single("DynamicSlice", X, ints(1), ints(5), ints(1), opset=9), BATCHES),
}

DATA_DEPENDENT = {
    "Unique": ms("Unique", fed("s"), outputs=3),
    "DynamicTimeWarping": ms("DynamicTimeWarping", fed("s", 4)),
    "Tokenizer": ms(
        "Tokenizer", fed("s", dtype="object", data=lambda shape, _: np.full(shape, "a b")),
        mark=0, mincharnum=1, pad_value="",
        separators=[" "]),
}
# fmt: on


@pytest.mark.parametrize("name", CASES)
def test_shapes_and_conditions_match_the_kernel(name):
    check(*CASES[name])


@pytest.mark.parametrize("name", DATA_DEPENDENT)
def test_sizes_that_rest_on_data_are_not_guessed(name):
    check(DATA_DEPENDENT[name], grid(s=[1, 3]), exact=False)


def test_attention_scores_have_the_total_length():
    past = fed("b", 2, "p", 4)
    built = ms("MultiHeadAttention", X, X, X, None, None, None, past, past, outputs=4, **HEADS)
    built.model.graph.output[3].type.tensor_type.elem_type = TensorProto.FLOAT
    check(built, near(b=2, s=3, p=2), exact=False)
    assert built.infer(dims={"b": 1, "s": 3, "p": 2}).outputs["y3"].shape == (1, 2, 3, 5)
