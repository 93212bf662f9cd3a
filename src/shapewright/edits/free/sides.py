"""Numbers that are a side of an image, as where coordinates are scaled or clipped."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from shapewright.algebra import Size, symbols_of
from shapewright.edits import kinds
from shapewright.edits.described import DescribedModel, Operation
from shapewright.edits.free.formulas import Formula, Real, inverse, is_near
from shapewright.edits.free.readings import earlier_sizes
from shapewright.edits.free.solution import Solution

X, Y = -1, -2  # the places of the width and the height among the freed sizes
SMALL = 4  # a number up to this is as likely to be nothing but itself
PAIRS = (2, 4)  # the lengths of a point and of a box
SCALING = ("multiply", "divide", "minimum", "clip")  # what a side does to a coordinate
_FARTHEST = 12  # nodes between a number and the coordinate that it acts on


class Form(NamedTuple):
    """`(size - less)/parts`"""

    less: int
    parts: int


FORMS = (Form(0, 1), Form(1, 1), Form(0, 2), Form(1, 2))  # the plainest first


class Side(NamedTuple):
    size: Size
    formula: Formula


class Magnitude(NamedTuple):
    """A number without its sign, or the inverse of that if it is below 1."""

    number: float
    dtype: str | None

    @property
    def is_inverse(self) -> bool:
        return abs(self.number) < 1

    @property
    def value(self) -> float:
        return abs(1 / self.number if self.is_inverse else self.number)

    def whole(self, times: int = 1) -> int:
        """0 if that multiple of it is no whole number."""
        value = times * self.value
        return round(value) if value < 1e15 and is_near(value, round(value), self.dtype) else 0

    def restored(self, formula: Formula) -> Formula:
        """The number, from a formula for its magnitude."""
        formula = inverse(formula) if self.is_inverse else formula
        if self.number > 0:
            return formula
        return Real("multiply", (-1, formula)) if isinstance(formula, Real) else -formula


def sides_in(solution: Solution, magnitude: Magnitude, form: Form) -> list[Side]:
    """The sizes that give it in this form."""
    whole = magnitude.whole(form.parts) if form.parts == 1 or magnitude.value > SMALL else 0
    sizes = earlier_sizes(solution, whole + form.less) if whole else []
    return [
        Side(n, n - form.less if form.parts == 1 else Real("divide", (n - form.less, form.parts)))
        for n in sizes
        if solution.system.plan.batch not in symbols_of(n)
    ]


def sides_of(solution: Solution, magnitude: Magnitude, *, is_last: bool = False) -> list[Side]:
    """Those of the plainest form. With `is_last`, it is more likely a last position than a size."""
    forms = sorted(FORMS, key=lambda form: (form.parts, form.less != is_last))
    return next(filter(None, (sides_in(solution, magnitude, form) for form in forms)), [])


def side_at(solution: Solution, sides: Sequence[Side], place: int | None) -> Side | None:
    """The one that follows the width, or the height."""
    sizes = solution.system.plan.within_sample
    if place is None or len(sizes) < 2:
        return None
    return next((side for side in sides if symbols_of(side.size) == {sizes[place]}), None)


def coordinate_of(model: DescribedModel, node: Operation) -> int | None:
    """X or Y, if the node works on one coordinate of points or boxes, in which x comes first."""
    passing = kinds.Elementwise | kinds.Reshape | kinds.Regroup | kinds.Transpose | kinds.Identity
    for _ in range(_FARTHEST):
        key = next((node.key(at) for at in node.data if node.key(at) not in model.constants), "")
        if key not in model.makers:
            break
        node = model.makers[key]
        if not isinstance(node.kind, passing):
            parities = {index % 2 for index in _picked(model, node, key)}
            return (X, Y)[parities.pop()] if len(parities) == 1 else None
    return None


def _picked(model: DescribedModel, node: Operation, key: str) -> Sequence[int]:
    """The coordinates of a point or a box that one of a node's outputs holds."""
    kind, dims = node.kind, node.input(node.data[0]).dims if node.data else None
    short = {at: n for at, n in enumerate(dims or ()) if isinstance(n, int) and n in PAIRS}
    if isinstance(kind, kinds.Split) and short.get(kind.axis) == len(node.outputs):
        return [port for port in range(len(node.outputs)) if node.output_key(port) == key]
    if isinstance(kind, kinds.Gather) and kind.form == "slices" and kind.axis in short:
        indices = model.array(node, node.data[1])
        return [] if indices is None else indices.ravel().tolist()
    if not isinstance(kind, kinds.Slice):
        return []
    for at, bounds in enumerate(kind.bounds):
        if at in short and bounds != kinds.Bounds() and not symbols_of(*bounds):
            cut: tuple[Any, ...] = bounds
            found = range(short[at])[slice(*cut)]
            return found[:1] if at in kind.dropped else found
    return []
