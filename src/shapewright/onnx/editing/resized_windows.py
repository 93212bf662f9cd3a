"""Pads, pools and convolutions, whose attributes may have been worked out from the traced size."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, cast

from shapewright.algebra import Size
from shapewright.analysis.steps import Step
from shapewright.edits.equations import Doubt, Guess
from shapewright.edits.factors import Axis, Factor, axis_of, is_kept, kept, merged, new_of, old_of
from shapewright.edits.guesses import stays
from shapewright.edits.seen import Seen
from shapewright.edits.writer import Writer
from shapewright.onnx.editing.operands import operand
from shapewright.onnx.editing.writer import OnnxWriter

if TYPE_CHECKING:
    from shapewright.onnx.editing.resizing import OnnxResizer

_WIDEST_PLAIN_POOL = 3
_MOST_ADAPTIVE_CELLS = 8


def pad(resizer: OnnxResizer, step: Step) -> Sequence[Seen]:
    x, pads, dims = resizer.operand(step, 0), operand(step, 1, "pads"), step.outputs[0].dims
    if x.axes is None or dims is None or pads is None or not pads.values:
        return resizer.mapped(step, {0: x}, steering=[1, 3])
    chosen = step.input(3).ints() if step.has(3) else range(len(dims))
    given = resizer.given(step, 1, pads)
    axes, wanted = list(x.axes), given[:]
    for row, at in enumerate(chosen):
        axis, before, after = axes[at], given[row], given[row + len(chosen)]
        if before.new == after.new == 0:
            continue
        resizer.mixes(step, axis)
        if not is_kept(axis) and before.is_kept and after.is_kept and isinstance(dims[at], int):
            wanted[row] = before = resizer.loosened(before, partial(_front, resizer, step, axis))
            if (
                isinstance(after.old, int)
                and isinstance(before.old, int)
                and after.old > before.old
            ):
                guess = partial(_back, resizer, step, at, axis, before, after.old)
                after = Factor(after.old, resizer.equations.variable(after.old, guess))
            else:
                after = resizer.loosened(after, partial(_front, resizer, step, axis))
            wanted[row + len(chosen)] = after
        new = new_of(axis) + before.new + after.new
        axes[at] = kept(dims[at]) if is_kept((*axis, before, after)) else axis_of(dims[at], new)
    resizer.rewrite_entries(step, 1, "pads", given, wanted)
    return [x._replace(axes=tuple(axes), values=None)]


def _front(resizer: OnnxResizer, step: Step, axis: Axis, amount: int) -> Guess:
    """A pad is as wide as its axis, or wider, only if it was computed from it."""
    old = old_of(axis)
    if resizer.changes(axis) and isinstance(old, int) and amount >= max(old - 1, 4):
        return stays(
            step, amount, f"pads by {amount}, which may rest on {resizer.value(new_of(axis))}"
        )
    return Guess(amount)


def _back(
    resizer: OnnxResizer, step: Step, at: int, axis: Axis, before: Factor, amount: int
) -> Guess:
    if not resizer.changes(axis):
        return Guess(amount)
    size = resizer.value(new_of(axis) + before.new)
    what = f"pads the end of {size} by {amount}, which may have been worked out for the old size"
    window = resizer.windows.get((step.output_key(0), step.outputs[0].shape[at]))
    if window is None or amount >= window:
        return stays(step, amount, what, "padding")
    return Guess(-size % window, Doubt(f"{step} {what}", f"{step} pads to a multiple of {window}"))


def slide(resizer: OnnxResizer, step: Step) -> Sequence[Seen]:
    x = resizer.operand(step, 0)
    spatial = (x.axes or ())[2:]
    if "Pool" in step.op and not is_kept(merged(spatial)) and _is_global(step, spatial):
        resizer.writing(partial(_make_global, resizer, step, spatial))
        return [resizer.derived(step, [x], (*x.shape[:2], *[()] * len(spatial)), spatial)]
    for at, axis in enumerate(spatial):
        resizer.checking(partial(_check_window, resizer, step, at, axis))
    if step.attribute("output_shape"):
        resizer.forbid(step, spatial, "has a fixed output_shape, which cannot follow {new}")
    return resizer.mapped(step, {0: x})


def _is_global(step: Step, spatial: Sequence[Axis]) -> bool:
    kernel: Sequence[Size] = step.attribute("kernel_shape", ())
    is_plain = step.op == "MaxPool" and max(step.attribute("kernel_shape")) <= _WIDEST_PLAIN_POOL
    is_whole = [*kernel] == [*map(old_of, spatial)] and not any(step.attribute("pads", ()))
    return is_whole and not is_plain and len(step.outputs) == 1 and step.op != "LpPool"


def _make_global(resizer: OnnxResizer, step: Step, spatial: Sequence[Axis], writer: Writer) -> None:
    if any(map(resizer.changes, spatial)):
        problem = f"{step} pools over the whole old size, which may be its window or may be global"
        resizer.doubt(problem, f"{step} is a global pool")
        cast(OnnxWriter, writer).become(step.node, f"Global{step.op}", step.node.inputs[0])
        resizer.rewritten.add(step.node)


def _check_window(resizer: OnnxResizer, step: Step, at: int, axis: Axis) -> None:
    if not resizer.changes(axis):
        return
    count, old = step.input(0).rank - 2, old_of(axis)
    stride = (step.attribute("strides") or [1] * count)[at]
    before, after = (step.attribute("pads") or [0] * 2 * count)[at::count]
    if stride > 1 and before < after and "Transpose" not in step.op:
        problem = f"{step} pads unevenly, as SAME padding does at some sizes and not at others"
        resizer.doubt(problem, "uneven padding stays as it is")
    if "Pool" not in step.op or before or after or not isinstance(old, int):
        return
    kernel = step.attribute("kernel_shape")[at]
    is_coarse = old // kernel <= _MOST_ADAPTIVE_CELLS
    widest = _WIDEST_PLAIN_POOL - 1 if is_coarse else _WIDEST_PLAIN_POOL
    is_plain = step.op == "MaxPool" and kernel <= widest and kernel < old
    if not is_plain and (kernel == old > 1 or (kernel == stride and old % kernel == 0)):
        problem = "divides its axis evenly, as an adaptive pool does when it is traced"
        if kernel > _WIDEST_PLAIN_POOL and is_coarse:
            resizer.refuse(step, problem)
        if kernel > 1 or set(step.attribute("kernel_shape")) == {1}:
            resizer.doubt(f"{step} {problem}", f"{step} has a fixed window")


def sample(resizer: OnnxResizer, step: Step) -> Sequence[Seen]:
    """A grid of a fixed size may have been made for the size of the image."""
    x, grid = resizer.operand(step, 0), resizer.operand(step, 1)
    for source, axis in zip((x.axes or ())[2:], (grid.axes or ())[1:], strict=False):
        size = Factor(old_of(axis), new_of(axis))
        resizer.checking(partial(resizer.guesser.check_held, step, size, new_of(source)))
    return resizer.mapped(step, {0: x, 1: grid})


HANDLERS = {
    "GridSample": sample,
    "Pad": pad,
    **dict.fromkeys(("Conv", "ConvInteger", "QLinearConv", "ConvTranspose", "DeformConv"), slide),
    **dict.fromkeys(("MaxPool", "AveragePool", "LpPool"), slide),
    **dict.fromkeys(("com.microsoft.FusedConv", "com.microsoft.QLinearAveragePool"), slide),
}
