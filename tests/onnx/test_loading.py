"""What keeps a model from loading or running, whatever its formulas say."""

import numpy as np
import onnx
import pytest

import shapewright
from support.onnx_graphs import graph
from support.onnx_models import Built, check, fed, feeds_at, grid, ints, parse, session, single
from support.random_sides import outcome

X, IMAGE = fed("n", 4), fed(1, 1, "n")
ZERO, ONE = np.int64(0), np.int64(1)

# fmt: off
MALFORMED = [
    (single("Add", X, fed(4, dtype="int64")), "one element type for A and B, not float32 and"),
    (single("Concat", X, fed(1, 4, dtype="float64"), axis=0), "one element type for its inputs"),
    (single("Sqrt", fed("n", dtype="int64")), "takes no int64 as its input X"),
    (single("Reshape", X, np.int32([-1])), "takes no int32 as its input shape, only int64"),
    (single("SequenceLength", X), "needs a sequence as its input input_sequence, not a tensor"),
    (single("Gelu", X, opset=13), "needs opset 20 or later, but the model has opset 13"),
    (single("Upsample", X, np.float32([1, 2]), opset=11), "was removed in opset 10"),
    (single("Squeeze", X, axes=[0], opset=13), "has the attribute axes, which it does not take"),
    (single("Softmax", X, axis=[1]), "needs an integer as its attribute axis, not a list of"),
    (single("Transpose", X, perm=1), "needs a list of integers as its attribute perm"),
    (single("Concat", X, None, axis=0), "leaves out one of its inputs"),
    (single("Concat", X), "lacks its attribute axis"),
    (single("Relu", X, X), "has 2 inputs, and takes at most 1"),
    (single("Relu", X, outputs=2), "has 2 outputs, and gives at most 1"),
    (single("Pad", X, ints(0, 0, 0, 0), mode="mirror"), "has an unknown mode 'mirror'"),
    (single("Pad", fed(1), ints()), "has 0 pads for 1 axes"),
    (single("Slice", X, ZERO, ONE), "needs its input starts to have rank 1, not 0"),
    (single("Reshape", X, np.int64(-1)), "needs its input shape to have rank 1, not 0"),
    (single("ReduceSum", X, ZERO), "needs its input axes to have rank 1, not 0"),
    (single("TopK", X, ONE, outputs=2), "needs its input K to have rank 1, not 0"),
    (single("Clip", X, np.float32([0, 1])), "needs 1 element in its input min, not 2"),
    (single("ScatterND", X, np.int64([[0]]), fed(4)), "needs an input of rank 2, not 1"),
    (single("TensorScatter", fed(1, 2, 4), fed(1, 3, 4), opset=24), "writes 3 elements into 2"),
    (single("Range", ints(0, 1), ONE, ONE), "needs 1 element in its input start, not 2"),
    (single("MaxPool", IMAGE, kernel_shape=[2], pads=[2, 0]), "has a pad of 2 for a kernel of 2"),
    (single("AveragePool", IMAGE, kernel_shape=[1], pads=[0, -1]), "has a negative pad, -1"),
    (single("Mod", X, X), "needs fmod=1 for float32"),
    (single("CumSum", ints(1, 2), ONE), "has no axis 1 at rank 1"),
    (single("ReverseSequence", X, ints(1, 1), batch_axis=0), "the time both on axis 0"),
    (single("Transpose", X, perm=[-1, 0]), "has a negative axis in its perm"),
    (single("Split", X, outputs=2, num_outputs=1), "has num_outputs=1 and 2 outputs"),
    (single("Split", X, ints(1, 1), outputs=2, num_outputs=2), "has both lengths and num_outputs"),
]
# fmt: on


def runs(built, sizes):
    try:
        session(built.model).run(None, feeds_at(built, sizes))
    except Exception:  # noqa: BLE001 - onnxruntime's errors share no narrower base
        return False
    return True


@pytest.mark.parametrize(("built", "message"), MALFORMED, ids=[text for _, text in MALFORMED])
def test_a_malformed_node_is_the_models_fault(built, message):
    assert not runs(built, {"n": 2})
    verdict = shapewright.check(built.model)
    assert (verdict.status, verdict.failure.node) == ("fails", "node")
    assert message in verdict.failure.message
    assert [note.kind for note in built.infer().notes] == ["fails"]


