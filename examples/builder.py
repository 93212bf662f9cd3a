"""Just enough to write an ONNX file without the onnx package."""

from collections import Counter
from collections.abc import Sequence
from math import prod
from pathlib import Path
from struct import pack
from typing import Any

from shapewright.schemas import Proto, message_class

FLOAT, INT64, BOOL = 1, 7, 9
_INT, _GRAPH, _INTS = 2, 5, 7  # kinds of attribute


class Graph:
    """Nodes are named as PyTorch names them, after `scope`. Weights are zeros."""

    def __init__(self, name: str) -> None:
        self.proto: Proto = message_class("onnx.GraphProto")(name=name)
        self.scope = ""
        self._uses: Counter[str] = Counter()

    def input(self, name: str, dtype: int, shape: Sequence[int | str]) -> str:
        _declare(self.proto.input.add(name=name), dtype, shape)
        return name

    def output(self, name: str, dtype: int, rank: int) -> None:
        _declare(self.proto.output.add(name=name), dtype, [None] * rank)

    def weight(self, *shape: int) -> str:
        return self._constant("weight", FLOAT, shape, bytes(4 * prod(shape)))

    def ints(self, *values: int) -> str:
        return self._constant("ints", INT64, [len(values)], pack(f"<{len(values)}q", *values))

    def scalar(self, value: int) -> str:
        return self._constant("scalar", INT64, [], pack("<q", value))

    def number(self, value: float) -> str:
        return self._constant("number", FLOAT, [], pack("<f", value))

    def table(self, rows: Sequence[Sequence[float]]) -> str:
        values = [value for row in rows for value in row]
        data = pack(f"<{len(values)}f", *values)
        return self._constant("table", FLOAT, [len(rows), len(rows[0])], data)

    def op(self, op: str, *inputs: str, to_name: str = "", **attributes: Any) -> str:
        """Adds a node with one output, and gives that output's name."""
        name = self._unique(f"{self.scope}/{op}")
        node = self.proto.node.add(name=name, op_type=op, input=inputs)
        node.output.append(output := to_name or f"{name}_output_0")
        for key, value in attributes.items():
            if isinstance(value, Graph):
                node.attribute.add(name=key, type=_GRAPH, g=value.proto)
            elif isinstance(value, int):
                node.attribute.add(name=key, type=_INT, i=value)
            else:
                node.attribute.add(name=key, type=_INTS, ints=value)
        return output

    def save(self, path: Path) -> None:
        model = message_class("onnx.ModelProto")(ir_version=9, graph=self.proto)
        model.opset_import.add(domain="", version=18)
        path.write_bytes(model.SerializeToString())

    def _constant(self, kind: str, dtype: int, shape: Sequence[int], data: bytes) -> str:
        name = self._unique(f"{self.scope}/{kind}").strip("/").replace("/", ".")
        self.proto.initializer.add(name=name, data_type=dtype, dims=shape, raw_data=data)
        return name

    def _unique(self, name: str) -> str:
        earlier = self._uses[name]
        self._uses[name] += 1
        return f"{name}_{earlier}" if earlier else name


def _declare(value: Proto, dtype: int, shape: Sequence[int | str | None]) -> None:
    tensor = value.type.tensor_type
    tensor.elem_type = dtype
    tensor.shape.SetInParent()
    for dim in shape:
        tensor.shape.dim.add(**{"dim_value" if isinstance(dim, int) else "dim_param": dim})
