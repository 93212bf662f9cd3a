"""Writes the values of a patch as ONNX nodes, in the forms that the model's opset has."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from shapewright.edits.patch import Value
from shapewright.engine.frame import Frame
from shapewright.errors import ModelError
from shapewright.formats.onnx.editing.descriptions import FUNCTIONS
from shapewright.formats.onnx.editing.graphs import names_in
from shapewright.formats.onnx.editing.writer import NodeWriter
from shapewright.schemas import Proto

_OPERATORS = {function: op for op, function in FUNCTIONS.items()}
# The opsets from which these take integers, and from which Equal takes floats.
_ANY_TYPE_SINCE = {"Min": 12, "Max": 12, "Less": 9, "Equal": 11}
_REDUCTIONS = {"sum": ("ReduceSum", 13), "mean": ("ReduceMean", 18), "max": ("ReduceMax", 18)}


class ValueWriter:
    def __init__(self, model: Proto) -> None:
        self._model, self._names = model, names_in(model.graph)
        self._writers: dict[int, NodeWriter] = {}
        self._written: dict[Value, str] = {}

    def writer(self, frame: Frame) -> NodeWriter:
        if id(frame) not in self._writers:
            self._writers[id(frame)] = NodeWriter(self._model, frame.graph.source, self._names)
        return self._writers[id(frame)]

    def name(self, value: Value) -> str:
        if value not in self._written:
            self._written[value] = self._write(value, [*map(self.name, value.inputs)])
        return self._written[value]

    def _write(self, value: Value, inputs: Sequence[str]) -> str:
        writer, settings = self.writer(value.frame), value.settings
        match value.primitive:
            case "tensor":
                return str(settings["name"])
            case "output":
                outputs, port = settings["node"].node.source.output, settings["port"]
                outputs[port] = writer.names.fresh(f"{outputs[port]}/raw")
                return str(outputs[port])
            case "constant":
                return writer.constant(settings["array"])
            case "cast":
                return writer.cast(inputs[0], value.dtype or "")
            case "reshape":
                allows_zero = writer.opset >= 14 and is_computed(value.inputs[1])
                return writer.op("Reshape", *inputs, allowzero=1 if allows_zero else None)
            case "transpose":
                return writer.op("Transpose", *inputs, perm=settings["order"])
            case "concat" | "gather":
                return writer.op(value.primitive.title(), *inputs, axis=settings["axis"])
            case "range":
                return _range(writer, inputs[0])
            case "pad":
                return _pad(writer, value.inputs[1], *inputs)
            case "reduce":
                (op, since), axes = _REDUCTIONS[settings["function"]], settings["axes"]
                if writer.opset < since:
                    return writer.op(op, *inputs, axes=axes)
                return writer.op(op, *inputs, writer.numbers(axes))
            case "elementwise":
                return _elementwise(writer, value, inputs)
        return writer.op(
            {"shape": "Shape", "tile": "Tile", "matmul": "MatMul"}[value.primitive], *inputs
        )


def is_computed(target: Value) -> bool:
    """Whether a reshape's target may hold a 0, which must then not mean "as the input"."""
    parts = target.inputs if target.primitive == "concat" else [target]
    numbers = [n for part in parts if part.primitive == "constant" for n in part.settings["array"]]
    return -1 not in numbers and (0 in numbers or any(p.primitive != "constant" for p in parts))


def _range(writer: NodeWriter, limit: str) -> str:
    if writer.opset >= 11:
        return writer.op("Range", writer.numbers(0), limit, writer.numbers(1))
    flat = writer.numbers([-1])
    ones = writer.op("ConstantOfShape", writer.op("Reshape", limit, flat), value=np.ones(1, "f4"))
    return writer.op("Reshape", writer.op("NonZero", ones), flat)


def _pad(writer: NodeWriter, amounts: Value, x: str, name: str) -> str:
    if amounts.primitive == "constant":
        pads = amounts.settings["array"].reshape(-1, 2).T.ravel().tolist()
        if writer.opset < 11:
            return writer.op("Pad", x, pads=pads)
        return writer.op("Pad", x, writer.numbers(pads))
    writer.require_opset(11, "A computed pad")
    pairs = writer.op("Reshape", name, writer.numbers([-1, 2]))
    sides = writer.op("Transpose", pairs, perm=[1, 0])
    return writer.op("Pad", x, writer.op("Reshape", sides, writer.numbers([-1])))


def _elementwise(writer: NodeWriter, value: Value, inputs: Sequence[str]) -> str:
    op, dtype = _OPERATORS[value.settings["function"]], value.inputs[-1].dtype or ""
    if op == "Where" and dtype == "bool":  # onnxruntime has no kernel for it
        wide = (writer.cast(x, "int32") for x in inputs[1:])
        return writer.cast(writer.op(op, inputs[0], *wide), "bool")
    if writer.opset >= _ANY_TYPE_SINCE.get(op, 0) or ("float" in dtype) != (op == "Equal"):
        return writer.op(op, *inputs)
    if op == "Equal":
        raise ModelError(
            f"Equal needs opset 11, and the model has {writer.opset}. Convert it first"
        )
    result = writer.op(op, *(writer.cast(x, "float32") for x in inputs))
    return result if op == "Less" else writer.cast(result, dtype)
