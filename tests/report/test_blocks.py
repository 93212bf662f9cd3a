"""The blocks that the report draws, as `cost` gives them."""

import random

import pytest
from onnx.helper import set_metadata_props

import shapewright
from support.onnx_graphs import graph
from support.onnx_models import fed, parse
from support.pages import RATES, chain


def outline(model, depth=1, **options):
    def text(block):
        name = f"{block.name} x{block.count}" if block.kind == "stack" else block.name
        return f"{name} [{listed(block.blocks)}]" if listed(block.blocks) else name

    def listed(blocks):
        return ", ".join(text(block) for block in blocks if block.nodes > block.count)

    return listed(shapewright.cost(getattr(model, "model", model), depth=depth, **options).blocks)


def test_scopes_nest_and_those_that_only_wrap_are_left_out():
    scopes = ["encoder/a", "encoder/b/c", "decoder"]
    model = chain([f"/m/{scope}/{name}" for scope in scopes for name in "xy"])
    assert outline(model) == "encoder, decoder"
    assert outline(model, 3) == "encoder [a, b/c], decoder"


def test_the_exporters_metadata_gives_scopes():
    model = chain([f"node_{at}" for at in range(6)], ["Neg", "Abs", "Exp", "Log", "Sin", "Cos"])
    scopes = [["net", "net.0"], ["net", "net.mlp"], ["head"]]
    for at, node in enumerate(model.model.graph.node):
        value = str(["", *scopes[at // 2], node.name])
        set_metadata_props(node, {"pkg.torch.onnx.name_scopes": value})
    assert outline(model, 2) == "net [net.0, mlp], head"


def test_a_node_without_a_scope_joins_the_one_around_it():
    model = chain(["/a/x", "fused", "/a/y", "between", "/b/x", "/b/y"])
    blocks = shapewright.cost(model.model, depth=1).blocks
    assert [(block.name, block.nodes) for block in blocks if block.nodes > 1] == [
        ("a", 3),
        ("b", 2),
    ]


def test_numbered_layer_names_are_grouped():
    parts = [("conv", "Neg"), ("norm", "Abs"), ("relu", "Relu")]
    names = [
        f"stage{s}_block{b}_{part}/op" for s in (1, 2) for b in range(3 + s) for part, _ in parts
    ]
    expected = "stage1_block0 … stage1_block3 x4, stage2_block0 … stage2_block4 x5"
    assert outline(chain(names, [op for _, op in parts] * 9)) == expected


def test_flat_names_fold_by_what_repeats_and_stack_only_with_equal_shapes():
    def write(g, x):
        for width in (4, 4, 4, 4, 6, 6, 6):
            x = g.MatMul(x, [[1.0] * width] * write.width)
            x, write.width = g.Add(x, g.Tanh(g.Neg(x))), width
        return x

    write.width = 4
    model = graph(write, fed("n", 4))
    assert outline(model) == "layer 1 … layer 4 x4, layer 5, layer 6 … layer 7 x2"
    stack = shapewright.cost(model.model, depth=1).blocks[1]
    assert (str(stack.macs.formula), stack.weight_bytes) == ("64*n", 4 * 64)


def test_what_the_first_layer_computes_for_all_does_not_keep_it_from_the_stack():
    def write(g, x, mask):
        shared = None
        for _ in range(2):
            y = g.Abs(g.Exp(g.Sin(g.MatMul(g.Tanh(x), [[1.0] * 4] * 4))))
            shared = shared or g.Neg(g.Log(mask))
            y = g.Relu(g.Cos(g.Erf(g.Floor(g.Sigmoid(g.Mul(y, shared))))))
            x = g.Add(x, g.MatMul(y, [[2.0] * 4] * 4))
        return x

    blocks = shapewright.cost(graph(write, fed("n", 4), fed("n", 1)).model, depth=1).blocks
    assert [(b.count, b.nodes) for b in blocks if b.nodes > b.count] == [(2, 26)]


def test_a_long_graph_without_a_pattern_is_cut_into_few_parts():
    pick = random.Random(0).choice
    ops = [pick(["Neg", "Abs", "Exp", "Log", "Sin", "Cos", "Relu", "Tanh"]) for _ in range(2000)]
    pending = [shapewright.cost(chain([""] * len(ops), ops).model, depth=9)]
    assert sum(block.nodes for block in pending[0].blocks) == len(ops)
    for block in pending:
        assert len(block.blocks) <= 64
        pending += block.blocks


def test_functions_branches_and_loops_are_blocks():
    model = parse("""g (float[n] x) => (y) { [twice] a = local.F(x)  trips = Size(x)
        [steps] y = Loop<body = b (int64 i, bool go, s) => (bool on, t) { on = Identity(go)
            u = Neg(s)  t = Abs(u) }>(trips, "", a) }
        <domain: "local", opset_import: ["" : 21]> F (p) => (q) { r = Neg(p)  q = Exp(r) }""")
    blocks = shapewright.cost(model.model, depth=1).blocks
    assert [(b.name, b.kind) for b in blocks if b.nodes] == [("twice", "call"), ("steps", "loop")]
    assert outline(RATES) == "pick"


@pytest.mark.parametrize("name", ["unet.onnx", "decoder.onnx", "spotter.onnx", "frozen.pb"])
def test_the_shares_add_up_to_the_whole(examples, name):
    cost = shapewright.cost(examples / name, depth=1)
    assert sum(block.macs.at_sample for block in cost.blocks) == cost.macs.at_sample
    # The rest is size arithmetic, which lies between the blocks.
    weights, peak = (
        sum(getattr(b, key) for b in cost.blocks) for key in ("weight_bytes", "peak_bytes")
    )
    assert weights == pytest.approx(cost.weight_bytes, abs=64)
    assert peak == pytest.approx(cost.peak_bytes.at_sample, abs=64)


def test_of_a_branch_on_data_only_the_costlier_side_counts():
    model = parse("""g (float[2,3] x, float[3,3] w, bool c) => (y) { [pick] y = If(c) <
        then_branch = p () => (u) { t = MatMul(x, w)  u = MatMul(t, w) },
        else_branch = q () => (v) { v = MatMul(x, w) }> }""")
    branch = shapewright.cost(model.model, depth=2).blocks[-1]
    assert (branch.macs.at_sample, branch.macs.bound) == (36, "at most")
    assert [(side.name, side.macs.at_sample) for side in branch.blocks[:2]] == [
        ("then", 36),
        ("else", 18),
    ]


def test_a_depth_is_a_whole_number(examples):
    with pytest.raises(shapewright.ReadError, match="depth must be a whole number"):
        shapewright.cost(examples / "unet.onnx", depth=-1)
