"""Reads the elements of stored constants."""

from __future__ import annotations

from math import prod

import numpy as np

from shapewright.edits.editor import MOST_ELEMENTS
from shapewright.edits.functions import FLOAT_BYTES, Array, floats_in
from shapewright.formats.onnx.dtypes import DTYPES
from shapewright.formats.onnx.tensors import stored_bytes, stored_elements
from shapewright.formats.protobuf.document import Document
from shapewright.graph.constants import STRUCT_CODES
from shapewright.schemas import Proto


def stored_tensors(graph: Proto) -> dict[str, Proto]:
    """The initializers, and the tensors of Constant nodes."""
    found = {tensor.name: tensor for tensor in graph.initializer}
    for node in graph.node:
        if node.op_type == "Constant" and node.attribute and node.attribute[0].HasField("t"):
            found[node.output[0]] = node.attribute[0].t
    return found


def read_array(document: Document, proto: Proto) -> Array | None:
    """bfloat16 comes as float32."""
    dtype, count = DTYPES.get(proto.data_type), prod(proto.dims)
    if count > MOST_ELEMENTS or dtype not in (*STRUCT_CODES, "float16", "bfloat16"):
        return None
    bits = np.dtype("uint16" if dtype.endswith("float16") else dtype)
    stored = stored_elements(document, proto, dtype, count * bits.itemsize)
    if isinstance(stored, bytes) and len(stored) == count * bits.itemsize:
        flat = np.frombuffer(stored, bits.newbyteorder("<"))
    elif isinstance(stored, list) and len(stored) == count:
        flat = np.array(stored, bits)
    else:
        return None
    if dtype == "bfloat16":
        flat, dtype = flat.astype("uint32") << 16, "float32"
    return flat.view(dtype).reshape(proto.dims)


def read_sample(document: Document, proto: Proto, run: range) -> Array | None:
    if not (width := FLOAT_BYTES.get(dtype := DTYPES.get(proto.data_type, ""))):
        return None
    size = prod(proto.dims) * width
    raw = stored_bytes(document, proto, size, run.start * width, len(run) * width)
    return floats_in(raw, dtype, len(run))
