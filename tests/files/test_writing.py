import errno
import os
import struct
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import helper, numpy_helper

from shapewright import ModelError, check, convert, report, set_shapes
from shapewright.formats.loading import load
from shapewright.formats.protobuf.document import Document
from shapewright.formats.protobuf.writing import write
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
    document = load(path)
    for each in (document.message, expected):
        each.graph.initializer[0].name = "n" * 200
        each.graph.initializer.append(each.graph.node[0].attribute[0].t)
    write(document, document.message, path)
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
    target.write_bytes(old := model().SerializeToString())
    monkeypatch.setattr(Document, "blocks", blocks)
    with pytest.raises(type(error)):
        convert(external, target)
    assert names(target.parent) == ["m.onnx"]
    assert target.read_bytes() == old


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


def runnable():
    parsed = onnx.parser.parse_model(
        '<ir_version: 8, opset_import: ["": 18]> g (float[n, 64] x) => (float[n, 64] y) '
        "{ r = Relu(x) y = MatMul(r, w) }"
    )
    parsed.graph.initializer.append(numpy_helper.from_array(np.eye(64, dtype="float32"), "w"))
    return parsed


WRITERS = {"convert": convert, "set": set_shapes, "report": report}
OTHERS = {
    "weights": np.arange(1000, dtype="float32").tobytes(),
    "zeros": bytes(4096),
    "settings": b'{"graph": "yes", "model_type": "bert"}',
    "notes": b"mine",
    "a tensor": numpy_helper.from_array(np.arange(9)).SerializeToString(),
    "half a model": model(1000).SerializeToString()[:5000],
}


@pytest.mark.parametrize("writer", WRITERS)
def test_a_file_is_replaced_only_by_its_own_kind(writer, tmp_path):
    write, target = WRITERS[writer], tmp_path / "target"
    own, other = runnable().SerializeToString(), report(runnable()).encode()
    own, other = (other, own) if writer == "report" else (own, other)
    for content in (*OTHERS.values(), other):
        target.write_bytes(content)
        with pytest.raises(ModelError, match="does not replace it"):
            write(runnable(), target)
        assert target.read_bytes() == content
    for content in (b"", own):
        target.write_bytes(content)
        before = target.stat().st_ino
        write(runnable(), target)
        assert target.stat().st_ino != before


@pytest.fixture
def cached(tmp_path):
    """A download cache, whose blobs are read-only."""
    blobs, snapshot = tmp_path / "blobs", tmp_path / "snapshots" / "main"
    blobs.mkdir()
    snapshot.mkdir(parents=True)
    onnx.save(runnable(), blobs / "m.onnx", save_as_external_data=True, location="w.bin")
    for name, blob in (("m.onnx", "a1"), ("w.bin", "b2")):
        (blobs / name).rename(blobs / blob).chmod(0o444)
        (snapshot / name).symlink_to(f"../../blobs/{blob}")
    return snapshot / "m.onnx"


@pytest.mark.parametrize("name", ["m.onnx", "new.onnx", "../../m.onnx"])
def test_an_edit_in_a_download_cache_runs_and_spares_the_blobs(cached, name, tmp_path):
    before = {path: path.read_bytes() for path in (tmp_path / "blobs").iterdir()}
    assert check(cached, run=True).ok
    set_shapes(cached, cached.parent / name, dims={"n": 1}, run=True)
    assert {path: path.read_bytes() for path in (tmp_path / "blobs").iterdir()} == before
    session = onnxruntime.InferenceSession(cached.parent / name)
    assert session.get_inputs()[0].shape == [1, 64]
    assert session.run(None, {"x": np.ones((1, 64), "float32")})[0].sum() == 64


def test_a_failed_rename_brings_the_links_back(cached, monkeypatch):
    def replace(source, target, real=Path.replace):
        if target.name == "m.onnx":
            raise OSError(errno.EIO, "broken")
        return real(source, target)

    monkeypatch.setattr(Path, "replace", replace)
    with pytest.raises(OSError, match="broken"):
        convert(cached, cached)
    assert [path.is_symlink() for path in cached.parent.iterdir()] == [True, True]


@pytest.mark.parametrize(("size", "cause"), [(None, "is missing"), (3999, "needs 4,000")])
@pytest.mark.parametrize("states_length", [True, False])
def test_no_copy_lacks_its_weights(external, size, cause, states_length, tmp_path):
    if not states_length:
        bare = onnx.load(external, load_external_data=False)
        del bare.graph.initializer[0].external_data[1:]
        external.write_bytes(bare.SerializeToString())
    data = external.parent / "data" / "w.bin"
    data.unlink() if size is None else os.truncate(data, size)
    with pytest.raises(ModelError, match=cause):
        convert(external, tmp_path / "out" / "m.onnx")
    assert names(tmp_path / "out") == []
    convert(external, external.with_name("beside.onnx"))  # It lacks only what the original lacks.


def test_bytes_have_no_weights_to_copy(external, tmp_path):
    with pytest.raises(ModelError, match="Give the model's path"):
        convert(external.read_bytes(), tmp_path / "out" / "m.onnx")


def test_a_compiled_context_comes_along(external, tmp_path):
    node = helper.make_node(
        "EPContext", [], ["y"], domain="com.microsoft", embed_mode=0, ep_cache_context="qnn.bin"
    )
    onnx.save(helper.make_model(helper.make_graph([node], "g", [], [])), external)
    with pytest.raises(ModelError, match=r"'qnn\.bin' is missing"):
        convert(external, tmp_path / "out" / "m.onnx")
    external.with_name("qnn.bin").write_bytes(b"compiled")
    convert(external, tmp_path / "out" / "m.onnx")
    assert (tmp_path / "out" / "qnn.bin").read_bytes() == b"compiled"


def test_copies_are_no_more_readable_than_their_sources(external, tmp_path):
    modes = {"m.onnx": 0o640, "data": 0o700, "data/w.bin": 0o600}
    for name, mode in modes.items():
        (external.parent / name).chmod(mode)
    out = tmp_path / "out"
    (out / "m.onnx").touch()
    (out / "m.onnx").chmod(0o644)
    convert(external, out / "m.onnx")
    report(external, out / "page.html")
    assert {name: (out / name).stat().st_mode & 0o777 for name in modes} == modes
    assert not (out / "page.html").stat().st_mode & 0o007


def test_a_result_past_protobufs_limit_is_refused(tmp_path):
    document = load(model(2**19))
    weights = document.message.graph.initializer
    weights.extend([weights[0]] * 1024)  # 2 MiB each, which stay where they are
    with pytest.raises(ModelError, match="2 GB"):
        write(document, document.message, tmp_path / "m.onnx")
    assert names(tmp_path) == []
