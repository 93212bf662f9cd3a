"""Adds nodes and constants to an ONNX graph."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any

import numpy as np

from shapewright.edits.functions import Array
from shapewright.errors import ModelError
from shapewright.formats.onnx.dtypes import CODES
from shapewright.formats.onnx.editing.graphs import names_in, remove
from shapewright.formats.onnx.reader import opsets_of
from shapewright.graph.names import Names
from shapewright.schemas import Proto

_FLOAT, _INT, _STRING, _TENSOR, _INTS = 1, 2, 3, 4, 7  # types of attributes
_SINCE = {"Expand": 8, "ConstantOfShape": 9, "NonZero": 9, "Where": 9}


class NodeWriter:
    """Adds nodes and constants to one graph.

    New nodes go at the end of the graph, which `tidy` sorts.
    """

    def __init__(self, model: Proto, graph: Proto, names: Names | None = None) -> None:
        self.model, self.graph, self.opset = model, graph, opsets_of(model).get("", 0)
        self.names = names or names_in(model.graph)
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

    def numbers(self, values: Any) -> str:
        return self.constant(np.array(values, np.int64))

    def cast(self, x: str, dtype: str) -> str:
        return self.op("Cast", x, to=CODES[dtype])

    def name_as(self, x: str, name: str) -> None:
        self.graph.node.add(op_type="Identity", input=[x], output=[name])


def write_tensor(proto: Proto, array: Array) -> None:
    proto.data_type, proto.dims[:] = CODES[array.dtype.name], array.shape
    proto.raw_data = array.astype(array.dtype.newbyteorder("<")).tobytes()


def set_attribute(node: Proto, name: str, value: Any) -> None:
    """Gives a node an attribute, or with a value of None takes it away."""
    remove(node.attribute, lambda attribute: attribute.name == name)
    if isinstance(value, np.ndarray):
        write_tensor(node.attribute.add(name=name, type=_TENSOR).t, value)
    elif isinstance(value, str):
        node.attribute.add(name=name, type=_STRING, s=value.encode())
    elif isinstance(value, int):
        node.attribute.add(name=name, type=_INT, i=value)
    elif isinstance(value, float):
        node.attribute.add(name=name, type=_FLOAT, f=value)
    elif value is not None:
        node.attribute.add(name=name, type=_INTS, ints=value)


def set_input(node: Proto, at: int, name: str) -> None:
    node.input.extend([""] * (at + 1 - len(node.input)))
    node.input[at] = name
