"""Tells whether formulas that agree so far differ at any size at which the model runs."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import islice

from shapewright.algebra import Size, Symbol, evaluate, symbols_of
from shapewright.edits.free.candidates import Sizes
from shapewright.edits.free.formulas import Formula, is_near, value_of
from shapewright.edits.free.solution import Solution

_PROBES = 96
_LONGEST_PERIOD = 1024
_STEPS = (1, 8, 32)  # many models run only at multiples


def probes(solution: Solution, known: Sequence[Sizes]) -> list[Sizes]:
    """Sizes above the known ones, and then between them, that meet the equations solved so far."""
    zeros: set[Size] = set()
    for left, right, _ in solution.system.equations:
        zero = solution.value(left) - solution.value(right)
        if not isinstance(zero, int) and symbols_of(zero) <= solution.system.plan.traced.keys():
            zeros.add(zero)
    batch = str(solution.system.plan.batch)
    top = {name: max(sizes[name] for sizes in known) for name in known[0]}
    low = {name: min(sizes[name] for sizes in known) for name in known[0]}

    def tried() -> Iterator[Sizes]:
        for step in _STEPS:
            for n in range(1, _PROBES):
                # Each size moves at its own pace, so that height and width come apart.
                sizes = {s: top[s] + step * n * (2 * at + 1) for at, s in enumerate(top)}
                yield sizes | ({batch: top[batch]} if batch in top and n % 2 else {})
                yield {s: top[s] + step * n for s in top}
        for n in range(1, _PROBES):
            if (sizes := {s: low[s] + n for s in low}) not in known:
                yield sizes

    running = (sizes for sizes in tried() if not any(evaluate(zero, sizes) for zero in zeros))
    return list(islice(running, 4 * _PROBES))


def period(solution: Solution, variable: Size, value: Size, length: Size) -> int:
    """How much longer an axis must get for the model to run again, with this pad or end.

    0 if it runs at every length, or if that cannot be told.
    """
    system, [size, *others] = solution.system, [*symbols_of(length), None]
    if not isinstance(variable, Symbol) or others[1:] or size not in system.plan.traced:
        return 0
    zeros = solution.requirements(variable, value)
    sizes = dict(system.plan.traced_by_name)
    old = evaluate(length, sizes)
    for _ in range(_LONGEST_PERIOD if zeros else 0):
        sizes[size.name] += 1
        step = evaluate(length, sizes) - old
        if step and not any(evaluate(zero, sizes) for zero in zeros):
            return step if step > 1 else 0
    return 0


def distinct(formulas: Sequence[Formula], at: Sequence[Sizes]) -> list[Formula]:
    """The first of each that give the same at all these sizes."""
    found: list[Formula] = []
    for formula in formulas:
        if all(deciding([formula, other], at) for other in found):
            found.append(formula)
    return found


def deciding(formulas: Sequence[Formula], at: Sequence[Sizes]) -> Sizes | None:
    """The first sizes at which the first formula differs from all the others, or from most."""
    best, most = None, 0
    for sizes in at:
        first, *others = (value_of(formula, sizes) for formula in formulas)
        count = sum(_differ(first, other) for other in others)
        if count == len(others):
            return sizes
        best, most = (sizes, count) if count > most else (best, most)
    return best


def _differ(a: float, b: float) -> bool:
    return a != b if a % 1 == b % 1 == 0 else not is_near(a, b)
