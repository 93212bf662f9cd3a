"""Makes a node take the batch on a new axis in front of a sample's own."""

from __future__ import annotations

from string import ascii_letters
from typing import TYPE_CHECKING

from shapewright.analysis.steps import Step
from shapewright.edits.places import FRONT
from shapewright.onnx.editing.operands import assign, operand
from shapewright.onnx.editing.writer import set_attribute
from shapewright.rules.einsum import parse_equation

if TYPE_CHECKING:
    from shapewright.onnx.editing.batching import OnnxBatcher

_BROADCAST = (
    *("Add", "Sub", "Mul", "Div", "Mod", "Pow", "Min", "Max", "Sum", "Mean", "Where", "PRelu"),
    *("And", "Or", "Xor", "BitwiseAnd", "BitwiseOr", "BitwiseXor", "BitShift", "MatMul"),
    *("Equal", "Less", "LessOrEqual", "Greater", "GreaterOrEqual"),
)
# The default of the attribute `axis`. Only the first input may differ from sample to sample.
_AXIS = {
    **dict.fromkeys(("ArgMax", "ArgMin", "Split", "Gather", "LogCumSumExp"), 0),
    **dict.fromkeys(("Softmax", "LogSoftmax", "Hardmax", "TopK", "OneHot", "LpNormalization"), -1),
    **dict.fromkeys(("LayerNormalization", "RMSNormalization"), -1),
}
# As those, but all their inputs must have the batch.
_JOINING = {"Concat": 1, "GatherElements": 0, "ScatterElements": 0, "Scatter": 0}
_FROM_THE_BACK = ("Trilu", "Det")


def lift(batcher: OnnxBatcher, step: Step) -> bool:
    """Changes nothing unless it succeeds."""
    batched, op = batcher.batched(step), step.op
    if op in _BROADCAST:
        return _broadcast(batcher, step)
    if op == "Einsum":
        return _einsum(batcher, step)
    if op not in _JOINING and {*batched} != {0}:
        return False
    if op in _AXIS or op in _JOINING:
        is_flat = "max" in op.lower() and op[:3] != "Arg" and batcher.writer.opset < 13
        axis = step.attribute("axis", 1 if is_flat else {**_AXIS, **_JOINING}[op])
        set_attribute(step.node.source, "axis", axis + (axis >= 0))
    elif not (op in _FROM_THE_BACK or _shift_axes(batcher, step)):
        return False
    for at in range(len(step.inputs)) if op in _JOINING else [0]:
        batcher.bring(step, at, FRONT)
    return True


def _broadcast(batcher: OnnxBatcher, step: Step) -> bool:
    if step.op == "MatMul" and min(step.input(0).rank, step.input(1).rank) < 2:
        return False
    for at, place in batcher.batched(step).items():
        batcher.writer.feed(step.node, at, batcher.aligned(step, at, place, step.outputs[0].rank))
    return True


def _einsum(batcher: OnnxBatcher, step: Step) -> bool:
    equation, batched = step.attribute("equation"), batcher.batched(step)
    terms, output = parse_equation(equation)
    label = next(letter for letter in ascii_letters if letter not in equation)
    if not any("..." in term for term in terms):
        output = output.replace("...", "")
    terms = [label * (at in batched) + term for at, term in enumerate(terms)]
    set_attribute(step.node.source, "equation", f"{','.join(terms)}->{label}{output}")
    for at in batched:
        batcher.bring(step, at, FRONT)
    return True


def _shift_axes(batcher: OnnxBatcher, step: Step) -> bool:
    """For operators that list their axes, or a number for each axis."""
    op, writer, rank = step.op, batcher.writer, step.input(0).rank
    if op == "Tile" or (op == "Pad" and not step.has(3)):
        x = operand(step, 1, "pads")
        if x is None or x.values is None or None in x.values:
            return False
        sizes = (1, *x.values) if op == "Tile" else (0, *x.values[:rank], 0, *x.values[rank:])
        assign(writer, step, 1, "pads", sizes)
        return True
    is_reduction = op.startswith("Reduce") or op == "MeanVarianceNormalization"
    at = 1 if is_reduction or op in ("CumSum", "CumProd") else {"Slice": 3, "Pad": 3}.get(op)
    axes = operand(step, at, "axes") if at else None
    if at is None or (axes is not None and not axes.is_constant):
        return False
    listed = axes.ints() if axes else ()
    if not listed and op == "Slice":
        starts = operand(step, 1, "starts")
        listed = tuple(range(len(starts.values))) if starts and starts.values else ()
    elif not listed and op.startswith("Reduce") and not step.attribute("noop_with_empty_axes"):
        listed = tuple(range(rank))
    if not listed:
        return False
    shifted = [axis + (axis >= 0) for axis in listed]
    since = {"Slice": 10, "ReduceSum": 13}.get(op, 18 if is_reduction else 0)
    if writer.opset < since or op == "MeanVarianceNormalization":
        set_attribute(step.node.source, "axes", shifted)
    else:
        assign(writer, step, at, "", shifted, step.input(1).dtype if op == "Slice" else None)
    return True
