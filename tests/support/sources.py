"""Writes one source in every format: `source(o, x, n)` is traced for an `x` of shape [1, n, C]."""

import tempfile
from pathlib import Path

import numpy as np
import onnx
import tensorflow as tf

import shapewright
from support import edits, tf_edits
from support.onnx_graphs import INT64_MAX, Writer
from support.onnx_models import fed

C = 5


def weights(*shape):
    return np.random.default_rng(0).normal(size=shape).astype("float32")


def floats(values):
    return np.asarray(values, "float32")


class OnnxOps:
    """Windows, resizes and pads work on axis 1 of a tensor of rank 3."""

    def __init__(self, g):
        self.g = g
        names = {"add": "Add", "sub": "Sub", "mul": "Mul", "div": "Div", "pow": "Pow"}
        names |= {"maximum": "Max", "tanh": "Tanh", "erf": "Erf", "sqrt": "Sqrt"}
        names |= {"matmul": "MatMul", "reshape": "Reshape", "tile": "Tile", "where": "Where"}
        names |= {"broadcast": "Expand", "softmax": "Softmax", "cumsum": "CumSum"}
        vars(self).update({name: getattr(g, op) for name, op in names.items()})

    def transpose(self, x, order):
        return self.g.Transpose(x, perm=order)

    def concat(self, parts, axis):
        return self.g.Concat(*parts, axis=axis)

    def slice(self, x, start=None, end=None, step=1, axis=1):
        return self.g.Slice(x, [start or 0], [INT64_MAX if end is None else end], [axis], [step])

    def split(self, x, lengths):
        if isinstance(lengths, int):
            return self.g.Split(x, axis=1, num_outputs=lengths, outputs=lengths)
        return self.g.Split(x, lengths, axis=1, outputs=len(lengths))

    def gather(self, x, indices, axis=1):
        return self.g.Gather(x, indices, axis=axis)

    def pad(self, x, before, after):
        return self.g.Pad(x, [0, before, 0, 0, after, 0])

    def fill(self, shape, value):
        return self.g.ConstantOfShape(shape, value=onnx.numpy_helper.from_array(floats([value])))

    def range(self, limit):
        return self.g.Range(0.0, float(limit), 1.0)

    def sum(self, x, axis):
        return self.g.ReduceSum(x, [axis])

    def mean(self, x, axis):
        return self.g.ReduceMean(x, [axis])

    def _channels_first(self, op, x, *operands, **attributes):
        swap = [0, 2, 1]
        return self.transpose(op(self.transpose(x, swap), *operands, **attributes), swap)

    def top(self, x, count):
        return self.g.TopK(x, [count], axis=1, outputs=2)[0]

    def conv(self, x, size, stride=1):
        return self._channels_first(self.g.Conv, x, weights(C, C, size), strides=[stride])

    def pool(self, x, size, function="max"):
        op = self.g.MaxPool if function == "max" else self.g.AveragePool
        return self._channels_first(op, x, kernel_shape=[size], strides=[size])

    def resize(self, x, size):
        return self._channels_first(self.g.Resize, x, None, None, [1, C, size], mode="linear")


class TensorFlowOps:
    add, sub, mul, div = map(staticmethod, (tf.add, tf.subtract, tf.multiply, tf.realdiv))
    pow, maximum, tanh, sqrt = map(staticmethod, (tf.pow, tf.maximum, tf.tanh, tf.sqrt))
    erf, matmul, reshape, tile = map(staticmethod, (tf.math.erf, tf.matmul, tf.reshape, tf.tile))
    where, broadcast, softmax = map(staticmethod, (tf.where, tf.broadcast_to, tf.nn.softmax))
    cumsum, transpose, concat = map(staticmethod, (tf.cumsum, tf.transpose, tf.concat))

    def slice(self, x, start=None, end=None, step=1, axis=1):
        return tf.convert_to_tensor(x)[(*[slice(None)] * axis, slice(start, end, step))]

    def split(self, x, lengths):
        return tf.split(x, lengths, 1)

    def gather(self, x, indices, axis=1):
        return tf.gather(x, indices, axis=axis)

    def pad(self, x, before, after):
        return tf.pad(x, [[0, 0], [before, after], [0, 0]])

    def fill(self, shape, value):
        return tf.fill(shape, float(value))

    def range(self, limit):
        return tf.range(0.0, float(limit))

    def sum(self, x, axis):
        return tf.reduce_sum(x, axis, keepdims=True)

    def mean(self, x, axis):
        return tf.reduce_mean(x, axis, keepdims=True)

    def top(self, x, count):
        return tf.transpose(tf.math.top_k(tf.transpose(x, [0, 2, 1]), count)[0], [0, 2, 1])

    def conv(self, x, size, stride=1):
        return tf.nn.conv1d(x, weights(size, C, C), stride, "VALID")

    def pool(self, x, size, function="max"):
        return (tf.nn.max_pool1d if function == "max" else tf.nn.avg_pool1d)(x, size, size, "VALID")

    def resize(self, x, size):
        rows = tf.compat.v1.image.resize_bilinear(tf.expand_dims(x, 1), [1, size])
        return tf.squeeze(rows, 1)


class Onnx:
    suffix = ".onnx"

    def export(self, source, n, shape=None, opset=21):
        g = Writer(opset)
        x = g.name(fed(*shape or (1, n, C)))
        return g.built(source(OnnxOps(g), x, n)).model.SerializeToString()

    def run(self, model, x):
        return edits.run(onnx.load_from_string(model), {"x0": x})[0]


class TensorFlow:
    suffix = ".pb"

    def export(self, source, n, shape=None):
        with tf.Graph().as_default() as graph:
            x = tf.compat.v1.placeholder(tf.float32, shape or (1, n, C), "x0")
            tf.identity(source(TensorFlowOps(), x, n), "result")
        return graph.as_graph_def().SerializeToString()

    def run(self, model, x):
        return tf_edits.compute(tf.compat.v1.GraphDef.FromString(model), {"x0:0": x}, "result:0")


FORMATS = {"onnx": Onnx(), "tensorflow": TensorFlow()}


def freed(form, model, shape=(1, "n", C), **options):
    """The edited model's bytes, and what `set_shapes` said."""
    with tempfile.TemporaryDirectory() as folder:
        source, path = (Path(folder, name + form.suffix) for name in ("source", "out"))
        source.write_bytes(model)
        edit = shapewright.set_shapes(source, path, inputs={"x0": shape}, **options)
        return path.read_bytes(), edit


def assert_is_source(form, result, source, *sizes):
    for n in sizes:
        x = np.random.default_rng(n).normal(size=(1, n, C)).astype("float32")
        edits.assert_same([form.run(result, x)], [form.run(form.export(source, n), x)])
