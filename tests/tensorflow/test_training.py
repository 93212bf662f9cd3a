"""Optimisers, accumulators and summaries, against TensorFlow."""

import re

import numpy as np
import pytest
import tensorflow.compat.v1 as tf
from tensorflow.python.framework import op_def_registry

from support.onnx_models import fed, grid
from support.tf_graphs import check, graph

raw = tf.raw_ops
OPTIMISERS = [name for name in dir(raw) if re.match("(Resource)?(Sparse)?Apply", name)]


@pytest.mark.parametrize("name", OPTIMISERS)
def test_optimiser(name):
    def write(x):
        inputs, variables = {}, []
        for argument in op_def_registry.get(name).input_arg:
            if argument.is_ref or argument.type == tf.resource:
                variable = tf.Variable(np.ones((2, 3), "f"), use_resource=not argument.is_ref)
                variables.append(variable)
                inputs[argument.name] = variable if argument.is_ref else variable.handle
            else:
                special = {"grad": x, "delta": x, "indices": [0, 1], "lr_power": -0.5}
                inputs[argument.name] = (special | {"global_step": 1}).get(argument.name, 0.5)
        step = getattr(raw, name)(**inputs)
        with tf.control_dependencies([step]):
            return step if isinstance(step, tf.Tensor) else variables[0].read_value()

    check(graph(write, fed("n", "m")), grid(n=[2, 3], m=[3, 4]))


def accumulated(x):
    accumulator = tf.ConditionalAccumulator(tf.float32, shape=[2, 3])
    with tf.control_dependencies([accumulator.apply_grad(tf.ones([2, 3]), local_step=99)]):
        return accumulator.take_grad(1), accumulator.num_accumulated()


def summaries(x):
    each = [
        tf.summary.scalar("a", x[0, 0]),
        tf.summary.histogram("b", x),
        tf.summary.image("c", x[None, :, :, None]),
        tf.summary.audio("d", x, 8000),
        tf.summary.tensor_summary("e", x),
    ]
    return *each, tf.summary.merge(each), raw.ShardedFilename(basename="a", shard=0, num_shards=1)


@pytest.mark.parametrize("write", [accumulated, summaries])
def test_operator(write):
    check(graph(write, fed("n", "m")), grid(n=[1, 2], m=[3]))


def test_a_restored_tensor_takes_its_shape_from_its_variable(tmp_path):
    def write(x):
        file = {"prefix": str(tmp_path / "saved"), "tensor_names": ["x"], "shape_and_slices": [""]}
        with tf.control_dependencies([raw.SaveV2(**file, tensors=[x])]):
            (restored,) = raw.RestoreV2(**file, dtypes=[tf.float32])
        return tf.assign(tf.Variable(lambda: np.ones((2, 3), "f"), use_resource=False), restored)

    check(graph(write, fed(2, 3)))
