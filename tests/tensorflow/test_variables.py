"""Variables, against TensorFlow."""

import numpy as np
import pytest
import tensorflow.compat.v1 as tf

import shapewright
from support.onnx_models import check_value, fed, grid
from support.tf_graphs import check, graph

raw = tf.raw_ops
MATRIX, SIZES = fed("n", "m"), grid(n=[2, 1, 4], m=[3, 1, 2])
KEEP_SHAPES = "variables keep their declared shapes"


def ref(*shape, **options):
    return tf.Variable(np.ones(shape, np.float32), use_resource=False, **options)


def resource(*dims, **options):
    return tf.Variable(np.ones(dims, np.float32), use_resource=True, **options)


def read(handle):
    return raw.ReadVariableOp(resource=handle, dtype=tf.float32)


def after(step, make):
    with tf.control_dependencies([step]):
        return make()


def rows(x):
    return tf.zeros(tf.shape(x)[:1], tf.int32)


def temporary(x):
    variable = raw.TemporaryVariable(shape=[2, 3], dtype=tf.float32, var_name="t")
    return raw.DestroyTemporaryVariable(ref=raw.Assign(ref=variable, value=x), var_name="t")


def added_to_resource(x):
    variable = resource(2, 3)
    return after(variable.assign_add(x, read_value=False), variable.read_value)


def in_function(x):
    weights = resource(3, 5)
    inner = tf.function(lambda z: z @ weights)
    return tf.function(lambda y: inner(y + 1))(x)


def in_loop(x):
    weights = resource(3, 3)
    return tf.while_loop(lambda i, y: i < 3, lambda i, y: (i + 1, y @ weights), (0, x @ weights))[1]


def in_branch(x):
    a, b = resource(3, 5), resource(3, 5)
    return tf.cond(x[0, 0] > 0, lambda: x @ a, lambda: x @ b)


def either_handle(x):
    a, b = resource(3, 5), resource(3, 5)
    return x @ read(tf.cond(x[0, 0] > 0, lambda: a.handle, lambda: b.handle))


CASES = {
    "reference": lambda x: x @ ref(3, 5),
    "resource": lambda x: x @ resource(3, 5),
    "assign": lambda x: tf.assign(ref(2, 3), x),
    "assign_any_shape": lambda x: tf.assign(ref(2, 3), x, validate_shape=False),
    "assign_add": lambda x: tf.assign_sub(tf.assign_add(ref(2, 3), x), x),
    "assign_add_resource": added_to_resource,
    "assign_slice": lambda x: ref(2, 3)[0, 0].assign(x[0, 0]),
    "temporary": temporary,
    "scatter": lambda x: tf.scatter_add(ref(5, 3), [0, 1], x),
    "scatter_scalar": lambda x: tf.scatter_update(ref(5, 3), rows(x), 1.0),
    "scatter_nd": lambda x: tf.scatter_nd_sub(ref(5), rows(x)[:, None], x[:, 0]),
    "scatter_resource": lambda x: tf.scatter_add(resource(5), rows(x), x[:, 0]).read_value(),
    "gather": lambda x: resource(3, 7).sparse_read(tf.range(tf.shape(x)[0])),
    "gather_batched": lambda x: raw.ResourceGather(
        resource=resource(2, 3, 7).handle,
        indices=tf.stack([rows(x)] * 2),
        dtype=tf.float32,
        batch_dims=1,
    ),
    "gather_nd": lambda x: resource(3, 7).gather_nd(rows(x)[:, None]),
    "shape": lambda x: tf.ones(raw.VariableShape(input=resource(3, 7).handle)),
    "initialised": lambda x: [tf.is_variable_initialized(v) for v in (ref(2), resource(2))],
    "count": lambda x: [tf.Variable(0, use_resource=r).count_up_to(99) for r in (False, True)],
    "function": in_function,
    "loop": in_loop,
    "branch": in_branch,
    "either_handle": either_handle,
}


@pytest.mark.parametrize("name", CASES)
def test_operator(name):
    check(graph(CASES[name], MATRIX), SIZES)


@pytest.mark.parametrize("write", [in_loop, in_branch, either_handle])
def test_handles_pass_switch_and_enter(write):
    tf.disable_control_flow_v2()
    try:
        built = graph(write, MATRIX)
    finally:
        tf.enable_control_flow_v2()
    check(built, SIZES)


