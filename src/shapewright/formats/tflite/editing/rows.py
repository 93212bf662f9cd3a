"""Spells out the reshape that a FULLY_CONNECTED hides, for as long as an edit needs to see it."""

from __future__ import annotations

from collections.abc import Iterator

from shapewright.analysis.node_context import NodeContext
from shapewright.engine.inference import Inference
from shapewright.formats.tflite.editing.builders import NEW, ModelBuilder
from shapewright.formats.tflite.editing.descriptions import cuts_rows

_STEM = "rows"


def _products(inference: Inference) -> Iterator[NodeContext]:
    for frame in inference.frame.walk():
        for node in (node for node in frame.graph.nodes if node.op == "FULLY_CONNECTED"):
            context = NodeContext(inference, frame, node)
            if all(x.dims for x in (context.input(0), context.input(1), *context.outputs[:1])):
                yield context


def add_reshapes(model: ModelBuilder, inference: Inference) -> bool:
    nodes = [node for node in _products(inference) if cuts_rows(node)]
    for node in nodes:
        graph, at = model.subgraph(node.frame.graph.source.number), node.node.source
        rows, depth = node.outputs[0].shape[0], node.input(1).shape[-1]
        if isinstance(depth, int):
            x, target = (
                graph.operators[at].inputs[0],
                [rows if isinstance(rows, int) else -1, depth],
            )
            y = graph.tensor_like(_STEM, graph.tensors[x])
            graph.feed(at, 0, graph.add("RESHAPE", [x, graph.ints(target)], y))
    return bool(nodes)


def drop_reshapes(model: ModelBuilder, inference: Inference) -> None:
    """One that changes the length of the rows stays: unlike the operator, it checks their count."""
    for node in _products(inference):
        name, frame = node.node.inputs[0], node.frame
        if name.startswith(NEW + _STEM) and not (
            cuts_rows(node) or node.attribute("keep_num_dims")
        ):
            maker = next(other for other in frame.graph.nodes if name in other.outputs)
            dims = node.tensor(maker.inputs[0]).dims
            if maker.op == "RESHAPE" and dims and dims[-1] == node.input(0).shape[-1]:
                source = frame.graph.source
                model.subgraph(source.number).feed(
                    node.node.source, 0, source.indices[maker.inputs[0]]
                )
