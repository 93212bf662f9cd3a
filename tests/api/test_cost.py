"""Every count here is worked out by hand from the layer's definition."""

import numpy as np
import pytest
import tensorflow.compat.v1 as tf
from onnx.numpy_helper import from_array

import shapewright
from support import tf_graphs
from support.onnx_generator import generate
from support.onnx_graphs import graph
from support.onnx_models import fed, parse, single
from support.random_tf import dataflow


def zeros(*shape, dtype="float32"):
    return np.zeros(shape, dtype)


BYTE, SCALE = np.uint8(0), np.float32(1)
LAYERS = {
    # 8 filters over 3 channels and 3 x 3 taps, at 5 x 5 places
    "Conv": (single("Conv", fed("n", 3, 7, 7), zeros(8, 3, 3, 3)), 8 * 3 * 9 * 25),
    "depthwise": (single("Conv", fed("n", 4, 9), zeros(4, 1, 3), group=4, strides=[2]), 4 * 3 * 4),
    # each of 2 x 5 inputs feeds 6 filters at 4 taps
    "ConvTranspose": (single("ConvTranspose", fed("n", 2, 5), zeros(2, 6, 4), strides=[2]), 240),
    "QLinearConv": (
        single(
            "QLinearConv",
            *(fed("n", 2, 5, dtype="uint8"), SCALE, BYTE, zeros(3, 2, 2, dtype="uint8")),
            *(SCALE, BYTE, SCALE, BYTE),
        ),
        3 * 4 * 2 * 2,
    ),
    "MatMul": (single("MatMul", fed("n", 5, 7), zeros(7, 3)), 5 * 7 * 3),
    "a vector": (single("MatMul", fed("n", 7), zeros(7)), 7),
    "Gemm": (single("Gemm", fed(7, "n"), zeros(3, 7), transA=1, transB=1), 7 * 3),
    "Einsum": (single("Einsum", fed("n", 2, 5), zeros(5, 3), equation="...i,ij->...j"), 2 * 5 * 3),
    # 6 steps, 2 directions, 4 gates of 5 units, each reading 3 features and 5 states
    "LSTM": (
        single(
            "LSTM",
            fed(6, "n", 3),
            zeros(2, 20, 3),
            zeros(2, 20, 5),
            hidden_size=5,
            direction="bidirectional",
        ),
        6 * 2 * 20 * (3 + 5),
    ),
    # 2 heads: 3 queries meet 5 keys over 4 numbers, and then sum 5 values of 6 numbers
    "Attention": (
        single("Attention", fed("n", 2, 3, 4), fed("n", 2, 5, 4), fed("n", 2, 5, 6), opset=23),
        2 * 3 * 5 * (4 + 6),
    ),
    # 5 tokens are projected from 8 to 24, and each meets 5 keys and 5 values of 8
    "fused attention": (
        single(
            "Attention",
            fed("n", 5, 8),
            zeros(8, 24),
            zeros(24),
            num_heads=2,
            domain="com.microsoft",
        ),
        5 * 8 * 24 + 2 * 5 * 5 * 8,
    ),
}


@pytest.mark.parametrize("layer", LAYERS)
def test_layers(layer):
    built, macs = LAYERS[layer]
    assert shapewright.cost(built.model).macs.formula == f"{macs}*n"
    assert shapewright.cost(built.model, dims={"n": 3}).macs.formula == 3 * macs


TENSORFLOW_LAYERS = {
    "Conv2D": (lambda x: tf.nn.conv2d(x, zeros(3, 3, 2, 8), 2, "SAME"), 9 * 8 * 9 * 2),
    "depthwise": (
        lambda x: tf.nn.depthwise_conv2d(x, zeros(3, 3, 2, 4), [1] * 4, "VALID"),
        16 * 8 * 9,
    ),
    "transposed": (
        lambda x: tf.nn.conv2d_transpose(x, zeros(2, 2, 5, 2), [1, 12, 12, 5], 2),
        72 * 5 * 4,
    ),
    "a product": (lambda x: tf.matmul(x, x, transpose_a=True), 6 * 2 * 2 * 6),
}


