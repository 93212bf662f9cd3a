"""Sizes at which a computed Reshape target or divisor is 0, and inference with no premise."""

import numpy as np
import pytest
from onnx import numpy_helper

from shapewright.engine.inference import infer_model
from shapewright.engine.inputs import Request
from shapewright.views.overview import overview
from shapewright.views.table import tensor_table
from support.onnx_graphs import FLOAT, graph
from support.onnx_models import check, fed, grid, parse

SIZES = grid(n=[1, 2, 3, 4, 8], h=[1, 2, 3, 4, 5, 8, 12])


def quarter(g, x, axis=1):
    return g.Div(g.dim(x, axis), 4)


TARGETS = {
    "beside -1": lambda g, x: (quarter(g, x), -1),
    "after -1": lambda g, x: (-1, quarter(g, x)),
    "past the rank": lambda g, x: (g.dim(x), 4, quarter(g, x)),
    "split": lambda g, x: (g.dim(x), quarter(g, x), 4),
    "two": lambda g, x: (quarter(g, x, 0), quarter(g, x), -1),
    "twice": lambda g, x: (quarter(g, x), quarter(g, x), -1),
    "swapped": lambda g, x: (quarter(g, x), quarter(g, x, 0), -1),
    "remainder": lambda g, x: (g.Mod(g.dim(x, 1), 3), -1),
    "two may be -1": lambda g, x: (g.Sub(g.dim(x), 2), g.Sub(g.dim(x, 1), 2)),
    "-1 beside a 0": lambda g, x: (g.Sub(g.dim(x), 2), g.Sub(g.dim(x, 1), 3), quarter(g, x), 1),
    "may be -1": lambda g, x: (g.Sub(g.dim(x, 1), 2), g.dim(x, 1)),
}


@pytest.mark.parametrize("name", TARGETS)
def test_a_computed_0_copies_the_size(name):
    built = graph(lambda g, x: g.Reshape(x, g.vector(*TARGETS[name](g, x))), fed("n", "h"))
    check(built, SIZES)


def test_a_0_that_cannot_run_leaves_a_plain_formula():
    built = graph(lambda g, x: g.Reshape(x, g.vector(*TARGETS["split"](g, x))), fed("n", "h"))
    assert built.shapes() == ["float32[n, h//4, 4]"]
    assert [str(r.condition) for r in built.infer().requires] == ["h % 4 == 0"]


def test_flattening_what_may_be_empty_keeps_the_product():
    def write(g, x):
        cut = g.Slice(x, [0, 0], g.vector(quarter(g, x, 0), quarter(g, x)))
        return g.Reshape(cut, g.vector(g.Size(cut)))

    built = graph(write, fed("n", "h"))
    check(built, SIZES)
    assert built.shapes() == ["float32[(n//4)*(h//4)]"]


@pytest.mark.parametrize("op", ["Div", "Mod"])
def test_a_divisor_of_0_fails(op):
    built = graph(lambda g, x: g.observed(g.node(op, g.dim(x), quarter(g, x))), fed("n", "h"))
    check(built, SIZES)
    assert [str(r.condition) for r in built.infer().requires] == ["h >= 4"]


def test_a_formula_that_divides_does_not_replace_the_condition_on_its_divisor():
    def write(g, x):
        rows = g.Div(g.dim(x, 1), g.Div(g.dim(x, 1), 2))
        return g.Reshape(x, g.vector(-1, rows, quarter(g, x)))

    built = graph(write, fed("n", "h"))
    check(built, SIZES)
    assert str(built.infer().requires[0].condition) == "h >= 4"


def test_floats_may_be_divided_by_0():
    def write(g, x):
        n, q = (g.Cast(size, to=FLOAT) for size in (g.dim(x), quarter(g, x)))
        return [g.Mod(n, q, fmod=1), g.observed(g.Min(g.Div(n, q), 3.0))]

    assert not check(graph(write, fed("n", "h")), SIZES, exact=False).refused


def test_any_inputs_takes_nothing_for_granted():
    built = parse(
        "g (float[n] a, float[n] b, int64[1] k) => (y, z)"
        "{y = Concat<axis=0>(a, b) z = ConstantOfShape(k)}"
    )
    built.model.graph.initializer.append(numpy_helper.from_array(np.array([3]), "k"))
    model = built.infer()._inference.model
    usual, free = (infer_model(model, Request(), any_inputs=flag) for flag in (False, True))
    assert [str(usual.frame[name].dims) for name in "yz"] == ["(2*n,)", "(3,)"]
    assert [str(free.frame[name].dims) for name in "yz"] == ["(b_0 + n,)", "(k,)"]
    assert not list(free.premises())


def table(built, *names):
    result = built.infer()
    return "\n".join(tensor_table(result, {name: result.tensors[name] for name in names}))


def test_the_table_prints_a_premise_only_beside_a_shape_that_depends_on_it():
    built = parse(
        "g (float[n] a, float[m] b, int64[1] k, float[h] c) => (w, x, y, z) {"
        "w = Relu(a) x = Add(a, b) y = ConstantOfShape(k)"
        's = Constant<value_floats=[0.5]>() z = Resize(c, "", s)}'
    )
    built.model.graph.initializer.append(numpy_helper.from_array(np.array([3]), "k"))
    premises = {"x": "no input is empty", "y": "have a default", "z": "below 2**24"}
    assert "Assumes" not in table(built, "w")
    for name, own in premises.items():
        assert [text for text in premises.values() if text in table(built, name)] == [own]
    screen = "\n".join(overview("m", built.infer(), sizes_given=False))
    assert all(text in screen for text in premises.values())
