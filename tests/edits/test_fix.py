"""Fixing sizes, pinning inputs, cutting, declarations, and what must survive an edit."""

import numpy as np
import onnx
import pytest

import shapewright
from support.edits import assert_same, dims_of, edited, ops_of, random_feeds, run
from support.onnx_graphs import graph
from support.onnx_models import fed, parse

BY_SIZE = """g (float[n, 4] x) => (y) <int64 one = {1}, int64[1] axes = {0}> {
    s = Shape(x) rows = Gather(s, axes) single = Equal(rows, one)
    y = If<then_branch = a () => (t) { inner = Squeeze(x, axes) t = Neg(inner) },
        else_branch = b () => (e) { inner = ReduceSum<keepdims = 0>(x, axes) e = Abs(inner) }
    >(single) }"""
BY_RATE = """g (float[1, n] x, int64 sr) => (y) <int64 high = {16000}, float[2, 1] w = {1, 2}> {
    c = Equal(sr, high)
    y = If<then_branch = a () => (t) { t = ReduceMax(x) },
        else_branch = b () => (e) { e = MatMul(x, w) }>(c) }"""


def test_fixing_folds_the_arithmetic_and_the_branch():
    result, edit = edited(parse(BY_SIZE), dims={"n": 1}, run=True)
    assert ops_of(result) == ["Squeeze", "Neg"]
    assert dims_of(result.graph.output[0]) == [4]
    assert edit.comparisons[0].difference == 0


def test_names_that_sibling_branches_share_do_not_clash():
    body = BY_SIZE.partition("y = If")[2].removesuffix("}")
    text = (
        BY_SIZE.removesuffix("}")
        .replace("(y)", "(y, z, w)")
        .replace("float[n, 4] x", "float[n, 4] x, bool c")
    )
    built = parse(f"{text} z = If{body} w = If{body.replace('single', 'c')} }}")
    assert ops_of(edited(built, dims={"n": 1}, run=True)[0]).count("If") == 1


def test_a_test_for_an_empty_input_is_not_folded():
    built = parse(BY_SIZE.replace("one = {1}", "one = {0}").replace("Squeeze(x, axes)", "Relu(x)"))
    assert "If" in ops_of(edited(built)[0])
    assert "decided branch" not in [f.kind for f in shapewright.check(built.model).findings]


def test_a_value_removes_its_input_and_its_branch():
    result, _ = edited(parse(BY_RATE), dims={"n": 5}, values={"sr": 16000}, run=True)
    assert ([x.name for x in result.graph.input], ops_of(result)) == (["x"], ["ReduceMax"])
    assert not result.graph.initializer


def test_sizes_that_break_a_branch_which_stays_are_refused():
    with pytest.raises(shapewright.ModelError, match=r"(?s)would not load.*--value sr="):
        edited(parse(BY_RATE), dims={"n": 5})


def test_sizes_that_do_not_run_are_explained():
    built = graph(lambda g, x: g.Reshape(x, [-1, 4]), fed("n"))
    with pytest.raises(shapewright.ModelError, match=r"(?s)n=6 does not run.*that run: 4, 8"):
        edited(built, dims={"n": 6})


def test_a_size_that_onnx_misjudges_does_not_reach_the_optimiser():
    def write(g, x):
        y = g.Resize(x, None, [1.0, 0.7])
        return g.Add(g.Relu(y), g.ConstantOfShape(g.Shape(y)))

    built = graph(write, fed(2, "n"))
    result, _ = edited(built, dims={"n": 10})
    assert run(result, random_feeds(result))[0].shape == (2, 7)
    assert dims_of(result.graph.output[0]) == [2, 7]


def test_a_call_is_inlined_only_if_it_has_something_to_fold():
    built = parse("""g (float[n] x) => (y, z) { y = local.count(x) z = local.minus(x) }
        <domain: "local", opset_import: ["" : 21]>
        count (v) => (w) { s = Shape(v) f = Cast<to = 1>(s) w = Mul(v, f) }
        <domain: "local", opset_import: ["" : 21]>
        minus (v) => (w) { w = Neg(v) }""")
    result, _ = edited(built, dims={"n": 3}, run=True)
    assert (sorted(ops_of(result)), [f.name for f in result.functions]) == (
        ["Mul", "minus"],
        ["minus"],
    )


def test_declarations_become_true():
    built = parse("""g (float[n, ?] x) => (float[1, 3] y) <float[7] twice> {
        twice = Concat<axis = 0>(x, x) y = Transpose(twice) }""")
    result, _ = edited(built)
    assert [dims_of(v) for v in (*result.graph.value_info, *result.graph.output)] == [
        ["2*n", "x_1"],
        ["x_1", "2*n"],
    ]
    assert shapewright.check(result).findings == ()


