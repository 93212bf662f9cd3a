import random

import numpy as np
import pytest

from support.onnx_graphs import INT32, INT32_MAX, INT64_MAX, INT64_MIN, graph
from support.onnx_models import check, fed, grid, ints, single

N = grid(n=range(1, 9))
PAIRS = grid(n=range(1, 6), m=range(1, 6))
ENDS = [0, 1, 3, -1, -2, -5, INT32_MAX, INT64_MAX, INT64_MIN, -INT64_MAX, -INT32_MAX - 1]


def index(*shape):
    return fed(*shape, dtype="int64")


@pytest.mark.parametrize("step", [1, 2, 3, -1, -2, INT32_MAX])
@pytest.mark.parametrize("by", [0, 2])
def test_slice(step, by):
    def write(g, x):
        x = g.shortened(x, by)
        return [g.Slice(x, [start], [end], [-1], [step]) for start in ENDS for end in ENDS]

    check(graph(write, fed("n")), grid(n=[1, 2, 3, 4, 6, 9]))


@pytest.mark.parametrize("step", [1, 2, -1])
def test_slice_of_sizes(step):
    def write(g, x):
        rng, sizes = random.Random(step), g.Shape(x)
        cuts = [([rng.choice(ENDS)], [rng.choice(ENDS)], [0], [step]) for _ in range(60)]
        return [g.observed(g.Slice(sizes, *cut)) for cut in cuts]

    check(graph(write, fed("n", 2, 3, 4)), N[:2])


@pytest.mark.parametrize("step", [1, 2, -1, -3])
def test_slice_with_computed_bounds(step):
    def write(g, x, y):
        n, m = g.Shape(x), g.Shape(y)
        ends = [[0], [INT64_MAX], m, g.Neg(m), g.Sub(n, m), g.Sub(m, 3), g.Div(n, 2)]
        return [g.Slice(x, start, end, [0], [step]) for start in ends for end in ends]

    check(graph(write, fed("n"), fed("m")), PAIRS)


def test_slice_in_its_other_forms():
    check(single("Slice", fed("n", "m"), starts=[1, -3], ends=[9, -1], opset=9), PAIRS)
    check(single("Slice", fed("n", "m"), starts=[1], ends=[3], axes=[1], opset=9), PAIRS)
    check(single("Slice", fed("n", "m"), index(1), index(1), index(1)), PAIRS, exact=False)

    def stepped(g, x):
        return g.Slice(x, [0], [INT64_MAX], [0], g.vector(g.dim(x, 1)))

    check(graph(stepped, fed("n", "m")), PAIRS)


@pytest.mark.parametrize(
    ("cut", "formula"),
    [
        ((0, INT64_MAX, 1), "n"),
        ((1, INT64_MAX, 1), "n - 1"),
        ((0, -1, 1), "n - 1"),
        ((-1, INT64_MAX, 1), "1"),
        ((0, 5, 1), "min(n, 5)"),
        ((-5, INT64_MAX, 1), "min(n, 5)"),
        ((0, INT64_MAX, 2), "(n + 1)//2"),
        ((1, INT64_MAX, 2), "n//2"),
        ((-1, INT64_MIN, -1), "n"),
        ((2, -2, 1), "max(n - 4, 0)"),
    ],
)
def test_slice_formulas_are_plain(cut, formula):
    start, end, step = map(ints, cut)
    assert single("Slice", fed("n"), start, end, ints(0), step).shapes() == [f"float32[{formula}]"]


@pytest.mark.parametrize("indices", [2, -3, [0, 3], [[-4], [1]], []])
@pytest.mark.parametrize("axis", [0, -1])
@pytest.mark.parametrize("by", [0, 2])
def test_gather(indices, axis, by):
    model = graph(lambda g, x: g.Gather(g.shortened(x, by), indices, axis=axis), fed("n", "m"))
    check(model, grid(n=range(1, 8), m=[1, 3, 4]))


@pytest.mark.parametrize(
    "moved",
    [
        lambda g, r: r,
        lambda g, r: g.Add(r, 2),
        lambda g, r: g.Sub(1, r),
        lambda g, r: g.Mul(r, -2),
        lambda g, r: g.Div(r, 2),
        lambda g, r: g.Min(r, 2),
        lambda g, r: g.Clip(r, 0, 2),
        lambda g, r: g.Cast(r, to=INT32),
        lambda g, r: g.Expand(g.Unsqueeze(r, [0]), [2, 1]),
        lambda g, r: g.Sub(g.Unsqueeze(r, [0]), g.Unsqueeze(r, [1])),
        lambda g, r: g.Concat([3], r, axis=0),
    ],
)
@pytest.mark.parametrize("start", [0, 2])
def test_gather_by_a_range(moved, start):
    def write(g, table, x):
        return g.Gather(table, moved(g, g.Range(start, g.dim(x), 1)))

    check(graph(write, fed("n", 2), fed("m")), PAIRS, catches=not start)


