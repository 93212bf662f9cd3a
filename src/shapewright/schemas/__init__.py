"""The project's own protobuf schemas.

They live in a private descriptor pool: the default pool would clash with the onnx and TensorFlow
packages, which register the same names there. `make schemas` compiles each `<package>.proto` into
the `<package>.binpb` that is loaded here.
"""

from functools import cache
from pathlib import Path
from typing import Any, TypeAlias

from google.protobuf import descriptor_pool, message_factory

__all__ = ["Proto", "message_class"]

Proto: TypeAlias = Any
"""A raw protobuf message. Its class is made at run time, so its fields have no static types."""

_POOL = descriptor_pool.DescriptorPool()


@cache
def message_class(full_name: str) -> type[Proto]:
    """The class of a message such as "onnx.ModelProto"."""
    _load_package(full_name.partition(".")[0])
    return message_factory.GetMessageClass(_POOL.FindMessageTypeByName(full_name))


@cache
def _load_package(package: str) -> None:
    _POOL.AddSerializedFile(Path(__file__).with_name(f"{package}.binpb").read_bytes())
