import operator

import pytest

from shapewright import ReadError
from support.onnx_models import fed, parse, single


@pytest.fixture
def sizes():
    return single("Relu", fed("h", "w")).infer().outputs["y0"].shape


@pytest.mark.parametrize("name", ["add", "sub", "mul", "floordiv", "mod", "lt", "le", "gt", "ge"])
def test_operators_agree_with_integers(sizes, name):
    (h, w), apply = sizes, getattr(operator, name)
    for a, b in [(1, 1), (3, 7), (20, 3)]:
        assert apply(h - 5, w).evaluate(h=a, w=b) == apply(a - 5, b)
        assert apply(h, 3).evaluate({"h": a}) == apply(a, 3)
        assert apply(7, w).evaluate(w=b) == apply(7, b)


def test_equal_formulas_are_equal(sizes):
    h, w = sizes
    assert h + w == w + h == "h + w"
    assert h != w
    assert len({h * 2, h + h}) == 1
    assert type(h + 1 - h) is int


def test_a_comparison_never_guesses(sizes):
    h, w = sizes
    assert h + w > h
    with pytest.raises(TypeError, match="depends on the sizes"):
        bool(h > w)


def test_conditions_combine(sizes):
    h, _ = sizes
    outside = ~((h > 2) & (h < 5))
    assert [n for n in range(1, 7) if outside.evaluate(h=n)] == [1, 2, 5, 6]


def test_a_missing_size_is_named(sizes):
    h, w = sizes
    assert (h * w).names == {"h", "w"}
    with pytest.raises(ReadError, match="needs a value for w"):
        (h * w).evaluate(h=2)


def test_an_unknown_belongs_to_its_model():
    def found(limit):
        text = f"""g (float[n] x) => (y) {{
            k = Constant<value_float = {limit}>() above = Greater(x, k) y = NonZero(above) }}"""
        return parse(text).infer().outputs["y"]

    a, again, b = found(-1.0), found(-1.0), found(-2.0)
    assert a.shape[1] == "nonzero_1" == b.shape[1]
    assert (a.shape[1] == b.shape[1], a == b, a.shape[1] - b.shape[1] == 0) == (False,) * 3
    assert (a.shape[1] == again.shape[1], a == again, a.shape[1] - again.shape[1]) == (
        True,
        True,
        0,
    )
