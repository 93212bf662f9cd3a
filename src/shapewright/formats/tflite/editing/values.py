"""Writes the values of a patch as operators, each in the subgraph that needs it."""

from __future__ import annotations

from collections.abc import Sequence

from shapewright.edits.functions import Array
from shapewright.edits.patch import Value
from shapewright.engine.frame import Frame
from shapewright.errors import ModelError
from shapewright.formats.tflite.document import LiteFile
from shapewright.formats.tflite.editing.builders import ModelBuilder, SubgraphBuilder
from shapewright.formats.tflite.editing.descriptions import FUNCTIONS
from shapewright.formats.tflite.editing.reals import codes_for, only_stores_halves
from shapewright.formats.tflite.operators import called_by, options_of
from shapewright.formats.tflite.schema import Table, table
from shapewright.formats.tflite.tensors import is_quantized, quantization_of
from shapewright.graph.nodes import Node

_OPERATORS = {function: op for op, function in reversed(FUNCTIONS.items())}
_OPTIONS = {op: op.title() + "Options" for op in ("ADD", "SUB", "MUL", "DIV")}
_REDUCTIONS = {"sum": "SUM", "mean": "MEAN", "max": "REDUCE_MAX"}
_MOVING = ("reshape", "transpose", "concat", "gather", "tile", "pad")


