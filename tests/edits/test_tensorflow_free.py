"""Frees sizes in TensorFlow graphs, and holds the results against TensorFlow."""

from contextlib import nullcontext

import numpy as np
import pytest
import tensorflow.compat.v1 as tf
import tensorflow.compat.v2 as tf2

from shapewright import ModelError, set_shapes
from support.random_tf import dataflow
from support.tf_edits import compute, rewritten


def noise(*shape):
    return np.random.default_rng(0).normal(size=shape).astype("float32")


def traced(write, shape, flow=nullcontext):
    with flow(), tf.Graph().as_default() as built:
        tf.identity(write(tf.placeholder("float32", shape, "x")), "y")
    return built.as_graph_def(add_shapes=True)


def run(model, x):
    return compute(model, {"x:0": x}, "y:0")


def dims(x):
    return x.shape.as_list()


def flat(x):
    return tf.reshape(x, [dims(x)[0], int(np.prod(dims(x)[1:]))])


def switch():
    return tf.placeholder_with_default(False, [], "flag")


def in_branch(x):
    return tf.cond(switch(), lambda: flat(x) * 2, lambda: flat(tf.tanh(x)))


def in_case(x):
    index = tf.placeholder_with_default(1, [], "index")
    return tf.switch_case(
        index, [lambda: flat(x), lambda: flat(-x), lambda: tf.zeros_like(flat(x))]
    )


def constant_side(x):
    return tf.cond(switch(), lambda: flat(x), lambda: tf.fill(dims(flat(x)), 3.0))


def in_loop(x):
    def body(i, y):
        return i + 1, tf.tanh(y + tf.reshape(flat(x), dims(x)))

    return tf.while_loop(lambda i, _: i < 3, body, [0, tf.zeros(dims(x))])[1]


def branch_in_loop(x):
    def body(i, y):
        return i + 1, tf.cond(i > 0, lambda: tf.reshape(flat(y) * 2, dims(x)), lambda: y + x)

    return tf.while_loop(lambda i, _: i < 3, body, [0, tf.ones(dims(x))])[1]


def recurrent(x):
    def step(state, row):
        return tf.tanh(row + tf.matmul(state, noise(3, 3)))

    rows = tf.transpose(x, [1, 0, 2])
    return tf.transpose(tf.scan(step, rows, tf.zeros([dims(x)[0], 3])), [1, 0, 2])


def indexed_by_trip(x):
    def body(i, y):
        return i + 1, y + tf.reshape(tf.slice(x, [0, i, 0], [dims(x)[0], 1, 3]), dims(y))

    return tf.while_loop(lambda i, _: i < 2, body, [0, tf.zeros([dims(x)[0], 3])])[1]


def growing(x):
    def body(i, y):
        return i + 2, tf.concat([y, tf.tanh(y[:, -1:])], 1)

    shapes = [tf.TensorShape([]), tf.TensorShape([dims(x)[0], None, 3])]
    return tf.while_loop(lambda i, _: i < 6, body, [1, x], shape_invariants=shapes)[1]


def called_twice(x):
    function = tf2.function(flat, autograph=False)
    return function(x)[:, :3] + function(tf.ones([1, 3])) * function(-x[:, 0])


