"""External data that lies outside the model's folder is never opened."""

import io
import os

import pytest
from onnx.helper import make_node

import shapewright
from support.onnx_models import build, fed, ints

LOCATIONS = ["../private", "inner/../../private", "{root}/private", "link", "up/private"]


@pytest.fixture
def model_with(tmp_path):
    """The data is the target of a Reshape, so inference wants it."""
    folder = tmp_path / "model"
    (folder / "inner").mkdir(parents=True)
    for path in (tmp_path / "private", folder / "data"):
        path.write_bytes(ints(-1, 7).tobytes())
    (folder / "link").symlink_to("../private")
    (folder / "up").symlink_to("..")

    def write(location):
        node = make_node("Reshape", ["x", "target"], ["y"])
        model = build([node], {"x": fed("n", 7), "target": ints(0, 0)}, ["y"]).model
        [target] = model.graph.initializer
        target.ClearField("raw_data")
        target.data_location = target.EXTERNAL
        target.external_data.add(key="location", value=location.format(root=tmp_path))
        (folder / "model.onnx").write_bytes(model.SerializeToString())
        return folder / "model.onnx"

    return write


@pytest.fixture
def opened(monkeypatch):
    names, real = [], io.open

    def spy(file, *arguments, **keywords):
        if not isinstance(file, int):
            names.append(os.path.basename(os.path.realpath(file)))  # noqa: PTH119
        return real(file, *arguments, **keywords)

    for name in ("io.open", "builtins.open"):
        monkeypatch.setattr(name, spy)
    return names


def test_data_inside_is_read(model_with, opened):
    path = model_with("data")
    opened.clear()
    assert str(shapewright.infer(path).outputs["y"]) == "float32[n, 7]"
    assert "data" in opened


@pytest.mark.parametrize("location", LOCATIONS)
def test_no_command_opens_it(model_with, location, every_command, opened, tmp_path):
    path = model_with(location)
    assert 7 not in shapewright.infer(path).outputs["y"].shape
    for command, status, printed in every_command(path):
        assert "bug in shapewright" not in printed
        assert status == 1 or command[0] not in ("set", "convert")
    shapewright.set_shapes(path, path, dims={"n": 2})
    assert "private" not in opened
    assert {each.name for each in (tmp_path / "written").iterdir()} <= {"report.html"}


@pytest.mark.parametrize("location", LOCATIONS)
def test_no_runtime_is_given_it(model_with, location, monkeypatch):
    sessions = []
    monkeypatch.setattr("onnxruntime.InferenceSession", lambda *given: sessions.append(given))
    path = model_with(location)
    with pytest.raises(shapewright.ModelError, match="outside its folder"):
        shapewright.check(path, run=True)
    with pytest.raises(shapewright.ModelError, match="outside its folder"):
        shapewright.set_shapes(path, path, dims={"n": 2}, run=True)
    with pytest.raises(shapewright.ModelError, match="Give its path"):
        shapewright.check(path.read_bytes(), run=True)
    assert not sessions


def test_data_inside_is_run(model_with):
    assert shapewright.check(model_with("data"), run=True).status == "runs"
