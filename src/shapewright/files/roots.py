"""The messages that a model file may hold at its top, and where their weights sit."""

from typing import NamedTuple

from shapewright.schemas.wire import LENGTH, VARINT, tag


class Root(NamedTuple):
    kind: str
    """The message's full name."""
    graph_field: str
    """The field without which there is nothing to read."""
    graph_tag: int
    """That field's tag, by which a binary file is known before any schema is loaded."""
    alien_tags: frozenset[int]
    """Top-level tags that give away another message which also has `graph_tag`."""


ROOTS = (
    Root("onnx.ModelProto", "graph", tag(7, LENGTH), frozenset({tag(1, LENGTH), tag(2, VARINT)})),
)

PAYLOAD_FIELDS = {
    "onnx.TensorProto": (
        "raw_data",
        "float_data",
        "double_data",
        "int32_data",
        "int64_data",
        "uint64_data",
        "string_data",
    ),
}
