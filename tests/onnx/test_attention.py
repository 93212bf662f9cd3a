import numpy as np
import pytest

from support.onnx_models import check, fed, grid, single


def test_attention_appends_to_a_past_that_may_be_empty():
    query, key, value = fed("n", 4, "t", 8), fed("n", 2, "t", 8), fed("n", 2, "t", 6)
    past = fed("n", 2, "past", 8), fed("n", 2, "past", 6)
    built = single("Attention", query, key, value, fed("t", "m"), *past, outputs=4, opset=23)
    assert check(built, grid(n=[1, 2], t=[1, 3], past=[0, 2], m=[1, 3, 5])).ran == 8


def test_attention_with_packed_heads():
    inputs = fed("n", "t", "q"), fed("b", "s", 8), fed("b", "v", 12)
    built = single("Attention", *inputs, q_num_heads=4, kv_num_heads=2, outputs=3, opset=23)
    assert check(built, grid(n=[1, 2], b=[1, 2], t=[3], q=[8, 16, 17], s=[2, 5], v=[5])).ran == 2


def test_query_heads_share_key_heads_evenly():
    cache = fed(1, "g", 5, 4)
    built = single("Attention", fed(1, "h", 3, 4), cache, cache, opset=24)
    assert check(built, grid(h=[1, 4, 6], g=[1, 2, 4])).ran == 6


def test_a_mask_may_be_short_since_opset_24():
    cache = fed(1, 2, 5, 4)
    built = single("Attention", fed(1, 2, 3, 4), cache, cache, fed(3, "m"), opset=24)
    assert [str(found.condition) for found in built.infer().requires] == ["m <= 5"]


def test_rotary_embedding_is_limited_by_its_cache():
    cache = np.zeros((4, 2), np.float32)
    positions = fed("b", "p", dtype="int64")
    built = single("RotaryEmbedding", fed("n", 2, "t", "h"), cache, cache, positions, opset=23)
    check(built, grid(n=[1, 2], b=[1, 2], t=[1, 4, 5], p=[1, 4, 5], h=[4, 6]))


def test_rotary_embedding_with_an_angle_for_each_token():
    cache = fed("n", "s", 2)
    options = {"num_heads": 2, "rotary_embedding_dim": 4, "opset": 23}
    built = single("RotaryEmbedding", fed("n", "t", "h"), cache, cache, **options)
    check(built, grid(n=[1, 2], t=[1, 3], s=[1, 3], h=[4, 8, 12, 13]))


def test_linear_attention():
    inputs = fed("n", "t", 8), fed("n", "t", 4), fed("n", "t", 6), fed("b", 2, 2, 3)
    options = {"q_num_heads": 4, "kv_num_heads": 2, "update_rule": "linear"}
    built = single("LinearAttention", *inputs, outputs=2, opset=27, **options)
    assert check(built, grid(n=[1, 2], b=[1, 2], t=[1, 3])).ran == 4


def test_linear_attention_with_more_value_heads():
    inputs = fed("n", "t", 8), fed("n", "t", 8), fed("n", "t", 30)
    options = {"q_num_heads": 2, "kv_num_heads": 2, "v_num_heads": 6, "update_rule": "linear"}
    assert single("LinearAttention", *inputs, outputs=3, opset=29, **options).shapes() == [
        "float32[n, t, 30]",
        "float32[n, 6, 4, 5]",
        "float32[n, t, 6, 4, 5]",
    ]


def test_flex_attention():
    inputs = fed("n", 4, "t", 8), fed("n", 2, "s", 8), fed("n", 2, "s", 6)
    built = single("FlexAttention", *inputs, domain="ai.onnx.preview")
    assert built.shapes() == ["float32[n, 4, t, 6]"]


@pytest.mark.parametrize("op", ["GeGLU", "SwiGLU"])
def test_gated_activations_do_not_broadcast(op):
    built = single(op, fed("n", "h"), fed("n", 1), opset=29)
    assert built.shapes() == ["float32[n, 1]"]
    assert [str(found.condition) for found in built.infer().requires] == ["h == 1"]


@pytest.mark.parametrize(("weights", "transposed"), [((5, 4, 6), 0), ((5, 6, 4), 1)])
def test_grouped_product(weights, transposed):
    inputs = fed("m", 4), fed(*weights), fed("m", "s", dtype="int64")
    built = single("GroupedMatMul", *inputs, transB=transposed, opset=29)
    assert built.shapes() == ["float32[m, s, 6]"]
