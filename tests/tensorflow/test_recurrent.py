"""Fused recurrent operators, against TensorFlow."""

import pytest
import tensorflow.compat.v1 as tf

from support.onnx_models import fed, grid
from support.tf_graphs import check, graph

raw = tf.raw_ops
SEQUENCES, STATE = fed("t", "n", "f"), fed("m", "c")
SIZES = grid(t=[3], n=[1, 2], f=[4, 5], m=[1, 2], c=[2, 3])
GATES = ("i", "cs", "f", "o", "ci", "co")


def lstm_inputs(h):
    peepholes = {name: tf.ones(3) for name in ("wci", "wcf", "wco")}
    return {"cs_prev": h, "h_prev": h, "w": tf.ones([7, 12]), "b": tf.ones(12), **peepholes}


def lstm_cell(x, h):
    given = {"x": x[0], **lstm_inputs(h), "use_peephole": True}
    y = raw.LSTMBlockCell(**given)
    gates = {name: getattr(y, name) for name in GATES}
    return [y, raw.LSTMBlockCellGrad(**given, **gates, cs_grad=y.cs, h_grad=y.h)]


def lstm_layer(x, h):
    y = raw.BlockLSTMV2(seq_len_max=tf.constant(2, tf.int64), x=x, **lstm_inputs(h))
    return [y, tf.gradients(y.h, [x, h, *y.h.op.inputs[4:]])]


def gru_cell(x, h):
    weights = {"w_ru": [7, 6], "w_c": [7, 3], "b_ru": [6], "b_c": [3]}
    given = {"x": x[0], "h_prev": h, **{name: tf.ones(shape) for name, shape in weights.items()}}
    y = raw.GRUBlockCell(**given)
    return [y, raw.GRUBlockCellGrad(**given, r=y.r, u=y.u, c=y.c, d_h=y.h)]


@pytest.mark.parametrize("write", [lstm_cell, lstm_layer, gru_cell])
def test_operator(write):
    check(graph(write, SEQUENCES, STATE), SIZES)


@pytest.mark.parametrize("mode", ["lstm", "gru"])
@pytest.mark.parametrize("direction", ["unidirectional", "bidirectional"])
def test_cudnn_agrees_with_the_definition(mode, direction):
    """No CPU runs it, so TensorFlow's own shapes at fixed sizes are the reference."""

    def write(x, h):
        given = {"input": x, "input_h": h, "input_c": h, "params": tf.ones(9)}
        return raw.CudnnRNNV2(**given, rnn_mode=mode, direction=direction)[:3]

    built = graph(write, fed(5, 3, 4), fed(2, 3, 6))
    stated = [built.graph.get_tensor_by_name(name).shape.as_list() for name in built.outputs]
    assert built.shapes() == [f"float32{shape}" for shape in stated]
