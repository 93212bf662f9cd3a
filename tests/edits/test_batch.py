import numpy as np
import pytest

import shapewright
from support.edits import assert_same, check_batch, dims_of, edited, ops_of, random_feeds, run
from support.onnx_graphs import FLOAT, INT32, graph
from support.onnx_models import fed, parse

RANDOM = np.random.default_rng(0)


def weights(*shape):
    return RANDOM.normal(size=shape).astype("float32")


def heads(g, x):
    split = g.Transpose(g.Reshape(g.Transpose(x, perm=[1, 0, 2]), [4, 2, 3]), perm=[1, 0, 2])
    scores = g.Add(g.MatMul(split, g.Transpose(split, perm=[0, 2, 1])), weights(2, 4, 4))
    rows = g.Reshape(g.Transpose(g.MatMul(scores, split), perm=[1, 0, 2]), [4, 6])
    return g.Transpose(g.Reshape(g.Gemm(rows, weights(6, 5)), [4, 1, 5]), perm=[1, 0, 2])


def pooled_row(g, x):
    index = g.Sub(g.ArgMax(g.ReduceSum(x, [2], keepdims=0), axis=1, keepdims=0), 4)
    return g.Gather(g.Flatten(x, axis=2), index)


def last_token(g, x):
    index = g.ArgMax(g.ReduceSum(x, [2], keepdims=0), axis=1)
    return g.GatherND(x, g.Concat([[0]], index, axis=1))


def quantized(g, x):
    q, scale, zero_point = g.DynamicQuantizeLinear(x, outputs=3)
    w = RANDOM.integers(-20, 20, (6, 3)).astype("int8")
    return g.Mul(g.Cast(g.MatMulInteger(q, w, zero_point, np.int8(2)), to=FLOAT), scale)


def own_kernel(g, x):
    kernel = g.Reshape(g.Slice(x, [0], [2], [1]), [2, 2, 3])
    return g.Conv(x, kernel, weights(2), group=2, pads=[1, 2], strides=[2])


WAYS = {
    "heads that are merged with the batch": heads,
    "a mean of everything": lambda g, x: g.Sub(x, g.ReduceMean(x)),
    "a division by the number of elements": lambda g, x: g.Div(x, g.Cast(g.Size(x), to=FLOAT)),
    "a class token": lambda g, x: g.Concat(weights(1, 1, 6), x, axis=1),
    "a row that each sample gathers": pooled_row,
    "coordinates that start with 0": last_token,
    "a write in place": lambda g, x: g.ScatterND(x, [[[0, 1]]], g.Slice(x, [3], [4], [1])),
    "shared indices of size 1": lambda g, x: g.ScatterElements(
        x, [[[2]]], weights(1, 1, 1), axis=2
    ),
    "a scalar": lambda g, x: g.Sqrt(g.ReduceSumSquare(x, keepdims=0)),
    "a vector": lambda g, x: g.TopK(g.Softmax(g.Reshape(x, [24])), [3], outputs=2)[0],
    "a product of two vectors": lambda g, x: g.MatMul(*[g.Reshape(x, [24])] * 2),
    "a Gram matrix": lambda g, x: g.Gemm(*[g.Squeeze(x, [0])] * 2, transA=1, alpha=0.5),
    "a resize to fixed sizes": lambda g, x: g.Resize(x, None, None, [1, 4, 9]),
    "an expansion": lambda g, x: g.Expand(g.ReduceMax(x, [1]), [1, 5, 6]),
    "a dynamic scale for each sample": quantized,
    "a kernel for each sample": own_kernel,
    "a sequence": lambda g, x: g.SequenceAt(g.SplitToSequence(x, axis=1), 2),
}


@pytest.mark.parametrize("way", WAYS)
def test_each_sample_gives_what_it_gave_alone(way):
    result, _ = check_batch(graph(WAYS[way], fed(1, 4, 6)))
    assert not {"Loop", "Scan"} & {*ops_of(result)}


