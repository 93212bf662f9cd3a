import bz2
import gzip
import io
import lzma
import os
import pickle
import random
import struct
import tarfile
import threading
import zipfile

import numpy as np
import onnx
import onnxruntime
import pytest
from google.protobuf import json_format, text_format
from onnx import helper, numpy_helper

from shapewright import schemas
from shapewright.errors import ReadError
from shapewright.formats.loading import load
from shapewright.formats.protobuf import text
from support.wire import field, header, model_around

WEIGHT = numpy_helper.from_array(np.arange(3, dtype=np.float32), "größe")
GRAPH = helper.make_graph(
    [helper.make_node("Add", ["x", "größe"], ["y"])],
    "g",
    [helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, ["n", 3])],
    [helper.make_tensor_value_info("y", onnx.TensorProto.FLOAT, None)],
    [WEIGHT],
)
MODEL = helper.make_model(
    GRAPH, ir_version=8, producer_name="test", opset_imports=[helper.make_opsetid("", 17)]
)
BINARY = MODEL.SerializeToString()
TEXT = text_format.MessageToString(MODEL, as_utf8=True)
JSON = json_format.MessageToJson(MODEL, ensure_ascii=False)


def same_model(document):
    return onnx.ModelProto.FromString(document.message.SerializeToString()) == MODEL


def refusal(source):
    with pytest.raises(ReadError) as caught:
        load(source)
    line = str(caught.value)
    assert line.isprintable()
    return line


SAVED_FORMS = {
    "binary": (BINARY, "binary"),
    "text": (TEXT.encode(), "text"),
    "text from Windows": (TEXT.replace("\n", "\r\n").encode("utf-8-sig"), "text"),
    "text after comments": (("# node {\n\n" * 500 + TEXT).encode(), "text"),
    "text on one line": (text_format.MessageToString(MODEL, as_one_line=True).encode(), "text"),
    "json": (JSON.encode(), "json"),
    "json from Windows": (("\n " + JSON).replace("\n", "\r\n").encode("utf-8-sig"), "json"),
    "json in snake case": (
        json_format.MessageToJson(MODEL, preserving_proto_field_name=True, indent=None).encode(),
        "json",
    ),
}


@pytest.mark.parametrize("form", SAVED_FORMS)
def test_a_file_is_known_by_its_content(form, tmp_path):
    content, encoding = SAVED_FORMS[form]
    path = tmp_path / "model.tflite"
    path.write_bytes(content)
    document = load(path)
    assert same_model(document)
    assert (document.kind, document.encoding) == ("onnx.ModelProto", encoding)
    assert (document.path, document.name) == (path, str(path))


@pytest.mark.parametrize(
    "source",
    [BINARY, bytearray(BINARY), memoryview(BINARY), MODEL],
    ids=lambda source: type(source).__name__,
)
def test_a_model_in_memory(source):
    document = load(source)
    assert same_model(document)
    assert type(document.message) is schemas.message_class("onnx.ModelProto")
    assert document.path is None


def test_the_callers_message_is_left_alone():
    mine = schemas.message_class("onnx.ModelProto").FromString(BINARY)
    load(mine).message.graph.name = "changed"
    assert mine.graph.name == "g"


def test_a_pipe_is_skimmed_and_read_back(tmp_path):
    payload = random.Random(0).randbytes(2**21)
    pipe = tmp_path / "pipe"
    os.mkfifo(pipe)
    content = model_around(field(5, field(9, payload)))
    threading.Thread(target=pipe.write_bytes, args=[content], daemon=True).start()
    document = load(pipe)
    (tensor,) = document.message.graph.initializer
    assert (document.path, tensor.raw_data) == (None, b"")
    assert document.whole(tensor).raw_data == payload


def test_a_producer_name_is_not_mistaken_for_a_signature():
    model = helper.make_model(GRAPH, producer_name="ORTModule")
    assert load(model.SerializeToString()).message.producer_name == "ORTModule"


def zipped(*names):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name in names:
            archive.writestr(name, BINARY)
    return buffer.getvalue()


def nested_graphs(levels):
    graph = b""
    for _ in range(levels):
        graph = field(1, field(5, field(6, graph)))
    return model_around(graph)


