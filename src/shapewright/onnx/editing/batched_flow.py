"""Branches, loops and sequences, for giving a model a batch. All samples must take one path."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

from shapewright.analysis.steps import Step
from shapewright.analysis.tensors import qualified
from shapewright.edits.batching import Places, reached
from shapewright.edits.places import FRONT, Place
from shapewright.engine.frame import Frame
from shapewright.graph.tensor import Collection, Shape, Tensor
from shapewright.onnx.editing.folding import SHAPE_READERS, inner_frames
from shapewright.onnx.editing.writer import OnnxWriter, set_attribute

if TYPE_CHECKING:
    from shapewright.onnx.editing.batching import OnnxBatcher

_OWN_PATH = "rests on the data of each sample, so the samples would take different paths"


@contextmanager
def _inside(batcher: OnnxBatcher, writer: OnnxWriter) -> Iterator[None]:
    outer, batcher.writer = batcher.writer, writer
    yield
    batcher.writer = outer


def _result(batcher: OnnxBatcher, frame: Frame, at: int) -> Place | None:
    return batcher.places.get(qualified(frame, frame.graph.outputs[at]))


def _deliver(batcher: OnnxBatcher, frame: Frame, at: int, place: Place | None) -> None:
    name, source = frame.graph.outputs[at], _result(batcher, frame, at)
    if place is not None and place != source:
        moved = batcher.layouts.move(batcher.writer, name, batcher.dims(frame, name), source, place)
        frame.graph.source.output[at].name = batcher.writer.op("Identity", moved, unique=True)


def _natural(dims: Shape) -> Place:
    return Place(dims.index(1)) if 1 in dims else FRONT


def _is_empty_list(x: Tensor) -> bool:
    return isinstance(x.held, Collection) and x.held.length == 0


def branch(batcher: OnnxBatcher, step: Step) -> Places:
    if batcher.place(step, 0):
        batcher.refuse(step, _OWN_PATH)
    sides = [(frame, batcher.writer_for(frame, batcher.writer)) for frame in inner_frames(step)]
    for frame, writer in sides:
        with _inside(batcher, writer):
            batcher.walk(frame, {})
    places = []
    for at in range(len(step.outputs)):
        found = [place for frame, _ in sides if (place := _result(batcher, frame, at))]
        places.append(found[0] if found and found[0].before == 1 else FRONT if found else None)
        for frame, writer in sides:
            with _inside(batcher, writer):
                _deliver(batcher, frame, at, places[-1])
    return places


def _body(
    batcher: OnnxBatcher, step: Step, first: int, count: int, slices: Sequence[Place | None] = ()
) -> tuple[Places, Places]:
    """The places of the state, which starts at the input `first`, and of what each trip yields."""
    [frame] = inner_frames(step) or [batcher.refuse(step, "never runs its body")]
    graph, shift = frame.graph, first // 2
    names = graph.inputs[first : first + count]
    outside = {n for n in graph.captures if qualified(step.frame, n) in batcher.places}
    outside |= {n for n, place in zip(graph.inputs[first + count :], slices, strict=True) if place}
    state = [batcher.place(step, first + at) for at in range(count)]
    for _ in range(count):
        found = reached(
            graph, outside | {n for n, p in zip(names, state, strict=True) if p}, SHAPE_READERS
        )
        for at, place in enumerate(state):
            if place is None and graph.outputs[shift + at] in found:
                is_list = _is_empty_list(step.input(first + at))
                state[at] = FRONT if is_list else _natural(batcher.dims(frame, names[at]))
    for at, place in enumerate(state):
        if place is not None and not _is_empty_list(step.input(first + at)):
            state[at] = steady = place if place.before == 1 else FRONT
            batcher.bring(step, first + at, steady)
    with _inside(batcher, batcher.writer_for(frame, batcher.writer)):
        batcher.walk(frame, dict(zip(graph.inputs[first:], (*state, *slices), strict=True)))
        if shift and _result(batcher, frame, 0):
            batcher.refuse(step, _OWN_PATH)
        for at, place in enumerate(state):
            _deliver(batcher, frame, shift + at, place)
    return state, [_result(batcher, frame, at) for at in range(shift + count, len(graph.outputs))]


def _stacked(place: Place | None, axis: int) -> Place | None:
    """Where the batch is once an axis for the trips has been put in."""
    return place and place._replace(axis=place.axis + (place.axis >= axis))


def _yielded(batcher: OnnxBatcher, step: Step, port: int, place: Place | None) -> Place | None:
    if place != FRONT:
        return _stacked(place, 0)
    # The trips come before the batch, which so lies inside the first axis of the result.
    name, dims, writer = step.node.outputs[port], step.outputs[port].shape, batcher.writer
    raw = step.node.source.output[port] = writer.names.fresh(f"{name}/stacked")
    merged = writer.op("Reshape", raw, writer.vector((-1, *dims[1:])))
    writer.graph.node.add(op_type="Identity", input=[merged], output=[name])
    writer.offer(raw, dims[:1])
    return Place(0, dims[0])


def loop(batcher: OnnxBatcher, step: Step) -> Places:
    if batcher.place(step, 0) or batcher.place(step, 1):
        batcher.refuse(step, _OWN_PATH)
    state, yields = _body(batcher, step, 2, len(step.inputs) - 2)
    ports = range(len(state), len(step.outputs))
    return [*state, *(_yielded(batcher, step, n, p) for n, p in zip(ports, yields, strict=False))]


def scan(batcher: OnnxBatcher, step: Step) -> Places:
    batcher.writer.require_opset(9, "A batch in Scan")
    count = step.attribute("num_scan_inputs")
    first = len(step.inputs) - count
    axes = list(step.attribute("scan_input_axes") or [0] * count)
    slices: list[Place | None] = []
    for n, at in enumerate(range(first, len(step.inputs))):
        place = batcher.place(step, at)
        axes[n] %= len(batcher.dims(step.frame, step.node.inputs[at]))
        if place is not None and place.axis in (axes[n], FRONT.axis):
            batcher.bring(step, at, FRONT)
            axes[n], place = axes[n] + 1, FRONT
        elif place is not None:
            place = place._replace(axis=place.axis - (place.axis > axes[n]))
        slices.append(place)
    set_attribute(step.node.source, "scan_input_axes", axes)
    state, yields = _body(batcher, step, 0, first, slices)
    stacked = step.attribute("scan_output_axes") or [0] * len(yields)
    axes = [axis % y.rank for axis, y in zip(stacked, step.outputs[first:], strict=True)]
    pairs = list(zip(yields, axes, strict=True))
    if pairs:
        set_attribute(step.node.source, "scan_output_axes", [a + (p == FRONT) for p, a in pairs])
    return [*state, *(FRONT if p == FRONT else _stacked(p, axis) for p, axis in pairs)]


def to_sequence(batcher: OnnxBatcher, step: Step) -> Places:
    """The place of a sequence is that of its tensors."""
    if {*batcher.batched(step)} != {0}:
        batcher.refuse(step, "cuts at places that the data of each sample decides")
    batcher.bring(step, 0, FRONT)
    axis = step.attribute("axis", 0)
    set_attribute(step.node.source, "axis", axis + (axis >= 0))
    return [FRONT]


def into_sequence(batcher: OnnxBatcher, step: Step) -> Places:
    is_insert = step.op == "SequenceInsert"
    if is_insert and not (batcher.place(step, 0) or _is_empty_list(step.input(0))):
        batcher.refuse(step, "adds a tensor of each sample to a sequence that they share")
    if is_insert and batcher.place(step, 2):
        batcher.refuse(step, "inserts at a place that the data of each sample decides")
    for at in [1] if is_insert else range(len(step.inputs)):
        batcher.bring(step, at, FRONT)
    return [FRONT]


def from_sequence(batcher: OnnxBatcher, step: Step) -> Places:
    if {*batcher.batched(step)} != {0} or batcher.place(step, 0) != FRONT:
        batcher.refuse(step, "picks a tensor by the data of each sample")
    if step.op == "ConcatFromSequence":
        axis = step.attribute("axis")
        set_attribute(step.node.source, "axis", axis + (axis >= 0))
    return [] if step.op == "SequenceLength" else [FRONT]


HANDLERS = {
    "If": branch,
    "Loop": loop,
    "Scan": scan,
    **dict.fromkeys(("SequenceInsert", "SequenceConstruct"), into_sequence),
    "SplitToSequence": to_sequence,
    **dict.fromkeys(("SequenceAt", "SequenceLength", "ConcatFromSequence"), from_sequence),
}
