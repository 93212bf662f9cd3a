"""Seeded random nests of `cond`, `case` and `while_loop`."""

import random
from contextlib import contextmanager

import numpy as np
import tensorflow.compat.v1 as tf

from support.onnx_models import fed
from support.tf_graphs import graph

WIDTH = 3


@contextmanager
def dataflow():
    """Control flow as TensorFlow 1 builds it, from Switch and Merge."""
    tf.disable_control_flow_v2()
    try:
        yield
    finally:
        tf.enable_control_flow_v2()


class Nester:
    """Each step takes a matrix of WIDTH columns to another, and may read any earlier tensor."""

    def __init__(self, seed, flag):
        self.choice, self.numbers = random.Random(seed).choice, np.random.default_rng(seed)
        self.flag = flag

    def steps(self, x, earlier, depth):
        for _ in range(self.choice([1, 1, 2])):
            nests = [self.cond, self.cond, self.case, self.loop, self.collect] if depth else []
            step = self.choice([self.dense, self.mix, self.grow, self.guarded, *nests * 2])
            earlier = [*earlier, x]
            x = step(x, earlier, depth - 1)
        return x

    def dense(self, x, *_):
        return tf.tanh(x @ self.numbers.normal(size=(WIDTH, WIDTH)).astype("float32"))

    def mix(self, x, earlier, _):
        return x + tf.reduce_mean(self.choice(earlier), axis=0)

    def grow(self, x, earlier, _):
        return tf.concat([x, self.choice(earlier)[:1]], axis=0)

    def guarded(self, x, earlier, _):
        with tf.control_dependencies([tf.check_numerics(self.choice(earlier), "not finite")]):
            return x * 0.5

    def test(self, x):
        kind = self.choice(["flag", "flag", "size", "data"])
        if kind == "flag":
            return self.choice([lambda: self.flag, lambda: tf.logical_not(self.flag)])()
        return tf.shape(x)[0] > self.choice([1, 3]) if kind == "size" else tf.reduce_sum(x) > 0

    def side(self, x, earlier, depth):
        kind = self.choice(["steps", "steps", "steps", "same", "constant"])
        if kind == "steps":
            return lambda: self.steps(x, earlier, depth)
        return (lambda: x) if kind == "same" else (lambda: tf.ones([2, WIDTH]))

    def cond(self, x, earlier, depth):
        return tf.cond(self.test(x), self.side(x, earlier, depth), self.side(x, earlier, depth))

    def case(self, x, earlier, depth):
        pairs = [(self.test(x), self.side(x, earlier, min(depth, 1))) for _ in range(2)]
        return tf.case(pairs, default=self.side(x, earlier, 0))

    def limit(self, earlier):
        return self.choice([lambda: 2, lambda: tf.shape(earlier[0])[0] - 1])()

    def loop(self, x, earlier, depth):
        limit, rows = self.limit(earlier), tf.TensorShape([None, WIDTH])

        def body(index, y):
            return index + 1, tf.ensure_shape(self.steps(y, earlier, depth), rows)

        x = tf.ensure_shape(x, rows)
        return tf.while_loop(lambda i, _: i < limit, body, [0, x], [tf.TensorShape([]), rows])[1]

    def collect(self, x, earlier, depth):
        def row(y):
            return tf.reduce_mean(self.steps(y[None], earlier, depth), axis=0)

        return tf.ensure_shape(tf.map_fn(row, x[:3]), [None, WIDTH])


def random_nest(seed, depth=2):
    """Its inputs are a matrix `x0` of `n` rows and a flag `x1`."""
    numbers = np.random.default_rng(seed)
    matrix = fed("n", WIDTH, data=lambda shape, _: numbers.normal(size=shape))
    flag = fed(dtype="bool", data=lambda *_: numbers.random() < 0.5)

    def write(x, flag):
        nester = Nester(seed, flag)
        first = nester.choice([nester.cond, nester.case, nester.loop, nester.collect])
        return tf.identity(nester.steps(first(x, [x], depth), [x], depth - 1), name="y")

    return graph(write, matrix, flag)
