"""Nodes that keep a graph from being imported, although their kernels would not fail.

TensorFlow infers shapes as it imports, past each Switch, so also on a side that is not taken.
It is stricter with most windows than its kernels are. It does not look into functions.
"""

from __future__ import annotations

from collections.abc import Iterator

from shapewright.engine.at_load import LoadFault, Seen, outputs_at_load, surest
from shapewright.engine.frame import Frame
from shapewright.formats.tensorflow.attributes import read_pattern
from shapewright.formats.tensorflow.operations import node_of
from shapewright.formats.tensorflow.ops.control_flow import passed_on
from shapewright.graph.nodes import Node
from shapewright.graph.records import AssertionTemplate, Site

# The import refuses whatever their rules do.
_CHECKED_NAMES = """
    Add AddV2 BatchMatMulV2 BiasAdd ConcatV2 MatMul Maximum Mean Minimum Mul Pack RealDiv Reshape
    SquaredDifference Squeeze Sub Sum
"""
# It finds every number that their rules do.
_INFERRED_NAMES = """
    Abs Cast Const Exp ExpandDims Identity Neg Relu Relu6 Rsqrt Sigmoid Softmax Sqrt Tanh Transpose
"""
_WINDOWS = "AvgPool AvgPool3D Conv2D Conv3D DepthwiseConv2dNative MaxPool MaxPool3D"
# It counts their windows as their kernels do, and only if it knows all of the image's sides.
_LENIENT = {"Dilation2D", "ExtractImagePatches", "ExtractVolumePatches"}
_CHECKED = {*_CHECKED_NAMES.split(), *_WINDOWS.split()}
_INFERRED = {*_CHECKED, *_INFERRED_NAMES.split()}


class ImportCheck:
    """For one model's main graph. The given sizes have no bearing on a fault, so it is kept."""

    def __init__(self) -> None:
        self._faults: dict[str, LoadFault | None] = {}  # by prefix

    def __call__(self, frame: Frame) -> None:
        if frame.scope.failed or not _is_suspect(frame):
            return
        if (prefix := frame.scope.prefix) not in self._faults:
            self._faults[prefix] = surest(_faults(frame, dict(_placeholders(frame)), None))
        if fault := self._faults[prefix]:
            fault.record(frame)


def _must_fit(node: Node) -> bool:
    """Whether the import refuses a window that overhangs. For a gradient it counts none."""
    if "padding" not in node.call.attributes or node.op in _LENIENT:
        return False
    return "Backprop" not in node.op and "Grad" not in node.op


def is_empty_window(frame: Frame, node: Node) -> bool:
    y = frame.get(node.outputs[0]) if _must_fit(node) and node.outputs else None
    return y is not None and 0 in (y.dims or ())


def _is_suspect(frame: Frame) -> bool:
    sides = [*_sides(frame)]
    failed = (r.template for side in sides for r in side.scope.requirements if r.condition is False)
    return any(not isinstance(own, AssertionTemplate) for own in failed) or any(
        is_empty_window(own, node) for own in (frame, *sides) for node in own.graph.nodes
    )


def _sides(frame: Frame) -> Iterator[Frame]:
    for node, region in frame.regions.items():
        for side in region.frames if region.kind == "branch" and not node.call.is_idle else ():
            if side.graph.keeps_names:
                yield side
                yield from _sides(side)


def _placeholders(frame: Frame) -> Iterator[tuple[str, Seen]]:
    source = frame.graph.source
    for tensor, name in source.fed.items():
        op = source.tree.body[node_of(tensor)]
        if op.kind.op == "Placeholder" and "shape" in op.proto.attr:
            shape = op.proto.attr["shape"].shape
            if shape.dim:
                yield name, Seen(frame[name].dtype, read_pattern(shape), is_sure=True)


def _faults(frame: Frame, seen: dict[str, Seen], holder: Site | None) -> Iterator[LoadFault]:
    for node in frame.graph.nodes:
        site, region = Site(frame.scope.prefix, node), frame.regions.get(node)
        for side in region.frames if region and region.kind == "branch" else ():
            if side.graph.keeps_names and not node.call.is_idle:
                yield from _faults(side, seen, holder or site)
        if node.call.graphs:
            continue
        inputs = [seen.get(name, Seen()) for name in node.inputs]
        is_sure = all(x.is_sure for x in inputs)
        outputs = outputs_at_load(node, inputs, is_strict=_must_fit(node))
        if isinstance(outputs, str):
            if (holder and node.op != "Assert") or is_empty_window(frame, node):
                yield LoadFault(site, holder or site, outputs, is_sure and node.op in _CHECKED)
            continue
        is_sure &= node.op in _INFERRED or node.call.rule is passed_on
        for name, y in zip(node.outputs, outputs, strict=False):
            values = y.values if y.is_constant else None
            # Whether the import computes a constant depends on what reads it.
            is_computed = values is not None and node.op != "Const"
            pattern = y.pattern
            if node.op in _LENIENT and pattern and None in pattern[1:-1]:
                pattern = (pattern[0], *[None] * (len(pattern) - 2), pattern[-1])
            seen.setdefault(name, Seen(y.dtype, pattern, values, is_sure and not is_computed))