@pytest.mark.parametrize("layer", TENSORFLOW_LAYERS)
def test_tensorflow_layers(layer):
    write, macs = TENSORFLOW_LAYERS[layer]
    assert shapewright.cost(tf_graphs.graph(write, fed(1, 6, 6, 2)).model).macs.formula == macs


def test_weights_and_the_peak():
    def write(g, x):
        wide = g.Relu(g.MatMul(x, zeros(4, 10)))
        return g.Add(g.MatMul(wide, g.Cast(zeros(10, 4, dtype="float16"), to=1)), x)

    cost = shapewright.cost(graph(write, fed("n", 4)).model)
    assert cost.weight_bytes == 40 * 4 + 40 * 2
    # At the Relu: x, and 10 columns twice. At the second product: x, 10 and 4 columns, the cast.
    for n in (1, 6, 7, 100):
        assert cost.peak_bytes.formula.evaluate(n=n) == 4 * max(24 * n, 18 * n + 40)
    assert cost.uncounted == {"Relu": 1, "Cast": 1, "Add": 1}
    assert (cost.peak_bytes.is_exact, cost.sample) == (True, {"n": 1})


def test_a_loop_sums_a_cost_that_grows():
    model = parse("""g (float[n, 4] x) => (y) <float[4, 1] w = {1, 2, 3, 4}, int64 first = {0}> {
        s = Shape(x) trips = Gather(s, first)
        y = Loop<body = b (int64 i, bool go, rows) => (bool on, more) {
            on = Identity(go) p = MatMul(rows, w) more = Concat<axis = 0>(rows, x) }>(trips, "", x)
    }""").model
    macs = shapewright.cost(model).macs
    assert (macs.formula.evaluate(n=3), macs.is_exact) == (4 * (3 + 6 + 9), True)


BRANCH = """g (float[n, 4] x, bool flag) => (y)
    <float[4, 1] w = {{1, 2, 3, 4}}, int64 nine = {{9}}> {{
    s = Size(x) large = Greater(s, nine)
    y = If<then_branch = a () => (t) {{ t = MatMul(x, w) }},
        else_branch = b () => (e) {{ e = Einsum<equation = "ik,jk->ij">(x, x) }}>({}) }}"""


def test_a_branch_on_sizes_is_exact_and_one_on_data_takes_the_worst_case():
    by_size, by_data = (
        shapewright.cost(parse(BRANCH.format(c)).model).macs for c in ("large", "flag")
    )
    assert [by_size.formula.evaluate(n=n) for n in (2, 5)] == [16, 20]
    assert [by_data.formula.evaluate(n=n) for n in (1, 2, 5)] == [4, 16, 100]
    assert (by_size.bound, by_data.bound) == ("exact", "at most")
    assert (by_size.is_exact, by_data.is_exact) == (True, False)
    nodes = shapewright.cost(parse(BRANCH.format("flag")).model, dims={"n": 5}).nodes
    assert [(n.amount.bound, n.amount.at_sample) for n in nodes] == [
        ("at most", 100),
        ("at most", 20),
    ]


def test_formulas_use_the_input_sizes_alone():
    built = graph(lambda g, x: g.MatMul(zeros(3, 1), g.Cast(g.NonZero(x), to=1)), fed("n"))
    cost = shapewright.cost(built.model)
    assert (cost.macs.formula, cost.macs.is_exact, cost.unbounded) == ("3*n", False, ())
    assert cost.peak_bytes.formula.names == {"n"}


def test_what_nothing_bounds_is_named():
    built = graph(lambda g, k: g.MatMul(g.ConstantOfShape(k), zeros(4, 2)), fed(2, dtype="int64"))
    cost = shapewright.cost(built.model)
    assert "MatMul1" in cost.unbounded
    assert (cost.macs.bound, cost.peak_bytes.bound) == ("at least", "at least")


