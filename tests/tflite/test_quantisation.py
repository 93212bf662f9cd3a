"""`set` on models whose constants are stored as codes, or as float16."""

import numpy as np
import pytest

import shapewright
from shapewright import ModelError
from support.tflite_judge import assert_by_sample, assert_gives
from support.tflite_models import floats, ints, made, main_graph, run, unpacked, weights


def codes(*dims):
    return (weights(*dims) * 50).astype("int8")


def widened(graph, array):
    return graph.add("DEQUANTIZE", np.float16(array), dims=np.shape(array))


def test_quantised_tensors_keep_their_codes(edit):
    graph, codes = main_graph(), {"scale": 0.5, "zero": -3}
    x = graph.input("x", (1, 2, 3), "int8", **codes)
    token = graph.constant(np.int8([[[5, -7, 9]]]), **codes)
    options = made("ConcatenationOptions", axis=1)
    y = graph.add("CONCATENATION", token, x, options=options, dtype="int8", **codes)
    graph.gives(graph.add("RESHAPE", y, ints(1, 9), dtype="int8", **codes))
    result = edit(graph, batch=True)
    assert_by_sample(result, graph, (weights(3, 2, 3) * 99).astype("int8"))
    tensors = [t for t in unpacked(result).subgraphs[0].tensors if t.type == 9]
    assert {(*t.quantization.scale, *t.quantization.zeroPoint) for t in tensors} == {(0.5, -3)}


def test_a_quantised_number_is_not_computed_anew(edit):
    graph = main_graph()
    x, count = graph.input("x", (1, 6), "int8", scale=0.5), graph.constant(np.int8(60), scale=0.1)
    graph.gives(graph.add("MUL", x, count, dtype="int8", scale=0.5))
    with pytest.raises(ModelError, match="quantised"):
        edit(graph, inputs={"x": [1, "n"]}, answers={"q1": "n"})


def mean_by_hand(length, dtype):
    """In int8, 1/length has the code 127 at every length."""
    graph = main_graph()
    own = {"dtype": "int8", "scale": 0.5} if dtype == "int8" else {}
    x = graph.input("x", (1, length, 3), **own)
    total = graph.add("SUM", x, ints(1), options=made("ReducerOptions"), **own)
    if own:
        share = graph.constant(np.int8(127), scale=1 / length / 127)
    else:
        share = widened(graph, 1 / length)
    return graph.gives(graph.add("MUL", total, share, options=made("MulOptions"), **own)).packed()


@pytest.mark.parametrize("evidence", [{"assume": True}, {"like": mean_by_hand(17, "int8")}])
def test_a_count_is_seen_behind_its_code(edit, evidence):
    with pytest.raises(ModelError, match="it is quantised"):
        edit(mean_by_hand(10, "int8"), inputs={"x": [1, "n", 3]}, **evidence)


@pytest.mark.parametrize("evidence", [{"assume": True}, {"like": mean_by_hand(17, "float16")}])
def test_a_count_is_seen_in_the_few_digits_of_float16(edit, evidence):
    result = edit(mean_by_hand(10, "float16"), inputs={"x": [1, "n", 3]}, **evidence)
    assert_gives(result, [weights(1, 23, 3)], [weights(1, 23, 3).mean(1)])


def test_sinusoids_in_float16_go_on_in_float32(edit):
    def waves(length):
        angles = np.arange(length)[:, None] / 10000 ** (np.arange(16) / 16)
        return np.concatenate([np.sin(angles), np.cos(angles)], 1)

    graph = main_graph()
    table = widened(graph, waves(10))
    graph.gives(graph.add("ADD", floats(1, 10, 32), table, options=made("AddOptions")))
    result, x = edit(graph, inputs={"x0": [1, "n", 32]}, assume=True), weights(1, 40, 32)
    for xnnpack in (False, True):
        np.testing.assert_allclose(run(result, x, xnnpack=xnnpack)[0], x + waves(40), atol=2e-3)


def calibrated(length, scale, positions=None, step=0.02):
    """A dense layer, whose bias has the input's scale in its own, and learned positions."""
    graph, own = main_graph(), {"dtype": "int8", "scale": 0.1}
    x = graph.input("x", (1, length, 4), "int8", scale=scale)
    bias = graph.constant(np.int32(np.rint(weights(5) / scale / 0.01)), scale=scale * 0.01)
    options = made("FullyConnectedOptions", keep_num_dims=True)
    operands = x, graph.constant(codes(5, 4), scale=0.01), bias
    y = graph.add("FULLY_CONNECTED", *operands, options=options, **own)
    if positions is not None:
        table = graph.constant(np.int8(np.rint(positions[:length] / step)), scale=step)
        y = graph.add("ADD", y, table, options=made("AddOptions"), **own)
    return graph.gives(y).packed()


def test_another_export_may_have_been_calibrated_otherwise(edit):
    result = edit(calibrated(6, 0.03), inputs={"x": [1, "n", 4]}, like=calibrated(11, 0.04))
    assert_gives(result, [codes(1, 9, 4)], run(calibrated(9, 0.03), codes(1, 9, 4)))


@pytest.mark.parametrize("step", [0.02, 0.04])
def test_a_table_of_another_export_gets_the_codes_of_the_model(edit, step):
    positions, x = np.rint(weights(11, 5) * 20) * 0.04, codes(1, 9, 4)
    other = calibrated(11, 0.03, positions, step)
    result = edit(calibrated(6, 0.03, positions), inputs={"x": [1, "n", 4]}, like=other)
    np.testing.assert_array_equal(run(result, x), run(calibrated(9, 0.03, positions), x))


def test_a_table_is_not_cut_off_at_the_old_range(edit):
    positions = np.rint(weights(11, 5) * 20) * 0.04
    positions[-1] = 4
    other = calibrated(11, 0.03, positions, 0.04)
    with pytest.raises(ModelError, match="does not hold its new numbers"):
        edit(calibrated(6, 0.03, positions), inputs={"x": [1, "n", 4]}, like=other)


def test_fixing_sizes_leaves_weights_as_they_are_stored(edit):
    graph, own = main_graph(), {"dtype": "int8", "scale": 0.5, "zero": 3}
    stored = graph.constant(codes(4, 2), scale=0.5, zero=3)
    turned = graph.add("DEQUANTIZE", graph.add("TRANSPOSE", stored, ints(1, 0), **own))
    y = graph.add("MUL", floats("n", 2, 4), graph.add("NEG", turned), options=made("MulOptions"))
    graph.gives(graph.add("ADD", y, widened(graph, weights(4)), options=made("AddOptions")))
    result, x = edit(graph, dims={"x0_0": 3}), weights(3, 2, 4)
    assert shapewright.infer(result).summary.operators["DEQUANTIZE"] == 2
    assert_gives(result, [x], run(graph.packed(), x))


def test_a_cut_may_end_at_a_float16_weight(edit):
    graph = main_graph()
    bias = widened(graph, weights(4))
    graph.gives(graph.add("ADD", floats(1, 4), bias, options=made("AddOptions"), name="y"))
    result = edit(graph, outputs=["y", f"t{bias}"])
    assert_gives(
        result, [weights(1, 4)], [weights(1, 4) + np.float16(weights(4)), np.float16(weights(4))]
    )
