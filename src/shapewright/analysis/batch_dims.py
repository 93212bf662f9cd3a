"""Where a tensor holds the batch, and how that passes through one node.

Each state compares a run on a whole batch with the runs on its samples, one at a time.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from enum import Enum
from typing import NamedTuple, TypeAlias

from shapewright.algebra import Cond, Facts, Size, Symbol, equal, product, symbol, symbols_of
from shapewright.algebra.conditions import parts_of
from shapewright.algebra.factoring import exact_quotient
from shapewright.analysis.mapping import AXIS, Mapped, Position, rerun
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
    """Not proven to be anything else."""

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


def quotient(dividend: Size, divisor: Size, facts: Facts) -> Size | None:
    """None unless the division is proven to leave no remainder."""
    found = exact_quotient(dividend, divisor)
    if found is not None or divisor == 0:
        return found
    found = facts.simplify(dividend // divisor)
    return found if facts.proves(equal(found * divisor, dividend)) else None


def after_reshape(
    source: Shape, dim: BatchDim, target: Shape, axis: int, batch: Symbol, facts: Facts
) -> BatchDim | None:
    """The batch on `axis` of the target, if as many elements lie outside it as before."""
    outside, wanted = (facts.simplify(product(s)) for s in (source[: dim.axis], target[:axis]))
    if dim.outer is None and outside == wanted and source[dim.axis] == target[axis]:
        return BatchDim(axis, None)
    splits = [1, quotient(source[dim.axis], batch, facts)] if dim.outer is None else [dim.outer]
    for split in splits:
        lead = None if split is None else facts.simplify(outside * split)
        outer = 1 if lead == wanted else None if lead is None else quotient(lead, wanted, facts)
        # With nothing outside it, a sample fills whole rows because it can be reshaped alone.
        if outer == 1 or (
            outer is not None and quotient(target[axis], batch * outer, facts) is not None
        ):
            return BatchDim(axis, outer)
    return None


def parallel_axes(
    node: Node, inputs: Sequence[Tensor | None], axes: Mapping[int, int], sizes: int | None
) -> dict[int, int]:
    """The axis of each output on which the node keeps these axes of its inputs apart.

    The input at `sizes` gives the output's sizes, among which that of these axes may be.
    """
    for stand_ins, positions in _stand_ins(inputs, axes, sizes):
        mapped = rerun(node, stand_ins, positions)
        own = {s for s, (at, _, axis) in positions.items() if axes.get(at) == axis}
        group = _group(mapped, own) if mapped else set()
        if mapped is None or not own <= group:
            continue
        if not all(_broadcasts(size, mapped, inputs) for size in group - own):
            return {}
        found = {
            port: [axis for axis, size in enumerate(y.dims) if symbols_of(size) & group]
            for port, y in enumerate(mapped.outputs)
            if y.dims is not None
        }
        passed = {
            port: carriers[0]
            for port, carriers in found.items()
            if len(carriers) == 1 and mapped.outputs[port].shape[carriers[0]] in group
        }
        if passed:
            return passed
    return {}


def _stand_ins(
    inputs: Sequence[Tensor | None], axes: Mapping[int, int], sizes: int | None
) -> Iterator[tuple[list[Tensor | None], dict[Symbol, Position]]]:
    """With ever fewer symbols, since some rules need the elements or the sizes of a weight."""
    for keeps_values, keeps_sizes in ((False, False), (True, False), (True, True)):
        positions: dict[Symbol, Position] = {}
        stand_ins, stretched = list(inputs), {}
        for at, x in enumerate(inputs):
            if not x or not x.dims or at == sizes:
                continue
            if at not in axes and (keeps_sizes or (keeps_values and x.values is not None)):
                continue
            dims = list(x.dims)
            for axis in [axes[at]] if keeps_sizes else range(x.rank):
                dims[axis] = found = symbol(f"axis_{at}_{axis}", order=len(positions), low=1)
                positions[found] = at, AXIS, axis
            if at in axes:
                stretched[x.dims[axes[at]]] = dims[axes[at]]
            stand_ins[at] = Tensor(x.dtype, tuple(dims), held=x.held)
        if sizes is not None and (given := inputs[sizes]) and given.values:
            values = tuple(stretched.get(value, value) for value in given.values)
            stand_ins[sizes] = given._replace(values=values)
        yield stand_ins, positions


def _group(mapped: Mapped, own: set[Symbol]) -> set[Size]:
    """All the axes that run along with one of these."""
    first = min(own, key=lambda size: size.order)
    group: set[Size] = set()
    while True:
        lanes = (lane for lane in mapped.axes.lanes if first in lane or not group.isdisjoint(lane))
        grown = {size for lane in lanes for size in lane if size != 1}
        if grown == group:
            return group
        group = grown


def _broadcasts(size: Size, mapped: Mapped, inputs: Sequence[Tensor | None]) -> bool:
    """Whether an axis that does not hold the batch has one entry, which serves every sample."""
    if not isinstance(size, Symbol) or size not in mapped.positions:
        return False
    at, _, axis = mapped.positions[size]
    ways = (parts_of(c, "or") for c in mapped.required if isinstance(c, Cond))
    may_stretch = any(size in pair for pair in mapped.axes.broadcast) or any(
        equal(size, 1) in own for own in ways
    )
    return may_stretch and (inputs[at] or Tensor()).shape[axis] == 1
