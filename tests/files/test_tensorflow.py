import numpy as np
import pytest
import tensorflow as tf
from google.protobuf import json_format, text_format
from tensorflow.core.protobuf import meta_graph_pb2, saved_model_pb2

from shapewright import ModelError, ReadError, convert, files


def graph_def(name="x", weights=3):
    with tf.Graph().as_default() as graph:
        x = tf.compat.v1.placeholder(tf.float32, [None, 1], name)
        tf.add(x, tf.constant(np.arange(weights, dtype=np.float32), name="w"))
    return graph.as_graph_def()


def meta(graph=None, **fields):
    return meta_graph_pb2.MetaGraphDef(graph_def=graph or graph_def(), **fields)


INFO = {"meta_graph_version": "v1", "stripped_op_list": {"op": [{"name": "Add"}]}}
MESSAGES = {
    "graph": graph_def(),
    "long first name": graph_def("x" * 3000),
    "meta": meta(meta_info_def=INFO),
    "meta without info": meta(),
    "meta with objects alone": meta(object_graph_def={"nodes": [{}]}),
    "saved": saved_model_pb2.SavedModel(saved_model_schema_version=1, meta_graphs=[meta()]),
    "saved without version": saved_model_pb2.SavedModel(meta_graphs=[meta(meta_info_def=INFO)]),
}
FORMS = {
    "object": lambda message: message,
    "binary": lambda message: message.SerializeToString(),
    "text": lambda message: text_format.MessageToString(message).encode(),
    "text with CR": lambda message: f"# a note\n{message}".replace("\n", "\r").encode(),
    "json": lambda message: json_format.MessageToJson(message).encode(),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("case", MESSAGES)
def test_the_content_tells_the_kind(case, form):
    message = MESSAGES[case]
    document = files.load(FORMS[form](message))
    assert document.kind == message.DESCRIPTOR.full_name
    assert message.FromString(document.message.SerializeToString()) == message


@pytest.mark.parametrize("case", ["graph", "meta", "meta without info", "saved"])
def test_a_cut_file_is_called_truncated(case):
    content = MESSAGES[case].SerializeToString()
    for length in (40, len(content) // 2, len(content) - 1):
        with pytest.raises(ReadError, match="truncated"):
            files.load(content[:length])


def test_large_constants_are_skipped_and_written_back(tmp_path):
    message = saved_model_pb2.SavedModel(meta_graphs=[meta(graph_def(weights=2**19))])
    document = files.load(message)
    assert document.message.ByteSize() < 1000
    files.write(document, document.message, tmp_path / "out.pb")
    assert message.FromString((tmp_path / "out.pb").read_bytes()) == message


def test_a_checkpoints_files(tmp_path):
    tf.train.Checkpoint(v=tf.Variable([1.0, 2.0])).save(str(tmp_path / "save"))
    parts = {"checkpoint": "list", "save-1.index": "index", "save-1.data-00000-of-00001": "data"}
    for name, part in parts.items():
        with pytest.raises(ReadError, match=f"checkpoint's {part}"):
            files.load(tmp_path / name)


@pytest.mark.parametrize(
    "content",
    [
        b'meta_info_def { any_info { [a.b/c.D] { e { f: "}" } } } tags: "t" } graph_def {}',
        b'{"metaInfoDef": {"anyInfo": {"@type": "a.b/c.D", "e": 1}, "tags": ["t"]}, "graphDef":{}}',
    ],
)
def test_a_spelt_out_any_of_an_unknown_type_is_read_but_not_written(content, tmp_path):
    assert files.load(content).message.meta_info_def.tags == ["t"]
    with pytest.raises(ModelError, match=r"a\.b/c\.D"):
        convert(content, tmp_path / "out.pb")


def test_a_packed_any(tmp_path):
    message = meta()
    message.meta_info_def.any_info.Pack(graph_def())
    convert(message, tmp_path / "out.json")
    assert files.load(tmp_path / "out.json").message.meta_info_def.any_info.value
    message.meta_info_def.any_info.type_url = "a.b/c.D"
    convert(message, tmp_path / "out.pbtxt")
    assert text_format.Parse((tmp_path / "out.pbtxt").read_text(), type(message)()) == message
    with pytest.raises(ModelError, match=r"meta_info_def\.any_info"):
        convert(message, tmp_path / "out.json")


@pytest.mark.parametrize("target", ["new", "new/saved_model.pbtxt", "empty", "old"])
def test_a_saved_model_still_runs(target, tmp_path):
    module = tf.Module()
    module.v = tf.Variable(3.0)
    module.f = tf.function(lambda x: x * module.v, input_signature=[tf.TensorSpec([])])
    tf.saved_model.save(module, str(tmp_path / "old"))
    (tmp_path / "empty").mkdir()
    assert files.load(tmp_path / "old").path == tmp_path / "old" / "saved_model.pb"
    convert(tmp_path / "old", tmp_path / target)
    folder = tmp_path / target.partition("/")[0]
    assert not (folder / "fingerprint.pb").exists()
    assert tf.saved_model.load(str(folder)).f(2.0) == 6.0


def test_a_graph_becomes_a_meta_graph_with_its_contexts(tmp_path):
    tf.compat.v1.disable_control_flow_v2()
    try:
        with tf.Graph().as_default() as graph:
            tf.while_loop(lambda i: i < 3, lambda i: i + 1, [0])
    finally:
        tf.compat.v1.enable_control_flow_v2()
    convert(graph.as_graph_def(), tmp_path / "out.meta")
    with tf.Graph().as_default() as imported:
        tf.compat.v1.train.import_meta_graph(str(tmp_path / "out.meta"))
    assert [each.name for each in imported.get_collection("while_context")] == [
        "while/while_context"
    ]
