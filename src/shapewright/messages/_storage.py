"""The protobuf classes that parse and write for the immutable messages.

They come from a copy of the schemas with two changes, which leave the wire form as it is. A map is
a plain list of entries, so its order is kept. A proto2 string is bytes, as it need not be UTF-8.
"""

from __future__ import annotations

from functools import cache
from typing import Any

from google.protobuf import descriptor_pool, message_factory
from google.protobuf.descriptor_pb2 import (
    DescriptorProto,
    FieldDescriptorProto,
    FileDescriptorProto,
)

from shapewright.schemas import Proto

_POOL: Any = descriptor_pool.DescriptorPool()


@cache
def storage_class(descriptor: Any) -> type[Proto]:
    _add(descriptor.file)
    return message_factory.GetMessageClass(_POOL.FindMessageTypeByName(descriptor.full_name))


@cache
def is_proto3(file: Any) -> bool:
    return FileDescriptorProto.FromString(file.serialized_pb).syntax == "proto3"


@cache
def _add(file: Any) -> None:
    for dependency in file.dependencies:
        _add(dependency)
    copy = FileDescriptorProto.FromString(file.serialized_pb)
    for message in copy.message_type:
        _adapt(message, is_proto3(file))
    _POOL.AddSerializedFile(copy.SerializeToString())


def _adapt(message: DescriptorProto, proto3: bool) -> None:
    for nested in message.nested_type:
        _adapt(nested, proto3)
    for field in message.field:
        if field.type == FieldDescriptorProto.TYPE_STRING and not proto3:
            field.type = FieldDescriptorProto.TYPE_BYTES
        if message.options.map_entry and proto3:  # an entry's defaults are written too
            field.proto3_optional, field.oneof_index = True, len(message.oneof_decl)
            message.oneof_decl.add(name=f"_{field.name}")
    message.ClearField("options")
