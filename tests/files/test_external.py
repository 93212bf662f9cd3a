import os

import pytest

from shapewright import ModelError
from shapewright.formats.loading import load
from shapewright.formats.protobuf.companions import require_inside
from support.wire import model_around

MODEL = model_around(b"")


@pytest.fixture
def document(tmp_path):
    folder = tmp_path / "model"
    (folder / "inner").mkdir(parents=True)
    (folder / "model.onnx").write_bytes(MODEL)
    for path in (folder / "data", folder / "inner" / "data", tmp_path / "model-outside"):
        path.write_bytes(b"0123456789")
    (folder / "link-in").symlink_to("inner/data")
    (folder / "link-out").symlink_to("../model-outside")
    (folder / "up").symlink_to("..")
    (folder / "loop").symlink_to("loop")
    os.mkfifo(folder / "pipe")
    return load(folder / "model.onnx")


@pytest.mark.parametrize("location", ["data", "./data", "inner/data", "inner/../data", "link-in"])
def test_data_in_the_models_folder(document, location):
    assert document.external_bytes(location, 2, 3) == b"234"
    assert document.external_bytes(location, 7, None) == b"789"


@pytest.mark.parametrize(("offset", "length"), [(8, 3), (11, None), (-1, 1), (0, -1), (0, 2**70)])
def test_a_range_outside_the_file(document, offset, length):
    assert document.external_bytes("data", offset, length) is None


@pytest.mark.parametrize("location", ["missing", "", "inner", "pipe", "loop", "a\0b", "x" * 9999])
def test_no_regular_file(document, location):
    assert document.external_bytes(location, 0, 1) is None


def test_a_path_that_leaves_the_folder(document, tmp_path):
    for location in (
        "../model-outside",
        "link-out",
        "up/model-outside",
        tmp_path / "model-outside",
    ):
        assert (document.path.parent / location).is_file()
        assert document.external_bytes(str(location), 0, 1) is None


def test_a_cache_that_links_model_and_data_to_blobs(tmp_path):
    blobs, snapshot = tmp_path / "blobs", tmp_path / "snapshots" / "main"
    blobs.mkdir()
    snapshot.mkdir(parents=True)
    for name, blob, content in [("model.onnx", "a1", MODEL), ("model.onnx_data", "b2", b"data")]:
        (blobs / blob).write_bytes(content)
        (snapshot / name).symlink_to(f"../../blobs/{blob}")
    assert load(snapshot / "model.onnx").external_bytes("model.onnx_data", 0, 4) == b"data"


def test_bytes_have_no_folder(document, monkeypatch):
    monkeypatch.chdir(document.path.parent)
    assert load(MODEL).external_bytes("data", 0, 1) is None


def test_where_a_runtime_may_be_let_to_look(document, tmp_path):
    (tmp_path / "other").mkdir()
    (document.path.parent / "aside").symlink_to("../other")
    require_inside(document.path, ["data", "inner/../data", "link-in", "missing"])
    for location in ("../model-outside", "link-out", "aside/../data", "link-out\0", str(tmp_path)):
        with pytest.raises(ModelError, match="outside its folder"):
            require_inside(document.path, [location])
    with pytest.raises(ModelError, match="Give its path"):
        require_inside(None, ["data"])
