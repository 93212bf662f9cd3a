import copy
import io
import pickle
import random
import subprocess
import sys
import tracemalloc
from functools import cache
from importlib import import_module

import pytest
from hypothesis import given
from hypothesis import strategies as st

from shapewright.messages import Builder, DecodeError, onnx, tensorflow

Dim, Shape = tensorflow.TensorShapeProto.Dim, onnx.TensorShapeProto
THEIRS = {
    onnx.TensorShapeProto: "onnx",
    onnx.ModelProto: "onnx",
    tensorflow.TensorShapeProto: "tensorflow.core.framework.tensor_shape_pb2",
    tensorflow.ControlFlowContextDef: "tensorflow.core.protobuf.control_flow_pb2",
    tensorflow.GraphDef: "tensorflow.core.framework.graph_pb2",
    tensorflow.MetaGraphDef: "tensorflow.core.protobuf.meta_graph_pb2",
}
SAMPLES = {
    "STRING": ["", "a", "größe"],
    "BYTES": [b"", b"\xff"],
    "BOOL": [False, True],
    "FLOAT": [0.0, 0.1, -2.5],
    "DOUBLE": [0.0, 0.1],
    "ENUM": [0, 1],
}


@cache
def their_class(kind):
    return getattr(import_module(THEIRS[kind]), kind.__name__)


def edit(pick, builder, mirror, depth):
    """One random change to a builder, and the same to the framework's mutable message."""
    fields = [f for f in builder.get_descriptor().get_fields() if "any" not in f.get_name()]
    if not fields:
        return
    field = pick(fields)
    name, target = field.get_name(), getattr(mirror, field.get_name())

    def call(pattern, *arguments):
        return getattr(builder, pattern.format(name))(*arguments)

    def sample(field):
        return pick(SAMPLES.get(field.get_type(), [0, 1, 300]))

    if pick(range(8)) == 0:
        call("clear_{}")
        if not field.has_presence() or mirror.HasField(name):  # else upb clears the whole oneof
            mirror.ClearField(name)
    elif field.is_map_field():
        key, value = field.get_message_type().get_fields()
        key = sample(key)
        if value.get_type() == "MESSAGE":
            target[key].Clear()
            call("put_{}", key, inner_class(value).from_proto(target[key]))
        else:
            target[key] = sample(value)
            call("put_{}", key, target[key])
    elif field.get_type() != "MESSAGE":
        value = sample(field)
        if field.is_repeated():
            call("add_{}", value)
            target.append(value)
        else:
            builder.set_field(field, value)
            setattr(mirror, name, value)
    elif depth and not field.is_repeated():
        target.SetInParent()
        edit(pick, call("get_{}_builder"), target, depth - 1)
    elif depth and target and pick(range(4)):
        at = pick(range(len(target)))
        if pick(range(4)):
            edit(pick, call("get_{}_builder", at), target[at], depth - 1)
        else:
            call("remove_{}", at)
            del target[at]
    elif depth:
        edit(pick, call("add_{}_builder"), target.add(), depth - 1)


def inner_class(field):
    found = tensorflow
    for part in field.get_message_type().get_full_name().split(".")[1:]:
        found = getattr(found, part)
    return found


@pytest.mark.parametrize("kind", THEIRS, ids=lambda kind: kind.get_descriptor().get_full_name())
@pytest.mark.parametrize("seed", range(8))
def test_random_programs_agree_with_the_frameworks(kind, seed):
    builder, mirror, pick = kind.new_builder(), their_class(kind)(), random.Random(seed).choice
    snapshots = []
    for _ in range(60):
        edit(pick, builder, mirror, depth=5)
        built = builder.build()
        assert built.to_proto(type(mirror)) == mirror
        snapshots.append((built, built.to_byte_array()))
    for built, data in snapshots:
        assert built.to_byte_array() == data
        assert hash(kind.parse_from(data)) == hash(built)
    others = [kind.from_proto(mirror), kind.from_json(built.to_json()), kind.from_text(str(built))]
    others += [kind.from_text(built.to_text()), pickle.loads(pickle.dumps(built))]
    others += [kind.new_builder().merge_from(source).build() for source in (built, data)]
    assert set(others) == {built}


