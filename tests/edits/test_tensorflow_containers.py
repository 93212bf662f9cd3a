"""Edited SavedModels and MetaGraphs load as users load them, and agree with themselves."""

import numpy as np
import pytest
import tensorflow.compat.v1 as tf
import tensorflow.compat.v2 as tf2

from shapewright import set_shapes
from support.random_tf import dataflow

X = np.arange(24, dtype="float32").reshape(2, 4, 3)


class Model(tf2.Module):
    def __init__(self):
        self.weight, self.shift = tf2.Variable(2.0), tf.constant(np.ones(300, "float32"))
        specs = [tf.TensorSpec([1, 4, 3]), tf.TensorSpec([1, 1])]
        self.__call__ = tf2.function(self.compute, input_signature=specs, autograph=False)
        self.other = tf2.function(lambda x: x + 1, input_signature=specs[:1], autograph=False)

    def compute(self, x, add):
        """Its arguments are not in the order of their names, as a signature has them."""
        rows = tf.reshape(x * self.weight, [1, -1]) + add
        return {"rows": rows, "all": tf.reduce_sum(x) + tf.reduce_max(self.shift)}


def test_the_loaded_object_takes_the_batch_as_the_signature_does(tmp_path):
    model = Model()
    signatures = {"serving_default": model.__call__, "twin": model.__call__}
    tf2.saved_model.save(model, tmp_path / "in", signatures=signatures)
    edit = set_shapes(tmp_path / "in", tmp_path / "out", batch=True)
    loaded, add = tf2.saved_model.load(tmp_path / "out"), np.array([[1], [2]], "float32")
    for found in (loaded(X, add), loaded.signatures["serving_default"](x=X, add=add)):
        np.testing.assert_allclose(found["rows"], 2 * X.reshape(2, 12) + add)
        np.testing.assert_allclose(found["all"], X.sum((1, 2)) + 1)
    assert loaded.signatures["twin"](x=X[:1], add=add[:1])["all"].numpy() == X[0].sum() + 1
    assert "Left other signatures at their old sizes: twin" in edit.changes
    assert "Left Python functions that take only the old sizes: other" in edit.changes


class Retraced(tf2.Module):
    def __init__(self):
        self.weight, self.twice = tf2.Variable(2.0), tf2.Variable(4.0)
        self.__call__, self.other = (self.scaling(w) for w in (self.weight, self.twice))

    @staticmethod
    def scaling(weight):
        def compute(x, negate=False):
            rows = tf.while_loop(lambda i, _: i < 1, lambda i, y: (i + 1, y * weight), [0, x])[1]
            return tf.reshape(-rows if negate else rows, [1, 12])

        return tf2.function(compute, autograph=False)


def test_a_function_that_saving_traced_anew_takes_the_batch_too(tmp_path):
    model = Retraced()
    model.__call__(X[:1], True), model.other(X[:1])
    signature = model.__call__.get_concrete_function(tf.TensorSpec([1, 4, 3]))
    tf2.saved_model.save(model, tmp_path / "in", signatures=signature)
    set_shapes(tmp_path / "in", tmp_path / "out", batch=True)
    loaded, rows = tf2.saved_model.load(tmp_path / "out"), X.reshape(2, 12)
    np.testing.assert_allclose(loaded(X), 2 * rows)
    np.testing.assert_allclose(loaded(X[:1], True), -2 * rows[:1])
    np.testing.assert_allclose(loaded.other(X[:1]), 4 * rows[:1])


def test_a_keras_export_serves_the_new_sizes(tmp_path):
    keras = pytest.importorskip("keras")
    x = keras.Input(batch_shape=(1, 4, 3), name="x")
    model = keras.Model(x, keras.layers.Dense(2)(keras.layers.SimpleRNN(5)(x)))
    archive = keras.export.ExportArchive()
    archive.track(model)
    archive.add_endpoint("serve", model.call, [tf.TensorSpec([1, 4, 3], name="x")])
    archive.write_out(str(tmp_path / "in"), verbose=False)
    set_shapes(tmp_path / "in", tmp_path / "out", batch=True)
    loaded = tf2.saved_model.load(tmp_path / "out")
    wanted = np.concatenate([model(X[:1]), model(X[1:])])
    np.testing.assert_allclose(loaded.serve(X), wanted, atol=1e-5)


def loads(path):
    with tf.Graph().as_default() as graph:
        tf.train.import_meta_graph(path)
    return graph


