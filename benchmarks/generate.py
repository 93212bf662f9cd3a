"""Writes a chain of 64 matrix products. Usage: generate.py FILE WIDTH"""

import sys
from pathlib import Path

from shapewright.schemas import message_class

LAYERS = 64
FLOAT = 1


def write_chain(path: Path, width: int) -> None:
    model = message_class("onnx.ModelProto")(ir_version=9)
    model.opset_import.add(version=18)
    graph = model.graph
    tensor = graph.input.add(name="x0").type.tensor_type
    tensor.elem_type = FLOAT
    tensor.shape.dim.add(dim_param="batch")
    tensor.shape.dim.add(dim_value=width)
    zeros = bytes(4 * width * width)
    for at in range(LAYERS):
        graph.initializer.add(name=f"w{at}", data_type=FLOAT, dims=[width, width], raw_data=zeros)
        graph.node.add(op_type="MatMul", input=[f"x{at}", f"w{at}"], output=[f"x{at + 1}"])
    graph.output.add(name=f"x{LAYERS}")
    path.write_bytes(model.SerializeToString())


if __name__ == "__main__":
    write_chain(Path(sys.argv[1]), int(sys.argv[2]))
