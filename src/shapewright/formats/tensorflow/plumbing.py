"""What a SavedModel has besides the model: other signatures, its saver, variables and calls."""

from __future__ import annotations

from collections.abc import Iterator

from shapewright.graph.nodes import Graph, Node
from shapewright.graph.tensor import Tensor

_OPERATORS = (
    *("VarHandleOp", "ReadVariableOp", "DisableCopyOnRead", "NoOp", "Placeholder"),
    *("PartitionedCall", "StatefulPartitionedCall"),
)


def is_plumbing(graph: Graph, node: Node | None, tensor: Tensor) -> bool:
    """A function's arguments, which have no node, and its results are tensors under new names."""
    is_function = hasattr(graph.source, "ret")
    if tensor.dtype == "resource" or node is None:
        return is_function or tensor.dtype == "resource"
    is_result = is_function and node.op == "Identity" and node.outputs[0] in graph.outputs
    return is_result or node.op in _OPERATORS


def working_nodes(graph: Graph) -> Iterator[tuple[Graph, Node]]:
    """The file's nodes that the outputs need. Those of a function come once."""
    pending, seen = [graph], {id(graph)}
    while pending:
        own = pending.pop()
        for node in (node for node in own.nodes if not node.call.is_idle):
            if hasattr(node.source, "attr"):
                yield own, node
            inner = [each for each in node.call.graphs if id(each) not in seen]
            seen.update(map(id, inner))
            pending += inner