@pytest.mark.parametrize("opset", [7, 9, 11, 13, 18])
def test_every_opset(opset):
    def write(g, x):
        tokens = g.Concat(weights(1, 1, 6), x, axis=1)
        return g.Softmax(g.Reshape(g.Sub(tokens, g.ReduceMean(tokens)), [1, 30]))

    result, _ = check_batch(graph(write, fed(1, 4, 6), opset=opset))
    assert result.opset_import[0].version == opset


def test_recurrent_states_have_the_batch_second():
    def write(g, x, state):
        return g.GRU(
            x, weights(1, 9, 2), weights(1, 9, 3), None, None, state, hidden_size=3, outputs=2
        )

    result, edit = check_batch(graph(write, fed(5, 1, 2), fed(1, 1, 3)))
    assert [dims_of(y) for y in result.graph.output] == [[5, 1, "batch", 3], [1, "batch", 3]]
    assert "Took axis 1 of x0, axis 1 of x1 as the batch" in edit.changes


def test_a_named_batch_may_be_on_any_axis_and_other_inputs_are_shared():
    built = graph(
        lambda g, x, shift: g.Reshape(g.Add(x, shift), [4, 1, 2, 3]), fed(4, 1, 6), fed(1, 6)
    )
    result, _ = check_batch(built, inputs={"x0": [4, "batch", 6]})
    assert [dims_of(x) for x in result.graph.input] == [[4, "batch", 6], [1, 6]]


def test_a_freed_axis_0_is_the_batch_under_any_name_or_number():
    built = graph(lambda g, x: g.Reshape(g.Sub(x, g.ReduceMean(x)), [1, -1]), fed(1, 2, 3))
    for size in ("n", None, 5):
        result, edit = edited(built, inputs={"x0": [size, 2, 3]}, run=True)
        assert dims_of(result.graph.output[0]) == [size or "batch", 6]
        assert edit.comparisons[1].against == "each sample alone"


def test_other_free_sizes_stay_free():
    built = graph(
        lambda g, x: g.Reshape(g.Div(x, g.Cast(g.Size(x), to=FLOAT)), [1, -1]), fed(1, "n", 2)
    )
    result, _ = check_batch(built, sizes={"n": 7}, batch=True)
    assert dims_of(result.graph.output[0]) == ["batch", "2*n"]


def test_a_batch_that_is_declared_free_but_held_by_constants_is_repaired():
    built = graph(lambda g, x: g.Gemm(g.Reshape(x, [1, -1]), weights(6, 2)), fed("batch", 2, 3))
    assert not shapewright.check(built.model).ok
    result, _ = check_batch(built, inputs={"x0": ["batch", 2, 3]})
    assert shapewright.check(result).ok


def test_a_batch_that_a_reshape_swallows_is_repaired():
    built = graph(lambda g, x: g.Softmax(g.Reshape(x, [1, -1])), fed("batch", 2, 3))
    assert dims_of(check_batch(built)[0].graph.output[0]) == ["batch", 6]


def test_an_old_batch_above_1():
    def write(g, x):
        tokens = g.Concat(np.ones((2, 1, 6), "float32"), x, axis=1)
        offsets = g.Add(
            g.Cast(g.ArgMax(g.ReduceSum(x, [2], keepdims=0), axis=1, keepdims=0), to=INT32),
            np.int32([0, 5]),
        )
        return g.Gather(g.Reshape(tokens, [10, 6]), offsets)

    built = graph(write, fed(2, 4, 6))
    result, _ = edited(built, batch=True, run=True)
    x = weights(4, 4, 6)
    wanted = np.concatenate([run(built, {"x0": half})[0] for half in np.split(x, 2)])
    assert_same(run(result, {"x0": x[:3]}), [wanted[:3]])


def repeated(g, x, n):
    rows = np.sin(np.arange(24, dtype="float32")).reshape(4, 6)
    return g.Reshape(g.Add(g.Reshape(x, [n * 4, 6]), np.tile(rows, (n, 1))), [n, 24])


