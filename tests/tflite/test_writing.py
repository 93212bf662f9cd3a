"""What survives when a .tflite file is written, and where it may be written."""

import io
import struct
import subprocess
import sys
import zipfile

import numpy as np
import pytest

import shapewright
from shapewright import ModelError
from support.tflite_models import floats, made, main_graph, run, schema, unpacked, weights

X = weights(3, 4)


def dense():
    graph = main_graph()
    x = graph.input("x", (1, 4))
    y = graph.add("FULLY_CONNECTED", x, weights(5, 4), None, options=made("FullyConnectedOptions"))
    return graph.sign("main", {"rows": x}, {"scores": y})


def batched(content, tmp_path):
    shapewright.set_shapes(content, tmp_path / "out.tflite", batch=True)
    result = (tmp_path / "out.tflite").read_bytes()
    for xnnpack in (False, True):
        np.testing.assert_allclose(*run(result, X, xnnpack=xnnpack), X @ weights(5, 4).T, atol=1e-5)
    return result


def with_zip(content, is_absolute=True):
    stream = io.BytesIO(content * is_absolute)
    with zipfile.ZipFile(stream, "a") as archive:
        archive.writestr("labels.txt", "cat\ndog")
        archive.writestr("vocabulary.txt", "a b")
    return content * (not is_absolute) + stream.getvalue()


def with_unknown_options(graph):
    """Options of a kind that a later schema may have, on a node that LiteRT reads none for."""
    y = graph.add(
        "ABS", graph.add("NEG", floats(1, 2)), options=made("ReshapeOptions", new_shape=[77, 78])
    )
    graph.table.operators[-1].builtinOptionsType = 250
    return graph.gives(y)


def test_metadata_and_signatures_survive(tmp_path):
    graph = dense()
    graph.model.description = "mine"
    graph.model.buffers.append(made("Buffer", data=list(b"notes")))
    graph.model.metadata = [
        made("Metadata", name=name, buffer=2) for name in ("mine", "OfflineMemoryAllocation")
    ]
    model = unpacked(batched(graph.packed(), tmp_path))
    entries = {entry.name: bytes(model.buffers[entry.buffer].data) for entry in model.metadata}
    assert entries.keys() == {b"mine", b"shapewright.dims"}
    assert (model.description, entries[b"mine"]) == (b"mine", b"notes")
    (signature,), (subgraph,) = model.signatureDefs, model.subgraphs
    ends = [(e.name, e.tensorIndex) for e in (*signature.inputs, *signature.outputs)]
    assert ends == [(b"rows", *subgraph.inputs), (b"scores", *subgraph.outputs)]


@pytest.mark.parametrize("is_absolute", [True, False])
def test_an_appended_zip_survives(tmp_path, is_absolute):
    result = batched(with_zip(dense().packed(), is_absolute), tmp_path)
    with zipfile.ZipFile(io.BytesIO(result)) as archive:
        assert [archive.read(name) for name in archive.namelist()] == [b"cat\ndog", b"a b"]
    (directory,) = struct.unpack("<I", result[-6:-2])
    assert result[directory:].startswith(b"PK\x01\x02")


def test_buffers_outside_the_flatbuffer_survive(tmp_path):
    graph, content = dense(), weights(5, 4).tobytes()
    graph.model.buffers[1] = made("Buffer", offset=1024, size=len(content))
    result = batched(graph.packed().ljust(1024, b"\0") + content, tmp_path)
    buffer = unpacked(result).buffers[1]
    assert (result[buffer.offset :], buffer.offset % 16) == (content, 0)


def test_unknown_options_survive(tmp_path):
    target = tmp_path / "out.tflite"
    shapewright.set_shapes(
        with_zip(with_unknown_options(main_graph()).packed()), target, batch=True
    )
    result = target.read_bytes()
    operator, options = (
        schema.Model.GetRootAs(result).Subgraphs(0).Operators(1),
        schema.ReshapeOptions(),
    )
    options.Init(result, operator.BuiltinOptions().Pos)
    assert (operator.BuiltinOptionsType(), list(options.NewShapeAsNumpy())) == (250, [77, 78])
    assert zipfile.ZipFile(target).read("labels.txt") == b"cat\ndog"
    np.testing.assert_array_equal(*run(result, X[:, :2].copy()), abs(X[:, :2]))


def test_a_cut_drops_the_weights_behind_it(tmp_path):
    graph = main_graph()
    y = graph.add("FULLY_CONNECTED", graph.add("ABS", floats(1, 64), name="early"), weights(64, 64))
    shapewright.set_shapes(graph.gives(y).packed(), tmp_path / "cut.tflite", outputs="early")
    assert (tmp_path / "cut.tflite").stat().st_size < 1000


def test_a_copy_has_the_same_bytes(detector, tmp_path):
    shapewright.convert(detector, tmp_path / "copy.bin")
    assert (tmp_path / "copy.bin").read_bytes() == detector.read_bytes()


@pytest.mark.parametrize("name", ["out.onnx", "out.pb", "out.json", "out.tflite.txt", "out.zip"])
def test_the_name_must_fit(detector, tmp_path, name):
    with pytest.raises(ModelError, match="is a TFLite flatbuffer, and stays so"):
        shapewright.set_shapes(detector, tmp_path / name)
    assert list(tmp_path.iterdir()) == [detector]


def test_only_a_model_is_replaced(detector, tmp_path):
    (notes := tmp_path / "notes.tflite").write_text("mine")
    with pytest.raises(ModelError, match="is not a model"):
        shapewright.set_shapes(detector, notes)
    with pytest.raises(ModelError, match="is a model's name"):
        shapewright.report(detector, detector)
    assert notes.read_text() == "mine"


def test_a_model_with_weights_in_another_file_stays_beside_them(tmp_path):
    graph = dense()
    graph.model.externalBufferGroups = [made("ExternalBufferGroup", name="weights.bin")]
    (tmp_path / "other").mkdir()
    with pytest.raises(ModelError, match="has weights in another file"):
        shapewright.convert(graph.saved(tmp_path / "a.tflite"), tmp_path / "other/a.tflite")


def test_standard_output_takes_the_model(detector):
    command = [sys.executable, "-m", "shapewright", "set", detector, "--batch", "-o", "-"]
    result = shapewright.infer(subprocess.run(command, capture_output=True, check=True).stdout)
    assert str(*result.outputs.values()) == "float32[batch, 64, 4]"
