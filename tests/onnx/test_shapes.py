import itertools

import numpy as np
import pytest

from support.onnx_graphs import graph
from support.onnx_models import check, fed, grid, ints, single

N = grid(n=range(1, 10))
PAIRS = grid(n=range(1, 6), m=range(1, 5))


@pytest.mark.parametrize(("start", "end"), [(0, 9), (1, 2), (-2, 3), (-9, -1), (2, 1)])
def test_shape(start, end):
    model = graph(lambda g, x: g.observed(g.Shape(x, start=start, end=end)), fed("n", 2, "m"))
    check(model, PAIRS)


def test_size():
    check(graph(lambda g, x: g.observed(g.Size(x)), fed("n", 2, "m")), PAIRS)


@pytest.mark.parametrize("allowzero", [0, 1])
@pytest.mark.parametrize("by", [0, 2])
@pytest.mark.parametrize("target", [[-1], [-1, 4], [2, -1, 3], [3, 4], [-1, 6], [0, 6], [0, 2, 3]])
def test_reshape(target, by, allowzero):
    def write(g, x):
        return g.Reshape(g.shortened(x, by), target, allowzero=allowzero)

    check(graph(write, fed("n", 6)), N, must_run=bool(by or not allowzero or 0 not in target))


@pytest.mark.parametrize("target", [[0, -1], [-1, 0], [0, -1, 2], [0, 0, -1], [0, 4, -1]])
def test_reshape_with_0_and_minus_1(target):
    check(graph(lambda g, x: g.Reshape(g.shortened(x), target), fed("n", "m", 2)), PAIRS)


@pytest.mark.parametrize(
    "target",
    [
        lambda g, n, m: (m, n),
        lambda g, n, m: (g.Mul(n, m),),
        lambda g, n, m: (m, -1),
        lambda g, n, m: (n, 2, -1),
        lambda g, n, m: (g.Div(g.Add(n, 1), 2), 2, m),
        lambda g, n, m: (g.Sub(n, 3), m),
        lambda g, n, m: (g.Where(g.Less(n, 3), -1, n), m),
        lambda g, n, m: (g.Where(g.Less(n, 3), -1, n), g.Where(g.Less(m, 3), -1, m)),
    ],
)
def test_reshape_to_a_computed_target(target):
    def write(g, x):
        return g.Reshape(x, g.vector(*target(g, g.dim(x, 0), g.dim(x, 1))))

    check(graph(write, fed("n", "m")), PAIRS)


@pytest.mark.parametrize("axis", range(-3, 4))
def test_flatten(axis):
    check(single("Flatten", fed("n", 2, "m"), axis=axis), PAIRS)


@pytest.mark.parametrize("axes", [[0], [-1], [1, 0], [1, -2], []])
def test_squeeze(axes):
    check(single("Squeeze", fed("n", 1, "m"), ints(*axes)), PAIRS, exact=bool(axes))
    if axes:
        check(single("Squeeze", fed("n", 1, "m"), axes=axes, opset=11), PAIRS)


def test_a_rank_that_rests_on_a_size_is_followed():
    check(graph(lambda g, x: g.Reshape(g.Squeeze(x), [-1]), fed("n", 1, 3)), N)


@pytest.mark.parametrize("axes", [[0], [-1], [3, 0], [-1, -3]])
def test_unsqueeze(axes):
    check(single("Unsqueeze", fed("n", 3), ints(*axes)), N)
    check(single("Unsqueeze", fed("n", 3), axes=axes, opset=11), N)


@pytest.mark.parametrize("perm", [None, *itertools.permutations(range(3))])
def test_transpose(perm):
    check(single("Transpose", fed("n", 2, "m"), perm=perm), PAIRS[:6])
    values = np.arange(12).reshape(2, 3, 2) % 5

    def write(g):
        return g.observed(g.Slice(g.Reshape(g.Transpose(values, perm=perm), [-1]), [1], [6]))

    check(graph(write))


@pytest.mark.parametrize("by", [0, 2])
@pytest.mark.parametrize("target", [lambda m: (m, 2), lambda m: (3, m, 1), lambda m: (m,)])
def test_expand(target, by):
    def write(g, x, y):
        return g.Expand(g.shortened(x, by), g.vector(*target(g.Sub(g.dim(y), by))))

    check(graph(write, fed("n", 1), fed("m")), PAIRS)


def test_expand_as_torch_writes_it():
    def write(g, x, y):
        target = g.vector(g.dim(y), -1, -1)
        return g.Expand(x, g.Where(g.Equal(target, -1), 1, target))

    assert graph(write, fed(1, "n", 4), fed("m")).shapes() == ["float32[m, n, 4]"]


