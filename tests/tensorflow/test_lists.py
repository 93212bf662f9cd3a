from contextlib import nullcontext

import pytest
import tensorflow.compat.v1 as tf

import shapewright
from support.onnx_models import fed, grid
from support.random_tf import dataflow
from support.tf_graphs import check, graph, veiled

SIZES = grid(n=[1, 2, 3, 5, 7])


@pytest.fixture(params=["TensorArray", "TensorList"], autouse=True)
def style(request):
    with dataflow() if request.param == "TensorArray" else nullcontext():
        yield


def in_chunks(x, **options):
    count = (tf.shape(x)[0] + 2) // 3
    array = tf.TensorArray(tf.float32, count, **options)

    def step(i, items):
        return i + 1, items.write(i, tf.tanh(x[3 * i : 3 * i + 3]))

    return tf.while_loop(lambda i, _: i < count, step, [0, array])[1]


def test_uneven_chunks_add_up():
    built = graph(lambda x: in_chunks(x, infer_shape=False).concat(), fed("n", 2))
    assert built.shapes() == ["float32[n, 2]"]
    assert not built.infer().unproven
    check(built, SIZES)


def test_uneven_chunks_are_not_said_to_stack():
    built = graph(lambda x: in_chunks(x, infer_shape=False).stack(), fed("n", 2))
    verdicts = [
        shapewright.check(built.model, inputs={"x0": [n, 2]}, outputs=built.outputs).status
        for n in (2, 4, 6)
    ]
    assert verdicts == ["runs", "fails", "runs"]
    check(built, SIZES, exact=False, catches=False)


def test_chunks_appended_to_a_tensor_add_up():
    def write(x):
        def step(start, done):
            return start + 3, tf.concat([done, x[start : start + 3]], 0)

        shapes = [tf.TensorShape([]), tf.TensorShape([None, 2])]
        return tf.while_loop(lambda i, _: i < tf.shape(x)[0], step, [0, x[:0]], shapes)[1]

    built = graph(write, fed("n", 2))
    assert built.shapes() == ["float32[n, 2]"]
    check(built, SIZES)


def test_every_row_needs_an_index():
    def write(x):
        return tf.TensorArray(tf.float32, 2).scatter([0, 1], x).stack()

    assert check(graph(write, fed("n", 2)), SIZES).ran == 1


def test_indices_lie_within_the_array():
    def write(x):
        return tf.TensorArray(tf.float32, tf.shape(x)[0]).unstack(x).gather([0, 2])

    assert check(graph(write, fed("n", 2)), SIZES).refused == 2


def test_a_tensor_has_the_declared_shape():
    def write(x):
        return tf.TensorArray(tf.float32, 1, element_shape=[3]).write(0, veiled(x)).stack()

    assert check(graph(write, fed("n")), SIZES).ran == 1


def test_the_lengths_of_a_split_add_up():
    def write(x):
        return tf.TensorArray(tf.float32, 2, infer_shape=False).split(x, [1, 2]).concat()

    assert check(graph(write, fed("n", 2)), SIZES).ran == 1


def test_what_is_left_over_from_a_loop_is_no_output():
    built = graph(lambda x: tf.identity(tf.map_fn(tf.tanh, x), name="y"), fed("n", 2))
    assert list(shapewright.infer(built.model).outputs) == ["y:0"]


@pytest.mark.parametrize("options", [{"infer_shape": False}, {}, {"element_shape": [2]}])
@pytest.mark.parametrize("end", [lambda a: a.stack(), lambda a: a.read(2), lambda a: a.concat()])
def test_a_tensor_that_was_never_written_needs_a_shape(options, end):
    def write(x):
        array = tf.TensorArray(tf.float32, 3, **options)
        return end(array.scatter(tf.range(tf.shape(x)[0]), x))

    check(graph(write, fed("n", 2)), grid(n=[1, 2, 3, 4]))


def test_a_scatter_of_no_indices_leaves_the_length_known():
    def write(x):
        items = tf.raw_ops.TensorListReserve(
            element_shape=[3], num_elements=0, element_dtype=x.dtype
        )
        items = tf.raw_ops.TensorListScatterIntoExistingList(
            input_handle=items, tensor=x[:0], indices=tf.range(0)
        )
        return tf.raw_ops.TensorListStack(
            input_handle=items, element_shape=[3], element_dtype=x.dtype
        )

    check(graph(write, fed("n", 3)), SIZES)
