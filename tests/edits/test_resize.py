"""Each case is a source that builds a static graph at any size. One export must give them all."""

import numpy as np
import pytest

import shapewright
from support.edits import assert_same, dims_of, edited, random_feeds, run
from support.onnx_graphs import INT64_MAX, graph
from support.onnx_models import fed, parse

OLD, C = 12, 5


def weights(*shape):
    return np.random.default_rng(0).normal(size=shape).astype("float32")


def floats(values):
    return np.asarray(values, "float32")


def windows(g, x, n):
    blocks = g.Add(g.Reshape(x, [1, C, n // 4, 4]), weights(4))
    return g.Reshape(g.Softmax(blocks), [1, C, n])


def skip(g, x, n):
    small = g.MaxPool(x, kernel_shape=[2], strides=[2])
    return g.Concat(x, g.Resize(small, None, None, [1, C, n]), axis=1)


def two_parts(g, x, n):
    joined = g.Softmax(g.Concat(x, g.MaxPool(x, kernel_shape=[2], strides=[2]), axis=2))
    return g.Split(joined, [n, n // 2], axis=2, outputs=2)


def patches(g, x, n):
    taps = np.arange(3)[:, None] + np.arange(n)
    gathered = g.Gather(g.Pad(x, [0, 0, 1, 0, 0, 1]), taps, axis=2)
    return g.Mul(g.Mul(gathered, weights(3, 1)), g.Unsqueeze(x, [2]))


def causal(g, x, n):
    scores = g.MatMul(g.Transpose(x, perm=[0, 2, 1]), x)
    return g.Softmax(g.Add(scores, floats(np.triu(np.full((n, n), -1e9), 1))))


PROVEN = {
    "a reshape": lambda g, x, n: g.Gemm(
        g.Reshape(g.Transpose(x, perm=[0, 2, 1]), [n, C]), weights(C, 2)
    ),
    "windows that a bias pins": windows,
    "a resize that meets its skip": skip,
    "position ids": lambda g, x, n: g.Add(x, g.Gather(weights(40), np.arange(n))),
    "a slice of a table": lambda g, x, n: g.Add(x, g.Slice(weights(40), [0], [n])),
    "a grid": lambda g, x, n: g.Add(x, floats(np.arange(n) * 8 - 0.5)),
    "a uniform constant": lambda g, x, n: g.Concat(x, np.ones((1, 1, n), "float32"), axis=1),
    "an expansion": lambda g, x, n: g.Concat(x, g.Expand(g.ReduceMax(x, [2]), [1, C, n]), axis=1),
    "a tile": lambda g, x, n: g.Concat(x, g.Tile(g.ReduceMax(x, [2]), [1, 1, n]), axis=1),
    "a range": lambda g, x, n: g.Mul(x, g.Range(0.0, float(n), 1.0)),
    "a slice to the end": lambda g, x, n: g.Slice(x, [1], [n], [2]),
    "differences": lambda g, x, n: g.Sub(
        g.Slice(x, [1], [INT64_MAX], [2]), g.Slice(x, [0], [n - 1], [2])
    ),
    "a causal crop": lambda g, x, n: g.Slice(
        g.Conv(x, weights(2, C, 3), pads=[2, 2]), [0], [n], [2]
    ),
    "parts that were joined": two_parts,
    "patches": patches,
    "a store into every step": lambda g, x, n: g.ScatterND(
        x, np.int64([[0, 1, at] for at in range(n)]), np.zeros(n, "float32")
    ),
    "a merged axis that is read in order": lambda g, x, n: g.Gather(
        g.Reshape(x, [C * n]), np.arange(C * n).reshape(C, 1, n)
    ),
    "the first step": lambda g, x, n: g.Gather(x, 0, axis=2),
}
CONVENTIONS = {
    "follows the earlier size": lambda g, x, n: g.Resize(
        g.Conv(x, weights(2, C, 4)), None, None, [1, 2, n]
    ),
    "is a global pool": lambda g, x, n: g.AveragePool(x, kernel_shape=[n]),
    "is causal": causal,
    "always gives 2 parts": lambda g, x, n: g.Split(x, axis=2, num_outputs=2, outputs=2),
    "counts from the end": lambda g, x, n: g.Gather(x, n - 1, axis=2),
    "the outer part": lambda g, x, n: g.Softmax(g.Reshape(x, [1, C, n // 4, 4])),
    "is n": lambda g, x, n: g.Div(g.ReduceSum(x, [2]), float(n)),
    "pads to a multiple of 7": lambda g, x, n: g.Add(
        g.Reshape(g.Pad(x, [0, 0, 0, 0, 0, -n % 7]), [1, C, -(-n // 7), 7]), weights(7)
    ),
}
REFUSED = {
    "because of the constant": lambda g, x, n: g.Add(x, weights(n)),
    "needs 5.n to be 60": lambda g, x, n: g.Gemm(g.Flatten(x), np.zeros((C * n, 2), "float32")),
    "needs n - 1 to be 11": lambda g, x, n: g.Add(g.Slice(x, [1], [n], [2]), weights(n - 1)),
    "needs n to be 12": lambda g, x, n: g.Add(x, floats(np.linspace(-1, 1, n))),
    "how that index was found": lambda g, x, n: g.Slice(x, [0], [n // 2], [2]),
    "adaptive pool": lambda g, x, n: g.AveragePool(x, kernel_shape=[n // 2], strides=[n // 2]),
    "holds the number 11": lambda g, x, n: g.Div(g.Add(x, floats(range(n))), n - 1.0),
    "cuts across": lambda g, x, n: g.Reshape(x, [1, n, C]),
}


# What --assume would take for granted is false for these, so they must not pass without it.
DOUBTED = {
    "counts 6 from the end": lambda g, x, n: g.Slice(x, [-n // 2], [INT64_MAX], [2]),
    "is given the size 24": lambda g, x, n: g.Tile(g.ReduceMax(x, [2]), [1, 1, 2 * n]),
    "is given the size 3": lambda g, x, n: g.TopK(x, [n // 4], outputs=2),
    "appends 20 constant steps": lambda g, x, n: g.Concat(
        x, np.zeros((1, C, 32 - n), "float32"), axis=2
    ),
    "holds the number 144": lambda g, x, n: g.Div(x, float(n * n)),
    "holds the number 2.48": lambda g, x, n: g.Mul(x, floats(np.log(n))),
    "holds the number 25": lambda g, x, n: g.Div(g.ReduceSum(x, [2]), 2 * n + 1.0),
    "holds the number 12": lambda g, x, n: g.Div(
        x, g.DequantizeLinear(np.array(255, "uint8"), n / 255)
    ),
    "adaptive pool": lambda g, x, n: g.MaxPool(x, kernel_shape=[n // 4], strides=[n // 4]),
    "may count from either end": lambda g, x, n: g.Mul(
        x, g.Concat(g.Slice(x, [n - 1], [n], [2]), g.Slice(x, [0], [n - 1], [2]), axis=2)
    ),
    "gives a size of 12": lambda g, x, n: g.GridSample(g.Unsqueeze(x, [2]), weights(1, 1, n, 2)),
    "is a constant": lambda g, x, n: [g.Neg(x), g.Identity(floats([0.5 / n, 1.5 / n]))],
}


def export(source, n, opset=21):
    return graph(lambda g, x: source(g, x, n), fed(1, C, n), opset=opset)


def check_freed(source, opset=21, **options):
    result, edit = edited(export(source, OLD, opset), inputs={"x0": [1, C, "n"]}, **options)
    for n in (8, 20):
        feeds = random_feeds(result, n=n)
        assert_same(run(result, feeds), run(export(source, n, opset), feeds))
    return edit


@pytest.mark.parametrize("case", PROVEN)
def test_proven(case):
    assert check_freed(PROVEN[case], run=True).assumptions == ()


@pytest.mark.parametrize("convention", CONVENTIONS)
def test_a_convention_needs_assume(convention):
    with pytest.raises(shapewright.ModelError, match=f"(?s)--assume.*{convention}"):
        check_freed(CONVENTIONS[convention])
    [assumption] = check_freed(CONVENTIONS[convention], assume=True).assumptions
    assert convention in assumption


@pytest.mark.parametrize("reason", REFUSED)
def test_refused_even_with_assume(reason):
    with pytest.raises(shapewright.ModelError, match=reason):
        check_freed(REFUSED[reason], assume=True)


@pytest.mark.parametrize("problem", DOUBTED)
def test_what_may_rest_on_the_size_is_not_kept_in_silence(problem):
    with pytest.raises(shapewright.ModelError, match=f"(?s){problem}.*--assume"):
        check_freed(DOUBTED[problem])


def test_a_cache_is_freed_unless_positions_were_folded():
    def decoder(past, rotation):
        def write(g, cache, key, given):
            return g.Concat(cache, g.Mul(key, given if rotation is None else rotation), axis=2)

        return graph(write, fed(1, 2, past, 4), fed(1, 2, 1, 4), fed(1, 1, 1, 4))

    inputs = {"x0": [1, 2, "past", 4]}
    result, _ = edited(decoder(9, None), inputs=inputs)
    feeds = random_feeds(result, past=5)
    assert_same(run(result, feeds), run(decoder(5, None), feeds))
    with pytest.raises(shapewright.ModelError, match="may hold the old positions"):
        edited(decoder(9, weights(1, 1, 1, 4)), inputs=inputs, assume=True)


def test_dims_that_change_alike_are_one_size():
    def square(n):
        return graph(lambda g, x: g.Expand(g.ReduceMax(x), [1, n, n]), fed(1, n, n))

    result, _ = edited(square(OLD), inputs={"x0": [1, 20, 20]}, assume=True)
    feeds = random_feeds(result)
    assert_same(run(result, feeds), run(square(20), feeds))


@pytest.mark.parametrize("opset", [7, 9, 11])
def test_early_opsets(opset):
    def source(g, x, n):
        rest = (
            g.Slice(x, starts=[1], ends=[n], axes=[2]) if opset < 10 else g.Slice(x, [1], [n], [2])
        )
        return g.Reshape(g.Concat(rest, np.ones((1, 1, n - 1), "float32"), axis=1), [C + 1, n - 1])

    check_freed(source, opset)


def test_what_an_early_opset_cannot_compute_is_refused():
    with pytest.raises(shapewright.ModelError, match="needs opset 9"):
        check_freed(PROVEN["position ids"], opset=8)


def test_from_one_fixed_size_to_another():
    result, edit = edited(export(skip, OLD), inputs={"x0": [1, C, 21]}, run=True)
    assert dims_of(result.graph.output[0]) == [1, 2 * C, 21]
    feeds = random_feeds(result)
    assert_same(run(result, feeds), run(export(skip, 21), feeds))
    assert edit.requires == ()
    with pytest.raises(shapewright.ModelError, match="does not run"):
        edited(export(windows, OLD), inputs={"x0": [1, C, 21]})


def test_a_size_that_is_declared_free_but_held_by_constants_is_repaired():
    built = graph(lambda g, x: PROVEN["position ids"](g, x, OLD), fed(1, C, "n"))
    assert shapewright.check(edited(built)[0], dims={"n": (2, 40)}).sizes == {"n": [OLD]}
    result, edit = edited(built, inputs={"x0": [1, C, "n"]})
    assert [str(r.condition) for r in edit.requires] == ["n <= 40"]
    feeds = random_feeds(result, n=7)
    assert_same(run(result, feeds), run(export(PROVEN["position ids"], 7), feeds))


def test_an_old_size_of_1_hides_masks():
    with pytest.raises(shapewright.ModelError, match="at the old size of 1"):
        edited(graph(lambda g, x: g.Softmax(x), fed(2, 1)), inputs={"x0": [2, "n"]})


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

    result, _ = edited(source(OLD), inputs={"x": [2, "n"]})
    for flag in (True, False):
        feeds = {**random_feeds(result, n=5), "c": np.array(flag)}
        assert_same(run(result, feeds), run(source(5), feeds))
