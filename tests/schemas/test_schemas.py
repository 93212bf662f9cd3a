import subprocess
import sys
from pathlib import Path

import onnx
import pytest
from google.protobuf.descriptor_pb2 import FileDescriptorProto

from shapewright import schemas

ROOT = Path(__file__).parents[2]


def facts(descriptor):
    """All that decides a schema's wire, text and JSON forms, whatever the order of its source."""
    found = {}

    def collect(scope, messages, enums):
        for enum in enums:
            found[f"{scope}.{enum.name}"] = {value.name: value.number for value in enum.value}
        for message in messages:
            name = f"{scope}.{message.name}"
            found[name] = "message"
            for field in message.field:
                in_oneof = field.HasField("oneof_index")
                found[f"{name}.{field.name}"] = (
                    field.number,
                    field.type,
                    field.type_name,
                    field.label,
                    field.default_value,
                    field.options.packed,
                    message.oneof_decl[field.oneof_index].name if in_oneof else None,
                )
            collect(name, message.nested_type, message.enum_type)

    file = FileDescriptorProto.FromString(descriptor.file.serialized_pb)
    collect(file.package, file.message_type, file.enum_type)
    return found


def test_every_field_matches_the_onnx_package():
    ours = facts(schemas.message_class("onnx.ModelProto").DESCRIPTOR)
    assert ours == facts(onnx.ModelProto.DESCRIPTOR)
    assert "onnx.TensorShapeProto.Dimension.dim_param" in ours


def reachable(root):
    found, pending = {}, [root]
    while pending:
        message = pending.pop()
        for field in message.fields:
            inner, oneof = field.message_type, field.containing_oneof
            if field.full_name not in found:
                found[field.full_name] = (
                    (field.number, field.type, field.is_repeated, field.is_packed),
                    (field.has_presence, field.json_name, inner and inner.full_name),
                    oneof.name if oneof and not oneof.name.startswith("_") else None,
                    field.enum_type and {v.name: v.number for v in field.enum_type.values},
                )
                pending += [inner] if inner else []
    return found


def test_every_field_matches_tensorflow():
    from tensorflow.core.framework.variable_pb2 import VariableDef
    from tensorflow.core.protobuf.control_flow_pb2 import ControlFlowContextDef
    from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

    for theirs in (SavedModel, ControlFlowContextDef, VariableDef):
        ours = reachable(schemas.message_class(theirs.DESCRIPTOR.full_name).DESCRIPTOR)
        wanted = reachable(theirs.DESCRIPTOR)
        # An entry of a map has presence only by the syntax of its file, and it changes no byte.
        assert ours.keys() == wanted.keys()
        assert [n for n in ours if ours[n] != wanted[n] and "Entry." not in n] == []


@pytest.mark.parametrize("order", [1, -1], ids=["before", "after"])
def test_works_beside_tensorflow(order):
    imports = [
        "from shapewright.messages.tensorflow import NodeDef as Ours",
        "from tensorflow.core.framework.node_def_pb2 import NodeDef as Theirs",
    ]
    code = "\n".join([*imports[::order], "print(Ours(op='Add').to_proto(Theirs).op)"])
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "Add\n"


def test_compiled_schemas_are_not_stale(tmp_path):
    subprocess.run([sys.executable, ROOT / "tools" / "compile_schemas.py", tmp_path], check=True)

    def compiled(folder):
        files = [*folder.glob("*.binpb"), folder / "comments.json"]
        return {path.name: path.read_bytes() for path in files}

    assert compiled(Path(schemas.__file__).parent) == compiled(tmp_path), "run `make schemas`"


def test_a_nested_message_has_the_class_that_its_name_gives():
    dimension = schemas.message_class("onnx.TensorShapeProto")().dim.add()
    assert type(dimension) is schemas.message_class("onnx.TensorShapeProto.Dimension")


OURS = "from shapewright import schemas; Ours = schemas.message_class('onnx.ModelProto')"
THEIRS = "from onnx import ModelProto as Theirs"


@pytest.mark.parametrize("imports", [(OURS, THEIRS), (THEIRS, OURS)], ids=["before", "after"])
def test_works_beside_the_onnx_package(imports):
    use = "print(Ours is Theirs, Theirs.FromString(Ours(domain='d').SerializeToString()).domain)"
    output = subprocess.check_output([sys.executable, "-c", "\n".join([*imports, use])], text=True)
    assert output.split() == ["False", "d"]