GOOD = tensorflow.ControlFlowContextDef.from_text(
    'cond_ctxt { branch: 1 values_def { values: "a" external_values { key: "k" value: "v" } } }'
).to_byte_array()


@given(st.integers(0, len(GOOD)), st.binary(max_size=6), st.integers(0, 3))
def test_damaged_bytes_raise_only_decode_error(at, junk, dropped):
    kind, data = tensorflow.ControlFlowContextDef, GOOD[:at] + junk + GOOD[at + dropped :]
    try:
        parsed = kind.parse_from(data)
    except DecodeError:
        with pytest.raises(DecodeError):
            kind.new_builder().merge_from(data)
    else:
        again = kind.parse_from(parsed.to_byte_array())
        assert (again, hash(again), str(again)) == (parsed, hash(parsed), str(parsed))


def test_a_false_length_allocates_nothing(tmp_path):
    (tmp_path / "short").write_bytes(b"\xff\xff\xff\xff\x07abc")
    tracemalloc.start()
    with (tmp_path / "short").open("rb") as stream, pytest.raises(DecodeError, match="ends"):
        Dim.parse_delimited_from(stream)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1 << 20
    assert Dim.parse_delimited_from(io.BytesIO()) is None


def test_a_live_builder_follows_its_element_until_that_is_replaced():
    builder = Shape.new_builder()
    live = builder.add_dim_builder()
    builder.add_dim(0, Shape.Dimension(dim_value=1))
    live.set_dim_value(2)
    builder.merge_from(b"\n\x02\x08\x03")
    assert [dim.dim_value for dim in builder.dim] == [1, 2, 3]
    builder.set_dim(1, live)
    live.set_dim_value(9)
    assert builder.get_dim(1).dim_value == 2


def test_maps_and_unknown_fields_keep_javas_order():
    values = tensorflow.ValuesDef(external_values={"z": "", "a": "1"})
    assert values.to_byte_array().hex() == "12050a017a120012060a0161120131"
    assert values == tensorflow.ValuesDef(external_values={"a": "1", "z": ""})
    dim = Dim.new_builder().set_unknown_fields(bytes.fromhex("48012a02080135010000ff")).build()
    assert str(dim) == "5: {\n  1: 1\n}\n6: 0xff000001\n9: 1\n"


def test_floats_print_and_compare_as_in_java():
    attribute = onnx.AttributeProto(floats=[1, 0.1, 1e10, float("nan")], type=6)
    assert str(attribute).split()[1::2] == ["1.0", "0.1", "1.0E10", "NaN", "FLOATS"]
    assert attribute == onnx.AttributeProto.parse_from(attribute.to_byte_array())


def test_pythons_manners():
    dim = Dim(size=3, name="rgb")
    match dim:
        case Dim(3, name=name):
            assert name == "rgb"
        case _:
            pytest.fail("no match")
    assert copy.deepcopy(dim) is dim
    assert isinstance(duplicate := copy.copy(dim.to_builder()), Builder)
    assert duplicate.build() == dim
    with pytest.raises(AttributeError, match="immutable"):
        dim.size = 4


@pytest.mark.parametrize(
    ("action", "error"),
    [
        (lambda: Dim(size=True), TypeError),
        (lambda: Dim(size=1 << 63), ValueError),
        (lambda: Dim(colour=1), TypeError),
        (lambda: Dim.new_builder().set_name(None), TypeError),
        (lambda: Dim.new_builder().set_name_bytes(b"\xff"), ValueError),
        (lambda: Dim.new_builder().merge_from(Shape()), TypeError),
        (lambda: Shape(dim=[Shape.Dimension()]).get_dim(-1), IndexError),
        (lambda: Dim.from_json("{"), DecodeError),
        (lambda: tensorflow.ValuesDef().get_external_values_or_throw("k"), KeyError),
    ],
)
def test_misuse_is_refused(action, error):
    with pytest.raises(error):
        action()


def test_inference_does_not_load_the_layer():
    code = "import sys, shapewright.cli.shapes, shapewright.formats.onnx.reader as r;"
    code += "import shapewright as s;"
    code += "s.infer; sys.exit('shapewright.messages' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
