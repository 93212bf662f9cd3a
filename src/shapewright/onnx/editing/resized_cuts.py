"""Slice and Split, for freeing sizes within a sample."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from itertools import accumulate, pairwise
from typing import TYPE_CHECKING

from shapewright.algebra import Size, ceil_div, total
from shapewright.analysis.steps import Step
from shapewright.edits.equations import Guess
from shapewright.edits.factors import Axis, Factor, axis_of, is_kept, kept, new_of, old_of
from shapewright.edits.seen import Seen
from shapewright.onnx.editing.operands import operand
from shapewright.rules.slicing import ENDLESS

if TYPE_CHECKING:
    from shapewright.onnx.editing.resizing import OnnxResizer

_TO_THE_END = (1 << 31) - 1  # it fits indices of either width


def _boundaries(axis: Axis) -> dict[Size, Size]:
    """The old positions at which a part of the axis ends, with what they become."""
    if len(axis) == 1 and axis[0].parts:
        olds, news = (accumulate(map(size, axis[0].parts)) for size in (old_of, new_of))
        return dict(zip(olds, news, strict=True))
    if len(axis) > 1 and axis[0].is_kept and isinstance(count := axis[0].old, int) and count <= 64:
        return {n * old_of(axis[1:]): n * new_of(axis[1:]) for n in range(1, count + 1)}
    return {}


def _is_block(axis: Axis, start: Size, length: Size) -> bool:
    """Whether a cut takes one index of a fixed outer factor, and all of the inner ones."""
    return len(axis) > 1 and length == old_of(axis[1:]) and start + length in _boundaries(axis)


def _between(axis: Axis, start: Size, old: Size, new: Size) -> Axis:
    """A whole part keeps its factors."""
    parts = axis[0].parts if len(axis) == 1 else ()
    starts = [0, *accumulate(map(old_of, parts))]
    for part, at in zip(parts, starts, strict=False):
        if (at, old_of(part), new_of(part)) == (start, old, new):
            return part
    if old == old_of(axis) and new == new_of(axis):
        return axis
    inner = axis[1:]
    return inner if inner and (old, new) == (old_of(inner), new_of(inner)) else axis_of(old, new)


def moved_index(resizer: OnnxResizer, step: Step, axis: Axis, index: int) -> Size:
    """What an index becomes, counted from the front."""
    old, new, ends = old_of(axis), new_of(axis), _boundaries(axis)
    if index < 0:
        guess = partial(resizer.guesser.from_end, step, -index, old, new)
        if old + index in ends:
            return ends[old + index]
        return new - (1 if index == -1 else resizer.equations.variable(-index, guess))
    if index in ends or not isinstance(old, int) or (index == 0 and old > 1):
        return ends.get(index, index)
    guess = partial(resizer.guesser.index, step, index, old, new)
    if index == 0:
        resizer.checking(lambda: resizer.note(guess()))
        return 0
    return resizer.equations.variable(index, guess)


def _cut(
    resizer: OnnxResizer, step: Step, axis: Axis, start: Factor, end: Factor
) -> tuple[Size, Size]:
    """Where a forward cut starts and ends, counted from the front."""
    old, new = old_of(axis), new_of(axis)

    def computed(bound: Factor) -> Size:
        return bound.new + new if isinstance(bound.old, int) and bound.old < 0 else bound.new

    if not (start.is_kept and isinstance(start.old, int)):
        first = computed(start)
    elif start.old == 0 or (isinstance(old, int) and start.old < -old):
        first = 0
    else:
        first = moved_index(resizer, step, axis, start.old)
    if not (end.is_kept and isinstance(index := end.old, int)):
        return first, computed(end)
    if index == old == 1:
        resizer.forbid(step, [axis], "takes one element of {new}, or all: at 1 they look alike")
    if index >= ENDLESS or index == old:
        return first, new
    if index <= 0 or index in _boundaries(axis) or not isinstance(old, int):
        return first, moved_index(resizer, step, axis, index)
    begin = start.old % old if isinstance(start.old, int) else index
    if index > old or index <= begin:
        return first, index

    def guess() -> Guess:
        found = resizer.guesser.index(step, index, old, new, is_end=True)
        return found._replace(size=found.size - resizer.value(first))

    def check_centre() -> None:
        if resizer.value(new - last) != resizer.value(first):
            resizer.refuse(step, f"crops the middle of {resizer.value(new)}, whose margins change")

    last = first + resizer.equations.variable(index - begin, guess)
    length = Factor(index - begin, last - first)
    resizer.checking(partial(resizer.guesser.check_held, step, length, new))
    if begin == old - index:
        resizer.checking(check_centre)
    return first, last


def cut(resizer: OnnxResizer, step: Step) -> Sequence[Seen]:
    x, dims = resizer.operand(step, 0), step.outputs[0].dims
    starts, ends, chosen, strides = (
        operand(step, at, name) for at, name in enumerate(("starts", "ends", "axes", "steps"), 1)
    )
    is_fixed = all(t is None or t.is_constant for t in (chosen, strides))
    if (
        x.axes is None
        or dims is None
        or not (is_fixed and starts and ends and starts.values and ends.values)
    ):
        return resizer.mapped(step, {0: x}, steering=[1, 2, 3, 4])
    count = len(starts.values)
    given = resizer.given(step, 1, starts), resizer.given(step, 2, ends)
    axes, cuts = list(x.axes), {}
    rows = zip(
        chosen.ints() if chosen else range(count),
        *given,
        strides.ints() if strides else [1] * count,
        strict=True,
    )
    for row, (at, start, end, stride) in enumerate(rows):
        axis = axes[at]
        if is_kept(axis) and x.is_data and start.is_kept and end.is_kept:
            axes[at] = kept(dims[at])
            continue
        is_whole = (start.old, stride) == (0, 1) and dims[at] == old_of(axis)
        if not (is_whole or (stride == 1 and _is_block(axis, start.old, dims[at]))):
            resizer.mixes(step, axis)
        if stride < 0:
            if start.old == -1 and isinstance(end.old, int) and end.old <= -ENDLESS:
                axes[at] = axis_of(dims[at], ceil_div(new_of(axis), -stride))
            else:
                resizer.forbid(step, [axis], "cuts backward from a fixed index of {new}")
                axes[at] = kept(dims[at])
            continue
        first, last = _cut(resizer, step, axis, start, end)
        cuts[row] = first, last, new_of(axis)
        axes[at] = _between(axis, start.old, dims[at], ceil_div(last - first, stride))

    def bounds(side: int) -> list[Size] | None:
        sizes = [resizer.value(entry.new) for entry in given[side]]
        new = sizes[:]
        for row, found in cuts.items():
            position, whole = resizer.value(found[side]), resizer.value(found[2])
            back = position - whole
            is_endless = isinstance(bound := sizes[row], int) and abs(bound) >= ENDLESS
            if not (is_endless or bound == position or bound == back != 0):
                is_from_back = isinstance(back, int) and not isinstance(position, int)
                new[row] = (_TO_THE_END if back == 0 else back) if is_from_back else position
        return None if new == sizes else new

    resizer.rewrite(step, 1, "starts", partial(bounds, 0))
    resizer.rewrite(step, 2, "ends", partial(bounds, 1))
    return [x._replace(axes=tuple(axes), values=None)]


def split(resizer: OnnxResizer, step: Step) -> Sequence[Seen]:
    x, lengths, at = resizer.operand(step, 0), operand(step, 1, "split"), step.attribute("axis", 0)
    if x.axes is not None and lengths is None and step.outputs[1:]:
        if x.axes[at][1:] and x.axes[at][:1] == kept(len(step.outputs)):
            return [x.with_axis(at, x.axes[at][1:])] * len(step.outputs)
        resizer.checking(partial(_check_equal_parts, resizer, step, x.axes[at]))
    if x.axes is None or lengths is None or not lengths.values:
        return resizer.mapped(step, {0: x}, steering=[1])
    axis, given = x.axes[at], resizer.given(step, 1, lengths)
    olds = [0, *accumulate(size.old for size in given)]
    if given[1:] and not all(_is_block(axis, a, b - a) for a, b in pairwise(olds)):
        resizer.mixes(step, axis)
    wanted = given
    if not is_kept(axis) and all(size.is_kept and isinstance(size.old, int) for size in given):
        inner = (
            moved_index(resizer, step, axis, old) for old in olds[1:-1] if isinstance(old, int)
        )
        news = pairwise([0, *inner, new_of(axis)])
        wanted = [Factor(size.old, b - a) for size, (a, b) in zip(given, news, strict=True)]
    resizer.equations.equate(total(size.new for size in wanted), new_of(axis), step)
    resizer.rewrite_entries(step, 1, "split", given, wanted)
    parts = (_between(axis, start, n.old, n.new) for start, n in zip(olds, wanted, strict=False))
    return [x.with_axis(at, part) for part in parts]


def _check_equal_parts(resizer: OnnxResizer, step: Step, axis: Axis) -> None:
    if resizer.changes(axis) and not _boundaries(axis):
        new, count = resizer.value(new_of(axis)), len(step.outputs)
        resizer.doubt(
            f"{step} cuts {new} into {count} parts, of which the number or the length may be fixed",
            f"{step} always gives {count} parts",
        )


HANDLERS = {"Slice": cut, "Split": split}