def test_gather_of_sizes():
    check(graph(lambda g, x: g.observed(g.Gather(g.Shape(x), [-1, 0, 0])), fed("n", "m")), PAIRS)
    model = graph(lambda g, x: g.observed(g.Gather([3, 1, 4, 1], g.dim(x))), fed("n"))
    check(model, N)


@pytest.mark.parametrize("by", [0, 2])
@pytest.mark.parametrize("axis", [0, -1])
def test_gather_and_scatter_elements(axis, by):
    def gather(g, x, at):
        return g.GatherElements(x, g.shortened(at, by), axis=axis)

    def scatter(g, x, at, new):
        return g.ScatterElements(x, g.shortened(at, by), g.shortened(new, by), axis=axis)

    check(graph(gather, fed("n", 3), index("m", "n")), PAIRS)
    check(graph(scatter, fed("n", 3), index("m", "n"), fed("m", 2)), PAIRS)


def test_known_indices_of_elements():
    at = ints(2, -4).reshape(2, 1)
    check(single("GatherElements", fed("n", 3), at), N)
    check(single("Scatter", fed("n", 3), at, fed(2, 1), opset=9), N)


@pytest.mark.parametrize(("depth", "batch"), [(1, 0), (2, 0), (3, 0), (1, 1), (2, 1)])
def test_gather_nd(depth, batch):
    check(single("GatherND", fed("n", 3, 4), index("m", 2, depth), batch_dims=batch), PAIRS)


def test_known_coordinates():
    at = np.array([[0, 2], [-4, 1]])
    check(single("GatherND", fed("n", "m", 2), at), PAIRS)
    check(single("ScatterND", fed("n", "m", 2), at, fed(2, 2)), PAIRS)


def test_scatter_nd():
    check(single("ScatterND", fed(3, "n"), index("m", 1), fed(2, 4)), PAIRS)
    model = graph(lambda g, x: g.observed(g.ScatterND(g.Shape(x), [[-1]], [7])), fed("n", "m"))
    check(model, PAIRS)


def noise(*shape, dtype="float32"):
    rng = np.random.default_rng(0)
    return fed(*shape, dtype=dtype, data=lambda shape, _: rng.integers(0, 2, shape))


def test_counts_that_rest_on_the_data():
    check(single("NonZero", noise("n", "m")), PAIRS, exact=False)
    check(single("NonZero", noise()), exact=False)
    for axis in (None, 0, -1):
        check(single("Unique", noise("n", "m"), outputs=4, axis=axis), PAIRS, exact=False)
        model = single("Compress", fed("n", 2), noise("m", dtype="bool"), axis=axis)
        check(model, PAIRS, exact=False)


def test_counts_that_are_known():
    check(graph(lambda g, x: g.NonZero(g.Add(g.ConstantOfShape(g.Shape(x)), 1.0)), fed("n")), N)
    check(graph(lambda g: g.observed(g.NonZero([0, 3, 0, 1]))))
    check(single("Compress", fed("n", 3), np.array([True, False, True]), axis=1), N)
    check(single("Compress", fed("n", 3), np.array([True, False, True]), axis=0), N)
    check(graph(lambda g, x: g.NonZero(g.Sub(g.Shape(x), 2)), fed("n", 3)), N)


def test_top_k():
    check(single("TopK", fed("n", 2), ints(3), axis=0, outputs=2), N)
    check(single("TopK", fed(2, "n"), k=3, outputs=2, opset=9), N)
    check(graph(lambda g, x: g.TopK(x, g.Sub(g.Shape(x), 3), outputs=2), fed("n")), N)


@pytest.mark.parametrize("axis", [0, 1, -1, -3])
def test_one_hot(axis):
    values = np.array([0, 1], "float32")
    check(single("OneHot", index("n", 2), np.array([5.5], "float32"), values, axis=axis), N)
    check(graph(lambda g, x: g.OneHot(x, g.Sub(g.dim(x), 2), values, axis=axis), index("n", 2)), N)


def test_gather_nd_of_empty_slices_looks_at_no_index():
    check(graph(lambda g, x: g.GatherND(g.shortened(x, axis=1), [[3]]), fed("n", "m")), PAIRS)
