import pytest

import shapewright
from support.onnx_graphs import graph
from support.onnx_models import fed


def history(built, axis, name=None):
    trace = shapewright.why(built.model, name or built.model.graph.output[0].name).traces[0]
    return [(step.op, str(step.size)) for step in trace.dims[axis]]


def test_only_the_nodes_that_change_a_dim_are_shown():
    built = graph(
        lambda g, x: g.Transpose(g.Relu(g.Pad(g.Neg(x), [0, 1, 0, 2]))), fed("rows", "columns")
    )
    assert history(built, 0) == [(None, "columns"), ("Pad", "columns + 3")]
    assert history(built, 1) == [(None, "rows")]


def test_a_size_is_followed_through_the_elements_of_a_shape():
    built = graph(lambda g, x: g.ConstantOfShape(g.vector(g.Mul(g.dim(x, 1), 2))), fed(4, "n"))
    assert history(built, 0) == [(None, "n"), ("Mul", "2*n")]


def test_equal_numbers_are_not_taken_for_each_other():
    built = graph(lambda g, x: g.Transpose(x), fed(3, 3))
    [trace] = shapewright.why(built.model, "Transpose0_0").traces
    assert [[step.axis for step in steps] for steps in trace.dims] == [[1], [0]]


def test_an_unknown_names_where_knowledge_ended():
    built = graph(lambda g, x: g.Neg(g.NonZero(x)), fed("n"))
    last = shapewright.why(built.model, "Neg1_0").traces[0].dims[1][-1]
    assert (last.node, last.reason) == ("NonZero0", "it counts the elements that are not 0")


def test_a_node_gives_its_outputs_and_inputs():
    built = graph(lambda g, x, z: g.Concat(x, z, axis=0), fed("n"), fed("m"))
    traces = shapewright.why(built.model, "Concat0").traces
    assert [(t.name, t.is_read) for t in traces] == [
        ("Concat0_0", False),
        ("x0", True),
        ("x1", True),
    ]
    with pytest.raises(shapewright.ReadError, match="Did you mean Concat0"):
        shapewright.why(built.model, "Concta0")
