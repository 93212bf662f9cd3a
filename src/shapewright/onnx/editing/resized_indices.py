"""Operators that cut or pick at positions, for freeing sizes within a sample."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import accumulate, pairwise
from typing import TYPE_CHECKING

import numpy as np

from shapewright.algebra import Size, ceil_div, product, total
from shapewright.edits.equations import Guess
from shapewright.edits.factors import Axis, Factor, axis_of, is_kept, kept, new_of, old_of
from shapewright.edits.guesses import stays
from shapewright.edits.patterns import Array
from shapewright.edits.seen import Seen
from shapewright.edits.steps import Step
from shapewright.edits.writer import Writer
from shapewright.onnx.editing.operands import operand
from shapewright.onnx.editing.writer import OnnxWriter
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


def _between(axis: Axis, start: Size, old: Size, new: Size) -> Axis:
    """A whole part keeps its factors."""
    parts = axis[0].parts if len(axis) == 1 else ()
    starts = [0, *accumulate(map(old_of, parts))]
    for part, at in zip(parts, starts, strict=False):
        if (at, old_of(part), new_of(part)) == (start, old, new):
            return part
    if old == old_of(axis) and new == new_of(axis):
        return axis
    return (
        axis[1:]
        if axis[1:] and (old, new) == (old_of(axis[1:]), new_of(axis[1:]))
        else axis_of(old, new)
    )


def _position(resizer: OnnxResizer, step: Step, axis: Axis, index: int) -> Size:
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
        first = _position(resizer, step, axis, start.old)
    if not (end.is_kept and isinstance(index := end.old, int)):
        return first, computed(end)
    if index == old == 1:
        resizer.forbid(step, [axis], "takes one element of {new}, or all: at 1 they look alike")
    if index >= ENDLESS or index == old:
        return first, new
    if index <= 0 or index in _boundaries(axis) or not isinstance(old, int):
        return first, _position(resizer, step, axis, index)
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
        resizer.mixes(step, () if is_whole else axis)
        if stride < 0:
            is_flip = start.old == -1 and isinstance(end.old, int) and end.old <= -ENDLESS
            resizer.forbid(
                step, [] if is_flip else [axis], "cuts backward from a fixed index of {new}"
            )
            axes[at] = (
                axis_of(dims[at], ceil_div(new_of(axis), -stride)) if is_flip else kept(dims[at])
            )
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
        resizer.checking(partial(_check_equal_parts, resizer, step, x.axes[at]))
    if x.axes is None or lengths is None or not lengths.values:
        return resizer.mapped(step, {0: x}, steering=[1])
    axis, given = x.axes[at], resizer.given(step, 1, lengths)
    resizer.mixes(step, axis if given[1:] else ())
    olds = [0, *accumulate(size.old for size in given)]
    wanted = given
    if not is_kept(axis) and all(size.is_kept and isinstance(size.old, int) for size in given):
        inner = (_position(resizer, step, axis, old) for old in olds[1:-1] if isinstance(old, int))
        news = pairwise([0, *inner, new_of(axis)])
        wanted = [Factor(size.old, b - a) for size, (a, b) in zip(given, news, strict=True)]
    resizer.equations.equate(total(size.new for size in wanted), new_of(axis), step)
    resizer.rewrite_entries(step, 1, "split", given, wanted)
    parts = (_between(axis, start, n.old, n.new) for start, n in zip(olds, wanted, strict=False))
    return [x._replace(axes=(*x.axes[:at], part, *x.axes[at:][1:]), values=None) for part in parts]


def _check_equal_parts(resizer: OnnxResizer, step: Step, axis: Axis) -> None:
    if resizer.changes(axis) and not _boundaries(axis):
        new, count = resizer.value(new_of(axis)), len(step.outputs)
        resizer.doubt(
            f"{step} cuts {new} into {count} parts, of which the number or the length may be fixed",
            f"{step} always gives {count} parts",
        )


def pick(resizer: OnnxResizer, step: Step) -> Sequence[Seen]:
    """Gather, Scatter and their kin."""
    x, indices = resizer.operand(step, 0), step.input(1)
    is_nd = step.op.endswith("ND")
    if x.axes is None or indices.dims is None or (is_nd and not isinstance(indices.dims[-1], int)):
        return resizer.mapped(step, {0: x})
    first = step.attribute("batch_dims", 0) if is_nd else step.attribute("axis", 0) % len(x.axes)
    picked = x.axes[first : first + (indices.fixed_shape[-1] if is_nd else 1)]
    array = None if step.key(1) in resizer.seen else resizer.array(step, 1)
    if step.op == "Gather" and array is not None and (axes := _unflattened(picked[0], array)):
        resizer.writing(partial(_count_through, resizer, step, axes))
        return [x._replace(axes=(*x.axes[:first], *axes, *x.axes[first + 1 :]), values=None)]
    own = resizer.operand(step, 1, fixed_axes=[indices.rank - 1] * is_nd)
    if array is not None and array.size == 1 and not is_kept(picked[0]):
        resizer.mixes(step, picked[0])
        index = int(array.flat[0])
        position = _position(resizer, step, picked[0], index)

        def moved() -> list[Size] | None:
            new = resizer.value(position)
            back = new - resizer.value(new_of(picked[0]))
            return None if index in (new, back) else [back if isinstance(back, int) else new]

        resizer.rewrite(step, 1, "", moved)
    elif array is not None and array.size:
        columns = np.moveaxis(array, -1, 0) if is_nd else [array]
        for axis, column in zip(picked, columns, strict=True):
            for at in _counting_axes(column, axis):
                resizer.equations.equate(new_of(own.shape[at]), new_of(axis), step)
            resizer.checking(partial(_check_column, resizer, step, axis, column, own))
    elif not own.is_data and own.values is None:
        resizer.checking(partial(_check_computed, resizer, step, picked, own))
    return resizer.mapped(step, {0: x, 1: own}, picks=True)


def _counting_axes(column: Array, axis: Axis) -> Iterator[int]:
    """Those along which the indices run through the whole axis, as a slice to its end does."""
    for at, count in enumerate(column.shape):
        is_whole = count > 1 and count == old_of(axis) and not is_kept(axis)
        if is_whole and (np.moveaxis(column, at, -1) == np.arange(count)).all():
            yield at


def _unflattened(axis: Axis, indices: Array) -> list[Axis] | None:
    """Indices that read all of a merged axis in order give its factors back, as a reshape does."""
    factors = [factor for factor in axis if factor.old != 1]
    is_laid_out = [factor.old for factor in factors] == [n for n in indices.shape if n != 1]
    if is_kept(axis) or len(factors) < max(len(axis), 2) or not is_laid_out:
        return None
    if (indices.ravel() != np.arange(indices.size)).any():
        return None
    return [() if n == 1 else (factors.pop(0),) for n in indices.shape]


def _count_through(resizer: OnnxResizer, step: Step, axes: Sequence[Axis], writer: Writer) -> None:
    if any(map(resizer.changes, axes)):
        assert isinstance(writer, OnnxWriter)
        dims = [resizer.value(new_of(axis)) for axis in axes]
        writer.feed(step.node, 1, writer.reshape(writer.counting(product(dims)), dims))
        resizer.regenerated += 1


def _check_column(resizer: OnnxResizer, step: Step, axis: Axis, column: Array, own: Seen) -> None:
    """Fixed indices on an axis that changes must lie near its front, or count from its end."""
    old, new = old_of(axis), resizer.value(new_of(axis))
    growing = (at for at in range(column.ndim) if resizer.changes(own.shape[at]))
    if not resizer.changes(axis) or any(np.ptp(column, at).any() for at in growing):
        return
    resizer.mixes(step, axis, at_once=True)
    if isinstance(old, int) and (last := int(column.max())) >= 0:
        guess = resizer.guesser.index(step, last, old, new)
        if guess.size != last:
            resizer.refuse(step, f"reads the fixed indices {step.described(1)} from {new}")
        resizer.note(guess)


def _check_computed(resizer: OnnxResizer, step: Step, picked: Sequence[Axis], own: Seen) -> None:
    if any(map(resizer.changes, picked)) and not any(map(resizer.changes, own.axes or ())):
        resizer.note(stays(step, 0, f"reads the fixed indices {step.described(1)}", "indices"))


HANDLERS = {
    "Slice": cut,
    "Split": split,
    **dict.fromkeys(("Gather", "GatherElements", "GatherND"), pick),
    **dict.fromkeys(("Scatter", "ScatterElements", "ScatterND"), pick),
}
