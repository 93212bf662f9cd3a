"""Reads constants and declarations."""

from __future__ import annotations

import struct
from collections.abc import Sequence
from math import prod

from shapewright.errors import ReadError
from shapewright.files import Document
from shapewright.graph.nodes import Declared
from shapewright.graph.tensor import MAX_CONTENTS, MAX_RANK, Tensor
from shapewright.onnx.dtypes import DTYPES
from shapewright.schemas import Proto

_MAX_FLOATS = 16  # scales and limits are short; more would only read biases
_MAX_SPANNED = 4096  # indices whose least and greatest are looked for
_EXTERNAL = 1
_NAMELESS = ("", "?", "None")  # dims named so are not related to each other

# The code for `struct`, and the field that holds the elements if `raw_data` does not.
_LAYOUTS = {
    "float32": ("f", "float_data"),
    "float64": ("d", "double_data"),
    "int64": ("q", "int64_data"),
    "int32": ("i", "int32_data"),
    "int16": ("h", "int32_data"),
    "int8": ("b", "int32_data"),
    "uint64": ("Q", "uint64_data"),
    "uint32": ("I", "uint64_data"),
    "uint16": ("H", "int32_data"),
    "uint8": ("B", "int32_data"),
    "bool": ("?", "int32_data"),
}


def read_constant(document: Document, proto: Proto) -> Tensor:
    dtype, dims = DTYPES.get(proto.data_type), _checked_dims(document, proto)
    count = prod(dims)
    if dtype not in _LAYOUTS:
        return Tensor(dtype, dims)
    is_index = dtype in ("int32", "int64")
    if count > (_MAX_SPANNED if is_index else _MAX_FLOATS if dtype[0] == "f" else MAX_CONTENTS):
        return Tensor(dtype, dims)
    values = _elements(document, proto, dtype, count)
    if len(values) != count:
        return Tensor(dtype, dims)
    if count > MAX_CONTENTS:
        return Tensor(dtype, dims, None, (min(values), max(values)))
    return Tensor(
        dtype, dims, tuple(int(v != 0) for v in values) if dtype == "bool" else tuple(values)
    )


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
    code, field = _LAYOUTS[dtype]
    layout = f"<{count}{code}"
    length = struct.calcsize(layout)
    if proto.data_location == _EXTERNAL:
        entries = {entry.key: entry.value for entry in proto.external_data}
        offset = entries.get("offset", "0")
        if not (isinstance(offset, str) and offset.isdecimal() and len(offset) < 19):
            return ()
        raw = document.external_bytes(str(entries.get("location", "")), int(offset), length) or b""
    else:
        proto = document.whole(proto) if count > MAX_CONTENTS else proto
        raw = proto.raw_data
        if not raw:
            return list(getattr(proto, field))
    return struct.unpack(layout, raw) if len(raw) == length else ()


def read_declared(proto: Proto) -> Declared:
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
    dims = tuple(map(_declared_dim, tensor.shape.dim)) if has_rank else None
    return Declared(DTYPES.get(tensor.elem_type), dims)


def _declared_dim(dim: Proto) -> int | str | None:
    if dim.HasField("dim_value"):
        return dim.dim_value if dim.dim_value >= 0 else None
    name = dim.dim_param
    return name if isinstance(name, str) and name not in _NAMELESS else None
