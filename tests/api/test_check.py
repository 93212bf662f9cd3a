import sys

import numpy as np
import pytest
import tensorflow.compat.v1 as tf

import shapewright
from support import tf_graphs
from support.onnx_graphs import graph
from support.onnx_models import check, fed, grid, parse, single


def halved_and_doubled(g, x, times=3):
    if not times:
        return x
    small = g.MaxPool(x, kernel_shape=[2], strides=[2])
    return g.Concat(x, g.Resize(halved_and_doubled(g, small, times - 1), None, [1.0, 1, 2]), axis=1)


UNET = graph(halved_and_doubled, fed(1, 1, "w"))
TABLE = graph(lambda g, x: g.Gather(np.zeros(512), g.Range(0, g.dim(x), 1)), fed("length"))
MASKED = graph(
    lambda g, past, new, mask: g.Where(g.Cast(mask, to=9), g.Concat(past, new, axis=0), 0.0),
    *(fed("past"), fed("length"), fed("mask_length")),
)


def accepts(built):
    return [str(requirement.condition) for requirement in built.infer().requires]


def test_conditions_are_few_and_plain():
    assert accepts(UNET) == ["w % 8 == 0"]
    assert accepts(TABLE) == ["length <= 512"]
    assert accepts(single("Conv", fed(1, 1, "n"), np.zeros((1, 1, 400), "f"))) == ["n >= 400"]
    check(UNET, grid(w=range(1, 34)))


def test_bands_come_with_their_first_sizes():
    def write(g, x):
        fine, coarse = (g.MaxPool(x, kernel_shape=[1], strides=[stride]) for stride in (4, 8))
        return g.Concat(fine, g.Resize(coarse, None, [1.0, 1, 2]), axis=1)

    built = graph(write, fed(1, 1, "w"))
    [requirement] = built.infer().requires
    assert requirement.first_sizes[:6] == (5, 6, 7, 8, 13, 14)
    check(built, grid(w=range(1, 26)))


def test_a_failure_names_the_node_the_shapes_and_the_nearest_sizes():
    result = shapewright.check(UNET.model, dims={"w": 20})
    failure = result.failure
    assert (result.ok, result.status, failure.op) == (False, "fails", "Concat")
    assert [operand.tensor.shape for operand in failure.operands] == [(1, 1, 5), (1, 1, 4)]
    assert failure.nearest == {"w": [16, 24]}
    assert shapewright.check(UNET.model, inputs={"x0": [1, 1, 20]}).failure == failure


def test_sizes_that_run_give_the_outputs():
    result = shapewright.check(UNET.model, dims={"w": 16})
    assert (result.ok, result.status) == (True, "runs")
    assert [y.shape for y in result.outputs.values()] == [(1, 4, 16)]


def test_a_size_against_a_fixed_dim_fails():
    failure = shapewright.check(UNET.model, inputs={"x0": [2, 1, 16]}).failure
    assert failure.message == "axis 0 of x0 is fixed at 1, not 2"


def test_a_condition_on_several_sizes():
    sizes = {"past": 3, "length": 2}
    assert shapewright.check(MASKED.model, dims={**sizes, "mask_length": 5}).ok
    failure = shapewright.check(MASKED.model, dims={**sizes, "mask_length": 7}).failure
    assert failure.nearest["mask_length"] == [5]


@pytest.mark.parametrize(
    ("ends", "sizes"), [((10, 40), [16, 24, 32, 40]), ((9, 15), []), (range(8, 17), [8, 16])]
)
def test_ranges(ends, sizes):
    result = shapewright.check(UNET.model, dims={"w": ends})
    assert (result.sizes, result.ok) == ({"w": sizes}, bool(sizes))


@pytest.mark.parametrize("ends", [(9, 3), (-1, 3), (1, 2, 3), (1, 10**9)])
def test_bad_ranges(ends):
    with pytest.raises(shapewright.ReadError, match="range of w"):
        shapewright.check(UNET.model, dims={"w": ends})


def test_an_operator_without_a_rule_is_never_said_to_run():
    built = single("Mystery", fed("n"), domain="custom")
    result = shapewright.check(built.model, dims={"n": 3})
    assert (result.ok, result.status) == (True, "not proven")


