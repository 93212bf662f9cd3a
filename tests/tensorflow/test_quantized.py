"""Quantisation, against TensorFlow."""

import pytest
import tensorflow.compat.v1 as tf

from support.onnx_models import fed, grid
from support.tf_graphs import check, graph

raw = tf.raw_ops
RANGE = {"min": -1.0, "max": 1.0}
RANGES = {"min_x": -1.0, "max_x": 1.0, "min_y": -1.0, "max_y": 1.0}


def quantized(x, dtype=tf.quint8):
    return tf.quantize(x, -1.0, 1.0, dtype).output


def restored(result):
    """NumPy has no quantised dtypes."""
    return [tf.dequantize(*result), *result[1:]]


def per_channel(x):
    ends = tf.ones(tf.shape(x)[1:])
    y, low, high = tf.quantize(x, -ends, ends, tf.qint8, "SCALED", axis=1)
    return [
        tf.quantization.dequantize(y, low, high, "SCALED", axis=1),
        tf.ones([tf.rank(low), tf.size(high)]),
    ]


def narrowed(x):
    wide = {"input": quantized(x, tf.qint32), "input_min": -1.0, "input_max": 1.0}
    shrunk = raw.QuantizeDownAndShrinkRange(**wide, out_type=tf.quint8)
    return [restored(shrunk), raw.RequantizationRange(**wide)]


CASES = {
    "fake": lambda x: raw.FakeQuantWithMinMaxVars(inputs=x, **RANGE),
    "fake_gradient": lambda x: raw.FakeQuantWithMinMaxVarsGradient(gradients=x, inputs=x, **RANGE),
    "round_trip": lambda x: tf.quantization.quantize_and_dequantize_v2(x, -1.0, 1.0),
    "quantize": lambda x: restored(tf.quantize(x, -1.0, 1.0, tf.qint8)),
    "per_channel": per_channel,
    "narrowed": narrowed,
    "mul": lambda x: restored(raw.QuantizedMul(x=quantized(x), y=quantized(x[0]), **RANGES)),
    "mat_mul": lambda x: restored(
        raw.QuantizedMatMul(a=quantized(x), b=quantized(x), min_a=-1, max_a=1, min_b=-1, max_b=1)
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_operator(name):
    check(graph(CASES[name], fed("n", "m")), grid(n=[1, 2, 3], m=[1, 3]))
