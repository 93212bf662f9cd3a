"""`set` on TFLite models, held against LiteRT's builtin kernels and XNNPACK."""

import numpy as np
import pytest

import shapewright
from shapewright import ModelError
from support.tflite_cases.control_flow import initialize, variable
from support.tflite_judge import assert_by_sample, assert_gives
from support.tflite_models import (
    Fed,
    floats,
    interpreter_of,
    ints,
    invoke,
    made,
    main_graph,
    run,
    unpacked,
    weights,
)

RELU = {"fused_activation_function": 1}
PLANE = {"stride_h": 1, "stride_w": 1}


def dense(graph, x, *dims, **options):
    return graph.add(
        "FULLY_CONNECTED", x, weights(*dims), None, options=made("FullyConnectedOptions", **options)
    )


def test_sizes_are_freed_and_declared(detector, edit):
    result = edit(
        detector.read_bytes(), inputs={"image": ["batch", "height", "width", 3]}, run=True
    )
    subgraph = unpacked(result).subgraphs[0]
    y = subgraph.tensors[subgraph.outputs[0]]
    assert (y.name, [*y.shape], [*y.shapeSignature]) == (
        b"PartitionedCall:0",
        [1, 64, 4],
        [-1, -1, 4],
    )
    assert str(*shapewright.infer(result).inputs.values()) == "int8[batch, height, width, 3]"
    runner = interpreter_of(result, xnnpack=True).get_signature_runner()
    assert runner(image=np.ones((2, 20, 8, 3), "int8"))["boxes"].shape == (2, 10, 4)


def test_fixed_sizes_leave_no_size_arithmetic(detector, edit):
    free = edit(detector.read_bytes(), inputs={"image": ["batch", "height", "width", 3]})
    fixed = edit(free, dims={"batch": 2, "height": 8, "width": 12})
    assert sum(shapewright.infer(fixed).summary.operators.values()) == 4
    assert unpacked(fixed).metadata in (None, [])
    x = (weights(2, 8, 12, 3) * 99).astype("int8")
    assert_gives(fixed, [x], run(free, x))


def test_a_stored_shape_is_one_that_runs(edit):
    graph = main_graph()
    y = graph.add(
        "SPACE_TO_DEPTH", floats(1, "h", 2, 1), options=made("SpaceToDepthOptions", block_size=2)
    )
    interpreter_of(edit(graph.gives(y))).allocate_tensors()


def test_a_dense_layer_that_flattens_keeps_the_samples_apart(edit):
    graph = main_graph()
    rows = dense(graph, floats(1, 3, 4), 5, 4, **RELU)
    graph.gives(dense(graph, rows, 2, 15))
    assert_by_sample(edit(graph, batch=True), graph, weights(3, 3, 4))
    with pytest.raises(ModelError, match="Cannot free length"):
        edit(graph, inputs={"x0": [1, "length", 4]}, assume=True)


def test_a_global_pool_keeps_its_activation(edit):
    graph = main_graph()
    options = made("Pool2DOptions", padding=1, filter_height=4, filter_width=5, **PLANE, **RELU)
    graph.gives(graph.add("AVERAGE_POOL_2D", floats(1, 4, 5, 8), options=options))
    result, x = edit(graph, inputs={"x0": [1, "h", "w", 8]}, assume=True), weights(1, 7, 3, 8)
    assert_gives(result, [x], [np.maximum(x.mean((1, 2), keepdims=True), 0)])


def test_frames_follow_the_length(edit):
    graph = main_graph()
    blocks = graph.add("RESHAPE", floats(1, 40), ints(1, 10, 4))
    starts = np.int32(2 * np.arange(4)[:, None] + np.arange(3))
    frames = graph.add("GATHER", blocks, starts, options=made("GatherOptions", axis=1))
    graph.gives(graph.add("RESHAPE", frames, ints(1, 4, 12)))
    result, x = edit(graph, inputs={"x0": [1, "length"]}, assume=True), weights(1, 63)
    assert_gives(result, [x], [np.lib.stride_tricks.sliding_window_view(x, 12, 1)[:, ::8]])


def test_a_slice_is_no_longer_held_to_its_stored_shape(edit):
    graph = main_graph()
    graph.gives(graph.add("SLICE", floats(1, 4), ints(0, 1), ints(-1, 2), dims=(1, 2)))
    assert_by_sample(edit(graph, batch=True), graph, weights(3, 4))


