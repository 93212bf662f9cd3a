"""Adds nodes and constants to an ONNX graph, in the forms that its opset has."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from shapewright.algebra import Facts, Size
from shapewright.edits.patterns import Array
from shapewright.edits.writer import Arithmetic, Writer
from shapewright.errors import ModelError
from shapewright.graph.nodes import Node
from shapewright.onnx.dtypes import CODES
from shapewright.onnx.editing.graphs import Names, every_graph, remove
from shapewright.onnx.reader import opsets_of
from shapewright.schemas import Proto

_INT, _TENSOR, _STRING, _INTS = 2, 4, 3, 7  # types of attributes
_OPERATORS = {"+": "Add", "*": "Mul", "//": "Div", "min": "Min", "max": "Max"}
_SINCE = {"Expand": 8, "ConstantOfShape": 9, "NonZero": 9}


class OnnxWriter(Writer):
    """New nodes go at the end of the graph, which `tidy` sorts."""

    def __init__(
        self, model: Proto, graph: Proto, facts: Facts, outer: Writer | None = None
    ) -> None:
        super().__init__(facts, outer)
        self.model, self.graph, self.opset = model, graph, opsets_of(model).get("", 0)
        self.names: Names = (
            outer.names if isinstance(outer, OnnxWriter) else Names(every_graph(model.graph))
        )
        self._made: dict[Hashable, str] = {}

    def require_opset(self, opset: int, what: str) -> None:
        if self.opset < opset:
            raise ModelError(
                f"{what} needs opset {opset}, and the model has {self.opset}. Convert it first"
            )

    def op(self, op_type: str, *inputs: str, unique: bool = False, **attributes: Any) -> str:
        """Unless it is to be `unique`, an equal node that was added before serves again."""
        self.require_opset(_SINCE.get(op_type, 7), op_type)
        key = (op_type, inputs, repr(attributes))
        if unique or key not in self._made:
            self._made[key] = output = self.names.fresh(f"shapewright/{op_type}")
            node = self.graph.node.add(name=output, op_type=op_type, input=inputs, output=[output])
            for name, value in attributes.items():
                set_attribute(node, name, value)
        return self._made[key]

    def constant(self, array: Array, name: str = "") -> str:
        key = (array.dtype, array.shape, array.tobytes(), name)
        if key not in self._made:
            self._made[key] = name = name or self.names.fresh("shapewright/constant")
            # Before IR version 4, every weight is also an input, which a nested graph cannot add.
            is_old = self.model.ir_version < 4
            graph = self.model.graph if is_old else self.graph
            write_tensor(graph.initializer.add(name=name), array)
            if is_old:
                declared = graph.input.add(name=name).type.tensor_type
                declared.elem_type = CODES[array.dtype.name]
                declared.shape.SetInParent()
                for size in array.shape:
                    declared.shape.dim.add(dim_value=size)
        return self._made[key]

    def cast(self, x: str, dtype: str | None, source: str | None = "int64") -> str:
        return x if dtype == source else self.op("Cast", x, to=CODES[dtype or "int64"])

    def numbers(self, values: Sequence[int]) -> str:
        return self.constant(np.array(values, np.int64))

    def measure(self, x: str, axis: int) -> str:
        return self.op("Gather", self.op("Shape", x), self.numbers([axis]))

    def calculate(self, operation: Arithmetic, a: str, b: str) -> str:
        if operation in ("min", "max") and self.opset < 12:  # which take only floats
            wide = (self.cast(x, "float32") for x in (a, b))
            return self.cast(self.op(_OPERATORS[operation], *wide), "int64", "float32")
        return self.op(_OPERATORS[operation], a, b)

    def joined(self, vectors: Sequence[str]) -> str:
        return self.op("Concat", *vectors, axis=0)

    def reshape(self, x: str, dims: Sequence[Size]) -> str:
        return self.op("Reshape", x, self.target(dims))

    def transpose(self, x: str, order: Sequence[int]) -> str:
        return self.op("Transpose", x, perm=list(order))

    def tile(self, x: str, repeats: Sequence[Size]) -> str:
        return self.op("Tile", x, self.vector(repeats))

    def counting(self, size: Size, trailing: int = 0) -> str:
        """0, 1, ... below `size`, with `trailing` more axes of size 1."""
        if self.opset >= 11:
            zero, one = (self.constant(np.array(n, np.int64)) for n in (0, 1))
            counts = self.op("Range", zero, self.reshape(self.size(size), ()), one)
        else:
            ones = self.op("ConstantOfShape", self.size(size), value=np.ones(1, np.float32))
            counts = self.op("NonZero", ones)
        return self.op("Reshape", counts, self.numbers([-1, *[1] * trailing]))

    def feed(self, node: Node, at: int, name: str) -> None:
        inputs = node.source.input
        inputs.extend([""] * (at + 1 - len(inputs)))
        inputs[at] = name

    def become(self, node: Node, op_type: str, *inputs: str) -> None:
        """The node keeps its name and its first output."""
        proto = node.source
        proto.op_type, proto.input[:], proto.output[:] = op_type, inputs, proto.output[:1]
        proto.ClearField("domain")
        proto.ClearField("attribute")


def write_tensor(proto: Proto, array: Array) -> None:
    proto.data_type, proto.dims[:] = CODES[array.dtype.name], array.shape
    proto.raw_data = array.astype(array.dtype.newbyteorder("<")).tobytes()


def set_attribute(node: Proto, name: str, value: Any) -> None:
    """None removes it."""
    remove(node.attribute, lambda attribute: attribute.name == name)
    if isinstance(value, np.ndarray):
        write_tensor(node.attribute.add(name=name, type=_TENSOR).t, value)
    elif isinstance(value, str):
        node.attribute.add(name=name, type=_STRING, s=value.encode())
    elif isinstance(value, int):
        node.attribute.add(name=name, type=_INT, i=value)
    elif value is not None:
        node.attribute.add(name=name, type=_INTS, ints=value)
