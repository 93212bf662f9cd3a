"""Placeholders that the outputs do not need, which TensorFlow lets a caller feed or not."""

import numpy as np
import pytest
import tensorflow.compat.v1 as tf

import shapewright


def built(*unread):
    with tf.Graph().as_default() as graph:
        for name in unread:
            tf.placeholder("variant" if name == "list" else "float32", name=name)
        x, labels = (tf.placeholder("float32", [None, 3], name) for name in ("x", "labels"))
        tf.subtract(tf.nn.relu(x, "y"), labels, "loss")
    return graph.as_graph_def()


def test_one_that_nothing_reads_is_an_input_only_if_it_is_named():
    model = built("rate", "list")
    assert [*shapewright.infer(model).inputs] == ["x:0", "labels:0"]
    assert "rate:0" in shapewright.infer(model, values={"rate": 0.5}).inputs
    assert "rate" not in shapewright.export(model, "triton")


@pytest.mark.parametrize(
    "feeds",
    [{"x": (2, 3)}, {"rate:0": (5,), "x": (2, 3)}, {"rate": (), "labels": (4, 3), "x": (2, 3)}],
)
def test_a_request_may_have_them_or_not(feeds):
    model = built("rate", "list")
    arrays = {f"{n.removesuffix(':0')}:0": np.ones(shape, "float32") for n, shape in feeds.items()}
    with tf.Graph().as_default(), tf.Session() as session:
        tf.import_graph_def(model, name="")
        session.run("y:0", arrays)
    shapes = shapewright.infer(model, outputs="y")
    assert shapes.accepts(feeds)
    assert not shapes.accepts({**feeds, "x": (2, 4)})


def test_one_that_the_outputs_need_must_be_fed():
    verdict = shapewright.infer(built("rate")).accepts({"x": (2, 3)})
    assert verdict.reason == "The request lacks labels:0."


def test_they_make_no_difference_and_need_no_data():
    assert shapewright.diff(built("rate"), built("list"), run=True).status == "compatible"
    data = {name: np.ones((2, 3), "float32") for name in ("x", "labels", "rate")}
    assert shapewright.check(built("rate", "list"), run=True, data=data).ok