def reshaped_reference(x):
    variable = ref(2, 3)
    before = variable + 0
    return before, after(before, lambda: tf.assign(variable, x, validate_shape=False))


def reshaped_resource(x):
    handle = resource(2, 3).handle
    before = read(handle)
    step = after(before, lambda: raw.AssignVariableOp(resource=handle, value=x))
    return before, after(step, lambda: read(handle))


def reshaped_in_function(x):
    variable = resource(2, 3)
    before = variable.read_value()
    change = tf.function(lambda y: (raw.AssignVariableOp(resource=variable.handle, value=y), y)[1])
    return before, after(before, lambda: change(x))


def reshaped_under_another_name(x):
    handle = resource(2, 3, name="shared").handle
    alias = raw.VarHandleOp(dtype=tf.float32, shape=[2, 3], shared_name="shared")
    return after(raw.AssignVariableOp(resource=alias, value=x), lambda: read(handle))


def reshaped_through_another_variable(x):
    first, second = resource(2, 3).handle, resource(2, 3).handle
    before = read(first)
    step = after(before, lambda: raw.AssignVariableOp(resource=first, value=read(second)))
    step = after(step, lambda: raw.AssignVariableOp(resource=second, value=x))
    return before, after(step, lambda: x + 0)


def reshaped_in_loop(x):
    variable = resource(1, shape=[None])

    def grow(i, size):
        return after(variable.assign(tf.concat([variable, x[0]], 0)), lambda: (i + 1, size + 1))

    before = variable.read_value()
    count = after(before, lambda: tf.while_loop(lambda i, _: i < 2, grow, (0, 0))[1])
    return before, after(count, variable.read_value)


@pytest.mark.parametrize(
    "write",
    [
        reshaped_reference,
        reshaped_resource,
        reshaped_in_function,
        reshaped_under_another_name,
        reshaped_through_another_variable,
        reshaped_in_loop,
    ],
)
def test_a_read_sees_what_an_earlier_run_assigned(write):
    check(graph(write, MATRIX), [s for s in SIZES if s["n"] != 2 and s["m"] != 3], exact=False)


def test_only_the_dims_that_change_are_lost():
    before, _ = graph(reshaped_resource, fed("n", 3)).infer().outputs.values()
    assert not isinstance(before.shape[0], int)
    assert before.shape[1] == 3


def test_an_assignment_of_the_same_shape_loses_nothing():
    for write in (reshaped_reference, reshaped_resource):
        built = graph(write, fed(2, 3))
        check(built)
        assert KEEP_SHAPES not in built.infer().assumes


def test_an_unneeded_assignment_of_another_shape_counts():
    def write(x):
        handle = resource(2, 3).handle
        value = read(handle)
        six = tf.placeholder_with_default(tf.ones([6]), None)  # hides it from TensorFlow's check
        raw.AssignVariableOp(resource=handle, value=six)
        return value

    assert [y.shape for y in graph(write, MATRIX).infer().outputs.values()] == [None]


def test_restoring_is_taken_to_keep_the_shape():
    def write(x):
        y = x @ resource(3, 5) @ ref(5, 2)
        tf.train.Saver(sharded=True)
        return y

    built = graph(write, MATRIX)
    check(built, SIZES)
    assert KEEP_SHAPES in built.infer().assumes


def test_a_saved_model_hands_its_variables_to_its_signature(tmp_path):
    module = tf.Module()
    module.weights, module.log = resource(3, 5), resource(2, 5, shape=[None, 5])

    @tf.function(input_signature=[tf.TensorSpec([None, 3], name="x")])
    def serve(x):
        module.log.assign(tf.concat([module.log, x @ module.weights], 0))
        return {"y": x @ module.weights, "log": module.log.read_value()}

    tf.saved_model.save(module, str(tmp_path), serve)
    outputs = shapewright.infer(tmp_path, inputs={"x": ["n", 3]}).outputs
    for name, value in serve(tf.ones([4, 3])).items():
        check_value(name, outputs[name], value.numpy(), {"n": 4}, exact=name == "y")
    assert outputs["log"].shape[1] == 5
