"""The usual recipe: declare the inputs free, and put a -1 in each constant Reshape target."""

from pathlib import Path

from accuracy import onnx_peers, other_peers
from accuracy.cases import BATCH, Array, Case
from accuracy.recording import Task
from accuracy.runtimes import read_graph


def apply(case: Case, task: Task, source: Path, target: Path) -> None:
    kept = case.sizes() if task == "batch" else {BATCH: 1}
    if task == "batch":
        del kept[BATCH]
    shapes = {
        spec.name: [kept.get(dim, dim) if isinstance(dim, str) else dim for dim in spec.dims]
        for spec in case.inputs
    }
    if case.format == "ONNX":
        from onnx import numpy_helper

        model = onnx_peers.load(source, shapes)
        nodes = model.graph.node
        constants = {tensor.name: tensor for tensor in model.graph.initializer}
        constants |= {n.output[0]: n.attribute[0].t for n in nodes if n.op_type == "Constant"}
        for index, node in enumerate(nodes):
            if (
                node.op_type == "Reshape"
                and (tensor := constants.get(node.input[1]))
                and tensor.dims
            ):
                node.input[1] = f"recipe_{index}"  # Other nodes may share the constant.
                freed = _freed(numpy_helper.to_array(tensor), case, task)
                model.graph.initializer.append(numpy_helper.from_array(freed, node.input[1]))
    else:
        import tensorflow as tf

        model = read_graph(source)
        other_peers.set_placeholders(model, shapes)
        targets = {node.input[1] for node in model.node if node.op == "Reshape"}
        for node in model.node:
            if node.op == "Const" and node.name in targets:
                tensor = node.attr["value"].tensor
                tensor.CopyFrom(tf.make_tensor_proto(_freed(tf.make_ndarray(tensor), case, task)))
    target.write_bytes(model.SerializeToString())


def _freed(dims: Array, case: Case, task: Task) -> Array:
    """The -1 goes first for the batch, and otherwise where an old size first stands."""
    old = [span.traced for span in case.spans.values()]
    axes = [n for n, dim in enumerate(dims) if (n == 0 if task == "batch" else dim in old)]
    freed = dims.copy()
    if axes and -1 not in dims:
        freed[axes[0]] = -1
    return freed
