"""Pools and their gradients, against TensorFlow."""

import pytest
import tensorflow.compat.v1 as tf

import shapewright
from support.onnx_models import fed, grid
from support.tf_graphs import check, graph

raw = tf.raw_ops
IMAGE, VOLUME = fed("n", "h", 7, "c"), fed("n", "h", 5, 4, "c")
SIZES = grid(n=[2], h=range(1, 9), c=[2, 3])
WINDOW = {"ksize": [1, 6, 2, 1], "strides": [1, 2, 3, 1]}
BOX = {"ksize": [1, 6, 2, 1, 1], "strides": [1, 2, 3, 2, 1]}

POOLS = {
    "average": (lambda x, pad: raw.AvgPool(value=x, padding=pad, **WINDOW), IMAGE),
    "max": (lambda x, pad: raw.MaxPool(input=x, padding=pad, **WINDOW), IMAGE),
    "max_v2": (lambda x, pad: raw.MaxPoolV2(input=x, padding=pad, **WINDOW), IMAGE),
    "argmax": (lambda x, pad: raw.MaxPoolWithArgmax(input=x, padding=pad, **WINDOW)[0], IMAGE),
    "average_3d": (lambda x, pad: raw.AvgPool3D(input=x, padding=pad, **BOX), VOLUME),
    "max_3d": (lambda x, pad: raw.MaxPool3D(input=x, padding=pad, **BOX), VOLUME),
}


@pytest.mark.parametrize("padding", ["VALID", "SAME"])
@pytest.mark.parametrize("name", POOLS)
def test_pool(name, padding):
    pool, x = POOLS[name]
    check(graph(lambda x: pool(x, padding), x), SIZES)


@pytest.mark.parametrize("name", POOLS)
def test_gradients(name):
    pool, x = POOLS[name]

    def write(x):
        y = pool(x, "VALID")
        seed = tf.identity(y)
        (first,) = tf.gradients(y, x, seed)
        return [first] if name == "argmax" else [first, *tf.gradients(first, seed)]

    check(graph(write, x), grid(n=[2], h=[6, 7, 8], c=[3]))


VALID = {"ksize": [1, 3, 1, 1], "strides": [1] * 4, "padding": "VALID"}
VALID_3D = {"ksize": [1, 1, 3, 1, 1], "strides": [1] * 5, "padding": "VALID"}
EDGES = {"row_pooling_sequence": [0, 1, 3, 5], "col_pooling_sequence": [0, 1, 2]}
FED = fed("n", "h", 2, 1), fed("n", "k", 2, 1)
MAX_GRADIENTS = {
    "first": lambda x, y: raw.MaxPoolGrad(orig_input=x, orig_output=y, grad=y, **VALID),
    "second": lambda x, y: raw.MaxPoolGradGrad(orig_input=x, orig_output=y, grad=x, **VALID),
    "second_3d": lambda x, y: raw.MaxPool3DGradGrad(
        orig_input=x[:, None], orig_output=y[:, None], grad=x[:, None], **VALID_3D
    ),
    "argmax": lambda x, y: raw.MaxPoolGradWithArgmax(
        input=x, grad=y, argmax=tf.zeros_like(y, tf.int64), **VALID
    ),
}
SPREAD_GRADIENTS = {
    "average": lambda x, y: raw.AvgPoolGrad(orig_input_shape=tf.shape(x), grad=y, **VALID),
    "fractional_mean": lambda x, y: raw.FractionalAvgPoolGrad(
        orig_input_tensor_shape=tf.shape(x, out_type=tf.int64), out_backprop=y, **EDGES
    ),
    "fractional_max": lambda x, y: raw.FractionalMaxPoolGrad(
        orig_input=x, orig_output=y, out_backprop=y, **EDGES
    ),
}


@pytest.mark.parametrize("name", MAX_GRADIENTS)
def test_a_max_gradient_needs_the_shape_that_its_pool_gives(name):
    tally = check(graph(MAX_GRADIENTS[name], *FED), grid(n=[2], h=[1, 4, 5], k=[1, 2, 3]))
    assert (tally.ran, tally.caught) == (2, 7)


@pytest.mark.parametrize("name", SPREAD_GRADIENTS)
def test_a_gradient_of_another_shape_than_its_pool_gives_is_not_proven(name):
    built = graph(SPREAD_GRADIENTS[name], *FED)
    tally = check(built, grid(n=[2], h=[5], k=[3, 9]), catches=False)
    assert (tally.ran, tally.refused) == (1, 1)
    verdicts = [
        shapewright.check(built.model, inputs={"x0": [2, 5, 2, 1], "x1": [2, k, 2, 1]}).status
        for k in (3, 9)
    ]
    assert verdicts == ["runs", "not proven"]


def _with_gradient(x, outputs):
    return [*outputs, *tf.gradients(outputs[0], x)]


def _fractional_mean(x):
    y, *edges = tf.nn.fractional_avg_pool(x, [1, 1.44, 2, 1])
    gradient = raw.FractionalAvgPoolGrad(
        orig_input_tensor_shape=tf.shape(x, out_type=tf.int64),
        out_backprop=y,
        row_pooling_sequence=edges[0],
        col_pooling_sequence=edges[1],
    )
    return [y, *edges, gradient]


def _pooled_codes(x):
    codes = tf.quantize(x, 0.0, 1.0, tf.quint8)
    y, *ends = tf.nn.quantized_max_pool(*codes, padding="SAME", **WINDOW)
    return [tf.bitcast(y, tf.uint8), *ends]


CASES = {
    "explicit": lambda x: raw.MaxPool(
        input=x, padding="EXPLICIT", explicit_paddings=[0, 0, 1, 0, 1, 1, 0, 0], **WINDOW
    ),
    "over_channels": lambda x: tf.nn.max_pool(x, [1, 1, 1, 2], [1, 1, 1, 2], "VALID"),
    "whole_height": lambda x: raw.MaxPoolV2(
        input=x, ksize=[1, tf.shape(x)[1], 1, 1], strides=[1] * 4, padding="VALID"
    ),
    "empty": lambda x: tf.nn.avg_pool(x[:, 2:], 2, 2, "SAME"),
    "fractional_max": lambda x: _with_gradient(x, tf.nn.fractional_max_pool(x, [1, 1.5, 2, 1])),
    "fractional_mean": _fractional_mean,
    "quantised": _pooled_codes,
}


@pytest.mark.parametrize("name", CASES)
def test_operator(name):
    check(graph(CASES[name], IMAGE), SIZES)


def test_channels_first():
    built = graph(lambda x: tf.nn.max_pool(x, 2, 2, "VALID", "NCHW"), fed("n", 3, "h", 8))
    assert built.shapes() == ["float32[n, 3, h//2, 4]"]
