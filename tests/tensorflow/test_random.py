"""Random operators, against TensorFlow."""

import numpy as np
import pytest
import tensorflow.compat.v1 as tf

from support.onnx_models import fed, grid
from support.tf_graphs import check, graph

raw = tf.raw_ops
SIZES = grid(n=[1, 2, 4], m=[1, 3])
SEED, PHILOX = [1, 2], 1


def keyed():
    key, counter = raw.StatelessRandomGetKeyCounter(seed=SEED)
    return {"key": key, "counter": counter, "alg": PHILOX}


def stateful():
    state = tf.Variable(np.ones(3, np.int64), use_resource=True)
    return {"resource": state.handle, "algorithm": PHILOX}


RANGE = {"minval": 0, "maxval": 9}
LIMITS = {"means": 0.0, "minvals": -1.0, "maxvals": 1.0}
BINOMIAL = {"counts": 3.0, "probs": 0.5}
DRAWS = {
    "RandomUniform": lambda: {"dtype": tf.float32},
    "RandomUniformInt": lambda: RANGE,
    "RandomStandardNormal": lambda: {"dtype": tf.float64},
    "TruncatedNormal": lambda: {"dtype": tf.float32},
    "ParameterizedTruncatedNormal": lambda: {**LIMITS, "stdevs": 1.0},
    "NonDeterministicInts": dict,
    "RandomGamma": lambda: {"alpha": tf.ones([2, 5])},
    "RandomPoissonV2": lambda: {"rate": tf.ones([5])},
    "StatelessRandomUniform": lambda: {"seed": SEED},
    "StatelessRandomUniformInt": lambda: {"seed": SEED, **RANGE},
    "StatelessRandomUniformFullInt": lambda: {"seed": SEED},
    "StatelessRandomNormal": lambda: {"seed": SEED},
    "StatelessTruncatedNormal": lambda: {"seed": SEED},
    "StatelessParameterizedTruncatedNormal": lambda: {"seed": SEED, **LIMITS, "stddevs": 1.0},
    "StatelessRandomBinomial": lambda: {"seed": SEED, **BINOMIAL},
    "StatelessRandomGammaV2": lambda: {"seed": SEED, "alpha": 1.0},
    "StatelessRandomPoisson": lambda: {"seed": SEED, "lam": 1.0, "dtype": tf.int32},
    "StatelessRandomUniformV2": keyed,
    "StatelessRandomUniformIntV2": lambda: keyed() | RANGE,
    "StatelessRandomUniformFullIntV2": keyed,
    "StatelessRandomNormalV2": keyed,
    "StatelessTruncatedNormalV2": keyed,
    "StatelessRandomGammaV3": lambda: keyed() | {"alpha": 1.0},
    "StatefulStandardNormalV2": stateful,
    "StatefulTruncatedNormal": stateful,
    "StatefulUniform": stateful,
    "StatefulUniformFullInt": stateful,
    "StatefulUniformInt": lambda: stateful() | RANGE,
    "StatefulRandomBinomial": lambda: stateful() | BINOMIAL,
}

CASES = {
    "negative_size": lambda x: tf.random_normal(tf.shape(x) - 2),
    "multinomial": lambda x: tf.random.categorical(x[1:, 1:], tf.shape(x)[0] - 1),
    "stateless_multinomial": lambda x: tf.random.stateless_categorical(x, 5, SEED),
    "shuffle": lambda x: [tf.random_shuffle(x), raw.StatelessShuffle(value=x, **keyed())],
    "gamma_gradient": lambda x: raw.RandomGammaGrad(alpha=x[0] + 1, sample=x + 1),
    "one_index": lambda x: raw.RandomIndexShuffle(index=1, seed=[1, 2, 3], max_index=9),
    "indices": lambda x: raw.RandomIndexShuffle(
        index=tf.range(tf.size(x)), seed=[1, 2, 3], max_index=99
    ),
    "sobol": lambda x: tf.math.sobol_sample(tf.shape(x)[0], tf.shape(x)[1]),
    "keys": lambda x: [
        *raw.StatelessRandomGetKeyCounterAlg(seed=SEED),
        raw.StatelessRandomGetAlg(),
    ],
    "skip": lambda x: raw.RngReadAndSkip(resource=stateful()["resource"], alg=PHILOX, delta=1),
    "empty_range": lambda x: tf.random_uniform([], 2, tf.shape(x)[0], tf.int32),
}


@pytest.mark.parametrize("name", DRAWS)
def test_draw(name):
    def write(x):
        return getattr(raw, name)(shape=tf.shape(x), **DRAWS[name]())

    check(graph(write, fed("n", "m")), SIZES[-2:])


@pytest.mark.parametrize("name", CASES)
def test_operator(name):
    check(graph(CASES[name], fed("n", "m")), SIZES)


def test_a_random_offset_keeps_its_bounds():
    def write(x):
        start = tf.random_uniform([], 0, tf.shape(x)[0], tf.int32)
        return x[start : start + 1]

    check(graph(write, fed("n", "m")), SIZES)


def test_a_shuffled_shape_is_not_the_shape():
    built = graph(lambda x: tf.ones(tf.random_shuffle(tf.shape(x), seed=1)), fed("n", "m"))
    check(built, SIZES * 3, exact=False)
