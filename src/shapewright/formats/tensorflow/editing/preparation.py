"""Reads a model as a patch must see it."""

from __future__ import annotations

from collections.abc import Iterator

from shapewright.formats.tensorflow.editing.operators import BATCH_NORMS
from shapewright.formats.tensorflow.operations import node_of
from shapewright.formats.tensorflow.ops.control_flow import passed_on
from shapewright.graph.nodes import HIDDEN, Graph, Model, Node
from shapewright.graph.registry import Call

RESULT = f"{HIDDEN}+"  # starts the name under which a side of a branch gives a tensor


def _graphs(graph: Graph, visited: set[Graph]) -> Iterator[Graph]:
    if graph not in visited:
        visited.add(graph)
        yield graph
        for node in graph.nodes:
            for inner in node.call.graphs:
                yield from _graphs(inner, visited)


def _pass_results_on(side: Graph) -> None:
    """Ends a side of a branch with nodes whose operands a patch can change."""
    names = {result: f"{RESULT}{result}" for result in side.outputs if result}
    call = Call("Identity", passed_on, {})
    ends = (Node(node_of(old), call, [old], [new], side) for old, new in names.items())
    side.nodes, side.outputs = [*side.nodes, *ends], [names.get(name, "") for name in side.outputs]


def patchable(model: Model) -> Model:
    """A flag with a default may be fed, so both sides of its branches count.

    The statistics of a batch norm have no batch. They are left out where nothing reads them.
    """
    graphs = [*_graphs(model.graph, set())]
    nodes = [node for graph in graphs for node in graph.nodes if not node.call.is_idle]
    read = {name for node in nodes for name in node.inputs}
    read.update(name for graph in graphs for name in graph.outputs)
    for node in nodes:
        if node.op in BATCH_NORMS:
            node.outputs = [node.outputs[0], *(n if n in read else "" for n in node.outputs[1:])]
    branches = (node for node in nodes if node.op.endswith(("If", "Case")))
    for side in {side for node in branches for side in node.call.graphs}:
        _pass_results_on(side)
    flags = {name: declared for name, declared in model.defaults.items() if declared.dims == ()}
    others = {name: declared for name, declared in model.defaults.items() if name not in flags}
    model.graph.nodes = [
        node for node in model.graph.nodes if flags.keys().isdisjoint(node.outputs)
    ]
    return model._replace(inputs={**model.inputs, **flags}, defaults=others)
