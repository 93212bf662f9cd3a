"""Fixed sizes leave no size arithmetic in a TensorFlow graph."""

import numpy as np
import pytest
import tensorflow as tf

import shapewright
from support.tf_edits import compute, ops_in, rewritten


def test_no_node_computes_a_shape():
    with tf.Graph().as_default() as graph:
        x = tf.compat.v1.placeholder(tf.float32, [None, None], "x")
        rows, columns = tf.unstack(tf.shape(x))
        tf.reshape(x, [rows * columns // 2, 2], "y")
    result = rewritten(shapewright.set_shapes, graph.as_graph_def(), inputs={"x": [3, 4]}, run=True)
    assert ops_in(result) == {"Placeholder", "Const", "Reshape"}
    assert compute(result, {"x:0": np.ones((3, 4))}, "y:0").shape == (6, 2)


@pytest.fixture(params=["If", "Switch"])
def control_flow(request):
    if request.param == "Switch":
        tf.compat.v1.disable_control_flow_v2()
    yield
    tf.compat.v1.enable_control_flow_v2()


@pytest.mark.parametrize("edit", [{"inputs": {"x": [3]}}, {}], ids=["fix", "cut"])
@pytest.mark.usefixtures("control_flow")
def test_an_assertion_on_the_data_stays(edit):
    with tf.Graph().as_default() as graph:
        x = tf.compat.v1.placeholder(tf.float32, [None], "x")
        guard = tf.compat.v1.Assert(tf.reduce_sum(x) > 0, [x])
        with tf.control_dependencies([guard]):
            tf.identity(x, "y")
    model = graph.as_graph_def()
    result = rewritten(shapewright.set_shapes, model, outputs="y", run=True, **edit)
    assert compute(result, {"x:0": np.ones(3)}, "y:0").shape == (3,)
    with pytest.raises(tf.errors.InvalidArgumentError, match="assertion failed"):
        compute(result, {"x:0": -np.ones(3)}, "y:0")


class Recurrent(tf.Module):
    """Its lists are as a Keras LSTM's: their items have a free batch."""

    @tf.function(input_signature=[tf.TensorSpec([None, None, 4], name="x")])
    def __call__(self, x):
        start = tf.zeros([tf.shape(x)[0], 4])
        return tf.scan(lambda state, row: tf.tanh(state + row), tf.transpose(x, [1, 0, 2]), start)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_fixed_loop_converts_to_tflite(tmp_path):
    module, source, target = Recurrent(), str(tmp_path / "in"), str(tmp_path / "out")
    tf.saved_model.save(module, source, signatures=module.__call__)
    shapewright.set_shapes(source, target, inputs={"x": [2, 5, 4]}, run=True)
    x = np.random.default_rng(0).normal(size=(2, 5, 4)).astype("float32")
    lite = tf.lite.TFLiteConverter.from_saved_model(target).convert()
    [y] = tf.lite.Interpreter(model_content=lite).get_signature_runner()(x=x).values()
    np.testing.assert_allclose(y, module(x), atol=1e-5)
    np.testing.assert_allclose(tf.saved_model.load(target)(x), module(x), atol=1e-5)


def test_a_broken_side_that_fixed_sizes_would_show_to_the_loader_is_refused():
    with tf.Graph().as_default() as graph:
        x = tf.compat.v1.placeholder(tf.float32, (None, 3), "x")
        tf.cond(tf.reduce_sum(x) > 0, lambda: tf.reshape(x, [tf.shape(x)[0], 2]), lambda: x)
    with pytest.raises(shapewright.ModelError, match="would not load"):
        shapewright.set_shapes(graph.as_graph_def(), inputs={"x": [1, 3]})
