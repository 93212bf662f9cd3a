"""The steps of a random TensorFlow graph that hold no control flow."""

import random

import numpy as np
import tensorflow.compat.v1 as tf
import tensorflow.compat.v2 as tf2


class Steps:
    """Each step takes a float tensor to another, and may read the earlier ones in `seen`."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.pick, self.between = self.random.choice, self.random.randint
        self.numbers = np.random.default_rng(seed)
        self.seen, self.used_data = [], False
        self.reads_garbage = False

    # What the steps are made of

    def flip(self, chance=0.5):
        return self.random.random() < chance

    def axis(self, x):
        return self.random.randrange(x.shape.rank)

    def weights(self, *shape):
        return self.numbers.normal(size=shape).astype("float32")

    def other(self, x):
        """An earlier tensor of the same rank."""
        return self.pick([y for y in self.seen if y.shape.rank == x.shape.rank] or [x])

    def size(self, x):
        """A size of `x` or of an earlier tensor, after a little arithmetic."""
        source = self.pick([x, x, *self.seen])
        n, k = tf.shape(source)[self.axis(source)], self.between(2, 3)
        forms = (
            *[lambda: n] * 3,
            lambda: n // k,
            lambda: (n + k - 1) // k,
            lambda: n - 1,
            lambda: n + 1,
            lambda: n % k,
            lambda: -n % k,
            lambda: tf.minimum(n, k),
            lambda: tf.maximum(n - k, 1),
            lambda: self.scaled(n),
        )
        return self.pick(forms)()

    def scaled(self, n):
        rounded = self.pick([tf.identity, tf.math.ceil, tf.round])
        return tf.cast(
            rounded(tf.cast(n, tf.float32) * self.pick([0.5, 0.75, 1.5, 1 / 3])), tf.int32
        )

    def number(self, x, low=0, high=3):
        return self.size(x) if self.flip(0.35) else self.between(low, high)

    def ranked(self, x, rank):
        while x.shape.rank < rank:
            x = x[..., None]
        if x.shape.rank > rank:
            x = tf.reduce_sum(x, list(range(rank, x.shape.rank)))
        return x

    def image(self, x):
        x = self.ranked(x if x.shape.rank >= 4 else self.ranked(x, 3)[:, None], 4)
        return x if x.shape[3] else tf.reduce_max(x, 3, keepdims=True)

    def window(self):
        kernel = [self.between(1, 3), self.between(1, 4)]
        strides = [self.pick([1, 1, 2, 3]), self.pick([1, 2, 3])]
        return kernel, strides, self.pick(["SAME", "VALID"])

    # Shapes

    def reshape(self, x):
        dims, at, k = tf.unstack(tf.shape(x)), self.axis(x), self.between(2, 3)
        before, n, after = dims[:at], dims[at], dims[at + 1 :]
        targets = (
            lambda: [*before, -1],
            lambda: [-1, *after],
            lambda: [*before, n // k, k, *after],
            lambda: [*before, k, -1, *after],
            lambda: [*before, n * (after or [1])[0], *after[1:]],
            lambda: self.random.sample(dims, len(dims)),
            lambda: [self.size(x), -1],
            lambda: [-1, self.pick([1, 2, 4, 6])],
            lambda: tf.concat([tf.shape(x)[:at], [1, tf.reduce_prod(tf.shape(x)[at:])]], 0),
            lambda: tf.shape(self.pick(self.seen)),
        )
        return tf.reshape(x, self.pick(targets)())

    def transpose(self, x):
        y = tf.transpose(x, self.random.sample(range(x.shape.rank), x.shape.rank))
        return self.pick([tf.identity, lambda y: tf.reverse(y, [0]), lambda y: tf.roll(y, 1, 0)])(y)

    def squeeze(self, x):
        return self.pick([tf.squeeze, tf.expand_dims, tf.expand_dims])(x, self.axis(x))

    def strided_slice(self, x):
        def bound():
            return self.pick(
                [
                    lambda: None,
                    lambda: self.between(-4, 4),
                    lambda: self.size(x),
                    lambda: -self.size(x),
                ]
            )()

        def entry():
            forms = (
                lambda: slice(None),
                lambda: slice(bound(), bound(), self.pick([None, None, 2, 3, -1, -2])),
                lambda: slice(bound(), None, self.pick([None, 2])),
                lambda: slice(None, bound()),
                lambda: self.pick([None, self.between(-2, 2), self.size(x) - 1]),
            )
            return self.pick(forms)()

        entries = [entry() for _ in range(self.between(1, min(x.shape.rank, 3)))]
        if self.flip(0.3):
            entries.insert(self.between(0, len(entries)), ...)
        return x[tuple(entries)]

    def slice(self, x):
        begin, lengths, at = [0] * x.shape.rank, [-1] * x.shape.rank, self.axis(x)
        begin[at], lengths[at] = self.number(x, 0, 2), self.number(x, -1, 3)
        return tf.slice(x, begin, lengths)

    def pad(self, x):
        pads = [[0, 0] for _ in range(x.shape.rank)]
        pads[self.axis(x)] = [self.between(0, 2), self.number(x)]
        return tf.pad(x, pads, self.pick(["CONSTANT", "CONSTANT", "REFLECT", "SYMMETRIC"]))

    def tile(self, x):
        if self.flip():
            return tf.broadcast_to(x, tf.shape(self.other(x)))
        times, at = [1] * x.shape.rank, self.axis(x)
        times[at] = tf.minimum(self.number(x, 1, 2), 3)
        return tf.tile(x, times) if self.flip(0.7) else tf.repeat(x, 2, at)

    def concat(self, x):
        return tf.concat(
            [x, self.pick([x, self.other(x)])], self.axis(x) - self.pick([0, x.shape.rank])
        )

    def stack(self, x):
        if self.flip(0.3):
            return tf.unstack(x, self.between(1, 3), self.axis(x))[-1]
        return tf.stack([x, self.other(x)], self.axis(x))

    def split(self, x):
        parts = self.pick([lambda: 2, lambda: 3, lambda: tf.stack([self.number(x), -1])])()
        return self.pick(tf.split(x, parts, self.axis(x)))

    def gather(self, x):
        at = self.axis(x)
        forms = (
            lambda: tf.gather(x, [0, self.between(0, 3)], axis=at),
            lambda: tf.gather(x, tf.range(0, self.size(x), self.between(1, 2)), axis=at),
            lambda: tf.gather(x, self.size(x) - 1, axis=at),
            lambda: tf.gather(self.weights(6, 2), tf.range(self.size(x))),
            lambda: tf.gather_nd(x, tf.range(self.size(x))[:, None]),
        )
        return self.pick(forms)()

    def scatter(self, x):
        indices = tf.range(self.size(x))
        forms = (
            lambda: tf.tensor_scatter_nd_update(x, [[self.between(0, 2)]], self.other(x)[:1]),
            lambda: tf.scatter_nd(indices[:, None], x, tf.shape(self.other(x))),
            lambda: tf.math.unsorted_segment_sum(x, indices // 2, self.size(x)),
            lambda: tf.dynamic_stitch([indices], [x]),
        )
        return self.pick(forms)()

    def generate(self, x):
        forms = (
            lambda: tf.fill([self.size(x), self.number(x)], 1.0),
            lambda: tf.cast(tf.range(self.number(x), self.size(x), self.pick([1, 2, -1])), x.dtype),
            lambda: tf.one_hot(tf.range(self.size(x)), self.number(x)),
            lambda: tf.raw_ops.LinSpace(start=0.0, stop=1.0, num=self.size(x)),
            lambda: tf.eye(self.size(x)),
            lambda: tf.sequence_mask(tf.shape(x), self.size(x), x.dtype),
        )
        return self.pick(forms)()

    # Arithmetic

    def combine(self, x):
        y = self.pick([self.other(x), self.pick(self.seen)])
        forms = (
            *(tf.add, tf.multiply, tf.maximum),
            lambda x, y: tf.add_n([x, y]),
            lambda x, y: tf2.where(x > 0, x, y),
            lambda x, y: tf.where(x > 0, x, y),
            lambda x, _: tf.add(x, self.weights(self.between(1, 4))),
            lambda x, _: tf.nn.bias_add(x, self.weights(self.between(2, 4))),
        )
        return self.pick(forms)(x, y)

    def reduce(self, x):
        at = self.axis(x)
        forms = (
            lambda: tf.reduce_sum(x, at, keepdims=self.flip()),
            lambda: tf.reduce_max(x, -1, keepdims=True),
            lambda: tf.cast(tf.argmax(x, at), x.dtype),
            lambda: tf.cumsum(x, at),
        )
        return self.pick(forms)()

    def multiply(self, x):
        x = self.ranked(x, max(x.shape.rank, 2))
        forms = (
            lambda: tf.matmul(x, self.other(x), transpose_b=self.flip()),
            lambda: tf.matmul(x, self.weights(x.shape[-1] or self.between(2, 4), 2)),
            lambda: tf.einsum("...ij,...kj->...ik", x, self.other(x)),
            lambda: tf.tensordot(x, self.weights(x.shape[-1] or 3, 2), 1),
        )
        return self.pick(forms)()

    def normalize(self, x):
        if self.flip():
            return tf.nn.softmax(x)
        x = self.image(x)
        return tf.nn.fused_batch_norm(x, *[np.ones(x.shape[3], "float32")] * 4, is_training=False)[
            0
        ]

    def rank_values(self, x):
        return tf.math.top_k(x, self.number(x, 1, 3))[0] if self.flip(0.7) else tf.sort(x)

    def matrix(self, x):
        x = self.ranked(x, 2)
        forms = (
            lambda: tf.linalg.band_part(x, self.between(-1, 2), 0),
            lambda: tf.linalg.diag_part(x, k=self.between(-1, 1)),
            lambda: tf.linalg.diag(x, k=self.between(0, 1)),
            lambda: tf.linalg.set_diag(x, tf.ones([self.size(x)])),
        )
        return self.pick(forms)()

    def signal(self, x):
        if self.flip(0.3):
            self.reads_garbage |= 0 in x.shape.as_list()  # TensorFlow then writes no result
            return tf.abs(tf.signal.rfft(x, [self.pick([2, 4])]))
        length, step = self.between(2, 4), self.between(1, 3)
        return tf.signal.frame(x, length, step, pad_end=self.flip(), axis=self.axis(x))

    def select(self, x):
        self.used_data = True
        rows = tf.reduce_sum(x, list(range(1, x.shape.rank)))
        forms = (
            lambda: tf.boolean_mask(x, rows > 0),
            lambda: tf.cast(tf.where(x > 0), x.dtype),
            lambda: tf.unique(tf.round(rows))[0],
        )
        return self.pick(forms)()

    # Images

    def convolve(self, x):
        x, (kernel, strides, padding) = self.image(x), self.window()
        w, same = self.weights(*kernel, x.shape[3], 2), [1, strides[0], strides[0], 1]
        pads = [[0, 0], [self.between(0, 2), 1], [0, self.between(0, 2)], [0, 0]]
        forms = (
            lambda: tf.nn.conv2d(x, w, strides, padding),
            lambda: tf.nn.conv2d(x, w, strides, pads),
            lambda: tf.nn.conv2d(x, w, 1, padding, dilations=[self.between(1, 2), 2]),
            lambda: tf.nn.depthwise_conv2d(x, w, same, padding),
            lambda: tf.nn.atrous_conv2d(x, w, 2, padding),
            lambda: tf.nn.conv3d(x[:, None], w[None], [1, 1, *strides, 1], padding)[:, 0],
            lambda: tf.nn.dilation2d(x, w[..., 0], [1, *strides, 1], [1, 1, 2, 1], padding),
        )
        return self.pick(forms)()

    def deconvolve(self, x):
        x, (kernel, strides, padding) = self.image(x), self.window()
        batch, *space, _ = tf.unstack(tf.shape(x))
        extra = [max(k - s, 0) * (padding == "VALID") for k, s in zip(kernel, strides, strict=True)]
        space = [n * s + e for n, s, e in zip(space, strides, extra, strict=True)]
        space[1] = self.pick([lambda: space[1], lambda: space[1] - 1, lambda: self.size(x)])()
        w = self.weights(*kernel, 2, x.shape[3])
        return tf.nn.conv2d_transpose(x, w, [batch, *space, 2], strides, padding)

    def pool(self, x):
        x, (kernel, strides, padding) = self.image(x), self.window()
        if self.flip(0.2):
            pool = self.pick([tf.nn.max_pool3d, tf.nn.avg_pool3d])
            return pool(x[:, None], [1, *kernel], [1, *strides], padding)[:, 0]
        return self.pick([tf.nn.max_pool2d, tf.nn.avg_pool2d])(x, kernel, strides, padding)

    def patches(self, x):
        x, (kernel, strides, padding) = self.image(x), self.window()
        return tf2.image.extract_patches(x, [1, *kernel, 1], [1, *strides, 1], [1] * 4, padding)

    def resize(self, x):
        x = self.image(x)
        sizes = (
            lambda: tf.shape(x)[1:3] * 2,
            lambda: tf.shape(x)[1:3] // 2,
            lambda: self.scaled(tf.shape(x)[1:3]),
            lambda: tf.stack([self.number(x, 1, 4), self.size(x)]),
        )
        raw = tf.raw_ops
        resize = self.pick(
            [raw.ResizeBilinear, raw.ResizeNearestNeighbor, raw.ResizeBicubic, raw.ResizeArea]
        )
        return resize(images=x, size=self.pick(sizes)())

    def blocks(self, x):
        k, margins = self.between(2, 3), [[self.between(0, 1), self.number(x, 0, 2)]]
        x = self.image(x) if x.shape.rank < 2 or self.flip() else x
        forms = (
            lambda: tf.space_to_batch_nd(x, [k], margins),
            lambda: tf.space_to_batch_nd(x, [k], [[0, -tf.shape(x)[1] % k]]),
            lambda: tf.batch_to_space_nd(x, [k], margins),
            lambda: tf.space_to_depth(x, 2),
            lambda: tf.depth_to_space(x, 2),
        )
        return self.pick(forms)()