IF = """g (float[n] x, bool c) => (y) {{
    s = Size(x) zero = Constant<value_int = 0>() always = GreaterOrEqual(s, zero)
    y = If<then_branch = a () => (t) {{ t = {}(x) }},
        else_branch = b () => (e) {{ e = Neg(x) }}>({})
}}"""
FINDINGS = {
    "never runs": "g (float[n, 3] x, float[n, 4] z) => (y) { y = Add(x, z) }",
    "false declaration": "g (float[n, 3] x) => (y) <float[1, 3] t> { t = Neg(x) y = Shape(t) }",
    "pinned size": "g (float[n, 3] x) => (y) <int64[2] to = {3, 5}> { y = Reshape(x, to) }",
    "shared name": "g (float[n] x) => (float[n] y) { y = Concat<axis = 0>(x, x) }",
    "ranks differ": IF.format("Size", "c"),
    "decided branch": IF.format("Abs", "always"),
    "no rule": "g (float[n] x) => (y) { y = local.Mystery(x) }",
    "departure": """g (float[1, 1, n] x) => (y) {
        y = MaxPool<kernel_shape = [2], dilations = [2], auto_pad = "SAME_UPPER">(x) }""",
}


@pytest.mark.parametrize("kind", FINDINGS)
def test_findings(kind):
    result = shapewright.check(parse(FINDINGS[kind]).model)
    [finding] = result.findings
    assert finding.kind == kind
    assert finding.mend
    assert result.ok == (kind not in ("never runs", "false declaration", "pinned size"))


def test_a_pinned_size_names_its_constant():
    [finding] = shapewright.check(parse(FINDINGS["pinned size"]).model).findings
    assert "only 5 runs" in finding.message
    assert "The constant to pins it" in finding.message


def test_given_sizes_alone_decide_the_answer():
    assert shapewright.check(parse(FINDINGS["false declaration"]).model, dims={"n": 2}).ok


def test_true_declarations_are_no_findings():
    model = parse('g (float[n] x) => (float["2*n"] y) { y = Concat<axis = 0>(x, x) }').model
    assert shapewright.check(model).findings == ()


def test_a_run_compares_every_tensor():
    trials = shapewright.check(UNET.model, run=True).trials
    assert len({trial.sizes["w"] for trial in trials}) > 1
    assert all((t.compared, t.wrong, t.error) == (9, (), None) for t in trials)


def test_a_run_exposes_a_false_rule(monkeypatch):
    monkeypatch.setattr("shapewright.graph.registry.CUSTOM._entries", {})
    shapewright.op("Neg")(lambda x: shapewright.Tensor(x.dtype, [x.shape[0] + 1]))
    result = shapewright.check(single("Neg", fed("n")).model, run=True)
    assert not result.ok
    assert "y0 is float32[7]" in result.trials[0].wrong[0]


def test_a_run_on_given_data(tmp_path):
    np.savez(tmp_path / "feeds.npz", x0=np.zeros((1, 1, 40)))
    [trial] = shapewright.check(UNET.model, data=tmp_path / "feeds.npz").trials
    assert (trial.sizes, trial.error) == ({"w": 40}, None)
    (tmp_path / "text.npz").write_text("no arrays")
    with pytest.raises(shapewright.ReadError, match=r"numpy\.savez"):
        shapewright.check(UNET.model, data=tmp_path / "text.npz")
    with pytest.raises(shapewright.ReadError, match="lacks the inputs x0"):
        shapewright.check(UNET.model, data={})


def test_a_run_without_the_runtime_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(shapewright.ReadError, match="pip install onnxruntime"):
        shapewright.check(UNET.model, run=True)


def test_tensorflow():
    model = tf_graphs.graph(lambda x: tf.reshape(x, [-1, 4], name="rows"), fed("n")).model
    failure = shapewright.check(model, inputs={"x0": [10]}).failure
    assert (failure.node, failure.nearest) == ("rows", {"x0_0": [8, 12]})
    assert [trial.error for trial in shapewright.check(model, run=True).trials] == [None] * 3


@pytest.mark.parametrize(
    "picks",
    [
        "at = ArgMax<axis = 1, keepdims = 0>(scores)",
        (
            "k = Constant<value_ints = [1]>()  row = ReduceSum<keepdims = 0>(scores, first)"
            "  top, at = TopK(row, k)"
        ),
        (
            "best = ArgMax<axis = 1, keepdims = 0>(scores)  zero = Sub(best, best)"
            "  at = ScatterElements(first, zero, best)"
        ),
    ],
)
@pytest.mark.parametrize(("rows", "is_proven"), [(5, True), (4, False)])
def test_a_position_on_an_axis_is_proven_to_index_a_table_as_long(picks, rows, is_proven):
    model = parse(f"""g (float[1,5] scores, float[{rows},3] table) => (y) {{
        first = Constant<value_ints = [0]>()  {picks}  y = Gather(table, at) }}""")
    assert shapewright.check(model.model, strict=True).ok is is_proven


def test_so_is_a_position_in_tensorflow():
    with tf.Graph().as_default() as built:
        scores, table = tf.placeholder("float32", [5]), tf.placeholder("float32", [5, 3])
        best, top = tf.argmax(scores), tf.math.top_k(scores, 2).indices
        tf.add(tf.gather(table, best), tf.gather(table, top))
    assert shapewright.infer(built.as_graph_def()).unproven == ()
