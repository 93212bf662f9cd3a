"""The proof that samples do not mix, against TensorFlow on a batch and on its samples alone."""

import numpy as np
import pytest
import tensorflow.compat.v1 as tf

from shapewright.analysis.independence.proof import first_mixing
from shapewright.api.sources import Opened
from shapewright.formats.tensorflow.independence import OPERATORS
from support.onnx_models import fed
from support.tf_graphs import graph, session

NUMBERS = np.random.default_rng(0)
W = NUMBERS.normal(size=(2, 2, 4, 4)).astype("float32")


def recurrent(x, cell=tf.tanh):
    steps = tf.TensorArray(tf.float32, 6).unstack(tf.transpose(x, [1, 0, 2]))

    def body(at, state, seen):
        state = cell(state @ W[0, 0] + steps.read(at))
        return at + 1, state, seen.write(at, state)

    start = 0, tf.zeros([tf.shape(x)[0], 4]), tf.TensorArray(tf.float32, 6)
    return tf.transpose(tf.while_loop(lambda at, *_: at < 6, body, start)[2].stack(), [1, 0, 2])


def last_steps(x):
    return tf.gather_nd(
        x, tf.stack([tf.range(tf.shape(x)[0]), tf.argmax(x[..., 0], 1, output_type="int32")], 1)
    )


CASES = {
    "recurrent": (recurrent, None),
    "a softmax across rows": (lambda x: recurrent(x, lambda h: h - tf.reduce_max(h, 0)), "Max"),
    "last steps": (last_steps, None),
    "dilated": (lambda x: tf.nn.atrous_conv2d(x[:, None], W, 2, "SAME"), None),
    "transposed": (
        lambda x: tf.nn.conv2d_transpose(x[:, None], W, [tf.shape(x)[0], 2, 12, 4], 2),
        None,
    ),
    "a branch": (lambda x: tf.cond(tf.shape(x)[1] > 2, lambda: -x, lambda: x), None),
    "a scaled sum": (lambda x: x / tf.cast(tf.shape(x)[0], "float32"), "RealDiv"),
    "backward": (lambda x: x[::-1], "StridedSlice"),
}


@pytest.mark.parametrize("has_functions", [False, True])
@pytest.mark.parametrize("name", CASES)
def test_the_proof_agrees_with_runs(name, has_functions, monkeypatch):
    from tensorflow.python.ops import control_flow_util

    monkeypatch.setattr(control_flow_util, "ENABLE_CONTROL_FLOW_V2", has_functions)
    write, op = CASES[name]
    built = graph(write, fed("n", 6, 4))
    inference = Opened(built.model, outputs=built.outputs).infer()
    mixing = first_mixing(inference, inference.bound.free[0], OPERATORS)
    assert (mixing and mixing.site.node.op) == op
    x = NUMBERS.normal(size=(3, 6, 4))
    with session(built.graph) as runner:
        whole, *alone = (runner.run(built.outputs[0], {"x0:0": v}) for v in (x, *x[:, None]))
    assert np.allclose(whole, np.concatenate(alone), atol=1e-5) == (op is None)
