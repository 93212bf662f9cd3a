"""Reads the indices of `tf.signal.frame` as one table. A graph computes them from two ranges."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from shapewright.edits.editor import MOST_ELEMENTS
from shapewright.edits.functions import Array
from shapewright.engine.frame import Frame
from shapewright.graph.nodes import Node

_SUMS = ("Add", "AddV2")
_GATHERS = ("Gather", "GatherV2")
_DEPTH = 4  # a sum of a reshape of a multiple of a range


def frame_indices(frame: Frame, node: Node) -> Array | None:
    """A column of starts plus a row of offsets, if no input has a part in them.

    Only gathers may read the sum, and only as their indices.
    """
    if node.op not in _SUMS or len(node.inputs) != 2 or not node.outputs:
        return None
    graph, name = frame.graph, node.outputs[0]
    dims = frame[name].dims or ()
    if frame[name].dtype not in ("int32", "int64") or len(dims) != 2 or name in graph.outputs:
        return None
    readers = [other for other in graph.nodes if name in other.inputs]
    makers = {y: other for other in graph.nodes for y in other.outputs}
    is_table = (
        bool(readers)
        and all(other.op in _GATHERS and other.inputs[0] != name for other in readers)
        and _is_from_constants(name, makers)
        and {frame[x].dims for x in node.inputs} == {(dims[0], 1), (1, dims[1])}
    )
    return _numbers(frame, name, makers, _DEPTH) if is_table else None


def _is_from_constants(name: str, makers: Mapping[str, Node]) -> bool:
    pending, seen = [name], set[Node]()
    while pending:
        maker = makers.get(pending.pop())
        if maker is None or maker.call.graphs or "Placeholder" in maker.op:
            return False
        if not maker.inputs and maker.op != "Const":
            return False
        if maker not in seen:
            seen.add(maker)
            pending += maker.inputs
    return True


def _numbers(frame: Frame, name: str, makers: Mapping[str, Node], depth: int) -> Array | None:
    y, node = frame[name], makers[name]
    if y.is_constant:
        return np.array(y.values, y.dtype).reshape(y.fixed_shape)
    is_small = y.dims is not None and isinstance(y.size, int) and 0 < y.size <= MOST_ELEMENTS
    if not (depth and is_small and node.op in (*_SUMS, "Mul", "Range", "Reshape", "ExpandDims")):
        return None
    found = [_numbers(frame, x, makers, depth - 1) for x in node.inputs]
    operands = [array for array in found if array is not None]
    if len(operands) < len(found):
        return None
    if node.op == "Range":
        result = np.arange(*(array.item() for array in operands))
    elif node.op == "Mul":
        result = operands[0] * operands[1]
    else:
        result = operands[0] + operands[1] if node.op in _SUMS else operands[0]
    return result.astype(y.dtype).reshape(y.fixed_shape)
