"""Gather, Scatter and their kin, for freeing sizes within a sample."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from shapewright.algebra import Size, product
from shapewright.analysis.steps import Step
from shapewright.edits.factors import Axis, is_kept, new_of, old_of
from shapewright.edits.guesses import stays
from shapewright.edits.patterns import Array
from shapewright.edits.seen import Seen
from shapewright.edits.writer import Writer
from shapewright.onnx.editing.resized_cuts import moved_index
from shapewright.onnx.editing.writer import OnnxWriter

if TYPE_CHECKING:
    from shapewright.onnx.editing.resizing import OnnxResizer


def pick(resizer: OnnxResizer, step: Step) -> Sequence[Seen]:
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
    own = resizer.operand(step, 1, fixed_axes=[indices.rank - 1] if is_nd else [])
    if array is not None and array.size == 1 and not is_kept(picked[0]):
        resizer.mixes(step, picked[0])
        index = int(array.flat[0])
        position = moved_index(resizer, step, picked[0], index)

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
    **dict.fromkeys(("Gather", "GatherElements", "GatherND"), pick),
    **dict.fromkeys(("Scatter", "ScatterElements", "ScatterND"), pick),
}
