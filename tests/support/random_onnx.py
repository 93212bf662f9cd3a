"""Seeded random graphs on one input of rank 4, over the common operator families."""

import random

import numpy as np

from support.onnx_graphs import FLOAT, INT64, INT64_MAX, Writer
from support.onnx_models import fed

CHANNELS = 4


class Grower:
    """Each step keeps the rank at 4 and the channels as they are, so most graphs run."""

    def __init__(self, seed, shape):
        self.random, self.numbers = random.Random(seed), np.random.default_rng(seed)
        self.pick, self.g = self.random.choice, Writer(opset=18)
        self.pool = [self.g.name(fed(*shape, data=lambda dims, _: self.numbers.normal(size=dims)))]

    def weights(self, *shape):
        return self.numbers.normal(size=shape).astype("float32") / 2

    def axis(self):
        return self.pick([2, 3, -1])

    def conv(self, x):
        k, pad = self.pick([1, 2, 3]), self.pick([0, 1])
        options = {"strides": [self.pick([1, 2])] * 2, "pads": [pad] * 4}
        op = self.pick(["Conv", "Conv", "ConvTranspose"])
        return self.g.node(op, x, self.weights(CHANNELS, CHANNELS, k, k), **options)

    def pooling(self, x):
        options = {"kernel_shape": [self.pick([2, 3])] * 2, "strides": [self.pick([1, 2])] * 2}
        op = self.pick(["MaxPool", "AveragePool"])
        return self.g.node(op, x, ceil_mode=self.pick([0, 1]), **options)

    def resize(self, x):
        return self.g.Resize(x, None, [1.0, 1.0, self.pick([2.0, 1.5]), self.pick([2.0, 0.7, 1.3])])

    def resize_like(self, x):
        sizes = self.g.Concat(self.g.Shape(x, end=2), self.g.Shape(self.pool[0], start=2), axis=0)
        return self.g.Resize(x, None, None, sizes)

    def cut(self, x):
        start, end = self.pick([0, 0, 1, -3]), self.pick([INT64_MAX, INT64_MAX, -1, 5])
        return self.g.Slice(x, [start], [end], [self.axis()], [self.pick([1, 1, 2])])

    def pad(self, x):
        pads = [0, 0, self.pick([0, 1]), 0, 0, 0, self.pick([0, 2]), self.pick([0, 1])]
        return self.g.Pad(x, pads, mode=self.pick(["constant", "reflect", "edge"]))

    def pad_to_multiple(self, x):
        g = self.g
        extra = g.Mod(g.Neg(g.dim(x, 3)), self.pick([2, 3, 4]))
        return g.Pad(x, g.Concat([0] * 7, g.vector(extra), axis=0))

    def crop_by_floats(self, x):
        g = self.g
        size = g.Ceil(g.Div(g.Cast(g.dim(x, 2), to=FLOAT), self.pick([2.0, 3.0, 1.5])))
        return g.Slice(x, [0], g.vector(g.Cast(size, to=INT64)), [2])

    def join(self, x):
        return self.g.Concat(x, self.pick(self.pool[-3:]), axis=self.axis())

    def combine(self, x):
        return self.g.node(self.pick(["Add", "Mul", "Max"]), x, self.pick(self.pool[-3:]))

    def reduce(self, x):
        return self.g.Sub(x, self.g.ReduceMean(x, [self.pick([1, 2, 3])]))

    def softmax(self, x):
        return self.g.Softmax(x, axis=self.pick([1, 2, 3]))

    def turn(self, x):
        return self.g.Transpose(x, perm=[0, 1, 3, 2])

    def regroup(self, x):
        return self.g.Reshape(x, self.pick([[0, 0, -1, 1], [0, 0, -1, 2], [0, 0, 1, -1]]))

    def attend(self, x):
        return self.g.MatMul(self.g.Softmax(self.g.MatMul(x, self.turn(x))), x)

    def through_rows(self, x):
        g = self.g
        rows = g.Reshape(g.Transpose(x, perm=[0, 2, 3, 1]), [-1, CHANNELS])
        back = g.vector(g.dim(x, 0), g.dim(x, 2), g.dim(x, 3), CHANNELS)
        mixed = g.Reshape(g.Gemm(rows, self.weights(CHANNELS, CHANNELS)), back)
        return g.Transpose(mixed, perm=[0, 3, 1, 2])

    def positions(self, x):
        return self.g.Add(x, self.g.Gather(self.weights(12), self.g.Range(0, self.g.dim(x, 3), 1)))

    def halves(self, x):
        return self.g.Mul(*self.g.Split(x, outputs=2, num_outputs=2, axis=self.axis()))

    def repeat(self, x):
        return self.g.Tile(x, [1, 1, self.pick([1, 2]), self.pick([1, 2])])

    def largest(self, x):
        return self.g.TopK(x, [self.pick([1, 3])], outputs=2, axis=self.axis())[0]

    def blocks(self, x):
        return self.g.DepthToSpace(self.g.Tanh(self.g.SpaceToDepth(x, blocksize=2)), blocksize=2)


STEPS = [
    name for name in vars(Grower) if not name.startswith("_") and name not in ("weights", "axis")
]


def random_graph(seed, shape=("n", CHANNELS, "h", "w"), steps=5, every_tensor=True):
    grower = Grower(seed, shape)
    for _ in range(steps):
        grower.pool.append(getattr(grower, grower.pick(STEPS))(grower.pool[-1]))
    made = [name for node in grower.g.nodes for name in node.output]
    return grower.g.built(made if every_tensor else grower.pool[-1:])


def random_sizes(seed, count=8):
    pick = random.Random(seed).choice
    sizes = [1, 2, 3, 4, 4, 5, 6, 7, 8, 8, 9, 12, 13, 16]
    return [{"n": pick([1, 2]), "h": pick(sizes), "w": pick(sizes)} for _ in range(count)]
