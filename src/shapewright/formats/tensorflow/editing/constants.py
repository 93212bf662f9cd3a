"""Reads the elements of stored constants."""

from __future__ import annotations

from math import prod

import numpy as np

from shapewright.edits.editor import MOST_ELEMENTS
from shapewright.edits.functions import FLOAT_BYTES, Array, floats_in
from shapewright.formats.protobuf.document import Document
from shapewright.formats.tensorflow.attributes import TYPED_FIELDS
from shapewright.formats.tensorflow.dtypes import DTYPES
from shapewright.graph.constants import STRUCT_CODES
from shapewright.schemas import Proto


def read_array(document: Document, proto: Proto) -> Array | None:
    """bfloat16 comes as float32."""
    dtype, dims = DTYPES.get(proto.dtype, ""), [dim.size for dim in proto.tensor_shape.dim]
    count, is_half = prod(dims), dtype.endswith("float16")
    if count > MOST_ELEMENTS or min(dims, default=0) < 0 or not (is_half or dtype in STRUCT_CODES):
        return None
    proto, bits = document.whole(proto), np.dtype("uint16" if is_half else dtype)
    if raw := proto.tensor_content:
        if len(raw) != count * bits.itemsize:
            return None
        flat = np.frombuffer(raw, bits.newbyteorder("<"))
    else:  # the last element that is listed stands for all after it
        listed = getattr(proto, "half_val" if is_half else TYPED_FIELDS.get(dtype, "int_val"))
        given = np.array(listed[:count] or [0]).astype(bits)
        flat = np.pad(given, (0, max(count - len(given), 0)), "edge")[:count]
    if dtype == "bfloat16":
        flat, dtype = flat.astype("uint32") << 16, "float32"
    return np.reshape(flat.view(dtype), dims)


def read_sample(document: Document, proto: Proto, run: range) -> Array | None:
    if not (width := FLOAT_BYTES.get(dtype := DTYPES.get(proto.dtype, ""))):
        return None
    size = prod(dim.size for dim in proto.tensor_shape.dim) * width
    raw = document.payload_bytes(proto, size, run.start * width, len(run) * width)
    return floats_in(raw, dtype, len(run))
