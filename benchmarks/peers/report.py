"""Prints a peer's result, so that it does the same job as `shapewright shapes --json`."""

import json

import onnx


def print_shapes(model: onnx.ModelProto) -> None:
    graph = model.graph
    tensors = {
        value.name: [dim.dim_param or dim.dim_value for dim in value.type.tensor_type.shape.dim]
        for value in (*graph.input, *graph.value_info, *graph.output)
    }
    print(json.dumps({"tensors": tensors}))
