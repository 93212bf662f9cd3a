"""Where a tensor holds the batch, and how to move it elsewhere."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from shapewright.algebra import Facts, Size, Symbol, product
from shapewright.edits.builder import Builder
from shapewright.edits.patch import Value
from shapewright.graph.tensor import Shape

RESHAPE, COPY, TRANSPOSE = 1, 4, 8  # what a move costs


class BatchDim(NamedTuple):
    """The batch is a factor of this axis. `before` is the part of the axis that lies outside it."""

    axis: int
    before: Size = 1


FRONT = BatchDim(-1)  # on an axis of its own, before those of a sample


class Layouts:
    """Shapes with the batch in them, and what it costs to move it.

    The given shapes are those of one sample. A tensor that all samples share has None for a batch
    dim.
    """

    def __init__(self, batch: Symbol, facts: Facts) -> None:
        self.batch, self._facts = batch, facts

    def shape(self, dims: Shape, dim: BatchDim | None) -> Shape:
        if dim == FRONT:
            return (self.batch, *dims)
        at = None if dim is None else dim.axis
        return tuple(size * self.batch if axis == at else size for axis, size in enumerate(dims))

    def lead(self, dims: Shape, dim: BatchDim) -> Size:
        """The number of elements of a sample that lie outside the batch."""
        return self._facts.simplify(product(dims[: max(dim.axis, 0)]) * dim.before)

    def quotient(self, dividend: Size, divisor: Size) -> Size | None:
        return self._facts.quotient(dividend, divisor)

    def cost(self, dims: Shape, source: BatchDim | None, target: BatchDim) -> int:
        if source is None:
            return COPY if target.before == 1 else COPY + TRANSPOSE
        if source == target:
            return 0
        return RESHAPE if self.lead(dims, source) == self.lead(dims, target) else TRANSPOSE

    def after_reshape(self, dims: Shape, dim: BatchDim, target: Shape) -> BatchDim | None:
        """The batch dim with which the elements keep their order. None if no axis can hold it."""
        lead, options = self.lead(dims, dim), []
        for axis, size in enumerate(target):
            before = self.quotient(lead, self.lead(target, BatchDim(axis)))
            if before is not None and before != 0 and self.quotient(size, before) is not None:
                options.append(BatchDim(axis, before))
        if ones := [option for option in options if target[option.axis] == 1]:
            return dim if dim in ones else ones[0]
        if dim == FRONT or not target:
            return FRONT
        # The last axis most often holds features, which the next node mixes.
        return options[0 if options[-1].axis == len(target) - 1 else -1] if options else None

    def move(
        self, build: Builder, x: Value, dims: Shape, source: BatchDim | None, target: BatchDim
    ) -> Value:
        def by_way_of_front() -> Value:
            return self.move(build, self.move(build, x, dims, source, FRONT), dims, FRONT, target)

        if source == target:
            return x
        if source is None:
            if target.before != 1:
                return by_way_of_front()
            if target == FRONT:
                x, dims, target = build.reshape(x, (1, *dims)), (1, *dims), BatchDim(0)
            return build.tile(x, self.shape((1,) * len(dims), target))
        if 0 in dims:  # there is no element to move
            return build.reshape(x, self.shape(dims, target))
        leads = self.lead(dims, source), self.lead(dims, target)
        if leads[0] != leads[1]:
            forward = self.quotient(leads[1], leads[0])
            between = forward if forward is not None else self.quotient(*leads)
            if between is None:
                return by_way_of_front()
            rest = self._rest(dims, source if forward is None else target)
            middle = (between, self.batch) if forward is None else (self.batch, between)
            x = build.reshape(x, (leads[forward is None], *middle, rest))
            x = build.transpose(x, (0, 2, 1, 3))
        return build.reshape(x, self.shape(dims, target))

    def _rest(self, dims: Sequence[Size], dim: BatchDim) -> Size:
        inside = self._facts.simplify(dims[dim.axis] // dim.before)
        return inside * product(dims[dim.axis + 1 :])
