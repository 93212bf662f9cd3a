"""Writes ONNX graphs."""

from collections.abc import Mapping, Sequence
from math import prod

from graphs.writer import WIDTH, Dims, Writer
from shapewright.schemas import Proto, message_class

FLOAT, INT64, BOOL = 1, 7, 9
INT, GRAPH, INTS = 2, 5, 7


def _node(graph: Proto, op: str, name: str, *inputs: str, **numbers: int) -> str:
    node = graph.node.add(op_type=op, name=f"{name}/{op}", input=inputs, output=[name])
    for key, number in numbers.items():
        node.attribute.add(name=key, type=INT, i=number)
    return name


def _inner(node: Proto, attribute: str) -> Proto:
    graph = node.attribute.add(name=attribute, type=GRAPH).g
    graph.name = attribute
    return graph


class OnnxWriter(Writer):
    def __init__(self, sizes: Mapping[str, int] | None = None) -> None:
        super().__init__(sizes)
        self.model = message_class("onnx.ModelProto")(ir_version=9)
        self.model.opset_import.add(version=18)
        self.graph = self.model.graph
        self.graph.name = "main"

    def declare(self, name: str, dims: Dims) -> None:
        tensor = self.graph.input.add(name=name).type.tensor_type
        tensor.elem_type = FLOAT
        tensor.shape.SetInParent()
        for dim in dims:
            tensor.shape.dim.add(**{"dim_param" if isinstance(dim, str) else "dim_value": dim})

    def weights(self, *dims: int) -> str:
        name, zeros = self.fresh("weights"), bytes(4 * prod(dims))
        self.graph.initializer.add(name=name, data_type=FLOAT, dims=dims, raw_data=zeros)
        return name

    def integers(self, values: Sequence[int]) -> str:
        name = self.fresh("integers")
        self.graph.initializer.add(
            name=name, data_type=INT64, dims=[len(values)], int64_data=values
        )
        return name

    def op(self, op: str, *inputs: str, **numbers: int) -> str:
        return _node(self.graph, op, self.fresh(op), *inputs, **numbers)

    def shape(self, x: str, axes: int) -> str:
        return self.op("Gather", self.op("Shape", x), self.integers(range(axes)))

    def concat(self, parts: Sequence[str], axis: int, *, of_sizes: bool = False) -> str:
        return self.op("Concat", *parts, axis=axis)

    def transpose(self, x: str, *order: int) -> str:
        y = self.op("Transpose", x)
        self.graph.node[-1].attribute.add(name="perm", type=INTS, ints=order)
        return y

    def total(self, matrix: str) -> str:
        return self.op("ReduceSum", matrix, keepdims=0)

    def branch(self, x: str, scalar: str) -> str:
        y = self.op("If", self.op("Greater", scalar, self.zero))
        for side, op in (("then", "Relu"), ("else", "Abs")):
            arm = _inner(self.graph.node[-1], f"{side}_branch")
            first = _node(arm, op, self.fresh(op), x)
            arm.output.add(name=_node(arm, "Neg", self.fresh("neg"), first))
        return y

    def finish(self, outputs: Mapping[str, str]) -> bytes:
        for name, x in outputs.items():
            output = self.graph.output.add(name=_node(self.graph, "Identity", name, x))
            output.type.tensor_type.elem_type = FLOAT
        return bytes(self.model.SerializeToString())


def loops(depth: int) -> bytes:
    """The innermost body adds `x` to what all the loops carry."""
    writer = OnnxWriter()
    graph, last = writer.graph, writer.input("x", "batch", WIDTH)
    graph.initializer.add(name="trips", data_type=INT64, int64_data=[2])
    for at in range(depth):
        _node(graph, "Loop", f"after{at}", "trips", "", last)
        graph, last = _inner(graph.node[-1], "body"), f"state{at}"
        for name, dtype in ((f"trip{at}", INT64), (f"go{at}", BOOL)):
            tensor = graph.input.add(name=name).type.tensor_type
            tensor.elem_type = dtype
            tensor.shape.SetInParent()
        graph.input.add(name=last).type.tensor_type.elem_type = FLOAT
        graph.output.add(name=_node(graph, "Identity", f"again{at}", f"go{at}"))
        graph.output.add(name=f"after{at + 1}")
    _node(graph, "Concat", f"after{depth}", last, "x", axis=0)
    return writer.finish({"y": "after0"})
