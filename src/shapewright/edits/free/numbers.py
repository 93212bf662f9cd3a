"""The formulas that fit a number which acts on values."""

from __future__ import annotations

import math
from collections.abc import Iterator
from itertools import combinations

from shapewright.algebra import Size, product, symbols_of
from shapewright.edits import kinds
from shapewright.edits.described import Operation
from shapewright.edits.free import constants, readings
from shapewright.edits.free.candidates import logarithm
from shapewright.edits.free.factors import Factor, merged, new_of, old_of
from shapewright.edits.free.formulas import Formula, Real, is_near
from shapewright.edits.free.questions import Question, Reading, formula, stays, unique
from shapewright.edits.free.sides import (
    FORMS,
    SCALING,
    SMALL,
    Magnitude,
    Side,
    X,
    coordinate_of,
    side_at,
    sides_in,
    sides_of,
)
from shapewright.edits.free.solution import Solution
from shapewright.edits.free.system import Number
from shapewright.edits.free.values import AbstractValue
from shapewright.edits.functions import COMPARISONS

_VERBS = {"divide": "by", "multiply": "times", "add": "plus", "subtract": "minus", "power": "power"}
_FLATTENING = ("multiply", "divide", "floor_divide", "mod", "")  # between (y, x) and a flat index
_MOST_FACTORS = 4


def question_of(solution: Solution, number: Number) -> Question:
    node, value = number.node, number.traced
    verb = _VERBS.get(
        node.function, "compared with" if node.function in COMPARISONS else "the number"
    )
    if isinstance(number.operand, str):
        verb = "scale" if number.operand == "factors" else number.operand
    subject = f"{verb} {'?' if value is None else format(value, '.6g')}"
    found = _readings(solution, number, value) if value else [stays()]
    return Question(
        number.address, node.op, "number", subject, value, unique(map(solution.simplified, found))
    )


def _readings(solution: Solution, number: Number, value: float) -> Iterator[Reading]:
    node, system = number.node, solution.system
    magnitude = magnitude_of(number, value)
    likely, convention = _likely(solution, number, magnitude)
    for at, own in enumerate(likely):
        yield formula(magnitude.restored(own), "" if at else convention)
    yield stays("stays" * (bool(convention) or not likely))
    if likely and magnitude.value > SMALL:
        sides = (side for form in FORMS for side in sides_in(solution, magnitude, form))
        yield from (formula(magnitude.restored(side.formula)) for side in sides)
    result = system.values.get(node.output_key(0))
    axes = merged((result and result.axes) or ())
    for size in _sizes(solution, result.summed if result else (), axes):
        assert isinstance(size.old, int)
        # A small number is some share of one of the graph's many sizes.
        if (
            magnitude.value > SMALL
            or size.new in system.plan.traced
            or size.old == magnitude.whole()
        ):
            shares = readings.shares(magnitude.whole(), size.old, size.new, is_size=False)
            yield from (formula(magnitude.restored(share)) for share in shares)
        if is_near(magnitude.value**2, size.old, magnitude.dtype):
            yield formula(magnitude.restored(Real("sqrt", (size.new,))))
        for base in (None, 2) if not magnitude.whole() and size.old > 1 else ():
            if is_near(magnitude.value, math.log(size.old, base or math.e), magnitude.dtype):
                own = logarithm(size.new, base) if base else Real("log", (size.new,))
                yield formula(magnitude.restored(own))


def magnitude_of(number: Number, value: float) -> Magnitude:
    at = number.operand
    return Magnitude(value, number.node.input(at).dtype if isinstance(at, int) else None)


