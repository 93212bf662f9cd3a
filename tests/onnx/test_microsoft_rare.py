"""Operators that only accelerators run, against onnxruntime's own shape inference."""

import random

import numpy as np
import onnxruntime as ort
import pytest
from onnx import helper
from onnxruntime.capi._pybind_state import get_all_operator_schema

from shapewright.formats.onnx.ops import find_rule
from support.onnx_models import check, fed, grid, ints, single


def ms(op, *inputs, **attributes):
    return single(op, *inputs, domain="com.microsoft", **attributes)


def i32(*shape):
    return fed(*shape, dtype="int32")


def i64(*shape):
    return fed(*shape, dtype="int64")


def bf16(*shape):
    return fed(*shape, dtype="bfloat16")


NORMS, TURNS = [fed(4)] * 2, [fed(64, 2)] * 2
QSA = {"policy_mode": "qsa", "compress_ratio": 4, "token_budget": 8}
CSA = {"policy_mode": "csa", "compress_ratio": 4, "index_topk": 3}
HEADS = {"num_heads": 2, "kv_num_heads": 1}
SELECTION = [None, None, i32(10, 3), i32(10), i32(2), np.int32([7])]


# fmt: off
def compressing(held, length, *preallocated):
    return ms("SparseAttentionIndexer", fed(2, length, 8), fed(2, length, 8), *NORMS, *TURNS, None,
              fed(2, 3, 4), fed(2, length, 8), fed(4, 8), fed(2, length, 2), i64(2, length),
              *preallocated or [None], fed(2, 2, held, 8), outputs=3, **CSA)


def packed(*more, omitted, **attributes):
    built = ms("PackedSparseAttentionIndexer", fed(9, 8), fed(9, 4), *NORMS, *TURNS, i32(3), i32(2),
              *[None] * 4, fed(2, 6, 4), fed(2, 7, 4), None, i32(2, 2), *more, state_capacity=6,
              outputs=9, **QSA, **attributes)
    for port in reversed(omitted):
        built.model.graph.node[0].output[port] = ""
        del built.model.graph.output[port]
    return built


def rotating(**attributes):
    return ms("RMSNormRotary", bf16(2, 5, 3, 16), fed(attributes.get("input_width", 16)), i64(2, 5),
              *TURNS, rotary_embedding_dim=4, outputs=2, **attributes)


CASES = [
    ms("SparseAttentionIndexer", fed(2, 5, 12), None, *NORMS, *TURNS, None, fed(2, 3, 4),
       outputs=2, **QSA),
    *(compressing(held, length) for held in (0, 3, 4, 7) for length in (1, 2, 9)),
    compressing(5, 9, i32(1)),
    packed(i32(2), omitted=[4, 7], state_update_capacity=3),
    ms("PackedSparseAttentionIndexer", fed(9, 8), fed(9, 8), *NORMS, *TURNS, i32(3), i32(2),
       fed(9, 8), fed(4, 8), fed(9, 2), i64(9), fed(2, 6, 4), *[fed(2, 7, 8)] * 2, i32(2, 2),
       state_capacity=6, outputs=6, **CSA),
    ms("PackedSparseAttentionIndexerMerge", i32(3, 4), i32(3), *[i32(5)] * 3,
       policy_mode="append_range", max_output_entries=6, outputs=3),
    ms("DynamicSparseAttention", fed(2, 5, 16), *[fed(2, 5, 8)] * 2, *[fed(2, 1, 32, 8)] * 2,
       *SELECTION, outputs=4, **HEADS),
    ms("DynamicSparseAttention", fed(2, 5, 32), *[None] * 4, *SELECTION, outputs=3, **HEADS),
    rotating(),
    rotating(input_start=4, input_width=8, flatten_batch=1, output_fp16=1),
    ms("HyperConnectionLowRankMix", fed(2, 5, 12), fed(12), fed(12, 2), fed(2, 12), fed(12, 3),
       fed(2, 5, 4), fed(2, 5, 3), num_branches=3, outputs=3),
    ms("ConvStateReplay", fed(5), fed(6), fed(7), i64(8)),
    ms("GatedDeltaNetStateReplay", fed(5), fed(6), fed(7), i64(11)),
    *(ms("SpeculativePrefixCommit", i64(*batch, 8), i64(*batch, 8), i32(1), i64(*batch, 16),
         i64(*batch, 2), i64(*batch, 16), i64(2), outputs=3) for batch in ((), (3,))),
    ms("Mamba2Verify", bf16(5, 514), bf16(3, 384, 3), fed(3, 2, 128, 64), bf16(384, 4), bf16(384),
       *[fed(2)] * 3, fed(128), i32(1), heads=2, n_groups=1, outputs=5),
]
# fmt: on


