"""Recurrent layers, against onnxruntime."""

import numpy as np
import pytest

from support.onnx_models import check, fed, grid, single

GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}
HIDDEN = 5


def weights(op, directions):
    rows = GATES[op] * HIDDEN
    shapes = (directions, rows, 3), (directions, rows, HIDDEN), (directions, 2 * rows)
    return [np.zeros(shape, np.float32) for shape in shapes]


@pytest.mark.parametrize("op", GATES)
@pytest.mark.parametrize("direction", ["forward", "reverse", "bidirectional"])
@pytest.mark.parametrize("opset", [7, 14, 22])
def test_layer(op, direction, opset):
    directions = 2 if direction == "bidirectional" else 1
    lengths = fed("l", dtype="int32", data=lambda shape, _: np.ones(shape))
    states = [fed(directions, "s", HIDDEN)] * (2 if op == "LSTM" else 1)
    inputs = fed("t", "n", "f"), *weights(op, directions), lengths, *states
    built = single(
        op, *inputs, outputs=1 + len(states), opset=opset, direction=direction, hidden_size=HIDDEN
    )
    check(built, grid(t=[1, 4], n=[1, 2], f=[3, 4], l=[1, 2], s=[1, 2]))


@pytest.mark.parametrize("op", GATES)
def test_batch_first_with_the_hidden_size_from_the_weights(op):
    built = single(op, fed("n", "t", 3), *weights(op, 1), outputs=2, layout=1)
    assert built.shapes() == ["float32[n, t, 1, 5]", "float32[n, 1, 5]"]
