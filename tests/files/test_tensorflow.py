import numpy as np
import pytest
import tensorflow as tf
from google.protobuf import json_format, text_format
from tensorflow.core.protobuf import meta_graph_pb2, saved_model_pb2

from shapewright import ModelError, ReadError, convert
from shapewright.formats.loading import load
from shapewright.formats.protobuf.checkpoints import TABLE_MAGIC, shard_sizes
from shapewright.formats.protobuf.writing import write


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
    document = load(FORMS[form](message))
    assert document.kind == message.DESCRIPTOR.full_name
    assert message.FromString(document.message.SerializeToString()) == message


@pytest.mark.parametrize("case", ["graph", "meta", "meta without info", "saved"])
def test_a_cut_file_is_called_truncated(case):
    content = MESSAGES[case].SerializeToString()
    for length in (40, len(content) // 2, len(content) - 1):
        with pytest.raises(ReadError, match="truncated"):
            load(content[:length])


def test_large_constants_are_skipped_and_written_back(tmp_path):
    message = saved_model_pb2.SavedModel(meta_graphs=[meta(graph_def(weights=2**19))])
    document = load(message)
    assert document.message.ByteSize() < 1000
    write(document, document.message, tmp_path / "out.pb")
    assert message.FromString((tmp_path / "out.pb").read_bytes()) == message


def test_a_checkpoints_files(tmp_path):
    tf.train.Checkpoint(v=tf.Variable([1.0, 2.0])).save(str(tmp_path / "save"))
    parts = {"checkpoint": "list", "save-1.index": "index", "save-1.data-00000-of-00001": "data"}
    for name, part in parts.items():
        with pytest.raises(ReadError, match=f"checkpoint's {part}"):
            load(tmp_path / name)


@pytest.mark.parametrize(
    "content",
    [
        b'meta_info_def { any_info { [a.b/c.D] { e { f: "}" } } } tags: "t" } graph_def {}',
        b'{"metaInfoDef": {"anyInfo": {"@type": "a.b/c.D", "e": 1}, "tags": ["t"]}, "graphDef":{}}',
    ],
)
def test_a_spelt_out_any_of_an_unknown_type_is_read_but_not_written(content, tmp_path):
    assert load(content).message.meta_info_def.tags == ["t"]
    with pytest.raises(ModelError, match=r"a\.b/c\.D"):
        convert(content, tmp_path / "out.pb")


def test_a_packed_any(tmp_path):
    message = meta()
    message.meta_info_def.any_info.Pack(graph_def())
    convert(message, tmp_path / "out.json")
    assert load(tmp_path / "out.json").message.meta_info_def.any_info.value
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
    assert load(tmp_path / "old").path == tmp_path / "old" / "saved_model.pb"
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


@pytest.fixture
def saved(tmp_path):
    (tmp_path / "words.txt").write_text("a\n")
    module = tf.Module()
    module.v, module.words = tf.Variable([3.0] * 9), tf.saved_model.Asset(tmp_path / "words.txt")
    module.f = tf.function(lambda x: x * module.v, input_signature=[tf.TensorSpec([])])
    options = tf.saved_model.SaveOptions(save_debug_info=True)
    tf.saved_model.save(module, str(tmp_path / "old"), options=options)
    return tmp_path / "old"


def contents(folder):
    return {str(p.relative_to(folder)): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def test_a_saved_model_is_copied_whole_or_not_at_all(saved, tmp_path):
    before = contents(saved)
    saved.chmod(0o700)
    convert(saved, tmp_path / "whole")
    assert contents(tmp_path / "whole").keys() == before.keys() - {"fingerprint.pb"}
    assert (tmp_path / "whole").stat().st_mode & 0o777 == 0o700
    index, data = "variables/variables.index", "variables/variables.data-00000-of-00001"
    for name in (index, data, "assets/words.txt"):
        (saved / name).unlink()
        with pytest.raises(ModelError, match="is missing"):
            convert(saved, tmp_path / "new")
        (saved / name).write_bytes(before[name])
    for name in (index, data):
        (saved / name).write_bytes(before[name][:-1])
        with pytest.raises(ModelError, match="is truncated"):
            convert(saved, tmp_path / "new")
        (saved / name).write_bytes(before[name])
    for name in (index, data, "fingerprint.pb", "debug/saved_model_debug_info.pb"):
        with pytest.raises(ModelError, match=r"keeps its data|does not replace"):
            convert(saved, saved / name)
    assert contents(saved) == before
    assert not (tmp_path / "new").exists()


def test_a_saved_model_keeps_its_variables_through_a_lone_file(saved, tmp_path):
    (tmp_path / "text").mkdir()
    convert(saved, tmp_path / "text" / "m.pbtxt")
    convert(tmp_path / "text" / "m.pbtxt", tmp_path / "back")
    loaded = tf.saved_model.load(str(tmp_path / "back"))
    assert loaded.f(2.0)[0] == 6.0


@pytest.mark.parametrize("version", [1, 2])
def test_a_meta_graph_brings_its_checkpoint(version, tmp_path):
    v1 = tf.compat.v1
    with v1.Session(graph=tf.Graph()) as session:
        session.run(v1.get_variable("v", initializer=7.0).initializer)
        v1.train.Saver(write_version=version).save(session, str(tmp_path / "m.ckpt-10"))
    (tmp_path / "out").mkdir()
    convert(tmp_path / "m.ckpt-10.meta", tmp_path / "out" / "new.meta")
    assert tf.train.load_variable(str(tmp_path / "out" / "new"), "v") == 7.0


def test_a_compressed_index_is_read():
    def block(value):
        return bytes([0, 0, len(value)]) + value

    plain = block(b"\x08\x01") + block(b"\x20\x10\x28\x05") * 3 + bytes(4)
    # Snappy: 12 bytes as they are, twice 7 bytes from 7 back, and 4 more as they are.
    packed = bytes([30, 11 << 2]) + plain[:12] + bytes([13, 7, 26, 7, 0, 3 << 2]) + plain[26:]
    handles = block(bytes([0, len(packed)])) + bytes(4)
    footer = bytes([0, 0, len(packed) + 5, len(handles)]).ljust(40, b"\0") + TABLE_MAGIC
    index = packed + b"\x01" + bytes(4) + handles + bytes(5) + footer
    assert shard_sizes(index) == {".data-00000-of-00001": 21}
