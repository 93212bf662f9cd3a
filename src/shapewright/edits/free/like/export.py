"""Another export of the model's source, and the numbers that it has in the model's places."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from shapewright.algebra import Size, Symbol, evaluate, substitute, symbols_of
from shapewright.algebra.polynomial import split_by
from shapewright.edits import kinds
from shapewright.edits.described import DescribedModel, Operation
from shapewright.edits.free import constants
from shapewright.edits.free.factors import new_of
from shapewright.edits.free.like.matching import NEUTRAL, Matching, Twin
from shapewright.edits.free.like.parameters import POSITIONS, Place, held
from shapewright.edits.free.questions import Address, Answer, Reading
from shapewright.edits.free.resolution import Resolution
from shapewright.edits.free.solution import Solution
from shapewright.edits.free.system import Number, Parameter, Table
from shapewright.edits.functions import Array
from shapewright.errors import ModelError


class Export(NamedTuple):
    name: str  # of its file
    model: DescribedModel
    sizes: dict[str, int]  # what it has for each freed size


class Matched:
    """An export whose nodes are paired with the model's. Each method takes the model's nodes.

    `alone` solves it as if it were the model.
    """

    def __init__(
        self, ours: DescribedModel, export: Export, alone: Callable[[], Resolution]
    ) -> None:
        self._alone = alone
        self.ours, (self.name, self.model, self.sizes) = ours, export
        matching = Matching(ours, self.model)
        self.twins, self.results = dict(matching.twins), matching.results

    def twin(self, node: Operation) -> Twin | None:
        return self.twins.get(node, [None])[0]

    @cached_property
    def numbers(self) -> dict[Address, tuple[int, int]]:
        """The whole numbers that both files hold: ours, and theirs."""
        found = {}
        for node, (twin, *_) in self.twins.items():
            theirs = held(twin.node, twin.node.kind)
            for place, ours in held(node, node.kind).items():
                other = _as_ours(twin.node, place, theirs.get(place), ours)
                if isinstance(ours, int) and isinstance(other, int):
                    found[Address(node.name, *place)] = ours, other
        return found

    def value(self, size: Size) -> int | None:
        """What a solved size comes to here."""
        try:
            return evaluate(size, self.sizes)
        except KeyError:
            return None

    def size(self, solution: Solution, parameter: Parameter) -> int | None:
        if parameter.address in self.numbers:
            return self.numbers[parameter.address][1]
        if parameter.address.parameter == "split" and (twin := self.twin(parameter.node)):
            return self._inner_factor(solution, parameter, twin.node)
        return None

    def _inner_factor(
        self, solution: Solution, parameter: Parameter, twin: Operation
    ) -> int | None:
        """A reshape holds only products of its factors."""
        node, system = parameter.node, solution.system
        axes = system.values[node.output_key(0)].shape
        pairs = zip(axes, twin.outputs[0].dims or (), strict=False)
        zeros = [new_of(axis) - size for axis, size in pairs]
        zeros += [own.left - own.right for own in system.equations if own.node is node]
        known: dict[Symbol, Size] = {s: self.sizes[s.name] for s in system.plan.traced}
        zeros = [solution.value(zero) for zero in zeros]
        for _ in zeros:
            for zero in (substitute(zero, known) for zero in zeros):
                if not isinstance(zero, int) and len(variables := solution.open(zero)) == 1:
                    slope, rest = split_by(zero, variables[0])
                    if isinstance(slope, int) and isinstance(rest, int) and slope:
                        known[variables[0]] = -rest // slope
        found = known.get(parameter.variable)
        return found if isinstance(found, int) else None

    def number(self, number: Number, twin: Twin | None = None) -> float | None:
        """What it has in the place of a number that acts on values."""
        node, at = number.node, number.operand
        if (twin := twin or self.twin(node)) is None:
            return None
        if isinstance(at, str):
            if isinstance(kind := twin.node.kind, kinds.Scale):
                return kind.factors[number.address.element]
            is_factor = isinstance(kind, kinds.MatMul)  # which it does not state if that is 1
            return twin.node.description.numbers.get(at, 1 if is_factor else None)
        ours, theirs = self.ours.array(node, at), self.array(node, at, twin)
        if ours is None or theirs is None:
            return None
        if (
            ours.shape == theirs.shape
            and len(found := np.unique(theirs[ours == number.traced])) == 1
        ):
            return float(found[0])
        there = twin.node.data[node.data.index(at)]
        levels = constants.numbers_in(self.model, twin.node, there)
        is_alike = len(levels) == len(constants.numbers_in(self.ours, node, at))
        return levels[number.address.element] if is_alike else None

    def array(self, node: Operation, at: int, twin: Twin | None = None) -> Array | None:
        """What it has in the place of a constant operand."""
        if (twin := twin or self.twin(node)) is None:
            return None
        if not twin.is_absent:
            return self.model.array(twin.node, twin.node.data[node.data.index(at)], computes=True)
        ours = self.ours.array(node, at)
        if ours is None or node.function not in NEUTRAL:
            return ours
        return np.full_like(ours, NEUTRAL[node.function])

    def readings(self, table: Table) -> Sequence[Reading]:
        """Those of its own constant in that place."""
        if (twin := self.twin(table.node)) is None or twin.is_absent:
            return ()
        at = twin.node.data[table.node.data.index(table.operand)]
        answer = self._answers.get(Address(twin.node.name, f"operand {at}", -1))
        return answer.question.readings if answer else ()

    @cached_property
    def _answers(self) -> Mapping[Address, Answer]:
        try:
            return self._alone().answers
        except ModelError:
            return {}

    def changed(self) -> Iterator[Address]:
        """The numbers that differ. A position may be a seam, which is meant to."""
        for address, (ours, theirs) in self.numbers.items():
            is_position = address.parameter in POSITIONS or "boundary" in address.parameter
            if ours != theirs and not is_position:
                yield address


def _as_ours(twin: Operation, place: Place, theirs: Size | None, ours: Size) -> Size | None:
    """A position counts from the same end of its axis as ours does."""
    name, at = place
    if name not in POSITIONS or isinstance(twin.kind, kinds.Range) or symbols_of(ours, theirs):
        return theirs
    dims = twin.input(twin.data[0]).dims
    if not dims or not isinstance(whole := dims[at], int):
        return theirs
    if theirs is None:
        is_forward = isinstance(twin.kind, kinds.Slice) and twin.kind.bounds[at].step == 1
        if not is_forward:
            return None
        theirs = whole if name == "end" else 0
    assert isinstance(ours, int)
    assert isinstance(theirs, int)
    return theirs + whole * ((theirs < 0) - (ours < 0))
