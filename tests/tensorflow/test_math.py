"""Arithmetic, reductions and products, against TensorFlow."""

import numpy as np
import pytest
import tensorflow.compat.v1 as tf

from support.onnx_models import fed, grid
from support.tf_graphs import check, graph, veiled

raw = tf.raw_ops
SIZES = grid(n=[1, 2, 3], m=[1, 2, 5])
MATRIX, COLUMN, ROW = fed("n", "m"), fed("n", 1), fed("m")

CASES = {
    "unary": (lambda x: [tf.exp(x), tf.abs(x), tf.is_nan(x), tf.math.erfinv(x)], MATRIX),
    "broadcast": (lambda a, b: [a + b, a < b, tf.complex(a, b)], fed("n"), ROW),
    "gradient": (lambda a, b: raw.TanhGrad(y=a, dy=b), fed("n"), ROW),
    "lenient": (lambda a, b: raw.Equal(x=a, y=b, incompatible_shape_error=False), COLUMN, ROW),
    "add_n": (lambda a, b: tf.add_n([a, b]), fed("n"), ROW),
    "select": (lambda c, x: raw.Select(condition=c > 0, x=x, y=x), ROW, fed("n", 2)),
    "select_v2": (lambda c, x: tf.where_v2(c > 0, x, 1.0), COLUMN, ROW),
    "clip": (lambda x: raw.ClipByValue(t=x, clip_value_min=0.0, clip_value_max=1.0), MATRIX),
    "bitcast": (lambda x: [tf.bitcast(x, "uint8"), tf.bitcast(x, "float64")], MATRIX),
    "reduce": (lambda x: [tf.reduce_sum(x, -1), tf.reduce_mean(x, 0, True)], MATRIX),
    "reduce_none_or_all": (lambda x: [tf.reduce_max(x, []), tf.reduce_min(x)], MATRIX),
    "arg_max": (lambda x: tf.argmax(x[1:], 0), MATRIX),
    "mat_mul": (lambda a, b: tf.matmul(a, b, transpose_a=True), MATRIX, fed("m", 4)),
    "batch": (lambda a, b: raw.BatchMatMul(x=a, y=b), fed("n", 2, 3), fed("m", 3, 4)),
    "batch_v2": (lambda a, b: raw.BatchMatMulV2(x=a, y=b), fed("n", 2, 3), fed("m", 3, 4)),
    "batch_adjoint": (lambda a, b: tf.matmul(a[None], b[None], adjoint_b=True), MATRIX, COLUMN),
    "approximate": (lambda a, b: raw.ApproximateEqual(x=a, y=b), fed("n"), ROW),
    "cross": (lambda x: tf.linalg.cross(x, x), fed("m", "n")),
    "betainc": (lambda a, b: tf.math.betainc(a, 1.0, b), fed("n"), ROW),
    "clip_each": (
        lambda a, b: raw.ClipByValue(t=a, clip_value_min=b, clip_value_max=1.0),
        fed("n"),
        ROW,
    ),
    "select_each": (lambda c, x: raw.Select(condition=c > 0, x=x, y=x), MATRIX, fed("n", 2)),
    "scans": (lambda x: [tf.cumsum(x, 1), tf.math.cumulative_logsumexp(x, -2)], MATRIX),
    "norm": (lambda x: raw.EuclideanNorm(input=x, axis=[-1], keep_dims=True), MATRIX),
    "cast": (lambda x: [tf.cast(x, "bool"), raw.Cast(x=x, DstT="half", Truncate=True)], MATRIX),
}

COMPUTED = {
    "integers": lambda n, m: (n * m + 3) // 2 + n % 2 + tf.maximum(n, m) + tf.square(n - m),
    "truncated": lambda n, m: tf.truncatediv(n - 9, 2) + tf.truncatemod(n - 9, 2) + 9,
    "floats": lambda n, m: tf.cast(tf.ceil(tf.cast(m, "float32") / 2.0), "int32"),
    "logic": lambda n, m: tf.where_v2(tf.reduce_all([n > 1, tf.not_equal(n, m)]), n, m),
    "product": lambda n, m: tf.reduce_prod([n, m, 2]),
    "running": lambda n, m: tf.cumprod([n, m, 2], exclusive=True, reverse=True)[0],
    "range": lambda n, m: tf.size(tf.range(n, m, 2)),
    "range_down": lambda n, m: tf.size(tf.range(n, m, -2)),
    "float_range": lambda n, m: tf.size(tf.range(0.0, tf.cast(m, "float32"), 0.5)),
    "float_range_down": lambda n, m: tf.size(tf.range(2.0, tf.cast(m, "float32"), -1.0)),
    "float_range_from": lambda n, m: tf.size(tf.range(*tf.unstack(tf.cast([n, m], "float32")))),
    "bits": lambda n, m: tf.bitwise.left_shift(n, 2) + tf.bitwise.right_shift(m, 1),
    "floor": lambda n, m: tf.abs((n - 4) // 2) + (m - 9) % 4 + tf.sign(n - m) + 1,
    "extremes": lambda n, m: tf.reduce_max([n, m]) - tf.reduce_min([n, m, 2]) + tf.add_n([n, m]),
    "lin_space": lambda n, m: tf.size(raw.LinSpace(start=0.0, stop=1.0, num=n - 1)),
}


@pytest.mark.parametrize("name", CASES)
def test_operator(name):
    check(graph(*CASES[name]), SIZES)


@pytest.mark.parametrize("name", COMPUTED)
def test_computed_size_stays_a_formula(name):
    check(graph(lambda x: tf.zeros([COMPUTED[name](*tf.unstack(tf.shape(x)))]), MATRIX), SIZES)


@pytest.mark.parametrize("other", [(), ("m",), ("n", 1), ("n", "m"), (1, "n", "m")])
def test_gradient_of_a_broadcast(other):
    def write(a, b):
        axes = raw.BroadcastGradientArgs(s0=tf.shape(a), s1=tf.shape(b))
        return [*axes, tf.reduce_sum(a * b, axes[1], True), *tf.gradients(a * b, [a, b])]

    check(graph(write, MATRIX, fed(*other)), SIZES)


@pytest.mark.parametrize("name", CASES)
def test_operator_on_empty_inputs(name):
    write, *inputs = CASES[name]
    check(graph(lambda *xs: write(*(veiled(x[1:]) for x in xs)), *inputs), SIZES, must_run=False)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_float_range_rounds_as_the_kernel_does(dtype):
    tenths = np.random.default_rng(0).integers((-30, 1, 1), (30, 30, 9), (60, 3))
    bounds = [(start / 10, (start + count * step) / 10, step / 10) for start, count, step in tenths]
    check(graph(lambda: [tf.range(*(tf.constant(v, dtype) for v in row)) for row in bounds]))


@pytest.mark.parametrize("keep", [False, True])
def test_axes_that_rest_on_the_data_are_not_guessed(keep):
    def write(x, axis):
        return [tf.reduce_sum(x, axis, keep), tf.reduce_max(x, [axis, 1], keep), tf.argmin(x, axis)]

    check(graph(write, MATRIX, fed(dtype="int32")), SIZES, exact=False)


def test_lenient_comparison_of_misfits_is_a_scalar():
    def write(a, b):
        return tf.ones([tf.size(raw.NotEqual(x=a, y=b, incompatible_shape_error=False))])

    check(graph(write, fed("n"), ROW), SIZES)
