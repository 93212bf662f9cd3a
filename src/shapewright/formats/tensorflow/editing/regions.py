"""Describes calls, branches and loops, be they functions or TensorFlow 1's Switch and Merge."""

from __future__ import annotations

from shapewright.analysis.node_context import NodeContext
from shapewright.edits import kinds
from shapewright.edits.kinds import Carried, Description
from shapewright.engine.frame import Region
from shapewright.formats.tensorflow.editing.parameters import every, sizes_of
from shapewright.graph.scope import UnknowableError


def describe(node: NodeContext, region: Region) -> Description:
    if region.kind == "call":
        return Description(kinds.Call(region.frames[0]), every(node))
    live = tuple(frame for frame in region.frames if not frame.is_dead)
    if region.kind == "branch" and live:
        return Description(kinds.Branch(live), every(node))
    if len(live) < len(region.frames):
        raise UnknowableError
    if node.op == "For":
        state = enumerate(live[0].graph.inputs[1:])
        carried = tuple(Carried(3 + at, (name,), at, at) for at, name in state)
        if (sizes_of(node, 0), sizes_of(node, 2)) != ((0,), (1,)):
            return Description(kinds.Loop(live, carried, has_test=False), every(node))
        kind = kinds.Loop(live, carried, has_test=False, limit=sizes_of(node, 1)[0])
        return Description(kind, every(node)[3:])
    # The body of a TensorFlow 1 loop has no inputs: it reads the tensors of the test.
    names = [frame.graph.inputs or [""] * len(node.inputs) for frame in live]
    carried = tuple(Carried(at, tuple(own[at] for own in names), at, at) for at in every(node))
    return Description(kinds.Loop(live, carried), every(node))
