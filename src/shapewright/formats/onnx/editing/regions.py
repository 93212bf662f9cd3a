"""Describes ONNX's branches, loops and sequences."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from shapewright.analysis.node_context import NodeContext
from shapewright.edits import kinds
from shapewright.edits.kinds import Carried, Description, Scanned, Stacked
from shapewright.engine.frame import Frame
from shapewright.formats.onnx.editing.parameters import every, sizes_of
from shapewright.graph.scope import UnknowableError


def inner_frames(node: NodeContext) -> list[Frame]:
    """The graphs of a branch or a loop that may run."""
    region = node.region
    return [f for f in region.frames if not f.is_dead] if region and region.kind != "call" else []


def _live_frames(node: NodeContext) -> tuple[Frame, ...]:
    if not (frames := inner_frames(node)):
        raise UnknowableError
    return tuple(frames)


def _loop(node: NodeContext) -> Description:
    [body] = _live_frames(node)
    count, names = len(node.inputs[2:]), body.graph.inputs
    carried = (Carried(2 + n, (names[2 + n],), 1 + n, n) for n in range(count))
    stacked = (Stacked(1 + port, port, 0) for port in range(count, len(node.outputs)))
    limit = sizes_of(node, 0)[0] if node.has(0) and node.input(0).values else None
    kind = kinds.Loop((body,), tuple(carried), True, (), tuple(stacked), limit)
    return Description(kind, every(node)[2:])


def _scan(node: NodeContext) -> Description:
    [body] = _live_frames(node)
    if node.attribute("opset") < 9:
        raise UnknowableError
    names, count = body.graph.inputs, len(node.inputs) - node.attribute("num_scan_inputs")
    sliced = node.attribute("scan_input_axes") or [0] * (len(node.inputs) - count)
    joined = node.attribute("scan_output_axes") or [0] * (len(node.outputs) - count)
    carried = (Carried(n, (names[n],), n, n) for n in range(count))
    scanned = (Scanned(n, names[n], a % node.input(n).rank) for n, a in enumerate(sliced, count))
    stacked = (Stacked(n, n, a % node.outputs[n].rank) for n, a in enumerate(joined, count))
    kind = kinds.Loop((body,), tuple(carried), False, tuple(scanned), tuple(stacked))
    return Description(kind, every(node))


def _list(action: Any, *data: int) -> Callable[[NodeContext], Description]:
    return lambda node: Description(kinds.List(action), data or every(node))


def _to_list(node: NodeContext) -> Description:
    axis = node.attribute("axis", 0) % node.input(0).rank
    return Description(kinds.List("split", axis), every(node))


def _from_list(node: NodeContext) -> Description:
    return Description(kinds.List("concat", node.attribute("axis") % node.outputs[0].rank))


DESCRIBERS = {
    "If": lambda node: Description(kinds.Branch(_live_frames(node))),
    "Loop": _loop,
    "Scan": _scan,
    "SequenceEmpty": _list("new"),
    "SequenceConstruct": _list("of"),
    "SequenceInsert": _list("write"),
    "SequenceAt": _list("read"),
    "SequenceLength": _list("length"),
    "SplitToSequence": _to_list,
    "ConcatFromSequence": _from_list,
}