ANY_BATCH = {
    "a mask read by flat positions": lambda g, x, n: g.Gather(
        g.Flatten(x, axis=2), np.arange(n * 4).reshape(n, 1, 4)
    ),
    "a constant repeated for each sample": repeated,
    "two fixed indices": lambda g, x, n: g.Gather(x, [0, 3], axis=1),
    "two batches side by side": lambda g, x, n: g.Sub(
        *g.Split(g.Softmax(g.Concat(x, g.Neg(x), axis=0)), [n, n], outputs=2)
    ),
    "two copies": lambda g, x, n: g.Tile(x, [1, 2, 1]),
    "copies of the batch": lambda g, x, n: g.ReduceMax(
        g.Reshape(g.Tile(x, [3, 1, 1]), [3, n, 24]), [0]
    ),
    "pairs": lambda g, x, n: g.Softmax(g.Reshape(x, [n * 12, 2])),
    "a squeeze of all": lambda g, x, n: g.Reshape(g.Squeeze(g.ReduceMax(x, [1])), [n, 3, 2]),
    "an affine grid": lambda g, x, n: g.AffineGrid(
        g.Reshape(g.ReduceMax(x, [1]), [n, 2, 3]), [n, 1, 3, 5]
    ),
}


@pytest.mark.parametrize("old", [1, 2])
@pytest.mark.parametrize("case", ANY_BATCH)
def test_the_result_is_the_source_at_any_batch(case, old):
    def export(n):
        return graph(lambda g, x: ANY_BATCH[case](g, x, n), fed(n, 4, 6))

    result, _ = edited(export(old), batch=True)
    for count in (1, 3):
        feeds = random_feeds(result, batch=count)
        assert_same(run(result, feeds), run(export(count), feeds))


def test_the_batch_passes_an_empty_tensor():
    def write(g, x):
        return g.Reshape(g.ArgMax(g.Slice(x, [0], [-1], [0]), axis=-1), [-1])

    result, _ = edited(graph(write, fed(1, 4)), batch=True)
    assert run(result, random_feeds(result, batch=3))[0].size == 0


def test_the_indices_of_a_pool_start_anew_with_each_sample():
    check_batch(graph(lambda g, x: g.MaxPool(x, kernel_shape=[2], outputs=2), fed(1, 4, 6)))


def test_a_constant_output_is_given_to_each_sample_if_it_has_room():
    built = graph(lambda g, x: [g.Neg(x), g.Identity([4]), g.Identity(weights(5, 4))], fed(1, 4))
    result, _ = edited(built, batch=True, run=True)
    _, lengths, anchors = run(result, random_feeds(result, batch=3))
    assert (lengths.tolist(), anchors.shape) == ([4, 4, 4], (5, 4))


def test_samples_that_were_mixed_are_refused():
    built = graph(lambda g, x: g.Sub(x, g.ReduceMean(x, [0])), fed(2, 3))
    with pytest.raises(shapewright.ModelError, match=r"ReduceMean.* works across the batch"):
        edited(built, batch=True)


FLOW = {
    "If": """g (float[1, 4] x, bool c) => (y) <int64[2] to = {1, 4}> { y = If<
        then_branch = a () => (t) { m = ReduceMax(x) t = Expand(m, to) },
        else_branch = b () => (e) { e = ConstantOfShape(to) }>(c) }""",
    "Loop": """g (float[1, 4] x) => (y, z) <int64 n = {3}, int64[2] to = {1, 4}> {
        zero = ConstantOfShape(to)
        y, z = Loop<body = b (int64 i, bool go, float[1, 4] s) => (bool on, next, top) {
            on = Identity(go) sum = Add(s, x) next = Reshape(sum, to) top = ReduceMax(sum)
        }>(n, "", zero) }""",
    "Scan": """g (float[1, 3, 4] x) => (y, z) <int64[2] to = {1, 4}> {
        zero = ConstantOfShape(to)
        y, z = Scan<num_scan_inputs = 1, scan_input_axes = [1], body = b (s, row) => (next, out) {
            sum = Add(s, row) next = Reshape(sum, to) out = Neg(next) }>(zero, x) }""",
    "a function": """g (float[1, 4] x) => (y) { a = local.centre(x) y = local.centre(a) }
        <domain: "local", opset_import: ["" : 21]>
        centre (v) => (w) { m = ReduceMax(v) w = Div(v, m) }""",
}


