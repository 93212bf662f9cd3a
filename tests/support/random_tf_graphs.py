"""Seeded random TensorFlow graphs, of a wide mix of operators, with free input sizes."""

from contextlib import nullcontext, suppress
from dataclasses import dataclass
from functools import partial

import numpy as np
import tensorflow.compat.v1 as tf

from support.onnx_models import fed
from support.random_tf import dataflow
from support.random_tf_steps import Steps
from support.tf_graphs import Built, graph

LAYOUTS = (
    ("batch", "height", "width", 2),
    (1, "height", "width", 4),
    ("batch", "time", 4),
    ("batch", "time", 3),
    ("batch", "time"),
    ("time", 2),
    ("time",),
)
MAX_RANK = 5


@dataclass
class RandomGraph(Built):
    """Its inputs are `x0:0`, perhaps `x1:0`; each step has an output, `y0:0` and so on."""

    steps: tuple = ()  # their names, with those in branches and loops
    depends_on_data: bool = False  # whether values may decide a size or a branch
    reads_garbage: bool = False  # whether its numbers differ from run to run

    @property
    def free_sizes(self):
        dims = (dim for entry in self.inputs.values() for dim in entry.shape)
        return list(dict.fromkeys(dim for dim in dims if isinstance(dim, str)))


def random_graph(seed, *, flow=True, data=True):
    """Without `flow` it has no branch, loop or list, and without `data` sizes decide all shapes."""
    writer = Writer(seed, flow, data)
    numbers = np.random.default_rng(seed)
    inputs = [
        fed(*writer.pick(LAYOUTS), data=lambda shape, _: numbers.normal(size=shape))
        for _ in range(writer.pick([1, 1, 2]))
    ]
    with dataflow() if writer.flip() else nullcontext():
        built = graph(writer.write, *inputs)
    flags = {"depends_on_data": writer.used_data, "reads_garbage": writer.reads_garbage}
    return RandomGraph(**vars(built), steps=tuple(writer.steps), **flags)


class Writer(Steps):
    """Chains the steps, and nests them in branches and loops."""

    def __init__(self, seed, flow, data):
        super().__init__(seed)
        self.steps, self.depth, self.allows_data = [], 0, data
        self.plain = [
            *(self.reshape, self.strided_slice, self.convolve, self.combine) * 3,
            *(self.pad, self.pool, self.resize, self.concat, self.slice, self.blocks) * 2,
            *(self.transpose, self.reduce, self.squeeze, self.tile, self.split, self.gather),
            *(self.multiply, self.deconvolve, self.generate, self.rank_values, self.signal),
            *(self.scatter, self.matrix, self.normalize, self.patches, self.stack),
            *[self.select] * data,
        ]
        self.nesting = [self.cond, self.loop, self.loop, self.map, self.chunks, self.array] * flow

    def write(self, *inputs):
        self.seen, outputs = list(inputs), []
        for at in range(self.between(2, 5)):
            self.seen.append(self.step(self.pick([self.seen[-1]] * 3 + self.seen)))
            outputs.append(tf.identity(self.seen[-1], name=f"y{at}"))
        return outputs

    def step(self, x):
        """Tries steps until TensorFlow takes one. A refused one leaves nodes that nothing needs."""
        for _ in range(20):
            step = self.pick(self.plain + (self.nesting if self.depth < 2 else []))
            if step in self.nesting:  # it cannot be taken back, so it must always fit
                self.steps.append(step.__name__)
                return step(x)
            with suppress(ValueError, tf.errors.InvalidArgumentError):
                y = step(x)
                if y.shape.rank is not None and 1 <= y.shape.rank <= MAX_RANK:
                    self.steps.append(step.__name__)
                    return y
        return x

    def inner(self, x):
        """A step in a branch or a loop, which keeps the rank."""
        self.depth += 1
        y = self.ranked(self.step(x), x.shape.rank)
        self.depth -= 1
        return y

    # Control flow and lists

    def cond(self, x):
        sides = [lambda: self.inner(x), self.pick([lambda: x, lambda: self.inner(x)])]
        if self.allows_data and self.flip(0.25):
            self.used_data = True
            return tf.cond(tf.reduce_sum(x) > 0, *sides)
        if self.flip(0.2):
            return self.loose(tf.switch_case(self.size(x), [*sides, lambda: x]), x)
        test = self.pick([tf.greater, tf.equal])(self.size(x), self.number(x, 0, 4))
        return tf.cond(test, *sides)

    def loose(self, y, x):
        """`y`, which is known to have the rank of `x`."""
        y.set_shape([None] * x.shape.rank)
        return y

    def loop(self, x):
        limit, stride = tf.minimum(self.number(x), 3), self.between(1, 2)
        at = self.axis(x)
        steps = (
            *[lambda _, y: self.inner(y)] * 2,
            lambda _, y: tf.concat([y, x], at),
            lambda i, y: tf.concat([y, x[i : i + 2]], 0),
            lambda _, y: y + self.other(x),
            lambda _, y: y[1:],
        )
        step, shapes = self.pick(steps), [tf.TensorShape([]), tf.TensorShape([None] * x.shape.rank)]
        start = tf.placeholder_with_default(x, shapes[1])  # so that no step is refused at once
        return tf.while_loop(
            lambda i, _: i < limit, lambda i, y: (i + stride, step(i, y)), [0, start], shapes
        )[1]

    def map(self, x):
        x = self.ranked(x, max(x.shape.rank, 2))
        as_written = tf.autograph.experimental.do_not_convert  # converting takes seconds
        if self.flip(0.3):
            return self.loose(tf.scan(as_written(lambda a, b: a + b), x), x)
        return self.loose(tf.map_fn(as_written(partial(self.inner)), x), x)

    def chunks(self, x):
        k, grows = self.between(2, 3), self.flip()
        count = (tf.shape(x)[0] + k - 1) // k
        array = tf.TensorArray(x.dtype, 0 if grows else count, grows, infer_shape=False)
        work = self.pick([tf.tanh, self.inner])

        def step(i, items):
            return i + 1, items.write(i, work(x[k * i : k * i + k]))

        return self.loose(tf.while_loop(lambda i, _: i < count, step, [0, array])[1].concat(), x)

    def array(self, x):
        x = tf.placeholder_with_default(x, [None] * x.shape.rank)  # so that nothing is refused
        count = self.pick([lambda: tf.shape(x)[0], lambda: tf.maximum(self.number(x, 1, 3), 1)])()
        array = tf.TensorArray(x.dtype, count, clear_after_read=False, infer_shape=False)
        indices = tf.range(count)
        forms = (
            lambda: array.scatter(indices, x).stack(),
            lambda: array.scatter(indices, x).gather(tf.range(self.size(x))),
            lambda: array.scatter(indices, x).read(self.between(0, 2))[None],
            lambda: array.split(x, tf.fill([count], self.between(1, 2))).concat(),
        )
        return self.loose(self.pick(forms)(), x)