@pytest.mark.parametrize(("end", "runners"), [("y", 0), ("sum", 1)])
def test_a_cut_meta_graph_loads(end, runners, tmp_path):
    with tf.Graph().as_default():
        x, queue = tf.placeholder("float32", [None], "x"), tf.FIFOQueue(2, ["float32"], [[]])
        tf.train.add_queue_runner(tf.train.QueueRunner(queue, [queue.enqueue([1.0])]))
        y = tf.multiply(x, tf.get_variable("w", initializer=2.0), "y")
        tf.add(y, queue.dequeue(), "sum")
        tf.add_to_collection("savers", tf.train.Saver(name="second"))
        tf.add_to_collection("my_variables", b"\xff not a variable")
        tf.add_to_collection("initial_state", tf.negative(x, "state"))
        meta = tf.train.Saver().export_meta_graph()
    set_shapes(meta, tmp_path / "out.meta", outputs=end)
    graph = loads(tmp_path / "out.meta")
    counts = [
        len(graph.get_collection(key)) for key in ("queue_runners", "savers", "initial_state")
    ]
    assert counts == [runners, 1, 0]
    assert graph.get_collection("my_variables") == [b"\xff not a variable"]


@pytest.mark.parametrize("key", ["variables", "savers", "queue_runners"])
def test_foreign_bytes_under_a_key_of_tensorflow_stay(key, tmp_path):
    with tf.Graph().as_default():
        tf.negative(tf.nn.relu(tf.placeholder("float32", [1, 4], "x"), "y"))
        meta = tf.train.export_meta_graph()
    meta.collection_def[key].bytes_list.value.append(b"\xff")
    meta.collection_def["saved_model_assets"].any_list.value.add(value=b"\xff")
    set_shapes(meta, tmp_path / "out.meta", outputs="y", batch=True)
    result = type(meta).FromString((tmp_path / "out.meta").read_bytes())
    assert result.collection_def == meta.collection_def


def test_a_saved_model_of_tensorflow_1_takes_other_sizes_in_its_loop(tmp_path):
    with dataflow(), tf.Graph().as_default(), tf.Session() as session:
        x, w = tf.placeholder("float32", [1, 5, 3], "x"), tf.get_variable("w", initializer=2.0)
        y = tf.scan(
            lambda total, row: total + w * row, tf.transpose(x, [1, 0, 2]), tf.zeros([1, 3])
        )
        session.run(w.initializer)
        tf.saved_model.simple_save(session, str(tmp_path / "in"), {"x": x}, {"y": y})
    shapes = {"x": ["batch", "n", 3]}
    edit = set_shapes(tmp_path / "in", tmp_path / "out", inputs=shapes, assume=True)
    assert not [line for line in edit.changes if line.startswith("Left")]
    loaded = tf2.saved_model.load(tmp_path / "out")
    found = loaded.signatures["serving_default"](x=X)["y"]
    np.testing.assert_allclose(found, 2 * X.cumsum(1).transpose(1, 0, 2))


def test_what_the_outputs_do_not_need_is_dropped_or_named(tmp_path):
    with tf.Graph().as_default():
        x = tf.placeholder("float32", [1, 4, 3], "x")
        tf.nn.relu(x, "y")
        tf.add_to_collection("extras", tf.reshape(x, [12], "gradients/misfit"))
        tf.add_to_collection("extras", tf.negative(x, "gradients/fit"))
        meta = tf.train.export_meta_graph()
    edit = set_shapes(meta, tmp_path / "out.meta", inputs={"x": [2, 4, 3]})
    assert [y.name for y in loads(tmp_path / "out.meta").get_collection("extras")] == [
        "gradients/fit:0"
    ]
    assert [line.split()[:2] for line in edit.changes if "gradients/" in line] == [
        ["Dropped", "gradients/misfit:"],
        ["Left", "gradients/fit"],
    ]


def test_assumptions_are_recorded_in_a_collection(tmp_path):
    with tf.Graph().as_default():
        tf.reduce_sum(tf.placeholder("float32", [1, 12], "x"), 1) / 12.0
        meta = tf.train.export_meta_graph()
    edit = set_shapes(meta, tmp_path / "out.meta", inputs={"x": [1, "n"]}, assume=True)
    recorded = loads(tmp_path / "out.meta").get_collection("shapewright.assumed")
    assert recorded
    assert tuple(line.decode() for line in recorded) == edit.assumptions


def test_a_loop_in_a_meta_graph_keeps_its_contexts(tmp_path):
    with dataflow(), tf.Graph().as_default():
        x = tf.placeholder("float32", [1, 4, 3], "x")

        def body(i, y):
            return i + 1, y + tf.cond(i > 0, lambda: tf.reshape(x, [1, 12]), lambda: y)

        tf.identity(tf.while_loop(lambda i, _: i < 3, body, [0, tf.zeros([1, 12])])[1], "y")
        meta = tf.train.export_meta_graph()
    set_shapes(meta, tmp_path / "out.meta", inputs={"x": ["batch", "n", 3]}, assume=True)
    graph = loads(tmp_path / "out.meta")
    assert len(graph.get_collection("while_context")) == 1
    with tf.Session(graph=graph) as session:
        np.testing.assert_allclose(
            session.run("y:0", {"x:0": X[:, :3]}), 2 * X[:, :3].reshape(2, 9)
        )
