import random
import struct
import tracemalloc

import onnx
import pytest
from google.protobuf.message import DecodeError

from shapewright.errors import ReadError
from shapewright.formats.loading import load
from shapewright.formats.protobuf import loading
from support.wire import field, header, model_around, varint

PAYLOAD = random.Random(0).randbytes(50_000)
NUMBERS = [(-7) ** (n % 23) for n in range(9000)]


@pytest.fixture(autouse=True)
def skim_small_files_too(monkeypatch):
    monkeypatch.setattr(loading, "SKIM_FROM", 0)


def as_onnx(tensor):
    return onnx.TensorProto.FromString(tensor.SerializeToString())


def tensors_in(message):
    if message.DESCRIPTOR.name == "TensorProto":
        yield message
    for descriptor, value in message.ListFields():
        if descriptor.message_type:
            for inner in [value] if hasattr(value, "ListFields") else value:
                yield from tensors_in(inner)


def weights_everywhere(payload):
    model = onnx.ModelProto(ir_version=10)
    graph = model.graph
    places = [
        graph.initializer.add(),
        graph.sparse_initializer.add().values,
        graph.sparse_initializer[0].indices,
        graph.node.add().attribute.add().t,
        graph.node.add().attribute.add().tensors.add(),
        graph.node.add().attribute.add().sparse_tensor.values,
        graph.node.add()
        .attribute.add()
        .g.node.add()
        .attribute.add()
        .graphs.add()
        .initializer.add(),
        model.functions.add().node.add().attribute.add().t,
        model.functions.add().attribute_proto.add().t,
        model.training_info.add().algorithm.initializer.add(),
    ]
    for index, tensor in enumerate(places):
        tensor.MergeFrom(onnx.TensorProto(name=f"t{index}", raw_data=payload[index:], dims=[2]))
        tensor.doc_string = "after the payload"
    return model


def test_payloads_are_dropped_and_read_back_wherever_they_sit():
    model = weights_everywhere(PAYLOAD)
    document = load(model)
    assert document.message.ByteSize() < 2000
    restored = [as_onnx(document.whole(tensor)) for tensor in tensors_in(document.message)]
    assert restored == list(tensors_in(model))
    assert len(restored) == 10


def test_long_lists_in_an_attribute_stay_and_hide_no_payload():
    model = onnx.ModelProto(ir_version=10)
    attribute = model.graph.node.add().attribute.add(ints=NUMBERS, floats=range(9000), i=3)
    attribute.tensors.add(raw_data=PAYLOAD)
    document = load(model)
    read = document.message.graph.node[0].attribute[0]
    assert (read.ints, read.floats, read.i) == (NUMBERS, list(range(9000)), 3)
    assert not read.tensors[0].raw_data
    assert document.whole(read.tensors[0]).raw_data == PAYLOAD


def serialized(**fields):
    return onnx.TensorProto(**fields).SerializeToString()


ENCODINGS = {
    "floats": serialized(float_data=range(9000)),
    "doubles": serialized(double_data=range(9000)),
    "int32": serialized(int32_data=range(9000)),
    "int64": serialized(int64_data=NUMBERS),
    "uint64": serialized(uint64_data=map(abs, NUMBERS)),
    "strings": serialized(string_data=[b"%d" % n for n in NUMBERS]),
    "unpacked floats": b"".join(b"\x25" + struct.pack("<f", n) for n in NUMBERS),
    "unpacked doubles": b"".join(b"\x51" + struct.pack("<d", n) for n in NUMBERS),
    "unpacked int64": b"".join(b"\x38" + varint(n % 2**64) for n in NUMBERS),
    "pieces": b"\x38\x01" + field(8, b"w") + serialized(int64_data=NUMBERS) + b"\x10\x07\x38\x02",
}


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_every_encoding_of_a_payload(encoding):
    tensor = b"\x08\x05" + ENCODINGS[encoding] + field(12, b"doc") + field(999, b"unknown")
    document = load(model_around(field(5, tensor) + field(2, b"g")))
    (skimmed,) = document.message.graph.initializer
    assert skimmed.ByteSize() < 200
    assert (skimmed.dims, skimmed.doc_string, document.message.graph.name) == ([5], "doc", "g")
    assert as_onnx(document.whole(skimmed)) == onnx.TensorProto.FromString(tensor)


