"""Reads a model as a patch must see it."""

from __future__ import annotations

from collections.abc import Iterator

from shapewright.graph.nodes import Graph, Model
from shapewright.tensorflow.editing.operators import BATCH_NORMS


def _graphs(graph: Graph, seen: set[Graph]) -> Iterator[Graph]:
    if graph not in seen:
        seen.add(graph)
        yield graph
        for node in graph.nodes:
            for inner in node.call.graphs:
                yield from _graphs(inner, seen)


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
    flags = {name: declared for name, declared in model.defaults.items() if declared.dims == ()}
    others = {name: declared for name, declared in model.defaults.items() if name not in flags}
    model.graph.nodes = [
        node for node in model.graph.nodes if flags.keys().isdisjoint(node.outputs)
    ]
    return model._replace(inputs={**model.inputs, **flags}, defaults=others)
