import numpy as np
import pytest

from support.onnx_graphs import graph
from support.onnx_models import check, fed, grid, ints, single

PAIRS = grid(n=[1, 2, 3, 4], m=[1, 3])
KINDS = ["Sum", "Prod", "Max", "Min", "Mean", "L1", "L2", "LogSum", "LogSumExp", "SumSquare"]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("keep", [0, 1])
@pytest.mark.parametrize("opset", [11, 21])
def test_reductions(kind, keep, opset):
    def write(g, x):
        def reduced(x, axes):
            if opset == 11:
                return g.node(f"Reduce{kind}", x, axes=axes, keepdims=keep)
            return g.node(f"Reduce{kind}", x, axes, keepdims=keep)

        choices = (None, [0], [-1], [2, 0], [1, 1], [0, 1, 2])
        return [reduced(y, axes) for y in (x, g.shortened(x)) for axes in choices]

    check(graph(write, fed("n", 2, "m"), opset=opset), PAIRS)


@pytest.mark.parametrize("noop", [0, 1])
@pytest.mark.parametrize("axes", [None, []])
def test_no_axes(axes, noop):
    def write(g, x):
        sums = [g.ReduceSum(y, axes, noop_with_empty_axes=noop) for y in (x, g.shortened(x))]
        return [*sums, g.observed(g.ReduceSum(g.Shape(x), axes, noop_with_empty_axes=noop))]

    check(graph(write, fed("n", "m")), PAIRS)


@pytest.mark.parametrize("keep", [0, 1])
@pytest.mark.parametrize("count", [1, 2, "m"])
def test_axes_that_are_fed(keep, count):
    model = single("ReduceSum", fed("n", 1, "m"), fed(count, dtype="int64"), keepdims=keep)
    check(model, PAIRS, exact=False)


@pytest.mark.parametrize("kind", ["Sum", "Prod", "Max", "Min"])
def test_reductions_of_sizes(kind):
    def write(g, x):
        table = g.Reshape(g.Shape(x), [2, 2])
        return [g.observed(g.node(f"Reduce{kind}", table, axes)) for axes in (None, [0], [1])]

    check(graph(write, fed("n", 2, "m", 3)), PAIRS)


@pytest.mark.parametrize("op", ["ReduceMax", "ReduceMin"])
def test_extremes_of_a_range(op):
    model = graph(lambda g, x: g.observed(g.node(op, g.Range(0, g.dim(x), 2))), fed("n", "m"))
    check(model, PAIRS)


@pytest.mark.parametrize("op", ["ArgMax", "ArgMin"])
@pytest.mark.parametrize("axis", [0, 1, -1])
@pytest.mark.parametrize("keep", [0, 1])
def test_positions_of_extremes(op, axis, keep):
    model = graph(lambda g, x: g.node(op, g.shortened(x), axis=axis, keepdims=keep), fed("n", "m"))
    check(model, PAIRS)


@pytest.mark.parametrize("op", ["Softmax", "LogSoftmax", "Hardmax"])
@pytest.mark.parametrize("opset", [11, 13])
def test_softmax(op, opset):
    check(graph(lambda g, x: g.node(op, g.shortened(x)), fed("n", 2, "m"), opset=opset), PAIRS)


@pytest.mark.parametrize("exclusive", [0, 1])
@pytest.mark.parametrize("reverse", [0, 1])
def test_running_sums(exclusive, reverse):
    def write(g, x):
        sums = g.CumSum(g.Shape(x), 0, exclusive=exclusive, reverse=reverse)
        return [g.CumSum(x, np.int32(-1)), g.observed(sums)]

    check(graph(write, fed("n", 2, "m")), PAIRS)


def test_scans_newer_than_the_runtime():
    assert single("CumProd", fed("n", 2), ints(0), opset=26).shapes() == ["float32[n, 2]"]
    for axis in (None, 0):
        assert single("LogCumSumExp", fed("n"), axis=axis, opset=29).shapes() == ["float32[n]"]
