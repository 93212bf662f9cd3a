"""Finds the plain numbers in arithmetic that may have been computed from a size that changes."""

from __future__ import annotations

from functools import partial

import numpy as np

from shapewright.algebra import symbols_of
from shapewright.analysis.steps import Step
from shapewright.edits.factors import Factor, merged, new_of, old_of
from shapewright.edits.lookalikes import Setting, resemblance
from shapewright.edits.resizing import Resizer
from shapewright.edits.seen import Seen
from shapewright.edits.writer import Writer

_MOST_NUMBERS = 8


def check_numbers(resizer: Resizer, step: Step, at: int, result: Seen, *, is_divisor: bool) -> None:
    """`result` is what the node computes from the input `at` and its other operands."""
    size = step.input(at).size if step.input(at).dims is not None else None
    if isinstance(size, int) and size <= _MOST_NUMBERS:
        array = resizer.numbers(step, at)
        for number in np.unique(array).tolist() if array is not None else ():
            divides = is_divisor or (step.op == "Mul" and abs(number) < 1)
            resizer.writing(partial(_check, resizer, step, at, result, number, divides))


def _check(
    resizer: Resizer,
    step: Step,
    at: int,
    result: Seen,
    number: float,
    divides: bool,
    writer: Writer,
) -> None:
    def solved(sizes: list[Factor]) -> list[Factor]:
        found = (Factor(size.old, resizer.value(size.new)) for size in sizes)
        return [size for size in found if isinstance(size.old, int)]

    def changing(sizes: list[Factor]) -> list[Factor]:
        # A model whose samples stand alone holds no number that rests on the batch.
        found = (size for size in sizes if resizer.changes([size]))
        return [size for size in found if resizer.plan.batch not in symbols_of(size.new)]

    def far(old: int) -> list[Factor]:
        found = [Factor(old, new) for new in resizer.equations.changing(old)]
        is_integer = "int" in (step.input(at).dtype or "")
        return changing([size for size in found if is_integer or size.new in resizer.plan.resized])

    axes = result.axes or ()
    runs = [merged(axes[a:b]) for b in range(len(axes) + 1) for a in range(b)]
    near = solved([*merged(axes), *(Factor(old_of(run), new_of(run)) for run in runs)])
    summed = solved([*result.summed])
    fixed = [size.old for size in (*near, *summed) if size.is_kept and isinstance(size.old, int)]
    setting = Setting(changing(summed), changing(near), fixed, far, divides, result.is_position)
    found = resemblance(number, setting)
    if found is None:
        return
    problem = f"holds the number {number:.6g}, which may have been computed from {found.size.new}"
    if result.is_position and divides:
        resizer.refuse(step, problem)
    if found.formula is None or number <= 1 or step.input(at).size != 1:
        resizer.doubt(f"{step} {problem}", f"{step} keeps its {number:.6g}")
        return
    resizer.doubt(f"{step} {problem}", f"the {number:.6g} at {step} is {found.formula}")
    writer.feed(step.node, at, resizer.number(writer, found.formula, step.input(at).dtype))
    resizer.rewritten.add(step.node)
