import errno
import struct

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from shapewright import ModelError, convert, files
from support.wire import field


def model(size=3):
    weights = [
        numpy_helper.from_array(np.arange(size, dtype=np.float32) + i, f"w{i}") for i in (0, 1)
    ]
    constant = helper.make_node("Constant", [], ["c"], value=weights[1])
    return helper.make_model(helper.make_graph([constant], "größe", [], [], weights[:1]))


def names(folder):
    return sorted(path.name for path in folder.iterdir())


@pytest.fixture
def external(tmp_path):
    (tmp_path / "in" / "data").mkdir(parents=True)
    (tmp_path / "out").mkdir()
    path = tmp_path / "in" / "m.onnx"
    onnx.save(model(1000), path, save_as_external_data=True, location="data/w.bin")
    return path


@pytest.mark.parametrize("name", ["out.onnx", "out.txtpb", "out.json"])
def test_onnx_reads_each_form_with_the_skipped_weights(name, tmp_path):
    original = model(2000)
    original.doc_string = "long enough to be skimmed" * 50_000
    convert(original, tmp_path / name)
    assert onnx.load(tmp_path / name) == original


def test_an_edit_in_place_keeps_weights_unknown_fields_and_mode(tmp_path):
    path, expected = tmp_path / "m.onnx", model(2**18)
    expected.graph.MergeFromString(field(99, b"new") + b"\xa3\x06\x08\x01\xa4\x06")
    onnx.save(expected, path)
    path.chmod(0o640)
    document = files.load(path)
    for each in (document.message, expected):
        each.graph.initializer[0].name = "n" * 200
        each.graph.initializer.append(each.graph.node[0].attribute[0].t)
    files.write(document, document.message, path)
    assert onnx.load(path) == expected
    assert path.stat().st_mode & 0o777 == 0o640
    assert names(tmp_path) == ["m.onnx"]


@pytest.mark.parametrize("name", ["out.pbtxt", "out.json"])
@pytest.mark.parametrize(
    ("extra", "loss"),
    [
        (field(99, b"new"), r"unknown field 99 of ModelProto.graph.initializer\[0\]"),
        (field(8, b"\xff"), r"not UTF-8 in ModelProto.graph.initializer\[0\].name"),
        (field(4, struct.pack("<I", 0x7FC00123)), r"bits in .*float_data"),
    ],
)
def test_text_and_json_refuse_to_lose_anything(name, extra, loss, tmp_path):
    original = model()
    original.graph.initializer[0].MergeFromString(extra)
    with pytest.raises(ModelError, match=loss):
        convert(original, tmp_path / name)
    assert names(tmp_path) == []


@pytest.mark.parametrize("error", [KeyboardInterrupt(), OSError(errno.ENOSPC, "full")])
def test_a_failure_leaves_all_as_it_was(error, external, tmp_path, monkeypatch):
    def blocks(*_):
        yield b"start"
        raise error

    target = tmp_path / "out" / "m.onnx"
    target.write_bytes(b"old")
    monkeypatch.setattr(files.Document, "blocks", blocks)
    with pytest.raises(type(error)):
        convert(external, target)
    assert names(target.parent) == ["m.onnx"]
    assert target.read_bytes() == b"old"


def test_external_data_comes_along_but_overwrites_nothing(external, tmp_path):
    target = tmp_path / "out" / "m.onnx"
    for _ in range(2):
        convert(external, target)
        assert onnx.load(target) == onnx.load(external)
    data = tmp_path / "out" / "data" / "w.bin"
    data.write_bytes(b"other")
    with pytest.raises(ModelError, match="something else"):
        convert(external, target)
    assert data.read_bytes() == b"other"


def test_external_data_outside_the_folder_is_not_copied(external, tmp_path):
    data = external.parent / "data" / "w.bin"
    data.symlink_to(data.rename(tmp_path / "elsewhere"))
    with pytest.raises(ModelError, match="no file inside its folder"):
        convert(external, tmp_path / "out" / "m.onnx")
    assert names(tmp_path / "out") == []


def test_the_target_may_not_be_the_models_data(external):
    with pytest.raises(ModelError, match="keeps its data"):
        convert(external, external.parent / "data" / "w.bin")
