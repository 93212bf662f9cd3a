import os
from contextlib import nullcontext

import numpy as np
import pytest
import tensorflow.compat.v1 as tf
import tensorflow.compat.v2 as tf2

import shapewright
from support.onnx_models import fed, grid
from support.random_tf import dataflow, random_nest
from support.tf_graphs import check, graph

SEEDS = range(int(os.environ.get("SEEDS", "20")))
SIZES = grid(n=[1, 2, 5])


@pytest.fixture(params=["Switch and Merge", "If and While"])
def style(request):
    with dataflow() if request.param == "Switch and Merge" else nullcontext():
        yield


def repeat(count, step, x):
    shapes = [tf.TensorShape([]), tf.TensorShape([None] * x.shape.rank)]
    return tf.while_loop(lambda i, _: i < count, lambda i, y: (i + 1, step(y)), [0, x], shapes)[1]


def test_a_state_that_the_first_trip_broadcasts_is_stacked_in_one_shape(style):
    def write(x, state):
        return tf.scan(tf.add, x, state)

    built = graph(write, fed("t", "n"), fed("m"))
    assert built.shapes() == ["float32[t, max(m, n)]"]


def test_what_a_loop_gathers_from_a_constant_start_is_an_output(style):
    with tf.Graph().as_default() as built:
        x = tf.placeholder("float32", [3], "x")
        start = 0, tf.zeros([3])
        tf.identity(tf.while_loop(lambda i, _: i < 2, lambda i, y: (i + 1, y + x), start)[1], "sum")
        tf.negative(x, "other")
    assert {*shapewright.infer(built.as_graph_def()).outputs} == {"sum:0", "other:0"}


def test_a_branch_on_sizes_is_a_choice(style):
    built = graph(lambda x: tf.cond(tf.shape(x)[0] > 3, lambda: x[:1], lambda: x), fed("n", 2))
    assert built.shapes() == ["float32[1 if n >= 4 else n, 2]"]
    check(built, SIZES)


def test_a_branch_on_data_keeps_what_both_sides_agree_on(style):
    def write(x):
        return tf.cond(tf.reduce_sum(x) > 0, lambda: x[:, :1], lambda: x)

    result = graph(write, fed("n", 4)).infer()
    (y,) = result.outputs.values()
    (unknown,) = (result.unknowns[name] for name in y.shape[1].names)
    assert (y.shape[0], unknown.min, unknown.max) == ("n", 1, 4)


def test_a_branch_requires_only_where_it_runs(style):
    def write(x):
        return tf.cond(tf.shape(x)[0] > 4, lambda: tf.reshape(x, [-1, 3]), lambda: x[:, None])

    assert check(graph(write, fed("n")), grid(n=range(1, 10))).refused == 3


def test_a_loop_that_grows_a_tensor_gives_a_formula(style):
    built = graph(lambda x: repeat(tf.shape(x)[0], lambda y: tf.concat([y, x], 0), x), fed("n", 2))
    assert built.shapes() == ["float32[n*n + n, 2]"]
    check(built, SIZES)


def test_an_array_filled_in_a_loop_stacks_to_its_trips(style):
    def write(x):
        return tf.map_fn(lambda row: tf.concat([row, row], 0), x), tf.scan(tf.add, x)

    built = graph(write, fed("n", "m"))
    assert built.shapes() == ["float32[n, 2*m]", "float32[n, m]"]
    check(built, grid(n=[1, 3], m=[1, 2]))


def test_an_array_that_grows_has_the_length_of_its_last_write(style):
    def write(x):
        array = tf.TensorArray(tf.float32, 0, dynamic_size=True, clear_after_read=False)
        count = tf.shape(x)[0] + 2
        step = lambda i, items: (i + 1, items.write(i, x))  # noqa: E731
        items = tf.while_loop(lambda i, _: i < count, step, [0, array])[1]
        return items.stack(), items.concat(), items.read(0)

    check(graph(write, fed("n", 2)), SIZES)


@pytest.mark.parametrize("width", [2, "m"])
def test_no_tensors_stack_only_if_their_shape_is_declared(style, width):
    built = graph(lambda x: tf.map_fn(tf.tanh, x[2:]), fed("n", width))
    sizes = grid(n=range(1, 5), **({"m": [2]} if width == "m" else {}))
    assert check(built, sizes).refused == (2 if width == "m" else 0)


def test_the_gradient_of_a_loop_has_the_shape_of_its_input(style):
    def write(x):
        return tf.gradients(repeat(tf.shape(x)[0], lambda y: tf.tanh(y) * x, x), x)

    check(graph(write, fed("n", 2)), SIZES, exact=not tf.control_flow_v2_enabled())


def test_a_case_takes_the_branch_of_its_index():
    def write(x):
        return tf.switch_case(tf.shape(x)[0] - 1, [lambda: x, lambda: x[:1], lambda: x[1:]])

    check(graph(write, fed("n")), grid(n=range(1, 6)))


def test_a_function_is_inferred_for_each_call():
    twice = tf2.function(lambda x: tf.concat([x, x], 0), input_signature=[tf.TensorSpec([None])])
    built = graph(lambda x: twice(twice(x)), fed("n"))
    assert built.shapes() == ["float32[4*n]"]
    inner = [str(x) for x in built.infer().tensors.values() if x.op == "ConcatV2"]
    assert inner == ["float32[2*n]", "float32[4*n]"]


def test_a_switch_and_merge_with_no_structure_is_joined():
    def write(x, a, b):
        left = tf.raw_ops.Switch(data=x, pred=a)[1]
        right = tf.raw_ops.Switch(data=x[:, :1], pred=b)[0]
        return tf.raw_ops.Merge(inputs=[left, right])[0]

    flag = fed(dtype="bool")
    (y,) = graph(write, fed("n", 2), flag, flag).infer().outputs.values()
    assert y.shape[0] == "n"
    assert not y.is_known


def test_a_pruned_graph_gives_the_same_shapes():
    with dataflow():
        built = random_nest(3)
    pruned = tf.graph_util.extract_sub_graph(built.model, ["y"])
    assert len(pruned.node) < len(built.model.node)
    found = shapewright.infer(pruned, inputs={"x0": ["n", 3]})
    assert [str(y) for y in found.outputs.values()] == built.shapes()


def test_only_what_the_outputs_need_is_required():
    def write(x):
        tf.reshape(x, [4], name="unused")
        return x + 1

    assert check(graph(write, fed("n")), SIZES).ran == len(SIZES)


def test_negative_indices_that_cannot_occur_keep_the_range_of_the_others():
    def write(x):
        at = tf.range(tf.shape(x)[0])
        return tf.gather(np.zeros(4), tf2.where(at < 0, at + 4, at))

    assert check(graph(write, fed("n")), grid(n=range(1, 7))).refused == 2


@pytest.mark.parametrize("seed", SEEDS)
def test_random_nests_get_no_wrong_shape(style, seed):
    check(random_nest(seed), SIZES, exact=False)
