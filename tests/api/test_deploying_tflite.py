"""A deployer's jobs on a TFLite model, held against LiteRT."""

import numpy as np
import pytest

import shapewright
from support.tflite_models import made, main_graph, run


@pytest.fixture(scope="module")
def model():
    """Appends to a cache, needs a mask as long as the result, and finds what is set in a flag."""
    graph = main_graph()
    past, new = graph.input("past", ["p", 4]), graph.input("new", ["n", 4])
    mask, flags = graph.input("mask", ["t", 1]), graph.input("flags", ["f"], "bool")
    present = graph.add("CONCATENATION", past, new, options=made("ConcatenationOptions", axis=0))
    masked = graph.add("CONCATENATION", present, mask, options=made("ConcatenationOptions", axis=1))
    return graph.gives(present, masked, graph.add("WHERE", flags, dtype="int64")).packed()


def feeds(past, new, total):
    shapes = {"past": (past, 4), "new": (new, 4), "mask": (total, 1)}
    arrays = {name: np.zeros(shape, "float32") for name, shape in shapes.items()}
    return {**arrays, "flags": np.array([True, False, True])}


def test_given_sizes(model):
    [(name, unknown)] = shapewright.infer(model).unknowns.items()
    assert unknown.inputs == ("flags",)
    real = [y.shape for y in run(model, *feeds(5, 2, 7).values())]
    for relation in ({}, {"mask_0": "past_0 + new_0"}):
        dims = {"new_0": 2, name: 2, **relation}
        result = shapewright.infer(model, dims=dims, inputs={"p*": [5, 4]})
        assert [y.shape for y in result.outputs.values()] == real
        assert result.inputs["mask"].shape == (7, 1)


def test_a_budget(model):
    def real(past):
        given = feeds(past, 1, past + 1)
        return sum(x.nbytes for x in (*given.values(), *run(model, *given.values())))

    dims = {"past_0": (1, 1000), "new_0": 1, "flags_0": 3, "where_1": 2}
    cost = shapewright.cost(model, memory="5kB", dims=dims)
    assert real(cost.largest["past_0"]) <= 5000 < real(cost.largest["past_0"] + 1)
    assert cost.cache.bytes_per_token.at_sample == 16


def test_requests(model):
    shapes = shapewright.infer(model)
    assert shapes.round_up(past_0=5, new_0=2, mask_0=1) == {"past_0": 5, "new_0": 2, "mask_0": 7}
    assert shapes.accepts(feeds(5, 2, 7))
    assert not shapes.accepts(feeds(5, 2, 6))
    with pytest.raises(RuntimeError):
        run(model, *feeds(5, 2, 6).values())
