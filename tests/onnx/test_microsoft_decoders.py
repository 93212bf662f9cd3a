"""GroupQueryAttention, with the total length computed from a mask as the LLM builders do."""

import numpy as np
import pytest
from onnx import TensorProto, helper

from support.onnx_models import build, check, fed, grid


def decoder(*, packed=False, past=True, rotations=0, bias=False, outputs=3, **attributes):
    def last_indices(shape, sizes):
        return np.full(shape, sizes["t"] - 1)

    inputs = {
        "mask": fed("b", "t"),
        "last": fed("b", dtype="int32", data=last_indices),
        "one": np.int64(1),
        "query": fed("b", "s", 128 if packed else 64),
    }
    if not packed:
        inputs |= dict.fromkeys(("key", "value"), fed("b", "s", 32))
    if past:
        inputs |= dict.fromkeys(("past_key", "past_value"), fed("b", 2, "p", 16))
    if rotations:
        inputs |= dict.fromkeys(("cos", "sin"), np.ones((rotations, 8), np.float32))
    if bias:
        inputs["bias"] = fed("c", "h", "s", "t")
    order = [
        "query",
        "key",
        "value",
        "past_key",
        "past_value",
        "last",
        "total",
        "cos",
        "sin",
        "positions",
        "bias",
    ]
    results = ["output", "present_key", "present_value", "scores"][:outputs]
    nodes = [
        helper.make_node("Shape", ["mask"], ["shape"]),
        helper.make_node("Gather", ["shape", "one"], ["length"]),
        helper.make_node("Cast", ["length"], ["total"], to=TensorProto.INT32),
        helper.make_node(
            "GroupQueryAttention",
            [name if name in inputs or name == "total" else "" for name in order],
            results,
            domain="com.microsoft",
            num_heads=4,
            kv_num_heads=2,
            do_rotary=int(rotations > 0),
            **attributes,
        ),
    ]
    return build(nodes, inputs, results, domains={"com.microsoft": 1})


STEPS = grid(b=[1, 2], s=[1, 2, 3], p=[0, 2, 8], t=[1, 2, 3, 5])


@pytest.mark.parametrize(
    "options", [{}, {"packed": True}, {"rotations": 4}, {"qk_output": 1, "outputs": 4}], ids=str
)
def test_growing_and_static_caches(options):
    check(decoder(**options), STEPS)


def test_a_static_cache_keeps_its_length():
    present = decoder().infer(dims={"b": 1, "s": 1, "p": 8, "t": 3}).outputs["present_key"]
    assert str(present) == "float32[1, 2, 8, 16]"


def test_a_first_call_without_a_cache():
    check(decoder(past=False), grid(b=[1, 2], s=[1, 3], t=[1, 3]))


def test_an_attention_bias():
    check(decoder(bias=True), grid(b=[2], s=[1], p=[2], t=[3], c=[1, 2, 3], h=[1, 2, 4]))


def test_a_sliding_window_keeps_the_capacity():
    built = decoder(sliding_window_cache=1, local_window_size=4)
    check(built, grid(b=[1], s=[1], p=[4], t=[2, 4, 9]))


def test_a_layer_that_only_reads_the_cache_of_another():
    built = decoder()
    for value in built.model.graph.input:
        if value.name in ("key", "value"):
            value.type.tensor_type.shape.dim[1].dim_value = 0
            built.inputs[value.name] = fed("b", 0, 32)
    check(built, grid(b=[1, 2], s=[1], p=[3, 8], t=[3, 9]))
