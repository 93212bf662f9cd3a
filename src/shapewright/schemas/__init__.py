"""The project's own protobuf schemas.

They live in a private descriptor pool: the default pool would clash with the onnx and TensorFlow
packages, which register the same names there. `make schemas` compiles each `<package>.proto` into
the `<package>.binpb` that is loaded here.
"""

from functools import cache
from importlib import import_module
from typing import Any, TypeAlias

from google.protobuf import descriptor_pool, message_factory

from shapewright.packaged import packaged

__all__ = ["POOL", "Proto", "documentation", "file_descriptor", "message_class"]

Proto: TypeAlias = Any
"""A raw protobuf message. Its class is made at run time, so its fields have no static types."""

POOL: Any = descriptor_pool.DescriptorPool()

_IMPORTS = {"tensorflow": ("any", "wrappers")}  # of protobuf's well-known types


@cache
def message_class(full_name: str) -> type[Proto]:
    """The class of a message such as "onnx.ModelProto"."""
    package = full_name.partition(".")[0]
    file_descriptor(package if package != "google" else "tensorflow")
    return message_factory.GetMessageClass(POOL.FindMessageTypeByName(full_name))


@cache
def file_descriptor(package: str) -> Any:
    for name in _IMPORTS.get(package, ()):
        POOL.AddSerializedFile(
            import_module(f"google.protobuf.{name}_pb2").DESCRIPTOR.serialized_pb
        )
    return POOL.AddSerializedFile(packaged(__file__, f"{package}.binpb"))


def documentation(full_name: str) -> str:
    """The comment on a message or a field in its .proto file."""
    return _comments().get(full_name, "")


@cache
def _comments() -> dict[str, str]:
    import json

    comments: dict[str, str] = json.loads(packaged(__file__, "comments.json"))
    return comments