def test_tile():
    def write(g, x):
        return g.Tile(x, g.vector(2, g.Sub(g.dim(x), 2)))

    check(graph(write, fed("n", "m")), PAIRS)
    check(graph(lambda g, x: g.observed(g.Tile(g.Shape(x), [2])), fed("n", "m")), PAIRS)


@pytest.mark.parametrize("axis", [0, 1, -1])
@pytest.mark.parametrize("by", [(0, 0, 0), (2, 0, 0), (0, 2, 0), (2, 2, 0), (2, 1, 2)])
def test_concat(axis, by):
    def write(g, *parts):
        return g.Concat(*map(g.shortened, parts, by), axis=axis)

    model = graph(write, fed("n", 2), fed("m", "k"), fed("k", 2))
    check(model, grid(n=range(1, 5), m=range(1, 5), k=range(1, 5)))


def test_concat_of_sizes():
    def write(g, x):
        column = g.Unsqueeze(g.Shape(x), [1])
        return g.observed(g.Concat(column, [[1, 2], [3, 4]], axis=1))

    check(graph(write, fed("n", "m")), PAIRS)


@pytest.mark.parametrize("parts", [2, 3, 4])
def test_split_evenly(parts):
    check(single("Split", fed(2, "n"), outputs=parts, axis=-1, opset=13), N)
    check(single("Split", fed("n", 2), outputs=parts, num_outputs=parts), N)
    model = graph(lambda g, x: g.Split(g.shortened(x), outputs=parts, num_outputs=parts), fed("n"))
    check(model, N)


def test_split_by_lengths():
    check(single("Split", fed("n"), ints(2, 0, 3), outputs=3), N)
    check(single("Split", fed("n"), split=[2, 3], outputs=2, opset=11), N)
    check(graph(lambda g, x: g.Split(x, g.vector(3, g.Sub(g.dim(x), 3)), outputs=2), fed("n")), N)
    model = graph(
        lambda g, x: g.observed(g.Split(g.Shape(x), [1, 2], outputs=2)[1]), fed(1, 2, "n")
    )
    check(model, N)


@pytest.mark.parametrize("op", ["DepthToSpace", "SpaceToDepth"])
def test_blocks(op):
    check(single(op, fed(2, "n", "m", 4), blocksize=2), PAIRS)


@pytest.mark.parametrize("mode", ["constant", "reflect", "edge", "wrap"])
@pytest.mark.parametrize("by", [0, 2])
@pytest.mark.parametrize("pads", [(0, 0), (1, 3), (-2, 1), (2, -3), (-1, -2)])
@pytest.mark.parametrize("other", [0, 1])
def test_pad(mode, by, pads, other):
    def write(g, x):
        return g.Pad(g.shortened(x, by), [pads[0], other, pads[1], 0], mode=mode)

    check(graph(write, fed("n", 3)), N)


def test_pad_in_its_other_forms():
    check(single("Pad", fed("n", 3), pads=[1, 0, 2, 1], opset=7), N)
    check(single("Pad", fed(2, "n", 3), ints(1, 2, 3, 4), None, ints(-1, 1)), N)
    check(graph(lambda g, x: g.observed(g.Pad(g.Shape(x), [1, 2], 3)), fed("n")), N)
    check(graph(lambda g, x: g.Pad(x, g.vector(0, g.Mod(g.Neg(g.dim(x)), 4))), fed("n")), N)


def test_center_crop_pad():
    check(single("CenterCropPad", fed("n", 3, "m"), ints(4, 2), axes=[-1, 0]), PAIRS)


def test_trilu():
    check(single("Trilu", fed(2, "n", "m")), PAIRS)


@pytest.mark.parametrize("batch", [0, 1])
def test_reverse_sequence(batch):
    inputs = fed("n", 3, 2), fed("m", dtype="int64")
    check(single("ReverseSequence", *inputs, batch_axis=batch, time_axis=1 - batch), PAIRS)


@pytest.mark.parametrize("rest", [(-1,), (2, -1), (-1, 4)])
@pytest.mark.parametrize("axis", [0, 1])
def test_allowzero_works_out_minus_1_beside_a_0(rest, axis):
    def write(g, x):
        x = g.shortened(g.shortened(x), axis=1)
        return g.Reshape(x, g.vector(g.dim(x, axis), *rest), allowzero=1)

    check(graph(write, fed("n", "m", 6)), PAIRS)


@pytest.mark.parametrize("mode", ["reflect", "edge", "wrap"])
def test_pad_of_an_empty_tensor_needs_nothing_on_other_axes(mode):
    model = graph(lambda g, x: g.Pad(g.shortened(x), [0, -2, 0, 1], mode=mode), fed("n", "m"))
    check(model, PAIRS)