def test_negative_axes_before_opset_11_still_pass_the_checker():
    def write(g, x):
        column = g.Unsqueeze(x, axes=[-1])
        return g.Reshape(g.Neg(column), [3, 2])

    result, _ = edited(graph(write, fed(2, 3), opset=9))
    assert dims_of(result.graph.output[0]) == [3, 2]


def test_a_flip_that_onnx_takes_for_empty_still_passes_the_checker():
    built = graph(lambda g, x: g.Slice(x, [-1], [2**63 - 1], [0], [-1]), fed("n"))
    result, _ = edited(built, dims={"n": 3})
    assert run(result, {"x0": np.float32([1, 2, 3])})[0].tolist() == [3, 2, 1]


def test_renaming():
    built = graph(lambda g, a, b: g.Concat(a, b, axis=1), fed("unk__3", 2), fed("unk__3", "a b"))
    result, _ = edited(built, inputs={"x0": ["rows", 2]})
    assert [dims_of(x) for x in result.graph.input] == [["rows", 2], ["rows", "a b"]]


CHAIN = graph(
    lambda g, x, k: g.TopK(
        g.Relu(g.Split(g.Neg(x), axis=1, num_outputs=2, outputs=2)[0]), k, outputs=2
    ),
    *(fed("n", 8), fed(1, dtype="int64")),
)


def test_cutting_the_end_off():
    result, _ = edited(CHAIN, outputs="Relu2_0", run=True)
    assert (ops_of(result), [x.name for x in result.graph.input]) == (
        ["Neg", "Split", "Relu"],
        ["x0"],
    )
    assert dims_of(result.graph.output[0]) == ["n", 4]


def test_cutting_both_ends_off():
    result, _ = edited(CHAIN, starts="Split1_0", outputs=["Relu2_0", "Split1_1"], dims={"n": 3})
    assert [(x.name, dims_of(x)) for x in result.graph.input] == [
        ("x0", [3, 8]),
        ("Split1_0", [3, 4]),
    ]
    feeds = random_feeds(result)
    assert_same(run(result, feeds), [np.maximum(feeds["Split1_0"], 0), -feeds["x0"][:, 4:]])
    with pytest.raises(shapewright.ReadError, match="Did you mean Split1_0"):
        edited(CHAIN, starts="Split1_")


def test_a_new_input_can_be_changed_at_once():
    built = graph(lambda g, x: g.Reshape(g.Neg(x), [1, -1]), fed(1, 2, 3))
    result, _ = edited(built, starts="Neg0_0", inputs={"Neg0_0": ["batch", 2, 3]}, run=True)
    assert dims_of(result.graph.output[0]) == ["batch", 6]


def test_all_else_survives(tmp_path):
    table = np.arange(6000, dtype="float32").reshape(6, 1000)
    model = graph(lambda g, x: g.MatMul(g.Reshape(x, [1, 6]), table), fed(1, 2, 3)).model
    model.doc_string, model.graph.node[0].doc_string = "about it", "about the node"
    model.metadata_props.add(key="labels", value="a,b")
    model.graph.input[0].type.tensor_type.shape.dim[0].denotation = "DATA_BATCH"
    model.graph.node[0].MergeFromString(unknown := b"\xc2\xa9\x07\x04kept")
    (source := tmp_path / "in").mkdir()
    onnx.save(model, source / "model.onnx", save_as_external_data=True, location="weights.bin")
    for target in (tmp_path / "out.onnx", source / "model.onnx"):
        shapewright.set_shapes(source / "model.onnx", target, batch=True, run=True)
        assert unknown in target.read_bytes()
        result = onnx.load(target)
        assert (result.doc_string, result.metadata_props[0].value) == ("about it", "a,b")
        assert {n.name: n.doc_string for n in result.graph.node}["Reshape0"] == "about the node"
        assert result.graph.input[0].type.tensor_type.shape.dim[0].denotation == "DATA_BATCH"
        assert_same(run(result, {"x0": np.ones((2, 2, 3), "f")}), [np.ones((2, 6), "f") @ table])


def test_ir_version_3_lists_new_weights_as_inputs():
    model = graph(lambda g, x: g.Reshape(x, [1, 6]), fed(1, 2, 3), opset=8).model
    model.ir_version = 3
    model.graph.input.append(onnx.helper.make_tensor_value_info("x1", 7, [2]))
    result, _ = edited(model, batch=True, run=True)
    assert [x.name for x in result.graph.input[1:]] == [w.name for w in result.graph.initializer]


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_a_random_length_is_found_out_although_it_repeats(seed):
    model = parse(f"""g (float[n] x) => (y) {{ noise = RandomUniformLike<seed = {seed}.0>(x)
        half = Constant<value_float = 0.5>()  keeps = Greater(noise, half)
        y = Compress(x, keeps) }}""")
    edit = shapewright.set_shapes(model.model, dims={"n": 1}, run=True)
    assert edit.comparisons[0].random == ("y",)
