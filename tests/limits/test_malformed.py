"""A TensorFlow node that departs from its operator's definition is the model's fault."""

import pytest

import shapewright
from limits.tensorflow_cases import FLOAT, INT64, Writer, shape


@pytest.mark.parametrize(
    ("write", "message"),
    [
        (lambda g, x: g.SparseAdd(x, x, Treal=INT64), "has too few inputs"),
        (lambda g, x: g.Pack(x, N=1, axis={"s": b"last"}), "needs an int as its attribute axis"),
        (lambda g, x: g.Squeeze(x, squeeze_dims=1), "needs a list(int) as its attribute squeeze"),
        (lambda g, x: g.SparseConcat(N=0, concat_dim=0), "needs 2 or more as its attribute N"),
        (lambda g, x: g.LogicalNot(g.Cast(g.const(1), SrcT=INT64, DstT=FLOAT)), "needs bool"),
    ],
)
def test_it_fails_and_is_not_called_our_bug(write, message):
    g = Writer()
    write(g, g.node("Placeholder", name="x", dtype=INT64, shape={"shape": shape("n")}))
    (note,) = shapewright.infer(g.graph.SerializeToString()).notes
    assert note.kind == "fails"
    assert message in note.message
