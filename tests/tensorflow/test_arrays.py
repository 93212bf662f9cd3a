"""Operators that rearrange a tensor, against TensorFlow."""

import pytest
import tensorflow.compat.v1 as tf

from support.onnx_models import fed, grid
from support.tf_graphs import check, graph

raw = tf.raw_ops
MATRIX, IMAGE = fed("n", "m"), fed("n", "m", 4, 4)

CASES = {
    "shapes": (lambda x: [tf.fill(s, 1) for s in tf.shape_n([x, x[0]])], MATRIX),
    "reshape": (lambda x: tf.reshape(x, [2, -1]), MATRIX),
    "reshape_to_a_real_zero": (lambda x: tf.reshape(x[1:], [0, 7]), MATRIX),
    "reshape_empty": (lambda x: tf.reshape(x[1:], [tf.shape(x)[0] - 1, -1]), MATRIX),
    "expand_squeeze": (lambda x: tf.squeeze(tf.expand_dims(x, -1), [0]), MATRIX),
    "transpose": (lambda x: tf.transpose(x, tf.invert_permutation([1, 3, 0, 2])), IMAGE),
    "pack": (lambda x: tf.stack([x, tf.transpose(x)], -1), MATRIX),
    "unpack": (lambda x: tf.unstack(x, 2, -1), MATRIX),
    "concat": (lambda x: tf.concat([x, tf.transpose(x)], -1), MATRIX),
    "concat_gradient": (lambda x: tf.gradients(tf.concat([x, x[1:]], 0), x), MATRIX),
    "split": (lambda x: tf.split(x, 2, 1), MATRIX),
    "split_v": (lambda x: tf.split(x, [1, -1, 1], 1), MATRIX),
    "pad": (lambda x: tf.pad(x, [[1, 2], [0, tf.shape(x)[0] - 2]]), MATRIX),
    "pad_contents": (lambda x: tf.ones(tf.pad(tf.shape(x), [[1, 0]], constant_values=2)), MATRIX),
    "reflect": (lambda x: tf.pad(x, [[1, 0], [0, 2]], "REFLECT"), MATRIX),
    "symmetric": (lambda x: tf.gradients(tf.pad(x, [[1, 0], [0, 2]], "SYMMETRIC"), x), MATRIX),
    "tile": (lambda x: tf.tile(x, tf.shape(x)), MATRIX),
    "like": (lambda x: [raw.ZerosLike(x=x), tf.ones(raw.OnesLike(x=tf.shape(x)))], MATRIX),
    "broadcast_to": (lambda x: tf.broadcast_to(x, [3, 2, 4]), MATRIX),
    "broadcast_args": (lambda x: tf.ones(raw.BroadcastArgs(s0=tf.shape(x), s1=[2])), MATRIX),
    "reverse": (lambda x: tf.ones(tf.reverse(tf.shape(x), [0])), IMAGE),
    "roll": (lambda x: tf.ones(tf.roll(tf.shape(x), 1, 0)), IMAGE),
    "ensure": (lambda x: tf.ensure_shape(x, [None, 2]), MATRIX),
    "to_batch": (lambda x: tf.space_to_batch_nd(x, [2, 3], [[1, 0], [1, 1]]), IMAGE),
    "from_batch": (lambda x: tf.batch_to_space_nd(x, [2], [[1, 2]]), IMAGE),
    "to_space": (lambda x: tf.depth_to_space(x, 2), IMAGE),
    "to_depth": (lambda x: tf.space_to_depth(x, 2), IMAGE),
    "mean_gradient": (lambda x: tf.gradients(tf.reduce_mean(x, 1), x), IMAGE),
    "prod_gradient": (lambda x: tf.gradients(tf.reduce_prod(x, 1), x), IMAGE),
}


@pytest.mark.parametrize("name", CASES)
def test_operator(name):
    check(graph(*CASES[name]), grid(n=[1, 2, 4], m=[1, 2, 3, 4]))
