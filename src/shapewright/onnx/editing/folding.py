"""Folds the Ifs that the sizes decide, and states the sizes that the loader would misjudge."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from shapewright.algebra import symbols_of
from shapewright.analysis.steps import Step, steps_of
from shapewright.analysis.verdict import taken_frames
from shapewright.engine.frame import Frame
from shapewright.engine.inference import Inference
from shapewright.graph.records import DEPARTURE
from shapewright.onnx.editing.inlining import inline_branch, name_counts
from shapewright.onnx.editing.regions import inner_frames
from shapewright.onnx.editing.writer import NodeWriter
from shapewright.schemas import Proto

SHAPE_READERS = ("Shape", "Size")
_UNSTATED = "/unstated"


def taken_side(step: Step) -> Frame | None:
    """A side that an input's value would choose stays, even where it cannot run."""
    region = step.region
    if step.op != "If" or region is None:
        return None
    if not all(found.is_input for found in symbols_of(*region.conditions)):
        return None
    taken = taken_frames(step.inference, step.frame, region)
    return taken[0] if len(taken) == 1 else None


def misleads_loader(step: Step) -> bool:
    """Whether ONNX's own inference, on which loading and checking rest, finds a false shape."""
    departs = (r.site.node for r in step.frame.scope.remarks if r.kind == DEPARTURE)
    adds_padding = "SAME" in step.attribute("auto_pad", "") and any(
        step.attribute("output_padding", ())
    )
    if not (adds_padding or step.node in departs):
        return False
    before, after = step.input(0).dims, step.outputs[0].dims
    if before is None or after is None or step.op == "Slice":
        return True
    first = 2 if "Pool" in step.op or "Conv" in step.op else 0
    pairs = zip(before[first:], after[first:], strict=False)
    return any(isinstance(a, int) and a != b for a, b in pairs)


def editable_steps(inference: Inference, frame: Frame) -> Iterator[Step]:
    """Those of nested graphs first. Functions are left out, as calls share them."""
    for step in steps_of(inference, frame):
        for inner in inner_frames(step):
            yield from editable_steps(inference, inner)
        yield step


def hides_folds(step: Step, *, arithmetic: bool) -> bool:
    """Whether a call has something in it to fold."""
    frames = (frame for own in step.region.frames for frame in own.walk()) if step.region else ()
    return any(
        taken_side(inner) is not None
        or (arithmetic and inner.op in SHAPE_READERS and inner.outputs[0].is_constant)
        for frame in frames
        for inner in steps_of(step.inference, frame)
    )


class Folder:
    def __init__(self, model: Proto, inference: Inference, *, arithmetic: bool) -> None:
        self._model, self._inference, self._arithmetic = model, inference, arithmetic
        self._uses = name_counts(model)
        self.counts: Counter[str] = Counter()

    def fold(self, frame: Frame, outer: NodeWriter | None = None) -> None:
        graph = frame.graph.source
        writer = NodeWriter(self._model, graph, outer.names if outer else None)
        for step in steps_of(self._inference, frame):
            for inner in inner_frames(step):
                self.fold(inner, writer)
            if (side := taken_side(step)) is not None:
                inline_branch(graph, step.node.source, side.graph.source, writer.names, self._uses)
                self.counts["If"] += 1
            elif self._arithmetic and misleads_loader(step):
                self.counts["stated"] += 1
                self._state_size(step, writer)

    def _state_size(self, step: Step, writer: NodeWriter) -> None:
        """onnxruntime loads by ONNX's own inference, which would pass a false size on."""
        for port, (name, y) in enumerate(zip(step.node.outputs, step.outputs, strict=True)):
            if name and y.dims and 0 not in y.dims and not name.endswith(_UNSTATED):
                raw = step.node.source.output[port] = writer.names.fresh(name + _UNSTATED)
                target = writer.numbers([size if isinstance(size, int) else 0 for size in y.dims])
                writer.graph.node.add(op_type="Reshape", input=[raw, target], output=[name])
