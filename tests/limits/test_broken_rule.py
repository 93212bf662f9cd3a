"""An internal error in one rule costs only that node's outputs."""

import pytest
from onnx.helper import make_node

import shapewright
from limits.tensorflow_cases import INT64, Writer, shape
from shapewright.cli.group import run
from shapewright.graph.registry import CUSTOM
from shapewright.graph.scope import current
from support.onnx_models import build, fed


def onnx_model():
    nodes = [make_node("Neg", ["x"], ["lost"], name="lost"), make_node("Abs", ["x"], ["y"])]
    return build(nodes, {"x": fed("n", dtype="int64")}, ["y", "lost"]).model.SerializeToString()


def tensorflow_model():
    g = Writer()
    x = g.node("Placeholder", name="x", dtype=INT64, shape={"shape": shape("n")})
    g.Neg(x, name="lost")
    g.Abs(x, name="y")
    return g.graph.SerializeToString()


@pytest.mark.parametrize("error", [KeyError(7), RecursionError()])
@pytest.mark.parametrize("make", [onnx_model, tensorflow_model])
def test_it_is_reported_as_our_bug(make, error, tmp_path, every_command, monkeypatch):
    def broken(x):
        raise error

    # The registry itself, since `shapewright.op` would take the error for the user's.
    monkeypatch.setattr(CUSTOM, "_entries", {})
    CUSTOM.op("Neg")(broken)
    path = tmp_path / "model"
    path.write_bytes(make())
    result = shapewright.infer(path)
    outputs = {name.removesuffix(":0"): y for name, y in result.outputs.items()}
    assert (str(outputs["y"]), outputs["lost"].shape) == ("int64[n]", None)
    assert [(note.kind, note.node) for note in result.notes] == [("bug", "lost")]
    for command, status, printed in every_command(path):
        assert "error: This is a bug" not in printed, command
        if command in (["show"], ["shapes"], ["check"]):
            assert status == 0
            assert "bug in shapewright" in printed, command


@pytest.mark.parametrize(("setting", "is_shown"), [("", False), ("1", True)])
def test_the_environment_asks_for_the_traceback(setting, is_shown, monkeypatch, capsys):
    def broken(x):
        raise ValueError("\x1b[2J")

    monkeypatch.setattr(CUSTOM, "_entries", {})
    monkeypatch.setenv("SHAPEWRIGHT_TRACEBACK", setting)
    CUSTOM.op("Neg")(broken)
    shapewright.infer(onnx_model())
    printed = capsys.readouterr().err
    assert ("in broken" in printed, "\x1b" in printed) == (is_shown, False)


def test_an_error_in_an_axis_map_is_not_swallowed(tmp_path, monkeypatch, capsys):
    def broken_map(x):
        if current().axes is not None:
            raise KeyError(7)
        return x

    monkeypatch.setattr(CUSTOM, "_entries", {})
    monkeypatch.setenv("SHAPEWRIGHT_TRACEBACK", "1")
    CUSTOM.op("Abs")(broken_map)
    (tmp_path / "model").write_bytes(onnx_model())
    assert run(["why", str(tmp_path / "model"), "y"]) == 1
    printed = capsys.readouterr().err
    assert "in broken_map" in printed
    assert "This is a bug in shapewright" in printed
