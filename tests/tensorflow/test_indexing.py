"""Slices, gathers and searches, against TensorFlow."""

import numpy as np
import pytest
import tensorflow.compat.v1 as tf

from support.onnx_models import fed, grid
from support.tf_graphs import check, graph

SIZES = grid(n=[1, 2, 4], m=[1, 2, 5])
CUBE = fed("n", "m", 3)

CASES = {
    "slice": lambda x: tf.slice(x, [1, 2, 0], [1, -1, 2]),
    "slice_contents": lambda x: tf.ones(tf.slice(tf.shape(x), [1], [-1])),
    "strided_contents": lambda x: [tf.ones(tf.shape(x)[::2]), tf.ones([tf.shape(x)[-2]])],
    "computed_index": lambda x: x[:, tf.shape(x)[0] - 1],
    "strided_gradient": lambda x: tf.gradients(x[1:, ::2], x),
    "gather": lambda x: tf.gather(x, [[0, 1]], axis=1),
    "gather_batch": lambda x: tf.raw_ops.GatherV2(
        params=x, indices=tf.zeros([2, 4], "int32"), axis=1, batch_dims=1
    ),
    "gather_nd": lambda x: tf.gather_nd(x, [[0, 1], [1, 0]]),
    "scatter_nd": lambda x: tf.scatter_nd([[0], [0]], x[:, 0], [4, 3]),
    "scatter_into": lambda x: tf.tensor_scatter_nd_add(x, [[0]], tf.ones([1, 2, 3])),
    "one_hot": lambda x: tf.one_hot(tf.cast(x, "int32"), tf.shape(x)[0], axis=1),
    "top_k": lambda x: tf.nn.top_k(x, tf.shape(x)[1]),
    "search": lambda x: tf.raw_ops.LowerBound(sorted_inputs=x[0], values=x[:, 0]),
    "stitch": lambda x: tf.ones(tf.dynamic_stitch([[0, 1, 2], 1], [tf.shape(x), 7])),
    "list_diff": lambda x: tf.ones(tf.setdiff1d([4, 5, 6], [5])[0]),
}

BY_DATA = {
    "where": tf.where,
    "unique": lambda x: tf.unique_with_counts(x[:, 0, 0]),
    "partition": lambda x: tf.dynamic_partition(x, tf.cast(x[:, 0, 0], "int32"), 2),
}

INDICES = [
    np.s_[1:, :-1, ::2],
    np.s_[::-1, -3:4, -1],
    np.s_[..., None, 0],
    np.s_[None, 1, ..., None],
    np.s_[-2, 3:0:-2],
    np.s_[:, :, ..., :2],
]


@pytest.mark.parametrize("name", CASES)
def test_operator(name):
    check(graph(CASES[name], CUBE), SIZES)


@pytest.mark.parametrize("index", INDICES, ids=str)
def test_strided_slice(index):
    check(graph(lambda x: x[index], CUBE), SIZES)


@pytest.mark.parametrize("name", BY_DATA)
def test_size_that_rests_on_the_data_is_not_guessed(name):
    data = fed("n", "m", 3, data=lambda shape, _: np.indices(shape).sum(0) % 2)
    check(graph(BY_DATA[name], data), SIZES, exact=False)
