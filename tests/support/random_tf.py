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
        self.pick, self.numbers = random.Random(seed).choice, np.random.default_rng(seed)
        self.flag = flag

    def steps(self, x, seen, depth):
        for _ in range(self.pick([1, 1, 2])):
            nests = [self.cond, self.cond, self.case, self.loop, self.collect] if depth else []
            step = self.pick([self.dense, self.mix, self.grow, self.guarded, *nests * 2])
            seen = [*seen, x]
            x = step(x, seen, depth - 1)
        return x

    def dense(self, x, *_):
        return tf.tanh(x @ self.numbers.normal(size=(WIDTH, WIDTH)).astype("float32"))

    def mix(self, x, seen, _):
        return x + tf.reduce_mean(self.pick(seen), axis=0)

    def grow(self, x, seen, _):
        return tf.concat([x, self.pick(seen)[:1]], axis=0)

    def guarded(self, x, seen, _):
        with tf.control_dependencies([tf.check_numerics(self.pick(seen), "not finite")]):
            return x * 0.5

    def test(self, x):
        kind = self.pick(["flag", "flag", "size", "data"])
        if kind == "flag":
            return self.pick([lambda: self.flag, lambda: tf.logical_not(self.flag)])()
        return tf.shape(x)[0] > self.pick([1, 3]) if kind == "size" else tf.reduce_sum(x) > 0

    def side(self, x, seen, depth):
        kind = self.pick(["steps", "steps", "steps", "same", "constant"])
        if kind == "steps":
            return lambda: self.steps(x, seen, depth)
        return (lambda: x) if kind == "same" else (lambda: tf.ones([2, WIDTH]))

    def cond(self, x, seen, depth):
        return tf.cond(self.test(x), self.side(x, seen, depth), self.side(x, seen, depth))

    def case(self, x, seen, depth):
        pairs = [(self.test(x), self.side(x, seen, min(depth, 1))) for _ in range(2)]
        return tf.case(pairs, default=self.side(x, seen, 0))

    def limit(self, seen):
        return self.pick([lambda: 2, lambda: tf.shape(seen[0])[0] - 1])()

    def loop(self, x, seen, depth):
        limit, rows = self.limit(seen), tf.TensorShape([None, WIDTH])

        def body(index, y):
            return index + 1, tf.ensure_shape(self.steps(y, seen, depth), rows)

        x = tf.ensure_shape(x, rows)
        return tf.while_loop(lambda i, _: i < limit, body, [0, x], [tf.TensorShape([]), rows])[1]

    def collect(self, x, seen, depth):
        def row(y):
            return tf.reduce_mean(self.steps(y[None], seen, depth), axis=0)

        return tf.ensure_shape(tf.map_fn(row, x[:3]), [None, WIDTH])


def random_nest(seed, depth=2):
    """Its inputs are a matrix `x0` of `n` rows and a flag `x1`."""
    numbers = np.random.default_rng(seed)
    matrix = fed("n", WIDTH, data=lambda shape, _: numbers.normal(size=shape))
    flag = fed(dtype="bool", data=lambda *_: numbers.random() < 0.5)

    def write(x, flag):
        nester = Nester(seed, flag)
        first = nester.pick([nester.cond, nester.case, nester.loop, nester.collect])
        return tf.identity(nester.steps(first(x, [x], depth), [x], depth - 1), name="y")

    return graph(write, matrix, flag)