class ValueWriter:
    def __init__(self, file: LiteFile) -> None:
        self.file, self.model = file, ModelBuilder(file.model)
        self.raw: dict[tuple[Node, int], int] = {}  # what a replaced node itself gives
        self.rounds_anew = False  # a quantised mean has moved to another kernel
        self._written: dict[tuple[int, Value, Table | None], int] = {}
        self._widens = only_stores_halves(file.model)
        self._passed: dict[tuple[int, int], int] = {}

    def graph(self, frame: Frame) -> SubgraphBuilder:
        return self.model.subgraph(frame.graph.source.number)

    def standing_for(self, value: Value, frame: Frame, old: int) -> int:
        """The tensor of a value in an old one's place, whose quantisation it must have."""
        graph = self.graph(frame)
        like = graph.tensors[old]
        index = self.index(value, frame, like if is_quantized(like) else None)
        new = graph.tensors[index]
        if new.quantization is not like.quantization and (
            is_quantized(new) != is_quantized(like)
            or quantization_of(self.file, new) != quantization_of(self.file, like)
        ):
            raise ModelError(f"{like.name} would have to be computed anew, and it is quantised")
        return index

    def index(self, value: Value, frame: Frame, like: Table | None = None) -> int:
        """Constants among the value's elements become codes of the tensor that it is `like`."""
        like = like if value.dtype == "float32" else None
        key = id(frame), value, like
        if key not in self._written:
            self._written[key] = self._index(value, frame, like)
        return self._written[key]

    def _dtype(self, value: Value) -> str | None:
        return "float32" if self._widens and value.dtype == "float16" else value.dtype

    def _constant(self, array: Array, graph: SubgraphBuilder, like: Table | None) -> int:
        parameters = like and _per_tensor(self.file, like)
        if like and (found := quantization_of(self.file, like)):
            array = codes_for(array, like, found)
        return graph.constant(array, parameters)

    def _index(self, value: Value, frame: Frame, like: Table | None) -> int:
        graph, settings = self.graph(frame), value.settings
        if value.primitive == "constant":
            return self._constant(settings["array"].astype(self._dtype(value)), graph, like)
        if value.frame is not frame:
            if frame.outer is None:
                raise ModelError("the edit needs a tensor at a place that it cannot reach")
            return self._passed_in(frame, frame.outer, self.index(value, frame.outer, like))
        indices: dict[str, int] = frame.graph.source.indices
        if value.primitive == "tensor":
            return indices[settings["name"]]
        if value.primitive == "output":
            node, port = settings["node"].node, settings["port"]
            return self.raw.get((node, port), indices[node.outputs[port]])
        data = _moved_operands(value)
        inputs = [
            self.index(x, frame, like if at in data else None) for at, x in enumerate(value.inputs)
        ]
        moved = [graph.tensors[inputs[at]] for at in data]
        for tensor in filter(is_quantized, moved):
            if len({(own.type, quantization_of(self.file, own)) for own in moved}) > 1:
                raise ModelError(f"the edit must compute with {tensor.name}, which is quantised")
        for tensor in moved:
            _per_tensor(self.file, tensor)
        if data:
            return self._moved(value, graph, inputs)
        return self._computed(value, graph, inputs, like)

    def _passed_in(self, frame: Frame, outer: Frame, index: int) -> int:
        """A subgraph reads only its inputs, so its operator gets one more operand."""
        number, around = frame.graph.source.number, self.graph(outer)
        if (number, index) not in self._passed:
            at = next(
                n.source for n, r in outer.regions.items() if any(f is frame for f in r.frames)
            )
            holder, tensor = around.operators[at], around.tensors[index]
            for inner in called_by(holder):
                self._passed[inner, index] = self.model.subgraph(inner).add_input(tensor)
            outputs = holder.outputs
            if (body := options_of(holder).get("body_subgraph_index")) is not None:
                self.model.subgraph(body).outputs.append(self._passed[body, index])
                outputs = (*outputs, around.tensor_like("passed", tensor))
            around.operators[at] = holder.replace(inputs=(*holder.inputs, index), outputs=outputs)
        return self._passed[number, index]

    def pairs(self, amounts: Value, frame: Frame) -> int:
        """A vector of amounts before and after each axis, as the matrix that operators take."""
        graph = self.graph(frame)
        if amounts.primitive == "constant":
            return graph.constant(amounts.settings["array"].reshape(-1, 2))
        return graph.moved("RESHAPE", self.index(amounts, frame), graph.ints([-1, 2]))

    def _moved(self, value: Value, graph: SubgraphBuilder, inputs: Sequence[int]) -> int:
        settings = value.settings
        match value.primitive:
            case "transpose":
                return graph.moved("TRANSPOSE", inputs[0], graph.ints(settings["order"]))
            case "concat":
                options = table("ConcatenationOptions", axis=settings["axis"])
                return graph.moved("CONCATENATION", *inputs, options=options)
            case "gather":
                options = table("GatherOptions", axis=settings["axis"])
                return graph.moved("GATHER", *inputs, options=options)
            case "elementwise":
                y = graph.tensor_like("SELECT_V2", graph.tensors[inputs[1]])
                return graph.add("SELECT_V2", inputs, y)
            case "pad":
                return graph.moved("PAD", inputs[0], self.pairs(value.inputs[1], value.frame))
        return graph.moved(value.primitive.upper(), *inputs)

    def _computed(
        self, value: Value, graph: SubgraphBuilder, inputs: Sequence[int], like: Table | None
    ) -> int:
        settings, first = value.settings, graph.tensors[inputs[0]]
        if value.primitive == "shape":
            return graph.shape_of(inputs[0])
        if value.primitive == "reduce" and (
            settings["function"] != "sum" or not is_quantized(first)
        ):
            self.rounds_anew |= settings["function"] == "mean" and is_quantized(first)
            op, options = _REDUCTIONS[settings["function"]], table("ReducerOptions", keep_dims=True)
            y = graph.tensor_like(op, like or first)
            return graph.add(op, [inputs[0], graph.ints(settings["axes"])], y, options)
        for tensor in (graph.tensors[index] for index in inputs):
            if is_quantized(tensor):
                raise ModelError(f"the edit must compute with {tensor.name}, which is quantised")
        match value.primitive:
            case "cast":
                op = "CAST"
            case "range":
                op, inputs = "RANGE", [graph.ints(0), *inputs, graph.ints(1)]
            case "matmul":
                op = "BATCH_MATMUL"
            case _:
                is_whole = settings["function"] == "divide" and "int" in (value.dtype or "")
                op = "FLOOR_DIV" if is_whole else _OPERATORS[settings["function"]]
        kind = {**_OPTIONS, "BATCH_MATMUL": "BatchMatMulOptions"}.get(op)
        return graph.add(
            op, inputs, graph.new_tensor(op, self._dtype(value)), table(kind) if kind else None
        )


def _moved_operands(value: Value) -> range:
    """Those whose elements it gives as they are."""
    if value.primitive == "elementwise":
        return range(1, 3 if value.settings["function"] == "where" else 1)
    return range(len(value.inputs) if value.primitive == "concat" else value.primitive in _MOVING)


def _per_tensor(file: LiteFile, tensor: Table) -> Table | None:
    """Its quantisation, which must not depend on where an element lies."""
    found = quantization_of(file, tensor)
    if tensor.sparsity or (is_quantized(tensor) and (found is None or found.axis is not None)):
        how = "sparse" if tensor.sparsity else "quantised by channel"
        raise ModelError(f"the edit must rearrange {tensor.name}, which is {how}")
    parameters: Table | None = tensor.quantization
    return parameters
