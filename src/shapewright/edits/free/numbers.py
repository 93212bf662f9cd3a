"""The formulas that fit a number which acts on values."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import combinations

from shapewright.algebra import Size, product, symbols_of
from shapewright.edits import kinds
from shapewright.edits.described import Operation
from shapewright.edits.free import constants, readings
from shapewright.edits.free.factors import Factor, merged
from shapewright.edits.free.formulas import Formula, Real, inverse, is_near
from shapewright.edits.free.questions import Question, Reading, formula, stays, unique
from shapewright.edits.free.solution import Solution
from shapewright.edits.free.system import Number
from shapewright.edits.functions import COMPARISONS

_VERBS = {"divide": "by", "multiply": "times", "add": "plus", "subtract": "minus", "power": "power"}
_MOST_FACTORS = 4


def question_of(solution: Solution, number: Number) -> Question:
    node, value = number.node, number.traced
    verb = _VERBS.get(
        node.function, "compared with" if node.function in COMPARISONS else "the number"
    )
    if isinstance(number.operand, str):
        verb = "scale" if number.operand == "factors" else number.operand
    subject = f"{verb} {'?' if value is None else format(value, '.6g')}"
    found = [*_readings(solution, number, value)] if value else [stays()]
    return Question(number.address, node.op, "number", subject, value, unique(found))


def _readings(solution: Solution, number: Number, value: float) -> Iterator[Reading]:
    node, system = number.node, solution.system
    dtype = node.input(number.operand).dtype if isinstance(number.operand, int) else None
    is_inverse = abs(value) < 1
    magnitude = abs(1 / value if is_inverse else value)
    whole = (
        round(magnitude) if magnitude < 1e15 and is_near(magnitude, round(magnitude), dtype) else 0
    )

    def reading(size: Formula, convention: str = "") -> Reading:
        size = inverse(size) if is_inverse else size
        if value < 0:
            size = Real("multiply", (-1, size)) if isinstance(size, Real) else -size
        return formula(size, convention)

    result = system.values.get(node.output_key(0))
    is_dividing = is_inverse != (node.function == "divide")
    candidates: list[Size] = []
    convention = "earlier-size"
    if whole and result and is_dividing:
        fixed = [f.old for f in merged(result.axes or ()) if not solution.changes(f.new)]
        counts = _counts(solution, result.summed, fixed)
        candidates, convention = [size.new for size in counts if size.old == whole][:1], "count"
    if whole and not candidates and ("int" in (dtype or "") or system.pasts):
        candidates, convention = readings.earlier_sizes(solution, whole), "earlier-size"
    if whole and not candidates and _lists_sizes(solution, number):
        candidates, convention = readings.earlier_sizes(solution, whole), "earlier-size"
    if whole and not candidates and _scales_coordinates(solution, number, is_dividing):
        less = [size - 1 for size in readings.earlier_sizes(solution, whole + 1)]
        candidates, convention = less or readings.earlier_sizes(solution, whole), "coordinates"
    candidates = [size for size in candidates if system.plan.batch not in symbols_of(size)]
    yield from (reading(size, convention * (len(candidates) == 1)) for size in candidates)
    yield stays("stays" * (len(candidates) < 2))
    for size in _sizes(
        solution, result.summed if result else (), merged((result and result.axes) or ())
    ):
        assert isinstance(size.old, int)
        if whole:
            yield from (reading(r.value) for r in readings.shares(whole, size.old, size.new))  # type: ignore[arg-type]
        if is_near(magnitude**2, size.old, dtype):
            yield reading(Real("sqrt", (size.new,)))


def _sizes(solution: Solution, *groups: tuple[Factor, ...]) -> list[Factor]:
    """The freed sizes themselves, and those of the groups that change."""
    plan = solution.system.plan
    found = (Factor(size.old, solution.value(size.new)) for group in groups for size in group)
    inputs = [Factor(plan.traced[size], size) for size in plan.within_sample]
    changing = [f for f in found if solution.changes(f.new) and plan.batch not in symbols_of(f.new)]
    return [size for size in dict.fromkeys((*inputs, *changing)) if isinstance(size.old, int)]


def _counts(solution: Solution, summed: tuple[Factor, ...], fixed: list[Size]) -> Iterator[Factor]:
    """The numbers of terms that a sum may have had, perhaps times a size that stays, or less 1."""
    sizes = [Factor(size.old, solution.value(size.new)) for size in summed[::-1][:_MOST_FACTORS]]
    groups = (group for n in range(len(sizes), 0, -1) for group in combinations(sizes, n))
    counts = [
        Factor(product(f.old for f in group), product(f.new for f in group)) for group in groups
    ]
    counts = [count for count in counts if solution.changes(count.new)]
    yield from counts
    yield from (Factor(count.old - 1, count.new - 1) for count in counts)
    yield from (Factor(count.old * n, count.new * n) for n in fixed for count in counts)


def _lists_sizes(solution: Solution, number: Number) -> bool:
    """Whether a constant holds several numbers that were all sizes, as [width, height] does."""
    if not isinstance(number.operand, int) or number.node.input(number.operand).size == 1:
        return False
    own = constants.numbers_in(solution.system.model, number.node, number.operand)
    return len(own) > 1 and all(n and n % 1 == 0 and solution.sightings(int(n)) for n in own)


def _scales_coordinates(solution: Solution, number: Number, is_dividing: bool) -> bool:
    """It divides them, or is a factor of what does."""
    node = number.node
    if is_dividing:
        return _holds_coordinates(solution, node, number.operand)
    readers = solution.system.model.after(node, lambda other: isinstance(other.kind, kinds.Regroup))
    return node.function == "multiply" and any(
        reader.function == "divide"
        and at == reader.data[1]
        and _holds_coordinates(solution, reader, at)
        for reader, at in readers
    )


def _holds_coordinates(solution: Solution, node: Operation, operand: int | str) -> bool:
    """They come from a table or a range, or go to a sampling operator."""
    model = solution.system.model
    values = (solution.system.values.get(node.key(at)) for at in node.data if at != operand)
    passing = kinds.Elementwise | kinds.Concat | kinds.Reshape | kinds.Regroup | kinds.Transpose
    readers = model.after(node, lambda other: isinstance(other.kind, passing))
    return any(x is None or x.is_position or not x.is_data for x in values) or any(
        isinstance(reader.kind, kinds.Opaque) and at and at not in reader.description.weights
        for reader, at in readers
    )