@pytest.mark.parametrize(
    "built",
    [
        single("Conv", IMAGE, np.ones((1, 1, 1), "float32"), pads=[-1, 0]),
        single("ConvTranspose", IMAGE, np.ones((1, 1, 1), "float32"), pads=[-1, 0]),
        single("Split", X, outputs=2, axis=1),
        single("Dropout", X, np.float32([0.5])),
        single("Gemm", fed("n"), np.ones((2, 2), "float32")),
        single("LRN", fed(1, 2, "n", 2), size=2),
        single("Conv", IMAGE, np.ones((1, 1, 2), "float32"), auto_pad="SAME_UPPER", dilations=[2]),
        single("RNN", IMAGE, *[np.ones((1, 2, 2), "float32")] * 2, hidden_size=2, layout=1),
    ],
)
def test_what_only_the_loader_or_the_cpu_kernel_refuses_is_not_said_to_run(built):
    assert not runs(built, {"n": 2})
    assert shapewright.check(built.model, dims={"n": 2}).status == "not proven"


@pytest.mark.parametrize("policy", ["not_larger", "not_smaller"])
@pytest.mark.parametrize("axes", [[-2, -1], [1, -1], [-2, 2]])
def test_a_resize_that_keeps_the_ratio_leaves_negative_axes(policy, axes):
    options = {"axes": axes, "keep_aspect_ratio_policy": policy}
    built = single("Resize", fed(2, "h", "w"), None, None, ints(3, 12), **options)
    check(built, grid(h=[1, 6, 7], w=[2, 8]))


def test_a_pool_rounds_up_only_with_a_ceil_mode_of_1():
    check(single("MaxPool", IMAGE, kernel_shape=[2], strides=[2], ceil_mode=2), grid(n=[4, 5]))


@pytest.mark.parametrize(
    "node",
    [
        (
            "y, z = If <then_branch = a () => (p) {p = Neg(x)},"
            " else_branch = b () => (q) {q = Neg(x)}> (c)"
        ),
        "y = Loop <body = a (int64 i) => (p) {p = Neg(x)}> (m, c, x)",
        (
            "y = Scan <num_scan_inputs = 1, scan_input_axes = [0, 0],"
            " body = a (v) => (p) {p = Neg(v)}> (x)"
        ),
    ],
)
def test_a_node_must_fit_its_body(node):
    built = parse(f"g (float[n] x, bool c, int64 m) => (y) {{{node}}}")
    assert not runs(built, {"n": 2})
    assert [note.kind for note in built.infer().notes] == ["fails"]


def test_a_side_that_is_not_taken_must_load_too():
    built = parse("""g (float[n] x, int64[n] z) => (y) <bool c = {1}> {
        y = If <then_branch = a () => (p) {p = Neg(x)},
                else_branch = b () => (q) {q = Add(x, z)}> (c)
    }""")
    assert not runs(built, {"n": 2})
    assert shapewright.check(built.model, dims={"n": 2}).failure.op == "Add"


def squeezing(width, source="r = Relu(x)"):
    """As PyTorch exports `squeeze(1)` of a free axis."""
    return parse(f"""g (float[n, {width}] x) => (y) <int64[1] one = {{1}}> {{
        {source}
        size = Shape <start = 1> (r)
        c = Equal(size, one)
        y = If <then_branch = a () => (p) {{p = Squeeze(r, one)}},
                else_branch = b () => (q) {{q = Identity(r)}}> (c)
    }}""")


def test_a_size_fixed_by_hand_breaks_a_side_that_never_runs(tmp_path):
    built = squeezing(5)
    assert not runs(built, {"n": 2})
    failure = shapewright.check(built.model, dims={"n": 2}).failure
    assert failure.op == "Squeeze"
    assert "does not load (`shapewright set MODEL -o OUT` removes that side" in failure.message
    shapewright.set_shapes(built.model, tmp_path / "out.onnx")
    assert runs(Built(onnx.load(tmp_path / "out.onnx"), built.inputs), {"n": 2})


