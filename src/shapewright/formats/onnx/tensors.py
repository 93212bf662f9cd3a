"""Reads constants and declarations."""

from __future__ import annotations

import struct
from collections.abc import Sequence
from math import prod

from shapewright.errors import ReadError
from shapewright.formats.onnx.dtypes import DTYPES
from shapewright.formats.protobuf.document import Document
from shapewright.graph.constants import STRUCT_CODES, constant, is_worth_reading
from shapewright.graph.nodes import Declared
from shapewright.graph.tensor import MAX_CONTENTS, MAX_RANK, Tensor
from shapewright.schemas import Proto

_EXTERNAL = 1
_NAMELESS = ("", "?", "None")  # dims named so are not related to each other

# The field that holds the elements if `raw_data` does not; for all others it is `int32_data`.
_TYPED_FIELDS = {
    "float32": "float_data",
    "float64": "double_data",
    "int64": "int64_data",
    "uint64": "uint64_data",
    "uint32": "uint64_data",
}


def read_constant(document: Document, proto: Proto) -> Tensor:
    dtype, dims = DTYPES.get(proto.data_type), _checked_dims(document, proto)
    count = prod(dims)
    if dtype not in STRUCT_CODES or not is_worth_reading(dtype, count):
        return Tensor(dtype, dims)
    return constant(dtype, dims, _elements(document, proto, dtype, count))


def read_sparse(document: Document, proto: Proto) -> Tensor:
    return Tensor(DTYPES.get(proto.values.data_type), _checked_dims(document, proto))


def _checked_dims(document: Document, proto: Proto) -> tuple[int, ...]:
    dims = tuple(proto.dims)
    if dims and (min(dims) < 0 or len(dims) > MAX_RANK):
        raise ReadError(
            f"{document.name} has a constant with an impossible shape. Export it again."
        )
    return dims


def _elements(document: Document, proto: Proto, dtype: str, count: int) -> Sequence[float]:
    layout = f"<{count}{STRUCT_CODES[dtype]}"
    stored = stored_elements(document, proto, dtype, struct.calcsize(layout))
    if not isinstance(stored, bytes):
        return stored
    return struct.unpack(layout, stored) if len(stored) == struct.calcsize(layout) else ()


def stored_elements(
    document: Document, proto: Proto, dtype: str, length: int
) -> bytes | list[float]:
    """As the file holds them: `length` raw bytes if all is well, or a list."""
    if proto.data_location == _EXTERNAL:
        return _external_bytes(document, proto, 0, length) or b""
    proto = document.whole(proto) if prod(proto.dims) > MAX_CONTENTS else proto
    return proto.raw_data or list(getattr(proto, _TYPED_FIELDS.get(dtype, "int32_data")))


def stored_bytes(
    document: Document, proto: Proto, size: int, offset: int, length: int
) -> bytes | None:
    """A few of a tensor's `size` bytes, if they can be read without the others."""
    if proto.data_location == _EXTERNAL:
        return _external_bytes(document, proto, offset, length)
    return document.payload_bytes(proto, size, offset, length)


def _external_bytes(document: Document, proto: Proto, offset: int, length: int) -> bytes | None:
    entries = {entry.key: entry.value for entry in proto.external_data}
    start = entries.get("offset", "0")
    if not (isinstance(start, str) and start.isdecimal() and len(start) < 19):
        return None
    return document.external_bytes(str(entries.get("location", "")), int(start) + offset, length)


def read_declared(proto: Proto, nameless: Sequence[str] = _NAMELESS) -> Declared:
    """What a TypeProto says."""
    kind = proto.WhichOneof("value")
    if kind in ("sequence_type", "optional_type"):
        inner = read_declared(getattr(proto, kind).elem_type)
        own = kind.removesuffix("_type")
        if inner.kind == "tensor":
            return inner._replace(kind=own)
        if (own, inner.kind) == ("optional", "sequence"):
            return inner._replace(kind="optional sequence")
        return Declared(None, None, own)
    if kind not in ("tensor_type", "sparse_tensor_type"):
        return Declared(None, None, "map" if kind == "map_type" else "tensor")
    tensor = getattr(proto, kind)
    has_rank = tensor.HasField("shape") and len(tensor.shape.dim) <= MAX_RANK
    dims = tuple([_declared_dim(dim, nameless) for dim in tensor.shape.dim]) if has_rank else None
    return Declared(DTYPES.get(tensor.elem_type), dims)


def _declared_dim(dim: Proto, nameless: Sequence[str]) -> int | str | None:
    if dim.HasField("dim_value"):
        return dim.dim_value if dim.dim_value >= 0 else None
    name = dim.dim_param
    return name if isinstance(name, str) and name not in nameless else None
