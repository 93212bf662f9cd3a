"""`set` on fused recurrent cells, whose state LiteRT does not resize."""

import numpy as np
import pytest

import shapewright
from shapewright import ModelError
from support.tflite_cases.recurrent import GATES
from support.tflite_judge import assert_gives
from support.tflite_models import (
    State,
    floats,
    interpreter_of,
    invoke,
    made,
    main_graph,
    run,
    weights,
)

TANH = {"fused_activation_function": 4}


def lstm(batch=1, rows=1):
    graph, options = main_graph(), made("UnidirectionalSequenceLSTMOptions", **TANH)
    operands = floats(batch, 6, 3), *GATES, State((rows, 5)), State((rows, 4))
    return graph.gives(graph.add("UNIDIRECTIONAL_SEQUENCE_LSTM", *operands, options=options))


def rnn():
    graph, options = main_graph(), made("SequenceRNNOptions", **TANH)
    operands = floats(1, 6, 3), weights(4, 3), weights(4, 4), weights(4), State((1, 4))
    return graph.gives(graph.add("UNIDIRECTIONAL_SEQUENCE_RNN", *operands, options=options))


def test_the_length_is_freed(edit):
    result, x = edit(lstm(), inputs={"x0": [1, "length", 3]}), weights(1, 9, 3)
    assert_gives(result, [x], run(lstm().packed(), x, strict=False))


@pytest.mark.parametrize("xnnpack", [False, True])
@pytest.mark.parametrize(
    "graph", [lstm(), lstm("n"), rnn()], ids=["LSTM", "said to be free", "RNN"]
)
def test_each_sample_of_a_fixed_batch_keeps_its_state_between_runs(edit, graph, xnnpack):
    result, steps = edit(graph, inputs={"x0": [4, 6, 3]}), weights(2, 4, 6, 3)
    assert sum(shapewright.infer(result).summary.operators.values()) == 1
    together = interpreter_of(result, xnnpack)
    alone = [interpreter_of(graph.packed()) for _ in range(4)]
    for x in steps:
        wanted = [invoke(own, [x[at : at + 1]])[0] for at, own in enumerate(alone)]
        np.testing.assert_allclose(invoke(together, [x])[0], np.concatenate(wanted), atol=1e-5)


def test_a_fixed_batch_goes_with_a_free_length_and_is_run(edit):
    result, x = edit(lstm(), inputs={"x0": [2, "length", 3]}, run=True), weights(2, 9, 3)
    wanted = [run(lstm().packed(), own[None], strict=False)[0] for own in x]
    assert_gives(result, [x], [np.concatenate(wanted)])


@pytest.mark.parametrize("batch", [1, 2, 7])
def test_a_batch_above_one_gets_another_number(edit, batch):
    result, x = edit(lstm(3, 3), inputs={"x0": [batch, 6, 3]}), weights(batch, 6, 3)
    assert_gives(result, [x], [np.concatenate([run(lstm().packed(), own[None])[0] for own in x])])


def test_a_quantised_state_is_run_at_another_batch(edit):
    graph, codes = main_graph(), {"dtype": "int8", "scale": 1 / 64}
    feature, time, bias = (
        graph.constant((weights(*dims) * 50).astype(dtype), scale=1 / 64)
        for dims, dtype in (((4, 3), "int8"), ((4, 2), "int16"), ((4,), "int32"))
    )
    state = graph.tensor((1, 8), "int16", scale=1 / 64, is_variable=True)
    operands = graph.input("x", (1, 3), **codes), feature, time, bias, state
    options = made("SVDFOptions", rank=1, fused_activation_function=1)
    graph.gives(graph.add("SVDF", *operands, options=options, **codes))
    result, x = edit(graph, inputs={"x": [2, 3]}, run=True), (weights(2, 3) * 50).astype("int8")
    assert_gives(result, [x], [np.concatenate([run(graph.packed(), own[None])[0] for own in x])])


def test_a_free_batch_is_refused(edit):
    with pytest.raises(ModelError, match=r"state in a tensor of \[batch, 5\].*batch a number"):
        edit(lstm(), batch=True)
