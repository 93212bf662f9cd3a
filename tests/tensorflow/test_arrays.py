"""Operators that rearrange a tensor, against TensorFlow."""

import pytest
import tensorflow.compat.v1 as tf

from support.onnx_models import fed, grid
from support.tf_graphs import check, graph, veiled

raw = tf.raw_ops
SIZES = grid(n=[1, 2, 4], m=[1, 2, 3, 4])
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
    "size_and_rank": (lambda x: tf.ones([raw.Size(input=x), raw.Rank(input=x)]), MATRIX),
    "concat_axis_first": (lambda x: raw.Concat(concat_dim=0, values=[x, x[:, :2]]), MATRIX),
    "reverse_flagged": (lambda x: tf.ones(raw.Reverse(tensor=tf.shape(x), dims=[True])), IMAGE),
    "reverse_sequence": (lambda x: tf.reverse_sequence(x, [1, 0], 1, 0), MATRIX),
    "empty": (lambda x: raw.Empty(shape=tf.shape(x) - 1, dtype="float32"), MATRIX),
    "tile_gradient": (lambda x: tf.gradients(tf.tile(x, [2, 3]), x), MATRIX),
    "mirror_one_axis": (lambda x: tf.pad(x, [[0, 0], [1, 1]], "REFLECT"), MATRIX),
    "mean_gradient": (lambda x: tf.gradients(tf.reduce_mean(x, 1), x), IMAGE),
    "prod_gradient": (lambda x: tf.gradients(tf.reduce_prod(x, 1), x), IMAGE),
}


@pytest.mark.parametrize("name", CASES)
def test_operator(name):
    check(graph(*CASES[name]), SIZES)


@pytest.mark.parametrize("name", CASES)
def test_operator_on_an_empty_input(name):
    write, given = CASES[name]
    check(graph(lambda x: write(x[1:, 1:]), given), SIZES, must_run=False)


@pytest.mark.parametrize("target", [(0, -1), (0, 2, -1), (-1, 3), (2, 0, 5), (-1,)], ids=str)
def test_reshape_of_what_may_be_empty(target):
    check(graph(lambda x: tf.reshape(veiled(x[1:]), target), MATRIX), SIZES)


def test_reshape_rounds_down_beside_a_computed_zero():
    check(graph(lambda x: tf.reshape(x[1:], [tf.shape(x)[0] - 1, 2, -1]), MATRIX), SIZES)


def test_squeeze_follows_both_ranks():
    check(graph(lambda x: tf.ones([tf.rank(tf.squeeze(x))]), fed("n", 1, 3)), grid(n=[1, 2]))


BY_DATA = {
    "expand": tf.expand_dims,
    "concat": lambda x, at: tf.concat([x, x], at),
    "split": lambda x, at: [tf.split(x, 1, at), tf.split(x, [-1, at], 1)],
    "transpose": lambda x, at: tf.transpose(x, [1 - at, at]),
    "pad": lambda x, at: tf.pad(x, [[at, 1], [0, 0]]),
    "tile": lambda x, at: tf.tile(x, [at, 2]),
    "reshape": lambda x, at: tf.reshape(x, [at - 1, 1]),
}


@pytest.mark.parametrize("name", BY_DATA)
def test_size_that_rests_on_the_data_is_not_guessed(name):
    check(graph(BY_DATA[name], MATRIX, fed(dtype="int32")), SIZES, exact=False)
