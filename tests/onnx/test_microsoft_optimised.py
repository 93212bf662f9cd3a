"""Small models put through onnxruntime's own optimiser and quantiser."""

import numpy as np
import onnx
import onnxruntime as ort
import pytest
from onnx import helper
from onnxruntime import quantization

from support.onnx_models import Built, build, check, fed, feeds_at, grid

RANDOM = np.random.default_rng(0)
LEVELS = ort.GraphOptimizationLevel
node = helper.make_node


def weights(*shape):
    return RANDOM.standard_normal(shape).astype(np.float32)


def noise(shape, _sizes):
    return weights(*shape)


def convolutional():
    nodes = [
        node("Conv", ["x", "w1"], ["a"], pads=[1] * 4, strides=[2, 2]),
        node("Relu", ["a"], ["b"]),
        node("Conv", ["b", "w2"], ["c"], pads=[1] * 4),
        node("Add", ["b", "c"], ["d"]),
        node("MaxPool", ["d"], ["e"], kernel_shape=[2, 2], strides=[2, 2]),
        node("Resize", ["e", "", "scales"], ["f"], mode="linear"),
        node("Sigmoid", ["f"], ["g"]),
        node("Conv", ["g", "w3"], ["h"]),
        node("AveragePool", ["h"], ["map"], kernel_shape=[2, 2]),
        node("GlobalAveragePool", ["h"], ["mean"]),
    ]
    inputs = {
        "x": fed("n", 3, "h", "w", data=noise),
        "w1": weights(32, 3, 3, 3),
        "w2": weights(32, 32, 3, 3),
        "w3": weights(20, 32, 1, 1),
        "scales": np.float32([1, 1, 2, 2]),
    }
    return build(nodes, inputs, ["map", "mean"], opset=17), grid(n=[1, 2], h=[8, 11], w=[9, 14])


def feed_forward():
    nodes = [
        node("MatMul", ["x", "w1"], ["a"]),
        node("Add", ["a", "bias"], ["b"]),
        node("Sigmoid", ["b"], ["c"]),
        node("Mul", ["b", "c"], ["d"]),
        node("MatMul", ["d", "w2"], ["e"]),
        node("Add", ["e", "x"], ["f"]),
        node("LayerNormalization", ["f", "gamma", "gamma"], ["g"]),
        node("Transpose", ["g"], ["h"], perm=[0, 2, 1]),
        node("MatMul", ["g", "h"], ["i"]),
        node("Softmax", ["i"], ["y"]),
    ]
    inputs = {
        "x": fed("n", "s", 8, data=noise),
        "w1": weights(8, 16),
        "bias": weights(16),
        "w2": weights(16, 8),
        "gamma": weights(8),
    }
    return build(nodes, inputs, ["y"], opset=17), grid(n=[1, 2], s=[1, 5])


class Samples(quantization.CalibrationDataReader):
    def __init__(self, feeds):
        self.feeds = iter([feeds])

    def get_next(self):
        return next(self.feeds, None)


def quantise(way, source, target, feeds):
    if way == "dynamic":
        quantization.quantize_dynamic(source, target, weight_type=quantization.QuantType.QUInt8)
    else:
        form, unsigned = quantization.QuantFormat[way], quantization.QuantType.QUInt8
        quantization.quantize_static(source, target, Samples(feeds), form, activation_type=unsigned)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("level", [LEVELS.ORT_ENABLE_EXTENDED, LEVELS.ORT_ENABLE_ALL], ids=str)
@pytest.mark.parametrize("way", [None, "dynamic", "QOperator", "QDQ"])
@pytest.mark.parametrize("make", [convolutional, feed_forward])
def test_what_the_tools_write_stays_exact(make, way, level, tmp_path):
    built, sizes = make()
    path = tmp_path / "model.onnx"
    onnx.save(onnx.shape_inference.infer_shapes(built.model), path)
    if way:
        quantise(way, path, path := tmp_path / "quantised.onnx", feeds_at(built, sizes[0]))
    options = ort.SessionOptions()
    options.log_severity_level, options.graph_optimization_level = 4, level
    options.optimized_model_filepath = str(tmp_path / "optimised.onnx")
    ort.InferenceSession(path, options, ["CPUExecutionProvider"])
    optimised = onnx.load(options.optimized_model_filepath)
    check(Built(optimised, built.inputs), sizes)
