"""The usual recipe: declare the inputs free, and put a -1 in each constant Reshape target."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from accuracy import onnx_peers, other_peers
from accuracy.cases import BATCH, Array, Case
from accuracy.claims import Dims
from accuracy.recording import Task
from accuracy.runtimes import read_graph, trace

# From a Reshape's output and its old target to the new target.
Retarget: TypeAlias = Callable[[str, Array], Array]


def apply(case: Case, task: Task, source: Path, target: Path) -> None:
    freed = {BATCH} if task == "batch" else case.spans.keys()
    kept: dict[int | str, int] = {k: v for k, v in case.sizes().items() if k not in freed}
    shapes = {spec.name: [kept.get(dim, dim) for dim in spec.dims] for spec in case.inputs}
    observed = trace(source, case.feeds(case.sizes()))
    old = [span.traced for span in case.spans.values()]

    def retarget(output: str, dims: Array) -> Array:
        """The -1 goes first for the batch, and otherwise where an old size first stands."""
        if task == "batch" and output in observed:
            return np.array([-1, *observed[output].shape[1:]][: len(dims)], dims.dtype)
        axes = [0] if task == "batch" else [n for n, dim in enumerate(dims) if dim in old]
        result = dims.copy()
        if axes and -1 not in dims:
            result[axes[0]] = -1
        return result

    edit = _edit_onnx if case.format == "ONNX" else _edit_graph
    target.write_bytes(edit(source, shapes, retarget).SerializeToString())


def _edit_onnx(source: Path, shapes: Mapping[str, Dims], retarget: Retarget) -> Any:
    from onnx.numpy_helper import from_array, to_array

    model = onnx_peers.load(source, shapes)
    nodes = model.graph.node
    constants = {tensor.name: tensor for tensor in model.graph.initializer}
    constants |= {n.output[0]: n.attribute[0].t for n in nodes if n.op_type == "Constant"}
    for index, node in enumerate(nodes):
        if node.op_type == "Reshape" and (tensor := constants.get(node.input[1])) and tensor.dims:
            node.input[1] = f"recipe_{index}"  # Other nodes may share the constant.
            dims = retarget(node.output[0], to_array(tensor))
            model.graph.initializer.append(from_array(dims, node.input[1]))
    return model


def _edit_graph(source: Path, shapes: Mapping[str, Dims], retarget: Retarget) -> Any:
    import tensorflow as tf

    graph = read_graph(source)
    other_peers.set_placeholders(graph, shapes)
    constants = {node.name: node.attr["value"].tensor for node in graph.node if node.op == "Const"}
    for node in graph.node:
        if node.op == "Reshape" and (tensor := constants.get(node.input[1])):
            tensor.CopyFrom(
                tf.make_tensor_proto(retarget(f"{node.name}:0", tf.make_ndarray(tensor)))
            )
    return graph
