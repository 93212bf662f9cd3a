import numpy as np
import onnx
import pytest
from onnx.helper import make_node, make_tensor_value_info

import shapewright
from shapewright import ReadError
from support.onnx_models import build, fed, ints, parse, single

SUM = parse("g (float[n, 3] a, float[n, 3] b) => (y) { y = Add(a, b) }")


def test_every_exported_name_loads():
    assert [getattr(shapewright, name).__name__ for name in shapewright.__all__] == dir(shapewright)


def test_a_path_bytes_and_a_message_give_the_same(tmp_path):
    data = SUM.model.SerializeToString()
    (path := tmp_path / "model").write_bytes(data)
    expected = SUM.infer().to_dict()
    assert expected["outputs"]["y"]["shape"] == ["n", 3]
    for source in (path, str(path), data):
        assert shapewright.infer(source).to_dict() == expected


@pytest.mark.parametrize(
    ("given", "shape"),
    [
        ({"dims": {"n": np.int64(5)}}, "[5, 3]"),
        ({"dims": {"n": 0}}, "[0, 3]"),
        ({"inputs": {"a": (5, 3)}}, "[5, 3]"),
        ({"inputs": {"a": [-1, 3]}}, "[n, 3]"),
        ({"inputs": {"a": ["rows", 3]}}, "[rows, 3]"),
        ({"inputs": {"a": ["rows", 3]}, "dims": {"rows": 2}}, "[2, 3]"),
    ],
)
def test_given_sizes_reach_every_input(given, shape):
    result = SUM.infer(**given)
    assert str(result.inputs["b"]) == str(result.outputs["y"]) == f"float32{shape}"


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"dims": {"m": 1}}, "The free sizes are: n"),
        ({"dims": {"n": -2}}, "0 or more"),
        ({"dims": {"n": 1.5}}, "no whole number"),
        ({"inputs": {"c": [1]}}, "The inputs are: a, b"),
        ({"inputs": {"": [1, 3]}}, "Say which input"),
        ({"inputs": {"a": "1,3"}}, "must be a list"),
        ({"inputs": {"a": [2, 3]}, "dims": {"n": 4}}, "both 2 and 4"),
        ({"values": {"a": [1, 2]}}, "do not fill"),
        ({"values": {"a": "1"}}, "must be a number"),
    ],
)
def test_a_wrong_request_names_its_cause(given, message):
    with pytest.raises(ReadError, match=message):
        SUM.infer(**given)


def test_values():
    built = single("ConstantOfShape", fed(2, dtype="int64"))
    assert not built.infer().outputs["y0"].is_known
    assert built.shapes(values={"x0": ints(4, 5)}) == ["float32[4, 5]"]


def test_every_free_dim_gets_a_usable_name():
    built = single("Relu", fed(None, "unk__7", "batch size", -1))
    assert built.shapes() == ["float32[x0_0, x0_1, batch_size, x0_3]"]
    dims = {"x0_0": 1, "unk__7": 2, "batch size": 3, "x0_3": 4}
    assert built.shapes(dims=dims) == ["float32[1, 2, 3, 4]"]


def test_unsorted_nodes():
    nodes = [make_node("Transpose", ["t"], ["y"]), make_node("Relu", ["x"], ["t"])]
    assert build(nodes, {"x": fed("n", 3)}, ["y"]).shapes() == ["float32[3, n]"]


@pytest.mark.parametrize(("read", "message"), [("y", "cycle"), ("ghost", "dangling.*'ghost'")])
def test_a_broken_graph(read, message):
    nodes = [make_node("Add", ["x", read], ["t"]), make_node("Relu", ["t"], ["y"])]
    with pytest.raises(ReadError, match=message):
        build(nodes, {"x": fed("n")}, ["y"]).infer()


def test_a_weight_listed_as_an_input():
    built = single("Reshape", fed("n", 6), ints(-1, 2))
    built.model.graph.input.append(make_tensor_value_info("x1", onnx.TensorProto.INT64, [2]))
    assert list(built.infer().inputs) == ["x0"]
    assert built.shapes() == ["float32[3*n, 2]"]
    assert built.shapes(values={"x1": [-1, 3]}) == ["float32[2*n, 3]"]


def test_missing_external_data(tmp_path):
    nodes = [make_node("MatMul", ["x", "w"], ["y"]), make_node("Reshape", ["y", "to"], ["z"])]
    inputs = {"x": fed("n", 4), "w": np.zeros((4, 6), np.float32), "to": ints(-1, 2)}
    model, path = build(nodes, inputs, ["y", "z"]).model, tmp_path / "model.onnx"
    onnx.save(model, path, save_as_external_data=True, location="data", size_threshold=0)
    assert shapewright.infer(path).outputs["z"].shape == ("3*n", 2)
    (tmp_path / "data").unlink()
    outputs = shapewright.infer(path).outputs
    assert outputs["y"].shape == ("n", 6)
    assert not outputs["z"].is_known


def test_an_operator_without_a_rule_stops_nothing():
    result = parse("g (float[n] x) => (a, b) { a = local.Mystery(x) b = Relu(x) }").infer()
    assert (result.outputs["a"].shape, result.outputs["b"].shape) == (None, ("n",))
    assert [note.kind for note in result.notes] == ["no rule"]