def test_a_product_that_is_not_counted_makes_a_lower_bound():
    built = single("Mystery", fed("n", 4), domain="acme")
    assert shapewright.cost(built.model).macs.bound == "at least"
    built = single("LinearRegressor", fed("n", 2), coefficients=[1.0, 2.0], domain="ai.onnx.ml")
    assert shapewright.cost(built.model).macs.bound == "at least"


def test_the_caller_holds_the_inputs_to_the_end():
    model = parse("""g (float[p] a, float[p] b, float[1] x) => (c, d) {
        c = Concat<axis = 0>(a, x) d = Concat<axis = 0>(b, x) }""").model
    assert shapewright.cost(model).peak_bytes.formula.evaluate(p=100) == 4 * (201 + 202)


def microsoft(op, *inputs, **attributes):
    return single(op, *inputs, domain="com.microsoft", **attributes).model


def packed(*shape):
    return zeros(*shape, dtype="uint8")


EXPERTS = (fed("n", 32), fed("n", 4), packed(4, 64, 16), zeros(4, 64), None, packed(4, 32, 32))
PACKED = {
    # 40 rows fill three blocks of 16, each with a scale and a zero point
    "MatMulNBits": (
        microsoft(
            "MatMulNBits",
            *(fed("n", 40), packed(8, 3, 8), zeros(8, 3), packed(8, 2)),
            K=40,
            N=8,
            bits=4,
            block_size=16,
        ),
        40 * 8 + 2 * 24,
    ),
    "MatMulBnb4": (
        microsoft(
            "MatMulBnb4",
            fed("n", 32),
            packed(128),
            zeros(8),
            K=32,
            N=8,
            block_size=32,
            quant_type=1,
        ),
        32 * 8 + 8,
    ),
    "GatherBlockQuantized": (
        microsoft(
            "GatherBlockQuantized",
            packed(10, 16),
            fed("n", dtype="int64"),
            zeros(10, 1),
            block_size=32,
        ),
        10 * 32 + 10,
    ),
    "QMoE": (microsoft("QMoE", *EXPERTS, zeros(4, 32), k=2), 4 * 2 * 32 * 64 + 4 * (64 + 32)),
}


@pytest.mark.parametrize("op", PACKED)
def test_packed_weights_count_in_full(op):
    model, parameters = PACKED[op]
    assert shapewright.infer(model).summary.parameters == parameters


def test_a_token_costs_the_experts_that_it_goes_through():
    assert shapewright.cost(PACKED["QMoE"][0]).macs.formula == f"{2 * 2 * 32 * 64}*n"


def test_a_packed_weight_that_two_branches_share_counts_once():
    product = "com.microsoft.MatMulNBits<K = 32, N = 8, bits = 4, block_size = 32>(x, w, s)"
    model = parse(f"""g (float[n, 32] x, bool c) => (y) {{ y = If<
        then_branch = a () => (t) {{ t = {product} }},
        else_branch = b () => (e) {{ e = {product} }}>(c) }}""").model
    model.opset_import.add(domain="com.microsoft", version=1)
    model.graph.initializer.extend([from_array(packed(8, 1, 16), "w"), from_array(zeros(8), "s")])
    assert shapewright.infer(model).summary.parameters == 32 * 8 + 8
    assert shapewright.cost(model).weight_bytes == 128 + 32


def test_four_bit_types_count_by_element_and_weigh_half_a_byte():
    model = parse("g (float s) => (y) { y = DequantizeLinear(w, s) }").model
    model.opset_import[0].version = 21
    model.graph.initializer.add(name="w", data_type=22, dims=[10, 20], raw_data=bytes(100))
    assert shapewright.infer(model).summary.parameters == 200
    assert shapewright.cost(model).weight_bytes == 100


