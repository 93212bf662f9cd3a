"""Where a tensor holds the batch, and how to move it elsewhere."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from shapewright.algebra import Facts, Size, Symbol, equal, product
from shapewright.algebra.factoring import exact_quotient
from shapewright.edits.writer import Writer
from shapewright.graph.tensor import Shape

RESHAPE, COPY, TRANSPOSE = 1, 4, 8  # what a move costs


class Place(NamedTuple):
    """The batch is a factor of this axis. `before` is the part of the axis that lies outside it."""

    axis: int
    before: Size = 1


FRONT = Place(-1)  # on an axis of its own, before those of a sample


class Layouts:
    """Shapes are those of one sample. A tensor that all samples share has the place None."""

    def __init__(self, batch: Symbol, facts: Facts) -> None:
        self.batch, self._facts = batch, facts

    def shape(self, dims: Shape, place: Place | None) -> Shape:
        if place == FRONT:
            return (self.batch, *dims)
        at = None if place is None else place.axis
        return tuple(size * self.batch if axis == at else size for axis, size in enumerate(dims))

    def lead(self, dims: Shape, place: Place) -> Size:
        """The number of elements of a sample that lie outside the batch."""
        return self._facts.simplify(product(dims[: max(place.axis, 0)]) * place.before)

    def quotient(self, dividend: Size, divisor: Size) -> Size | None:
        found = exact_quotient(dividend, divisor)
        if found is not None or divisor == 0:
            return found
        found = self._facts.simplify(dividend // divisor)
        return found if self._facts.proves(equal(found * divisor, dividend)) else None

    def cost(self, dims: Shape, source: Place | None, place: Place) -> int:
        if source is None:
            return COPY if place.before == 1 else COPY + TRANSPOSE
        if source == place:
            return 0
        return RESHAPE if self.lead(dims, source) == self.lead(dims, place) else TRANSPOSE

    def after_reshape(self, dims: Shape, place: Place, target: Shape) -> Place | None:
        """The place at which the elements keep their order. None if no axis can hold it."""
        lead, options = self.lead(dims, place), []
        for axis, size in enumerate(target):
            before = self.quotient(lead, self.lead(target, Place(axis)))
            if before is not None and self.quotient(size, before) is not None:
                options.append(Place(axis, before))
        if ones := [option for option in options if target[option.axis] == 1]:
            return place if place in ones else ones[0]
        if place == FRONT or not target:
            return FRONT
        # The last axis most often holds features, which the next node mixes.
        return options[0 if options[-1].axis == len(target) - 1 else -1] if options else None

    def move(self, writer: Writer, x: str, dims: Shape, source: Place | None, place: Place) -> str:
        if source == place:
            return x
        if source is None:
            if place.before != 1:
                return self.move(
                    writer, self.move(writer, x, dims, None, FRONT), dims, FRONT, place
                )
            if place == FRONT:
                x, dims, place = writer.reshape(x, (1, *dims)), (1, *dims), Place(0)
            return writer.tile(x, self.shape((1,) * len(dims), place))
        leads = self.lead(dims, source), self.lead(dims, place)
        if leads[0] != leads[1]:
            forward = self.quotient(leads[1], leads[0])
            between = forward if forward is not None else self.quotient(*leads)
            if between is None:
                x = self.move(writer, x, dims, source, FRONT)
                return self.move(writer, x, dims, FRONT, place)
            rest = self._rest(dims, source if forward is None else place)
            middle = (between, self.batch) if forward is None else (self.batch, between)
            x = writer.reshape(x, (leads[forward is None], *middle, rest))
            x = writer.transpose(x, (0, 2, 1, 3))
        return writer.reshape(x, self.shape(dims, place))

    def _rest(self, dims: Sequence[Size], place: Place) -> Size:
        inside = self._facts.simplify(dims[place.axis] // place.before)
        return inside * product(dims[place.axis + 1 :])
