"""Folds the Ifs that the sizes decide, and states the sizes that the loader would misjudge."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from shapewright.algebra import symbols_of
from shapewright.analysis.node_context import NodeContext, contexts_in
from shapewright.analysis.verdict import taken_frames
from shapewright.engine.frame import Frame
from shapewright.engine.inference import Inference
from shapewright.formats.onnx.editing.inlining import inline_branch, name_counts
from shapewright.formats.onnx.editing.regions import inner_frames
from shapewright.formats.onnx.editing.writer import NodeWriter
from shapewright.graph.records import DEPARTURE
from shapewright.schemas import Proto

SHAPE_READERS = ("Shape", "Size")
_UNSTATED = "/unstated"


def taken_side(context: NodeContext) -> Frame | None:
    """A side that an input's value would choose stays, even where it cannot run."""
    region = context.region
    if context.op != "If" or region is None:
        return None
    if not all(found.is_input for found in symbols_of(*region.conditions)):
        return None
    taken = taken_frames(context.inference, context.frame, region)
    return taken[0] if len(taken) == 1 else None


def misleads_loader(context: NodeContext) -> bool:
    """Whether ONNX's own inference, on which loading and checking rest, finds a false shape."""
    departs = (r.site.node for r in context.frame.scope.remarks if r.kind == DEPARTURE)
    adds_padding = "SAME" in context.attribute("auto_pad", "") and any(
        context.attribute("output_padding", ())
    )
    if not (adds_padding or context.node in departs):
        return False
    before, after = context.input(0).dims, context.outputs[0].dims
    if before is None or after is None or context.op == "Slice":
        return True
    first = 2 if "Pool" in context.op or "Conv" in context.op else 0
    pairs = zip(before[first:], after[first:], strict=False)
    return any(isinstance(a, int) and a != b for a, b in pairs)


def editable_nodes(inference: Inference, frame: Frame) -> Iterator[NodeContext]:
    """Those of nested graphs first. Functions are left out, as calls share them."""
    for context in contexts_in(inference, frame):
        for inner in inner_frames(context):
            yield from editable_nodes(inference, inner)
        yield context


def hides_folds(context: NodeContext, *, arithmetic: bool) -> bool:
    """Whether a call has something in it to fold."""
    frames = (
        (frame for own in context.region.frames for frame in own.walk()) if context.region else ()
    )
    return any(
        taken_side(inner) is not None
        or (arithmetic and inner.op in SHAPE_READERS and inner.outputs[0].is_constant)
        for frame in frames
        for inner in contexts_in(context.inference, frame)
    )


class Folder:
    def __init__(self, model: Proto, inference: Inference, *, arithmetic: bool) -> None:
        self._model, self._inference, self._arithmetic = model, inference, arithmetic
        self._uses = name_counts(model)
        self.counts: Counter[str] = Counter()

    def fold(self, frame: Frame, outer: NodeWriter | None = None) -> None:
        graph = frame.graph.source
        writer = NodeWriter(self._model, graph, outer.names if outer else None)
        for context in contexts_in(self._inference, frame):
            for inner in inner_frames(context):
                self.fold(inner, writer)
            if (side := taken_side(context)) is not None:
                inline_branch(
                    graph, context.node.source, side.graph.source, writer.names, self._uses
                )
                self.counts["If"] += 1
            elif self._arithmetic and misleads_loader(context):
                self.counts["stated"] += 1
                self._state_size(context, writer)

    def _state_size(self, context: NodeContext, writer: NodeWriter) -> None:
        """onnxruntime loads by ONNX's own inference, which would pass a false size on."""
        for port, (name, y) in enumerate(zip(context.node.outputs, context.outputs, strict=True)):
            if name and y.dims and 0 not in y.dims and not name.endswith(_UNSTATED):
                raw = context.node.source.output[port] = writer.names.fresh(name + _UNSTATED)
                target = writer.numbers([size if isinstance(size, int) else 0 for size in y.dims])
                writer.graph.node.add(op_type="Reshape", input=[raw, target], output=[name])
