"""Reads a constant's elements, and makes a regular constant anew at other sizes."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from math import prod

import numpy as np

from shapewright.algebra import Size
from shapewright.analysis.tensors import owner
from shapewright.edits.patterns import MOST_ELEMENTS, Array, Pattern, ramps_of
from shapewright.engine.frame import Frame
from shapewright.files import Document
from shapewright.graph.constants import STRUCT_CODES
from shapewright.onnx.dtypes import DTYPES
from shapewright.onnx.editing.writer import OnnxWriter
from shapewright.onnx.tensors import stored_elements
from shapewright.schemas import Proto


class Constants:
    def __init__(self, document: Document) -> None:
        self._document = document
        self._by_frame: dict[int, dict[str, Proto]] = {}
        self._quantized: dict[int, dict[str, Sequence[str]]] = {}

    def array(self, frame: Frame, name: str) -> Array | None:
        frame = owner(frame, name)
        if (x := frame[name]) and x.is_constant:
            return np.array(x.values, x.dtype).reshape(x.fixed_shape)
        proto = self._stored(frame).get(name)
        if proto is None or prod(proto.dims) > MOST_ELEMENTS:
            return None
        dtype, count = DTYPES.get(proto.data_type), prod(proto.dims)
        if dtype not in (*STRUCT_CODES, "float16"):
            return None
        kind = np.dtype(dtype).newbyteorder("<")
        stored = stored_elements(self._document, proto, dtype, count * kind.itemsize)
        if isinstance(stored, bytes):
            flat = np.frombuffer(stored, kind) if len(stored) == count * kind.itemsize else None
        else:
            flat = np.array(stored, "uint16" if dtype == "float16" else dtype).view(dtype)
        return flat.reshape(proto.dims) if flat is not None and flat.size == count else None

    def dequantized(self, frame: Frame, name: str) -> Array | None:
        """The elements of a constant that has one scale and one zero point."""
        frame = owner(frame, name)
        if id(frame) not in self._quantized:
            nodes = (node for node in frame.graph.nodes if node.op.endswith("DequantizeLinear"))
            self._quantized[id(frame)] = {node.outputs[0]: node.inputs for node in nodes}
        names = [part for part in self._quantized[id(frame)].get(name, ()) if part]
        parts = [array for part in names if (array := self.array(frame, part)) is not None]
        if not names or len(parts) < len(names) or any(part.size != 1 for part in parts[1:]):
            return None
        stored, scale, *zero = parts
        return np.asarray((stored.astype(float) - sum(zero)) * scale)

    def _stored(self, frame: Frame) -> dict[str, Proto]:
        if id(frame) not in self._by_frame:
            found = {tensor.name: tensor for tensor in frame.graph.source.initializer}
            for node in frame.graph.nodes:
                if node.op == "Constant" and node.source.attribute[0].HasField("t"):
                    found[node.outputs[0]] = node.source.attribute[0].t
                elif node.op == "Identity" and node.inputs[0] in found:
                    found[node.outputs[0]] = found[node.inputs[0]]
            self._by_frame[id(frame)] = found
        return self._by_frame[id(frame)]


def regenerate(writer: OnnxWriter, pattern: Pattern, sizes: Mapping[int, Size]) -> str:
    array = pattern.array
    dims = [sizes.get(axis, size) for axis, size in enumerate(array.shape)]
    if pattern.triangle:
        rows, columns = dims[-2:]
        edge = writer.size(columns - rows + pattern.triangle.offset)
        reach = writer.op("Add", writer.counting(rows, 1), edge)
        is_above = writer.cast(writer.op("Less", reach, writer.counting(columns)), "int64", "bool")
        made = writer.op("Gather", writer.constant(pattern.triangle.values), is_above)
    else:
        base, steps = ramps_of(array, sizes)
        # Not every runtime adds and multiplies in every type.
        wide = (
            array.dtype
            if not steps
            else np.dtype("float32" if array.dtype.kind == "f" else "int64")
        )
        made = writer.constant(base.astype(wide))
        for axis, step in steps.items():
            counts = writer.cast(writer.counting(sizes[axis], array.ndim - axis - 1), wide.name)
            made = writer.op(
                "Add", made, writer.op("Mul", counts, writer.constant(step.astype(wide)))
            )
        made = writer.cast(made, array.dtype.name, wide.name)
        left = sizes.keys() - steps.keys()
        repeats = [sizes[axis] if axis in left else 1 for axis in range(array.ndim)]
        if not left or writer.opset < 8:
            return writer.tile(made, repeats) if left else made
    return writer.op("Expand", made, writer.vector(dims))