FLOWS = [in_branch, in_case, constant_side, in_loop, branch_in_loop, recurrent, indexed_by_trip]
FILTER = noise(3, 3, 2, 2)
IMAGES = {
    "flatten": flat,
    "ensure_shape": lambda x: tf.ensure_shape(x, dims(x)),
    "slice": lambda x: tf.slice(x, [0, 0, 0, 1], [*dims(x)[:3], 1]),
    "strided": lambda x: x[: dims(x)[0], None, ..., 1],
    "transposed": lambda x: tf.nn.conv2d_transpose(
        x, FILTER, [dims(x)[0], 2 * dims(x)[1], 2 * dims(x)[2], 2], 2
    ),
    "dilated": lambda x: tf.nn.atrous_conv2d(x, FILTER, 2, "SAME"),
    "resize": lambda x: tf.image.resize_bilinear(x, [2 * n for n in dims(x)[1:3]]),
    "pool": lambda x: tf.nn.bias_add(tf.nn.max_pool2d(x, 2, 2, "SAME"), noise(2)),
    "norm": lambda x: tf.nn.fused_batch_norm(x, *np.abs(noise(4, 2)), is_training=False)[0],
    "quantized": lambda x: tf.quantization.fake_quant_with_min_max_vars(x, -2.0, 2.0),
    "indices": lambda x: tf.nn.max_pool_with_argmax(x, [1, 2, 2, 1], [1, 2, 2, 1], "VALID")[1],
    "fill": lambda x: tf.concat([x, tf.fill([*dims(x)[:3], 1], 2.0)], 3),
    "broadcast": lambda x: x * tf.broadcast_to(tf.reduce_max(x, [1, 2], True), dims(x)),
    "split": lambda x: tf.stack(tf.split(x, [1, 1], 3)[::-1], 1),
    "shape": lambda x: tf.reshape(x, tf.concat([tf.raw_ops.Shape(input=x)[:1], [-1]], 0)),
}
# Each drops the axis of the batch, so that the node must work on one more axis.
WITHOUT_BATCH = {
    "transpose": tf.transpose,
    "reduce": lambda x: tf.reduce_sum(x, 0),
    "argmax": lambda x: tf.argmax(x, 0),
    "cumsum": lambda x: tf.cumsum(tf.reverse(x, [0, 1]), 1),
    "softmax": lambda x: tf.nn.top_k(tf.nn.softmax(x[0]), 2)[0],
    "pad": lambda x: tf.pad(x, [[1, 0], [0, 2]], constant_values=3.0),
    "tile": lambda x: tf.tile(x, [2, 2]),
    "unstack": lambda x: tf.stack(tf.unstack(x)[::-1]),
    "split": lambda x: tf.concat(tf.split(x, 2)[::-1], 0),
    "gather": lambda x: tf.gather(x, [2, 0]) + tf.gather(x, tf.argmax(x[:, 0])),
    "gather_nd": lambda x: tf.gather_nd(x, [[0, 1], [2, 2]]),
    "rows": lambda x: tf.gather_nd(x, tf.stack([tf.range(4, dtype="int64"), tf.argmax(x, 1)], 1)),
    "one_hot": lambda x: tf.one_hot(tf.argmax(x[0]), 3),
    "matmul": lambda x: tf.matmul(x, x, transpose_a=True),
    "einsum": lambda x: tf.einsum("ab,cb->ac", x, x),
    "band": lambda x: tf.linalg.band_part(x, -1, 0),
    "slice": lambda x: tf.slice(x, [1, 1], [2, -1])[::-1, None],
    "map": lambda x: tf.map_fn(tf.nn.softmax, x),
}


def check_batch(write, sample, old=1, flow=nullcontext, join=np.concatenate):
    model = traced(write, [old, *sample], flow)
    result, x = rewritten(set_shapes, model, batch=True), noise(3 * old, *sample)
    wanted = join([run(model, part) for part in np.split(x, 3)])
    np.testing.assert_allclose(run(result, x), wanted, atol=1e-5, strict=True)
    return result


@pytest.mark.parametrize("old", [1, 5])
@pytest.mark.parametrize("name", IMAGES)
def test_the_batch_passes_operators_that_hold_sizes(name, old):
    check_batch(IMAGES[name], (4, 6, 2), old)


@pytest.mark.parametrize("name", WITHOUT_BATCH)
def test_operators_take_an_axis_for_the_batch(name):
    check_batch(lambda x: WITHOUT_BATCH[name](tf.squeeze(x, 0))[None], (4, 3))


