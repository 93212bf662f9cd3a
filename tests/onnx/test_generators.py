import numpy as np
import pytest
from onnx import numpy_helper

from support.onnx_graphs import DOUBLE, FLOAT, INT32, INT64, graph
from support.onnx_models import check, fed, grid, ints, single

N = grid(n=range(1, 13))
PAIRS = grid(n=range(1, 9), m=range(1, 5))


@pytest.mark.parametrize(
    "value",
    [
        {"value": numpy_helper.from_array(ints(2, 3))},
        {"value_int": 0},
        {"value_ints": [2, 3]},
        {"value_float": 2.5},
        {"value_floats": [1.0, 3.5]},
    ],
)
def test_constant(value):
    check(graph(lambda g: [g.Identity(g.Constant(**value)), g.observed(g.Constant(**value))]))


@pytest.mark.parametrize("value", [{"value_string": "a"}, {"value_strings": ["a", "b"]}])
def test_constant_text(value):
    check(graph(lambda g: g.Identity(g.Constant(**value))))


def test_constant_of_shape():
    check(single("ConstantOfShape", ints()))
    check(graph(lambda g, x: g.ConstantOfShape(g.Sub(g.Shape(x), 3)), fed("n", 4)), N)

    def summed(g, x):
        twos = g.ConstantOfShape(g.Shape(x), value=numpy_helper.from_array(ints(2)))
        return g.observed(g.ReduceSum(twos))

    check(graph(summed, fed("n", "m")), PAIRS)


@pytest.mark.parametrize("to", [INT64, INT32, FLOAT, DOUBLE])
@pytest.mark.parametrize(
    "bounds",
    [
        lambda g, n, m: (0, n, 1),
        lambda g, n, m: (m, n, 3),
        lambda g, n, m: (n, m, -2),
        lambda g, n, m: (0, n, m),
        lambda g, n, m: (n, g.Add(n, 3), 1),
        lambda g, n, m: (4, n, g.Sub(g.Mul(m, 2), 5)),
    ],
)
def test_range(bounds, to):
    def write(g, x):
        return g.Range(*(g.Cast(b, to=to) for b in bounds(g, g.dim(x, 0), g.dim(x, 1))))

    check(graph(write, fed("n", "m")), PAIRS)


@pytest.mark.parametrize("step", [0.5, 0.1, 0.3, 0.7, 1.5])
@pytest.mark.parametrize("start", [0.0, 0.1, 0.5, -0.3])
def test_range_by_fractions(start, step):
    check(graph(lambda g, x: g.Range(start, g.Cast(g.dim(x), to=FLOAT), step), fed("n")), N)


def test_range_of_sizes():
    check(graph(lambda g, x: g.observed(g.Range(g.dim(x), g.Add(g.dim(x), 5), 2)), fed("n")), N)


def test_eye_like():
    check(single("EyeLike", fed("n", "m")), PAIRS)
    check(single("EyeLike", fed("n", 2), dtype=INT64), N)


def test_random():
    for op in ("RandomNormal", "RandomUniform"):
        check(single(op, shape=[2, 3], dtype=DOUBLE))
    for op in ("RandomNormalLike", "RandomUniformLike", "Bernoulli"):
        check(single(op, fed("n", 2)), N)
        check(single(op, np.ones(2, "float32"), dtype=DOUBLE))
    check(single("Multinomial", fed("n", 3), sample_size=4), N)
