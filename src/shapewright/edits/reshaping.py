"""Follows the factors of axes through a reshape."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from itertools import pairwise

from shapewright.algebra import Size
from shapewright.analysis.steps import Step
from shapewright.edits.equations import Doubt, Guess
from shapewright.edits.factors import Axis, Factor, deal, kept, new_of, old_of
from shapewright.edits.resizing import Resizer
from shapewright.edits.seen import Seen


def reshaped(resizer: Resizer, step: Step, x: Seen, given: Sequence[Factor] = ()) -> list[Axis]:
    """The axes after a reshape. Entries of its target that are computed from sizes hold."""
    target = step.outputs[0].dims
    if x.axes is None or target is None:
        resizer.forbid(step, x.axes or (), "reshapes a size of {new} to an unknown rank")
        return list(map(kept, target or ()))
    dealt = deal(x.axes, target, partial(_split, resizer, step))
    if dealt is None:
        reason = f"reshapes {step.described(0)} to {list(target)}, which cuts across {{new}}"
        resizer.forbid(step, x.axes, reason)
        return list(map(kept, target))
    reason = f"reshapes {step.described(0)}, where the place of {{new}} cannot be seen at 1"
    resizer.forbid(step, [(factor,) for factor in dealt.unplaced], reason)
    for outer, inner in pairwise(target):
        if isinstance(inner, int):
            resizer.windows.setdefault((step.key(0), outer * inner), inner)
    for at in dealt.cut_into:
        resizer.checking(partial(_check_order, resizer, step, dealt.axes[at], dealt.axes))
    for axis, entry in zip(dealt.axes, given, strict=False):
        if not entry.is_kept and entry.old not in (-1, 0):
            resizer.equations.equate(new_of(axis), entry.new, step)
    return dealt.axes


def _check_order(resizer: Resizer, step: Step, merged: Axis, axes: Sequence[Axis]) -> None:
    """A view that swaps two sizes looks like one that moves a boundary."""
    fixed = [old_of(axis) for axis in axes if not resizer.changes(axis)]
    for factor in merged:
        new = resizer.value(factor.new)
        # To swap the batch with another size would mix the samples.
        if resizer.changes([factor]) and factor.old in fixed and new is not resizer.plan.batch:
            resizer.doubt(
                f"{step} has a size of {factor.old} in its target, which may be {new}",
                f"{step} keeps the order of its axes",
            )


def _split(
    resizer: Resizer, step: Step, whole: Factor, outer: Size, inner: Size
) -> tuple[Factor, Factor]:
    if whole.is_kept:
        return Factor(outer, outer), Factor(inner, inner)
    if not (isinstance(outer, int) and isinstance(inner, int)):
        resizer.refuse(step, "splits an axis that holds both a free size and a freed one")

    def guess(old: int) -> Guess:
        new = resizer.value(whole.new)
        if not resizer.equations.changes(new):
            return Guess(old)
        problem = f"{step} splits {new} into {outer} x {inner}, of which either may grow"
        return Guess(old, Doubt(problem, f"the outer part of the split at {step} grows"))

    second = Factor(inner, resizer.equations.variable(inner, partial(guess, inner)))
    first = Factor(outer, resizer.equations.variable(outer, partial(guess, outer)))
    resizer.equations.equate(first.new * second.new, whole.new, step)
    return first, second
