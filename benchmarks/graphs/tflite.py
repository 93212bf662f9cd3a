"""Writes TFLite graphs, without TensorFlow."""

import json
import struct
from collections.abc import Mapping, Sequence
from math import prod
from typing import Any

from graphs.writer import Dims, Writer
from shapewright.formats.tflite.encoding import flatbuffer_of
from shapewright.formats.tflite.interface import DIM_NAMES_KEY
from shapewright.formats.tflite.schema import Table, members, table
from shapewright.formats.tflite.tensors import CODES

_OPS = {"MatMul": "BATCH_MATMUL", "Concat": "CONCATENATION"}
_OPTIONS = {
    "Softmax": table("SoftmaxOptions", beta=1.0),
    "MatMul": table("BatchMatMulOptions"),
    "Sum": table("ReducerOptions"),
    "Shape": table("ShapeOptions", out_type=CODES["int32"]),
}
_LAST_SHORT_CODE = 127


class _Subgraph:
    def __init__(self) -> None:
        self.indices: dict[str, int] = {}
        self.tensors: list[Table] = []
        self.operators: list[Table] = []

    def tensor(self, name: str, dtype: str = "float32", **fields: Any) -> str:
        self.indices[name] = len(self.tensors)
        self.tensors.append(table("Tensor", name=name, type=CODES[dtype], **fields))
        return name

    def find(self, *names: str) -> list[int]:
        return [self.indices[name] for name in names]

    def table(self, inputs: Sequence[str], outputs: Sequence[str]) -> Table:
        ends = {"inputs": self.find(*inputs), "outputs": self.find(*outputs)}
        return table("SubGraph", tensors=self.tensors, operators=self.operators, **ends)


class LiteWriter(Writer):
    def __init__(self, sizes: Mapping[str, int] | None = None) -> None:
        super().__init__(sizes)
        self._main = _Subgraph()
        self._sides: list[Table] = []
        self._buffers = [table("Buffer")]
        self._codes: dict[str, int] = {}
        self._dim_names: dict[str, list[str | None]] = {}

    def declare(self, name: str, dims: Dims) -> None:
        signature = [-1 if isinstance(dim, str) else dim for dim in dims]
        shape = [*map(abs, signature)]
        self._main.tensor(name, shape=shape, shape_signature=signature, has_rank=True)
        self._dim_names[name] = [dim if isinstance(dim, str) else None for dim in dims]

    def _buffer(self, data: bytes) -> int:
        self._buffers.append(table("Buffer", data=data))
        return len(self._buffers) - 1

    def _constant(self, dtype: str, dims: Sequence[int], data: bytes) -> str:
        fields = {"shape": dims, "has_rank": True, "buffer": self._buffer(data)}
        return self._main.tensor(self.fresh("constant"), dtype, **fields)

    def weights(self, *dims: int) -> str:
        return self._constant("float32", dims, bytes(4 * prod(dims)))

    def integers(self, values: Sequence[int]) -> str:
        return self._constant("int32", [len(values)], struct.pack(f"<{len(values)}i", *values))

    def op(
        self,
        op: str,
        *inputs: str,
        dtype: str = "float32",
        options: Table | None = None,
        within: _Subgraph | None = None,
    ) -> str:
        graph, options = within or self._main, options or _OPTIONS.get(op)
        y = graph.tensor(self.fresh(op), dtype)
        operator = table(
            "Operator",
            opcode_index=self._codes.setdefault(_OPS.get(op, op.upper()), len(self._codes)),
            inputs=graph.find(*inputs),
            outputs=graph.find(y),
            builtin_options=options,
            builtin_options_type=options and members("BuiltinOptions").index(options.kind),
        )
        graph.operators.append(operator)
        return y

    def shape(self, x: str, axes: int) -> str:
        whole = self.op("Shape", x, dtype="int32")
        return self.op("Slice", whole, self.integers([0]), self.integers([axes]), dtype="int32")

    def concat(self, parts: Sequence[str], axis: int, *, of_sizes: bool = False) -> str:
        options = table("ConcatenationOptions", axis=axis)
        return self.op("Concat", *parts, dtype="int32" if of_sizes else "float32", options=options)

    def transpose(self, x: str, *order: int) -> str:
        return self.op("Transpose", x, self.integers(order))

    def total(self, matrix: str) -> str:
        return self.op("Sum", matrix, self.both_axes)

    def branch(self, x: str, scalar: str) -> str:
        test = self.op("Greater", scalar, self.zero, dtype="bool")
        for op in ("Relu", "Abs"):
            side = _Subgraph()
            last = self.op("Neg", self.op(op, side.tensor("x"), within=side), within=side)
            self._sides.append(side.table(["x"], [last]))
        last_side = len(self._sides)
        sides = table("IfOptions", then_subgraph_index=last_side - 1, else_subgraph_index=last_side)
        return self.op("If", test, x, options=sides)

    def finish(self, outputs: Mapping[str, str]) -> bytes:
        tensors = self._main.tensors
        for name, index in zip(outputs, self._main.find(*outputs.values()), strict=True):
            tensors[index] = tensors[index].replace(name=name)
        codes = [
            table("OperatorCode", builtin_code=n, deprecated_builtin_code=min(n, _LAST_SHORT_CODE))
            for n in map(members("BuiltinOperator").index, self._codes)
        ]
        names = self._buffer(json.dumps({"0": self._dim_names}).encode())
        model = table(
            "Model",
            version=3,
            operator_codes=codes,
            subgraphs=[self._main.table([*self.inputs], [*outputs.values()]), *self._sides],
            buffers=self._buffers,
            metadata=[table("Metadata", name=DIM_NAMES_KEY, buffer=names)],
        )
        return flatbuffer_of(model)