@pytest.mark.parametrize(
    "built", [squeezing("m"), squeezing(5, "s = Shape(x) t = Abs(s) r = Reshape(x, t)")]
)
def test_a_side_loads_if_the_loader_does_not_know_the_size_that_breaks_it(built):
    sizes = {dim: 5 for dim in built.inputs["x"].shape if isinstance(dim, str)}
    assert runs(built, sizes)
    assert shapewright.check(built.model, dims=sizes).status == "runs"


@pytest.mark.parametrize(
    ("node", "status", "loads"),
    [
        ("Add(x, w)", "fails", False),
        ("MatMul(x, w)", "fails", False),
        ("Softmax <axis = 4> (x)", "fails", False),
        ("Reshape(x, odd)", "not proven", False),
        ("Gather(x, seven)", "runs", True),
    ],
)
def test_a_side_that_the_data_avoids_is_checked_at_load(node, status, loads):
    built = parse(f"""g (float[2, 5] x, bool c) => (y)
        <float[3] w = {{1, 2, 3}}, int64[1] seven = {{7}}, int64[2] odd = {{7, -1}}> {{
        y = If <then_branch = a () => (p) {{p = {node}}},
                else_branch = b () => (q) {{q = Neg(x)}}> (c)
    }}""")
    assert runs(built, {}) == loads
    verdict = shapewright.check(built.model, values={"c": 0})
    assert verdict.status == status
    assert "removes that side" not in str(verdict.to_dict())


def test_random_sides_load_where_they_are_said_to():
    outcomes = {(said, error is None) for said, error in map(outcome, range(150))}
    assert {("runs", True), ("does not load", False)} <= outcomes
    assert not {("runs", False), ("does not load", True)} & outcomes


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64", "int16", "uint32", "bool"])
@pytest.mark.parametrize(
    ("op", "count"), [("Tanh", 1), ("Erf", 1), ("MatMul", 2), ("Max", 2), ("ArgMax", 1)]
)
def test_a_type_runs_exactly_where_it_is_said_to(op, count, dtype):
    built = single(op, *[fed(2, 2, dtype=dtype)] * count)
    assert (shapewright.check(built.model).status == "runs") == runs(built, {})


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64", "int8", "int16", "int64"])
@pytest.mark.parametrize(
    ("op", "domain"), [("Relu", ""), ("Clip", ""), ("Softplus", ""), ("Gelu", "com.microsoft")]
)
def test_so_does_one_of_an_operator_that_is_a_function_of_others(op, domain, dtype):
    built = single(op, *[fed(dtype=dtype)] * (3 if op == "Clip" else 1))
    built.model.graph.node[0].domain = domain
    built.model.opset_import.add(domain="com.microsoft", version=1)
    assert (shapewright.check(built.model).status == "runs") == runs(built, {})


@pytest.mark.parametrize(
    ("ir_version", "opsets", "loads"),
    [
        (14, {"": 28, "ai.onnx.ml": 5, "com.microsoft": 1, "custom": 9}, True),
        (99, {"": 21}, False),
        (10, {"": 99}, False),
        (10, {"": 21, "ai.onnx.ml": 99}, False),
    ],
)
def test_a_version_past_the_runtime_is_not_proven(ir_version, opsets, loads):
    built = single("Relu", fed(2))
    built.model.ir_version = ir_version
    del built.model.opset_import[:]
    for domain, version in opsets.items():
        built.model.opset_import.add(domain=domain, version=version)
    assert runs(built, {}) == loads
    assert shapewright.check(built.model).status == ("runs" if loads else "not proven")


def test_a_missing_kernel_is_a_warning():
    verdict = shapewright.check(single("Max", fed(2, dtype="int16")).model)
    assert (verdict.ok, verdict.status) == (True, "not proven")
    assert "no CPU kernel for data_0 of int16" in verdict.findings[0].message


@pytest.mark.parametrize("dtype", ["float16", "float32"])
@pytest.mark.parametrize(("kernel", "stride"), [(1, 2), (2, 5)])
@pytest.mark.parametrize(
    ("op", "options"),
    [
        ("MaxPool", {}),
        ("MaxPool", {"outputs": 2}),
        ("MaxPool", {"storage_order": 1}),
        ("AveragePool", {"opset": 18}),
        ("AveragePool", {"opset": 19}),
        ("LpPool", {}),
    ],
)
def test_same_padding_with_a_stride_above_the_kernel(op, options, kernel, stride, dtype):
    window = {"kernel_shape": [kernel], "strides": [stride], "auto_pad": "SAME_UPPER"}
    check(single(op, fed(1, 1, "n", dtype=dtype), **window, **options), grid(n=range(1, 9)))


