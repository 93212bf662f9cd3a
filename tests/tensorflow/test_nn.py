"""Activations, normalisation, losses and decoders, against TensorFlow."""

import numpy as np
import pytest
import tensorflow.compat.v1 as tf

from support.onnx_models import fed, grid
from support.tf_graphs import check, graph

raw = tf.raw_ops
MATRIX, IMAGE = fed("n", "m"), fed(2, "n", 3, "m")
LABELS = fed(2, dtype="int64")
SIZES = grid(n=[1, 2, 3], m=[1, 2, 3])


def with_gradient(function):
    def write(x, *others):
        outputs = tf.nest.flatten(function(x, *others))
        return [*outputs, *tf.gradients(outputs[0], x)]

    return write


def batch_norm(operator, moments, **options):
    def write(x):
        ones, moment = tf.ones(2), tf.ones(moments)
        return operator(x=x, scale=ones, offset=ones, mean=moment, variance=moment, **options)

    return with_gradient(write)


def batch_norm_gradient(x):
    ones = tf.ones(2)
    reserved = {f"reserve_space_{at}": ones for at in (1, 2, 3)}
    return raw.FusedBatchNormGradV3(y_backprop=x, x=x, scale=ones, **reserved)


def ctc_loss(x):
    labels = tf.SparseTensor([[0, 0], [1, 0]], [0, 0], [2, 1])
    return tf.nn.ctc_loss(labels, x, [1, 1])


def permuted(x):
    return [
        tf.ones(raw.DataFormatVecPermute(x=tf.shape(x))),
        tf.ones(raw.DataFormatVecPermute(x=tf.shape(x)[:2], dst_format="NCWH")),
        tf.pad(x, raw.DataFormatVecPermute(x=[[0, 1], [2, 3], [4, 5], [6, 7]])),
        tf.reduce_sum(x, raw.DataFormatDimMap(x=[-1, 1])),
    ]


def uniformly_quantised(x):
    def options(*sides):
        ends = {
            "scales": 1.0,
            "zero_points": 0,
            "quantization_min_val": -9,
            "quantization_max_val": 9,
        }
        return {f"{side}_{name}": value for side in sides for name, value in ends.items()}

    codes = tf.bitcast(tf.cast(x, tf.int32), tf.qint32)
    total = raw.UniformQuantizedAdd(lhs=codes, rhs=codes[:1], **options("lhs", "rhs", "output"))
    w = tf.bitcast(tf.ones([2, 5], tf.int8), tf.qint8)
    product = raw.UniformQuantizedDotHybrid(lhs=x, rhs=w, Tout=tf.float32, **options("rhs"))
    return [tf.bitcast(total, tf.int32), product]


ACTIVATIONS = ("relu", "relu6", "elu", "selu", "leaky_relu", "softplus", "softsign", "l2_loss")
CASES = {
    **{name: (with_gradient(getattr(tf.nn, name)), MATRIX) for name in ACTIVATIONS},
    "relu_of_sizes": (lambda x: tf.ones(tf.nn.relu(tf.shape(x) - 2)), MATRIX),
    "softmax": (lambda x: [tf.nn.softmax(x[1:]), tf.nn.log_softmax(x, 1)], IMAGE),
    "bias": (with_gradient(lambda b, x: tf.nn.bias_add(x, b)), fed(2), IMAGE),
    "bias_first": (with_gradient(lambda b, x: tf.nn.bias_add(x, b, "NCHW")), fed(2), IMAGE),
    "norm": (batch_norm(raw.FusedBatchNorm, 2, is_training=False), IMAGE),
    "norm_training": (batch_norm(raw.FusedBatchNormV3, 0), IMAGE),
    "norm_first": (batch_norm(raw.FusedBatchNormV2, 0, data_format="NCHW"), IMAGE),
    "norm_volume": (
        batch_norm(raw.FusedBatchNormV3, 2, data_format="NDHWC", is_training=False),
        fed(1, 2, "n", 2, "m"),
    ),
    "norm_gradient": (batch_norm_gradient, IMAGE),
    "local_norm": (with_gradient(tf.nn.lrn), IMAGE),
    "cross_entropy": (
        lambda x: raw.SoftmaxCrossEntropyWithLogits(features=x, labels=tf.ones([1, 2])),
        MATRIX,
    ),
    "sparse_cross_entropy": (
        lambda x, y: raw.SparseSoftmaxCrossEntropyWithLogits(features=x[:, 1:], labels=y),
        MATRIX,
        LABELS,
    ),
    "in_top_k": (lambda x, y: tf.nn.in_top_k(x, y, 2), MATRIX, LABELS),
    "nth_element": (lambda x: raw.NthElement(input=x, n=1), IMAGE),
    "isotonic": (lambda x: raw.IsotonicRegression(input=x), MATRIX),
    "ctc_loss": (ctc_loss, fed("n", "m", 3)),
    "sampler": (
        lambda x: tf.random.uniform_candidate_sampler(x, 2, 3, True, 9),
        fed("n", "m", dtype="int64"),
    ),
    "uniformly_quantised": (uniformly_quantised, MATRIX),
    "data_formats": (permuted, IMAGE),
}


@pytest.mark.parametrize("name", CASES)
def test_operator(name):
    check(graph(*CASES[name]), SIZES)


@pytest.mark.parametrize(
    "decode",
    [tf.nn.ctc_greedy_decoder, lambda x, n: tf.nn.ctc_beam_search_decoder(x, n, top_paths=2)],
)
def test_decoders(decode):
    logits = fed("n", "m", 4, data=lambda shape, _: np.random.default_rng(0).random(shape))
    built = graph(lambda x: decode(x, tf.fill([2], tf.shape(x)[0])), logits)
    check(built, SIZES, exact=False)
    assert built.shapes()[-1] in ("float32[2, 1]", "float32[2, 2]")


def test_accidental_hits():
    built = graph(
        lambda x: tf.nn.compute_accidental_hits(x, [0, 1], 2), fed("n", "m", dtype="int64")
    )
    check(built, SIZES, exact=False)
    assert len({text.partition("[")[2] for text in built.shapes()}) == 1
