"""Pools and their gradients, against TensorFlow."""

import pytest
import tensorflow.compat.v1 as tf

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
