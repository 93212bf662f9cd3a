"""Once every size is fixed, the graph computes no shape and no small constant."""

import subprocess
import sys

import numpy as np
import onnx
import pytest
import tensorflow as tf
from onnx import parser

import shapewright
from support import edits, tf_edits

HEAD = '<ir_version: 10, opset_import: ["" : 18]>'
MASKED = """g (float[n, n] x) => (float[n, n] y) <int64 zero = {0}, int64 one = {1},
        int64[1] first = {0}, int64[1] last = {1}, int64[4] pads = {1, 0, 0, 0}> {
    shape = Shape(x)
    n = Gather(shape, zero)
    ones = ConstantOfShape<value = float[1] {1.0}>(shape)
    mask = Trilu<upper = 0>(ones)
    counted = CumSum(mask, zero)
    padded = Pad(counted, pads)
    end = Unsqueeze(n, first)
    moved = Slice(padded, first, end, first)
    positions = Range(zero, n, one)
    angles = Cast<to = 1>(positions)
    waves = Sin(angles)
    column = Unsqueeze(waves, last)
    table = Mul(moved, column)
    flipped = Transpose(table)
    y = Add(x, flipped)
}"""
BUCKETS = """g (float[n] x) => (float[n] y) <int64 zero = {0}, int64 one = {1},
        float k = {1.442695}> {
    shape = Shape(x)
    n = Gather(shape, zero)
    limit = Add(n, one)
    positions = Range(one, limit, one)
    floats = Cast<to = 1>(positions)
    logs = Log(floats)
    scaled = Mul(logs, k)
    buckets = Floor(scaled)
    y = Add(x, buckets)
}"""


def fixed_onnx(text, tmp_path, shape):
    model, path = parser.parse_model(HEAD + text), tmp_path / "out.onnx"
    shapewright.set_shapes(model, path, inputs={"x": shape})
    result, x = onnx.load(path), np.random.default_rng(0).normal(size=shape).astype("float32")
    edits.assert_same(edits.run(result, {"x": x}), edits.run(model, {"x": x}))
    return [node.op_type for node in result.graph.node]


def test_masks_and_positions_are_computed_ahead_of_time(tmp_path):
    assert fixed_onnx(MASKED, tmp_path, (200, 200)) == ["Add"]


def test_a_large_constant_is_left_to_the_runtime(tmp_path):
    assert "Trilu" in fixed_onnx(MASKED, tmp_path, (300, 300))


def test_a_logarithm_before_a_floor_is_left_to_the_runtime(tmp_path):
    assert fixed_onnx(BUCKETS, tmp_path, (600,)) == ["Log", "Mul", "Floor", "Add"]


def test_tensorflow_constants_are_computed_ahead_of_time(tmp_path):
    with tf.Graph().as_default() as graph:
        x = tf.compat.v1.placeholder(tf.float32, (None, None), "x")
        mask = tf.linalg.band_part(tf.ones(tf.shape(x)), 3, 0)
        waves = tf.cos(tf.cast(tf.range(tf.shape(x)[0]), tf.float32))[::-1, None]
        table = tf.pad(tf.cumsum(mask, 1) * waves, [[1, 0], [0, 0]])[:-1]
        tf.add(x, tf.reverse(table, [1]) - tf.reduce_max(table, 0), "y")
    source, path = graph.as_graph_def(), tmp_path / "out.pb"
    shapewright.set_shapes(source, path, inputs={"x": (90, 90)})
    result = tf.compat.v1.GraphDef.FromString(path.read_bytes())
    assert sorted(node.op for node in result.node) == ["AddV2", "Const", "Placeholder"]
    feeds = {"x:0": np.ones((90, 90), "float32")}
    edits.assert_same(*([tf_edits.compute(own, feeds, "y:0")] for own in (result, source)))


@pytest.fixture(scope="module")
def keras_lstm(tmp_path_factory):
    folder = tmp_path_factory.mktemp("keras") / "lstm"
    frames = tf.keras.Input((None, 4), name="frames")
    hidden = tf.keras.layers.LSTM(5, return_sequences=True, name="lstm")(frames)
    tf.keras.Model(frames, tf.keras.layers.Dense(3, name="head")(hidden)).export(
        str(folder), verbose=False
    )
    return folder


def test_a_fixed_keras_lstm_converts_to_tflite_with_builtin_operators(keras_lstm, tmp_path):
    from ai_edge_litert.interpreter import Interpreter

    shapewright.set_shapes(keras_lstm, tmp_path / "fixed", inputs={"frames": (1, 7, 4)})
    content = tf.lite.TFLiteConverter.from_saved_model(str(tmp_path / "fixed")).convert()
    x = np.random.default_rng(0).normal(size=(1, 7, 4)).astype("float32")
    found = Interpreter(model_content=content).get_signature_runner("serving_default")(frames=x)
    original = tf.saved_model.load(str(keras_lstm))
    edits.assert_same([*found.values()], [original.serve(x).numpy()])


def test_a_saved_models_screen_shows_its_signature_alone(keras_lstm):
    def screen(*words):
        command = [sys.executable, "-m", "shapewright", words[0], keras_lstm, *words[1:]]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout

    summary = shapewright.infer(keras_lstm).summary
    assert summary.operators["BiasAdd"] == 2  # the cell's and the head's
    assert not {"SaveV2", "ReadVariableOp", "StatefulPartitionedCall"} & {*summary.operators}
    table = screen("shapes")
    assert not any(word in table + screen("show") for word in ("PartitionedCall", "resource"))
    _, name = (line.split()[0] for line in table.splitlines() if " BiasAdd " in line)
    assert "frames_1" in screen("why", name)
    assert f"/{name}" in screen("shapes", "--json")
