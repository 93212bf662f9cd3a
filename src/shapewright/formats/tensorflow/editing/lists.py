"""Describes TensorLists and TensorArrays. An array's flow stands for the list."""

from __future__ import annotations

from typing import Any, NamedTuple

from shapewright.algebra import Size
from shapewright.analysis.node_context import NodeContext
from shapewright.analysis.tensors import owner
from shapewright.edits import kinds
from shapewright.edits.kinds import Description
from shapewright.formats.tensorflow.editing.parameters import Describer, sizes_of
from shapewright.graph.nodes import Node
from shapewright.graph.scope import UnknowableError
from shapewright.graph.tensor import Collection


class Operands(NamedTuple):
    """The parts that the operands of a list's operator play."""

    action: Any
    data: tuple[int, ...]
    shape: int | None = None  # of the items
    length: int | None = None
    indices: int | None = None  # of the items that it takes or gives
    port: int = 0


OPERANDS = {
    "EmptyTensorList": Operands("new", (), shape=0),
    "TensorListReserve": Operands("new", (), shape=0, length=1),
    "TensorListFromTensor": Operands("unstack", (0,), shape=1),
    "TensorListScatter": Operands("unstack", (0,), shape=2, indices=1),
    "TensorListScatterV2": Operands("unstack", (0,), shape=2, indices=1),
    "TensorListScatterIntoExistingList": Operands("fill", (0, 1), indices=2),
    "TensorListPushBack": Operands("write", (0, 1)),
    "TensorListSetItem": Operands("write", (0, 2, 1)),
    "TensorListGetItem": Operands("read", (0, 1), shape=2),
    "TensorListStack": Operands("stack", (0,), shape=1),
    "TensorListGather": Operands("stack", (0,), shape=2, indices=1),
    "TensorListConcat": Operands("concat", (0,)),
    "TensorListConcatV2": Operands("concat", (0,), shape=1),
    "TensorListLength": Operands("length", (0,)),
    "TensorArrayV3": Operands("new", (), length=0, port=1),
    "TensorArrayScatterV3": Operands("fill", (3, 2), indices=1),
    "TensorArrayWriteV3": Operands("write", (3, 2, 1)),
    "TensorArrayReadV3": Operands("read", (2, 1)),
    "TensorArrayGatherV3": Operands("stack", (2,), indices=1),
    "TensorArrayConcatV3": Operands("concat", (1,)),
    "TensorArraySizeV3": Operands("length", (1,)),
}


def _maker(node: NodeContext, name: str) -> Node | None:
    return next((n for n in owner(node.frame, name).graph.nodes if name in n.outputs), None)


def _asks_for_length(node: NodeContext, at: int) -> bool:
    """Whether the indices count up to the length that the array itself reports."""
    counting = _maker(node, node.node.inputs[at])
    limit = _maker(node, counting.inputs[1]) if counting and counting.op == "Range" else None
    return (
        limit is not None
        and limit.op == "TensorArraySizeV3"
        and limit.inputs[1] in node.node.inputs
    )


def _counts_through_all(node: NodeContext, operands: Operands, at: int) -> bool:
    """Whether the indices are 0, 1, ... for all the items, at the sizes that the file has."""
    name = node.node.inputs[at]
    indices, whole = node.tensor(name), node.tensor(node.node.inputs[operands.data[0]]).held
    is_whole = isinstance(whole, Collection) and whole.length == indices.size
    if operands.action == "stack" and not is_whole:
        return False
    if indices.values is not None:
        return indices.values == tuple(range(len(indices.values)))
    maker = _maker(node, name)
    if maker is None or maker.op != "Range":
        return False
    return [node.tensor(maker.inputs[n]).uniform for n in (0, 2)] == [0, 1]


def _list(node: NodeContext) -> Description:
    operands = OPERANDS[node.op]
    length: Size | None = None
    if operands.indices is not None:
        if not _counts_through_all(node, operands, operands.indices):
            raise UnknowableError
        if _asks_for_length(node, operands.indices):
            return Description(kinds.List(operands.action), (*operands.data, operands.indices))
        length = node.input(operands.indices).size
    elif operands.length is not None:
        length = sizes_of(node, operands.length)[0]
    elif node.attribute("num_elements", -1) >= 0:
        length = node.attribute("num_elements")
    return Description(kinds.List(operands.action, 0, length, port=operands.port), operands.data)


DESCRIBERS: dict[str, Describer] = dict.fromkeys(OPERANDS, _list)
