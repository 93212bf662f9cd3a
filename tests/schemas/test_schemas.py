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


def test_compiled_schemas_are_not_stale(tmp_path):
    subprocess.run([sys.executable, ROOT / "tools" / "compile_schemas.py", tmp_path], check=True)

    def compiled(folder):
        return {path.name: path.read_bytes() for path in folder.glob("*.binpb")}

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
