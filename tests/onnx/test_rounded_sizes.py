"""Sizes that float arithmetic rounds: their formulas, and the conditions on them."""

import numpy as np
import pytest

from shapewright.algebra import evaluate, symbols_of
from support.onnx_graphs import FLOAT, INT64, graph
from support.onnx_models import check, fed, grid, parse

SIZES = [*range(1, 700), *range(60_000, 60_200)]


def real(g, x):
    return g.Cast(g.dim(x), to=FLOAT)


@pytest.mark.parametrize(
    ("op", "rounding"), [("Floor", np.floor), ("Ceil", np.ceil), ("Round", np.rint)]
)
def test_a_scaled_size_is_what_float32_gives(op, rounding):
    sizes = np.array(SIZES, "float32")
    for scale in {p / q for q in (2, 3, 5, 6, 7, 10, 11, 32, 41) for p in (1, 2, 3, 7, 9)}:
        built = graph(lambda g, x, k=scale: g.observed(g.node(op, g.Mul(real(g, x), k))), fed("n"))
        ((dim,),) = (y.shape for y in built.infer().outputs.values())
        expected = rounding(sizes * np.float32(scale)).tolist()
        assert [dim.evaluate(n=n) for n in SIZES] == expected, (scale, dim)


@pytest.mark.parametrize(("scale", "formula"), [(1 / 3, "n//3"), (0.6, "3*n//5"), (1 / 7, "n//7")])
def test_a_scale_just_above_a_ratio_has_a_formula(scale, formula):
    built = graph(lambda g, x: g.Resize(x, None, [scale]), fed("n"))
    assert built.shapes() == [f"float32[{formula}]"]
    check(built, grid(n=range(7, 50)))


def test_a_resize_by_a_third_keeps_its_condition():
    def write(g, x):
        return g.Concat(g.Resize(g.Resize(x, None, [1, 1 / 3]), None, [1, 3.0]), x, axis=0)

    built = graph(write, fed(1, "n"))
    assert "n % 3 == 0" in str(built.infer().requires[0].condition)
    check(built, grid(n=range(3, 20)))


def test_a_computed_scale_must_be_positive():
    def write(g, x):
        return g.Resize(x, None, g.vector(g.Cast(g.Div(g.dim(x), 4), to=FLOAT)))

    assert check(graph(write, fed("n")), grid(n=range(1, 10))).caught == 3


ROOT = "s = Shape(x) f = Cast<to=1>(s) q = Sqrt(f) r = Cast<to=7>(q)"
SQUARE = "t = Concat<axis=0>(r, r) u = Reshape(x, t)"
PLACES = {
    "top": f"{ROOT} {SQUARE} y = Identity(u)",
    "branch": f"""n = Size(x) k = Constant<value_int=5>() c = Greater(n, k)
        y = If(c) <then_branch = a () => (float[?,?] u) {{{ROOT} {SQUARE}}},
                   else_branch = b () => (float[?,?] v) {{v = Flatten<axis=0>(x)}}>""",
    "loop": f"""k = Constant<value_int=2>() y = Loop(k, "") <body = b (int64 i, bool c)
        => (bool d, float[?,?] u) {{d = Identity(c) {ROOT} {SQUARE}}}>""",
    "choice": f"""{ROOT} k = Constant<value_ints=[2]>() c = Greater(r, k)
        w = If(c) <then_branch = a () => (float[?] p) {{p = Concat<axis=0>(x, x)}},
                   else_branch = b () => (float[?] v) {{v = Identity(x)}}>
        t = Constant<value_ints=[4, -1]>() y = Reshape(w, t)""",
}


@pytest.mark.parametrize("place", PLACES)
def test_a_condition_on_a_square_root_can_be_computed(place):
    built = parse(f"g (float[n] x) => (y) {{{PLACES[place]}}}")
    conditions = [r.condition for r in built.infer()._inference.scope.requirements]
    for n in range(1, 27):
        tally = check(built, [{"n": n}], exact=False, catches=False, must_run=False)
        assert all(evaluate(condition, {"n": n}) for condition in conditions) == tally.ran, n


def test_what_the_data_decides_is_not_called_computable():
    def write(g, x):
        count = g.Cast(g.dim(g.NonZero(x), 1), to=FLOAT)
        side = g.Cast(g.Sqrt(count), to=INT64)
        return g.Reshape(x, g.vector(side, side))

    result = graph(write, fed("n")).infer()
    conditions = [r.condition for r in result._inference.scope.requirements]
    assert not any(found.compute for found in symbols_of(*conditions))
    assert result.unproven
    assert not any(y.is_known for y in result.outputs.values())


def test_the_limit_of_float32_is_given_for_the_input_sizes():
    built = graph(
        lambda g, x: g.Resize(g.Resize(x, None, [0.5, 0.5]), None, [8.0, 8.0]), fed(*"hw")
    )
    limit = "h, w stay below 2**22, as sizes are computed from them in float32"
    assert limit in built.infer().assumes


def test_the_limit_of_float32_covers_each_step():
    def write(g, x):
        n = real(g, x)
        square = g.Mul(n, n)
        return g.observed(g.Sub(g.Add(square, n), square))

    assert (
        "n*n stays below 2**24, as it is computed in float32"
        in graph(write, fed("n")).infer().assumes
    )
