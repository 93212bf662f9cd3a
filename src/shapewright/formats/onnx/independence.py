"""What the proof that samples do not mix must know of the operators, besides their axis rules."""

from __future__ import annotations

from collections.abc import Sequence

from shapewright.analysis.independence import indices
from shapewright.analysis.independence.rules import Move, Operators
from shapewright.analysis.independence.states import BatchDim
from shapewright.analysis.node_context import NodeContext
from shapewright.graph.tensor import Collection

_REARRANGING = ("Cast", "Expand", "Flatten", "Reshape", "Squeeze", "Tile", "Transpose", "Unsqueeze")


def _concatenated(node: indices.Indexing) -> BatchDim | None:
    """The tensors of a sequence, joined on another axis than the batch's."""
    dim, held, dims = node.inputs[0], node.context.input(0).held, node.context.outputs[0].dims
    if not isinstance(dim, BatchDim) or not isinstance(held, Collection) or not dims:
        return None
    axis = node.context.attribute("axis") % len(dims)
    if node.context.attribute("new_axis"):
        return dim._replace(axis=dim.axis + (axis <= dim.axis))
    return None if axis == dim.axis else dim


def _loop_axes(context: NodeContext) -> tuple[Sequence[int], Sequence[int]]:
    return (), [0] * len(context.outputs)


def _scan_axes(context: NodeContext) -> tuple[Sequence[int], Sequence[int]]:
    count = context.attribute("num_scan_inputs")
    states = len(context.inputs) - count
    if not context.region or len(context.region.frames[0].graph.inputs) != len(context.inputs):
        return (), ()  # the first version, which has a batch axis of its own
    sides = (
        (context.inputs[states:], "scan_input_axes"),
        (context.outputs[states:], "scan_output_axes"),
    )
    read, stacked = (
        [
            axis % len(x.dims) if x and x.dims else max(axis, 0)
            for x, axis in zip(tensors, context.attribute(name) or [0] * len(tensors), strict=False)
        ]
        for tensors, name in sides
    )
    return read, stacked


OPERATORS = Operators(
    copies={"Identity"},
    sizes={"Reshape": 1, "Resize": 3, "Slice": 2, "MaxUnpool": 2, "CenterCropPad": 1}
    | {"AffineGrid": 1},
    repeats={"Expand": 1, "Tile": 1, "ConstantOfShape": 0},
    slices={"Slice": 4},
    indexing={
        "Range": indices.counted,
        "Add": indices.added,
        "Mul": indices.scaled,
        "Concat": indices.joined,
        "ConcatFromSequence": _concatenated,
        "Where": indices.selected,
        "Gather": lambda node: indices.gathered(node, node.context.attribute("axis", 0)),
        "GatherND": indices.gathered_by_coordinates,
        "ScatterND": indices.scattered,
    }
    | dict.fromkeys(_REARRANGING, indices.rearranged),
    joins={"Concat", "Split"},
    positions={"ArgMax", "ArgMin"},
    moves={"SequenceInsert": Move({0: 0, 1: 0}), "SequenceAt": Move({0: 0})},
    scans={"Loop": _loop_axes, "Scan": _scan_axes},
)
