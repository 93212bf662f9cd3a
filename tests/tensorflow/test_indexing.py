"""Slices, gathers and searches, against TensorFlow."""

import random

import numpy as np
import pytest
import tensorflow.compat.v1 as tf

from support.onnx_models import fed, grid
from support.tf_graphs import check, graph, veiled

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
    "gather_counted": lambda x: tf.gather(x, tf.range(tf.shape(x)[1])),
    "gather_rows": lambda x: tf.raw_ops.Gather(params=x, indices=[1]),
    "gather_nd_slices": lambda x: tf.gather_nd(x, tf.zeros([tf.shape(x)[0] // 2, 1], "int32")),
    "gather_nd_whole": lambda x: tf.gather_nd(x, tf.zeros([2, 0], "int32")),
    "gather_nd_lenient": lambda x: tf.gather_nd(x, [[3]], bad_indices_policy="IGNORE"),
    "scatter_bounds": lambda x: tf.scatter_nd([[0, 1], [2, 0]], tf.ones([2, 3]), tf.shape(x)),
    "scatter_counted": lambda x: tf.scatter_nd(tf.range(tf.shape(x)[0])[:, None], x, [2, 1, 3]),
    "scatter_lenient": lambda x: tf.raw_ops.TensorScatterUpdate(
        tensor=x, indices=[[3, 3, 0]], updates=[1.0], bad_indices_policy="IGNORE"
    ),
    "scatter_into_bounds": lambda x: tf.tensor_scatter_nd_max(x, [[1, 1, 2]], [1.0]),
    "scatter_rows": lambda x: tf.tensor_scatter_nd_update(x, tf.range(tf.shape(x)[0])[:, None], x),
    "unravel": lambda x: [tf.unravel_index(at, tf.shape(x) + 1) for at in (0, [0, 1])],
    "partition": lambda x: tf.dynamic_partition(x, [1, 1], 2),
    "stitch_counted": lambda x: tf.dynamic_stitch([tf.range(tf.shape(x)[0]) * 2], [x]),
    "one_hot": lambda x: tf.one_hot(tf.cast(x, "int32"), tf.shape(x)[0], axis=1),
    "top_k": lambda x: tf.nn.top_k(x, tf.shape(x)[1]),
    "search": lambda x: tf.raw_ops.LowerBound(sorted_inputs=x[0], values=x[:, 0]),
    "stitch": lambda x: tf.ones(tf.dynamic_stitch([[0, 1, 2], 1], [tf.shape(x), 7])),
    "list_diff": lambda x: tf.ones(tf.setdiff1d([4, 5, 6], [5])[0]),
}

BY_DATA = {
    "where": tf.where,
    "unique": lambda x: tf.unique_with_counts(x[:, 0, 0]),
    "unique_rows": lambda x: tf.raw_ops.UniqueV2(x=x, axis=[1]),
    "list_diff": lambda x: tf.setdiff1d(x[:, 0, 0], [1.0]),
    "stitch": lambda x: tf.dynamic_stitch([tf.cast(x[:, 0, 0], "int32")], [x]),
    "slice": lambda x: x[tf.cast(x[0, 0, 1], "int32") :, :: tf.cast(x[0, 0, 1], "int32")],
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


@pytest.mark.parametrize("name", CASES)
def test_operator_on_an_empty_input(name):
    check(graph(lambda x: CASES[name](veiled(x[1:, 1:])), CUBE), SIZES, must_run=False)


def random_slice(rng, x, computed=()):
    """Any bounds under any masks, also those that Python's syntax cannot write."""
    count = rng.randint(0, 4)
    bounds = [*range(-4, 5), 2**31 - 1, -(2**31), *computed * 2]
    begin, end = (tf.cast([rng.choice(bounds) for _ in range(count)], "int32") for _ in "be")
    strides = tf.constant(rng.choices([1, 1, 1, 2, 3, -1, -1, -2], k=count), "int32")
    odds = {"begin": 0.3, "end": 0.3, "ellipsis": 0.15, "new_axis": 0.2, "shrink_axis": 0.2}
    masks = {
        f"{name}_mask": sum(1 << at for at in range(count + 1) if rng.random() < chance)
        for name, chance in odds.items()
    }
    return tf.raw_ops.StridedSlice(
        input=veiled(x), begin=veiled(begin), end=veiled(end), strides=veiled(strides), **masks
    )


@pytest.mark.parametrize("seed", range(50))
def test_random_strided_slice(seed):
    def write(x):
        size = tf.shape(x)[0]
        return random_slice(random.Random(seed), x[:, 1:], (size, size - 3) if seed % 2 else ())

    check(graph(write, CUBE), SIZES, must_run=False)


@pytest.mark.parametrize("seed", range(25))
def test_random_strided_slice_keeps_the_elements(seed):
    def write(x):
        n, m, _ = tf.unstack(tf.shape(x))
        part = random_slice(random.Random(seed), tf.stack([[n, 2, m], [3, m + 1, 1]]))
        return [
            tf.zeros([size]) for size in tf.unstack(tf.pad(tf.reshape(part, [-1]), [[0, 6]])[:6], 6)
        ]

    check(graph(write, CUBE), grid(n=[4], m=[5]), must_run=False)


CUT = {"begin": [1], "end": [0], "strides": [1], "end_mask": 1}
WRITES = {
    "slice": lambda x, y: tf.raw_ops.TensorStridedSliceUpdate(input=x, value=y, **CUT),
    "row": lambda x, y: tf.raw_ops.TensorStridedSliceUpdate(
        input=x, value=veiled(y), **CUT, shrink_axis_mask=1
    ),
    "gradient": lambda x, y: tf.raw_ops.StridedSliceGrad(shape=tf.shape(x), dy=y, **CUT),
    "rows": lambda x, y: tf.raw_ops.InplaceUpdate(x=x, i=[0, 0], v=y),
}


@pytest.mark.parametrize("name", WRITES)
def test_what_is_written_into_a_part_must_fit_it(name):
    built = graph(WRITES[name], fed("n", 3), fed("k", "m"))
    assert check(built, grid(n=[1, 2, 3], k=[1, 2, 3], m=[1, 2, 3])).caught
