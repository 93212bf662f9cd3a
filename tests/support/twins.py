"""Seeded sources whose numbers are random formulas of the size."""

import math
import random

import numpy as np

from support.sources import C, floats, weights

# From 17 on, none of these is 0 or 1, which would leave no trace in the file.
WHOLE = (
    lambda n: n // 4,
    lambda n: n // 8,
    lambda n: (n + 2) // 3,
    lambda n: n // 2 - 3,
    math.isqrt,
    lambda n: n.bit_length(),
    lambda n: 2 + n % 5,
)
REAL = (
    *WHOLE,
    lambda n: 2 * n,
    lambda n: 3 * n + 1,
    lambda n: n**0.75,
    lambda n: n**-0.5,
    lambda n: 1 / n,
    lambda n: n / 12,
    lambda n: n / (n - 1),
    math.log2,
)


def ones(*shape):
    return np.ones(shape, "float32")


# Each takes the tensor, its length and a number, and gives the new tensor and its length.
WITH_A_REAL = (
    lambda o, x, m, k: (o.div(x, k), m),
    lambda o, x, m, k: (o.mul(k, x), m),
    lambda o, x, m, k: (o.add(x, k), m),
    lambda o, x, m, k: (o.sub(k, x), m),
    lambda o, x, m, k: (o.maximum(x, -k), m),
    lambda o, x, m, k: (o.mul(x, floats([k, 1, k, 1, 1])), m),
    lambda o, x, m, k: (o.add(x, k * ones(1, m, 1)), m),
    lambda o, x, m, k: (o.add(x, o.fill([1, m, C], k)), m),
    lambda o, x, m, k: (o.add(x, floats(k * np.arange(m)).reshape(m, 1)), m),
    lambda o, x, m, k: (o.add(x, o.div(o.sum(x, 1), k)), m),
)
WITH_A_WHOLE = (
    lambda o, x, m, k: (o.slice(x, k), m - k),
    lambda o, x, m, k: (o.slice(x, 0, -k), m - k),
    lambda o, x, m, k: (o.slice(x, 0, m - k), m - k),
    lambda o, x, m, k: (o.slice(x, None, None, k), -(-m // k)),
    lambda o, x, m, k: (o.concat([o.slice(x, k), o.slice(x, 0, k)], 1), m),
    lambda o, x, m, k: (o.add(x, o.pad(o.slice(x, 0, m - k), k, 0)), m),
    lambda o, x, m, k: (o.add(x, o.gather(x, [k])), m),
    lambda o, x, m, k: (o.add(x, o.mean(o.gather(x, [0, k]), 1)), m),
    lambda o, x, m, k: (o.pad(x, 0, k), m + k),
    lambda o, x, m, k: (o.concat([ones(1, k, C), x], 1), m + k),
    lambda o, x, m, k: (o.split(x, [k, m - k])[1], m - k),
    lambda o, x, m, k: (o.add(x, o.mean(o.top(x, k), 1)), m),
    lambda o, x, m, k: (o.tile(x, [1, k, 1]), m * k),
    lambda o, x, m, k: (o.resize(x, m + k), m + k),
    lambda o, x, m, k: (o.add(x, o.mean(o.pool(x, k + 2), 1)), m),
)
PLAIN = (
    lambda o, x, m, _: (o.tanh(x), m),
    lambda o, x, m, _: (o.conv(x, 3), m - 2),
    lambda o, x, m, _: (o.conv(o.pad(x, 1, 1), 3), m),
    lambda o, x, m, _: (o.reshape(o.matmul(o.reshape(x, [m, C]), weights(C, C)), [1, m, C]), m),
    lambda o, x, m, _: (o.add(x, o.broadcast(o.mean(x, 1), [1, m, C])), m),
    lambda o, x, m, _: (o.add(x, o.resize(o.conv(x, 2, 2), m)), m),
    lambda o, x, m, _: (o.cumsum(x, 1), m),
)


def source_of(seed):
    """With its traced size, and that of its twin."""
    rng = random.Random(seed)
    steps = [(rng.choice(PLAIN), WHOLE[0]) for _ in range(3)]
    for _ in range(rng.choice((0, 1, 1, 2))):
        kinds, formulas = rng.choice(((WITH_A_REAL, REAL), (WITH_A_WHOLE, WHOLE)))
        steps.insert(rng.randrange(len(steps) + 1), (rng.choice(kinds), rng.choice(formulas)))

    def source(o, x, n):
        length = n
        for step, formula in steps:
            number = float(formula(n)) if step in WITH_A_REAL else min(formula(n), length - 7)
            x, length = step(o, x, length, max(number, 2) if step in WITH_A_WHOLE else number)
        return x

    return source, rng.randrange(36, 50), rng.randrange(60, 90), all(s in PLAIN for s, _ in steps)