def test_a_tensorflow_1_loop_copies_nothing_and_variables_are_weights():
    def write(x):
        w = tf.get_variable("w", [4, 4])
        return tf.while_loop(lambda i, _: i < 5, lambda i, y: (i + 1, y @ w), [0, x])[1]

    with dataflow():
        built = tf_graphs.graph(write, fed("n", 4))
    cost = shapewright.cost(built.model, inputs={"x0": [1000, 4]}, outputs=built.outputs)
    assert (cost.macs.formula, cost.weight_bytes // 16) == (5 * 1000 * 16, 4)
    # The input, a trip's state and its product; the rest is counters.
    assert cost.peak_bytes.formula // 16_000 == 3


def test_a_formula_past_the_budget_still_evaluates():
    def write(g, x):
        pools = (
            g.MaxPool(x, kernel_shape=[1, 1], strides=[a, b])
            for a in range(2, 22)
            for b in range(2, 22)
        )
        return [g.Conv(pool, zeros(1, 1, 1, 1)) for pool in pools]

    macs = shapewright.cost(graph(write, fed(1, 1, "h", "w")).model).macs.formula
    wanted = sum(-(-30 // a) * -(-50 // b) for a in range(2, 22) for b in range(2, 22))
    assert macs.evaluate(h=30, w=50) == eval(str(macs), {"h": 30, "w": 50}) == wanted


def test_a_result_shows_as_a_table_in_a_notebook():
    model = parse("g (float[n] x) => (y) { y = Neg(x) }").model
    model.graph.output[0].name = model.graph.node[0].output[0] = "<b>y</b>"
    page = shapewright.infer(model)._repr_html_()
    assert "&lt;b&gt;y&lt;/b&gt;</td>" in page
    assert "float32[n]</td>" in page
    assert "8*n</td>" in shapewright.cost(model)._repr_html_()


def test_the_peak_counts_a_size_that_is_written_with_negative_terms():
    model = parse("""g (float[n] x, float[m] w) => (y, z) {
        a = Shape(x)  b = Shape(w)  one = Constant<value_ints = [1]>()
        p = Neg(a)  q = Sub(one, b)  least = Min(p, q)  size = Neg(least)
        y = Relu(x)  t = Neg(y)  u = Abs(t)  z = ConstantOfShape(size) }""")
    peak = shapewright.cost(model.model).peak_bytes.formula
    # The inputs, the outputs and the size itself.
    assert peak.evaluate(n=3, m=1001) == 4 * (3 + 1001 + 3 + 1000) + 8


def test_the_sample_leaves_no_output_empty():
    model = single("AveragePool", fed(1, 1, "n"), kernel_shape=[400]).model
    assert shapewright.cost(model).sample == {"n": 400}


def test_the_sample_runs_where_only_conditions_together_pin_a_size():
    model = parse("""g (float[batch,height,width] x) => (y) {
        cells = Constant<value_ints = [-1, 12, 16]>()  folded = Reshape(x, cells)
        y = Concat<axis = 0>(x, folded) }""")
    assert shapewright.cost(model.model).sample == {"batch": 1, "height": 12, "width": 16}


@pytest.mark.parametrize("seed", [247, 395, 541, *range(20)])
def test_the_formulas_of_a_random_graph_give_its_cost_at_fixed_sizes(seed):
    sample = generate(seed)
    model, general = sample.built.model, shapewright.cost(sample.built.model)
    if not shapewright.infer(model).unproven:
        assert shapewright.check(model, dims=general.sample).status == "runs"
    fixed = shapewright.cost(model, dims=sample.witness)
    for free, given in ((general.macs, fixed.macs), (general.peak_bytes, fixed.peak_bytes)):
        formula = free.formula
        number = formula if isinstance(formula, int) else formula.evaluate(sample.witness)
        if given.is_exact:
            assert number <= given.at_sample or free.bound in ("at most", "roughly")
            assert number >= given.at_sample or free.bound in ("at least", "roughly")