def test_an_empty_axis_is_neither_scanned_nor_normalised():
    def scanned(g, x):
        body = onnx.parser.parse_graph("b (float v) => (float w) {w = Neg(v)}")
        return g.Scan(g.shortened(x), body=body, num_scan_inputs=1)

    for write in (scanned, lambda g, x: g.LayerNormalization(g.shortened(x), [1.0])):
        assert check(graph(write, fed("n")), grid(n=[1, 2, 3])).refused == 2


@pytest.mark.parametrize("policy", ["not_larger", "not_smaller"])
def test_keeping_the_aspect_ratio_of_what_may_be_empty(policy):
    def write(g, x, like):
        sizes = g.vector(g.Sub(g.dim(like), 1), 3)
        return g.Resize(g.shortened(x), None, None, sizes, keep_aspect_ratio_policy=policy)

    check(graph(write, fed("n", 2), fed("k")), grid(n=[2, 3, 7], k=[1, 2, 5]), exact=False)


def test_only_one_keeps_the_axes():
    check(single("ReduceSum", X, ints(1), keepdims=2), grid(n=[3]))


def branching(declared):
    return parse(f"""g (float[n, 3] x, bool c) => (y) {{y = If <
        then_branch = a () => ({declared} p) {{p = Neg(x)}},
        else_branch = b () => ({declared} q) {{q = Abs(x)}}> (c)}}""")


def scanning(declared):
    return parse(f"""g (float[n, 3] x) => (y, z) <float[2] m = {{1, 2}}> {{y, z = Scan <
        num_scan_inputs = 1,
        body = a (float[?, 3] v, float e) => (float[?, 3] w, {declared} s) {{w = Neg(v) s = Abs(x)}}
    > (x, m)}}""")


MISTYPED = parse("g (float[n] x) => (double[n] y) {y = Neg(x)}")
STALE = [branching("float[2, 3]"), scanning("float[2, 3]"), scanning("float[2, ?]")]


@pytest.mark.parametrize("built", STALE)
def test_a_body_is_held_to_the_size_that_it_declares(built):
    assert check(built, grid(n=[1, 2, 5])).refused == 2
    assert not shapewright.check(built.model).ok


@pytest.mark.parametrize("built", [*STALE, branching("double[n, 3]"), MISTYPED])
def test_an_edit_repairs_a_false_declaration(built, tmp_path):
    assert not runs(built, {"n": 5})
    assert shapewright.check(built.model, dims={"n": 5}).status == "fails"
    shapewright.set_shapes(built.model, tmp_path / "out.onnx")
    assert runs(Built(onnx.load(tmp_path / "out.onnx"), built.inputs), {"n": 5})


@pytest.mark.parametrize("declared", ["float[2, 4]", "float[2]"])
def test_a_declaration_that_the_loader_drops_excludes_no_size(declared):
    check(branching(declared), grid(n=[1, 2, 5]))


def test_a_scan_whose_input_is_declared_at_an_old_size_is_not_proven():
    built = parse("""g (float[2, n] x) => (y) {
        y = Scan <num_scan_inputs = 1, body = a (float[3] v) => (float[?] w) {w = Neg(v)}> (x)
    }""")
    for n, status in ((3, "runs"), (5, "not proven")):
        assert runs(built, {"n": n}) == (n == 3)
        assert shapewright.check(built.model, dims={"n": n}).status == status


@pytest.mark.parametrize(
    "node",
    [
        (
            "If <then_branch = a () => (float[2] p) {p = Neg(x)},"
            " else_branch = b () => (q) {q = Abs(x)}> (c)"
        ),
        "Loop <body = a (int64 i, bool k, v) => (d, float[2] p) {d = Not(k) p = Neg(v)}> (m, c, x)",
    ],
)
def test_the_linter_finds_a_stale_size_in_a_body(node):
    built = parse(f"g (float[n] x, bool c, int64 m) => (y) {{y = {node}}}")
    (finding,) = shapewright.check(built.model).findings
    assert finding.message.endswith("p is declared float32[2], but is float32[n].")