def inferred_by_onnxruntime(built, name, dtype):
    """Its optimiser folds Shape, and then drops the node, for which it has no kernel."""
    model = type(built.model)()
    model.CopyFrom(built.model)
    del model.graph.output[:]
    model.graph.node.append(helper.make_node("Shape", [name], ["shape"]))
    model.graph.output.append(helper.make_empty_tensor_value_info("shape"))
    code = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    model.graph.value_info.append(helper.make_tensor_value_info(name, code, None))
    options = ort.SessionOptions()
    options.log_severity_level = 4
    runner = ort.InferenceSession(model.SerializeToString(), options)
    feeds = {
        name: ort.OrtValue.ortvalue_from_shape_and_type(
            x.shape, helper.np_dtype_to_tensor_dtype(np.dtype(x.dtype))
        )
        for name, x in built.inputs.items()
    }
    return tuple(runner.run(None, feeds)[0])


@pytest.mark.parametrize("built", CASES, ids=lambda built: built.model.graph.node[0].op_type)
def test_shapes_and_types_are_those_that_onnxruntime_infers(built):
    for name, y in built.infer().outputs.items():
        assert y.shape == inferred_by_onnxruntime(built, name, y.dtype), name


def test_a_shared_selection_has_rows_that_its_mode_decides():
    merged = i32(1), i32(2, 20), i32(2), i32(2)
    built = packed(None, None, *merged, omitted=[4, 6], max_output_entries=20)
    rows, width = built.infer().outputs["y0"].shape
    assert (isinstance(rows, int), width) == (False, 20)


def test_packed_hashes_agree_with_the_kernel():
    def offsets(shape, sizes):
        return [*range(shape[0] - 1), sizes["t"]]

    built = ms(
        "VarlenNGramHashMapping",
        *(i64("t"), ints(1, 3, 5), ints(7, 7, 7, 7), fed("o", dtype="int32", data=offsets)),
        *(i64("b", 2), None, None, i32("t"), i32("b", 2), i32("b")),
        max_ngram_size=3,
        n_head_per_ngram=2,
        pad_id=0,
        state_update_capacity=2,
        outputs=4,
    )
    tally = check(built, grid(t=[1, 2, 5], o=[1, 2, 3], b=[1, 2]))
    assert min(tally.ran, tally.caught) >= 5


def test_block_floats_keep_their_shape():
    built = ms("QuantizeBFP", fed("n", 8), bfp_type=0, outputs=3)
    back = helper.make_node("DequantizeBFP", ["y0", "y1", "y2"], ["z"], domain="com.microsoft")
    built.model.graph.node.append(back)
    built.model.graph.output.append(helper.make_empty_tensor_value_info("z"))
    assert built.shapes()[1:] == ["int64[2]", "int64[2]", "float32[n, 8]"]


def test_a_compiled_program_is_unknown_and_says_why():
    result = ms("EPContext", fed("n", 8)).infer()
    assert result.outputs["y0"].shape is None
    assert any("compiled program" in str(note) for note in result.notes)


def test_every_operator_has_a_rule():
    schemas = [s for s in get_all_operator_schema() if s.domain == "com.microsoft"]
    assert [s.name for s in schemas if not find_rule(s.domain, s.name, s.since_version)] == []


def malformed(schema, seed):
    """A node with inputs of any rank, or none, and with any numbers in its attributes."""
    pick, numbers = random.Random(seed).choice, [-2, -1, 0, 0, 1, 1, 2, 2, 3, 4, 8]
    usual = pick(range(5))

    def operand():
        shape = [pick([0, 1, 2, 4, 4, "n"]) for _ in range(pick([usual] * 8 + [*range(6)]))]
        listed = ints(*(pick(numbers) for _ in range(pick(range(5)))))
        return pick([fed(*shape)] * 12 + [i32(*shape), listed, np.int32(pick(numbers)), None])

    values = {
        "INT": lambda: pick(numbers),
        "INTS": lambda: [pick(numbers) for _ in range(pick(range(1, 6)))],
        "FLOAT": lambda: float(pick(numbers)),
        "STRING": lambda: pick(["", "qsa", "csa", "forward", "SAME_UPPER"]),
    }
    attributes = {
        name: values[attribute.type.name]()
        for name, attribute in sorted(schema.attributes.items())
        if attribute.type.name in values and (attribute.required or pick([0, 0, 1]))
    }
    count = pick(
        [min(schema.min_input, 20), len(schema.inputs), pick(range(len(schema.inputs) + 1))]
    )
    inputs = [operand() for _ in range(count)]
    return ms(schema.name, *inputs, outputs=pick([1, max(len(schema.outputs), 1)]), **attributes)


def test_a_malformed_node_is_never_our_bug():
    schemas = [s for s in get_all_operator_schema() if s.domain == "com.microsoft"]
    bugs = {
        schema.name: (seed, str(note))
        for schema in schemas
        for seed in range(8)
        for note in malformed(schema, f"{schema.name}{seed}").infer().notes
        if note.kind == "bug"
    }
    assert bugs == {}