@pytest.mark.parametrize("flag", [True, False])
@pytest.mark.parametrize("kind", FLOW)
def test_control_flow(kind, flag):
    check_batch(parse(FLOW[kind]), feeds={"c": np.array(flag)}, batch=True)


@pytest.mark.parametrize("trips", [0, 1, 4])
@pytest.mark.parametrize(
    "step",
    [
        "next = Concat<axis = 1>(s, x)",
        """row = Unsqueeze(i, zero) count = Add(row, one) repeats = Concat<axis = 0>(count, one)
        rows = Tile(x, repeats) total = ReduceSum(rows, zero) next = Add(s, total)""",
    ],
    ids=["a state that grows", "a tensor that grows"],
)
def test_a_size_that_follows_the_trip_of_a_loop(step, trips):
    built = parse(f"""g (float[1, 4] x, int64 n) => (y)
        <int64[1] zero = {{0}}, int64[1] one = {{1}}> {{
        y = Loop<body = b (int64 i, bool go, s) => (bool on, next) {{
            on = Identity(go) {step}
        }}>(n, "", x) }}""")
    check_batch(built, feeds={"n": np.array(trips)}, batch=True)


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("y = NonZero(x)", "would differ from sample to sample"),
        ("y = local.Mystery(x)", "has no rule"),
        (
            """m = ReduceMax<keepdims = 0>(x) c = Cast<to = 9>(m) y = If<
            then_branch = a () => (t) { t = Neg(x) }, else_branch = b () => (e) { e = Abs(x) }
            >(c)""",
            "would take different paths",
        ),
    ],
)
def test_refusals(text, reason):
    with pytest.raises(shapewright.ModelError, match=reason):
        edited(parse(f"g (float[1, 4] x) => (y) {{ {text} }}"), batch=True)


def test_a_run_catches_a_false_rewrite(monkeypatch, tmp_path):
    monkeypatch.setattr(
        "shapewright.edits.batch.shapes.through",
        lambda batching, node, lift: [batching.dim(node, 0)],
    )
    built = graph(lambda g, x: g.Softmax(x, axis=0), fed(1, 3))
    with pytest.raises(shapewright.ModelError, match="differs from each sample alone"):
        shapewright.set_shapes(built.model, tmp_path / "out.onnx", batch=True, run=True)
    assert not list(tmp_path.iterdir())


def test_a_run_on_given_data():
    built = graph(lambda g, x: g.Reshape(x, [1, -1]), fed(1, 2, 3))
    result, edit = edited(built, batch=True, data={"x0": weights(5, 2, 3)})
    assert edit.comparisons[1].sizes == {"batch": 5}
    assert run(result, random_feeds(result, batch=2))[0].shape == (2, 6)
    with pytest.raises(shapewright.ReadError, match="neither the old shapes nor the new"):
        edited(built, batch=True, data={"x0": weights(1, 6)})


def test_unpooling_takes_a_batch():
    def write(g, x):
        pooled, indices = g.MaxPool(x, kernel_shape=[2], strides=[2], outputs=2)
        return g.MaxUnpool(pooled, indices, [1, 4, 7], kernel_shape=[2], strides=[2])

    check_batch(graph(write, fed(1, 4, 7)))


@pytest.mark.parametrize("options", [{"batch": True}, {"inputs": {"x1": [1, "batch", 3]}}])
def test_a_state_that_was_left_at_1_joins_a_free_batch(options):
    def write(g, x, state):
        return g.GRU(x, weights(1, 9, 2), weights(1, 9, 3), None, None, state, hidden_size=3)

    result, _ = check_batch(graph(write, fed(5, "batch", 2), fed(1, 1, 3)), **options)
    assert [dims_of(x) for x in result.graph.input] == [[5, "batch", 2], [1, "batch", 3]]


def test_a_slice_that_took_all_of_an_old_batch_goes_on_doing_so():
    result, _ = edited(graph(lambda g, x: g.Slice(x, [0], [4], [0]), fed(2, 3)), batch=True)
    assert run(result, random_feeds(result, batch=6))[0].shape == (6, 3)