def test_an_output_that_gains_an_axis_keeps_its_name():
    check_batch(tf.reduce_sum, (4, 3), join=np.stack)


@pytest.mark.parametrize("old", [1, 5])
@pytest.mark.parametrize("flow", [nullcontext, dataflow])
@pytest.mark.parametrize("write", [*FLOWS, called_twice])
def test_the_batch_passes_control_flow(write, flow, old):
    check_batch(write, (4, 3), old, flow)


def test_the_batch_passes_a_state_that_grows():
    check_batch(growing, (4, 3))
    with pytest.raises(ModelError, match="needs the size trip_1 of while"):
        check_batch(growing, (4, 3), flow=dataflow)


@pytest.mark.parametrize("flow", [nullcontext, dataflow])
def test_the_side_that_a_default_does_not_take_is_edited_too(flow):
    result, x = check_batch(in_branch, (4, 3), flow=flow), noise(2, 4, 3)
    found = compute(result, {"x:0": x, "flag:0": True}, "y:0")
    np.testing.assert_allclose(found, 2 * x.reshape(2, 12))


@pytest.mark.parametrize(
    "write", [lambda x: tf.cumsum(x, 0), lambda x: x - tf.reduce_mean(x), lambda x: x[::-1]]
)
def test_an_old_batch_whose_samples_mix_is_refused(write):
    with pytest.raises(ModelError):
        set_shapes(traced(write, [5, 4]), batch=True)


def check_sizes(write, old, free, new, flow=nullcontext):
    result = rewritten(set_shapes, traced(write, old, flow), inputs={"x": free}, assume=True)
    x = noise(*new)
    np.testing.assert_allclose(
        run(result, x), run(traced(write, new, flow), x), atol=1e-5, strict=True
    )


@pytest.mark.parametrize("name", IMAGES)
def test_an_image_size_is_freed(name):
    check_sizes(IMAGES[name], [1, 10, 14, 2], [1, "height", "width", 2], [1, 7, 9, 2])


@pytest.mark.parametrize("flow", [nullcontext, dataflow])
@pytest.mark.parametrize("write", [*FLOWS, called_twice])
def test_a_length_is_freed_in_control_flow(write, flow):
    check_sizes(write, [1, 7, 3], [1, "length", 3], [1, 11, 3], flow)


def test_a_resize_after_a_global_pool_goes_back_to_the_size_of_the_map():
    def write(x):
        pooled = tf.nn.avg_pool2d(x, dims(x)[1:3], dims(x)[1:3], "VALID")
        return tf.concat([IMAGES["dilated"](x), tf.image.resize_bilinear(pooled, dims(x)[1:3])], 3)

    check_sizes(write, [1, 10, 14, 2], [1, "height", "width", 2], [1, 7, 9, 2])


@pytest.mark.parametrize("flow", [nullcontext, dataflow])
def test_a_list_that_grows_follows_the_trip_count(flow):
    def write(x):
        rows = tf.TensorArray("float32", 0, dynamic_size=True)
        _, rows = tf.while_loop(
            lambda i, _: i < dims(x)[1], lambda i, rows: (i + 1, rows.write(i, x[:, i])), [0, rows]
        )
        return rows.stack()

    check_sizes(write, [1, 7, 3], [1, "length", 3], [1, 11, 3], flow)


def test_an_input_with_a_default_follows_the_sizes_or_is_named():
    def write(x):
        target = tf.placeholder_with_default([1, 21], [2], "target")
        return tf.reshape(tf.placeholder_with_default(x * 2, dims(x), "doubled"), target)

    model, x = traced(write, [1, 7, 3]), noise(2, 7, 3)
    changes = set_shapes(model, batch=True).changes
    assert "Made target:0 constant: the edit depends on the default" in changes
    found = compute(rewritten(set_shapes, model, batch=True), {"x:0": x, "doubled:0": -x}, "y:0")
    np.testing.assert_array_equal(found, -x.reshape(2, 21))