def test_all_but_large_payloads_is_kept():
    chance = random.Random(0)
    model = onnx.ModelProto(ir_version=8, doc_string="d" * 9000)
    for _ in range(3000):
        model.graph.node.add(name="n" * chance.choice([0, 1, 125, 126, 300, 4092, 4093, 4094]))
    model.graph.node.add().attribute.add(ints=range(9000))
    model.graph.initializer.add(raw_data=b"small", doc_string="d" * 9000)
    document = load(model)
    assert document.message.SerializeToString() == model.SerializeToString()
    tensor = document.message.graph.initializer[0]
    assert document.whole(tensor) is tensor


def test_a_payload_follows_its_tensor():
    document = load(model_around(field(5, field(9, PAYLOAD))))
    graph = document.message.graph
    moved = graph.node.add().attribute.add().t
    moved.CopyFrom(graph.initializer.pop())
    moved.name = "renamed"
    assert as_onnx(document.whole(moved)) == onnx.TensorProto(name="renamed", raw_data=PAYLOAD)


def test_a_marker_in_the_file_is_just_an_unknown_field():
    first = load(model_around(field(5, field(9, PAYLOAD))))
    marker = first.message.graph.initializer[0].SerializeToString()
    tensors = [field(9, b"small") + marker, field(9, PAYLOAD[::-1]) + marker]
    document = load(model_around(b"".join(field(5, tensor) for tensor in tensors)))
    restored = map(document.whole, document.message.graph.initializer)
    assert [tensor.SerializeToString() for tensor in restored] == tensors


def test_fields_inside_an_unknown_group_are_left_alone():
    def group(inner):
        return varint(99 << 3 | 3) + inner + varint(99 << 3 | 4)

    content = model_around(field(5, group(field(9, PAYLOAD))) + group(field(5, field(9, PAYLOAD))))
    assert load(content).message.SerializeToString() == content


def test_a_file_of_5_gib_is_not_read(tmp_path):
    size = 5 * 2**30
    tensor = field(8, b"huge") + header(9, size)
    before = header(5, len(tensor) + size) + tensor
    after = field(5, field(9, PAYLOAD))
    path = tmp_path / "huge.onnx"
    with path.open("wb") as stream:
        stream.write(b"\x08\x08" + header(7, len(before) + size + len(after)) + before)
        stream.seek(size, 1)  # a hole, which takes no room on disk
        stream.write(after)
    tracemalloc.start()
    document = load(path)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    huge, last = document.message.graph.initializer
    assert peak < 2**20
    assert (huge.name, document.whole(last).raw_data) == ("huge", PAYLOAD)


def test_payloads_come_from_the_file_that_was_read(tmp_path, monkeypatch):
    path = tmp_path / "model.onnx"
    path.write_bytes(model_around(field(5, field(9, PAYLOAD))))
    monkeypatch.chdir(tmp_path)
    document = load("model.onnx")
    (tensor,) = document.message.graph.initializer
    monkeypatch.chdir(tmp_path.parent)
    assert document.whole(tensor).raw_data == PAYLOAD
    path.write_bytes(b"other")
    with pytest.raises(ReadError, match="has changed"):
        document.whole(tensor)


def test_damaged_files_are_read_as_protobuf_reads_them():
    chance = random.Random(0)
    clean = weights_everywhere(bytes(4200)).SerializeToString()
    structure = [index for index, byte in enumerate(clean) if byte]
    for _ in range(1000):
        content = bytearray(clean)
        content[chance.choice(structure)] = chance.randrange(256)
        try:
            expected = list(tensors_in(onnx.ModelProto.FromString(bytes(content))))
        except DecodeError:
            expected = None
        try:
            document = load(content)
            found = [as_onnx(document.whole(tensor)) for tensor in tensors_in(document.message)]
        except ReadError:
            # Protobuf alone accepts a file whose first fields no longer make it a model.
            assert expected is None or content[:3] != clean[:3]
        else:
            assert found == expected
