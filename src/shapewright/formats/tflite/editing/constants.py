"""Reads the elements of a stored tensor."""

from __future__ import annotations

from math import prod

import numpy as np

from shapewright.edits.editor import MOST_ELEMENTS
from shapewright.edits.functions import Array
from shapewright.formats.tflite.document import LiteFile, length_of
from shapewright.formats.tflite.schema import Table
from shapewright.formats.tflite.tensors import DTYPES, is_quantized, quantization_of


def read_array(file: LiteFile, tensor: Table) -> Array | None:
    """Of a quantised tensor, the codes."""
    name, count, payload = (
        DTYPES.get(tensor.type, ""),
        prod(tensor.shape),
        file.buffer(tensor.buffer),
    )
    if tensor.sparsity or tensor.is_variable or not (name == "bool" or hasattr(np, name)):
        return None
    dtype = np.dtype(name).newbyteorder("<")
    if not 0 <= count <= MOST_ELEMENTS or length_of(payload) != count * dtype.itemsize:
        return None
    return np.frombuffer(file.content(payload), dtype).reshape(tensor.shape)


def read_dequantized(file: LiteFile, tensor: Table) -> Array | None:
    codes, found = read_array(file, tensor), quantization_of(file, tensor)
    if codes is None or found is None:
        return None if codes is None or is_quantized(tensor) else codes.astype("float32")
    dims = [-1 if axis == found.axis else 1 for axis in range(codes.ndim)]
    try:
        scales, zeros = (np.reshape(each, dims) for each in found[:2])
        return np.asarray((codes.astype("float64") - zeros) * scales, "float32")
    except ValueError:  # they do not fit the axis
        return None
