"""Decides whether the pattern of a constant goes on at other sizes."""

from __future__ import annotations

from collections.abc import Mapping

from shapewright.algebra import Size
from shapewright.analysis.steps import Step
from shapewright.edits.patterns import Array, Pattern, ramps_of, reproduces
from shapewright.edits.solving import Solver


def continued(
    solver: Solver, step: Step, at: int, pattern: Pattern, sizes: Mapping[int, Size]
) -> Pattern:
    """The pattern by which to make the input `at` anew, with these sizes on these axes."""
    constant = f"the constant {step.described(at)}"
    if sizes.keys() <= {*pattern.axes}:
        pattern = pattern._replace(triangle=None)
        if not reproduces(pattern.array, sizes):
            solver.refuse(step, f"reads {constant}, which follows no rule that can be continued")
        _check_ramps(solver, step, constant, pattern.array, sizes)
    else:
        solver.doubt(
            f"{step} reads {constant}, a triangle that may be causal or part of a wider band",
            f"the triangular mask at {step} is causal",
        )
    return pattern


def _check_ramps(
    solver: Solver, step: Step, constant: str, array: Array, axes: Mapping[int, Size]
) -> None:
    base, steps = ramps_of(array, axes)
    numbers = {*(n for s in steps.values() for n in (*s.flat, *base[s != 0].flat))}
    for number in sorted(int(n) for n in numbers if n > 2 and n == int(n)):
        if found := solver.equations.changing(number):
            problem = f"reads {constant}, whose start or step of {number} may be {found[0]}"
            if array.dtype.kind != "f":
                solver.refuse(step, problem)
            solver.doubt(f"{step} {problem}", f"{step} keeps its {number}")