UNREADABLE = {
    "empty": (b"", "is empty"),
    "cut": (BINARY[:-20], "truncated"),
    "huge length": (b"\x08\x08" + header(7, 2**62), "truncated"),
    "huge inner length": (model_around(header(5, 2**62) + bytes(2**21)), "damaged"),
    "no graph": (b"ir_version: 8", "no graph"),
    "lfs": (b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n", "git lfs pull"),
    "page": (b"\n\n<!DOCTYPE html>\n<html>\ngraph \xe9</html>", "web page"),
    "tflite": (b"\x1c\0\0\0TFL3" + bytes(40), "holds no graph"),
    "h5": (b"\x89HDF\r\n\x1a\n" + bytes(40), "Keras"),
    "keras": (zipped("metadata.json", "config.json", "model.weights.h5"), "Keras"),
    "torch": (zipped("resnet/data.pkl", "resnet/data/0"), "PyTorch"),
    "old torch": (pickle.dumps(0x1950A86A20F9469CFC6C, protocol=2), "PyTorch"),
    "pickle": (pickle.dumps({"weights": [1.0]}), "pickle"),
    "safetensors": (struct.pack("<Q", 8) + b'{"w":{}}', "safetensors"),
    "gguf": (b"GGUF\x03\0\0\0", "GGUF"),
    "zip": (zipped("model.onnx"), "zip archive"),
    "gzip": (gzip.compress(BINARY), "gzip"),
    "bzip2": (bz2.compress(BINARY), "bzip2"),
    "xz": (lzma.compress(BINARY), "xz"),
    "tar": (tarfile.TarInfo("model.onnx").tobuf(), "tar archive"),
    "weights": (np.random.default_rng(0).random(999, np.float32).tobytes(), "external data"),
    "zero weights": (bytes(4000), "external data"),
    "tensor": (WEIGHT.SerializeToString(), "single ONNX tensor"),
    "int64 tensor": (helper.make_tensor("t", 7, [1], [5]).SerializeToString(), "single ONNX"),
    "graph": (GRAPH.SerializeToString(), "bare ONNX graph"),
    "onnx syntax": (onnx.printer.to_text(MODEL).encode(), "own text syntax"),
    "utf-16": (TEXT.encode("utf-16"), "UTF-16"),
    "utf-16 with no mark": (JSON.encode("utf-16-be"), "UTF-16"),
    "utf-32": (TEXT.encode("utf-32"), "UTF-32"),
    "latin-1": (TEXT.encode("latin-1"), "not UTF-8"),
    "prose": (b"Entry not found", "text, but not a model"),
    "config": (b'{"architectures": []}', "JSON, but not a model"),
    "cut text": (TEXT[:200].encode(), "does not parse"),
    "cut json": (JSON[:200].encode(), "does not parse"),
    "misspelt field": (b"graph { nodes {} }", '"nodes"'),
    "long bad line": (b'graph { name: "' + b"x" * 10**5, "does not parse"),
    "brackets": (b"[" * 10**4, "not a model"),
    "deep text": (b"graph {" + b"node { attribute { g {" * 5000, "nested too deeply"),
    "deep closed text": (b"graph {" + b"node{attribute{g{" * 40 + b"}" * 121, "nested too deeply"),
    "deep json": (b'{"graph":' + b"[" * 10**5, "nested too deeply"),
    "deep binary": (nested_graphs(2000), "100 messages"),
    "deep large binary": (nested_graphs(2000) + field(6, bytes(2**20)), "100 messages"),
}


@pytest.mark.parametrize("case", UNREADABLE)
def test_an_unreadable_file_gets_its_cause(case, tmp_path):
    content, cause = UNREADABLE[case]
    path = tmp_path / "model.onnx"
    path.write_bytes(content)
    name, _, line = refusal(path).partition(" ")
    assert name == str(path)
    assert cause in line
    assert len(line) < 300


def test_ort_format(tmp_path):
    options = onnxruntime.SessionOptions()
    options.optimized_model_filepath = str(tmp_path / "model.ort")
    onnxruntime.InferenceSession(BINARY, options)
    assert "ORT format" in refusal(tmp_path / "model.ort")


def test_every_cut_before_the_end_of_the_graph_is_called_truncated():
    graph_end = BINARY.index(GRAPH.SerializeToString()) + GRAPH.ByteSize()
    for length in range(1, graph_end):
        assert "truncated" in refusal(BINARY[:length])


def test_paths_that_are_not_files(tmp_path):
    assert "does not exist" in refusal(tmp_path / "missing\n\x1b[31m.onnx")
    assert "is a folder" in refusal(tmp_path)
    assert "is a device" in refusal(os.devnull)
    assert "not a file name" in refusal("")
    (tmp_path / "saved_model.pb").touch()
    assert "is empty" in refusal(tmp_path)


def test_no_permission(tmp_path, monkeypatch):
    def deny(*_):
        raise PermissionError

    (tmp_path / "model.onnx").write_bytes(BINARY)
    # A file's mode does not stop root.
    monkeypatch.setattr("shapewright.files.sources.open", deny, raising=False)
    assert "permission denied" in refusal(tmp_path / "model.onnx")


def test_objects_that_are_not_models():
    assert "onnx.GraphProto> is not a model" in refusal(GRAPH)
    assert "no graph" in refusal(onnx.ModelProto())
    assert "not int" in refusal(3)


def test_text_has_a_size_limit(monkeypatch):
    monkeypatch.setattr(text, "MAX_TEXT_BYTES", 100)
    assert "binary form" in refusal(TEXT.encode())


@pytest.mark.filterwarnings("ignore:.*invalid escape sequence")
@pytest.mark.parametrize("form", ["binary", "text", "json"])
def test_damage_raises_only_read_errors(form):
    chance = random.Random(0)
    refusals = []
    for _ in range(500):
        content = bytearray(SAVED_FORMS[form][0])
        start = chance.randrange(len(content))
        content[start : start + chance.randrange(3)] = chance.randbytes(chance.randrange(3))
        try:
            load(content)
        except ReadError as error:
            refusals.append(str(error))
    assert refusals
    assert all(line.isprintable() for line in refusals)


def test_a_fault_deep_in_json_is_named_before_its_place():
    content = b'{"graph": {"node": [{"attribute": [{"type": "Integer"}]}]}}'
    with pytest.raises(ReadError, match=r"parse: Invalid enum value Integer .*node\[0\]"):
        load(content)