def test_a_loop_body_gets_the_sizes_that_it_needs(edit):
    """Its state has the batch only after the first trip, which must read it from outside."""
    graph = main_graph()
    test, body = graph.another(), graph.another()
    for own in (test, body):
        count, state, x = (
            own.input("i", (), "int32"),
            own.input("s", (1, 6)),
            own.input("x", (1, 6)),
        )
    test.gives(test.add("LESS", count, np.int32(3), dtype="bool"))
    pairs = body.add(
        "TRANSPOSE", body.add("RESHAPE", body.add("ADD", state, x), ints(2, 3)), ints(1, 0)
    )
    following = body.add("ADD", count, np.int32(1), dtype="int32")
    body.gives(following, body.add("RESHAPE", pairs, ints(1, 6)), x)
    outputs = [graph.tensor(dtype="int32"), graph.tensor(), graph.tensor()]
    options = made("WhileOptions", cond_subgraph_index=1, body_subgraph_index=2)
    graph.node("WHILE", [np.int32(0), weights(1, 6), floats(1, 6)], outputs, options)
    assert_by_sample(edit(graph.gives(outputs[1]), batch=True), graph, weights(4, 6))


def filled_row_by_row(length):
    """As the converter writes a list: each trip joins the rows before and after its own."""
    graph = main_graph()
    test, body = graph.another(), graph.another()
    for own in (test, body):
        count = own.input("i", (), "int32")
        rows, x = (own.input(name, (length, 3)) for name in ("rows", "x"))
    test.gives(test.add("LESS", count, np.int32(length), dtype="bool"))
    following, joins = (
        body.add("ADD", count, np.int32(1), dtype="int32"),
        made("ConcatenationOptions"),
    )

    def bound(first, second):
        first = body.add("RESHAPE", first, ints(1), dtype="int32")
        return body.add("CONCATENATION", first, ints(second), options=joins, dtype="int32")

    before = body.add("SLICE", rows, ints(0, 0), bound(count, -1))
    after = body.add("SLICE", rows, bound(following, 0), ints(-1, -1))
    row = body.add("RESHAPE", body.add("NEG", body.add("GATHER", x, count)), ints(1, 3))
    body.gives(following, body.add("CONCATENATION", before, row, after, options=joins), x)
    outputs = [graph.tensor(dtype="int32"), graph.tensor(), graph.tensor()]
    options = made("WhileOptions", cond_subgraph_index=1, body_subgraph_index=2)
    start = np.zeros((length, 3), "float32")
    graph.node("WHILE", [np.int32(0), start, floats(length, 3)], outputs, options)
    return graph.gives(outputs[1]).packed()


def test_another_export_settles_the_bounds_that_a_loop_computes(edit):
    result = edit(filled_row_by_row(10), inputs={"x0": ["n", 3]}, like=filled_row_by_row(17))
    assert_gives(result, [weights(6, 3)], [-weights(6, 3)])


def test_the_bounds_of_whole_axes_are_no_questions():
    edit = shapewright.set_shapes(filled_row_by_row(10), inputs={"x0": ["n", 3]}, assume=True)
    assert [question.answer for question in edit.questions] == ["n", "n"]


def branches():
    """Both sides of two branches are the same two subgraphs."""
    graph = main_graph()
    then, otherwise = graph.another(), graph.another()
    then.gives(then.add("TILE", then.add("RESHAPE", floats(1, 4), ints(1, 4)), ints(1, 1)))
    otherwise.gives(otherwise.add("NEG", floats(1, 4)))
    options = made("IfOptions", then_subgraph_index=1, else_subgraph_index=2)
    x, flag = graph.input("x", (1, 4)), graph.input("flag", (), "bool")
    first = graph.add("IF", flag, x, options=options)
    return graph.gives(graph.add("IF", flag, graph.add("EXP", first), options=options, name="y"))


@pytest.mark.parametrize("flag", [True, False])
def test_branches_are_batched_or_folded(edit, flag):
    x, sign = weights(3, 4), 1 if flag else -1
    wanted = [sign * np.exp(sign * x)]
    assert_gives(edit(branches(), batch=True), [x, np.array(flag)], wanted)
    folded = edit(branches(), batch=True, values={"flag": flag})
    assert_gives(folded, [x], wanted)
    result = shapewright.infer(folded)
    assert ("IF" in result.summary.operators, list(result.outputs)) == (False, ["y"])


