"""Where a tensor holds the batch, and how that passes through one node.

Each state compares a run on a whole batch with the runs on its samples, one at a time.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from enum import Enum
from typing import NamedTuple, TypeAlias

from shapewright.algebra import Facts, Size, Symbol, product
from shapewright.analysis.axis_rules import AXIS, ELEMENT, Position, axes_of, axis_rule
from shapewright.graph.nodes import Node
from shapewright.graph.records import Site
from shapewright.graph.tensor import Shape, Tensor


class BatchDim(NamedTuple):
    """The batch is a factor of this axis, and each index on it holds what that sample gives alone.

    `[heads*batch, n]` with the heads outermost is `BatchDim(0, heads)`. For a list, it describes
    each tensor in it.
    """

    axis: int
    outer: Size | None = 1  # None if nothing varies along the axis, so that any split of it serves


class Plain(Enum):
    SHARED = "the same in every run, whatever the batch"
    EMPTY = "a list in which nothing has been put"


class Mixed(NamedTuple):
    """The state of a tensor in which samples may mix, as no other state is proven."""

    site: Site
    order: int  # of the node, among those visited
    holds_data: bool  # if not, it follows from the batch size alone, as a shape does


class Indices(NamedTuple):
    """As `BatchDim`, but sample `i` holds `i*stride` more than alone, where it is 0 or more."""

    dim: BatchDim
    strides: tuple[Size, ...]  # one for all elements, or one for each entry of the last axis
    origin: Mixed  # what it amounts to, if it ends as anything but an index


State: TypeAlias = BatchDim | Indices | Plain | Mixed
SHARED, EMPTY = Plain.SHARED, Plain.EMPTY


def common(dims: Sequence[BatchDim]) -> BatchDim | None:
    """What describes all of them."""
    outers = {dim.outer for dim in dims} - {None}
    if len(outers) > 1 or len({dim.axis for dim in dims}) > 1:
        return None
    return BatchDim(dims[0].axis, next(iter(outers), None))


def after_reshape(
    source: Shape, dim: BatchDim, target: Shape, axis: int, batch: Symbol, facts: Facts
) -> BatchDim | None:
    """The batch on `axis` of the target, if as many elements lie outside it as before."""
    outside, wanted = (facts.simplify(product(s)) for s in (source[: dim.axis], target[:axis]))
    if dim.outer is None and outside == wanted and source[dim.axis] == target[axis]:
        return BatchDim(axis, None)
    splits = [1, facts.quotient(source[dim.axis], batch)] if dim.outer is None else [dim.outer]
    for split in splits:
        lead = None if split is None else facts.simplify(outside * split)
        outer = 1 if lead == wanted else None if lead is None else facts.quotient(lead, wanted)
        # With nothing outside it, a sample fills whole rows because it can be reshaped alone.
        if outer == 1 or (
            outer is not None and facts.quotient(target[axis], batch * outer) is not None
        ):
            return BatchDim(axis, outer)
    return None


def parallel_axes(
    node: Node, inputs: Sequence[Tensor | None], axes: Mapping[int, int], sizes: int | None
) -> dict[int, int]:
    """The axis of each output on which the node keeps these axes of its inputs apart.

    The input at `sizes` gives the output's sizes, among which that of these axes may be.
    """
    for chosen in _choices(inputs, axes, sizes):
        rule = axis_rule(node, inputs, chosen)
        for parallel in rule.parallel_axes if rule else ():
            if not axes.items() <= parallel.inputs.items():
                continue
            # An axis that does not hold the batch must have one entry, which serves every sample.
            others = [(at, axis) for at, axis in parallel.inputs.items() if at not in axes]
            if any(
                at not in parallel.stretched or (inputs[at] or Tensor()).shape[n] != 1
                for at, n in others
            ):
                return {}
            if parallel.outputs:
                return parallel.outputs
    return {}


def _choices(
    inputs: Sequence[Tensor | None], axes: Mapping[int, int], sizes: int | None
) -> Iterator[dict[Position, Symbol]]:
    """Ever fewer symbols, since some rules need the elements or the sizes of a weight."""
    own = {Position(at, AXIS, axis): Position(at, AXIS, axis).symbol() for at, axis in axes.items()}
    meaning = {(inputs[where.operand] or Tensor()).shape[where.at]: s for where, s in own.items()}
    given = enumerate((sizes is not None and (inputs[sizes] or Tensor()).values) or ())
    entries = {Position(sizes or 0, ELEMENT, n): meaning[v] for n, v in given if v in meaning}
    every = [at for at, x in enumerate(inputs) if x and at != sizes]
    yield axes_of(inputs, every) | entries
    yield (
        axes_of(inputs, [n for n in every if n in axes or not (inputs[n] or Tensor()).values])
        | entries
    )
    yield own | entries