def _likely(solution: Solution, number: Number, magnitude: Magnitude) -> tuple[list[Formula], str]:
    """The sizes that its part suggests, and the convention that takes the first, if one does."""
    node, system, whole = number.node, solution.system, magnitude.whole()
    result = system.values.get(node.output_key(0))
    is_dividing = magnitude.is_inverse != (node.function == "divide")
    if whole and result and is_dividing:
        fixed = [f.old for f in merged(result.axes or ()) if not solution.changes(f.new)]
        counts = (size.new for size in _counts(solution, result.summed, fixed) if size.old == whole)
        if (count := next(counts, None)) is not None and system.plan.batch not in symbols_of(count):
            return [count], "count"
    if result and is_dividing and (terms := _count(solution, result, magnitude)) is not None:
        return [terms], "count"
    is_integer = "int" in (magnitude.dtype or "")
    place = coordinate_of(system.model, node)
    if is_integer and place is None and node.function in _FLATTENING:
        place = X
    sizes = (
        readings.earlier_sizes(solution, whole) if whole and (is_integer or system.pasts) else []
    )
    sides = [Side(n, n) for n in sizes if system.plan.batch not in symbols_of(n)]
    convention = "earlier-size"
    if not sides and lists_sides(solution, number):
        sides = sides_of(solution, magnitude)
    if not sides and _scales_coordinates(solution, number, is_dividing):
        sides, convention = sides_of(solution, magnitude, is_last=True), "coordinates"
    is_scaling = node.function in SCALING or number.operand == "max"
    if not sides and place is not None and is_scaling and magnitude.value > SMALL:
        # Any factor may be a stride, which only by chance is the size of a level.
        is_factor = node.function == "multiply" and not is_dividing
        sides, convention = sides_of(solution, magnitude), "coordinates"
        sides = [side for side in sides if side.size in system.plan.traced or not is_factor]
    if sides[1:]:
        first = side_at(solution, sides, place)
        sides, convention = sorted(sides, key=lambda side: side != first), "x-first" * bool(first)
    return [side.formula for side in sides], convention


def _count(solution: Solution, result: AbstractValue, magnitude: Magnitude) -> Formula | None:
    """The number of terms of a sum that is yet to come, or the root of that of an earlier one."""
    axes = [Factor(old_of(axis), solution.value(new_of(axis))) for axis in result.axes or ()]
    fixed = {size.old for size in axes if not solution.changes(size.new)}
    lengths = [size for size in axes if solution.changes(size.new)]
    found: list[tuple[Factor, Formula]] = []
    if len(lengths) == 2 and result.is_data and not result.is_position:  # scores of pairs
        is_whole = magnitude.value > SMALL and magnitude.whole() == lengths[1].old
        found += [(lengths[1], lengths[1].new)] * is_whole
    for size in _counts(solution, result.summed, []):
        if isinstance(size.old, int) and is_near(magnitude.value**2, size.old, magnitude.dtype):
            found += [(size, Real("sqrt", (size.new,)))] * (
                magnitude.value > 2 and not magnitude.whole()
            )
    batch = solution.system.plan.batch
    usable = (own for n, own in found if n.old not in fixed and batch not in symbols_of(n.new))
    return next(usable, None)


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
    yield from (
        Factor(count.old * (count.old - 1), count.new * (count.new - 1)) for count in counts
    )
    yield from (Factor(count.old * n, count.new * n) for n in fixed for count in counts)


def lists_sides(solution: Solution, number: Number) -> bool:
    """Whether a constant holds several numbers that were all sizes, as [width, height] does."""
    if not isinstance(number.operand, int) or number.node.input(number.operand).size == 1:
        return False
    own = constants.numbers_in(solution.system.model, number.node, number.operand)
    return len(own) > 1 and all(n and sides_of(solution, magnitude_of(number, n)) for n in own)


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
    if any(reader.function == "log" for reader, _ in model.after(node, lambda _: False)):
        return False  # they are distances on their way into buckets
    values = (solution.system.values.get(node.key(at)) for at in node.data if at != operand)
    passing = kinds.Elementwise | kinds.Concat | kinds.Reshape | kinds.Regroup | kinds.Transpose
    readers = model.after(node, lambda other: isinstance(other.kind, passing))
    return any(x is None or x.is_position or not x.is_data for x in values) or any(
        is_sampler(reader, at) for reader, at in readers
    )


def is_sampler(node: Operation, at: int) -> bool:
    """Whether the operand may be the coordinates at which the node reads its first."""
    return isinstance(node.kind, kinds.Opaque) and at > 0 and at not in node.description.weights