def test_a_value_is_passed_into_a_composite(edit):
    graph = main_graph()
    inner = graph.another()
    inner.gives(inner.add("RESHAPE", floats(1, 2, 3), ints(1, 6)))
    options = made("StableHLOCompositeOptions", name="flat", composite_attributes=[0])
    options.decompositionSubgraphIndex = 1
    graph.gives(graph.add("STABLEHLO_COMPOSITE", floats(1, 2, 3), options=options))
    result = edit(graph, batch=True)
    assert_by_sample(result, graph, weights(3, 2, 3))
    assert unpacked(result).subgraphs[0].operators[0].builtinOptions2.name == b"shapewright/flat"


def test_a_cut_keeps_the_signature_true(detector, edit):
    result = edit(detector.read_bytes(), starts="stem/Relu", outputs="head/Reshape")
    x, runner = weights(1, 8, 8, 4), interpreter_of(result).get_signature_runner()
    np.testing.assert_array_equal(runner(stem_Relu=x)["head_Reshape"], x.reshape(1, 64, 4))


def stream():
    """Gives the sum of all its inputs so far."""
    graph = main_graph()
    x = graph.input("x", (1, 4))
    initialize(graph, v=weights(1, 4))
    before = graph.add("READ_VARIABLE", handle := variable(graph), dims=(1, 4))
    total = graph.add("ADD", before, x, options=made("AddOptions"), dims=(1, 4), name="total")
    graph.node("ASSIGN_VARIABLE", [handle, total], [])
    return graph.gives(graph.add("NEG", total, dims=(1, 4)))


@pytest.mark.parametrize("xnnpack", [False, True])
@pytest.mark.parametrize("batch", ["batch", 50])
def test_each_sample_of_a_stream_has_its_own_state(edit, batch, xnnpack):
    interpreter = interpreter_of(edit(stream(), inputs={"x": [batch, 4]}), xnnpack)
    steps = weights(3, 50, 4)
    found = [invoke(interpreter, [x])[0] for x in steps]
    np.testing.assert_allclose(found, -weights(1, 4) - steps.cumsum(0), atol=1e-5)


def test_a_cut_keeps_what_writes_the_state_that_it_reads(edit):
    interpreter, x = interpreter_of(edit(stream(), outputs="total")), weights(1, 4)
    np.testing.assert_allclose(
        [invoke(interpreter, [x])[0] for _ in range(2)], [2 * x, 3 * x], 1e-5
    )


def test_a_state_is_not_assigned_a_shape_that_it_is_not_read_at(edit):
    graph = main_graph()
    initialize(graph, v=weights(1, 4))
    y = graph.add("READ_VARIABLE", handle := variable(graph), dims=(1, 4))
    graph.node("ASSIGN_VARIABLE", [handle, floats(1, 4)], [])
    with pytest.raises(ModelError, match="is read at its old one"):
        edit(graph.gives(y), inputs={"x0": [1, "n"]}, assume=True)


def test_an_embedding_takes_a_batch(edit):
    graph = main_graph()
    ids = graph.add("RESHAPE", Fed((1, 3), "int32"), ints(3), dtype="int32")
    graph.gives(
        graph.add("RESHAPE", graph.add("EMBEDDING_LOOKUP", ids, weights(9, 2)), ints(1, 3, 2))
    )
    assert_by_sample(edit(graph, batch=True), graph, ints([1, 2, 3], [8, 0, 4]))


def test_the_data_may_name_inputs_and_outputs_by_their_keys(edit):
    graph = main_graph()
    x = graph.input("serving_default_x:0", (1, 12))
    graph.sign("main", {"x": x}, {"share": graph.add("DIV", x, np.float32(24), name="call:0")})
    x = weights(1, 7)
    result = edit(graph, inputs={"x": [1, "n"]}, data={"x": x, "share": x / 14})
    assert_gives(result, [weights(1, 3)], [weights(1, 3) / 6])


def test_a_target_that_the_data_decides_gets_no_batch(edit):
    graph = main_graph()
    x = graph.input("x", (1, 6))
    sizes = graph.add("CAST", graph.add("ABS", floats(2)), dtype="int32")
    options = made("ConcatenationOptions")
    target = graph.add("CONCATENATION", ints(1), sizes, options=options, dtype="int32")
    graph.gives(graph.add("RESHAPE", x, target, name="y"))
    with pytest.raises(ModelError, match="needs the sizes of y in order to make it"):
        edit(graph, inputs={"x": ["batch", 6]})


def test_a_model_that_only_gives_a_constant_is_freed(edit):
    graph = main_graph()
    graph.input("x", (1, 4))
    result = edit(graph.gives(graph.constant(weights(3))), inputs={"x": [1, "n"]})
    assert_gives(result, [weights(1, 7)], [weights(3)])
