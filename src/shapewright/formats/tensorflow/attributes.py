"""Reads attributes, constants and declared shapes."""

from __future__ import annotations

import struct
from collections.abc import Sequence
from math import prod
from typing import Any

from shapewright.formats.protobuf.document import Document
from shapewright.formats.tensorflow.dtypes import DTYPES
from shapewright.graph.constants import STRUCT_CODES, constant, is_worth_reading
from shapewright.graph.tensor import MAX_RANK, Pattern, Tensor, filled
from shapewright.schemas import Proto

TYPED_FIELDS = {
    "float32": "float_val",
    "float64": "double_val",
    "int64": "int64_val",
    "uint32": "uint32_val",
    "uint64": "uint64_val",
    "bool": "bool_val",
}
_LISTS = ("i", "type", "shape", "s", "f", "b", "func")


def read_pattern(shape: Proto) -> Pattern:
    if shape.unknown_rank or len(shape.dim) > MAX_RANK:
        return None
    return tuple([dim.size if dim.size >= 0 else None for dim in shape.dim])


def plain_attribute(value: Proto) -> Any:
    """Numbers and text as they are, a dtype by its name, a Pattern, or a function's name.

    A list is a tuple of these. A tensor, or nothing, is None.
    """
    kind = value.WhichOneof("value")
    if kind != "list":
        return kind and _item(kind, getattr(value, kind))
    kind = next((name for name in _LISTS if getattr(value.list, name)), "i")
    return tuple([_item(kind, item) for item in getattr(value.list, kind)])


def _item(kind: str, value: Any) -> Any:
    match kind:
        case "s":
            return value.decode(errors="replace")
        case "type":
            return DTYPES.get(value)
        case "shape":
            return read_pattern(value)
        case "func":
            return value.name
        case "tensor" | "placeholder":
            return None
    return value


def read_constant(document: Document, proto: Proto) -> Tensor:
    dtype, pattern = DTYPES.get(proto.dtype), read_pattern(proto.tensor_shape)
    if pattern is None or None in pattern:
        return Tensor(dtype)
    dims: tuple[int, ...] = pattern  # type: ignore[assignment]
    count = prod(dims)
    if dtype not in STRUCT_CODES:
        return Tensor(dtype, dims)
    typed: Sequence[float] = getattr(proto, TYPED_FIELDS.get(dtype, "int_val"))
    if len(typed) == 1:
        return filled(dtype, dims, int(typed[0]) if dtype == "bool" else typed[0])
    if not is_worth_reading(dtype, count):
        return Tensor(dtype, dims)
    proto = document.whole(proto)
    if raw := proto.tensor_content:
        layout = f"<{count}{STRUCT_CODES[dtype]}"
        return constant(
            dtype, dims, struct.unpack(layout, raw) if len(raw) == struct.calcsize(layout) else ()
        )
    given = list(getattr(proto, TYPED_FIELDS.get(dtype, "int_val"))) or [
        0.0 if dtype[0] == "f" else 0
    ]
    return constant(dtype, dims, (given + given[-1:] * (count - len(given)))[:count])
