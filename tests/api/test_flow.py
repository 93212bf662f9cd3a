import json

import tensorflow.compat.v1 as tf

import shapewright
from support.onnx_models import fed, parse, single
from support.random_tf import dataflow
from support.tf_graphs import graph

LOOP = """
g (float[n, 2] x, float[m] other, bool flag) => (y) {
    size = Shape <end = 1> (x)
    y = Loop (size, "", x) <body = b (int64 i, bool go, state) => (bool on, next) {
        on = Identity (go)
        next = If (flag) <
            then_branch = t () => (a) { a = Neg (state) },
            else_branch = e () => (b) { c = Abs (state)  b = Neg (c) }>
    }>
}"""


def test_an_onnx_loop_shows_its_trips_its_state_and_what_is_in_it():
    flow = shapewright.flow(parse(LOOP).model)
    (loop,) = flow.regions
    assert (loop.kind, loop.trips, loop.inputs, loop.nodes) == ("loop", "n", ("x",), 5)
    assert [str(x) for x in loop.carried.values()] == ["bool[]", "float32[n, 2]"]
    (branch,) = loop.parts[0].regions
    assert (branch.predicate, branch.inputs) == ("flag", ("flag",))
    assert [(part.label, part.nodes) for part in branch.parts] == [("then", 1), ("else", 2)]
    assert json.loads(json.dumps(flow.to_dict()))["regions"][0]["trips"] == "n"


def test_a_given_value_decides_a_branch():
    (loop,) = shapewright.flow(parse(LOOP).model, values={"flag": False}).regions
    assert [part.is_dead for part in loop.parts[0].regions[0].parts] == [True, False]


def test_a_branch_on_data_rests_on_the_inputs_that_the_data_comes_from():
    def write(x, y):
        return tf.cond(tf.reduce_sum(tf.tanh(y)) > 0, lambda: x, lambda: -x)

    with dataflow():
        (branch,) = shapewright.flow(graph(write, fed("n"), fed("m")).model).regions
    assert (branch.node, branch.predicate, branch.inputs) == ("cond", "Greater:0", ("x1:0",))


def test_a_plain_model_has_no_regions():
    assert shapewright.flow(single("Relu", fed(1)).model).regions == ()
