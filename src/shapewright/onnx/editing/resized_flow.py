"""Branches and loops, for freeing sizes within a sample."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

from shapewright.analysis.steps import Step
from shapewright.edits.factors import Axis, axis_of, is_kept, kept, new_of, old_of
from shapewright.edits.seen import Seen, unchanged
from shapewright.onnx.editing.folding import inner_frames

if TYPE_CHECKING:
    from shapewright.onnx.editing.resizing import OnnxResizer


def _agree(resizer: OnnxResizer, step: Step, a: Seen, b: Seen) -> bool:
    """Makes two tensors keep one shape, if they had one."""
    shapes = [None if x.axes is None else [*map(old_of, x.axes)] for x in (a, b)]
    if shapes[0] is None or shapes[0] != shapes[1]:
        reason = "gives sizes that differ from case to case, and cannot follow {new}"
        resizer.forbid(step, (*(a.axes or ()), *(b.axes or ())), reason)
        return False
    for first, second in zip(a.shape, b.shape, strict=True):
        resizer.equations.equate(new_of(first), new_of(second), step)
    return True


def branch(resizer: OnnxResizer, step: Step) -> Sequence[Seen]:
    condition = resizer.seen.get(step.key(0))
    sides = [resizer.walk(frame, {}) for frame in inner_frames(step)]
    if len(sides) == 1 and condition and condition.values != step.input(0).values:
        resizer.doubt(
            f"{step} tests a size, and its other side does not run at the old one",
            f"the other side of {step} holds no sizes",
        )
    outputs = []
    for y, first, *others in zip(step.outputs, *sides, strict=True):
        is_alike = all(_agree(resizer, step, first, other) for other in others)
        outputs.append((first if is_alike else unchanged(y))._replace(values=None, is_data=True))
    return outputs


def _carry(
    resizer: OnnxResizer, step: Step, state: list[Seen], others: list[Seen], first: int
) -> tuple[list[Seen], list[Seen]]:
    """The state after the loop, and what each trip yields. `first` is the body's first state."""
    frames = inner_frames(step)
    if not frames:
        resizer.refuse(step, "makes no trip at the old sizes, so its body cannot be followed")
    given = [x._replace(values=None, is_data=True) for x in (*state, *others)]
    results = resizer.walk(
        frames[-1], dict(zip(frames[-1].graph.inputs[first:], given, strict=True))
    )
    results = results[first // 2 :]
    pairs = zip(given[: len(state)], results, step.outputs, strict=False)
    ends = [x if _agree(resizer, step, x, y) else unchanged(old) for x, y, old in pairs]
    return ends, results[len(state) :]


def _stacked(item: Seen, trips: Axis, at: int) -> Seen:
    if item.axes is None:
        return Seen(None, is_data=True)
    at %= len(item.axes) + 1
    return Seen((*item.axes[:at], trips, *item.axes[at:]), is_data=True)


def loop(resizer: OnnxResizer, step: Step) -> Sequence[Seen]:
    count = step.region.trips if step.region else None
    if count is None:
        return resizer.mapped(step)
    trips = kept(count)
    if step.has(0) and step.input(0).values:
        given = resizer.given(step, 0, step.input(0))
        guess = partial(resizer.guesser.size, step, what="makes a number of trips")
        limit = resizer.loosened(given[0], guess)
        resizer.rewrite_entries(step, 0, "", given, [limit])
        trips = axis_of(limit.old, limit.new) if limit.old == count else trips
    state = [resizer.operand(step, at) for at in range(2, len(step.inputs))]
    ends, yields = _carry(resizer, step, state, [], 2)
    return [*ends, *(_stacked(item, trips, 0) for item in yields)]


def scan(resizer: OnnxResizer, step: Step) -> Sequence[Seen]:
    inputs = [resizer.operand(step, at) for at in range(len(step.inputs)) if step.has(at)]
    count = step.attribute("num_scan_inputs")
    if step.attribute("opset") < 9 or any(x.axes is None for x in inputs):
        return resizer.mapped(step, dict(enumerate(inputs)))
    lengths, slices = [], []
    for x, at in zip(
        inputs[-count:], step.attribute("scan_input_axes") or [0] * count, strict=True
    ):
        lengths.append(x.shape[at])
        slices.append(x._replace(axes=(*x.shape[:at], *x.shape[at:][1:])))
        resizer.equations.equate(new_of(lengths[0]), new_of(lengths[-1]), step)
    resizer.mixes(step, () if is_kept(lengths[0]) else lengths[0])
    ends, yields = _carry(resizer, step, inputs[:-count], slices, 0)
    axes = step.attribute("scan_output_axes") or [0] * len(yields)
    return [*ends, *(_stacked(y, lengths[0], at) for y, at in zip(yields, axes, strict=True))]


HANDLERS = {"If": branch, "Loop": loop, "Scan": scan}
