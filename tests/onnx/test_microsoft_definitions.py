"""Operators that no CPU kernel runs, held against their written definitions."""

import numpy as np
import pytest

from support.onnx_models import fed, single


def ms(op, *inputs, **attributes):
    return single(op, *inputs, domain="com.microsoft", **attributes)


def i32(*shape):
    return fed(*shape, dtype="int32")


X, TOKENS, IMAGE = fed("b", "s", 8), fed("t", 8), fed("n", "h", "w", 4)
ANY, QKV, BIAS, ONE = fed(1), fed(8, 24), fed(24), np.int32([1])
BUFFER, CACHE, PAGES = fed(2, "b", 2, "p", 4), fed("b", 2, "p", 4), fed("p", 16, 1, 4)
FLAGS = [np.array(flag) for flag in (False, True, True, False)]

# fmt: off
CASES = [
    (ms("BiasAdd", X, fed(8), X), "b, s, 8"),
    (ms("BiasSplitGelu", X, fed(8)), "b, s, 4"),
    (ms("SwiGLU", X), "b, s, 4"),
    (ms("SwiGLU", X, X), "b, s, 8"),
    (ms("GroupNorm", IMAGE, fed(4), fed(4), groups=2, activation=0), "n, h, w, 4"),
    (ms("SkipGroupNorm", IMAGE, fed(4), fed(4), fed("n", 4), groups=2, activation=0, outputs=2),
     "n, h, w, 4; n, h, w, 4"),
    (ms("NhwcConv", IMAGE, fed(6, 3, 1, 4)), "n, h - 2, w, 6"),
    (ms("NhwcFusedConv", IMAGE, fed(6, 4, 3, 1)), "n, h - 2, w, 6"),
    (ms("GemmFastGelu", X, fed(8, 5)), "b, s, 5"),
    (ms("GemmFloat8", TOKENS, fed(5, 8), transB=1), "t, 5"),
    (ms("MatMulNBitsQkv", X, None, fed(8), K=8, Nq=6, Nkv=2, outputs=3),
     "b, s, 6; b, s, 2; b, s, 2"),
    (ms("RouterGateUpProj", X, fed(8, 10), router_size=4, outputs=2), "b, s, 4; b, s, 3"),
    (ms("DecoderMaskedSelfAttention", fed("b", 1, 8), QKV, BIAS, None, BUFFER, None, ONE,
        num_heads=2, past_present_share_buffer=1, outputs=2),
     "b, 1, 8; 2, b, 2, p, 4"),
    (ms("MultiHeadAttention", fed("b", "s", 2, 3, 4), num_heads=2), "b, s, 8"),
    (ms("MultiHeadAttention", X, fed("b", "k", 2, 2, 4), num_heads=2), "b, s, 8"),
    (ms("DecoderAttention", *[fed(1, "b", 8)] * 2, ANY, ANY, ANY, None, CACHE, CACHE, *FLAGS,
        num_heads=2, outputs=2),
     "1, b, 8; b, 2, p + 1, 4"),
    (ms("LongformerAttention", X, QKV, BIAS, fed("b", "s"), num_heads=2, window=4), "b, s, 8"),
    (ms("SparseAttention", fed("b", "s", 32), None, None, CACHE, CACHE, num_heads=4,
        kv_num_heads=2, outputs=2),
     "b, s, 16; b, 2, p, 4"),
    (ms("PagedAttention", fed("t", 16), None, None, PAGES, PAGES, num_heads=2, kv_num_heads=1,
        outputs=2),
     "t, 8; p, 16, 1, 4"),
    (ms("PackedAttention", TOKENS, fed(8, 20), qkv_hidden_sizes=[8, 8, 4], num_heads=2), "t, 4"),
    (ms("PackedMultiHeadAttention", fed("t", 2, 3, 4), num_heads=2), "t, 8"),
    (ms("RestorePadding", TOKENS, i32("b", "s")), "b, s, 8"),
    (ms("RelativePositionBias", fed(32, 2), np.int64(3), np.int64(5)), "1, 2, 3, 5"),
    (ms("GatedRelativePositionBias", X, *[ANY] * 5, num_heads=2), "b, 2, s, s"),
    (ms("GreedySearch", i32("b", "s"), np.int32([20])), "b, 20"),
    (ms("BeamSearch", i32("b", "s"), np.int32([20]), ONE, np.int32([4]), np.int32([2]), outputs=2),
     "b, 2, 20; b, 2"),
    (single("EfficientNMS_TRT", fed("b", 9, 4), fed("b", 9, 3), max_output_boxes=5, outputs=4),
     "b, 1; b, 5, 4; b, 5; b, 5"),
    (single("MemcpyToHost", X), "b, s, 8"),
]
# fmt: on


@pytest.mark.parametrize(
    ("built", "expected"), CASES, ids=[built.model.graph.node[0].op_type for built, _ in CASES]
)
def test_shapes_follow_the_definition(built, expected):
    shapes = [", ".join(map(str, output.shape)) for output in built.infer().outputs.values()]
    assert "; ".join(shapes) == expected


def test_removing_padding_leaves_an_unknown_number_of_tokens():
    result = ms("RemovePadding", X, i32("b"), outputs=4).infer(dims={"b": 2, "s": 3})
    tokens, *indices = (output.shape for output in result.outputs.values())
    assert not isinstance(tokens[0], int)
    assert indices == [(2, 3), (3,), (1,)]
