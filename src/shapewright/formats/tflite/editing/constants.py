"""Reads the elements of a stored tensor."""

from __future__ import annotations

from math import prod

import numpy as np

from shapewright.edits.editor import MOST_ELEMENTS
from shapewright.edits.functions import Array
from shapewright.formats.tflite.document import LiteFile, length_of
from shapewright.formats.tflite.schema import Span, Table
from shapewright.formats.tflite.tensors import DTYPES, is_quantized, quantization_of

_FLOATS = ("float16", "float32", "float64")
_BIASES = ("int32", "int64")


def _read_array(file: LiteFile, tensor: Table) -> Array | None:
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


def read_sample(file: LiteFile, tensor: Table, run: range) -> Array | None:
    """A run of the elements of a float tensor, without the others."""
    name, payload = DTYPES.get(tensor.type, ""), file.buffer(tensor.buffer)
    if tensor.sparsity or name not in _FLOATS or not isinstance(payload, Span):
        return None
    dtype = np.dtype(name).newbyteorder("<")
    if run.stop * dtype.itemsize > payload.length:
        return None
    part = Span(payload.offset + run.start * dtype.itemsize, len(run) * dtype.itemsize)
    return np.frombuffer(file.content(part), dtype)


def read_reals(file: LiteFile, tensor: Table) -> Array | None:
    """None for a quantised bias, whose rounding differs with each calibration of a model."""
    codes, found = _read_array(file, tensor), quantization_of(file, tensor)
    if codes is None or not is_quantized(tensor):
        return codes
    if found is None or DTYPES.get(tensor.type) in _BIASES:
        return None
    dims = [-1 if axis == found.axis else 1 for axis in range(codes.ndim)]
    try:
        scales, zeros = (np.reshape(each, dims) for each in found[:2])
        return np.asarray((codes.astype("float64") - zeros) * scales, "float32")
    except ValueError:  # they do not fit the axis
        return None
