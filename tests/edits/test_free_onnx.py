"""Freeing sizes: what only ONNX has, and models of several inputs or sizes."""

import numpy as np
import onnx
import pytest

import shapewright
from support.edits import assert_same, edited, random_feeds, run
from support.onnx_graphs import graph
from support.onnx_models import fed, parse

OLD, C = 12, 5


def weights(*shape):
    return np.random.default_rng(0).normal(size=shape).astype("float32")


def export(source, n, opset=21):
    return graph(lambda g, x: source(g, x, n), fed(1, C, n), opset=opset)


def check_freed(source, opset=21, **options):
    result, edit = edited(export(source, OLD, opset), inputs={"x0": [1, C, "n"]}, **options)
    for n in (8, 20):
        feeds = random_feeds(result, n=n)
        assert_same(run(result, feeds), run(export(source, n, opset), feeds))
    return result, edit


def patches(g, x, n):
    taps = np.arange(3)[:, None] + np.arange(n)
    gathered = g.Gather(g.Pad(x, [0, 0, 1, 0, 0, 1]), taps, axis=2)
    return g.Mul(g.Mul(gathered, weights(3, 1)), g.Unsqueeze(x, [2]))


BY_CONVENTION = {
    "patches": patches,
    "a grid": lambda g, x, n: g.Add(x, np.float32(np.arange(n) * 8 - 0.5)),
    "a store into every step": lambda g, x, n: g.ScatterND(
        x, np.int64([[0, 1, at] for at in range(n)]), np.zeros(n, "float32")
    ),
    "a merged axis that is read in order": lambda g, x, n: g.Gather(
        g.Reshape(x, [C * n]), np.arange(C * n).reshape(C, 1, n)
    ),
    "a view that swaps two sizes": lambda g, x, n: g.Reshape(x, [1, n, C]),
    "the alpha of a Gemm": lambda g, x, n: g.Gemm(*[g.Squeeze(x, [0])] * 2, transB=1, alpha=1 / n),
    "a flip from the last index": lambda g, x, n: g.Slice(x, [n - 1], [-(2**62)], [2], [-1]),
}
QUESTIONS = {
    "by 12": lambda g, x, n: g.Div(x, g.DequantizeLinear(np.array(255, "uint8"), n / 255)),
    "the constant .1, 1, 12, 2.": lambda g, x, n: g.GridSample(
        g.Unsqueeze(x, [2]), weights(1, 1, n, 2)
    ),
    "the constant output": lambda g, x, n: [g.Neg(x), g.Identity(np.float32([0.5 / n, 1.5 / n]))],
    "scale 3": lambda g, x, n: g.Resize(x, None, [1, 1, 36 / n]),
    "a box filter": lambda g, x, n: g.Conv(x, np.ones((1, C, n // 4), "float32")),
}


@pytest.mark.parametrize("case", BY_CONVENTION)
def test_by_convention(case):
    result, edit = check_freed(BY_CONVENTION[case], assume=True)
    [entry] = result.metadata_props
    assert (entry.key, entry.value) == ("shapewright.assumed", "\n".join(edit.assumptions))


@pytest.mark.parametrize("subject", QUESTIONS)
def test_what_may_depend_on_the_size_is_not_kept_in_silence(subject):
    with pytest.raises(shapewright.OpenQuestionsError, match=subject):
        check_freed(QUESTIONS[subject])


def test_a_cache_is_freed_unless_positions_were_folded():
    def decoder(past, rotation):
        def write(g, cache, key, given):
            return g.Concat(cache, g.Mul(key, given if rotation is None else rotation), axis=2)

        return graph(write, fed(1, 2, past, 4), fed(1, 2, 1, 4), fed(1, 1, 1, 4))

    inputs = {"x0": [1, 2, "past", 4]}
    result, _ = edited(decoder(9, None), inputs=inputs)
    feeds = random_feeds(result, past=5)
    assert_same(run(result, feeds), run(decoder(5, None), feeds))
    with pytest.raises(shapewright.OpenQuestionsError, match=r"the constant \[1, 1, 1, 4\]"):
        edited(decoder(9, weights(1, 1, 1, 4)), inputs=inputs)


def test_dims_that_change_alike_are_one_size():
    def square(n):
        return graph(lambda g, x: g.Expand(g.ReduceMax(x), [1, n, n]), fed(1, n, n))

    result, _ = edited(square(OLD), inputs={"x0": [1, 20, 20]}, assume=True)
    feeds = random_feeds(result)
    assert_same(run(result, feeds), run(square(20), feeds))


@pytest.mark.parametrize("shape", [(16, 32), (16, "width"), ("height", "width")])
def test_in_a_square_export_height_stays_height(shape):
    def source(width):
        def write(g, x):
            flat = [1, 4, 4 * width]
            grid = g.Resize(weights(1, 4, 5, 5), None, None, [1, 4, 8, width // 2], mode="linear")
            patches = g.Conv(x, weights(4, 3, 2, 2), strides=[2, 2])
            return g.Add(g.Reshape(patches, flat), g.Reshape(grid, flat))

        return graph(write, fed(1, 3, 16, width))

    result, _ = edited(source(16), inputs={"x0": [1, 3, *shape]}, assume=True)
    feeds = random_feeds(result, height=16, width=32)
    assert_same(run(result, feeds), run(source(32), feeds))


def test_the_positions_of_7_by_9_cells_are_not_those_of_9_by_7():
    built = graph(lambda g, x: g.Add(g.Reshape(x, [1, 2, 63]), weights(1, 2, 63)), fed(1, 2, 7, 9))
    with pytest.raises(shapewright.OpenQuestionsError, match=r"the constant \[1, 2, 63\]"):
        edited(built, inputs={"x0": [1, 2, 9, 7]}, assume=True)


def test_a_repair_finds_the_sizes_that_a_minus_1_hides_or_says_that_it_did_nothing():
    def shuffle(g, x, height=10, width=8):
        blocks = g.Reshape(g.Conv(x, weights(9, 1, 1, 1)), [-1, 3, 3, height, width])
        return g.Reshape(g.Transpose(blocks, perm=[0, 3, 1, 4, 2]), [-1, 3 * height, 3 * width])

    inputs = {"x0": [1, 1, "h", "w"]}
    with pytest.raises(shapewright.ModelError, match="may hold the traced sizes, h=10, w=8"):
        edited(graph(shuffle, fed(1, 1, "h", "w")), inputs=inputs)
    result, _ = edited(graph(shuffle, fed(1, 1, "h", "w")), inputs=inputs, assume=True)
    feeds, wanted = (
        random_feeds(result, h=4, w=5),
        graph(lambda g, x: shuffle(g, x, 4, 5), fed(1, 1, 4, 5)),
    )
    assert_same(run(result, feeds), run(wanted, feeds))
    _, edit = edited(graph(lambda g, x: g.Relu(x), fed(1, 1, "h", "w")), inputs=inputs)
    assert "Left h, w free, as before: no constant shape holds it" in edit.changes


@pytest.mark.parametrize("opset", [7, 9, 11])
def test_early_opsets(opset):
    def source(g, x, n):
        rest = (
            g.Slice(x, starts=[1], ends=[n], axes=[2]) if opset < 10 else g.Slice(x, [1], [n], [2])
        )
        return g.Reshape(g.Concat(rest, np.ones((1, 1, n - 1), "float32"), axis=1), [C + 1, n - 1])

    check_freed(source, opset, assume=True)


def test_what_an_early_opset_cannot_compute_is_refused():
    with pytest.raises(shapewright.ModelError, match="needs opset 9"):
        check_freed(lambda g, x, n: g.Add(x, g.Gather(weights(40), np.arange(n))), opset=8)


def test_branches_and_loops():
    def source(n):
        return parse(f"""g (float[2, {n}] x, bool c) => (y, rows) <int64 trips = {{2}}> {{
            v = If<then_branch = a () => (t) <int64[1] to = {{{2 * n}}}> {{ t = Reshape(x, to) }},
                else_branch = b () => (e) <int64[1] of = {{{2 * n}}}>
                {{ e = ConstantOfShape(of) }}>(c)
            y, rows = Loop<body = b (int64 i, bool go, float[{2 * n}] s) => (bool on, next, row)
                <int64[2] back = {{2, {n}}}> {{
                on = Identity(go) next = Add(s, s) row = Reshape(next, back)
            }}>(trips, "", v) }}""")

    result, _ = edited(source(OLD), inputs={"x": [2, "n"]}, answers={"q1": "stays"})
    for flag in (True, False):
        feeds = {**random_feeds(result, n=5), "c": np.array(flag)}
        assert_same(run(result, feeds), run(source(5), feeds))


def test_distances_on_their_way_into_a_logarithm_are_no_coordinates():
    model = onnx.parser.parse_model("""<ir_version: 10, opset_import: ["" : 18]>
        g (float[1, 16] x) => (y) <float one = {1}, float end = {17}, float exact = {8}> {
        steps = Range(one, end, one) scaled = Div(steps, exact) buckets = Log(scaled)
        y = Add(x, buckets) }""")
    edit = shapewright.set_shapes(model, inputs={"x": [1, "n"]}, assume=True)
    assert [q.answer for q in edit.questions if q.traced == 8] == ["stays"]
