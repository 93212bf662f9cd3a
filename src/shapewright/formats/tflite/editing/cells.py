"""Gives the state of a fused LSTM, RNN or SVDF another batch.

The state is a variable tensor, which starts as zeros and which LiteRT never resizes. While a model
is edited, an operator makes that tensor, so that inference finds its shape. That must be fixed in
the end: a run that made its state anew would forget the runs before it.
"""

from __future__ import annotations

from collections.abc import Iterator

from shapewright.analysis.node_context import NodeContext, final
from shapewright.engine.frame import Frame
from shapewright.engine.inference import Inference
from shapewright.errors import ModelError
from shapewright.formats.tflite.editing.builders import NEW, SubgraphBuilder
from shapewright.formats.tflite.editing.declarations import with_dims
from shapewright.formats.tflite.schema import Table
from shapewright.graph.nodes import Node

_NAME = NEW + "state"


def stand_in(graph: SubgraphBuilder, node: NodeContext, operand: int, made: int) -> int:
    """The variable tensor that takes the place of an operand, with the shape of `made`."""
    name, own = node.node.inputs[operand], node.frame.graph
    if [*own.outputs, *(x for other in own.nodes for x in other.inputs)].count(name) > 1:
        raise ModelError(
            f"{node} keeps its state in {node.described(operand)}, which is read elsewhere too"
        )
    index = graph.add_tensor(graph.tensors[made].replace(name=_NAME, is_variable=True))
    return graph.add("ZEROS_LIKE", [made], index)


def stand_ins(inference: Inference) -> Iterator[tuple[Frame, Node]]:
    """The nodes that make them."""
    for frame in inference.frame.walk():
        for node in frame.graph.nodes:
            name = node.outputs[0] if node.op == "ZEROS_LIKE" and node.outputs else ""
            if name.startswith(_NAME) and frame.graph.source.tensor(name).is_variable:
                yield frame, node


def with_stored_states(model: Table, inference: Inference) -> Table:
    """The makers of those whose shape is fixed write spare tensors. All else keeps its number."""
    subgraphs = [*model.subgraphs]
    for frame, node in stand_ins(inference):
        source, dims = frame.graph.source, final(inference, frame, node.outputs[0]).dims
        if dims is not None and all(isinstance(size, int) for size in dims):
            own, index = subgraphs[source.number], source.indices[node.outputs[0]]
            tensors, operators = [*own.tensors], [*own.operators]
            maker = operators[node.source]
            tensors[index] = with_dims(tensors[index], dims)
            tensors.append(tensors[index].replace(name=None, is_variable=None))
            operators[node.source] = maker.replace(outputs=(len(tensors) - 1,))
            subgraphs[source.number] = own.replace(
                tensors=tuple(tensors), operators=tuple(operators)
            )
    return model.replace(subgraphs=tuple(subgraphs))


def require_stored_states(inference: Inference) -> None:
    for frame, maker in stand_ins(inference):
        cell = next(node for node in frame.graph.nodes if maker.outputs[0] in node.inputs)
        dims = final(inference, frame, maker.outputs[0]).dims
        raise ModelError(
            f"Cannot free the sizes: {NodeContext(inference, frame, cell)} would keep its state in "
            f"a tensor of {[*(dims or ())]}, and LiteRT does not resize that with the inputs. Give "
            "the batch a number with --input, and write one file for each batch size."
        )
